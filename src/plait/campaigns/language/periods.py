"""The phrases that name a run of days. How they join ("since", "except", "vs") is for `rules/days.py`.

Everything is counted back from the as-of date, the last complete day of data, so that day is "yesterday".
"This week" is the week that holds it and "last week" the latest finished one. A phrase is only recognised
here: its days are worked out later, once it is known whose data the question is about.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache, partial

from plait.campaigns.language.numbers import NUMBER_WORDS
from plait.campaigns.plan.days import (
    NO_YEAR,
    UNIT_MONTHS,
    Period,
    current,
    last_days,
    months,
    preceding,
    weekday_of,
)


@dataclass(frozen=True, slots=True)
class Calendar:
    first_day: date
    as_of: date
    anchor: Period | None = None
    """What "the week before" is before."""
    ahead: bool = False
    """The question looks forward, so a date without a year is the next one."""


class VagueDaysError(Exception):
    """The phrase names days, and people differ on which: "early March"."""


Dating = Callable[[Calendar], Period]
_Reader = Callable[[re.Match[str], Calendar], Period]


_MONTHS = [
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
]
_WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
_COUNTS = NUMBER_WORDS | {"a couple of": 2, "couple of": 2, "couple": 2, "a": 1}
_PLACES = {
    "first": 1,
    "1st": 1,
    "opening": 1,
    "second": 2,
    "2nd": 2,
    "third": 3,
    "3rd": 3,
    "fourth": 4,
    "4th": 4,
}
_BARELY_BEGUN = 2
_UNIT_DAYS = {"d": 1, "w": 7, "f": 14, "m": 30}

_MONTH = "(?:" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS) + r"|sept)\b"
_WEEKDAY = (
    r"(?:mon(?:day)?|tue(?:s|sday)?|wed(?:nesday)?|thu(?:rs?|rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?)\b"
)
_NTH = r"\d{1,2}(?:st|nd|rd|th)?\b(?![%+]|[.,]\d{1,3}\b)"
_YEAR = r"(?:,? (?:of )?20\d\d\b| ?'\d\d\b)?"
_COUNT = r"(\d{1,4}|" + "|".join(_COUNTS) + ")"
_UNIT = r"(d|days?|w|wks?|weeks?|months?)"
_ANY_UNIT = "days?|weeks?|months?|period|quarter|year"
_PLACE = "(" + "|".join(_PLACES) + "|last|final|latter)"
_OF = rf"(?: (?:of|in) ({_MONTH}{_YEAR}|(?:the|this|last) month|(?:the )?(?:flight|campaign|data|period|report)))?"
_DAY = (
    rf"(?:{_WEEKDAY},? )?(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?/\d\d?(?:/(?:20)?\d\d)?|\d\d?[.-]\d\d?[.-]20\d\d"
    rf"|(?:the )?{_NTH}[ -]?(?:of )?{_MONTH}{_YEAR}|{_MONTH}\.? (?:the )?{_NTH}{_YEAR}"
    r"|(?:the )?\d{1,2}(?:st|nd|rd|th)\b(?! (?:week|half|day|one|campaign|order|best|worst|party|\w+est|most))"
    r"(?! (?:and|or|&) \w+ (?:best|worst|\w+est|most)))"
)
# The month and the day; or with a day of the week, the first such day from then on.
_HOLIDAYS = {
    "christmas day": (12, 25, None),
    "christmas eve": (12, 24, None),
    "boxing day": (12, 26, None),
    "new year'?s day": (1, 1, None),
    "new year'?s eve": (12, 31, None),
    "valentine'?s day": (2, 14, None),
    "halloween": (10, 31, None),
    "black friday": (11, 23, 4),
    "cyber monday": (11, 26, 0),
}
_HOLIDAY = "(?:" + "|".join(_HOLIDAYS) + ")"
_DASH = r" ?- ?"
# In "by week before May" the week is a column, and no period.
_NO_BREAKDOWN = r"(?!(?:(?<=\bby )|(?<=\bper )|(?<=\beach ))(?:day|week|month) )"


def _nearest(in_year: Callable[[int], Period], text: str, known: Calendar) -> Period:
    """In the year that `text` states, or else the year that is closest to the data, and the latest such."""
    if known.as_of.year == NO_YEAR:
        return in_year(NO_YEAR)
    if stated := re.search(r"(?:\b20|')(\d\d)\b(?!.*\d)", text):
        return in_year(2000 + int(stated[1]))
    choices = []
    for year in range(known.as_of.year + 1, known.as_of.year - 4, -1):
        try:
            choices.append(in_year(year))
        except ValueError:  # February 29 is in some years only.
            continue
    if not choices:
        raise ValueError(text)
    if known.ahead:
        return min(choices, key=lambda period: (period.end < known.as_of, abs(period.end - known.as_of)))
    return min(choices, key=lambda p: max(p.start - known.as_of, known.first_day - p.end, timedelta(0)))


def _month_number(text: str) -> int | None:
    name = re.search(rf"(?<![a-z]){_MONTH}", text)
    return [month[:3] for month in _MONTHS].index(name[0][:3]) + 1 if name else None


def _month(text: str, known: Calendar) -> Period:
    return _nearest(partial(months, month=_month_number(text) or 0), text, known)


def _one_day(year: int, month: int, day: int) -> Period:
    return last_days(1, date(year, month, day))


def _day(text: str, known: Calendar) -> Period:
    numbers = [int(digits) for digits in re.findall(r"\d+", text)]
    if month := _month_number(text):
        return _nearest(partial(_one_day, month=month, day=numbers[0]), text, known)
    if len(numbers) == 1:
        if known.anchor:
            return last_days(1, known.anchor.end.replace(day=numbers[0]))
        today = known.as_of
        shift = (numbers[0] < today.day) if known.ahead else -(numbers[0] > today.day)
        return last_days(1, months(today.year, today.month + shift).start.replace(day=numbers[0]))
    if numbers[0] > 31:
        return _one_day(*numbers)
    month, day = numbers[:2]
    if month > 12 or "." in text:
        month, day = day, month
    if len(numbers) == 3:
        return _one_day(numbers[2] % 100 + 2000, month, day)
    return _nearest(partial(_one_day, month=month, day=day), "", known)


def _weekday(match: re.Match[str], known: Calendar) -> Period:
    wanted, today = _WEEKDAYS.index(match[2][:3]), weekday_of(known.as_of)
    if known.ahead and not match[1]:
        return last_days(1, known.as_of + timedelta((wanted - today - 1) % 7 + 1))
    return last_days(1, known.as_of - timedelta((today - wanted) % 7))


def _nth_weekday(match: re.Match[str], known: Calendar) -> Period:
    place, wanted = _PLACES.get(match[1] or match[4], 0), _WEEKDAYS.index((match[2] or match[5])[:3])
    days = [day for day in _whole(match[3], known).dates() if weekday_of(day) == wanted]
    if len(days) < max(place, 1):
        raise ValueError(match[0])
    return last_days(1, days[place - 1])


def _holiday(match: re.Match[str], known: Calendar) -> Period:
    month, day, weekday = next(value for name, value in _HOLIDAYS.items() if re.fullmatch(name, match[1]))

    def in_year(year: int) -> Period:
        first = date(year, month, day)
        return last_days(
            1, first if weekday is None else first + timedelta((weekday - weekday_of(first)) % 7)
        )

    return _nearest(in_year, match[0], known)


def is_a_holiday(folded: str) -> bool:
    """Campaigns are named after these, and then the name is what is meant."""
    return re.fullmatch(_HOLIDAY + _YEAR, folded) is not None


def _starting(match: re.Match[str], known: Calendar) -> Period:
    size = _length(match[1], match[2])
    return last_days(size, (known.anchor.start if known.anchor else known.as_of) + timedelta(size - 1))


def _finished(unit: str, as_of: date, back: int = 1) -> Period:
    period = current(unit, as_of + timedelta(1))
    for _ in range(back):
        period = current(unit, period.start - timedelta(1))
    return period


def _count(word: str | None) -> int:
    return max(1, int(word)) if word and word.isdigit() else _COUNTS.get(word or "a", 1)


def _length(count: str | None, unit: str) -> int:
    return _count(count) * _UNIT_DAYS[unit[0]]


def _days_of_month(match: re.Match[str], known: Calendar) -> Period:
    month = _month(match[0], known)
    first, last = (int(digits) for digits in re.findall(r"\d+", match[0])[:2])
    return Period(month.start.replace(day=first), month.start.replace(day=last))


def _whole(text: str | None, known: Calendar) -> Period:
    """What "of April" or "of the flight" names, or else all of the data."""
    if text and _month_number(text):
        return _month(text, known)
    if text and "month" in text:
        return _finished("month", known.as_of) if "last" in text else current("month", known.as_of)
    return known.anchor if known.anchor and not text else Period(known.first_day, known.as_of)


def _part(match: re.Match[str], known: Calendar) -> Period:
    place, whole = _PLACES.get(match[1]), _whole(match[4], known)
    if match[3] == "half":
        size = 15 if whole == current("month", whole.start) else whole.days // 2
        middle = whole.start + timedelta(size)
        return Period(whole.start, middle - timedelta(1)) if place == 1 else Period(middle, whole.end)
    if match[3][0] == "m" and not match[2]:
        return (
            months(whole.start.year, whole.start.month + place - 1) if place else current("month", whole.end)
        )
    size = _length(match[2], match[3])
    return last_days(size, whole.start + timedelta(place * size - 1) if place else whole.end)


def _numbered_week(match: re.Match[str], known: Calendar) -> Period:
    return last_days(7, _whole(match[2], known).start + timedelta(7 * _count(match[1]) - 1))


def _last_whole(match: re.Match[str], known: Calendar) -> Period:
    """ "The last two full weeks" leave out the one that is under way."""
    return Period(
        _finished(match[2], known.as_of, _count(match[1])).start, _finished(match[2], known.as_of).end
    )


def _vague(match: re.Match[str], known: Calendar) -> Period:
    raise VagueDaysError


def _the_current(match: re.Match[str], known: Calendar) -> Period:
    """On a Monday, "for the week" may as well be the one that has just ended."""
    period, everything = current(match[1], known.as_of), Period(known.first_day, known.as_of)
    if everything.days == period.days:  # The report is of one week or month, whichever day it starts on.
        return everything
    if (known.as_of - period.start).days < _BARELY_BEGUN and known.first_day < period.start:
        raise VagueDaysError
    return period


def _last(match: re.Match[str], known: Calendar) -> Period:
    if match[2][0] == "m" and known.as_of == current("month", known.as_of).end:
        return months(known.as_of.year, known.as_of.month - _count(match[1]) + 1, _count(match[1]))
    return last_days(_length(match[1], match[2]), known.as_of)


def _before(count: str | None, unit: str, known: Calendar) -> Period:
    """ "The week before": the same days a week earlier, or before a single day, the 7 that lead up to it."""
    if unit[0] == "p":
        return preceding(known.anchor or last_days(7, known.as_of))
    if known.anchor is None:
        if count or unit[0] == "d":
            size = _length(count, unit)
            return last_days(size, known.as_of - timedelta(size))
        return _finished(unit, known.as_of, back=2)
    start = known.anchor.start
    if count == "a" and unit[0] == "w":
        return known.anchor.shifted(-7)
    if not count and unit[0] in "mqy":
        return current(unit, current(unit, start).start - timedelta(1))
    return last_days(_length(count, unit), start - timedelta(1))


def _previous(match: re.Match[str], known: Calendar) -> Period:
    if known.anchor or (match[2][0] in "pd" and not match[1]):
        return _before(match[1], match[2], known)
    return _last(match, known) if match[1] else _finished(match[2], known.as_of)


def _after(match: re.Match[str], known: Calendar) -> Period:
    end = known.anchor.end if known.anchor else known.as_of
    if not match[1] and match[2][0] == "m":
        return current("month", current("month", end).end + timedelta(1))
    size = _length(match[1], match[2])
    return last_days(size, end + timedelta(size))


def _later(match: re.Match[str], known: Calendar) -> Period:
    if known.anchor is None:
        raise VagueDaysError
    return known.anchor.shifted(_length(match[1], match[2]))


def _same_days(match: re.Match[str], known: Calendar) -> Period:
    is_one_day = re.search(r"day\b", match[0]) is not None
    anchor = known.anchor or current("day" if is_one_day else match[1], known.as_of)
    anchor = Period(anchor.start, max(anchor.start, min(anchor.end, known.as_of)))
    if match[1][0] == "w":
        return anchor.shifted(-7)

    def earlier(day: date) -> date:
        month = months(day.year, day.month - UNIT_MONTHS[match[1][0]])
        return month.start.replace(day=min(day.day, month.end.day))

    return Period(earlier(anchor.start), earlier(anchor.end))


def _ago(match: re.Match[str], known: Calendar) -> Period:
    if match[2][0] == "d":
        return last_days(1, known.as_of - timedelta(_count(match[1]) - 1))
    if match[2][0] == "w" and known.anchor and known.anchor.days == 1:
        return known.anchor.shifted(-7 * _count(match[1]))
    return _finished(match[2], known.as_of, _count(match[1]))


def _weekend(match: re.Match[str], known: Calendar) -> Period:
    sunday = current("week", known.as_of + timedelta(2)).start - timedelta(1)
    return last_days(2, sunday)


def _rest_of(match: re.Match[str], known: Calendar) -> Period:
    whole = _month(match[0], known) if _month_number(match[0]) else current(match[1] or "month", known.as_of)
    return Period(whole.start if whole.end <= known.as_of else known.as_of + timedelta(1), whole.end)


def _next(match: re.Match[str], known: Calendar) -> Period:
    return _after(match, replace(known, anchor=None))


# The kind says how a phrase combines: an `anchored` one leans on another period, and a `future` one is no data.
_PHRASES: list[tuple[str, str, _Reader]] = [
    ("span", rf"{_MONTH}\.? {_NTH}{_DASH}{_NTH}{_YEAR}(?! {_MONTH})", _days_of_month),
    ("span", rf"{_NTH}{_DASH}{_NTH} (?:of )?{_MONTH}{_YEAR}", _days_of_month),
    ("anchored", rf"{_NO_BREAKDOWN}(?:the )?{_COUNT}?[ -]?({_ANY_UNIT}) (?:before|prior|earlier|leading up)"
     r"(?: to)?(?: that| it| then)?",
     lambda m, c: _before(m[1], m[2], c)),
    ("anchored", rf"(?:the )?(?:previous|prior|preceding) ?{_COUNT}?[ -]?({_ANY_UNIT})",
     _previous),
    ("anchored", r"last(?:'s)?(?=\W*$)(?<!to last)|(?<=compare to )last(?=\W*$)|(?<=compared to )last(?=\W*$)",
     lambda m, c: _before(None, "period", c)),
    ("anchored", r"the one before(?: that| it)?|before that|previously", lambda m, c: _before(None, "period", c)),
    ("anchored", rf"the {_COUNT}? ?(days?|weeks?|months?) (?:after|following)(?: that| it)?", _after),
    ("anchored", rf"(?:the )?{_COUNT} (days|weeks) (?:up to|to|ending|ended|through)(?: on)?(?= {_DAY})",
     lambda m, c: last_days(_length(m[1], m[2]), c.anchor.end if c.anchor else c.as_of)),
    ("anchored", rf"(?:the )?{_COUNT} (days|weeks) (?:from|starting|beginning)(?: on| from)?(?= {_DAY})", _starting),
    # Only as a follow-up: in "if it ends a week later" it is a length.
    ("anchored", rf"(?:^|(?<=^and )|(?<=about )){_COUNT} (days?|weeks?) (?:later|on(?=\W*$))", _later),
    ("anchored", rf"(?:the |^|(?<=^and ))following {_COUNT}? ?(days?|weeks?|months?)", _after),
    ("anchored", r"(?:the )?same (?:days?|weekday|period|time|point|dates) (?:of |in )?"
     r"(?:last|the previous|the prior|a|the) (week|month|year)(?: before| ago| earlier)?", _same_days),
    ("anchored", r"(?:at )?this (?:time|point) (?:last|a) (week|month|year)(?: ago)?", _vague),
    ("anchored", rf"{_COUNT} (days?|weeks?|months?) ago", _ago),
    ("anchored", r"the (?:previous weekend|weekend before(?: that)?)",
     lambda m, c: (c.anchor or _weekend(m, c)).shifted(-7)),
    ("span", r"(?:the )?(week|month) before last", lambda m, c: _finished(m[1], c.as_of, 2)),
    ("day", r"(?:the )?day before yesterday", lambda m, c: last_days(1, c.as_of - timedelta(1))),
    ("span", rf"(?:the )?(?:last|past|previous) {_COUNT} (?:full|complete|whole|calendar) (week|month)s", _last_whole),
    ("span", rf"(?:early|earlier|mid|late|later|(?:the )?middle of)[ -](?:in |on in )?"
     rf"(?:{_MONTH}(?!\.? {_NTH})|(?:this|last|the) (?:week|month|year))", _vague),
    ("span", rf"(?:either side of|around the time of) {_DAY}", _vague),
    ("rolling", rf"(?:the )?(?:(?:last|past|trailing|latest|most recent|final) |l)"
     rf"{_COUNT}[ -]?(?:full |complete )?{_UNIT}",
     _last),
    ("rolling", r"(?:the )?(?:past|trailing|latest|most recent)() (week|month)", _last),
    ("rolling", r"the (?:last|final)() (week|month)", _last),
    ("rolling", r"(?:the )?(?:last |past )?()(fortnight)", _last),
    ("rolling", r"(\d{1,3})(d)", _last),
    ("rolling", r"lately|recently", lambda m, c: last_days(7, c.as_of)),
    ("span", rf"(?:the )?{_PLACE} (?:{_COUNT} )?(days?|weeks?|fortnight|months?|half){_OF}"
     r"(?<!last week)(?<!last month)", _part),
    ("span", rf"(?:week|wk) ?([1-5]|one|two|three|four){_OF}", _numbered_week),
    ("span", rf"(?:the )?(?:week (?:of|commencing|starting|beginning)(?: on)?|w/?c) ({_DAY})",
     lambda m, c: last_days(7, _day(m[1], c).start + timedelta(6))),
    ("span", rf"(?:the )?(?:week (?:ending|ended)(?: on)?|w/e) ({_DAY})", lambda m, c: last_days(7, _day(m[1], c).end)),
    ("day", _DAY, lambda m, c: _day(m[0], c)),
    ("day", rf"(?:the )?{_PLACE} ({_WEEKDAY})(?= (?:of|in) ){_OF}"
     rf"|the (first|second|third|fourth) ({_WEEKDAY})", _nth_weekday),
    ("day", rf"({_HOLIDAY}){_YEAR}", _holiday),
    ("weekday", rf"(?:(last|this past) |this |next )?({_WEEKDAY})", _weekday),
    ("weekend", r"(?:last|the|this|this past|the last|the past) weekend", _weekend),
    ("step", r"week[ -](?:on|over)[ -]week|wk on wk|wow|w/w", lambda m, c: last_days(7, c.as_of)),
    ("step", r"month[ -](?:on|over)[ -]month|mom|m/m", lambda m, c: current("month", c.as_of)),
    ("step", r"day[ -](?:on|over)[ -]day|dod|overnight", lambda m, c: last_days(1, c.as_of)),
    ("step", r"year[ -](?:on|over)[ -]year|yoy", lambda m, c: current("year", c.as_of)),
    ("span", r"(?:the )?last (?:full |complete |calendar )(week|month)|last (week|wk|month|quarter|year)",
     lambda m, c: _finished(m[1] or m[2], c.as_of)),
    ("current", r"(?:this|(?:the )?current) (week|wk|month|quarter|year)", lambda m, c: current(m[1], c.as_of)),
    ("current", r"(?:for|in|during(?! the week)|over) the (week|month|quarter|year)"
     r"(?! (?:of|before|after|prior|end|start|comm|begin|(?:we|that|when|with|where|in which)\b|to (?!date)))",
     _the_current),
    ("current", r"([wmqy])(?:td|(?:eek|onth|uarter|ear)[ -]to[ -]date)", lambda m, c: current(m[1], c.as_of)),
    ("day", r"yesterday|y'?day|yest|today(?!'s (?:cp|rate|pace|roas))|last night"
     r"|(?:the )?(?:latest|most recent) day|last 24 ?(?:h|hrs|hours)",
     lambda m, c: last_days(1, c.as_of)),
    ("day", r"(?:the )?(?:start|beginning) of (the month|" + _MONTH + _YEAR + ")",
     lambda m, c: last_days(1, _whole(m[1], c).start)),
    ("day", r"(?:the )?(?:start|beginning) of (20\d\d)", lambda m, c: last_days(1, date(int(m[1]), 1, 1))),
    ("day", r"(?:the )?(?:start|beginning) of (?:the|this) (week|quarter|year)",
     lambda m, c: last_days(1, current(m[1], c.as_of).start)),
    ("future", rf"(?:the )?(?:next|coming) (?:{_COUNT} ?)?{_UNIT}", _next),
    ("future", r"tomorrow", lambda m, c: last_days(1, c.as_of + timedelta(1))),
    ("ending", r"(?:at )?(?:the )?(?:end|rest|remainder) of "
     rf"(?:(?:the |this )?(week|month|quarter|year)|{_MONTH}{_YEAR})", _rest_of),
    ("ending", r"(month|quarter|year)[ -]?end|eom", _rest_of),
    ("span", rf"(?:the )?(first|second|third|fourth|1st|2nd|3rd|4th) quarter{_YEAR}",
     lambda m, c: _nearest(partial(months, month=_PLACES[m[1]] * 3 - 2, count=3), m[0], c)),
    ("span", rf"q([1-4]){_YEAR}", lambda m, c: _nearest(partial(months, month=int(m[1]) * 3 - 2, count=3), m[0], c)),
    ("span", rf"h([12]){_YEAR}", lambda m, c: _nearest(partial(months, month=int(m[1]) * 6 - 5, count=6), m[0], c)),
    # "May" is a month wherever the verb cannot stand.
    ("month", rf"(?:the month of )?(?<!\bwe )(?<!\bi )(?<!\bit )(?!may (?:i|we|be|have)\b){_MONTH}{_YEAR}",
     lambda m, c: _month(m[0], c)),
    ("span", r"(?:in|for|during) (20\d\d)", lambda m, c: months(int(m[1]), 1, 12)),
    ("span", r"(?:(?<=20\d\d vs )|(?<=20\d\d and )|(?<=20\d\d versus )|(?<=since ))(20\d\d)",
     lambda m, c: months(int(m[1]), 1, 12)),
]  # fmt: skip


@cache
def _patterns() -> list[tuple[str, re.Pattern[str], _Reader]]:
    return [(kind, re.compile(rf"(?:{phrase})(?![^\W_])"), read) for kind, phrase, read in _PHRASES]


def period_at(folded: str, at: int) -> tuple[int, str, Dating] | None:
    """The longest phrase that starts at offset `at`: where it ends, its kind, and how to get its days."""
    found = [
        (match, kind, read) for kind, pattern, read in _patterns() if (match := pattern.match(folded, at))
    ]
    if not found:
        return None
    match, kind, read = max(found, key=lambda each: each[0].end())
    return match.end(), kind, partial(read, match)
