"""Runs of days, and the days that a step covers."""

from dataclasses import dataclass
from datetime import date, timedelta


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


def last_days(count: int, as_of: date) -> Period:
    return Period(as_of - timedelta(count - 1), as_of)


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
