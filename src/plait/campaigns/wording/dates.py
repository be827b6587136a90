"""How days are written."""

import calendar
from datetime import date, timedelta

from plait.campaigns.plan.days import NO_YEAR, Period, When, current
from plait.campaigns.plan.steps import QUARTER, SERIES_COLUMNS
from plait.campaigns.voice import listing

_MOST_RUNS = 4


def day_text(day: date) -> str:
    return f"{calendar.month_name[day.month]} {day.day}" if day.year == NO_YEAR else day.isoformat()


def days_text(period: Period) -> str:
    if period.start.year == NO_YEAR and period == current("month", period.start):
        return calendar.month_name[period.start.month]
    return (
        day_text(period.start) if period.days == 1 else f"{day_text(period.start)} to {day_text(period.end)}"
    )


def time_text(column: str, label: str) -> str:
    """A value of a time column. Weeks and months are labelled by their first day."""
    if column not in SERIES_COLUMNS or not label[:1].isdigit():
        return label
    day = date.fromisoformat(label)
    year = "" if day.year == NO_YEAR else f" {day.year}"
    if column == QUARTER:
        return f"Q{day.month // 3 + 1}{year}"
    if column == "month":
        return calendar.month_name[day.month] + year
    return day_text(day) if column == "date" else f"Week of {day_text(day)}"


def when_text(when: When, period: Period | None) -> str:
    """The days that were counted: `period`, less the gaps of `when`."""
    if period is None:
        return "the whole report, which gives no dates"
    text = days_text(period)
    gaps = sorted(gap for gap in when.without if gap.start <= period.end and period.start <= gap.end)
    if gaps and 2 * sum(gap.days for gap in gaps) > period.days and len(gaps) < _MOST_RUNS:
        starts = [period.start, *(gap.end + timedelta(1) for gap in gaps)]
        ends = [*(gap.start - timedelta(1) for gap in gaps), period.end]
        text = listing(
            days_text(Period(start, end)) for start, end in zip(starts, ends, strict=True) if start <= end
        )
    elif gaps:
        text += f" without {listing(map(days_text, gaps))}"
    if not when.weekdays:
        return text
    named = {(5, 6): "weekends", (0, 1, 2, 3, 4): "weekdays"}.get(when.weekdays)
    return f"{named or listing(calendar.day_name[number] + 's' for number in when.weekdays)} of {text}"
