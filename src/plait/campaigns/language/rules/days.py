"""Which days each period of an ask stands for, going by the data's calendar and the periods beside it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from plait.campaigns.language.draft import Reading
from plait.campaigns.language.periods import Calendar, Dating, VagueDaysError, period_at
from plait.campaigns.language.rules.weekdays import read_weekdays_of_a_period
from plait.campaigns.language.tokens import Token
from plait.campaigns.plan.days import (
    UNIT_DAYS,
    NoYearError,
    Period,
    When,
    current,
    last_days,
    months,
    preceding,
)

_BARE_DAY = re.compile(r"(?:the )?(\d\d?)(?:st|nd|rd|th)", re.IGNORECASE)
_OF_ITS_OWN_RUN = re.compile(r"(?:its|their) (?:first|second|opening|final|last (?:day|week|month))", re.I)
_GOING_BY = re.compile(r"\b(?:at|using|based on|going by)(?: the| our)? $")
_PART_OF_A_MONTH = re.compile(
    r"(?:the )?(?:(?:first|second|third|latter) (?:\w+ )?(?:half|week|days?)|week [1-5])", re.IGNORECASE
)
WHICH_DAYS = "I cannot tell which days {} means. Give the first and the last."
_NO_DATES = (
    "{} cannot be applied: the data has no date column. Ask without a period, or export the report by day."
)


class Days:
    """Puts a SPAN token, whose days it knows, in the place of each period of one ask."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.sentence = reading, reading.sentence
        named = [mention.filter for mention in reading.mentions]
        inherited = (
            reading.earlier.filters if reading.earlier and reading.had("AND", "AGAIN", "PRONOUN") else []
        )
        # Listed names may be of different accounts, and then no one account holds them all.
        accounts = (
            reading.catalogue.accounts_for(named or inherited or reading.within) or reading.catalogue.accounts
        )
        self.covered = reading.catalogue.days_of(accounts)
        self.whens: dict[int, When] = {}
        """The days of each SPAN token, by where it starts."""

    def read(self) -> None:
        self._read_durations()
        dated = [token for token in self.sentence.tokens if token.tag in ("PERIOD", "DAYS")]
        if self.covered is None:
            for token in dated:
                self.reading.refuse(_NO_DATES, token)
            return
        as_of = min(self.reading.as_of or self.covered.end, self.covered.end)
        ahead = self.reading.had("EXTEND")
        self.calendar = Calendar(self.covered.start, as_of, ahead=ahead)
        self._read_as_of()
        self._read_the_next_of_the_past()
        read_weekdays_of_a_period(self.reading, self.calendar)
        self._read_bare_days()
        self._read_days_without_a_month()
        self._resolve()

    def _read_durations(self) -> None:
        sentence = self.sentence
        for found in sentence.each("(count=NUMBER:) (EXTRA | MORE:highest)? (unit=UNIT)"):
            position = sentence.tokens.index(found["count"])
            before = sentence.tokens[position - 1] if position else None
            days = round(found["count"].number * UNIT_DAYS[found["unit"].value])
            if (before and (before.tag == "END" or before.value == "which")) or not 0 < days < 10_000:
                continue
            is_over = before is not None and sentence.said(before).lower() in ("over", "within")
            looks_back = (
                not self.reading.had("EXTEND", "IF", "WOULD", "EXTRA", "LEFT", "NEED")
                and len(found.tokens) == 2
            )
            if looks_back and (is_over or before is None or before.tag != "CMP"):
                token = Token(
                    "PERIOD", "rolling", found["count"].start, found["unit"].end, dating=_counting_back(days)
                )
                sentence.put(token, [*found.tokens, *([before] if before and is_over else [])])
            else:
                sentence.merge(
                    [*found.tokens, *([before] if before and is_over else [])], "DURATION", number=days
                )
        for found in sentence.each("(over=CMP:>/<=) (PERIOD | DAYS | ALLTIME | FINISH)"):
            over = found["over"]
            if sentence.said(over).lower() not in ("over", "within"):
                continue
            if any(token.tag == "PERIOD" and token.start < over.start for token in sentence.tokens):
                sentence.drop(over)  # "May over April" still compares.
            else:
                sentence.reread(over, replace(over, tag="IN", value=""))

    def _read_as_of(self) -> None:
        found = self.sentence.find("BOUND:asof (day=PERIOD)")
        if found and (period := self._days_of(found["day"], self.calendar)):
            self.sentence.drop(*found.tokens)
            self.reading.as_of = period.end
            self.calendar = replace(self.calendar, as_of=min(period.end, self.calendar.as_of))

    def _read_the_next_of_the_past(self) -> None:
        """After a question about May 5, "and the next day?" is May 6, and no forecast."""
        reading, found = self.reading, self.sentence.find("PERIOD:future")
        if not found or not reading.earlier or reading.earlier.scenario or reading.had("WOULD", "IF", "NEED"):
            return
        (token,), anchor = found.tokens, self._earlier_period()
        said = self.sentence.said(token).lower()
        if not anchor or not said.startswith(("the next", "next day")):
            return
        following = period_at("the following" + said.partition("next")[2], 0)
        if following and following[2](replace(self.calendar, anchor=anchor)).end <= self.calendar.as_of:
            self.sentence.reread(token, replace(token, value="anchored", dating=following[2]))

    def _read_bare_days(self) -> None:
        """The 13 of "Aug 12 and 13" is a day too."""
        sentence, joins = self.sentence, "(AND:/or/comma | TO | VS | BOUND:until | IN:)"
        for pattern in (
            f"(day=PERIOD:day) {joins}+ (number=NUMBER:) (next=.)?",
            f"(number=NUMBER:) {joins}+ (day=PERIOD:day)",
        ):
            after = -1
            while found := sentence.find(pattern, after):
                number, following = found["number"], found.get("next")
                position = sentence.tokens.index(number)
                is_amount = (
                    following and following.tag in ("METRIC", "END", "COLUMN", "ORMORE", "RATE")
                ) or (position and sentence.tokens[position - 1].tag in ("CMP", "END"))
                is_joined = all(
                    t.tag != "IN" or sentence.said(t).lower().startswith("thr")
                    for t in found.tokens[1:-1]
                    if t is not following
                )
                if is_amount or not is_joined or number.number not in range(1, 32):
                    after = found.tokens[0].start
                    continue
                sentence.put(_day_beside(number, found["day"]), [number])

    def _read_days_without_a_month(self) -> None:
        """In "the 3rd to the 9th of March" both are in March. In "will it by the 25th?" that day is still to come."""
        sentence = self.sentence
        for found in sentence.each("(BY: | BOUND:until/before) (day=PERIOD:weekday)"):
            if self.reading.had("WOULD:future", "NEED"):
                sentence.put(_day_to_come(found["day"]), [found["day"]])
        joins = "(AND | TO | VS | BOUND:until | IN:)+"
        for found in sentence.each(
            f"(lead=BY: | BOUND:until/before)? (day=PERIOD:day) ({joins} (next=PERIOD:day))?"
        ):
            day, following = found["day"], found.get("next")
            if day not in sentence.tokens or not (bare := _BARE_DAY.fullmatch(sentence.said(day))):
                continue
            if following and not _BARE_DAY.fullmatch(sentence.said(following)):
                sentence.put(_day_up_to(replace(day, number=int(bare[1])), following), [day])
            elif found.get("lead") and self.reading.had("WOULD:future", "NEED"):
                sentence.put(_day_to_come(day), [day])

    def _days_of(self, token: Token, calendar: Calendar) -> Period | None:
        assert token.dating
        try:
            period = token.dating(calendar)
        except NoYearError:
            self.reading.refuse(
                "{} cannot be applied: the data's dates have no year, so no days of the week.", token
            )
        except VagueDaysError:
            self.reading.refuse(WHICH_DAYS, token)
        except (ValueError, OverflowError):
            self.reading.refuse("{} is not a date. Write it as 2025-04-15.", token)
        else:
            return Period(*sorted((period.start, period.end)))
        return None

    def put(self, tokens: Sequence[Token], when: When, kind: str = "span") -> None:
        self.whens[self.sentence.merge(list(tokens), "SPAN", kind).start] = when

    def _resolve(self) -> None:
        """Give each period its days. One like "the week before" leans on the period beside it, or asked before."""
        sentence = self.sentence
        for found in sentence.each("(leaning=PERIOD:anchored) (own=PERIOD)"):
            own = self._days_of(found["own"], self.calendar)
            if own and (period := self._days_of(found["leaning"], replace(self.calendar, anchor=own))):
                self.put(found.tokens, When(period.start, period.end))
        for found in sentence.each("(leaning=PERIOD:anchored) (next=.)"):
            # "The week before the launch" counts from a day that is not given.
            is_open = (
                sentence.said(found["leaning"]).lower().endswith(("before", "after", "following", " to"))
            )
            if is_open and re.match(r" (?:the|our|we) ", sentence.text[found["leaning"].end :].lower()):
                self.reading.refuse(WHICH_DAYS, *found.tokens)
        for found in sentence.each("(whose=PRONOUN) (part=PERIOD:span/rolling)"):
            # "Its first week" counts from the item's own start, and not from that of the data.
            if _OF_ITS_OWN_RUN.match(sentence.said(*found.tokens)):
                self.reading.refuse(WHICH_DAYS, *found.tokens)
        tokens = [token for token in sentence.tokens if token.tag == "PERIOD"]
        anchor, seen = None, list[Period]()
        month = self._month_of_its_parts(tokens)
        for token in sorted(tokens, key=lambda token: token.value == "anchored"):
            leaned_on = anchor if token.value in ("anchored", "day") else None
            if token.value == "anchored" and not anchor:
                leaned_on = self._earlier_period()
            if token.value == "day" and leaned_on and leaned_on.days > 31:
                leaned_on = None
            if _PART_OF_A_MONTH.fullmatch(sentence.said(token)):
                leaned_on = month
            period = self._days_of(token, replace(self.calendar, anchor=leaned_on))
            if period is None:
                continue
            if self._gives_the_rates(token) and period.start <= self.calendar.as_of < period.end:
                self.put([token], When(period.start, self.calendar.as_of), token.value)
                continue
            names = [sentence.said(each).lower().split() for each in tokens]
            if token.value == "weekday" and sentence.said(token).lower().startswith("last"):
                is_paired = ["this", sentence.said(token).lower().split()[-1]] in names
                period = period.shifted(-7 * is_paired)  # "Last Monday vs this Monday".
            elif period in seen and token.value != "weekday" and not self._is_a_bound(token):
                if not self.reading.had("VS", "THAN", "COMPARE", "CMP", "MOVE", "MORE", "AND:or") and (
                    names.count(sentence.said(token).lower().split()) > 1 or not self.reading.had("AND:")
                ):
                    sentence.drop(token)  # "Spend MTD and leads MTD" names the same days twice.
                    continue
                period = preceding(period)  # "Today vs yesterday", or two months on the 31st.
            seen.append(anchor := period)
            is_rolling = token.value == "rolling" or sentence.said(token).lower() in ("yesterday", "today")
            if is_rolling and period.end == self.calendar.as_of:
                self.put([token], When(last_days=period.days), token.value)
            else:
                self.put([token], When(period.start, period.end), token.value)
        for token in [token for token in sentence.tokens if token.tag == "DAYS"]:
            self.put([token], When(weekdays=tuple(map(int, token.value))), "weekdays")

    def _month_of_its_parts(self, periods: Sequence[Token]) -> Period | None:
        """In "May's spend in the first half" that is the half of May, and not of all the data."""
        parts = [token for token in periods if _PART_OF_A_MONTH.fullmatch(self.sentence.said(token))]
        others = [token for token in periods if token not in parts]
        if not parts or others[1:] or (others and len(parts) == 1 and self.reading.had("VS", "THAN", "AND:")):
            return None
        earlier = self._earlier_period() if self.reading.had("AND", "AGAIN") else None
        whole = self._days_of(others[0], self.calendar) if others else earlier
        return whole if whole and whole == current("month", whole.start) else None

    def _gives_the_rates(self, period: Token) -> bool:
        """ "At this month's CPA" means its days so far. It does not ask for a forecast to the month's end."""
        text = self.sentence.text.lower()
        is_led_in = period.value != "ending" and _GOING_BY.search(text[: period.start]) is not None
        looks_back = re.search(
            r"\b(?:had been|had spent|(?:would|d) (?:\w+ ){0,3}have (?:been|had|come|spent|cost|paid|got|made))\b",
            text,
        )
        is_to_date = text[: period.end].endswith(("td", "date")) or text.startswith(" so far", period.end)
        is_to_date = is_to_date and not self.reading.had("WOULD:future", "HELD", "BUDGET")
        return self.reading.had("WOULD", "IF", "HELD", "NUMBER") and bool(
            is_led_in or looks_back or is_to_date
        )

    def _is_a_bound(self, period: Token) -> bool:
        return any(found.tokens[1] is period for found in self.sentence.each("BOUND PERIOD"))

    def _earlier_period(self) -> Period | None:
        earlier = self.reading.earlier
        if picked := self.reading.shown_days:
            return picked
        dated = [when for when in earlier.periods if when.start or when.last_days] if earlier else []
        return min(map(self.ends, dated), default=None)

    def ends(self, when: When) -> Period:
        return when.ends(self.calendar.first_day, self.calendar.as_of)


def _counting_back(days: int) -> Dating:
    return lambda calendar: last_days(days, calendar.as_of)


def _day_beside(number: Token, day: Token) -> Token:
    """`number` as a day of the month that `day` is in."""

    def dating(calendar: Calendar) -> Period:
        assert day.dating
        return last_days(1, day.dating(calendar).start.replace(day=int(number.number)))

    return replace(number, tag="PERIOD", value="day", dating=dating)


def _day_up_to(number: Token, later: Token) -> Token:
    """The last day with that number, up to `later`."""

    def dating(calendar: Calendar) -> Period:
        assert later.dating
        end = later.dating(calendar).start
        month = months(end.year, end.month - (number.number > end.day))
        return last_days(1, month.start.replace(day=int(number.number)))

    return replace(number, dating=dating)


def _day_to_come(day: Token) -> Token:
    def dating(calendar: Calendar) -> Period:
        assert day.dating
        return day.dating(replace(calendar, ahead=True))

    return replace(day, dating=dating)
