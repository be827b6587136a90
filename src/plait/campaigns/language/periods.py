"""Periods as people say them.

Everything is counted back from the as-of date, the last complete day of data, so that day is
"yesterday". "This week" is the week that holds it and "last week" the latest finished one.
"""

import calendar
import re
from collections.abc import Callable
from datetime import date, timedelta

from plait.campaigns.language.vocabulary import NUMBER_WORDS
from plait.campaigns.plan.days import Period, last_days
from plait.errors import PlaitError

ANY_DAY = date(2024, 12, 31)
"""An as-of date for learning only whether a text has a period. It ends a leap year, so any day exists."""


_MONTHS = [
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
]
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_COUNTS = {word: n for n, word in enumerate(NUMBER_WORDS) if n} | {
    "a": 1,
    "couple": 2,
    "few": 3,
    "thirty": 30,
}
_UNIT_DAYS = {"d": 1, "w": 7, "f": 14, "m": 30}
_UNIT_MONTHS = {"m": 1, "q": 3, "y": 12}

MONTH = "(?:" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS) + r"|sept)\b"
_NTH = r"\d{1,2}(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? 20\d\d\b)?"
_COUNT = r"(\d{1,4}|" + "|".join(_COUNTS) + ")"
_DAY = (
    rf"(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?/\d\d?/(?:20)?\d\d|\d\d?\.\d\d?\.20\d\d"
    rf"|(?:the )?{_NTH} (?:of )?{MONTH}{_YEAR}|{MONTH} (?:the )?{_NTH}{_YEAR}"
    rf"|the \d{{1,2}}(?:st|nd|rd|th)\b(?! (?:week|half|one|campaign|order|best|worst))"
    rf"|(?:last )?(?:{'|'.join(_WEEKDAYS)}))"
)
_TO = r" ?(?:-|\u2013|to|through|thru|until|till) ?"


def _months(year: int, month: int, count: int = 1) -> Period:
    """`count` calendar months. `month` may run past either end of the year."""
    first, last = divmod(year * 12 + month - 1, 12), divmod(year * 12 + month + count - 2, 12)
    end = date(last[0], last[1] + 1, calendar.monthrange(last[0], last[1] + 1)[1])
    return Period(date(first[0], first[1] + 1, 1), end)


def _latest(month: int, text: str, as_of: date, count: int = 1) -> Period:
    """The months from `month`, in the year that `text` states or else the latest that has begun."""
    stated = re.search(r"\b20\d\d\b", text)
    return _months(int(stated[0]) if stated else as_of.year - (month > as_of.month), month, count)


def month_number(text: str) -> int | None:
    name = re.search(rf"\b{MONTH}", text)
    return [month[:3] for month in _MONTHS].index(name[0][:3]) + 1 if name else None


def _month(text: str, as_of: date) -> Period | None:
    number = month_number(text)
    return _latest(number, text, as_of) if number else None


def _day(text: str, as_of: date) -> date:
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    if not numbers:
        return as_of - timedelta((as_of.weekday() - _WEEKDAYS.index(text.split()[-1])) % 7)
    if month := _month(text, as_of):
        return month.start.replace(day=numbers[0])
    if len(numbers) == 1:
        return _months(as_of.year, as_of.month - (numbers[0] > as_of.day)).start.replace(day=numbers[0])
    if numbers[0] > 31:
        return date(*numbers)
    first, second, year = numbers[0], numbers[1], numbers[2] % 100 + 2000
    return date(year, second, first) if first > 12 or "." in text else date(year, first, second)


def _current(unit: str, as_of: date) -> Period:
    if unit[0] == "w":
        return last_days(7, as_of + timedelta(6 - as_of.weekday()))
    size = _UNIT_MONTHS[unit[0]]
    return _months(as_of.year, (as_of.month - 1) // size * size + 1, size)


def _finished(unit: str, as_of: date) -> Period:
    return _current(unit, _current(unit, as_of + timedelta(1)).start - timedelta(1))


def _days_of_month(match: re.Match[str], as_of: date) -> Period:
    month = _month(match[0], as_of)
    assert month
    first, last = (int(digits) for digits in re.findall(r"\d+", match[0])[:2])
    return Period(month.start.replace(day=first), month.start.replace(day=last))


def _part_of_month(match: re.Match[str], as_of: date) -> Period:
    month = _month(match[0], as_of) or _current("month", as_of)
    size = 7 if match[2] == "week" else 15
    if match[1] == "last" and size == 7:
        return last_days(7, month.end)
    position = {"first": 0, "1st": 0, "third": 2, "3rd": 2}.get(match[1], 1)
    part = Period(month.start, month.start + timedelta(size - 1)).shifted(position * size)
    return Period(part.start, month.end) if size == 15 and position else part


def _count(word: str | None) -> int:
    return max(1, int(word)) if word and word.isdigit() else _COUNTS.get(word or "a", 1)


def _whole_month(match: re.Match[str], as_of: date) -> Period:
    month = _month(match[0], as_of)
    assert month
    return month


_Reader = Callable[[re.Match[str], date], Period]
# Longer phrases come first: each match is blanked out before the next pattern is tried.
_PHRASES: list[tuple[str, _Reader]] = [
    (rf"(?:between )?({_DAY})(?:{_TO}| and )({_DAY})", lambda m, d: Period(_day(m[1], d), _day(m[2], d))),
    (rf"{MONTH} {_NTH}(?:{_TO}| and ){_NTH}{_YEAR}", _days_of_month),
    (rf"{_NTH}(?:{_TO}| and )(?:the )?{_NTH} (?:of )?{MONTH}{_YEAR}", _days_of_month),
    (
        rf"(first|1st|second|2nd|third|3rd|last) (week|half) (?:of|in) (?:{MONTH}{_YEAR}|th(?:e|is) month)",
        _part_of_month,
    ),
    (rf"(?:week (?:of|commencing|starting|beginning)|w/?c) ({_DAY})",
     lambda m, d: last_days(7, _day(m[1], d) + timedelta(6))),
    (rf"(?:week (?:ending|ended|to)|w/e) ({_DAY})", lambda m, d: last_days(7, _day(m[1], d))),
    (_DAY, lambda m, d: last_days(1, _day(m[0], d))),
    (
        rf"(?:last|past|previous|prior|trailing|l) ?{_COUNT}(?: of)?[ -]?(d|days?|w|wks?|weeks?|months?)",
        lambda m, d: last_days(_count(m[1]) * _UNIT_DAYS[m[2][0]], d),
    ),
    (r"(?:past|the last) (week|month)|(?:last |past )?(fortnight)",
     lambda m, d: last_days(_UNIT_DAYS[(m[1] or m[2])[0]], d)),
    (rf"{_COUNT} days? ago", lambda m, d: last_days(1, d - timedelta(_count(m[1]) - 1))),
    (rf"{_COUNT} weeks? ago", lambda m, d: _finished("week", d).shifted(7 - 7 * _count(m[1]))),
    (r"(?:last|the|this) weekend", lambda m, d: last_days(2, _finished("week", d).end)),
    (r"week[ -](?:on|over)[ -]week|wow|w/w|lately|recently", lambda m, d: last_days(7, d)),
    (r"month[ -](?:on|over)[ -]month|mom", lambda m, d: last_days(28, d)),
    (r"(?:last|previous|prior) (week|wk|month|quarter|year)", lambda m, d: _finished(m[1], d)),
    (r"(?:this|current) (week|wk|month|quarter|year)", lambda m, d: _current(m[1], d)),
    (r"([wmqy])(?:td|(?:eek|onth|uarter|ear)[ -]to[ -]date)", lambda m, d: _current(m[1], d)),
    (r"yesterday|today|last night|last 24 ?(?:h|hrs|hours)", lambda m, d: last_days(1, d)),
    (rf"q([1-4]){_YEAR}", lambda m, d: _latest(int(m[1]) * 3 - 2, m[0], d, 3)),
    # "May" is a month only where the verb cannot stand.
    (rf"(?!may\b(?!\W*$| 20| (?:vs|versus|and|to)\b)){MONTH}{_YEAR}", _whole_month),
    (r"(?:(?<=\bin )|(?<=\bof )|(?<=\bfor )|(?<=since )|(?<=during )|(?<=\bvs ))may", _whole_month),
    (r"(?<=\bin )20\d\d", lambda m, d: _months(int(m[0]), 1, 12)),
]  # fmt: skip
_PATTERNS = [(re.compile(rf"\b(?:{phrase})\b"), read) for phrase, read in _PHRASES]
_DEADLINE = re.compile(r"\b(?:by|before|until|till|next|end of|rest of|last through)(?: the)? $")


def find_periods(text: str, as_of: date) -> tuple[list[Period], str]:
    """The periods in `text`, latest first, and `text` with their words blanked out."""
    found: list[Period] = []
    lowered = "".join(char.lower()[0] for char in text)
    for pattern, read in _PATTERNS:
        for match in list(pattern.finditer(lowered)):
            before, gap = lowered[: match.start()], " " * len(match[0])
            lowered = before + gap + lowered[match.end() :]
            text = text[: match.start()] + gap + text[match.end() :]
            if _DEADLINE.search(before):
                continue
            try:
                period = read(match, as_of)
            except (ValueError, OverflowError):
                raise PlaitError(f"'{match[0]}' is not a date. Write it as 2025-04-15.") from None
            period = Period(*sorted((period.start, period.end)))
            if before.endswith("since "):
                period = Period(period.start, max(as_of, period.start))
            # On the last day of a month "this month" and "last month" are the same days.
            if period in found:
                is_month = period == _current("month", period.end)
                period = _finished("month", period.start) if is_month else period.previous()
            found.append(period)
    return sorted(found, reverse=True), text
