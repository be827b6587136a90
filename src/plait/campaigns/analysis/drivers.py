"""Why a ratio moved: a shift in mix between items, or a change in the items' own rates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from plait.campaigns.analysis.metrics import METRICS, Metric, Row, add_up


@dataclass(frozen=True, slots=True)
class Driver:
    """An item's part in the move, in the metric's own units. All parts add up to the move."""

    name: str
    mix: float
    rate: float


def mix_and_rate(metric: Metric, before: Mapping[str, Row], after: Mapping[str, Row]) -> list[Driver]:
    """Split a metric's move between items, largest part first. Empty if it is undefined in either period."""
    totals = add_up(before.values()), add_up(after.values())
    old, new = (metric.of(total) for total in totals)
    if old is None or new is None or (metric.is_cost and not (old and new)):
        return []
    # A cost is split as events per unit of spend, which exists even for an item with no events.
    factor = -old * new / metric.scale if metric.is_cost else metric.scale
    wholes = [metric.counts(total) for total in totals]
    overall = sum(events / exposure for events, exposure in wholes) / 2

    drivers = []
    for name in {**before, **after}:
        counts = [metric.counts(side.get(name, {})) for side in (before, after)]
        w0, w1 = (n / whole for (_, n), (_, whole) in zip(counts, wholes, strict=True))
        rates = [events / n for events, n in counts if n] or [0.0]
        r0, r1 = rates[0], rates[-1]
        # Late conversions can arrive with no exposure at all; they belong to no share of it.
        s0, s1 = (0.0 if n else x / whole for (x, n), (_, whole) in zip(counts, wholes, strict=True))
        mix, rate = (w1 - w0) * ((r0 + r1) / 2 - overall), (w0 + w1) / 2 * (r1 - r0) + s1 - s0
        drivers.append(Driver(name, mix * factor, rate * factor))
    return sorted(drivers, key=lambda driver: -abs(driver.mix + driver.rate))


_STAGES = {"cpa": {"cpm": 1, "ctr": -1, "cvr": -1}, "cpc": {"cpm": 1, "ctr": -1}}


def funnel(metric: Metric, before: Row, after: Row) -> dict[str, float]:
    """Each funnel stage's part in a cost's move, as log changes that add up to the cost's."""
    parts = {}
    for key, sign in _STAGES.get(metric.key, {}).items():
        old, new = METRICS[key].of(before), METRICS[key].of(after)
        if not old or not new or old < 0 or new < 0:
            return {}
        parts[key] = sign * math.log(new / old)
    return parts
