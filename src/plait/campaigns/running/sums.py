"""Sums of the data for any columns, filters and days, over accounts that share a currency."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.contents import ACCOUNT_COLUMNS, yearless_day
from plait.campaigns.catalogue.formulas import COUNT_OF, OF_BUDGETS
from plait.campaigns.data import COSTED, LEVELS, Account, Doubt, Query, Report, combine, platform_name
from plait.campaigns.data.combining import NO_CLIENT
from plait.campaigns.plan.days import NO_YEAR, Period, When, current
from plait.campaigns.plan.results import Basis, CannotAnswerError
from plait.campaigns.plan.steps import TIME_COLUMNS, Filter
from plait.campaigns.reader import citation
from plait.campaigns.voice import listing, one_line
from plait.campaigns.wording.dates import days_text

Labels = tuple[str | None, ...]
Sums = dict[str, float | None]
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(slots=True)
class Group:
    """The rows that share `labels`."""

    labels: Labels
    sums: Sums = field(default_factory=dict)
    members: dict[str, set[str | None]] = field(default_factory=dict)
    """For each column that is counted, its values here."""


def time_label(column: str, day: date) -> str:
    """The label of the day, week, month, weekday or type of day that `day` falls in."""
    if column == "weekday":
        return WEEKDAYS[day.weekday()]
    if column == "day_type":
        return "Weekends" if day.weekday() > 4 else "Weekdays"
    return current(column, day).start.isoformat()


class Summer:
    """Reads for one result, and remembers what that result must cite."""

    def __init__(self, catalogue: Catalogue, accounts: Sequence[Account], as_of: date | None) -> None:
        self.catalogue, self.accounts = catalogue, accounts
        self.currency = accounts[0].currency
        self.notes: list[str] = []
        self.caveats: list[str] = []
        self.reports: dict[Report, None] = {}
        self._doubts: dict[Doubt, None] = {}
        self.covered = catalogue.days_of(accounts)
        self._is_cut = bool(self.covered and as_of and as_of < self.covered.end)
        self.has_days = any(r.daily for r in catalogue.reports if r.account in accounts) or bool(
            catalogue.yearless_columns
        )
        if self.covered and as_of:
            if as_of > self.covered.end and self.covered.end.year != NO_YEAR:
                self.caveats.append(
                    f"The data ends on {self.covered.end}, so the answer is as of that day, not {as_of}."
                )
            if as_of < self.covered.start:
                raise CannotAnswerError(
                    f"the data begins on {self.covered.start}, after the as-of date {as_of}"
                )
            if self.has_days:
                self.covered = Period(self.covered.start, min(as_of, self.covered.end))
            elif self._is_cut:
                self.notes.append(f"This report has no daily rows, so it cannot be cut at {as_of}.")

    def period(self, when: When) -> Period | None:
        """The days of `when` that the data covers."""
        if self.covered is None:
            if when:
                raise CannotAnswerError("the data has no date column, so it cannot be cut to a period")
            return None
        asked = when.ends(self.covered.start, self.covered.end)
        start, end = max(asked.start, self.covered.start), min(asked.end, self.covered.end)
        if start > end:
            raise CannotAnswerError(
                f"there is no data for {days_text(asked)}. It covers {days_text(self.covered)}"
            )
        if (
            not self.has_days
            and (when.has_gaps or Period(start, end) != self.covered)
            and (
                len(
                    {
                        (r.first_date, r.last_date)
                        for r in self.catalogue.reports
                        if r.account in self.accounts
                    }
                )
                == 1
                or when.has_gaps
            )
        ):
            raise CannotAnswerError(
                f"the report has no daily rows, so it cannot be cut to fewer days than {days_text(self.covered)}. "
                "Ask without a period, or export the report by day"
            )
        if asked.start < start:
            self.notes.append(
                f"The data begins on {days_text(Period(start, start))}, so that is "
                f"{Period(start, end).days} of the {Period(asked.start, end).days} days asked for."
            )
        return Period(start, end)

    def days(self, when: When) -> list[date]:
        """Each day that counts."""
        period = self.period(when)
        return [day for day in period.dates() if when.keeps(day)] if period else []

    def groups(
        self, by: Sequence[str], filters: Sequence[Filter], when: When, measures: Iterable[str]
    ) -> list[Group]:
        """The sums for each combination of `by`. A measure may be the "number of" a column."""
        measures = list(dict.fromkeys(measures))
        if not set(measures).isdisjoint(OF_BUDGETS):
            raise CannotAnswerError(
                "a budget's figures stand as of one day, so they cannot be averaged or compared over time"
            )
        counted = [name.removeprefix(COUNT_OF) for name in measures if name.startswith(COUNT_OF)]
        summed = [name for name in measures if not name.startswith(COUNT_OF)]
        columns = list(dict.fromkeys([*by, *counted]))
        groups: dict[Labels, Group] = {}
        for labels, sums in self._rows(columns, filters, when, summed):
            key = tuple(labels[column] for column in by)
            is_new = key not in groups
            group = groups.setdefault(key, Group(key))
            group.sums = sums if is_new else self.add(group.sums, sums)
            for column in counted:
                group.members.setdefault(column, set()).add(labels[column])
        for group in groups.values():
            _count_members(group)
        return list(groups.values())

    def together(self, groups: Sequence[Group], measures: Iterable[str] = ()) -> Group:
        whole = Group((), dict(groups[0].sums) if groups else dict.fromkeys(measures, 0.0))
        for position, group in enumerate(groups):
            if position:
                whole.sums = self.add(whole.sums, group.sums)
            for column, values in group.members.items():
                whole.members.setdefault(column, set()).update(values)
        _count_members(whole)
        return whole

    def add(self, one: Sums, other: Sums) -> Sums:
        """What is unknown in one part, or does not add up, is unknown in the whole."""
        added: Sums = {}
        for name in one.keys() | other.keys():
            plain = name.removeprefix(COSTED)
            first, second = one.get(name, one.get(plain)), other.get(name, other.get(plain))
            extra = self.catalogue.extras.get(plain)
            adds_up = plain != "reach" and not (extra and extra.kind == "rate")
            if name == "spend" and (first is None or second is None):  # A group with only blank costs.
                added[name] = second if first is None else first
            else:
                added[name] = first + second if adds_up and first is not None and second is not None else None
        return added

    def _rows(
        self, columns: Sequence[str], filters: Sequence[Filter], when: When, measures: Sequence[str]
    ) -> list[tuple[dict[str, str | None], Sums]]:
        catalogue, period = self.catalogue, self.period(when)
        yearless = catalogue.yearless_columns
        is_time = {
            column: column in TIME_COLUMNS and (self.has_days or column not in catalogue.columns())
            for column in columns
        }
        needs_days = any(is_time.values()) or when.has_gaps or bool(yearless and when)
        if needs_days and not self.has_days:
            raise CannotAnswerError("the data has no date column with one row a day")
        if yearless and (when.weekdays or {"weekday", "day_type", "week"} & set(columns)):
            raise CannotAnswerError("the data's dates have no year, so their days of the week are not known")
        by = [column for column in columns if not is_time[column]]
        day_columns = list(yearless or ["date"]) if needs_days else []
        where, without = self._conditions(filters)
        start = period.start if period and when and not yearless else None
        end = period.end if period and not yearless and (when or self._cuts_days()) else None
        query = Query(self.accounts[0], [*by, *day_columns], where, start, end, measures, without)
        found = combine(catalogue.source, query, self._accounts_for(filters))
        self.reports.update(dict.fromkeys(found.reports))
        self._doubts.update(dict.fromkeys(found.doubts))
        if not found.rows and (lacking := [name for name in found.missing if name not in measures]):
            wanted = listing(
                catalogue.label(name) for name in dict.fromkeys([*by, *where, *without, *lacking])
            )
            raise CannotAnswerError(
                f"no one report has {wanted} together"
                if len(by) + len(where)
                else "the data has no date column with one row a day"
            )
        rows = []
        for row in found.rows:
            day = None
            if needs_days:
                day = yearless_day(row["month"], row.get("day")) if yearless else row["date"]
                if day is None or not (period and day in period and when.keeps(day)):
                    continue
            labels = {
                column: time_label(column, day)
                if is_time[column] and day
                else self._label(column, row[column])
                for column in columns
            }
            rows.append(
                (
                    labels,
                    {name: value for name, value in row.items() if name.removeprefix(COSTED) in measures},
                )
            )
        return rows

    def _label(self, column: str, value: object) -> str | None:
        if value is None or isinstance(value, float):
            return value if value is None else f"{value:g}"
        return (
            str(value)
            if column in (*LEVELS, *ACCOUNT_COLUMNS)
            else self.catalogue.index(column).usual_spelling(str(value))
        )

    def _cuts_days(self) -> bool:
        """Whether rows after the as-of date exist, as those of a part day do."""
        assert self.covered
        own = [report for report in self.catalogue.reports if report.account in self.accounts]
        return any(
            report.daily and report.last_date and report.last_date > self.covered.end for report in own
        )

    def _accounts_for(self, filters: Sequence[Filter]) -> list[Account]:
        kept = self.catalogue.accounts_for(each for each in filters if each.column in ACCOUNT_COLUMNS)
        return [account for account in self.accounts if account in kept]

    def _conditions(self, filters: Sequence[Filter]) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
        where: dict[str, set[str]] = {}
        without: dict[str, set[str]] = {}
        for each in (each for each in filters if each.column not in ACCOUNT_COLUMNS):
            named = self.catalogue.matching(each)
            if each.exclude:
                without.setdefault(each.column, set()).update(named)
            else:
                where[each.column] = where.get(each.column, named) & named
        return _listed(where), _listed(without)

    def doubts(self, measures: Iterable[str]) -> list[str]:
        measures = list(measures)
        return [one_line(doubt.text) for doubt in self._doubts if doubt.bears_on(measures)]

    def basis(self, period: Period | None) -> Basis:
        reports = list(self.reports) or [r for r in self.catalogue.reports if r.account in self.accounts]
        caveats = list(self.caveats)
        if self.covered and period and period.end == self.covered.end and not self._is_cut:
            partial = (r.last_date for r in reports if r.daily and r.last_date == period.end + timedelta(1))
            caveats += [f"{day} is incomplete in the export and is left out." for day in partial]
        name = (
            str(self.accounts[0])
            if len(self.accounts) == 1
            else f"{len(self.accounts)} accounts" + (f" in {self.currency}" if self.currency else "")
        )
        return Basis(
            name,
            self.currency,
            period,
            tuple(dict.fromkeys(map(citation, reports))),
            tuple(dict.fromkeys(caveats)),
        )


def told_apart(summer: Summer, by: Sequence[str]) -> tuple[str, ...]:
    """Namesakes of two clients or platforms are different items, so those columns join any level in `by`."""
    if set(by).isdisjoint(LEVELS):
        return tuple(by)
    accounts = summer.accounts
    wider = ["client"] * (len({a.client for a in accounts}) > 1) + ["platform"] * (
        len({a.platform for a in accounts}) > 1
    )
    return (*by, *(column for column in wider if column not in by))


def labels_of(account: Account) -> dict[str, str]:
    """What an account's rows are called when they are grouped by client or by platform."""
    return {"client": account.client or NO_CLIENT, "platform": platform_name(account.platform)}


def _listed(values: Mapping[str, set[str]]) -> dict[str, list[str]]:
    return {column: sorted(names) for column, names in values.items()}


def _count_members(group: Group) -> None:
    for column, values in group.members.items():
        group.sums[COUNT_OF + column] = float(len(values - {None}))
