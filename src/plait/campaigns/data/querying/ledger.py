"""One account's reports, and the sums that can be drawn from them."""

import threading
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from sqlglot import exp

from plait.campaigns.data.model import DIMENSIONS, LEVELS, MEASURES, Account, DataError, Query, Report, Result
from plait.campaigns.data.querying import stacking
from plait.campaigns.data.querying.days import ALWAYS, Span, intersection
from plait.campaigns.data.querying.directory import Directory
from plait.campaigns.data.querying.doubts import Inquiry, attribution_column, doubts_about
from plait.campaigns.data.querying.overlap import Overlap, Pick, Share, ranked
from plait.campaigns.data.querying.parts import Part
from plait.campaigns.data.querying.renames import StoredRename
from plait.campaigns.data.querying.rollups import Rollups
from plait.campaigns.data.querying.sql import Select, any_of
from plait.campaigns.data.querying.sums import RowMerger, totals_for
from plait.campaigns.data.querying.tables import Table

Values = frozenset[str | None]
Filters = list[tuple[str, Values, bool]]
"""A column, some of its values, and whether those are the ones to keep."""
_REMEMBERED_RANKINGS = 16


@dataclass(frozen=True)
class _Batch:
    """Parts that one SELECT can read: several that are stacked, or else one with its share."""

    parts: Sequence[Part]
    shares: Sequence[Share]
    stacked: Table | None = None


class Ledger:
    def __init__(self, account: Account, parts: Sequence[Part], renames: Sequence[StoredRename] = ()) -> None:
        """`parts` come in the order in which their data ends."""
        self.parts, self._account, self._renames = parts, account, renames
        self._lock = threading.Lock()
        self._rankings: dict[object, tuple[dict[Part, Share], list[_Batch]]] = {}

    @cached_property
    def directory(self) -> Directory:
        return Directory(self._account, self.parts, self._renames)

    @cached_property
    def reports(self) -> dict[Part, Report]:
        return {part: _report(part, self.directory) for part in self.parts}

    @cached_property
    def overlap(self) -> Overlap:
        return Overlap(self.parts, self.directory)

    @cached_property
    def _rollups(self) -> Rollups:
        return Rollups(self.directory)

    def aggregate(self, query: Query) -> Result:
        period = (query.start or date.min, query.end or date.max)
        filters, missing = self._usable(query, period)
        relevant = [part for part in filters if self._may_have_rows(part, filters[part], period)]
        if not relevant:
            return Result([], missing=missing)

        shares, batches = self._counted(ranked(list(filters), query.measures), period)
        inquiry = Inquiry(query, period, self.parts, self.directory, shares, relevant, RowMerger(query))
        wanted = set(relevant)
        for batch in batches:
            pairs = zip(batch.parts, batch.shares, strict=True)
            if any(part in wanted and intersection(share.spans, [period]) for part, share in pairs):
                self._read(batch, filters[batch.parts[0]], inquiry)

        sources = inquiry.used or relevant
        missing = tuple(name for name in query.measures if all(name not in p.table.figures for p in sources))
        doubts = tuple(
            dict.fromkeys(doubt for doubt in doubts_about(inquiry) if doubt.bears_on(query.measures))
        )
        reports = tuple(self.reports[part] for part in inquiry.used)
        return Result(inquiry.sums.rows(), reports, missing, tuple(doubt.text for doubt in doubts), doubts)

    def _usable(self, query: Query, period: Span) -> tuple[dict[Part, Filters], tuple[str, ...]]:
        """The parts that have the columns to answer, with their filters, and what the nearest other lacks."""
        usable, shortfalls = {}, []
        for part in self.parts:
            filters, lacking = self._filters(part, query)
            lacking += [name for name in query.by if name != "date" and not part.table.has(name)]
            if ("date" in query.by and not part.table.daily) or (period != ALWAYS and not part.dated):
                lacking.append("date")
            if not lacking:
                usable[part] = filters
            elif self._may_have_rows(part, filters, period):
                shortfalls.append(tuple(dict.fromkeys(lacking)))
        return usable, min(shortfalls, key=len, default=())

    def _may_have_rows(self, part: Part, filters: Filters, period: Span) -> bool:
        return bool(intersection(part.spans, [period])) and not any(
            values.isdisjoint(self.directory.held(part, name))
            for name, values, keep in filters
            if keep and name in LEVELS
        )

    def _filters(self, part: Part, query: Query) -> tuple[Filters, list[str]]:
        filters: Filters = []
        lacking = []
        for keep, conditions in ((True, query.where), (False, query.without)):
            for name, listed in conditions.items():
                values = Values([listed] if isinstance(listed, str) else listed)
                if part.table.has(name):
                    filters.append((name, values, keep))
                elif stand_in := self._children(part, name, values):
                    filters.append((*stand_in, keep))
                else:
                    lacking.append(name)
        return filters, lacking

    def _children(self, part: Part, level: str, wanted: Values) -> tuple[str, Values] | None:
        """Filter a report without a column for `level` by the entities that other reports place under it."""
        for finer in part.table.levels:
            owners = self._owners.get((finer, level), {})
            if self.directory.held(part, finer) <= owners.keys():
                return finer, frozenset(name for name, owner in owners.items() if owner in wanted)
        return None

    @cached_property
    def _owners(self) -> Mapping[tuple[str, str], Mapping[str, str]]:
        """By level and wider level, the parent of each entity that has only one."""
        owners: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for entity in self.directory.entities:
            for wider, names in entity.parents.items():
                if len(names) == 1:
                    owners[entity.level, wider][entity.name] = names[0]
        return owners

    def _counted(self, order: Sequence[Pick], period: Span) -> tuple[dict[Part, Share], list[_Batch]]:
        if all(pick.part.table.daily for pick in order):
            period = ALWAYS  # It makes no difference, and one result then serves every period.
        key = (tuple(order), period)
        with self._lock:
            if key not in self._rankings:
                if len(self._rankings) >= _REMEMBERED_RANKINGS:
                    del self._rankings[next(iter(self._rankings))]
                shares = self.overlap.shares(order, period)
                self._rankings[key] = shares, self._batches(shares)
            return self._rankings[key]

    def _batches(self, shares: Mapping[Part, Share]) -> list[_Batch]:
        alike: dict[object, list[Part]] = defaultdict(list)
        for part, share in shares.items():
            table = part.table
            small = table.path and table.daily and part.profile.rows <= stacking.MOST_ROWS_EACH
            kind = (self.directory.rosters[part], table.layout, table.extras)
            if share.spans:
                alike[kind if small and not share.exceptions else part].append(part)
        batches = []
        for parts in alike.values():
            if len(parts) < stacking.FEWEST_STACKED:
                batches += [_Batch([part], [shares[part]]) for part in parts]
            else:
                stacked = stacking.stack({part: shares[part].spans for part in parts})
                batches.append(_Batch(parts, [shares[part] for part in parts], stacked))
        return batches

    def _select(self, batch: _Batch, filters: Filters, period: Span, wanted: Sequence[str]) -> Select:
        """The rows that count, in the smallest table that has the `wanted` fields."""
        part, share = batch.parts[0], batch.shares[0]
        needed = [*wanted, *self.directory.columns(part, [name for name, _, _ in filters]), *share.columns]
        stand_in = batch.stacked or self._rollups.holding(part, needed)
        select = Select(stand_in) if stand_in else part.select()
        for name, values, keep in filters:
            if name in LEVELS:
                naming = self.directory.naming(part, name)
                listed = select.either_way(naming.columns, naming.keys(values), naming.keys_but(values))
            else:
                listed = select.among([name], [(value,) for value in values])
            select.conditions.append(listed if keep else exp.not_(listed, copy=False))
        if period != ALWAYS:
            select.conditions.append(select.inside(period))
        if batch.stacked or share.whole:
            return select

        def within(spans: Sequence[Span]) -> exp.Expr:
            return any_of([select.inside(span) for span in spans]) if part.dated else exp.true()

        select.conditions.append(within(share.spans))
        taken = [
            exp.and_(within(spans), select.either_way(share.columns, lost, others), copy=False)
            for spans, lost, others in share.exceptions
        ]
        select.conditions.append(exp.not_(any_of(taken), copy=False))
        return select

    def _read(self, batch: _Batch, filters: Filters, inquiry: Inquiry) -> None:
        part, query = batch.parts[0], inquiry.query
        figures = part.table.figures.intersection(query.measures)
        converting = not figures.isdisjoint(("conversions", "conversion_value", "results"))
        window = attribution_column(part.table) if converting else None
        columns = self.directory.columns(part, query.by)
        if converting:
            columns += filter(None, ["result_type", window])
        select = self._select(batch, filters, inquiry.period, [*columns, *figures])
        totals = totals_for(query, select, any(each.profile.blank_costs for each in batch.parts))
        rows = select.rows(dict.fromkeys(columns), totals)
        values = [self.directory.values(part, name, rows) for name in query.by]
        describes_results = converting and (window or "result_type" in part.table.fields)
        for row, *key in zip(rows, *values, strict=True):
            inquiry.sums.add(tuple(key), row, part.table)
            if describes_results:
                inquiry.note_results(row, window)
        if rows and batch.stacked:
            sources = self._select(batch, filters, inquiry.period, []).rows([stacking.SOURCE], ordered=True)
            inquiry.used += [batch.parts[row[stacking.SOURCE]] for row in sources]
        elif rows:
            inquiry.used.append(part)


def check_query(query: Query, extras: Collection[str]) -> None:
    for names, known in (
        (query.by, ("date", *DIMENSIONS)),
        ([*query.where, *query.without], DIMENSIONS),
        (query.measures, MEASURES),
    ):
        for name in names:
            if name not in known and name not in extras:
                raise DataError(f"A query cannot use {name!r} there. Choose from: {', '.join(known)}.")


def _report(part: Part, directory: Directory) -> Report:
    table = part.table
    first, last = (part.first_day, part.last_day) if part.dated else (None, None)
    return Report(
        name=table.name,
        account=part.home.account,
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
        former_accounts=part.former_accounts,
        items={level: frozenset(filter(None, directory.held(part, level))) for level in table.levels},
        import_id=table.id,
    )
