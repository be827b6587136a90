"""The one place where the SQL of a query is made and run, in the dialect of its table's database."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

from sqlglot import exp

from plait.campaigns.data.querying.days import Span
from plait.campaigns.data.querying.tables import Table

ROW_COUNT = "row_count"
"""The key for the number of a report's rows in a group. In a table of sums, it is a field."""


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
        return any_of(choices)

    def either_way(
        self,
        names: Sequence[str],
        keys: Sequence[tuple[str | None, ...]],
        others: Sequence[tuple[str | None, ...]],
    ) -> exp.Expr:
        """As `among`, in as few values as will do. `others` are all the other keys that the table holds."""
        positions = list(range(len(names)))
        for spare in range(len(names)):
            rest = [n for n in positions if n != spare]
            if rest and _narrowed(keys, rest).isdisjoint(_narrowed(others, rest)):
                positions = rest
        columns, own, rivals = (
            [names[n] for n in positions],
            _narrowed(keys, positions),
            _narrowed(others, positions),
        )
        # A warehouse may have gained values since they were listed.
        if len(rivals) < len(own) and self.table.path:
            return exp.not_(self.among(columns, rivals), copy=False)
        return self.among(columns, own)

    def inside(self, span: Span) -> exp.Expr:
        """The row lies wholly in `span`."""
        return self._bounded(self.column("date"), self._row_end(), span)

    def lacks_cost(self) -> exp.Expr:
        """The row has delivery and a blank cost. A conversion alone may come days after what it cost."""
        fields = self.table.fields
        delivery = [name for name in ("impressions", "clicks") if name in fields]
        delivery = delivery or [name for name in ("conversions",) if name in fields]
        if "spend" not in fields or not delivery:
            return exp.false()
        delivered = exp.or_(
            *(exp.Coalesce(this=self.column(name), expressions=[exp.convert(0)]) > 0 for name in delivery)
        )
        return exp.and_(self.column("spend").is_(exp.null()), delivered, copy=False)

    def count(self, condition: exp.Expr | None = None) -> exp.Expr:
        """How many of the report's rows there are, or how many of them meet `condition`."""
        is_summed = ROW_COUNT in self.table.fields
        each = self.column(ROW_COUNT) if is_summed else exp.convert(1)
        counted = exp.case().when(condition, each, copy=False) if condition else each
        return exp.Sum(this=counted) if is_summed else exp.Count(this=counted)

    def rows(
        self, by: Iterable[str], totals: Mapping[str, exp.Expr] | None = None, ordered: bool = False
    ) -> list[dict[str, Any]]:
        """Run it, grouped by those of `by` that the table has."""
        keys, sql = self._statement(by, totals or {}, ordered)
        found = self.table.database.fetch(sql, self._parameters)
        return [dict(zip(keys, row, strict=True)) for row in found if row[-1]]

    def store(self, relation: str, by: Iterable[str], totals: Mapping[str, exp.Expr]) -> None:
        """Keep what `rows` would give as a new table in DuckDB, with the keys as its columns."""
        keys, sql = self._statement(by, totals, ordered=False)
        columns = ", ".join(exp.to_identifier(key, quoted=True).sql("duckdb") for key in keys)
        self.table.database.fetch(f"CREATE TABLE {relation} ({columns}) AS {sql}", self._parameters)

    def _statement(
        self, by: Iterable[str], totals: Mapping[str, exp.Expr], ordered: bool
    ) -> tuple[list[str], str]:
        """The key of each column, and the SQL."""
        names = [name for name in by if name in self.table.fields]
        totals = {**totals, ROW_COUNT: self.count()}
        select = exp.select(*map(self.column, names), *totals.values(), copy=False)
        select.from_(self.table.relation.copy(), copy=False).where(*self.conditions, copy=False)
        if names:
            select.group_by(*(exp.Literal.number(n + 1) for n in range(len(names))), copy=False)
        if ordered and names:
            select.order_by(*(exp.Literal.number(n + 1) for n in range(len(names))), copy=False)
        return [*names, *totals], select.sql(self.table.database.dialect, copy=False)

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


def any_of(conditions: Sequence[exp.Expr]) -> exp.Expr:
    """As a balanced tree, since a chain of a thousand is deeper than databases allow."""
    if len(conditions) < 2:
        return conditions[0] if conditions else exp.false()
    half = len(conditions) // 2
    return exp.or_(any_of(conditions[:half]), any_of(conditions[half:]), copy=False)


def _narrowed(
    keys: Iterable[tuple[str | None, ...]], positions: Sequence[int]
) -> set[tuple[str | None, ...]]:
    return {tuple([key[n] for n in positions]) for key in keys}
