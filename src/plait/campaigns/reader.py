"""Read-only access to one scope of a source, remembering what an answer must cite."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Any

from plait.campaigns.analysis.metrics import MEASURES, add_up
from plait.campaigns.catalogue.contents import ACCOUNT_COLUMNS
from plait.campaigns.coverage import complete_days, latest_run
from plait.campaigns.data import LEVELS, Account, Entity, Goal, Query, Report, Result, Source
from plait.campaigns.plan.days import Period
from plait.campaigns.plan.steps import Analysis, Filter
from plait.campaigns.state import Record
from plait.campaigns.targets import goals_in_force
from plait.campaigns.voice import LONG_NAME, no_column, one_line, short_names

Rows = list[dict[str, Any]]
Where = Mapping[str, Sequence[str]]


@dataclass(frozen=True, slots=True)
class Scope:
    """The part of one account that a step covers."""

    account: Account
    where: Where = field(default_factory=dict)
    """Entity names by level; empty for the whole account."""
    narrowing: Where = field(default_factory=dict)
    """The values to keep of columns that are no level, such as device."""
    as_of: date | None = None
    period: Period | None = None
    among: Sequence[Account] = ()
    """Every account that the question covers, so that a budget over several is paced once."""
    caveats: Sequence[str] = ()


def names_a_part(filters: Sequence[Filter], level: str) -> bool:
    """Whether `filters` pick out less than whole items of `level`, as a device or a line item does of an order."""
    whole = (*ACCOUNT_COLUMNS, *LEVELS[: LEVELS.index(level) + 1])
    return any(each.column not in whole for each in filters)


class Reader:
    """A specialist reads through one of these, so it cannot leave the question's scope."""

    def __init__(
        self, source: Source, scope: Scope, step: Analysis, learnings: Sequence[Record] = ()
    ) -> None:
        self.source, self.scope, self.step, self.learnings = source, scope, step, learnings
        self.account, self.where, self.among = scope.account, scope.where, scope.among
        self.as_of, self.asked = scope.as_of, scope.period
        self.reports = [report for report in source.reports() if report.account == self.account]
        self.caveats = list(scope.caveats)
        self.stated_period: Period | None = None
        """Set by a specialist whose figures stand for other days than those that it read."""
        self.shortfalls: list[str] = []
        """Parts of the question that the data cannot answer. They open the answer, where caveats close it."""
        self.used: dict[Report, None] = {}
        self._missing: list[str] = []
        self._scans: list[tuple[Query, Result]] = []

    @cached_property
    def entities(self) -> dict[tuple[str, str], Entity]:
        return {(e.level, e.name): e for e in self.source.entities() if e.account == self.account}

    def has(self, *columns: str) -> bool:
        """Whether one report holds all of `columns`, and can be narrowed to the scope."""
        return any(
            set(columns) <= _columns(report)
            and all(report.dimensions.intersection(LEVELS[LEVELS.index(level) :]) for level in self.where)
            for report in self.reports
        )

    def unit(self, *beside: str) -> str | None:
        """The level that traders buy and budget at: the order, or where there are none the campaign."""
        return next((level for level in ("order", "campaign") if self.has(level, *beside)), None)

    def touches(self, level: str, name: str) -> bool:
        """Whether an entity is inside the scope, or holds something that is."""
        entity = self.entities.get((level, name))
        wider = {at: names for at, names in self.where.items() if LEVELS.index(at) <= LEVELS.index(level)}
        if wider and not (entity and covers(wider, entity)):
            return False
        return all(
            any(
                name in self.entities[at, part].parents.get(level, ())
                for part in names
                if (at, part) in self.entities
            )
            for at, names in self.where.items()
            if at not in wider
        )

    def goals(self) -> list[Goal]:
        """The goals that bear on the scope, as they stand on the last day that is asked about."""
        day = self.as_of and min(self.as_of, self.asked.end if self.asked else self.as_of)
        goals = goals_in_force(self.source, self.learnings, self.account, day)
        return [goal for goal in goals if not goal.name or self.touches(goal.level, goal.name)]

    def rows(
        self,
        by: Sequence[str | None],
        period: Period | None = None,
        where: Where | None = None,
        measures: Sequence[str] = MEASURES,
        along: str | None = None,
    ) -> Rows:
        """Sums for each combination of `by`, over `period` or else the question's own. Dates come as text.

        `along` is a column that a later call will want: one scan then serves both, where that is safe.
        """
        keys = list(dict.fromkeys(filter(None, by)))
        where = {**self.scope.narrowing, **(self.where if where is None else where)}
        held = [name for name in measures if any(name in report.measures for report in self.reports)]

        def ask(start: date | None, end: date | None) -> Result:
            return self._aggregate(Query(self.account, keys, where, start, end, held or measures), along)

        if period := period or self.asked:
            result = ask(period.start, min(period.end, self.as_of or period.end))
        elif self.as_of and any(r.last_date and r.last_date > self.as_of for r in self.reports):
            result = ask(None, self.as_of)
            if not result.rows and not self.has(*keys, "date") and (whole := ask(None, None)).rows:
                self.caveats.append(f"This report has no daily rows, so it cannot be cut at {self.as_of}.")
                result = whole
        else:
            result = ask(None, None)

        self.used.update(dict.fromkeys(result.reports))
        self.caveats += result.notes
        self._missing = [name for name in result.missing if name not in measures]
        if "date" in keys:
            text = {day: day.isoformat() for day in {row["date"] for row in result.rows} if day}
            return [{**row, "date": text[row["date"]]} for row in result.rows if row["date"]]
        return [dict(row) for row in result.rows]

    def _aggregate(self, query: Query, along: str | None) -> Result:
        # Sums of sums are right only while every report has the same columns, all of which add up.
        shapes = {frozenset(_columns(report)) for report in self.reports}
        if len(shapes) != 1 or "result_type" in (columns := shapes.pop()) or "reach" in query.measures:
            return self.source.aggregate(query)
        scans = [
            (q, r) for q, r in self._scans if {*query.by} <= {*q.by} and replace(q, by=query.by) == query
        ]
        if not scans:
            finer = replace(query, by=[*query.by, along]) if along and along in columns else query
            scans = [(finer, self.source.aggregate(finer))]
            self._scans += scans
        finer, result = scans[0]
        if len(finer.by) == len(query.by):
            return result
        groups: dict[tuple[Any, ...], Rows] = {}
        for row in result.rows:
            groups.setdefault(tuple(row[key] for key in query.by), []).append(row)
        return replace(
            result, rows=[dict(zip(query.by, k, strict=True)) | add_up(g) for k, g in groups.items()]
        )

    def coverage(self) -> Period | None:
        """The latest unbroken run of days that daily reports cover for the scope.

        Inside it, a day without rows had no delivery. Outside it, nothing is known.
        """
        reports = [report for report in self.reports if report.daily]
        if self.where and len({(report.first_date, report.last_date) for report in reports}) > 1:
            query = Query(self.account, ["date"], self.where, measures=["spend"])
            reports = list(self.source.aggregate(query).reports)
        return latest_run(filter(None, (complete_days(report, self.as_of) for report in reports)))

    def period(self) -> Period | None:
        """The days that the figures read so far stand for."""
        reports = list(self.used) or self.reports
        starts = [report.first_date for report in reports if report.first_date]
        ends = [report.last_date for report in reports if report.last_date]
        if len(starts) < len(reports) or not ends:
            return None
        start, end = min(starts), max(ends)
        if self.as_of and any(report.daily for report in reports):
            end = min(end, self.as_of)
        if self.asked:
            start, end = max(start, self.asked.start), min(end, self.asked.end)
        return Period(start, end) if start <= end else None

    def why_empty(self) -> str:
        """Why a query of the scope came back with no rows."""
        known = [report for report in self.reports if report.first_date and report.last_date]
        if self.asked and not self.has("date"):
            return (
                "the data has no date column with one row a day, "
                f"so it cannot be cut to {self.asked.start} to "
                f"{self.asked.end}. Ask without a period, or export the report by day"
            )
        if self._missing:
            return no_column(self._missing) + (" for this campaign" if self.where else " for these days")
        if not known:
            return "there is no delivery in the data"
        first = min(str(report.first_date) for report in known)
        last = max(str(report.last_date) for report in known)
        when = f"from {self.asked.start} to {self.asked.end}" if self.asked else f"up to {self.as_of}"
        return f"there is no delivery {when}. The data runs from {first} to {last}"

    def sources(self) -> list[str]:
        """The reports read, each with the columns whose choice a reader might doubt."""
        return [citation(report) for report in self.used or self.reports]

    def short_names(self) -> dict[str, str]:
        short: dict[str, str] = {}
        for level in LEVELS:
            names = [name for at, name in self.entities if at == level]
            if any(len(name) > LONG_NAME for name in names):
                inside = [name for name in names if self.touches(level, name)]
                short |= short_names(inside if len(inside) > 1 else names)
        return short


def citation(report: Report) -> str:
    """A report's name, with the columns whose choice a reader might doubt."""
    taken = [
        f"{name} from '{header}'"
        for name, header in report.columns.items()
        if name in ("spend", "clicks", "conversions") and header.lower().rstrip("s") != name.rstrip("s")
    ]
    return one_line(report.name + (f" ({', '.join(taken)})" if taken else ""))


def covers(where: Where, entity: Entity) -> bool:
    """Whether `entity` is one of those that `where` names, or delivers under them."""
    return all(
        entity.name in names
        if level == entity.level
        else not set(names).isdisjoint(entity.parents.get(level, ()))
        for level, names in where.items()
    )


def _columns(report: Report) -> set[str]:
    return {*report.dimensions, *report.measures, *(["date"] if report.daily else [])}
