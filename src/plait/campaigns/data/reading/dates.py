"""Dates as reports write them, and which of day and month comes first."""

import calendar
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import date, timedelta
from functools import lru_cache

from plait.campaigns.data.model import Choice, DataError, DateOrder, ImportQuestion
from plait.campaigns.data.querying.days import Span
from plait.campaigns.data.vocabulary import plain, word_meaning

_TIME = re.compile(r"(?:[T\s,]+|(?<=\d)T)\d{1,2}:\d\d.*")
_RANGE = re.compile(r"\s+(?:-|to|a|até|al|au|bis|through)\s+|\s*[\u2013\u2014]\s*", re.IGNORECASE)
_SERIAL_ZERO = date(1899, 12, 30)
_ORDERS: dict[DateOrder, str] = {"dmy": "day first", "mdy": "month first"}


@lru_cache(maxsize=8192)
def parse_span(text: str, order: str, year: int | None = None) -> Span | None:
    """The days that `text` names: one day, a month or a range. None if it names none."""
    if len(text) > 100:
        return None
    pieces = [_TIME.sub("", piece.strip()) for piece in _RANGE.split(text.strip())]
    spans = [_one(piece, order, year) for piece in pieces]
    first, last = spans[0], spans[-1]
    if len(pieces) == 2 and last and not first:  # "Apr 1 - Apr 7, 2025" and "1 - 7 April 2025"
        first = _one(pieces[0], order, last[0].year) or _one(f"{pieces[0]} {last[0]:%m %Y}", "dmy", None)
    return (first[0], last[1]) if first and last and len(pieces) <= 2 and first[0] <= last[1] else None


def month_of(year: int, month: int) -> Span:
    return date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1])


def lacks_year(text: str) -> bool:
    return not any(parse_span(text, order) for order in _ORDERS) and any(
        parse_span(text, order, 2000) for order in _ORDERS
    )


def looks_like_date(text: str) -> bool:
    return any(parse_span(text, order, 2000) for order in (*_ORDERS, "ymd"))


def choose_orders(
    columns: Mapping[str, Collection[str]],
    year: int | None,
    english: bool,
    usual: DateOrder | None,
    warnings: list[str],
) -> dict[str, DateOrder]:
    """The order of each column, by header: from its own values, else from its neighbours', else by sense.

    `usual` is what the title, or earlier files of this kind, point to.
    A column that reads the same in any order is left out.
    """
    settled: dict[str, DateOrder] = {}
    open_to_both: dict[str, str] = {}
    for header, values in columns.items():
        short = [value for value in values if re.fullmatch(r"\s*\d\d([-/.])\d\d\1\d\d\s*", value)]
        if _consecutive(_days(short, "ymd", None)) and len({value.strip()[-2:] for value in short}) > 2:
            if usual == "ymd":
                settled[header] = usual
                continue
            raise _question(min(short), header, "seems to begin with its year", year, ["ymd", *_ORDERS])
        only: dict[DateOrder, str] = {}
        for value in sorted(values):
            readings = {order: span for order in _ORDERS if (span := parse_span(value, order, year))}
            if len(readings) == 1:
                only.setdefault(next(iter(readings)), value)
            elif len(set(readings.values())) == 2:
                open_to_both.setdefault(header, value)
        if len(only) == 2:
            raise DataError(
                f"column {header!r} has {only['dmy']} with the day first and {only['mdy']} with the month "
                "first. Write its dates one way."
            )
        if only:
            settled[header] = next(iter(only))
    doubtful = [header for header in open_to_both if header not in settled]
    agreed = set(settled.values())
    if doubtful and len(agreed) != 1:
        header = doubtful[0]
        sensible = _by_sense(columns[header], year, english, usual)
        problem = "can be read day first or month first"
        if not sensible:
            raise _question(open_to_both[header], header, problem, year, list(_ORDERS))
        if sensible != usual:
            other = "mdy" if sensible == "dmy" else "dmy"
            warnings.append(
                f"{open_to_both[header]} in column {header!r} {problem}. "
                f"It was read {_ORDERS[sensible]}; if that is wrong, give --date-order {other}."
            )
        agreed = {sensible}
    return settled | {header: min(agreed) for header in doubtful}


def order_within(values: Collection[str], period: Span) -> DateOrder | None:
    """The only order that puts all of `values` inside the period that the report states."""
    days = {order: _days(values, order, None) for order in _ORDERS}
    fitting = [order for order, own in days.items() if own and period[0] <= own[0] and own[-1] <= period[1]]
    return fitting[0] if len(fitting) == 1 else None


def _question(
    value: str, header: str, problem: str, year: int | None, orders: Sequence[str]
) -> ImportQuestion:
    readings = {order: span[0] for order in orders if (span := parse_span(value, order, year))}
    choices = [Choice(f"{day.day} {day:%B %Y}", {"date_order": order}) for order, day in readings.items()]
    return ImportQuestion("", f"{value} in column {header!r} {problem}. Which day is it?", choices)


def _by_sense(
    values: Collection[str], year: int | None, english: bool, usual: DateOrder | None
) -> DateOrder | None:
    """Reports run over consecutive days or months. Failing that, only American English puts the month first."""
    monthly = [order for order in _ORDERS if all(day.day == 1 for day in _days(values, order, year))]
    if ("dmy" in monthly and not english) or any(re.match(r"\s*\d+\.\d+\.", value) for value in values):
        return "dmy"
    running = next((order for order in _ORDERS if _consecutive(_days(values, order, year))), None)
    # The first days of January, read the other way, are the first days of the first months.
    if running and not monthly:
        return running
    return usual if usual in _ORDERS else None if english else "dmy"


def are_month_starts(days: Collection[date]) -> bool:
    months = sorted({12 * day.year + day.month for day in days})
    return len(months) > 1 and all(day.day == 1 for day in days) and months[-1] - months[0] < 2 * len(months)


def _days(values: Collection[str], order: str, year: int | None) -> list[date]:
    return sorted({span[0] for value in values if (span := parse_span(value, order, year))})


def _consecutive(days: Sequence[date]) -> bool:
    return len(days) > 1 and (days[-1] - days[0]).days < 2 * len(days)


def _one(text: str, order: str, year: int | None) -> Span | None:
    try:
        if serial := re.fullmatch(r"([3-6]\d{4})(?:[.,]\d+)?", text):
            day = _SERIAL_ZERO + timedelta(int(serial[1]))
            return day, day
        compact = re.fullmatch(r"(20\d\d)(\d\d)(\d\d)?(?:\.0)?", text)
        words = (
            [part for part in compact.groups() if part] if compact else re.findall(r"\d+|[a-z]+", plain(text))
        )
        numbers = [word for word in words if word.isdecimal()]
        # The last, because "mar." is also Tuesday in French and Spanish.
        months = [month for word in words if word.isalpha() and (month := word_meaning("month", word))]
        if months and len(words) <= 8:
            return _named(int(months[-1]), numbers, year)
        # A weekday may come with the numbers, but not the W of a week or the Q of a quarter.
        if len(numbers) == len(words) or (len(numbers) == 3 and len(words) <= 5):
            return _numeric(numbers, order, year)
    except (ValueError, OverflowError):
        pass
    return None


def _named(month: int, numbers: list[str], year: int | None) -> Span | None:
    match numbers:
        case [first, second]:
            return _span(first, month, second) if len(first) == 4 else _span(second, month, first)
        case [only] if len(only) == 4:
            return _span(only, month, None)
        case [] | [_] if year:
            return _span(str(year), month, numbers[0] if numbers else None)
    return None


def _numeric(numbers: list[str], order: str, year: int | None) -> Span | None:
    match numbers:
        case [first, month, day] if len(first) == 4 or order == "ymd":
            return _span(first, int(month), day)
        case [first, second, last]:
            return _span(last, int(second), first) if order == "dmy" else _span(last, int(first), second)
        case [first, second] if 4 in (len(first), len(second)):
            return _span(first, int(second), None) if len(first) == 4 else _span(second, int(first), None)
        case [_, _] if year:
            return _numeric([*numbers, str(year)], "dmy" if order == "dmy" else "mdy", None)
    return None


def _span(year: str, month: int, day: str | None) -> Span | None:
    full_year = int(year) + (2000 if len(year) == 2 else 0)
    if not 1990 <= full_year <= 2100:
        return None
    if day is None:
        return month_of(full_year, month)
    return date(full_year, month, int(day)), date(full_year, month, int(day))
