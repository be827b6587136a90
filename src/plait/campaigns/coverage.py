"""Which days the reports speak for, for an account and for each of its items.

A day without a row is a day without delivery only if some report covers the item on that day. Platforms
leave out items that did not deliver, and so do filtered exports, so an absence is weighed:

- A report that lists the item covers it on all of the report's days.
- One that leaves it out on a day when it delivered is about other items.
- Any other covers it if it carries on the item's own report: it lists most of the same other items.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import date, timedelta
from functools import cache

from plait.campaigns.data import Account, Report, Source
from plait.campaigns.plan.days import Period

_DAY = timedelta(1)


def last_complete_day(report: Report) -> date | None:
    return report.last_date and report.last_date - timedelta(report.daily and report.partial_last_day)


def complete_days(report: Report, as_of: date | None) -> Period | None:
    """The days of a report that are over, up to `as_of`."""
    start, end = report.first_date, last_complete_day(report)
    if not (start and end):
        return None
    end = min(end, as_of or end)
    return Period(start, end) if start <= end else None


def latest_day(reports: Sequence[Report]) -> date | None:
    """The last complete day of data."""
    dated = [report for report in reports if report.daily] or reports
    return max(filter(None, map(last_complete_day, dated)), default=None)


class Coverage:
    """The days that one account's daily reports speak for, up to `as_of`."""

    def __init__(self, source: Source, account: Account, as_of: date) -> None:
        self._reports = [
            (report, days)
            for report in source.reports()
            if report.account == account and report.daily and (days := complete_days(report, as_of))
        ]
        self._reports.sort(key=lambda pair: pair[1].end)
        self._shared = cache(self._count_shared)

    def of_account(self) -> Period | None:
        """The latest unbroken run of days."""
        return latest_run(days for _, days in self._reports)

    def of_item(self, level: str, name: str, delivered: Collection[date]) -> Period | None:
        """The latest unbroken run of days for an item, which has rows on the days `delivered`."""
        reports = [
            number
            for number, (report, _) in enumerate(self._reports)
            # A source that does not say what its reports list is taken to list everything.
            if level in report.dimensions and (not report.items or name in report.items.get(level, ()))
        ]
        if not reports:
            return None
        runs = [self._reports[number][1] for number in reports]
        listing, nearest = set(reports), reports[0]
        for number, (report, days) in enumerate(self._reports):
            if number in listing:
                nearest = number
            elif level in report.dimensions and self._carries_on(level, nearest, number):
                shorter = days.dates() if days.days < len(delivered) else delivered
                if not any(day in days and day in delivered for day in shorter):
                    runs.append(days)
        return latest_run(runs)

    def _carries_on(self, level: str, own: int, other: int) -> bool:
        others = len(self._reports[own][0].items[level]) - 1
        return 2 * self._shared(level, own, other) > others

    def _count_shared(self, level: str, own: int, other: int) -> int:
        mine, theirs = (self._reports[number][0].items.get(level, frozenset()) for number in (own, other))
        return len(mine & theirs)


def latest_run(periods: Iterable[Period]) -> Period | None:
    """The last stretch of days that `periods` cover without a gap."""
    run = None
    for period in sorted(periods, key=lambda period: period.start):
        if run and period.start <= run.end + _DAY:
            run = Period(run.start, max(run.end, period.end))
        else:
            run = period
    return run
