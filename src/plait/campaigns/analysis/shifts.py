"""Whether a rate really moved between two periods, and whether it really misses a goal."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from plait.campaigns.analysis.comparison import MIN_EXPECTED_EVENTS
from plait.campaigns.analysis.noise import (
    ASSUMED_DISPERSION,
    Counts,
    Noise,
    Swings,
    level,
    step,
    swings_of,
    total_of,
)


@dataclass(frozen=True, slots=True)
class Periods:
    """One item's days in the two periods."""

    before: Sequence[Counts]
    now: Sequence[Counts]
    earlier: Sequence[Counts] = ()
    """The days that lead up to `before`. A week or two are too few to measure noise on."""
    adjacent: bool = True


@dataclass(frozen=True, slots=True)
class Shift:
    lift: float
    """The rate now over the rate before, so above 1 is better."""
    p_value: float
    """Two-sided."""


def find_shifts(items: Sequence[Periods]) -> list[Shift | None]:
    """Each item's move; None where there are too few events to tell."""
    noise = Noise(swings_of([*item.earlier, *item.before]) for item in items)
    return [_shift(item, noise) for item in items]


def _shift(item: Periods, noise: Noise) -> Shift | None:
    (old, old_exposure), (new, new_exposure) = total_of(item.before), total_of(item.now)
    if old <= 0 or min(old_exposure, new_exposure) <= 0:
        return None
    pooled = (old + new) / (old_exposure + new_exposure)
    due_before, due_now = pooled * old_exposure, pooled * new_exposure
    if min(due_before, due_now) < MIN_EXPECTED_EVENTS:
        return None
    lift = (new / new_exposure) / (old / old_exposure)
    swings = swings_of([*item.earlier, *item.before], item.now)
    # Half an event stands in for none, which has no logarithm.
    gap = math.log(lift if new > 0 else 0.5 / new_exposure / (old / old_exposure))
    t = gap / math.sqrt(_dispersion(swings) * (1 / due_before + 1 / due_now))
    days = len(item.before), len(item.now)
    return Shift(lift, noise.p_value(t, swings, step(*days) if item.adjacent else level(max(days))))


def margins(items: Sequence[tuple[Sequence[Counts], float]]) -> list[float]:
    """For each item's days and expected events, the relative miss that noise explains 19 times in 20."""
    swings = [swings_of(days) for days, _ in items]
    noise = Noise(swings)
    return [
        noise.margin(own, level(own.days if own else 1)) * math.sqrt(_dispersion(own) / expected)
        for own, (_, expected) in zip(swings, items, strict=True)
    ]


def _dispersion(swings: Swings | None) -> float:
    return swings.dispersion if swings else ASSUMED_DISPERSION
