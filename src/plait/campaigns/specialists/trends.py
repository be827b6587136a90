"""What changed between two periods, whether noise explains it, and what drove it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from plait.campaigns.analysis.comparison import MIN_GAP
from plait.campaigns.analysis.drivers import Driver, funnel, mix_and_rate
from plait.campaigns.analysis.metrics import METRICS, Metric, Series, Sums, add_up, change, events_scale
from plait.campaigns.analysis.noise import Counts
from plait.campaigns.analysis.shifts import Periods, Shift, find_shifts
from plait.campaigns.analysis.significance import discovery_threshold
from plait.campaigns.plan.days import Period, last_days
from plait.campaigns.specialists.history import History, Sides, together, within

_MOST_DRIVERS = 3
_NOISE_DAYS = 42
_SIGNIFICANT = 0.05


@dataclass(frozen=True, slots=True)
class Movement:
    """How a metric or a measure moved."""

    metric: str
    current: float | None
    previous: float | None
    shift: Shift | None = None
    """The test of a metric's move, if it had enough events."""

    @property
    def change(self) -> float | None:
        return change(self.current, self.previous)

    @property
    def is_significant(self) -> bool:
        return self.shift is not None and self.shift.p_value <= _SIGNIFICANT


@dataclass(frozen=True, slots=True)
class Causes:
    """The items and the funnel stages behind one metric's move."""

    metric: str
    dimension: str | None
    parts: list[Driver]
    """Every item's part. A measure's move is all `rate`."""
    funnel: dict[str, float]

    @property
    def largest(self) -> list[Driver]:
        """The largest parts that point the same way as the whole."""
        total = sum(part.mix + part.rate for part in self.parts)
        ranked = sorted(self.parts, key=lambda part: -(part.mix + part.rate) * total)
        same_way = [part for part in ranked[:_MOST_DRIVERS] if (part.mix + part.rate) * total > 0]
        return same_way if len(self.parts) > 1 else []


@dataclass(frozen=True, slots=True)
class Trends:
    now: Period
    before: Period
    moves: dict[str, Movement]
    causes: Causes | None


@dataclass(frozen=True, slots=True)
class Decline:
    """A campaign whose own metric got worse than daily noise explains."""

    name: str
    move: Movement
    now: Period
    before: Period
    money_at_stake: float


def find_trends(history: History, keys: Sequence[str], main: str) -> Trends | None:
    if not (history.now and history.before):
        return None
    now, before, whole = history.now, history.before, together(history.series.values())
    moves = {}
    for key in keys:
        moves[key] = _move(key, whole, now, before)
        if key in METRICS:
            (shift,) = find_shifts([_periods(METRICS[key], whole, now, before)])
            moves[key] = replace(moves[key], shift=shift)
    sides = history.sides or Sides(
        history.level or "",
        *(
            {name: add_up(within(days, each)) for name, days in history.series.items()}
            for each in (now, before)
        ),
    )
    return Trends(now, before, moves, _causes(main, sides) if moves[main].change else None)


def find_declines(history: History, metric_of: Mapping[str, str]) -> list[Decline]:
    if not (history.now and history.before):
        return []
    now, before = history.now, history.before
    rated = {name: METRICS[key] for name, key in metric_of.items() if key in METRICS}
    shifts = find_shifts(
        [_periods(metric, history.series[name], now, before) for name, metric in rated.items()]
    )
    tested = {name: shift for name, shift in zip(rated, shifts, strict=True) if shift}
    # Only a fall is a finding, so the test is one-sided.
    p_values = {name: shift.p_value / 2 if shift.lift < 1 else 1.0 for name, shift in tested.items()}
    threshold = discovery_threshold(list(p_values.values()), "declines")
    declines = []
    for name, shift in tested.items():
        if p_values[name] <= threshold and shift.lift <= 1 - MIN_GAP:
            move = replace(_move(rated[name].key, history.series[name], now, before), shift=shift)
            spend = add_up(within(history.series[name], now)).get("spend", 0.0)
            declines.append(Decline(name, move, now, before, spend * (1 - shift.lift)))
    return declines


def _move(key: str, series: Series, now: Period, before: Period) -> Movement:
    sums = [add_up(within(series, each)) for each in (now, before)]
    current, previous = (METRICS[key].of(each) if key in METRICS else each.get(key) for each in sums)
    return Movement(key, current, previous)


def counts_of(metric: Metric, days: Sequence[Sums], scale: float) -> list[Counts]:
    return [(events * scale, exposure) for events, exposure in map(metric.counts, days)]


def _periods(metric: Metric, series: Series, now: Period, before: Period) -> Periods:
    scale = events_scale(metric, add_up(series.values()) if metric.key == "roas" else {})
    earlier = last_days(_NOISE_DAYS, before.start - timedelta(1))
    old, new, older = (counts_of(metric, within(series, each), scale) for each in (before, now, earlier))
    return Periods(old, new, older, adjacent=before.end + timedelta(1) == now.start)


def _causes(key: str, sides: Sides) -> Causes:
    if key in METRICS:
        stages = funnel(METRICS[key], add_up(sides.before.values()), add_up(sides.now.values()))
        return Causes(
            key, sides.dimension or None, mix_and_rate(METRICS[key], sides.before, sides.now), stages
        )
    parts = [
        Driver(name, 0.0, sides.now.get(name, {}).get(key, 0) - sides.before.get(name, {}).get(key, 0))
        for name in {**sides.now, **sides.before}
    ]
    return Causes(key, sides.dimension or None, parts, {})
