"""Runs of days, and the days that a step covers."""

import calendar
from dataclasses import dataclass
from datetime import date, timedelta

from plait.errors import PlaitError

UNIT_DAYS = {"date": 1, "week": 7, "month": 30}
UNIT_MONTHS = {"m": 1, "q": 3, "y": 12}
NO_YEAR = 4
"""Stands in for the year of a report that gives only months and days. It is a leap year, and is never shown."""


@dataclass(frozen=True, slots=True, order=True)
class Period:
    """A run of days, both ends included."""

    start: date
    end: date

    @property
    def days(self) -> int:
        return (self.end - self.start).days + 1

    def __contains__(self, day: date) -> bool:
        return self.start <= day <= self.end

    def dates(self) -> list[date]:
        return [self.start + timedelta(offset) for offset in range(self.days)]

    def shifted(self, days: int) -> "Period":
        return Period(self.start + timedelta(days), self.end + timedelta(days))

    def previous(self) -> "Period":
        """The equal period before this one. Under a week, it is the same weekdays a week earlier."""
        return self.shifted(-max(self.days, 7))


def parse_day(text: date | str | None) -> date | None:
    """An as-of date as a caller gives it."""
    try:
        return date.fromisoformat(str(text)) if text else None
    except ValueError:
        raise PlaitError(f"The as-of date '{text}' is not a date. Write it as 2025-04-15.") from None


def last_days(count: int, as_of: date) -> Period:
    return Period(as_of - timedelta(count - 1), as_of)


class NoYearError(ValueError):
    """The phrase needs days of the week, and the data's dates have no year."""


def months(year: int, month: int, count: int = 1) -> Period:
    """`count` calendar months. `month` may run past either end of the year."""
    first, last = divmod(year * 12 + month - 1, 12), divmod(year * 12 + month + count - 2, 12)
    end = date(last[0], last[1] + 1, calendar.monthrange(last[0], last[1] + 1)[1])
    return Period(date(first[0], first[1] + 1, 1), end)


def weekday_of(day: date) -> int:
    if day.year == NO_YEAR:
        raise NoYearError
    return day.weekday()


def current(unit: str, day: date) -> Period:
    """The day, week, month, quarter or year that holds `day`."""
    if unit[0] == "d":
        return last_days(1, day)
    if unit[0] == "w":
        return last_days(7, day + timedelta(6 - weekday_of(day)))
    size = UNIT_MONTHS[unit[0]]
    return months(day.year, (day.month - 1) // size * size + 1, size)


def preceding(period: Period) -> Period:
    """The period to compare with: the month before a month, the day before a day, else as many days."""
    for unit in ("month", "quarter", "year"):
        if period == current(unit, period.start):
            return current(unit, period.start - timedelta(1))
    return period.shifted(-period.days)


@dataclass(frozen=True, slots=True)
class When:
    """Which days count. With nothing set, all of them up to the as-of date."""

    start: date | None = None
    end: date | None = None
    last_days: int | None = None
    """In place of `start` and `end`: this many days up to the as-of date, so a saved plan moves with it."""
    without: tuple[Period, ...] = ()
    weekdays: tuple[int, ...] = ()
    """Only these days of the week, Monday being 0."""

    def __bool__(self) -> bool:
        return bool(self.start or self.end or self.last_days or self.has_gaps)

    @property
    def has_gaps(self) -> bool:
        return bool(self.without or self.weekdays)

    def keeps(self, day: date) -> bool:
        """Whether `day`, if it is between the ends, is counted."""
        if self.weekdays and day.weekday() not in self.weekdays:
            return False
        return not any(day in gap for gap in self.without)

    def ends(self, first_day: date, as_of: date) -> Period:
        """The first and last day, with the open ends closed by those of the data."""
        if self.last_days:
            return last_days(self.last_days, as_of)
        end = self.end or max(as_of, self.start or as_of)
        return Period(self.start or min(first_day, end), end)
