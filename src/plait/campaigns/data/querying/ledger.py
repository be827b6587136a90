"""One account's reports, and the sums that can be drawn from them."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from sqlglot import exp

from plait.campaigns.data.model import (
    DIMENSIONS,
    LEVELS,
    MEASURES,
    Account,
    DataError,
    Doubt,
    Query,
    Report,
    Result,
)
from plait.campaigns.data.querying.directory import Directory
from plait.campaigns.data.querying.overlap import Cover, covers, intersection, ranked, wholly_covered
from plait.campaigns.data.querying.tables import ALWAYS, Part, Select, Span

Filters = dict[str, frozenset[str | None]]


class Ledger:
    def __init__(self, account: Account, parts: Sequence[Part]) -> None:
        self.parts = parts
        self.directory = Directory(account, parts)
        self.reports = {part: _report(account, part, self.directory) for part in parts}

    def aggregate(self, query: Query) -> Result:
        period = (query.start or date.min, query.end or date.max)
        usable, missing = self._usable(query, period)
        if not usable:
            return Result([], missing=missing)

        sums, used, notes = _Sums(query), [], []
        order: list[Part] = []
        for part in ranked(list(usable), query.measures):
            if not part.table.daily and period != ALWAYS and intersection(part.spans, [period]) != part.spans:
                notes.append(
                    f"The rows of {part.table.name} cover several days each, so any that reach outside "
                    "the period are left out."
                )
                if not self._select(part, usable[part], period, []).rows([]):
                    continue
            taken = covers(part, order, self.directory)
            order.append(part)
            if taken and not part.table.daily:
                notes.append(f"Rows of {part.table.name} that overlap another report are left out.")
            if not wholly_covered(part, taken) and self._add(
                part, self._select(part, usable[part], period, taken, query.without), sums
            ):
                used.append(part)

        sources = used or list(usable)
        for name in query.measures:
            lacking = [part.table.name for part in used if name not in part.table.figures]
            if 0 < len(lacking) < len(used) and name != "reach":
                notes.append(f"{', '.join(lacking)} has no {name.replace('_', ' ')}, so that is not summed.")
        if sums.unlike:
            notes.append(f"Results of different types ({', '.join(sorted(sums.unlike))}) are not added up.")
        missing = tuple(name for name in query.measures if all(name not in p.table.figures for p in sources))
        return Result(
            sums.rows(),
            tuple(self.reports[part] for part in used),
            missing,
            tuple(notes),
            tuple(Doubt("periods", note) for note in notes),
        )

    def _usable(self, query: Query, period: Span) -> tuple[dict[Part, Filters], tuple[str, ...]]:
        """The parts that can answer, with their filters; or else what the nearest one lacks."""
        usable, shortfalls = {}, []
        for part in self.parts:
            filters, lacking = self._filters(part, query.where)
            if not all(filters.values()) or not intersection(part.spans, [period]):
                continue
            lacking += [name for name in query.without if not part.table.has(name)]
            lacking += [name for name in query.by if name != "date" and not part.table.has(name)]
            if ("date" in query.by and not part.table.daily) or (period != ALWAYS and not part.dated):
                lacking.append("date")
            if lacking:
                shortfalls.append(tuple(dict.fromkeys(lacking)))
            else:
                usable[part] = filters
        return usable, min(shortfalls, key=len, default=())

    def _filters(self, part: Part, where: Mapping[str, Sequence[str | None]]) -> tuple[Filters, list[str]]:
        filters: Filters = {}
        lacking = []
        for name, values in where.items():
            wanted = frozenset[str | None]([values] if isinstance(values, str) else values)
            if not part.table.has(name):
                if not (stand_in := self._children(part, name, wanted)):
                    lacking.append(name)
                    continue
                name, wanted = stand_in
            if name in LEVELS:
                wanted &= self.directory.held(part, name)
            filters[name] = wanted & filters.get(name, wanted)
        return filters, lacking

    def _children(
        self, part: Part, level: str, wanted: frozenset[str | None]
    ) -> tuple[str, frozenset[str | None]] | None:
        """Filter a report without a column for `level` by the entities that other reports place under it."""
        for finer in part.table.levels:
            owners = {
                entity.name: entity.parents[level]
                for entity in self.directory.entities
                if entity.level == finer and len(entity.parents.get(level, ())) == 1
            }
            if self.directory.held(part, finer) <= owners.keys():
                return finer, frozenset(name for name, (owner,) in owners.items() if owner in wanted)
        return None

    def _select(
        self,
        part: Part,
        filters: Filters,
        period: Span,
        taken: Sequence[Cover],
        without: Mapping[str, Sequence[str | None]] | None = None,
    ) -> Select:
        select = part.select()

        def among(name: str, values: frozenset[str | None]) -> exp.Expr:
            if name not in LEVELS:
                return select.among([name], [(value,) for value in values])
            if values >= self.directory.held(part, name):
                return exp.true()
            naming = self.directory.naming(part, name)
            return select.among(naming.columns, naming.keys(values))

        select.conditions += [among(name, values) for name, values in filters.items()]
        select.conditions += [
            exp.not_(among(name, frozenset(values))) for name, values in (without or {}).items()
        ]
        if period != ALWAYS:
            select.conditions.append(select.inside(period))
        for cover in taken:
            whose = among(cover.level, cover.names) if cover.level else exp.true()
            when = exp.or_(*map(select.touching, cover.spans), copy=False) if part.dated else exp.true()
            select.conditions.append(exp.not_(exp.and_(whose, when, copy=False), copy=False))
        return select

    def _add(self, part: Part, select: Select, sums: "_Sums") -> bool:
        by, measures = sums.query.by, part.table.figures.intersection(sums.query.measures)
        columns = [
            column
            for name in (*by, *(["result_type"] if "conversions" in measures else []))
            for column in (self.directory.naming(part, name).columns if name in LEVELS else [name])
        ]
        totals: dict[str, exp.Expr] = {name: exp.Sum(this=select.column(name)) for name in sorted(measures)}
        for name in measures & part.table.rates:
            low, high = exp.Min(this=select.column(name)), exp.Max(this=select.column(name))
            totals[name] = exp.case().when(low.eq(high), low)
        rows = select.rows(dict.fromkeys(columns), totals)
        label = self.directory.name
        for row in rows:
            sums.add(
                tuple([label(part, name, row) if name in LEVELS else row[name] for name in by]),
                row,
                part.table.rates,
            )
        return bool(rows)


class _Sums:
    """Rows from several reports, or under several spellings, merged by key."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self.unlike: set[str] = set()
        self._rows: dict[tuple[Any, ...], dict[str, Any]] = {}
        self._result_types: dict[tuple[Any, ...], str] = {}

    def add(self, key: tuple[Any, ...], found: Mapping[str, Any], rates: frozenset[str]) -> None:
        new = {name: round(found[name] or 0.0, 6) if name in found else None for name in self.query.measures}
        old = self._rows.get(key)
        for name in rates.intersection(new):
            new[name] = None if old else found[name]
        if "reach" in new and (old or found["row_count"] > 1):
            new["reach"] = None
        kind = new.get("conversions") and found.get("result_type")
        if kind and self._result_types.setdefault(key, str(kind)) != kind:
            self.unlike |= {str(kind), self._result_types[key]}
            new["conversions"] = None
        if old is None:
            self._rows[key] = dict(zip(self.query.by, key, strict=True)) | new
        else:
            old.update(
                {
                    name: None if None in (value, old[name]) else old[name] + value
                    for name, value in new.items()
                }
            )

    def rows(self) -> list[dict[str, Any]]:
        if any(None in key for key in self._rows):
            keys = sorted(self._rows, key=lambda key: [(value is None, value) for value in key])
        else:
            keys = sorted(self._rows)
        return [self._rows[key] for key in keys]


def check_query(query: Query, extras: set[str]) -> None:
    for names, known in (
        (query.by, ("date", *DIMENSIONS)),
        (query.where, DIMENSIONS),
        (query.measures, MEASURES),
    ):
        for name in names:
            if name not in known and name not in extras:
                raise DataError(f"A query cannot use {name!r} there. Choose from: {', '.join(known)}.")


def _report(account: Account, part: Part, directory: Directory) -> Report:
    table = part.table
    first, last = (part.spans[0][0], part.spans[-1][1]) if part.dated else (None, None)
    return Report(
        name=table.name,
        account=account,
        dimensions=frozenset(filter(table.has, DIMENSIONS)),
        measures=table.measures,
        daily=table.daily,
        first_date=first,
        last_date=last,
        columns=table.columns,
        partial_last_day=bool(last and table.exported and table.exported <= last),
        warnings=table.warnings,
        extras=table.extras,
        all_columns=table.all_columns,
        items={level: frozenset(filter(None, directory.held(part, level))) for level in table.levels},
    )
