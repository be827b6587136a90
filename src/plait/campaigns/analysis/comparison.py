"""Which items really do better or worse than their peers.

An item is compared only with others in the same peer group. One that runs in several groups is
compared inside each and the results are pooled, so that running mostly in a cheap campaign does
not make a creative or an age band look good.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from plait.campaigns.analysis.market import Days, Market, Paired
from plait.campaigns.analysis.noise import (
    ASSUMED_DISPERSION,
    Counts,
    Noise,
    Swings,
    level,
    steadied,
    swings_of,
    total_of,
)

MIN_EXPECTED_EVENTS = 10
MIN_GAP = 0.10
_SHRINKAGE_EVENTS = 10
_LONGEST = 120
"""Over more days than this, lasting noise costs no more."""


@dataclass(frozen=True, slots=True)
class Item:
    groups: Mapping[Hashable, Counts]
    days: Days = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Comparison:
    """Rates are events per unit of exposure, so higher is better."""

    rate: float
    peer_rate: float
    shrunken_lift: float
    """Rate over peer rate, pulled toward 1 when there are few events. Rank by this."""
    p_value: float | None = None
    """None where too few events were expected to test it."""
    interval: tuple[float, float] = (0.0, math.inf)
    stands_out: bool = False
    """The gap is big enough to matter, were it real."""

    @property
    def lift(self) -> float:
        return self.rate / self.peer_rate


def compare(items: Sequence[Item], since: int = 0) -> list[Comparison | None]:
    """Each item against the rest of its peers; None where it has none, or they have no events.

    The totals are those from day `since` on. Earlier days only help to measure noise.
    """
    pairs = _paired(items, since)
    swings = [
        pair.swings if pair else swings_of(item.days.values())
        for item, pair in zip(items, pairs, strict=True)
    ]
    noise, swings = Noise(swings), steadied(swings)
    # An item with too few days of its own is taken to be as noisy as the others, if that is noisier.
    usual = [each.dispersion * noise.inflation(each, level(each.days)) for each in swings if each]
    assumed = max(ASSUMED_DISPERSION, median(usual or [0.0]))
    dispersions = [each.dispersion if each else assumed for each in swings]
    totals: dict[Hashable, list[float]] = {}
    for item, phi in zip(items, dispersions, strict=True):
        for group, (events, exposure) in item.groups.items():
            total = totals.setdefault(group, [0.0, 0.0, 0.0])
            total[:] = total[0] + events, total[1] + exposure, total[2] + phi * events

    tests = [_test(*each, noise, totals) for each in zip(items, dispersions, swings, pairs, strict=True)]
    typical = _typical_rates(items, tests)
    return [test and _with_gap(test, item, typical) for item, test in zip(items, tests, strict=True)]


def _paired(items: Sequence[Item], since: int) -> list[Paired | None]:
    """An item's days are not split by group, so one that is in several is set against everything."""
    members: dict[Hashable, list[Days]] = {}
    for item in items:
        for group in item.groups:
            members.setdefault(group, []).append(item.days)
    homes = {group for item in items if len(item.groups) == 1 for group in item.groups}
    markets = {group: Market(members[group]) for group in homes}
    is_any_in_several = any(len(item.groups) > 1 for item in items)
    everything = Market(item.days for item in items if is_any_in_several)
    return [
        (markets[next(iter(item.groups))] if len(item.groups) == 1 else everything).pair(item.days, since)
        if item.groups
        else None
        for item in items
    ]


def _test(
    item: Item,
    phi: float,
    swings: Swings | None,
    pair: Paired | None,
    noise: Noise,
    totals: Mapping[Hashable, list[float]],
) -> Comparison | None:
    observed = exposed = expected = peer_variance = pooled = 0.0
    for group, (events, exposure) in item.groups.items():
        all_events, all_exposure, all_variance = totals[group]
        peer_events, peer_exposure = all_events - events, all_exposure - exposure
        if exposure <= 0 or peer_exposure <= 1e-9 * all_exposure or peer_events <= 1e-9:
            continue
        share = exposure / peer_exposure
        observed, exposed, expected = observed + events, exposed + exposure, expected + share * peer_events
        peer_variance += (
            share * share * (phi * peer_events if pair else max(0.0, all_variance - phi * events))
        )
        pooled += exposure * all_events / all_exposure
    if not expected:
        return None
    rate, shrunken = observed / exposed, (observed + _SHRINKAGE_EVENTS) / (expected + _SHRINKAGE_EVENTS)
    gap = Comparison(rate, expected / exposed, shrunken)
    if pooled < MIN_EXPECTED_EVENTS:
        return gap

    # Noise may be measured over more days than are judged, so the days judged are reckoned from exposure.
    _, measured = total_of(item.days.values())
    days = level(min(_LONGEST, max(1, round(len(item.days) * exposed / measured))) if measured else 1)
    if observed <= 0:
        phi *= noise.inflation(swings, days)
        return replace(gap, p_value=math.exp(-pooled / phi), interval=(0.0, 3 * phi / exposed))
    # Only as much of the gap counts as is there both with and without allowing for timing.
    gaps = math.log(observed / expected), math.log(observed / expected) - (pair.timing if pair else 0.0)
    t = (min(gaps, key=abs) if gaps[0] * gaps[1] > 0 else 0.0) / math.sqrt(
        phi / observed + peer_variance / expected**2
    )
    spread = math.exp(min(50.0, noise.margin(swings, days) * math.sqrt(phi / observed)))
    return replace(gap, p_value=noise.p_value(t, swings, days), interval=(rate / spread, rate * spread))


def _typical_rates(items: Sequence[Item], tests: Sequence[Comparison | None]) -> dict[Hashable, float]:
    rates: dict[Hashable, list[float]] = {}
    for item, test in zip(items, tests, strict=True):
        for group, (events, exposure) in item.groups.items():
            if test and test.p_value is not None and exposure > 0:
                rates.setdefault(group, []).append(events / exposure)
    return {group: median(values) for group, values in rates.items() if len(values) > 2}


def _with_gap(test: Comparison, item: Item, typical: Mapping[Hashable, float]) -> Comparison:
    # One very weak item makes every ordinary one beat "the rest", so the median must agree.
    lifts = [test.lift]
    known = [(counts, typical[group]) for group, counts in item.groups.items() if group in typical]
    if usual := sum(exposure * rate for (_, exposure), rate in known):
        lifts.append(sum(events for (events, _), _ in known) / usual)
    stands_out = min(lifts) >= 1 + MIN_GAP or max(lifts) <= 1 - MIN_GAP
    return replace(test, stands_out=stands_out)
