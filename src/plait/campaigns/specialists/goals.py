"""Each campaign against its own goal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from plait.campaigns.analysis.comparison import MIN_EXPECTED_EVENTS, MIN_GAP
from plait.campaigns.analysis.metrics import METRICS, Sums, events_scale, sums_in
from plait.campaigns.analysis.shifts import margins
from plait.campaigns.data import Goal
from plait.campaigns.plan.days import Period
from plait.campaigns.reader import Reader
from plait.campaigns.specialists.history import History, together, within
from plait.campaigns.specialists.trends import counts_of
from plait.campaigns.targets import StatedGoal

_SMALL_MISS = 0.05


@dataclass(frozen=True, slots=True)
class Attempt:
    """A goal, and what its holder delivered."""

    goal: Goal
    sums: Sums
    since: date | None = None
    """Set if the goal began inside the period, so that only the days from then on count."""


@dataclass(frozen=True, slots=True)
class GoalVerdict:
    attempt: Attempt
    verdict: Literal["met", "missed", "too_little_data", "unknown"]
    shortfall: float = 0.0
    """The share of the events that the goal called for and that did not come."""
    within_noise: bool = False

    @property
    def goal(self) -> Goal:
        return self.attempt.goal

    @property
    def value(self) -> float | None:
        return METRICS[self.goal.metric].of(self.attempt.sums)

    @property
    def spend(self) -> float:
        return self.attempt.sums.get("spend", 0.0)

    @property
    def missing(self) -> list[str]:
        return METRICS[self.goal.metric].missing_from(self.attempt.sums)

    @property
    def money_at_stake(self) -> float:
        return round(self.spend * max(0.0, self.shortfall), 2)

    @property
    def needs_attention(self) -> bool:
        return self.shortfall >= (MIN_GAP if self.within_noise else _SMALL_MISS)


def fetch_attempts(reader: Reader) -> list[Attempt]:
    period = reader.period()
    read: dict[tuple[str, date | None], dict[str, Sums]] = {}
    attempts = []
    for goal in reader.goals():
        if goal.metric not in METRICS or goal.value <= 0 or (goal.level and not reader.has(goal.level)):
            continue
        since = goal.since if isinstance(goal, StatedGoal) else None
        if not (since and period and period.start < since and reader.has("date")):
            since = None
        if (goal.level, since) not in read:
            rows = reader.rows([goal.level], Period(since, period.end) if since and period else None)
            read[goal.level, since] = {row[goal.level] if goal.level else "": sums_in(row) for row in rows}
        if sums := read[goal.level, since].get(goal.name):
            plain = Goal(goal.account, goal.level, goal.name, goal.metric, goal.value, goal.source)
            attempts.append(Attempt(plain, sums, since))
    return attempts


def judge_goals(
    attempts: Sequence[Attempt], history: History | None, period: Period | None
) -> list[GoalVerdict]:
    """Most money at stake first."""
    verdicts, judged, samples = [], [], []
    for attempt in attempts:
        goal, metric = attempt.goal, METRICS[attempt.goal.metric]
        if metric.missing_from(attempt.sums):
            verdicts.append(GoalVerdict(attempt, "unknown"))
            continue
        scale, (events, exposure) = events_scale(metric, attempt.sums), metric.counts(attempt.sums)
        expected = exposure * (metric.scale / goal.value if metric.is_cost else goal.value / metric.scale)
        if max(events, expected) * scale < MIN_EXPECTED_EVENTS or expected <= 0:
            verdicts.append(GoalVerdict(attempt, "too_little_data"))
            continue
        shortfall = round(1 - events / expected, 9)
        judged.append(GoalVerdict(attempt, "missed" if shortfall > 0 else "met", shortfall))
        samples.append((counts_of(metric, _days_of(attempt, history, period), scale), expected * scale))
    for verdict, margin in zip(judged, margins(samples), strict=True):
        verdicts.append(replace(verdict, within_noise=abs(verdict.shortfall) < margin))
    return sorted(verdicts, key=lambda verdict: -verdict.money_at_stake)


def _days_of(attempt: Attempt, history: History | None, period: Period | None) -> list[Sums]:
    goal = attempt.goal
    if not (history and period) or goal.level not in ("", history.level):
        return []
    series = history.series.get(goal.name, {}) if goal.level else together(history.series.values())
    return within(series, Period(attempt.since or period.start, period.end))
