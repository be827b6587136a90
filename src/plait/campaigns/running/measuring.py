"""From groups of sums to rows of figures: which metrics are shown, daily averages, and how much data is enough."""

import math
from collections.abc import Sequence
from datetime import date

from plait.campaigns.analysis.comparison import MIN_EXPECTED_EVENTS
from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.formulas import COUNT_OF, Formula
from plait.campaigns.plan.days import current
from plait.campaigns.plan.results import CannotAnswerError, Field, Row
from plait.campaigns.plan.steps import QUARTER, TIME_COLUMNS, End
from plait.campaigns.running.checking import lack, usable
from plait.campaigns.running.sums import Group, Summer, time_label

BLANK = "(blank)"
TOO_LITTLE = "too little data"
_DAYS_NEEDED, _EVENTS_NEEDED = 14, 100
_MOST_FIELDS = 5


def usual_metrics(catalogue: Catalogue) -> list[str]:
    """What a question that names no metric is shown."""
    main, held = catalogue.main_metric, catalogue.metrics()
    volume = "conversions" if "conversions" in held else "impressions"
    keys = [key for key in dict.fromkeys(["spend", volume, main, "roas", "ctr"]) if key in held]
    return keys or held[:3]


def total_key(key: str) -> str:
    return f"{key}:total"


class Measurer:
    """Turns groups into rows. With `per`, amounts are averages, and their totals follow as context."""

    def __init__(
        self, summer: Summer, keys: Sequence[str], per: str | None = None, with_context: bool = True
    ) -> None:
        self.summer, self.per = summer, per
        catalogue = summer.catalogue
        self.asked = usable(catalogue, keys or usual_metrics(catalogue), summer.notes)
        if not self.asked:
            raise CannotAnswerError("the data has no figures")
        parts = [name for formula in self.asked if formula.operator for name in formula.needs]
        context = (
            [catalogue.formula(key) for key in dict.fromkeys([*parts, *["spend"] * (per is None)])]
            if with_context
            else []
        )
        extra = [f for f in context if f and f not in self.asked and not lack(catalogue, f)]
        self.formulas = [*self.asked, *extra[: max(0, _MOST_FIELDS - len(self.asked))]]

    @property
    def needs(self) -> list[str]:
        counted = [COUNT_OF + self.per] if self.per and self.per not in TIME_COLUMNS else []
        events = (
            ["conversions"]
            if self.first.key == "roas" and "conversions" in self.summer.catalogue.measures
            else []
        )
        return list(
            dict.fromkeys([*(name for formula in self.formulas for name in formula.needs), *counted, *events])
        )

    @property
    def first(self) -> Formula:
        return self.asked[0]

    @property
    def fields(self) -> tuple[Field, ...]:
        averaged = [formula for formula in self.asked if self.is_averaged(formula)]
        unit = self.summer.catalogue.label(self.per or "")
        per = f"a {unit}" if self.per in TIME_COLUMNS else f"per {unit}"
        shown = [
            Field(f.key, f"{f.label} {per}", f.unit) if f in averaged else f.field for f in self.formulas
        ]
        return (*shown, *(Field(total_key(f.key), f"total {f.label}", f.unit) for f in averaged))

    def is_averaged(self, formula: Formula) -> bool:
        return self.per is not None and formula.adds_up and formula in self.asked

    def value(self, formula: Formula, group: Group, days: Sequence[date]) -> float | None:
        value = formula.of(group.sums)
        if value is None or not self.is_averaged(formula):
            return value
        divisor = self.divisor(group, days)
        return value / divisor if divisor else None

    def divisor(self, group: Group, days: Sequence[date]) -> float:
        if self.per in ("month", QUARTER):
            return math.fsum(1 / current(self.per, day).days for day in days)
        if self.per in TIME_COLUMNS:
            return len(days) / (7 if self.per == "week" else 1)
        return group.sums.get(f"{COUNT_OF}{self.per}") or 0.0

    def row(self, group: Group, days: Sequence[date], note: str = "") -> Row:
        values = {formula.key: self.value(formula, group, days) for formula in self.formulas}
        totals = {total_key(f.key): f.of(group.sums) for f in self.asked if self.is_averaged(f)}
        return Row(tuple(BLANK if label is None else label for label in group.labels), values | totals, note)

    def check_known(self, groups: Sequence[Group]) -> None:
        """Refuse if no group has any figure asked for, as when reach would have to be added up."""
        summer = self.summer
        for formula in self.asked:
            unknown = [
                name for name in formula.needs if groups and all(g.sums.get(name) is None for g in groups)
            ]
            if not unknown:
                continue
            measure = summer.catalogue.formula(unknown[0])
            why = (
                " ".join(summer.doubts(unknown)).removesuffix(".")
                or f"{summer.catalogue.label(unknown[0])} is blank there"
            )
            if measure and not measure.adds_up:
                why = f"{measure.label} does not add up across rows, and the report has several for this"
            if len(self.asked) == 1:
                raise CannotAnswerError(f"{formula.label} cannot be given: {why}")
            summer.notes.append(f"There is no figure for {formula.label}: {why}.")

    def confidence(self, whole: Group, days: int) -> float:
        """The specialists' rule: 0.3 for having data, up to 0.3 for enough days, up to 0.35 for enough events."""
        events = whole.sums.get(events_of(self.first)) if self.first.is_ratio else _EVENTS_NEEDED
        return round(
            0.3 + 0.3 * min(1.0, days / _DAYS_NEEDED) + 0.35 * min(1.0, (events or 0) / _EVENTS_NEEDED), 2
        )


def days_of(group: Group, by: Sequence[str], days: Sequence[date]) -> Sequence[date]:
    """Those of `days` that a group can hold: all, unless it is a day, a week or a type of day."""
    for column, label in zip(by, group.labels, strict=False):
        if column in TIME_COLUMNS:
            days = [day for day in days if time_label(column, day) == label]
    return days


def events_of(formula: Formula) -> str:
    """The count whose size says how far a ratio can be trusted."""
    if formula.key in ("roas", "order_value"):
        return "conversions"
    return formula.right if formula.left in ("spend", "conversion_value") else formula.left


def is_thin(formula: Formula, group: Group, whole: Group) -> bool:
    """Whether a ratio rests on so few events, both seen and expected, that chance would put it first."""
    events = events_of(formula)
    if not formula.is_ratio or formula.key in ("acos", "frequency") or whole.sums.get(events) is None:
        return False
    exposure = next(
        (name for name in reversed(formula.needs) if name not in (events, "conversion_value")), events
    )
    share = (group.sums.get(exposure) or 0) / (whole.sums.get(exposure) or 1)
    return max(group.sums.get(events) or 0, share * (whole.sums[events] or 0)) < MIN_EXPECTED_EVENTS


def descends(formula: Formula, end: End) -> bool:
    return end in ("highest", "worst" if formula.is_cost else "best")
