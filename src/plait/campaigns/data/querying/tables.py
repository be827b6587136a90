"""Tables as the query layer sees them, and the one place where its SQL is made and run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from typing import Any

from sqlglot import exp

from plait.campaigns.data.model import DIMENSIONS, LEVELS, MEASURES, Column

Span = tuple[date, date]
ALWAYS: Span = (date.min, date.max)

NAME_FIELDS = (*LEVELS, *(f"{level}_id" for level in LEVELS))
BUDGET_AMOUNTS = ("budget", "daily_budget", "impression_budget")
TARGETS = ("target_cpa", "target_cpc", "target_cpm", "target_ctr", "target_roas")
GOAL_VALUES = ("goal_value", *TARGETS)
PLAN_NUMBERS = (*BUDGET_AMOUNTS, *GOAL_VALUES)
PLAN_DATES = ("budget_start", "budget_end")
PLAN_WORDS = ("budget_type", "budget_name", "pacing", "goal_type")
PLAN_FIELDS = (*PLAN_NUMBERS, *PLAN_DATES, *PLAN_WORDS)
FIELDS = tuple(
    dict.fromkeys(("date", "date_end", "currency", *NAME_FIELDS, *DIMENSIONS, *MEASURES, *PLAN_FIELDS))
)


@dataclass(frozen=True)
class Database:
    dialect: str
    fetch: Callable[[str, Sequence[object]], Sequence[Sequence[Any]]]


@dataclass(frozen=True, eq=False)
class Table:
    """Delivery, budgets or both. With `date_end`, a row covers `date` to `date_end` instead of one day."""

    name: str
    database: Database
    relation: exp.Expr
    fields: Mapping[str, exp.Expr]
    columns: Mapping[str, str]
    condition: exp.Expr | None = None
    platform: str | None = None
    currency: str | None = None
    budget_level: str | None = None
    goal_level: str | None = None
    covered_from: date | None = None
    """Days from here to the first row are known to have had no delivery."""
    exported: date | None = None
    warnings: tuple[str, ...] = ()
    extras: tuple[Column, ...] = ()
    all_columns: bool = True

    def has(self, dimension: str) -> bool:
        return dimension in self.fields or f"{dimension}_id" in self.fields

    @property
    def daily(self) -> bool:
        return "date" in self.fields and "date_end" not in self.fields

    @cached_property
    def levels(self) -> list[str]:
        return [level for level in LEVELS if self.has(level)]

    @cached_property
    def measures(self) -> frozenset[str]:
        return frozenset(MEASURES).intersection(self.fields)

    @cached_property
    def figures(self) -> frozenset[str]:
        """Its measures, and the other columns that hold numbers."""
        return self.measures | {column.key for column in self.extras if column.kind != "text"}

    @cached_property
    def rates(self) -> frozenset[str]:
        return frozenset(column.key for column in self.extras if column.kind == "rate")

    @cached_property
    def parts(self) -> list["Part"]:
        """The table split by currency. Reading this is the only time that the table is explored."""
        parts: dict[str | None, Part] = {}
        bounds = {"first_seen": exp.Min, "last_seen": exp.Max} if "date" in self.fields else {}
        seen = {name: bound(this=self.fields["date"].copy()) for name, bound in bounds.items()}
        for member in Select(self).rows(["currency", *NAME_FIELDS, *PLAN_FIELDS], seen, ordered=True):
            currency = member.get("currency", self.currency)
            parts.setdefault(currency, Part(self, currency)).members.append(member)
        if "date" in self.fields:
            for row in Select(self).rows(["currency", "date", "date_end"]):
                if row["date"] and (part := parts.get(row.get("currency", self.currency))):
                    part.spans.append((row["date"], row.get("date_end") or row["date"]))
        for part in parts.values():
            part.members.sort(key=lambda member: member.get("last_seen") or date.min)
            if part.spans and self.covered_from:
                part.spans.append((self.covered_from, min(part.spans)[0]))
            part.spans = merged(part.spans) or [ALWAYS]
        return [parts[currency] for currency in sorted(parts, key=str)]


@dataclass(eq=False)
class Part:
    """The rows of a table that are in one currency."""

    table: Table
    currency: str | None
    members: list[dict[str, Any]] = field(default_factory=list)
    """Each combination of names, ids, budget and goal in it, the last seen last."""
    spans: list[Span] = field(default_factory=list)
    """The runs of days that it has rows for."""
    _values: dict[str, frozenset[str]] = field(default_factory=dict)

    @property
    def dated(self) -> bool:
        return self.spans != [ALWAYS]

    def select(self) -> "Select":
        select = Select(self.table)
        if "currency" in self.table.fields:
            select.conditions.append(select.among(["currency"], [(self.currency,)]))
        return select

    def values(self, dimension: str) -> frozenset[str]:
        if dimension not in self._values:
            self._values[dimension] = frozenset(row[dimension] for row in self.select().rows([dimension]))
        return self._values[dimension]


def merged(spans: Iterable[Span]) -> list[Span]:
    """The same days as the fewest spans, in order."""
    runs: list[Span] = []
    for start, end in sorted(spans):
        if runs and start - runs[-1][1] <= timedelta(1):
            runs[-1] = (runs[-1][0], max(end, runs[-1][1]))
        else:
            runs.append((start, end))
    return runs


class Select:
    """One grouped SELECT. Values only ever travel as parameters.

    Snowflake's markers are positional, so conditions must be added in the order in which they were made.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self.conditions: list[exp.Expr] = [table.condition.copy()] if table.condition else []
        self._parameters: list[object] = []

    def column(self, name: str) -> exp.Expr:
        return self.table.fields[name].copy()

    def among(self, names: Sequence[str], keys: Iterable[tuple[str | None, ...]]) -> exp.Expr:
        """The columns `names` hold one of `keys`. Never NULL, so it can be negated."""
        last_values: dict[tuple[str | None, ...], list[str | None]] = {}
        for key in sorted(keys, key=str):
            last_values.setdefault(key[:-1], []).append(key[-1])
        choices = [
            exp.and_(*map(self._one_of, names, [*([value] for value in first), last]), copy=False)
            for first, last in last_values.items()
        ]
        return exp.or_(*choices, copy=False) if choices else exp.false()

    def inside(self, span: Span) -> exp.Expr:
        """The row lies wholly in `span`."""
        return self._bounded(self.column("date"), self._row_end(), span)

    def touching(self, span: Span) -> exp.Expr:
        """The row shares a day with `span`."""
        return self._bounded(self._row_end(), self.column("date"), span)

    def rows(
        self, by: Iterable[str], totals: Mapping[str, exp.Expr] | None = None, ordered: bool = False
    ) -> list[dict[str, Any]]:
        """Run it, grouped by those of `by` that the table has."""
        names = [name for name in by if name in self.table.fields]
        totals = {**(totals or {}), "row_count": exp.Count(this=exp.Star())}
        select = exp.select(*map(self.column, names), *totals.values(), copy=False)
        select.from_(self.table.relation.copy(), copy=False).where(*self.conditions, copy=False)
        if names:
            select.group_by(*(exp.Literal.number(n + 1) for n in range(len(names))), copy=False)
        if ordered and names:
            select.order_by(*(exp.Literal.number(n + 1) for n in range(len(names))), copy=False)
        database, keys = self.table.database, [*names, *totals]
        found = database.fetch(select.sql(database.dialect, copy=False), self._parameters)
        return [dict(zip(keys, row, strict=True)) for row in found if row[-1]]

    def _row_end(self) -> exp.Expr:
        return self.column("date" if self.table.daily else "date_end")

    def _bounded(self, low: exp.Expr, high: exp.Expr, span: Span) -> exp.Expr:
        bounds: list[exp.Expr] = []
        if span[0] != date.min:
            bounds.append(exp.GTE(this=low, expression=self._bind(span[0])))
        if span[1] != date.max:
            bounds.append(exp.LTE(this=high, expression=self._bind(span[1])))
        return exp.and_(*bounds, copy=False) if bounds else exp.true()

    def _one_of(self, name: str, values: Sequence[str | None]) -> exp.Expr:
        blank = self.column(name).is_(exp.null())
        markers = [self._bind(value) for value in values if value is not None]
        if not markers:
            return blank
        listed = exp.In(this=self.column(name), expressions=markers)
        return blank.or_(listed, copy=False) if None in values else listed.and_(blank.not_(), copy=False)

    def _bind(self, value: object) -> exp.Expr:
        self._parameters.append(value)
        return exp.var("?" if self.table.database.dialect == "snowflake" else f"${len(self._parameters)}")
