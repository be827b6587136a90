"""Budgets as groups of figures, so that they can be summed, tested and ranked like any other."""

from collections.abc import Sequence
from dataclasses import replace

from plait.campaigns.budgets import PacedBudget, pace_budgets
from plait.campaigns.catalogue.contents import ACCOUNT_COLUMNS
from plait.campaigns.catalogue.formulas import OF_BUDGETS, Formula
from plait.campaigns.data import LEVELS, Budget
from plait.campaigns.plan.days import Period, When
from plait.campaigns.plan.results import CannotAnswerError, Field
from plait.campaigns.plan.steps import ALL_DAYS, Figures, Filter
from plait.campaigns.reader import names_a_part
from plait.campaigns.running.measuring import Measurer
from plait.campaigns.running.sums import Group, Summer, Sums, labels_of, told_apart
from plait.campaigns.voice import no_column, one_line, some_of
from plait.campaigns.wording.budget import set_for_whole

_STATED = ("budget", "daily_budget")
_CONTEXT = {
    "required_daily": ("budget_left", "days_left", "run_rate", "daily_gap"),
    "projected": ("budget", "projected_gap", "run_rate"),
    "projected_gap": ("projected", "budget"),
    "pacing_ratio": ("budget_spent", "expected_spend"),
    "expected_spend": ("budget_spent", "pacing_ratio"),
    "days_left": ("budget_left",),
    "days_of_budget": ("budget_left", "run_rate", "days_left"),
    "projected_left": ("projected", "budget"),
    "projected_used": ("projected", "budget"),
    "pace_gap": ("budget_spent", "expected_spend", "pacing_ratio"),
    "daily_gap": ("required_daily", "run_rate", "days_left"),
    "run_rate": ("required_daily",),
    "daily_budget": (),
}
_USUAL_CONTEXT = ("budget", "budget_spent", "budget_left", "budget_used")


def budgets_for(summer: Summer, filters: Sequence[Filter], when: When = ALL_DAYS) -> list[PacedBudget]:
    """The budgets of the items that `filters` keep, each piece of money once. With a period, as at its end."""
    return _outermost(summer, _at_every_level(summer, filters, when))


def _outermost(summer: Summer, paced: Sequence[PacedBudget]) -> list[PacedBudget]:
    """An order's budget holds its line items' budgets, so one is taken and never both."""
    held = {(each.budget.account, each.budget.level, each.name) for each in paced}
    parents = {(e.account, e.level, e.name): e.parents for e in summer.catalogue.source.entities()}

    def is_inside_another(budget: Budget) -> bool:
        wider = parents.get((budget.account, budget.level, budget.name), {})
        return any((budget.account, level, name) in held for level, names in wider.items() for name in names)

    return [each for each in paced if not is_inside_another(each.budget)]


def _at_every_level(summer: Summer, filters: Sequence[Filter], when: When) -> list[PacedBudget]:
    catalogue = summer.catalogue
    narrowing = [each for each in filters if each.column not in ACCOUNT_COLUMNS]
    kept: dict[str, set[str | None]] = {}

    def keep(level: str, name: str) -> bool:
        if level not in kept:
            kept[level] = set(catalogue.values(level))
            for each in (each for each in narrowing if each.column == level):
                kept[level] = (
                    kept[level] - catalogue.matching(each)
                    if each.exclude
                    else kept[level] & catalogue.matching(each)
                )
            if others := [each for each in narrowing if each.column != level]:
                kept[level] &= {group.labels[0] for group in summer.groups([level], others, When(), [])}
                if names_a_part(others, level):
                    summer.notes.append(set_for_whole(catalogue.label(level)))
        return name in kept[level]

    period = summer.period(when) if when else None
    as_of = min((days.end for days in (period, summer.covered) if days), default=None)
    accounts = [account for account in summer.accounts if account in catalogue.accounts_for(filters)]
    paced = [
        b
        for a in accounts
        for b in pace_budgets(catalogue.source, a, keep=keep, as_of=as_of, period=period, among=accounts)
    ]
    if not paced:
        raise CannotAnswerError(
            no_column(["budget"]) + " for that" * bool(narrowing) + ". Set a budget for it first"
        )
    summer.caveats += [doubt for budget in paced for doubt in budget.doubts]
    if len({budget.unit for budget in paced}) > 1:
        others = [budget.name for budget in paced if budget.unit != "spend"]
        summer.notes.append(f"Left out, since their budgets are in impressions: {some_of(others)}.")
        paced = [budget for budget in paced if budget.unit == "spend"]
    return paced


def sums_of(budget: PacedBudget) -> Sums:
    daily = budget.budget.amount if budget.budget.per_day else None
    if budget.status == "unknown":
        stated: Sums = {"budget": budget.budget.amount, "daily_budget": daily}
        return dict.fromkeys(OF_BUDGETS) | stated
    is_over = budget.days_remaining == 0
    projected = budget.spent if is_over else budget.projected
    sums: Sums = {
        "budget": budget.total,
        "daily_budget": daily,
        "budget_spent": budget.spent,
        "budget_left": budget.remaining,
        "time_used": budget.share_of_days,
        "days_left": budget.days_remaining,
        "expected_spend": budget.expected,
        "run_rate": budget.run_rate,
        "required_daily": budget.required_daily,
        "projected": projected,
        "projected_gap": None if projected is None else projected - budget.total,
    }
    return with_shares(sums)


def with_shares(sums: Sums) -> Sums:
    def share(part: str, whole: str) -> float | None:
        top, bottom = sums.get(part), sums.get(whole)
        return top / bottom if top is not None and bottom else None

    def gap(one: str, other: str) -> float | None:
        first, second = sums.get(one), sums.get(other)
        return None if first is None or second is None else first - second

    lasts = share("budget_left", "run_rate")
    return sums | {
        "days_of_budget": lasts and max(lasts, 0.0),
        "projected_left": gap("budget", "projected"),
        "projected_used": share("projected", "budget"),
        "pace_gap": gap("budget_spent", "expected_spend"),
        "daily_gap": gap("required_daily", "run_rate"),
        "budget_used": share("budget_spent", "budget"),
        "budget_left_share": share("budget_left", "budget"),
        "pacing_ratio": share("budget_spent", "expected_spend"),
    }


class BudgetGroups:
    def __init__(self, summer: Summer, step: Figures) -> None:
        self.summer, self.step = summer, step
        paced = _at_every_level(summer, (*step.within, *step.filters), step.when)
        levels = {self._level_of(each) for each in paced} - {"shared"}
        asked = [column for column in step.by if column in levels]
        self._is_by_account = bool(step.by) and set(step.by) <= set(ACCOUNT_COLUMNS)
        if step.by and levels and not (asked or self._is_by_account):
            held = summer.catalogue.label(min(levels, key=LEVELS.index))
            raise CannotAnswerError(
                f"budgets are set for each {held}, so they cannot be split by {summer.catalogue.label(step.by[0])}"
            )
        self.level = asked[0] if asked else min(levels, key=LEVELS.index, default="shared")
        self.paced = _outermost(summer, paced)
        if asked:
            at_the_level = [each for each in paced if self._level_of(each) in (self.level, "shared")]
            if others := [each.name for each in self.paced if each not in at_the_level]:
                kind = summer.catalogue.label(self.level)
                summer.notes.append(
                    f"Left out, since they are not the budgets of {kind}s: {some_of(others)}."
                )
            self.paced = at_the_level
        self.by = told_apart(summer, [self.level]) if step.by or len(self.paced) > 1 else ()
        if self._is_by_account:
            self.by = step.by
        self.unit = self.paced[0].unit
        starts = [budget.start for budget in self.paced if budget.start]
        ends = [budget.as_of for budget in self.paced if budget.as_of]
        self.period = Period(min(*starts, max(ends)), max(ends)) if starts and ends else None

    def groups(self, measurer: Measurer) -> list[Group]:
        summer, step = self.summer, self.step
        if measurer.first.key == "daily_budget":
            self.paced = [budget for budget in self.paced if budget.budget.per_day] or self.paced
        unknown = [budget for budget in self.paced if budget.status == "unknown"]
        if unknown and any(
            formula.key in OF_BUDGETS and formula.key not in _STATED for formula in measurer.asked
        ):
            if len(unknown) == len(self.paced):
                raise CannotAnswerError(f"pacing cannot be known, because {unknown[0].obstacle}")
            summer.notes.append(
                f"Left out, since their pacing cannot be known: {some_of([b.name for b in unknown])}."
            )
            self.paced = [budget for budget in self.paced if budget not in unknown]
        if all(b.days_remaining == 0 for b in self.paced) and measurer.first.key in (
            "required_daily",
            "projected",
        ):
            ended = f"the flight ended on {max(str(b.end) for b in self.paced)}"
            if measurer.first.key == "required_daily":
                raise CannotAnswerError(f"{ended}, so no day is left to spend on")
            summer.notes.append(f"This is the final figure: {ended}.")
        if any(budget.budget.per_day for budget in self.paced) and measurer.first.key != "daily_budget":
            summer.notes.append(
                "These are daily budgets."
                if len(unknown) == len(self.paced)
                else "A daily budget counts for the days of its month."
            )
        if measurer.first.key == "daily_budget" and not any(budget.budget.per_day for budget in self.paced):
            raise CannotAnswerError(
                "these budgets are for whole flights, not for a day. Ask what is needed a day"
            )
        delivery = [name for name in measurer.needs if name not in OF_BUDGETS]
        delivered: dict[tuple[str | None, ...], Sums] = {}
        for level in {self._level_of(each) for each in self.paced if delivery} - {"shared"}:
            found = summer.groups(
                told_apart(summer, [level]), (*step.within, *step.filters), step.when, delivery
            )
            delivered |= {(level, *group.labels): group.sums for group in found}
        groups = []
        for each in self.paced:
            whose = labels_of(each.budget.account)
            key = (self._level_of(each), each.name, *(whose[c] for c in told_apart(summer, LEVELS[:1])[1:]))
            labels = tuple(whose.get(column, one_line(each.name)) for column in self.by or [self.level])
            groups.append(Group(labels, delivered.get(key, dict.fromkeys(delivery, 0.0)) | sums_of(each)))
        return self._by_account(groups) if self._is_by_account else groups

    def _by_account(self, groups: Sequence[Group]) -> list[Group]:
        added = []
        for labels in dict.fromkeys(group.labels for group in groups):
            whole = self.summer.together([group for group in groups if group.labels == labels])
            self.finish(whole)
            added.append(Group(labels, whole.sums))
        return added

    def _level_of(self, paced: PacedBudget) -> str:
        """Beside accounts that have campaigns, the orders of one that has none are its campaigns."""
        budget, catalogue = paced.budget, self.summer.catalogue
        stands_in = (
            budget.level == "order" and "order" not in self.step.by and "campaign" in catalogue.columns()
        )
        return "campaign" if stands_in and not catalogue.held("campaign", budget.account) else budget.level

    def finish(self, whole: Group) -> None:
        """Work out again, for several budgets together, what does not add up."""
        whole.sums = with_shares(whole.sums)
        for key in ("days_left", "time_used"):
            values = {sums_of(budget)[key] for budget in self.paced}
            whole.sums[key] = values.pop() if len(values) == 1 else None

    def in_its_unit(self, field: Field) -> Field:
        """A budget may be in impressions, and is then no amount of money."""
        if self.unit == "spend" or field.key not in OF_BUDGETS or field.unit != "money":
            return field
        return replace(
            field, label=f"{field.label.replace('spent', 'delivered')} in {self.unit}", unit="count"
        )

    def context(self, measurer: Measurer) -> list[Formula]:
        first = next(formula.key for formula in measurer.asked if formula.key in OF_BUDGETS)
        keys = (
            _CONTEXT.get(first, _USUAL_CONTEXT)
            if any(b.status != "unknown" for b in self.paced)
            else ("daily_budget",)
        )
        return [OF_BUDGETS[key] for key in keys if OF_BUDGETS[key] not in measurer.asked]
