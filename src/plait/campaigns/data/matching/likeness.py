"""How alike two reports' figures are for one thing."""

import enum
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

FIGURES = ("spend", "impressions", "clicks", "conversions")
Figures = tuple[float | None, ...]
"""In the order of `FIGURES`."""
Series = Mapping[int, Figures]
"""By slot: a day, or a run of days that cannot be cut finer."""
Side = Literal["earlier", "later"]
"""Of two reports, by the day on which their data ends."""

RESTATED = 0.15
"""Platforms take back invalid clicks and add late ones. More than this is not a restatement."""
_ROUNDED = 0.001
_CENT = 0.011
_FEW_EVENTS = 3


class Likeness(enum.IntEnum):
    FAR = 0
    NEAR = 1
    EXACT = 2


@dataclass(frozen=True)
class Terms:
    """What two reports can be compared by."""

    measures: tuple[int, ...]
    """Positions in `FIGURES`, the most telling first."""
    last_slot: int | None = None
    part_days: frozenset[Side] = frozenset()
    """The sides that may have been exported in the course of `last_slot`."""
    uneven: Mapping[int, tuple[int, int, bool]] = field(default_factory=dict)
    """Slots that the two cover differently: the days of each, and whether one's days hold all the other's."""
    tolerance: float = RESTATED


def likeness(one: Figures, other: Figures, terms: Terms) -> Likeness:
    verdicts = []
    for measure in terms.measures:
        this, that = one[measure], other[measure]
        if this is None or that is None:
            continue
        gap, size = abs(this - that), max(abs(this), abs(that))
        slack = _CENT if FIGURES[measure] == "spend" else _FEW_EVENTS
        if gap <= max(_CENT, _ROUNDED * size):
            verdicts.append(Likeness.EXACT)
        else:
            verdicts.append(Likeness.NEAR if gap <= max(slack, terms.tolerance * size) else Likeness.FAR)
    # Cost alone is often restated, and equal impressions and clicks are then proof enough.
    counted = [verdict for verdict in verdicts if verdict == Likeness.EXACT]
    if len(counted) >= 2 and Likeness.FAR not in verdicts and all(one[each] for each in terms.measures):
        return Likeness.EXACT
    return min(verdicts, default=Likeness.NEAR)


def firm_slots(earlier: Series, later: Series, terms: Terms) -> dict[int, Likeness]:
    """The likeness in each slot that both have and that can tell: not a part day, nor days that differ."""
    verdicts = {}
    for slot in earlier.keys() & later.keys():
        this, that = earlier[slot], later[slot]
        if slot in terms.uneven or not (size(this, terms) or size(that, terms)):
            continue
        verdict = likeness(this, that, terms)
        lower: Side = "earlier" if size(this, terms) < size(that, terms) else "later"
        if verdict > Likeness.FAR or slot != terms.last_slot or lower not in terms.part_days:
            verdicts[slot] = verdict
    return verdicts


def size(figures: Figures, terms: Terms) -> float:
    return abs(next(filter(None, (figures[measure] for measure in terms.measures)), 0))


def total(figures: Iterable[Figures]) -> Figures:
    rows = list(figures)
    known = ([row[measure] for row in rows if row[measure] is not None] for measure in range(len(FIGURES)))
    return tuple(sum(filter(None, values)) if values else None for values in known)


def summed(several: Sequence[Series]) -> Series:
    if len(several) == 1:
        return several[0]
    slots = {slot for series in several for slot in series}
    return {slot: total(series[slot] for series in several if slot in series) for slot in slots}


def is_varied(series: Series) -> bool:
    """Delivery goes up and down from day to day, so two that do so together are one."""
    return len(set(series.values())) >= 3


def move_together(earlier: Sequence[float], later: Sequence[float]) -> bool:
    """Whether one series is the other times a constant, as when a fee is added to every day."""
    if len(earlier) < 4 or not all(earlier) or not all(later):
        return False
    ratios = [that / this for this, that in zip(earlier, later, strict=True)]
    spread = statistics.pstdev(earlier) / statistics.fmean(earlier)
    return spread > 0.01 and statistics.pstdev(ratios) / statistics.fmean(ratios) < spread / 5
