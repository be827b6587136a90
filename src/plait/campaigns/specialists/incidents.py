"""Days that stand out, stops in delivery, and conversions that dried up. Every item is looked at."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from statistics import median
from typing import Literal

from plait.campaigns.analysis.anomalies import MIN_WEEKS, find_anomalies, find_blank_days, trailing_zeros
from plait.campaigns.analysis.metrics import METRICS, Series, Sums, add_up, has_delivered
from plait.campaigns.analysis.pacing import days_off
from plait.campaigns.plan.days import Period
from plait.campaigns.specialists.history import History

_QUIET_DAYS = 7
"""A stop that has lasted longer is no news."""
_STEADY_DAYS, _FEWEST_STEADY_DAYS = 7, 3
_FEWEST_MISSED = 15
"""Fewer events than this can fail to come by chance."""
_VOLUMES = ("spend", "clicks", "conversions")


@dataclass(frozen=True, slots=True)
class Incident:
    kind: Literal["anomaly", "stopped", "no_conversions"]
    name: str
    day: date
    """The day of an anomaly, or the first of an outage."""
    spend: float
    """What was spent on its days, or for a stop, would have been."""
    metric: str = ""
    value: float = 0.0
    """An anomaly's figure, or the clicks that brought no conversion."""
    expected: float = 0.0
    days: int = 1

    @property
    def change(self) -> float:
        return self.value / self.expected - 1

    @property
    def money_at_stake(self) -> float | None:
        """None for a day that was unusually good."""
        if self.kind != "anomaly":
            return self.spend
        if self.metric == "spend":
            return abs(self.value - self.expected)
        is_cost = self.metric in METRICS and METRICS[self.metric].is_cost
        lift = self.expected / self.value if is_cost else self.value / self.expected
        return self.spend * (1 - lift) if lift < 1 else None


def find_incidents(history: History, metric_of: Mapping[str, str], measures: Sequence[str]) -> list[Incident]:
    """Outages first, and then the latest first."""
    volumes = [key for key in _VOLUMES if key in measures] or list(measures[:1])
    first = max(0, (history.watched.start - history.covered.start).days)
    tests = max(1, history.covered.days - max(first, 7 * MIN_WEEKS)) * (len(volumes) + 1) * len(metric_of)
    found: list[Incident] = []
    for name, key in metric_of.items():
        covered = Period(history.covered.start, history.data_ends.get(name, history.covered.end))
        calendar = {day: history.series[name].get(day, {}) for day in covered.dates()}
        if name not in history.finished and name not in history.data_ends:
            found += find_outages(name, calendar)
        found += _unusual_days(name, calendar, first, list(dict.fromkeys([*volumes, key])), tests)
    return sorted(found, key=lambda each: (each.kind != "anomaly", each.day), reverse=True)


def too_new_for_anomalies(history: History) -> list[str]:
    """The items that delivered in the days watched, on none of them with four weeks of their own before."""
    too_new = []
    for name, series in history.series.items():
        days = [day for day, sums in series.items() if has_delivered(sums) and day in history.covered]
        if days and days[-1] in history.watched and (days[-1] - days[0]).days < 7 * MIN_WEEKS:
            too_new.append(name)
    return too_new


def _unusual_days(
    name: str, calendar: Series, first: int, keys: Sequence[str], tests: int
) -> Iterator[Incident]:
    dates, days = list(calendar), list(calendar.values())
    if len(days) <= 7 * MIN_WEEKS:
        return
    for key in keys:
        metric = METRICS.get(key)
        values = [metric.of(day) if metric else day.get(key) for day in days]
        events = metric.events if metric else "impressions" if key == "spend" else key
        counts = [day.get(events, 0.0) for day in days]
        for each in find_anomalies(values, first, counts if any(counts) else None, tests):
            spend = days[each.index].get("spend", 0.0)
            yield Incident("anomaly", name, dates[each.index], spend, key, each.value, each.baseline)
    for index in find_blank_days(list(map(_volume, days)), first):
        if usual := median(day.get(keys[0], 0.0) for day in days[index - 7 :: -7][:MIN_WEEKS]):
            yield Incident("anomaly", name, dates[index], 0.0, keys[0], 0.0, usual)


def _volume(day: Sums) -> float:
    return day.get("impressions") or day.get("clicks") or day.get("spend") or 0.0


def find_outages(name: str, calendar: Series) -> Iterator[Incident]:
    """A recent stop in steady delivery, or conversions at zero while clicks go on. No day may be missing."""
    volumes = {day: _volume(sums) for day, sums in calendar.items()}
    active = [day for day, volume in volumes.items() if volume]
    if not active:
        return
    # A campaign that never runs on Sundays has not stopped on one.
    runs = days_off(volumes, active[0], active[-1])
    dates = [day for day in calendar if day >= active[0] and runs[day.weekday()]]
    days = [calendar[day] for day in dates]
    if quiet := trailing_zeros([volumes[day] for day in dates]):
        before = days[:-quiet][-_STEADY_DAYS:]
        is_steady = len(before) >= _FEWEST_STEADY_DAYS and all(map(_volume, before))
        # A young campaign has not yet shown whether it runs at weekends.
        is_weekend = len(before) < _STEADY_DAYS and all(day.weekday() >= 5 for day in dates[-quiet:])
        if is_steady and not is_weekend and quiet <= _QUIET_DAYS:
            usual = add_up(before)
            if _volume(usual) * quiet / len(before) >= _FEWEST_MISSED:
                spend = usual.get("spend", 0.0) * quiet / len(before)
                yield Incident("stopped", name, dates[-quiet], spend, days=quiet)
    elif 0 < (dry := trailing_zeros([day.get("conversions", 0.0) for day in days])) < len(days):
        since, earlier = add_up(days[-dry:]), add_up(days[:-dry][-28:])
        expected = since.get("clicks", 0.0) * (METRICS["cvr"].of(earlier) or 0.0)
        if expected >= _FEWEST_MISSED and "conversions" in since:
            spend = since.get("spend", 0.0)
            yield Incident("no_conversions", name, dates[-dry], spend, "", since["clicks"], expected, dry)
