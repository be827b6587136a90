"""The line that opens every answer, saying how the question was read: metric, items, filter and period."""

from collections.abc import Sequence

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.contents import ACCOUNT_COLUMNS
from plait.campaigns.catalogue.formulas import NAMED
from plait.campaigns.data import LEVELS
from plait.campaigns.plan.days import Period, When
from plait.campaigns.plan.results import Field, Grid, Result
from plait.campaigns.plan.steps import (
    MIDDLES,
    Change,
    Compare,
    Diagnose,
    Fatigue,
    Figures,
    Filter,
    Forecast,
    Order,
    Pace,
    Peers,
    Remember,
    Step,
    Threshold,
    WhatIf,
)
from plait.campaigns.voice import listing, moved, one_line, percent, plural, several
from plait.campaigns.wording.dates import when_text
from plait.campaigns.wording.figures import figure

_MOST_NAMED = 4
_SIGNS = {
    ">": "above",
    ">=": "at least",
    "<": "below",
    "<=": "at most",
    "=": "of",
    "!=": "other than",
    "better": "no worse than",
    "worse": "worse than",
}
_FOCUS = {
    "overview": "performance",
    "goals": "goals",
    "trend": "the trend",
    "why": "why it moved",
    "anomalies": "unusual days",
}
_MOVES = {"up": "rises", "down": "falls", "better": "improvements", "worse": "declines", "any": "moves"}
_AMOUNT = Field("", "", "count")


def name_of(catalogue: Catalogue, column: str, value: str) -> str:
    """A value as it is shown. Long names that follow one scheme are cut to the words that tell them apart."""
    return one_line(catalogue.short_names(column).get(value, value))


def filters_text(catalogue: Catalogue, filters: Sequence[Filter], briefly: bool = False) -> str:
    parts = []
    for each in filters:
        kind = catalogue.label(each.column)
        is_known = each.column in catalogue.columns()
        named = [
            name_of(catalogue, each.column, value) if is_known else one_line(value) for value in each.values
        ]
        texts = []
        if len(named) > _MOST_NAMED:
            texts.append(plural(len(named), kind))
        elif named:
            texts.append(
                listing(named)
                if briefly
                else f"{kind}{'s' * (len(named) > 1 and each.column in LEVELS)} {listing(named)}"
            )
        if each.contains:
            quoted = listing((f"'{one_line(part)}'" for part in each.contains), "or")
            count = len(catalogue.matching(Filter(each.column, contains=each.contains))) if is_known else 0
            texts.append(quoted if briefly else f"the {plural(count, kind)} with {quoted} in the name")
        parts.append("excluding " * each.exclude + listing(texts))
    return ", ".join(parts) or "the whole account"


def reading_of(catalogue: Catalogue, result: Result) -> str:
    step, basis = result.step, result.basis
    if isinstance(step, Remember):
        return ""
    filters = (*step.within, *step.filters) if isinstance(step, Figures) else step.filters
    scope = filters_text(catalogue, filters)
    if isinstance(step, Compare) and not filters and not _compares_periods(step):
        scope = ""
    if len(catalogue.accounts) > 1 and basis.account:
        own = [each for each in filters if each.column not in ACCOUNT_COLUMNS or basis.account[0].isdigit()]
        scope = f"{filters_text(catalogue, own)}, {basis.account}" if own else basis.account
    return "; ".join(filter(None, [_Asked(catalogue, result).text(), scope, _days(result)]))


def _compares_periods(step: Compare) -> bool:
    return any(side.when for side in step.sides)


def _days(result: Result) -> str:
    step, period = result.step, result.basis.period
    when = getattr(step, "when", When())
    if period is None and (when or not isinstance(result, Grid)):
        return ""
    if isinstance(step, Forecast):
        return f"rates of {when_text(when, period)}"
    if isinstance(step, Compare) and _compares_periods(step):
        return ""
    if isinstance(result, Grid) and isinstance(step, Change) and result.baseline:
        return f"{when_text(when, period)} against {when_text(step.baseline, result.baseline)}"
    return when_text(when, period)


class _Asked:
    def __init__(self, catalogue: Catalogue, result: Result) -> None:
        self.catalogue, self.result = catalogue, result

    def text(self) -> str:
        step: Step = self.result.step
        match step:
            case Figures():
                return self._figures(step)
            case Compare():
                sides = [
                    filters_text(self.catalogue, side.filters) if not side.when else "" for side in step.sides
                ]
                if isinstance(self.result, Grid) and _compares_periods(step):
                    sides = (
                        [row.labels[0] for row in self.result.rows]
                        if not step.by
                        else [f.label.partition(", ")[2] for f in self.result.fields[: len(sides)]]
                    )
                return (
                    f"{self._metrics(step.metrics, step.average_per)}{self._by(step.by)} for "
                    f"{' beside '.join(filter(None, sides)) or 'each period'}"
                )
            case Change():
                first = "smallest" if step.smallest_first else "largest"
                order = (
                    f", {_MOVES[step.direction]} only, "
                    f"{first} "
                    f"{'percentage' if step.relative else 'amount'} first"
                    if step.direction
                    else ""
                )
                least = (
                    f", by more than {percent(step.at_least) if step.relative else figure(_AMOUNT, step.at_least)}"
                    if step.at_least
                    else ""
                )
                return (
                    f"change in "
                    f"{self._metrics(step.metrics, step.average_per)}{self._by(step.by)}"
                    f"{self._having(step.having)}{order}{least}"
                )
            case WhatIf():
                return f"what if {self._what_if(step)}"
            case Forecast():
                return self._forecast(step)
            case Pace():
                return "pacing"
            case Diagnose():
                return _FOCUS[step.focus] + (f", on {self._metrics(step.metrics)}" if step.metrics else "")
            case Peers():
                kinds = listing(self.catalogue.label(column) + "s" for column in step.columns) or step.of
                return f"{kinds} against their peers" + (
                    f", on {self._metrics(step.metrics)}" if step.metrics else ""
                )
            case Fatigue():
                return "creative fatigue"
        return ""

    def _label(self, key: str) -> str:
        formula = self.catalogue.formula(key)
        return formula.label if formula else one_line(key)

    def _metrics(self, keys: Sequence[str], per: str | None = None) -> str:
        text = listing(map(self._label, keys)) or "the main figures"
        formulas = [self.catalogue.formula(key) for key in keys]
        if per is None or (keys and all(formula and formula.is_ratio for formula in formulas)):
            return text
        return f"{'average ' * bool(keys)}{text} per {self.catalogue.label(per)}"

    def _by(self, columns: Sequence[str]) -> str:
        return (
            f" by {listing(one_line(self.catalogue.label(column)) for column in columns)}" if columns else ""
        )

    def _having(self, tests: Sequence[Threshold], either: bool = False) -> str:
        texts = [self._test(test) + (f" ({self._days(test.when)})" if test.when else "") for test in tests]
        return f" with {listing(texts, 'or' if either else 'and')}" if tests else ""

    def _days(self, when: When) -> str:
        days = self.result.basis.period
        return when_text(when, days and when.ends(days.start, days.end))

    def _ends(self, when: When) -> Period | None:
        days = self.catalogue.days
        if days is None:
            return None
        asked = when.ends(days.start, days.end)
        return Period(max(asked.start, days.start), min(asked.end, days.end))

    def _test(self, test: Threshold) -> str:
        formula, label = self.catalogue.formula(test.metric), self._label(test.metric)
        if test.value == 0 and test.operator in ("=", ">") and not test.of and test.metric != "projected_gap":
            return f"{'no' if test.operator == '=' else 'some'} {label}"
        if test.like:
            sign = "better than" if test.operator == "better" else _SIGNS[test.operator]
            return f"{label} {sign} that of {filters_text(self.catalogue, test.like)}"
        if test.of:
            bar = {"goal": "its goal", "average": "the average", "total": "the total"}.get(
                test.of
            ) or self._label(test.of)
            return (
                f"{label} {_SIGNS[test.operator]} {'' if test.value == 1 else f'{test.value:.0%} of '}{bar}"
            )
        is_share = formula is not None and formula.unit == "percent"
        return f"{label} {_SIGNS[test.operator]} {f'{100 * test.value:g}%' if is_share else f'{test.value:,.10g}'}"

    def _order(self, order: Order) -> str:
        is_an_amount = order.metric not in NAMED and " / " not in order.metric
        end = {"best": "highest", "worst": "lowest"}.get(order.end, order.end) if is_an_amount else order.end
        return f"{end} {self._label(order.metric)}"

    def _figures(self, step: Figures) -> str:
        kinds = listing(several(one_line(self.catalogue.label(column))) for column in step.by)
        picked = self._having(step.having, step.either)
        if step.order:
            each = f" for each {self.catalogue.label(step.limit_within)}" if step.limit_within else ""
            picked += (
                f", {self._order(step.order)} first"
                + (f", the first {step.limit}" if (step.limit or 0) > 1 else "")
                + each
            )
        if step.skip:
            picked += f", after the first {step.skip}"
        if step.then:
            picked += f", and of those the {self._order(step.then)}"
        if step.covering:
            picked += f", that make up {percent(step.covering)} of it"
        if step.cumulative or step.moving_days:
            window = f"{step.moving_days}-day moving average" if step.moving_days else "running total"
            tested = [test.metric for test in step.having] + ([step.order.metric] if step.order else [])
            metrics = self._metrics(list(dict.fromkeys([*step.metrics, *tested])) or ["spend"])
            return f"{window} of {metrics}{self._by(step.by)}{picked}"
        if step.place_of:
            return f"the place of {filters_text(self.catalogue, step.place_of, briefly=True)} among {kinds}{picked}"
        if step.show == "gap":
            return (
                f"the gap between the {'first two' if step.limit == 2 else 'two ends'} of the {kinds}{picked}"
            )
        if step.show in MIDDLES:
            return f"{step.show} {self._metrics(step.metrics or ['spend'])} of the {kinds}{picked}"
        if step.show == "rest":
            return f"{self._metrics(step.metrics, step.average_per)}, leaving out the {kinds}{picked}"
        if step.show == "count":
            return f"number of {kinds}{picked}"
        if step.show == "total":
            return f"total {self._metrics(step.metrics or ['spend'])} of the {kinds}{picked}"
        if step.within_each:
            return f"share of its own {self._metrics(step.metrics[:1] or ['spend'])}{self._by(step.by)}"
        if step.show == "share":
            within = f" within {filters_text(self.catalogue, step.within)}" if step.within else ""
            if step.within_when:
                within += f" within {when_text(step.within_when, self._ends(step.within_when))}"
            return f"share of {self._metrics(step.metrics or ['spend'])}{within}{self._by(step.by)}{picked}"
        if (
            step.by
            and picked
            and set(step.metrics) <= {step.order and step.order.metric}
            and not step.average_per
        ):
            return kinds + picked
        if step.having and not step.by:
            averaged = ", as a daily average" if step.average_per == "date" else ""
            return f"whether there is{picked.removeprefix(' with')}{averaged}"
        return self._metrics(step.metrics, step.average_per) + self._by(step.by) + picked

    def _what_if(self, step: WhatIf) -> str:
        changes, budget = [], "what is left" if step.of_left else "the budget"
        if step.move_to:
            amount = figure(_AMOUNT, step.add) if step.add is not None else percent(step.scale or 0)
            changes.append(
                f"{amount} of {budget.removeprefix('the ')} moves to {filters_text(self.catalogue, step.move_to)}"
            )
        else:
            changes += _changes(budget, step.budget, step.add, step.scale)
        changes += _changes("the daily rate", step.daily_rate, step.rate_add, step.rate_scale)
        if step.extend_days:
            changes.append(
                f"the flight is {plural(abs(step.extend_days), 'day')} "
                f"{'longer' if step.extend_days > 0 else 'shorter'}"
            )
        if step.end:
            changes.append(f"the flight ends on {step.end}")
        spread = {"together": "", "each": ", for each", "evenly": ", shared evenly"}[step.spread]
        return (listing(changes) or "nothing changes") + spread

    def _forecast(self, step: Forecast) -> str:
        parts = []
        if step.amount_of == "budget_left":
            parts.append("for the budget that is left")
        elif step.amount is not None:
            lead = "to bring the total to" if step.is_target else "for"
            parts.append(f"{lead} {figure(_AMOUNT, step.amount)} of {self._label(step.amount_of)}")
        elif step.scale is not None:
            parts.append(
                f"for {percent(step.scale)} {'more' if step.scale > 0 else 'less'} {self._label(step.amount_of)}"
            )
        if step.assume:
            test = step.assume
            scaled = f"{self._label(test.metric)} {moved(test.value - 1)}"
            parts.append(f"with {scaled if test.of else self._test(test)}")
        if step.move_to:
            parts.append(f"moved to {filters_text(self.catalogue, step.move_to)}")
        if step.daily_rate is not None or step.rate_add:
            parts.append(
                f"at {figure(_AMOUNT, step.daily_rate or step.rate_add)}{' more' * bool(step.rate_add)} a day"
            )
        if step.days or step.until:
            parts.append(f"over the next {plural(step.days, 'day')}" if step.days else f"to {step.until}")
        return " ".join(
            [f"forecast of {self._metrics(step.metrics)}" if step.metrics else "forecast", *parts]
        )


def _changes(what: str, to: float | None, add: float | None, scale: float | None) -> list[str]:
    changes = [f"{what} is {figure(_AMOUNT, to)}"] if to is not None else []
    if add:
        changes.append(f"{what} goes {'up' if add > 0 else 'down'} by {figure(_AMOUNT, abs(add))}")
    if scale is not None:
        changes.append(f"{what} goes {'up' if scale > 1 else 'down'} {percent(scale - 1)}")
    return changes
