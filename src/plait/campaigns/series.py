"""What to chart, as plain numbers. `render.charts` draws these; a page may draw them itself."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate
from typing import Literal

from plait.campaigns.analysis.metrics import METRICS, weight
from plait.campaigns.analysis.pacing import AHEAD, EVEN_WEEK
from plait.campaigns.analysis.verdicts import Verdict
from plait.campaigns.budgets import PacedBudget
from plait.campaigns.plan.days import Period
from plait.campaigns.specialists.history import History, together
from plait.campaigns.specialists.items import Items
from plait.campaigns.specialists.wear import Tired
from plait.campaigns.voice import Voice, capital, noun
from plait.campaigns.wording.budget import STATUS

_MOST_BARS = 12
_MOST_POINTS = 200
_TREND_DAYS = 56
_OPEN_ENDED_DAYS = 30


@dataclass(frozen=True, slots=True)
class Line:
    label: str
    role: Literal["actual", "forecast", "reference"]
    values: list[float | None]


@dataclass(frozen=True, slots=True)
class LineChart:
    kind: Literal["pacing", "trend", "fatigue"]
    title: str
    subtitle: str
    measure: str
    """The key of the measure or metric on the upright axis."""
    dates: list[str]
    lines: list[Line]


@dataclass(frozen=True, slots=True)
class Bar:
    label: str
    gap: float
    """Against peers: 0.2 is a fifth more results for the same money or impressions."""
    verdict: str


@dataclass(frozen=True, slots=True)
class BarChart:
    kind: Literal["segments", "creatives"]
    title: str
    subtitle: str
    bars: list[Bar]
    metric: str = ""
    """Every bar is on this one metric."""


def pacing_charts(budgets: Sequence[PacedBudget], voice: Voice) -> Iterator[LineChart]:
    """Each budget's delivery so far against its own plan, and the forecast."""
    for budget in budgets:
        if not (budget.daily and budget.start and budget.days_elapsed):
            continue
        elapsed = budget.days_elapsed
        days = Period(
            budget.start, budget.end or budget.start + timedelta(elapsed + _OPEN_ENDED_DAYS - 1)
        ).dates()
        so_far = list(accumulate(budget.daily.get(day, 0.0) for day in days[:elapsed]))
        lines = [_plan(budget, days), Line("Actual", "actual", [*so_far, *[None] * (len(days) - elapsed)])]
        if ahead := _forecast(budget, days[elapsed:]):
            lines.append(
                Line("At the recent rate", "forecast", [*[None] * (elapsed - 1), so_far[-1], *ahead])
            )
        # A flight of years is drawn by every few days, which always include the last one with data.
        stride = math.ceil(len(days) / _MOST_POINTS)
        kept = range((elapsed - 1) % stride, len(days), stride)
        lines = [Line(line.label, line.role, [line.values[index] for index in kept]) for line in lines]
        subtitle = f"{capital(STATUS[budget.status])}, of {voice.amount(budget.unit, budget.total)}"
        dates = [str(days[index]) for index in kept]
        yield LineChart("pacing", voice.name(budget.name), subtitle, budget.unit, dates, lines)


def _weights(budget: PacedBudget, days: Sequence[date]) -> list[float]:
    return [
        budget.amounts.get(day, 1.0) * budget.weekdays[day.weekday()] / max(budget.weekdays) for day in days
    ]


def _plan(budget: PacedBudget, days: Sequence[date]) -> Line:
    if budget.end is None:
        return Line("Budget", "reference", [budget.total] * len(days))
    weights = list(accumulate(_weights(budget, days)))
    if budget.daily_budget:
        return Line("Daily budget", "reference", [*weights])
    label, haste = "Even plan" if budget.weekdays == EVEN_WEEK else "Plan by weekday", 1.0
    if budget.budget.pacing == "ahead":
        label, haste = "Ahead plan", AHEAD
    elif budget.budget.pacing == "asap":
        return Line("Budget, to be spent ASAP", "reference", [budget.total] * len(days))
    return Line(label, "reference", [budget.total * min(1, haste * each / weights[-1]) for each in weights])


def _forecast(budget: PacedBudget, days: Sequence[date]) -> list[float]:
    weights = list(accumulate(_weights(budget, days)))
    if not weights or not weights[-1]:
        return []
    to_come = (
        (budget.run_rate or 0) * len(days) if budget.projected is None else budget.projected - budget.spent
    )
    stops = budget.end is None or (budget.budget.pacing in ("ahead", "asap") and not budget.daily_budget)
    most = max(budget.total, budget.spent) if stops else math.inf
    return [min(most, budget.spent + to_come * each / weights[-1]) for each in weights]


def trend_charts(history: History, keys: Sequence[str]) -> Iterator[LineChart]:
    whole, days = together(history.series.values()), history.covered.dates()[-_TREND_DAYS:]
    for key in keys:
        sums = [whole.get(day, {}) for day in days]
        values = [METRICS[key].of(each) if key in METRICS else each.get(key, 0.0) for each in sums]
        if len(days) > 1 and any(values):
            line = Line(noun(key), "actual", values)
            yield LineChart("trend", capital(noun(key)), "By day", key, list(map(str, days)), [line])


def fatigue_charts(items: Items, tired: Sequence[Tired], voice: Voice) -> Iterator[LineChart]:
    ctr = METRICS["ctr"]
    for each in tired:
        group = items.main_membership(each.name).group
        peers = [name for name in items.days if name in items.memberships and name != each.name]
        others = together(items.days[name] for name in peers if items.main_membership(name).group == group)
        days = each.period.dates()
        lines = [
            Line("Other creatives", "reference", [ctr.of(others.get(day, {})) for day in days]),
            Line("This creative", "actual", [ctr.of(items.days[each.name].get(day, {})) for day in days]),
        ]
        dates = list(map(str, days))
        yield LineChart("fatigue", voice.name(each.name), "Wearing out: CTR by day", "ctr", dates, lines)


def peer_charts(
    kind: Literal["segments", "creatives"], verdicts: Sequence[Verdict], voice: Voice
) -> Iterator[BarChart]:
    """One chart for each metric that items are judged on: the findings, and then the largest of the rest."""
    tested = [each for each in verdicts if each.main and each.main.test.p_value is not None]
    tested.sort(key=lambda each: (not (each.is_finding and each.deciding is each.main), -weight(each.sums)))
    for key, _ in Counter(each.main_metric for each in tested).most_common():
        shown = [each for each in tested if each.main_metric == key][:_MOST_BARS]
        is_mixed = len({each.dimension for each in shown}) > 1  # Alone, "18" could be an age or an audience.
        bars = [
            Bar(
                voice.name(each.name) + is_mixed * f" ({noun(each.dimension)})",
                each.main.test.lift - 1,
                each.kind if each.deciding is each.main else "no_clear_difference",
            )
            for each in shown
            if each.main
        ]
        if len(bars) > 1:
            title = f"{'Audiences' if kind == 'segments' else 'Creatives'}, on {noun(key)}"
            subtitle = "Results against peers: more is better. Grey gaps are not clear findings."
            yield BarChart(kind, title, subtitle, sorted(bars, key=lambda bar: -bar.gap), key)
