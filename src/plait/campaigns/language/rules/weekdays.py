"""A bare weekday beside a period is a day of that period: "Tuesday last week", "August, except Tuesday"."""

from dataclasses import replace

from plait.campaigns.language.draft import Reading
from plait.campaigns.language.periods import Calendar, Dating, VagueDaysError
from plait.campaigns.language.tokens import Sentence, Token
from plait.campaigns.plan.days import UNIT_DAYS, NoYearError, Period, last_days

_KINDS_OF_PERIOD = ("span", "current", "rolling", "month")
_SET_APART = ("VS", "THAN", "COMPARE", "CMP", "MOVE", "TO", "SHARE")


def read_weekdays_of_a_period(reading: Reading, calendar: Calendar) -> None:
    sentence = reading.sentence
    dated = [token for token in sentence.tokens if token.tag == "PERIOD"]
    days = [token for token in dated if token.value == "weekday" and " " not in sentence.said(token)]
    others = [token for token in dated if token not in days]
    if not days or len(others) != 1 or not _are_its_days(sentence, others[0], days):
        return
    (period,) = others
    try:
        weekdays = [_days(day, calendar).start.weekday() for day in days]
        length = _days(period, calendar).days
    except (NoYearError, VagueDaysError, ValueError, OverflowError):
        return  # The period is refused when its own days are worked out.
    are_left_out = sentence.has("NOT IN? PERIOD:weekday")
    if length == UNIT_DAYS["week"]:
        for day, weekday in zip(days, weekdays, strict=True):
            sentence.reread(day, replace(day, dating=_weekday_in(period, weekday)))
        bound = sentence.find("(word=FROM | BOUND) PERIOD:weekday") if len(days) == 1 else None
        if bound and bound["word"].tag == "FROM":
            sentence.reread(bound["word"], replace(bound["word"], tag="BOUND", value="since"))
        elif not (bound or are_left_out or sentence.has("SHARE")):
            sentence.drop(period)  # The days now say all that it did.
    elif length > UNIT_DAYS["week"] and are_left_out:
        for day, weekday in zip(days, weekdays, strict=True):
            sentence.reread(day, replace(day, tag="DAYS", value=str(weekday), dating=None))


def _are_its_days(sentence: Sentence, period: Token, days: list[Token]) -> bool:
    """Not so in "Monday vs last week", nor in "since last week until Monday"."""
    nearest = min(days, key=lambda day: abs(day.start - period.start))
    between = sentence.between(*sorted((period, nearest), key=lambda token: token.start))
    is_set_apart = any(t.tag in _SET_APART or (t.tag == "AND" and t.value != "comma") for t in between)
    is_an_end = sentence.has(f"BOUND PERIOD:{period.value} | FROM PERIOD:{period.value} BOUND")
    return period.value in _KINDS_OF_PERIOD and not (is_set_apart or is_an_end)


def _days(token: Token, calendar: Calendar) -> Period:
    assert token.dating
    return token.dating(calendar)


def _weekday_in(week: Token, weekday: int) -> Dating:
    def dating(calendar: Calendar) -> Period:
        return last_days(1, next(day for day in _days(week, calendar).dates() if day.weekday() == weekday))

    return dating
