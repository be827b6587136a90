"""Periods made from other periods: ranges, "since" and "before", and days left out."""

import re
from dataclasses import replace
from datetime import timedelta
from itertools import chain

from plait.campaigns.language.draft import Stretch
from plait.campaigns.language.rules.days import WHICH_DAYS, Days
from plait.campaigns.language.tokens import Token
from plait.campaigns.plan.days import (
    Period,
    When,
)

_DAY = timedelta(1)
_GOES_ON = re.compile(r" (?:on(?:\W*$|[,:])|forward|(?:to|until|till) (?:now|date|the end))", re.IGNORECASE)


class Ranges:
    """Reads the SPAN tokens of one ask into `reading.stretches`."""

    def __init__(self, days: Days) -> None:
        self.days, self.reading, self.sentence = days, days.reading, days.sentence

    def read(self) -> None:
        self._read_ranges()
        self._read_bounds()
        self._read_exceptions()
        self._refuse_past_endings()
        spans = [token for token in self.sentence.tokens if token.tag == "SPAN"]
        self.reading.stretches = [Stretch(token, self.days.whens[token.start]) for token in spans]
        self.sentence.drop(*spans)

    def _of(self, token: Token) -> Period:
        return self.days.ends(self.days.whens[token.start])

    def _read_ranges(self) -> None:
        sentence, dated = self.sentence, "SPAN:day/month/span/weekday/anchored/current/rolling/ending/future"
        # "From March to April" is the two ends of a change, if the question is about one.
        is_a_change = self.reading.had("MOVE", "COMPARE") and not self.reading.had("IF", "VS", "EXTEND")
        columns = [mention.filter.column for mention in self.reading.mentions if not mention.filter.exclude]
        if len(set(columns)) < len(columns) and not self.reading.had("MOVE"):
            # In "compare mobile and desktop from May 1 to May 20" the items are compared.
            is_a_change = False
        is_a_change = is_a_change or sentence.has("COMPARE BETWEEN SPAN:month")
        is_a_change = is_a_change or (self.reading.had("WHY") and sentence.has("(BETWEEN | FROM) SPAN:month"))
        spans = [token for token in sentence.tokens if token.tag == "SPAN" and token.value != "weekdays"]
        pattern = (
            f"(opener=FROM | BETWEEN | BOUND:since/after)? (a={dated}) (join=TO | BOUND:until | IN: | "
            f"AND:)? (b={dated})"
        )
        for found in sentence.each(pattern):
            opener, join = found.get("opener"), found.get("join")
            gap = sentence.text[found["a"].end : found["b"].start].strip().lower()
            is_dash = gap in ("-", "\u2013", "\u2014")
            is_range = is_dash or gap.startswith("thr") or (join is not None and join.tag in ("TO", "BOUND"))
            if join and join.tag == "AND":
                is_range = opener is not None and opener.tag == "BETWEEN"
            are_ends = (
                is_a_change
                and not is_dash
                and not gap.startswith("thr")
                and (len(spans) == 2 or max(self._of(found[k]).days for k in "ab") > 1)
            )
            if is_range and not are_ends and not (opener and opener.value == "after"):
                first, last = self._of(found["a"]), self._of(found["b"])
                if first.start > last.end and found["a"].value == "weekday":
                    first = first.shifted(-7)
                # The end of a month that is over stands for all of that month.
                start = first.start if found["b"].value == "ending" else min(first.start, last.start)
                is_cut_short = first.start <= last.start and last.end in first  # "In April up to the 15th".
                self.days.put(
                    found.tokens, When(start, last.end if is_cut_short else max(first.end, last.end))
                )

    def _read_bounds(self) -> None:
        sentence = self.sentence
        for found in sentence.each("BOUND:before/after (AND:/or | VS | TO) BOUND:before/after (day=SPAN)"):
            turn = self._of(found["day"]).start
            self.days.put(found.tokens[:1], When(end=turn - _DAY))
            self.days.put(found.tokens[2:], When(turn))
            self.reading.draft.compares = True
        for found in sentence.each(
            "BOUND:before (day=SPAN) (AND: | VS | TO | THAN) (after=BOUND:after/since) (next=.)?"
        ):
            if not (found.get("next") and found["next"].tag == "SPAN"):
                self.days.put([found["after"]], When(self._of(found["day"]).start))
                self.reading.draft.compares = True
        for found in sentence.each("(FROM | BOUND:since)? (day=SPAN) BOUND:onwards"):
            self.days.put(found.tokens, When(self._of(found["day"]).start))
        is_a_change = self.reading.had("MOVE", "COMPARE", "MORE")
        for found in sentence.each(
            "(bound=BOUND:before/after/since/until | BY: | FROM | TO | IN:) (day=SPAN)"
        ):
            bound, day = found["bound"], found["day"]
            period, said = self._of(day), sentence.said(bound).lower()
            if day.value == "weekdays" or (bound.tag == "IN" and not said.startswith("thr")):
                continue
            if bound.tag in ("FROM", "TO"):
                is_open = bound.tag == "FROM" and _GOES_ON.match(sentence.text, day.end)
                if (
                    (day.value == "day" or is_open)
                    and not is_a_change
                    and not self.reading.had("EXTEND", "IF", "VS", "THAN")
                ):
                    self._read_open_end(bound, day)
            elif bound.value == "before":
                self.days.put(found.tokens, When(end=period.start - _DAY), "bound")
            elif bound.value == "after":
                self.days.put(found.tokens, When(period.end + _DAY), "bound")
            elif bound.value == "since":
                self.days.put(found.tokens, When(period.start), "since")
            else:
                self.days.put(
                    found.tokens, When(end=period.end), "ending" if day.value == "ending" else "bound"
                )

    def _read_open_end(self, bound: Token, day: Token) -> None:
        sentence, period = self.sentence, self._of(day)
        if bound.tag == "TO":
            self.days.put([bound, day], When(end=period.end), "bound")
        elif _GOES_ON.match(sentence.text, day.end):
            self.days.put([bound, day], When(period.start), "since")
        elif period.end < self.days.calendar.as_of and re.search(r"\d", sentence.said(day)):
            self.reading.refuse(
                '{} can mean that day alone, or from then on. Say "on" or "since".', bound, day
            )

    def _refuse_past_endings(self) -> None:
        """ "Spend at the end of January" is of its last days, of a number that nobody said."""
        if self.reading.had("BUDGET", "LEFT", "WOULD", "TOPIC", "REST"):
            return
        for found in self.sentence.each("SPAN:ending"):
            when = self.days.whens[found.tokens[0].start]
            if when.start and when.end and when.end <= self.days.calendar.as_of:
                self.reading.refuse(WHICH_DAYS, *found.tokens)

    def _read_exceptions(self) -> None:
        sentence = self.sentence
        for found in sentence.each("(first=SPAN) METRIC? (minus=NOT:minus) (METRIC | IN)* (second=SPAN)"):
            one, other = self._of(found["first"]), self._of(found["second"])
            if (
                one.end < other.start or other.end < one.start
            ):  # There is nothing to leave out, so it subtracts.
                sentence.reread(found["minus"], replace(found["minus"], tag="VS", value=""))
        listed = "SPAN (AND:/or/comma+ IN:? SPAN)*"
        before = f"NOT:/non/except/without/minus (IN | FROM | METRIC:spend | UNIT)* (spans={listed})"
        for found in chain(sentence.each(before), sentence.each(f"(spans={listed}) NOT:after")):
            if found.tagged("METRIC") and self._denies_spending(*found.tokens[:2]):
                continue
            left_out = self._up_to_the_scope(found.tokens)
            spans = [self.days.whens[token.start] for token in left_out if token.tag == "SPAN"]
            dropped = {number for when in spans for number in when.weekdays}
            when = When(
                without=tuple(self.days.ends(each) for each in spans if not each.weekdays),
                weekdays=tuple(number for number in range(7) if number not in dropped) if dropped else (),
            )
            self.days.put([token for token in left_out if token.tag != "METRIC"], when, "except")

    def _up_to_the_scope(self, tokens: list[Token]) -> list[Token]:
        """In "excluding weekends, last 30 days" the list ends at the comma, and the rest is the period asked about."""
        following = self.sentence.after(tokens[-1])
        opens_the_question = following is not None and following.tag == "METRIC"
        ordered = tokens[::-1] if tokens[-1].value == "after" else tokens
        first = next(token for token in ordered if token.tag == "SPAN")
        for position, joint in enumerate(ordered):
            if (joint.tag, joint.value) != ("AND", "comma"):
                continue
            rest = ordered[position + 1 :]
            other = next(token for token in rest if token.tag == "SPAN")
            is_led_in = rest[0].tag == "IN" and not any(token.tag == "IN" for token in ordered[:position])
            goes_on = (
                any(token.tag == "AND" and token.value != "comma" for token in rest)
                and not opens_the_question
            )
            are_dated = "weekdays" not in (first.value, other.value)
            holds_the_first = are_dated and self._of(first).start in self._of(other)
            if is_led_in or holds_the_first or (other.value != first.value and not goes_on):
                return ordered[:position]
        return tokens

    def _denies_spending(self, no: Token, following: Token) -> bool:
        """ "Ads that have not spent this week" keeps the week, where "except the spend this week" leaves it out."""
        is_of_items = any(token.tag == "COLUMN" and token.start < no.start for token in self.sentence.tokens)
        return is_of_items and no.value in ("", "without") and following.tag == "METRIC"
