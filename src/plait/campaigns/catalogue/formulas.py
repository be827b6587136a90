"""How each metric is made of sums."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from plait.campaigns.catalogue.words import singular
from plait.campaigns.data import beside_spend
from plait.campaigns.plan.results import Field, Unit

Sums = Mapping[str, float | None]
COUNT_OF = "number of "


@dataclass(frozen=True, slots=True)
class Formula:
    """One measure, or two with an operator between them."""

    key: str
    label: str
    unit: Unit
    left: str
    operator: Literal["", "/", "-", "+"] = ""
    right: str = ""
    scale: float = 1.0
    adds_up: bool = True
    """The figures of the parts add up to that of the whole."""

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.left, self.right) if self.operator else (self.left,)

    @property
    def is_ratio(self) -> bool:
        return self.operator == "/"

    @property
    def is_cost(self) -> bool:
        """Lower is better."""
        return self.is_ratio and self.left == "spend"

    @property
    def field(self) -> Field:
        return Field(self.key, self.label, self.unit)

    def of(self, sums: Sums) -> float | None:
        if not self.operator:
            return sums.get(self.left)
        left, right = (
            beside_spend(sums, name) if "spend" in self.needs else sums.get(name) for name in self.needs
        )
        if left is None or right is None:
            return None
        if self.operator == "+":
            return left + right
        if self.operator == "-":
            return left - right
        return self.scale * left / right if right else None


def _ratio(key: str, label: str, unit: Unit, left: str, right: str, scale: float = 1.0) -> Formula:
    return Formula(key, label, unit, left, "/", right, scale, adds_up=False)


NAMED = {
    formula.key: formula
    for formula in (
        _ratio("cpa", "CPA", "money", "spend", "conversions"),
        _ratio("roas", "ROAS", "ratio", "conversion_value", "spend"),
        _ratio("ctr", "CTR", "percent", "clicks", "impressions"),
        _ratio("cpc", "CPC", "money", "spend", "clicks"),
        _ratio("cpm", "CPM", "money", "spend", "impressions", 1000),
        _ratio("cvr", "conversion rate", "percent", "conversions", "clicks"),
        _ratio("viewability", "viewability", "percent", "viewable_impressions", "measurable_impressions"),
        _ratio("completion_rate", "completion rate", "percent", "video_completes", "video_starts"),
        _ratio("cpv", "cost per completed view", "money", "spend", "video_completes"),
        _ratio("vcpm", "viewable CPM", "money", "spend", "viewable_impressions", 1000),
        _ratio("measurability", "measurable rate", "percent", "measurable_impressions", "impressions"),
        _ratio("order_value", "average order value", "money", "conversion_value", "conversions"),
        _ratio("acos", "ACoS", "percent", "spend", "conversion_value"),
        _ratio("frequency", "frequency", "ratio", "impressions", "reach"),
        _ratio("breakeven_cpa", "break-even CPA", "money", "conversion_value", "conversions"),
        Formula("profit", "revenue less spend", "money", "conversion_value", "-", "spend"),
    )
}

_BUDGET_FIELDS: tuple[tuple[str, str, Unit, bool], ...] = (
    ("budget", "budget", "money", True),
    ("daily_budget", "daily budget", "money", True),
    ("budget_spent", "spent", "money", True),
    ("budget_left", "budget left", "money", True),
    ("budget_left_share", "share of budget left", "percent", False),
    ("budget_used", "budget used", "percent", False),
    ("time_used", "flight elapsed", "percent", False),
    ("days_left", "days left", "days", False),
    ("days_of_budget", "days that the budget lasts", "days", False),
    ("pace_gap", "spent less planned", "money", True),
    ("daily_gap", "change needed a day", "money", True),
    ("expected_spend", "planned so far", "money", True),
    ("pacing_ratio", "pacing ratio", "ratio", False),
    ("run_rate", "recent daily rate", "money", True),
    ("required_daily", "needed a day", "money", True),
    ("projected", "projected total", "money", True),
    ("projected_left", "projected to be left", "money", True),
    ("projected_used", "projected share of budget", "percent", False),
    ("projected_gap", "projected less budget", "money", True),
)
OF_BUDGETS = {key: Formula(key, label, unit, key, adds_up=adds) for key, label, unit, adds in _BUDGET_FIELDS}


def _one(label: str) -> str:
    """ "Adds to cart" and "landing page views" as one of them."""
    return re.sub(r"\w+s(?= (?:to|on|at) |$)", lambda word: singular(word[0]), label, count=1)


def combined(left: Formula, operator: Literal["/", "-", "+"], right: Formula, size: int = 1) -> Formula:
    """Two measures as one metric, under its usual name if it has one."""
    for known in NAMED.values():
        if (known.left, known.operator, known.right, known.scale) == (left.key, operator, right.key, size):
            return known
    key = f"{left.key} {operator} {f'{size} ' * (size > 1)}{right.key}"
    if operator != "/":
        word = "less" if operator == "-" else "plus"
        return Formula(key, f"{left.label} {word} {right.label}", left.unit, left.key, operator, right.key)
    if right.key == "spend" and size == 1 and re.search(r"\b(?:cost|fee)s?\b", left.label):
        return _ratio(key, f"{left.label} as a share of spend", "percent", left.key, right.key)
    unit: Unit = "percent"
    if "money" in (left.unit, right.unit):
        unit = "money" if right.unit != "money" else "ratio"
    top = "cost" if left.key == "spend" else left.label
    bottom = "unit of spend" if right.key == "spend" else _one(right.label)
    if size > 1:
        bottom = f"{size:,} {'of ' * (right.unit == 'money')}{right.label}"
    if left.unit != "money" and (size > 1 or right.unit == "money"):
        unit = "ratio"
    return _ratio(key, f"{top} per {bottom}", unit, left.key, right.key, size)
