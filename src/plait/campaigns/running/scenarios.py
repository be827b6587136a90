"""Running `WhatIf` and `Forecast`. Each result carries the assumption that it rests on."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from plait.campaigns.budgets import PacedBudget
from plait.campaigns.catalogue.formulas import COUNT_OF, Formula
from plait.campaigns.plan.days import Period, When
from plait.campaigns.plan.results import CannotAnswerError, Field, Grid, Row, Unit
from plait.campaigns.plan.steps import Filter, Forecast, WhatIf
from plait.campaigns.running.budgets import budgets_for
from plait.campaigns.running.checking import required
from plait.campaigns.running.measuring import Measurer
from plait.campaigns.running.sums import Group, Summer, Sums
from plait.campaigns.voice import listing, one_line, plural
from plait.campaigns.wording.dates import days_text
from plait.campaigns.wording.figures import figure
from plait.campaigns.wording.reading import filters_text

_MOST_TIMES = 100
_CONFIDENCE = 0.65
_LONGEST = 3660
_DAYS = COUNT_OF + "date"


def run_what_if(step: WhatIf, summer: Summer) -> Grid:
    budgets = budgets_for(summer, step.filters)
    targets = budgets_for(summer, step.move_to) if step.move_to else []
    for budget in (*budgets, *targets):
        if budget.status == "unknown":
            raise CannotAnswerError(
                f"the pacing of {one_line(budget.name)} cannot be known, because {budget.obstacle}"
            )
    is_an_amount = any(value is not None for value in (step.add, step.budget, step.daily_rate, step.rate_add))
    if step.move_to and (len(budgets) > 1 or len(targets) > 1):
        raise CannotAnswerError("an amount can be moved from one budget to one other. Name one on each side")
    are_daily = {budget.daily_budget is not None for budget in (*budgets, *targets)}
    changes_the_budget = any(value is not None for value in (step.add, step.budget, step.scale))
    if len(are_daily) > 1 and (step.move_to or step.add is not None or step.budget is not None):
        raise CannotAnswerError("one amount cannot be for both daily budgets and totals. Name one kind")
    if True in are_daily and changes_the_budget:
        summer.notes.append(
            "A daily budget changes by that much on each day to come, and is used as fully as lately."
        )
    unit: Unit = "money" if budgets[0].unit == "spend" else "count"
    if step.move_to:
        moved = step.add if step.add is not None else _scaled_part(step, budgets[0]) * (step.scale or 0)
        if moved > (budgets[0].daily_budget or budgets[0].remaining):
            summer.notes.append(f"{one_line(budgets[0].name)} has less left than is moved.")
        rows = [
            _outcome(summer, step, b, _size(b) + sign * moved)
            for b, sign in ((budgets[0], -1), (targets[0], 1))
        ]
    elif is_an_amount and step.spread == "evenly":
        own = _shared_among(step, len(budgets))
        rows = [_outcome(summer, own, budget, _new_size(own, budget)) for budget in budgets]
    elif is_an_amount and len(budgets) > 1 and step.spread == "together":
        rows = [_outcome(summer, step, pooled := _pooled(budgets), _new_size(step, pooled))]
        summer.notes.append(
            f"The amount is for the {len(budgets)} budgets together. Name one to change it alone."
        )
    else:
        rows = [_outcome(summer, step, budget, _new_size(step, budget)) for budget in budgets]
    sets_the_rate = any(value is not None for value in (step.daily_rate, step.rate_scale, step.rate_add))
    fields = {
        "required_daily": Field("required_daily", "needed a day", unit),
        "budget": Field("budget", "budget", unit),
        "budget_left": Field("budget_left", "left", unit),
        "days_left": Field("days_left", "days left", "days"),
        "run_rate": Field("run_rate", "daily rate", unit),
        "projected": Field("projected", "total at the end", unit),
        "projected_gap": Field("projected_gap", "over or under", unit, signed=True),
    }
    order = ["projected", "projected_gap", "run_rate", *fields] if sets_the_rate else list(fields)
    rate = (
        "the rate given holds every day"
        if sets_the_rate
        else "the rest is spent evenly, and the total at the end is at the rate of the last 7 days"
    )
    as_of = max(budget.as_of for budget in budgets if budget.as_of)
    total = Row(
        (), {key: math.fsum(row.values[key] or 0 for row in rows) for key in fields if key != "days_left"}
    )
    return Grid(
        step,
        summer.basis(Period(min(as_of, *(budget.start for budget in budgets if budget.start)), as_of)),
        (budgets[0].budget.level,),
        tuple(fields[key] for key in dict.fromkeys(order)),
        tuple(rows),
        _CONFIDENCE,
        total=total if len(rows) > 1 and not step.move_to else None,
        matched=len(rows),
        groups=len(rows),
        notes=(
            *summer.notes,
            f"Assumes that after {as_of} {rate}." + " All amounts are impressions." * (unit == "count"),
        ),
    )


def _pooled(budgets: Sequence[PacedBudget]) -> PacedBudget:
    if len({(budget.end, budget.as_of) for budget in budgets}) > 1:
        raise CannotAnswerError(
            "these budgets end on different days, so one amount cannot be for all. Name one"
        )
    return replace(
        budgets[0],
        budget=replace(budgets[0].budget, name=f"All {len(budgets)} budgets"),
        total=math.fsum(budget.total for budget in budgets),
        spent=math.fsum(budget.spent for budget in budgets),
        run_rate=math.fsum(budget.run_rate or 0 for budget in budgets),
        daily_budget=math.fsum(budget.daily_budget or 0 for budget in budgets) or None,
    )


def _new_size(step: WhatIf, budget: PacedBudget) -> float:
    if step.budget is not None:
        return step.budget
    growth = 0 if step.scale is None else step.scale - 1
    return _size(budget) + _scaled_part(step, budget) * growth + (step.add or 0)


def _scaled_part(step: WhatIf, budget: PacedBudget) -> float:
    return max(budget.remaining, 0) if step.of_left and not budget.daily_budget else _size(budget)


def _size(budget: PacedBudget) -> float:
    """The amount that a trader sets: a day's for a daily budget, and otherwise the flight's."""
    return budget.daily_budget or budget.total


def _shared_among(step: WhatIf, count: int) -> WhatIf:
    def part(amount: float | None) -> float | None:
        return None if amount is None else amount / count

    return replace(
        step,
        add=part(step.add),
        budget=part(step.budget),
        daily_rate=part(step.daily_rate),
        rate_add=part(step.rate_add),
    )


def _outcome(summer: Summer, step: WhatIf, budget: PacedBudget, size: float) -> Row:
    name, end = one_line(budget.name), step.end or budget.end
    if end is None or budget.as_of is None:
        raise CannotAnswerError(f'{name} has no end date. Give one, as in "until June 30"')
    if abs(step.extend_days or 0) > _LONGEST:
        raise CannotAnswerError(f"a flight cannot be moved by more than {_LONGEST:,} days")
    end += timedelta(step.extend_days or 0)
    first = max(budget.as_of + timedelta(1), budget.start or date.min)
    days = (end - first).days + 1
    if days < 1:
        raise CannotAnswerError(
            f"the flight of {name} would have ended on {end}, and the data runs to {budget.as_of}. "
            f"Extend it, or give an earlier as-of date"
        )
    total, recent = size, budget.run_rate or 0
    if budget.daily_budget:  # What earlier days left unspent is gone, so only the days to come change.
        total = budget.spent + max(size, 0) * days
        recent *= max(size, 0) / budget.daily_budget
    rate = step.daily_rate
    if rate is None:
        rate = recent * (1 if step.rate_scale is None else step.rate_scale) + (step.rate_add or 0)
    left, projected = total - budget.spent, budget.spent + rate * days
    note = f"to {end}"
    if 0 < left < rate * (days - 1):
        note += f"; runs out on {first + timedelta(math.ceil(round(left / rate, 9)) - 1)}"
    values: Sums = {
        "required_daily": max(left, 0) / days,
        "budget": total,
        "budget_left": left,
        "days_left": days,
    }
    return Row(
        (budget.name,),
        values | {"run_rate": rate, "projected": projected, "projected_gap": projected - total},
        note,
    )


class ForecastRun:
    """Everything is taken to grow in step with spend, so every ratio stays as it was."""

    def __init__(self, step: Forecast, summer: Summer) -> None:
        self.step, self.summer, self.catalogue = step, summer, summer.catalogue
        self.driver = required(self.catalogue, "spend" if step.amount_of == "budget_left" else step.amount_of)
        self.assumed = required(self.catalogue, step.assume.metric) if step.assume else None
        self.measurer = Measurer(summer, self._keys(), with_context=False)
        self.ratios = [ratio for formula in self.measurer.asked if (ratio := self._ratio_for(formula))]

    def _keys(self) -> list[str]:
        step, held = self.step, self.catalogue.measures
        outcome = next((key for key in ("conversions", "impressions") if key in held), "spend")
        if self.assumed:
            outcome = next(
                name
                for name in self.assumed.needs
                if name != "spend" and (name != self.assumed.right or self.assumed.is_cost)
            )
        is_sized = step.amount is not None or step.scale is not None or step.assume
        keys = list(step.metrics) or (
            [outcome]
            if is_sized and self.driver.key == "spend" and not (step.days or step.until)
            else ["spend"]
        )
        ratios = [required(self.catalogue, key) for key in keys if key in self.catalogue.metrics()]
        amounts = [
            name for formula in ratios if formula.is_ratio for name in formula.needs if name != "spend"
        ]
        keys = [*amounts[:1], *keys] if all(formula.is_ratio for formula in ratios) else keys
        return list(
            dict.fromkeys(
                [*(key for key in keys if key != self.driver.key or len(keys) == 1), self.driver.key, "spend"]
            )
        )

    def _ratio_for(self, formula: Formula) -> Formula | None:
        if formula.key == _DAYS:
            return None
        named = {"impressions": "cpm", "conversion_value": "roas"}.get(formula.key, f"spend / {formula.key}")
        return self.catalogue.formula(named) if formula.key != "spend" and not formula.operator else None

    def grid(self) -> Grid:
        step, summer, measurer = self.step, self.summer, self.measurer
        base = self._sums(step.filters, step.when)
        days = self._days_ahead()
        factor = self._factor(base, days)
        ahead = self._scaled(base, factor)
        label = f"The next {plural(days, 'day')}" if days else "At these rates"
        rows = [replace(measurer.row(Group((), ahead), []), labels=(label,))]
        if step.move_to:
            target = self._sums(step.move_to, step.when)
            spend = abs(ahead["spend"] or 0)
            lost, gained = (
                self._scaled(base, -abs(factor)),
                self._scaled(target, spend / self._known(target, "spend")),
            )
            names = [
                filters_text(self.catalogue, each, briefly=True) for each in (step.filters, step.move_to)
            ]
            parts = zip(("Net", *names), (summer.add(lost, gained), lost, gained), strict=True)
            rows = [replace(measurer.row(Group((), sums), []), labels=(name,)) for name, sums in parts]
            if any(formula.is_ratio for formula in measurer.asked):  # The net of a move has no ratio.
                after = summer.add(self._sums((), step.when), summer.add(lost, gained))
                rows[0] = replace(measurer.row(Group((), after), []), labels=("In all, after the move",))
        elif step.scale is not None and not days and step.amount_of != "budget_left":
            changed = measurer.row(Group((), summer.add(self._scaled(base, 1), ahead)), [])
            rows = [replace(changed, labels=("With that change",)), replace(rows[0], labels=("The change",))]
        elif step.since:
            is_all = summer.covered is None or step.since <= summer.covered.start
            so_far = self._sums(step.filters, When() if is_all else When(step.since))
            name = "With what is delivered so far" if is_all else f"With what is delivered since {step.since}"
            rows.append(replace(measurer.row(Group((), summer.add(so_far, ahead)), []), labels=(name,)))
        period = summer.period(step.when)
        doubts = summer.doubts(measurer.needs)
        return Grid(
            step,
            summer.basis(period),
            ("scenario",),
            measurer.fields,
            tuple(rows),
            min(_CONFIDENCE, measurer.confidence(Group((), base), period.days if period else 0)),
            asked=len(measurer.asked),
            day=summer.covered.end + timedelta(days) if days and summer.covered else None,
            notes=tuple(dict.fromkeys([self._assumption(base, days, period), *summer.notes, *doubts])),
        )

    def _sums(self, filters: Sequence[Filter], when: When) -> Sums:
        needs = [*self.measurer.needs, *(self.assumed.needs if self.assumed else ())]
        groups = self.summer.groups((), filters, when, needs)
        if not groups:
            raise CannotAnswerError("nothing was delivered there, so there is no rate to go by")
        self.measurer.check_known(groups)
        if unaddable := [
            formula
            for formula in self.measurer.asked
            if not (formula.adds_up or formula.is_ratio or formula.key == _DAYS)
        ]:
            raise CannotAnswerError(
                f"{unaddable[0].label} does not grow in step with spend, so it cannot be forecast"
            )
        return groups[0].sums

    def _known(self, sums: Sums, key: str) -> float:
        if not (value := sums.get(key)):
            raise CannotAnswerError(
                f"there is no {self.catalogue.label(key)} there, so there is no rate to go by"
            )
        return value

    def _days_ahead(self) -> int:
        step, covered = self.step, self.summer.covered
        if step.until is None and step.days is None:
            if step.amount is None and step.scale is None and step.assume is None:
                raise CannotAnswerError(
                    'a forecast needs days or an amount. Say how far, as in "over the next 30 days"'
                )
            return 0
        days = step.days or 0
        if step.until and covered:
            days = (step.until - covered.end).days
        if not 0 < days <= _LONGEST:
            raise CannotAnswerError(
                f"a forecast runs for 1 to {_LONGEST:,} days after the data ends, and this is for {days:,}"
            )
        return days

    def _factor(self, base: Sums, days: int) -> float:
        """How many times the measured delivery the forecast is."""
        step = self.step
        if step.amount_of == "budget_left":
            left = math.fsum(
                max(budget.remaining, 0)
                for budget in budgets_for(self.summer, step.filters)
                if budget.unit == "spend"
            )
            return left * (step.scale or 1) / self._known(base, "spend")
        if step.amount is not None and step.is_target:
            so_far = self._sums(step.filters, When()).get(self.driver.key) or 0.0
            return max(step.amount - so_far, 0) / self._known(self._scaled(base, 1), self.driver.key)
        if step.amount is not None:
            return step.amount / self._known(self._scaled(base, 1), self.driver.key)
        if not days and step.scale is None:  # An assumed ratio leaves the driver as it was.
            return self._known(base, self.driver.key) / self._known(self._scaled(base, 1), self.driver.key)
        if not days:
            return step.scale or 0.0
        if step.daily_rate is not None:
            return step.daily_rate * days / self._known(base, "spend")
        measured = len(self.summer.days(step.when))
        if not measured:
            raise CannotAnswerError("the data has no dates, so there is no daily rate to go by")
        added = (step.rate_add or 0) * days / self._known(base, "spend") if step.rate_add else 0
        return days / measured * (1 + (step.scale or 0)) + added

    def _scaled(self, base: Sums, factor: float) -> Sums:
        sums: Sums = {name: None if value is None else value * factor for name, value in base.items()}
        if self.assumed and self.step.assume:
            measured = self.assumed.of(base)
            wanted = self.step.assume.value * ((measured or 0) if self.step.assume.of else 1)
            if not measured or not wanted:
                raise CannotAnswerError(
                    f"{self.assumed.label} is zero or not defined, so nothing follows from it"
                )
            if not 1 / _MOST_TIMES < wanted / measured < _MOST_TIMES:
                raise CannotAnswerError(
                    f"{self.assumed.label} is {measured:,.4g}, too far from {wanted:,.10g} for anything to follow"
                )
            # A better ratio means more of its events, and of all that follow them, for the same spend.
            gain = measured / wanted if self.assumed.is_cost else wanted / measured
            changed = self.assumed.right if self.assumed.is_cost else self.assumed.left
            funnel = ["impressions", "clicks", "conversions", "conversion_value"]
            for name in funnel[funnel.index(changed) :] if changed in funnel else [changed]:
                if (value := sums.get(name)) is not None:
                    sums[name] = value * gain
        return sums

    def _assumption(self, base: Sums, days: int, period: Period | None) -> str:
        step, currency = self.step, self.summer.currency
        scaled = self._scaled(base, 1)
        held = [
            f"{ratio.label} {figure(ratio.field, ratio.of(scaled), currency)}"
            for ratio in dict.fromkeys([*filter(None, [self.assumed]), *self.ratios])
        ]
        if days and step.daily_rate is None and step.amount is None:
            first = self.measurer.first
            value = first.of(base)
            rate = None if value is None or first.is_ratio else value / len(self.summer.days(step.when))
            held = [f"{first.label} {figure(first.field, rate, currency)} a day", *held]
        if _DAYS in base:
            daily = (self.driver.of(base) or 0) / self._known(base, _DAYS)
            held.insert(0, f"{self.driver.label} {figure(self.driver.field, daily, currency)} a day")
        measured = f", as measured over {days_text(period)}" if period and not step.assume else ""
        caution = (
            ""
            if days or step.assume or _DAYS in base
            else " Results per unit of spend usually fall as spend rises."
        )
        return f"Assumes {listing(held) or 'the rate given'}{measured}.{caution}"
