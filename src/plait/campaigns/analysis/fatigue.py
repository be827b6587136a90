"""Creative fatigue: a click rate that declines over time, after allowing for what the market did."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from plait.campaigns.analysis.market import Days, Market, usual_rate
from plait.campaigns.analysis.noise import Noise, Swings, slope, swings_around

MIN_DAYS = 14
MIN_FALL = 0.20
MIN_CLICKS = 50
_SUSPECT_T = -3.0

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Trend:
    change: float
    """From the first day to the last, on the fitted line: -0.3 is a fall of 30%."""
    t: float
    swings: Swings
    p_value: float = 1.0
    """The chance of so steep a fall from noise alone, once `find_trends` has weighed the noise."""

    @property
    def days(self) -> int:
        return self.swings.days

    @property
    def falls(self) -> bool:
        return self.change <= -MIN_FALL


def fit_trend(points: Sequence[tuple[int, float, float]]) -> Trend | None:
    """A quasi-Poisson line through (day, clicks, expected clicks); None with too little data."""
    points = sorted(point for point in points if point[2] > 0)
    total = sum(clicks for _, clicks, _ in points)
    if len(points) < MIN_DAYS or total < MIN_CLICKS:
        return None
    first, last = points[0][0], points[-1][0]
    times = [(day - first) / (last - first) - 0.5 for day, _, _ in points]
    centre = sum(time * point[1] for time, point in zip(times, points, strict=True)) / total

    # Newton's method on the slope alone: for any slope, the level that fits is known.
    gradient = 0.0
    for _ in range(30):
        weights = [point[2] * math.exp(gradient * time) for time, point in zip(times, points, strict=True)]
        weight = sum(weights)
        mean = sum(w * time for w, time in zip(weights, times, strict=True)) / weight
        variance = sum(w * time * time for w, time in zip(weights, times, strict=True)) / weight - mean**2
        if variance < 1e-9:
            return None
        step = (centre - mean) / variance
        gradient += max(-1.0, min(1.0, step))
        if abs(step) < 1e-4:
            break
    fitted = [w * total / weight for w in weights]
    swings = swings_around([clicks for _, clicks, _ in points], fitted, 2)
    return Trend(math.expm1(gradient), gradient * math.sqrt(total * variance / swings.dispersion), swings)


def own_trend(days: Days) -> Trend | None:
    return fit_trend([(day, clicks, impressions) for day, (clicks, impressions) in days.items()])


def find_trends(groups: Sequence[Mapping[Key, Days]]) -> tuple[dict[Key, Trend], list[Trend | None]]:
    """The trend of each creative that has enough data, against its group, and that of each whole group."""
    fits = [_relative_trends(creatives) for creatives in groups]
    noise = Noise(
        each for group, (trends, _) in zip(groups, fits, strict=True) for each in _calm_swings(group, trends)
    )

    def tested(trend: Trend) -> Trend:
        half = noise.p_value(trend.t, trend.swings, slope(trend.days)) / 2
        return replace(trend, p_value=half if trend.t < 0 else 1 - half)

    each_creative = {key: tested(trend) for trends, _ in fits for key, trend in trends.items()}
    return each_creative, [together and tested(together) for _, together in fits]


def _calm_swings(creatives: Mapping[Key, Days], trends: Mapping[Key, Trend]) -> list[Swings]:
    """The swings of a group without its likeliest tired creative.

    Wear seldom follows a straight line. What the line misses would pass for lasting noise, in the creative
    itself and in all that are measured against it.
    """
    steepest = min(trends, key=lambda key: trends[key].t, default=None)
    if steepest is not None and trends[steepest].t < _SUSPECT_T:
        creatives = {key: days for key, days in creatives.items() if key != steepest}
        trends, _ = _relative_trends(creatives)
    if len(creatives) == 1:
        return [trend.swings for trend in map(own_trend, creatives.values()) if trend]
    swings = [trend.swings for trend in trends.values()]
    return swings[:1] if len(creatives) == 2 else swings  # Two creatives mirror each other.


def _relative_trends(creatives: Mapping[Key, Days]) -> tuple[dict[Key, Trend], Trend | None]:
    market, trends = Market(creatives.values()), {}
    for key, days in creatives.items():
        rate = usual_rate(days)
        points = [
            (day, clicks, impressions * (market.events[day] - clicks) / others)
            for day, (clicks, impressions) in days.items()
            if impressions > 0 and (others := market.usual[day] - impressions * rate) >= 1
        ]
        if trend := fit_trend(points):
            trends[key] = trend
    return trends, fit_trend([(day, clicks, market.usual[day]) for day, clicks in market.events.items()])
