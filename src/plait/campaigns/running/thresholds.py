"""Which groups pass a step's thresholds."""

import operator
from collections.abc import Callable, Sequence

from plait.campaigns.catalogue.formulas import Formula
from plait.campaigns.data import LEVELS, Goal
from plait.campaigns.plan.results import CannotAnswerError
from plait.campaigns.plan.steps import Figures, Threshold
from plait.campaigns.running.checking import required
from plait.campaigns.running.measuring import Measurer, days_of
from plait.campaigns.running.sums import Group, Labels, Summer, labels_of

_TESTS: dict[str, Callable[[float, float], bool]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
}
_PLACES = 9
GOAL, AVERAGE, BAR = "goal", "average", "against"


def passes(test: Threshold, formula: Formula, value: float | None, bar: float | None) -> bool:
    if value is None or bar is None:
        return False
    sign = test.operator
    if sign in ("better", "worse"):
        is_better = _TESTS["<=" if formula.is_cost else ">="](round(value - bar, _PLACES), 0)
        if test.like and not round(value - bar, _PLACES):
            return False  # An item neither beats itself nor loses to itself.
        return is_better == (sign == "better")
    return _TESTS[sign](round(value - bar, _PLACES), 0)


class Sieve:
    """Tests the groups of one step, and remembers the bar that each was held to."""

    def __init__(
        self,
        step: Figures,
        by: Sequence[str],
        summer: Summer,
        measurer: Measurer,
        goals: Callable[[], Sequence[Goal]],
    ) -> None:
        self._step, self._by, self._summer, self._measurer, self._goals = step, by, summer, measurer, goals
        self._catalogue, self._filters = summer.catalogue, (*step.within, *step.filters)
        self._days = summer.days(step.when)
        self._known_goals: dict[str, list[Goal]] = {}
        self.bars: dict[str, dict[Labels, float | None]] = {}

    def matching(self, groups: Sequence[Group], whole: Group) -> list[Group]:
        verdicts = [self._verdicts(test, groups, whole) for test in self._step.having]
        joined = any if self._step.either and verdicts else all
        return [group for n, group in enumerate(groups) if joined(each[n] for each in verdicts)]

    def value(self, key: str, group: Group) -> float | None:
        days = days_of(group, self._by, self._days) if self._step.average_per else self._days
        return self._measurer.value(required(self._catalogue, key), group, days)

    def _verdicts(self, test: Threshold, groups: Sequence[Group], whole: Group) -> list[bool]:
        formula = required(self._catalogue, test.metric)
        bars = self._bars(test, formula, groups, whole)
        if test.of in (GOAL, AVERAGE) or test.like:
            self.bars[test.of or BAR] = {group.labels: bar for group, bar in zip(groups, bars, strict=True)}
        return [
            passes(test, formula, value, None if bar is None else bar * test.value)
            for value, bar in zip(self._values(test, formula, groups), bars, strict=True)
        ]

    def _values(self, test: Threshold, formula: Formula, groups: Sequence[Group]) -> list[float | None]:
        if not test.when:
            return [self.value(test.metric, group) for group in groups]
        own = self._summer.groups(self._by, self._filters, test.when, formula.needs)
        then, nothing = {group.labels: group.sums for group in own}, dict.fromkeys(formula.needs, 0.0)
        return [formula.of(then.get(group.labels, nothing)) for group in groups]

    def _bars(
        self, test: Threshold, formula: Formula, groups: Sequence[Group], whole: Group
    ) -> list[float | None]:
        summer, measurer = self._summer, self._measurer
        bar: float | None = 1.0
        if test.of == GOAL:
            return [self._goal(test.metric, group) for group in groups]
        if test.of in (AVERAGE, "total"):
            if not self._by:  # The items named are one group, to be set against everything.
                everything = summer.groups((), self._step.within, self._step.when, measurer.needs)
                whole = summer.together(everything, measurer.needs)
            bar = measurer.value(formula, whole, self._days)
            if bar is not None and groups and test.of == AVERAGE and formula.adds_up:
                bar /= len(groups)
        elif test.like:
            alike = summer.groups((), test.like, self._step.when, measurer.needs)
            bar = measurer.value(formula, summer.together(alike, measurer.needs), self._days)
        elif test.of:
            return [self.value(test.of, group) for group in groups]
        return [bar] * len(groups)

    def _goal(self, metric: str, group: Group) -> float | None:
        if not self._goals_on(metric):
            raise CannotAnswerError(
                f"no {required(self._catalogue, metric).label} goal is known. State one, as in "
                f'"remember that our CPA target is 12"'
            )
        labels = dict(zip(self._by, group.labels, strict=True))
        # Two clients may each have a campaign called Brand, with a goal of its own.
        goals: dict[tuple[str, str | None], float] = {
            (goal.level, goal.name): goal.value
            for goal in self._goals_on(metric)
            if all(labels.get(column, whose) == whose for column, whose in labels_of(goal.account).items())
        }
        own = list(labels.items())
        own += [("order", labels["campaign"])] if "campaign" in labels else []  # It may be standing in.
        own += [
            (each.column, each.values[0])
            for each in self._filters
            if len(each.values) == 1 and not each.exclude
        ]
        wider = [
            (level, name)
            for column, label in own
            for level, name in self._catalogue.parents(column, label or "")
        ]
        found = next((goals[key] for key in (*own, *wider, ("", "")) if key in goals), None)
        is_shared = len(set(goals.values())) == 1 and set(self._by).isdisjoint(LEVELS)
        return next(iter(goals.values())) if found is None and is_shared else found

    def _goals_on(self, metric: str) -> list[Goal]:
        if metric not in self._known_goals:
            self._known_goals[metric] = [
                goal
                for goal in self._goals()
                if goal.metric == metric and goal.account in self._summer.accounts
            ]
        return self._known_goals[metric]
