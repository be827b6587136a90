"""What two reports' figures, on the days that both cover, say of them.

| On the shared days                              | It is                                      |
| ----------------------------------------------- | ------------------------------------------ |
| The same name, figures equal or a little apart  | the same delivery                          |
| Another name, figures that match                | a rename                                   |
| The same name, figures far apart                | a gap, which only the user can explain     |
| A name in one only                              | a filter, and no evidence either way       |
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product, starmap

from plait.campaigns.data.matching.likeness import (
    FIGURES,
    Figures,
    Likeness,
    Series,
    Side,
    Terms,
    firm_slots,
    is_varied,
    likeness,
    size,
    summed,
    total,
)
from plait.campaigns.data.matching.pairing import Item, Proof, Setting, pair_up
from plait.campaigns.data.model import LEVELS
from plait.campaigns.data.querying.tables import Key

Rows = Mapping[Key, Series]
_NEGLIGIBLE = 0.005
_SHORT = 0.995
_CONVERSIONS = FIGURES.index("conversions")


@dataclass(frozen=True)
class Background:
    """What is known of two reports besides their figures."""

    finer: Mapping[Side, float] = field(default_factory=dict)
    """The sides with finer rows than the other can match, each with the least share of the delivery
    that such a report may hold."""
    may_be_one: Callable[[str, str, str], bool] = lambda level, old, new: True
    are_linked: Callable[[], bool] = lambda: False
    """Whether other reports show them to be of one account. It is slow to find out."""


@dataclass(frozen=True)
class Gap:
    key: Key
    earlier: Figures
    later: Figures


@dataclass(frozen=True)
class Pairing:
    level: str
    parents: Key
    old: str
    new: str
    proven: bool


@dataclass
class Evidence:
    agreed: int = 0
    """How many things have the same delivery in both."""
    exact: bool = False
    """Some of them to the cent."""
    unmistakable: bool = False
    """Some of them to the cent, on days that differ from each other."""
    consistent: int = 0
    """How many are in both, and neither agree nor disagree: a part day, or a part of the delivery."""
    gaps: list[Gap] = field(default_factory=list)
    pairings: list[Pairing] = field(default_factory=list)
    blurred: set[str] = field(default_factory=set)
    """Columns whose values differ although the sums over them agree."""
    short: Side | None = None
    """A side whose finer rows leave out some of the delivery."""
    restated: bool = False
    """Some figure is not the same in both."""
    part_day: Side | None = None
    """A side that ends with a day of which the other has far more."""
    fuller_last_day: Side | None = None
    more_conversions: Side | None = None
    only_in: dict[Side, list[Key]] = field(default_factory=dict)
    """What has a day in one side that the other lacks."""


def weigh(earlier: Rows, later: Rows, grain: Sequence[str], terms: Terms, background: Background) -> Evidence:
    """The keys of the rows follow `grain`."""
    evidence = Evidence()
    shared = 0  # How many of the columns of `grain` can be relied on.
    while shared < len(grain):
        if grain[shared] in LEVELS:
            earlier = _renamed(earlier, later, grain, shared, terms, background, evidence)
        if _is_relabelled(earlier, later, shared, terms, partial(background.may_be_one, grain[shared])):
            evidence.blurred.add(grain[shared])
            earlier, later = _without(earlier, shared), _without(later, shared)
            grain = [*grain[:shared], *grain[shared + 1 :]]
        else:
            shared += 1
    both = [key for key in earlier if key in later]
    _judge(earlier, later, both, terms, background.finer, evidence)
    _note_changes(earlier, later, both, terms, evidence)
    return evidence


def _items(rows: Rows, depth: int) -> dict[Key, dict[str | None, dict[Key, Series]]]:
    """By parents, then by the value at `depth`."""
    items: dict[Key, dict[str | None, dict[Key, Series]]] = defaultdict(lambda: defaultdict(dict))
    for key, series in rows.items():
        items[key[:depth]][key[depth]][key[depth + 1 :]] = series
    return items


def _unmatched(own: Mapping[str | None, Item], other: Collection[str | None]) -> dict[str, Item]:
    return {name: item for name, item in own.items() if name is not None and name not in other}


def _renamed(
    earlier: Rows,
    later: Rows,
    grain: Sequence[str],
    depth: int,
    terms: Terms,
    background: Background,
    evidence: Evidence,
) -> Rows:
    """`earlier` under the later names, as far as those are proven."""
    before, after, level = _items(earlier, depth), _items(later, depth), grain[depth]
    verdicts = [
        verdict
        for key in earlier
        if key in later
        for verdict in firm_slots(earlier[key], later[key], terms).values()
    ]
    others = frozenset(verdicts)
    new_names: dict[Key, str] = {}
    for parents in sorted(before.keys() & after.keys(), key=str):
        gone, come = _unmatched(before[parents], after[parents]), _unmatched(after[parents], before[parents])
        if not (gone and come):
            continue
        same_account = depth > 0 or not before[parents].keys().isdisjoint(after[parents])
        setting = Setting(terms, same_account or background.are_linked(), others, bool(background.finer))
        for old, new, proof in pair_up(gone, come, setting, partial(background.may_be_one, level)):
            evidence.pairings.append(Pairing(level, parents, old, new, proof == Proof.PROVEN))
            if proof == Proof.PROVEN:
                new_names[*parents, old] = new
    return {
        (*key[:depth], new_names.get(key[: depth + 1], key[depth]), *key[depth + 1 :]): series
        for key, series in earlier.items()
    }


def _is_relabelled(
    earlier: Rows, later: Rows, depth: int, terms: Terms, may_be_one: Callable[[str, str], bool]
) -> bool:
    """Whether the values that only one has add up to those that only the other has: Mobile and Celular."""
    before, after = _items(earlier, depth), _items(later, depth)
    same = different = 0.0
    for parents in before.keys() & after.keys():
        gone = [
            row
            for name, item in before[parents].items()
            if name not in after[parents]
            for row in item.values()
        ]
        come = [
            row
            for name, item in after[parents].items()
            if name not in before[parents]
            for row in item.values()
        ]
        names = (_unmatched(before[parents], after[parents]), _unmatched(after[parents], before[parents]))
        if gone and come and (not all(names) or any(starmap(may_be_one, product(*names)))):
            old, new = summed(gone), summed(come)
            verdicts = list(firm_slots(old, new, terms).values())
            # Two equal halves of a campaign, such as two of its devices, agree in their cost alone.
            telling = len(terms.measures) > 1 or len(gone) + len(come) > 2 or is_varied(old)
            if telling and verdicts and 2 * verdicts.count(Likeness.EXACT) >= len(verdicts):
                same += size(total(old.values()), terms)
            else:
                different += size(total(old.values()), terms)
    return same > different


def _without(rows: Rows, position: int) -> Rows:
    groups: dict[Key, list[Series]] = defaultdict(list)
    for key, series in rows.items():
        groups[*key[:position], *key[position + 1 :]].append(series)
    return {key: summed(several) for key, several in groups.items()}


def _judge(
    earlier: Rows,
    later: Rows,
    both: Sequence[Key],
    terms: Terms,
    finer: Mapping[Side, float],
    evidence: Evidence,
) -> None:
    gaps, firm = [], []
    for key in both:
        verdicts = firm_slots(earlier[key], later[key], terms)
        gap = Gap(
            key, total(earlier[key][slot] for slot in verdicts), total(later[key][slot] for slot in verdicts)
        )
        near = sum(verdict >= Likeness.NEAR for verdict in verdicts.values())
        exact = {slot: earlier[key][slot] for slot, verdict in verdicts.items() if verdict == Likeness.EXACT}
        firm.append(gap)
        if not verdicts:
            evidence.consistent += 1
        elif 5 * near >= 3 * len(verdicts) or (
            exact and 3 * len(exact) >= len(verdicts) and len(terms.measures) > 1
        ):
            evidence.agreed += 1
            evidence.exact |= bool(exact)
            evidence.unmistakable |= is_varied(exact)
        else:
            gaps.append(gap)

    sums: dict[Side, float] = {
        "earlier": size(total(gap.earlier for gap in firm), terms),
        "later": size(total(gap.later for gap in firm), terms),
    }
    most = max(sums.values())
    evidence.short = next((side for side in finer if _is_short(side, earlier, later, both, terms)), None)
    for gap in gaps:
        days = [
            Gap(gap.key, earlier[gap.key][slot], later[gap.key][slot])
            for slot in firm_slots(earlier[gap.key], later[gap.key], terms)
            if slot != terms.last_slot
        ]
        parts = [
            side
            for side, least in finer.items()
            if (evidence.exact or sums[side] >= least * most)
            and not any(_exceeds(each, side, terms) for each in (gap, *days))
        ]
        if parts:
            evidence.consistent += 1
            evidence.short = evidence.short or parts[0]
        elif (
            not evidence.agreed or max(size(gap.earlier, terms), size(gap.later, terms)) > _NEGLIGIBLE * most
        ):
            slots = earlier[gap.key].keys() & later[gap.key].keys()
            this, that = (total(rows[gap.key][slot] for slot in slots) for rows in (earlier, later))
            evidence.gaps.append(Gap(gap.key, this, that))
    evidence.gaps += _uneven_gaps(earlier, later, both, terms, finer)
    evidence.gaps.sort(key=lambda gap: -abs(size(gap.earlier, terms) - size(gap.later, terms)))


def _is_short(side: Side, earlier: Rows, later: Rows, both: Sequence[Key], terms: Terms) -> bool:
    """Whether some item has less in it day after day. A restatement touches only some of the days."""
    for key in both:
        own, other = (earlier[key], later[key]) if side == "earlier" else (later[key], earlier[key])
        slots = firm_slots(earlier[key], later[key], terms)
        for measure in terms.measures:
            pairs = [(own[slot][measure] or 0, other[slot][measure] or 0) for slot in slots]
            lower = sum(this < _SHORT * that - 0.05 for this, that in pairs)
            if lower and 4 * lower >= 3 * len(slots):
                return True
    return False


def _exceeds(gap: Gap, side: Side, terms: Terms) -> bool:
    """A part has less of everything."""
    own, other = (gap.earlier, gap.later) if side == "earlier" else (gap.later, gap.earlier)
    return any(
        (own[n] or 0) > (1 + terms.tolerance) * (other[n] or 0) + 1
        for n in terms.measures
        if other[n] is not None
    )


def _uneven_gaps(
    earlier: Rows, later: Rows, both: Sequence[Key], terms: Terms, finer: Mapping[Side, float]
) -> list[Gap]:
    """Sums over different days can only be too far apart, or have shrunk as days were added."""
    gaps = []
    for slot, (earlier_days, later_days, nested) in terms.uneven.items():
        keys = [key for key in both if slot in earlier[key] and slot in later[key]]
        gap = Gap((), total(earlier[key][slot] for key in keys), total(later[key][slot] for key in keys))
        this, that = size(gap.earlier, terms), size(gap.later, terms)
        rates = (this / earlier_days, that / later_days)
        lower: Side = "earlier" if rates[0] < rates[1] else "later"
        shorter, longer = (this, that) if earlier_days < later_days else (that, this)
        shrunk = nested and longer < (1 - terms.tolerance) * shorter
        if (shrunk or max(rates) > 2 * min(rates)) and not (
            lower in finer and min(rates) >= finer[lower] * max(rates)
        ):
            gaps.append(gap)
    return gaps


def _note_changes(earlier: Rows, later: Rows, both: Sequence[Key], terms: Terms, evidence: Evidence) -> None:
    higher_at_last: set[Side] = set()
    converting: set[Side] = set()
    last: list[tuple[Figures, Figures]] = []
    before: dict[int, float] = defaultdict(float)
    for key in both:
        for slot in earlier[key].keys() & later[key].keys():
            this, that = earlier[key][slot], later[key][slot]
            if slot == terms.last_slot:
                last.append((this, that))
            else:
                before[slot] += size(this, terms)
            if all(a is None or b is None or abs(a - b) <= 0.011 for a, b in _compared(this, that, terms)):
                continue
            evidence.restated = True
            if slot == terms.last_slot and size(this, terms) != size(that, terms):
                higher_at_last.add("earlier" if size(this, terms) > size(that, terms) else "later")
            if abs(more := (that[_CONVERSIONS] or 0) - (this[_CONVERSIONS] or 0)) > 0.011:
                converting.add("later" if more > 0 else "earlier")
    one, other = total(this for this, _ in last), total(that for _, that in last)
    lower: Side = "earlier" if size(one, terms) < size(other, terms) else "later"
    if last and terms.part_days == {lower} and likeness(one, other, terms) == Likeness.FAR:
        evidence.part_day = lower
    if len(converting) == 1:
        evidence.more_conversions = converting.pop()
    if len(higher_at_last) == 1 and not evidence.gaps:
        low, high = sorted((size(one, terms), size(other, terms)))
        usual = max(before.values(), default=high)
        # A day that was mistyped as ten times the usual is no fuller than its correction.
        if high <= 2.5 * usual and (likeness(one, other, terms) == Likeness.FAR or low < 0.9 * usual):
            evidence.fuller_last_day = higher_at_last.pop()
    sides: tuple[tuple[Side, Rows, Rows], ...] = (("earlier", earlier, later), ("later", later, earlier))
    for side, own, rival in sides:
        evidence.only_in[side] = [
            key
            for key, series in own.items()
            if any(size(figures, terms) for slot, figures in series.items() if slot not in rival.get(key, ()))
        ]


def _compared(this: Figures, that: Figures, terms: Terms) -> list[tuple[float | None, float | None]]:
    return [(this[measure], that[measure]) for measure in (*terms.measures, _CONVERSIONS)]
