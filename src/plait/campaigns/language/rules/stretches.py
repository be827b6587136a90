"""How stretches of days join: one narrows another, or they are listed, added up or compared."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

from plait.campaigns.language.draft import Stretch
from plait.campaigns.language.rules.days import WHICH_DAYS, Days
from plait.campaigns.language.rules.tested_days import are_days_of_a_test
from plait.campaigns.language.tokens import Token
from plait.campaigns.plan.days import NO_YEAR, UNIT_DAYS, Period, When, current, last_days, preceding

_DAY = timedelta(1)
_JOINS = ("AND", "VS", "THAN", "CMP", "TO", "FROM", "MORE", "AGAIN", "BOUND", "SHARE")


class Stretches:
    def __init__(self, days: Days) -> None:
        self.days, self.reading, self.sentence = days, days.reading, days.sentence

    def join(self) -> None:
        """Make the stretches that no other rule took into one period, or several to set side by side."""
        reading, groups = self.reading, list[When]()
        stretches = reading.stretches
        if not stretches:
            return
        if self._read_part_and_whole():
            return
        stretches = [self._as_recurring(each) for each in stretches]
        shared = [s for s in stretches if s.token.value == "except"]
        rest = [s for s in stretches if s not in shared]
        weekdays = [s for s in rest if s.token.value == "weekdays"]
        # In "Sunday clicks, all Sundays together" the first is no one day.
        rest = [s for s in rest if not any(self._is_one_of(s, each) for each in weekdays)]
        dated = [s for s in rest if s not in weekdays]
        if len(weekdays) == len(dated) > 1:  # "Weekends in July vs weekdays in August".
            rest = [
                replace(days, when=self._both(days.when, own.when))
                for days, own in zip(dated, weekdays, strict=True)
            ]
        elif weekdays and dated and not (len(rest) == 2 and self._are_opposed(*rest)):
            narrowing, rest = (
                (dated, weekdays) if len(weekdays) > 1 and len(dated) == 1 else (weekdays, dated)
            )
            numbers = tuple(sorted({number for s in narrowing for number in s.when.weekdays}))
            shared += [Stretch(narrowing[0].token, When(weekdays=numbers))] if numbers else narrowing
        for earlier, stretch in zip([None, *rest], rest, strict=False):
            if earlier and self._narrow_each_other(earlier, stretch):
                groups[-1] = self._both(groups[-1], stretch.when)
            else:
                if earlier and not (self._are_joined(earlier, stretch) or are_days_of_a_test(reading)):
                    reading.refuse(WHICH_DAYS, earlier.token, stretch.token)
                groups.append(stretch.when)
        opposed = any(self._are_opposed(*pair) for pair in pairwise(rest))
        if not opposed and len(groups) == 2 and self._are_the_same_days(*groups):
            groups.pop()  # As in "the last week, May 14 to 20".
        if len(groups) > 1 and reading.had("TOTAL") and not opposed:
            groups = [self.union(groups)]
        for each in shared:
            groups = [self._both(group, each.when) for group in groups or [When()]]
        reading.draft.periods = groups
        reading.draft.compares = reading.draft.compares or (opposed and len(groups) > 1)
        if len(groups) == 1:
            self._against_the_usual(groups[0])
        if len(stretches) == 1 and stretches[0].token.value == "step":
            period = self.days.ends(groups[0])
            before = preceding(period)
            if period.end > self.days.calendar.as_of:  # A month under way goes against as much of the last.
                before = Period(
                    before.start, min(before.end, before.start + (self.days.calendar.as_of - period.start))
                )
            reading.draft.periods.append(_when(before))
            reading.draft.compares = True

    def _as_recurring(self, day: Stretch) -> Stretch:
        """In "Monday purchases since May 5" the range holds several Mondays, and all of them are meant."""
        others = [s for s in self.reading.stretches if s is not day and s.token.value != "except"]
        if day.token.value != "weekday" or " " in self.sentence.said(day.token) or len(others) != 1:
            return day
        pair = sorted((day, others[0]), key=lambda each: each.token.start)
        is_apart = self._are_opposed(*pair) or any(
            token.tag in _JOINS and token.value != "comma" for token in self._between(*pair)
        )
        if is_apart or others[0].when.weekdays or self.days.ends(others[0].when).days <= UNIT_DAYS["week"]:
            return day
        if self.reading.had("END") and self.reading.had("UNIT"):  # "Was Monday the best day in May?"
            self.reading.refuse(WHICH_DAYS, day.token)
        weekday = self.days.ends(day.when).start.weekday()
        return Stretch(replace(day.token, value="weekdays"), When(weekdays=(weekday,)))

    def _read_part_and_whole(self) -> bool:
        """In "what share of May's spend came last week?" the longer period is the whole."""
        reading, stretches = self.reading, self.reading.stretches
        is_a_share = self.sentence.has("(SHARE | RELATIVE:percent) IN:of") and not reading.had("MOVE")
        if not is_a_share or len(stretches) != 2 or any(each.when.has_gaps for each in stretches):
            return False
        is_one_period = any(each.token.value in ("bound", "since") for each in stretches)
        are_listed = any(
            t.tag in ("VS", "THAN") or (t.tag, t.value) == ("AND", "") for t in self._between(*stretches)
        )
        if is_one_period or are_listed:
            return False
        part, whole = sorted(stretches, key=lambda each: self.days.ends(each.when).days)
        inner, outer = self.days.ends(part.when), self.days.ends(whole.when)
        if not (inner.start in outer and inner.end in outer) or reading.mentions:
            reading.refuse(
                "I cannot tell which is the part and which the whole in {}.", part.token, whole.token
            )
        reading.draft.periods, reading.draft.within_when = [part.when], whole.when
        return True

    def _against_the_usual(self, when: When) -> None:
        """ "Yesterday against the average", "the weekend against the rest", and "compared with last week"."""
        reading, sentence, draft = self.reading, self.sentence, self.reading.draft
        opposing = "(VS | THAN | CMP:>/</better/worse | COMPARE (IN:with | TO) | TO | IN:with)"
        found = sentence.find(
            f"{opposing} (IN | PRONOUN | EVERY:date | WHOLE)* (usual=AVERAGE | ALLTIME | REST | "
            f"WHOLE) (EVERY:date | AVERAGE | UNIT | RATE:date)*"
        )
        stretch = reading.stretches[0].token
        lists = sentence.find("^ ASK* (kind=COLUMN | NOUN) (IN:with | PRONOUN:that | ASK | CMP)")
        is_a_list = sentence.has("ASK:which/count ~ (COLUMN | NOUN | UNIT)") or (
            lists and lists["kind"].plural
        )
        is_of_items = is_a_list or (
            reading.mentions
            and found
            and (found["usual"].tag in ("REST", "WHOLE") or "account" in sentence.said(*found.tokens).lower())
            and not found.tagged("UNIT")
        )
        if found and any(
            found.tokens[0].end <= m.token.start < found["usual"].start for m in reading.mentions
        ):
            found = None  # In "more than Brand this month so far" the other side is Brand.
        if found and not is_of_items and (found.tokens[0].tag not in ("TO", "IN") or reading.had("COMPARE")):
            usual = When(self.days.calendar.first_day)
            if found["usual"].tag == "REST":
                others = tuple(number for number in range(7) if number not in when.weekdays)
                usual = (
                    replace(when, weekdays=others)
                    if when.weekdays
                    else replace(usual, without=(self.days.ends(when),))
                )
            draft.periods.append(usual)
            draft.compares = draft.against_usual = True
            draft.average_per = "date"
            sentence.drop(*found.tokens)
            sentence.take_all("MORE")
            return
        leads = [
            token for token in sentence.tokens if token.end <= stretch.start and token.tag not in ("IN", "TO")
        ][-1:]
        is_the_baseline = (
            leads
            and leads[0].tag in ("VS", "THAN", "COMPARE", "CMP")
            and not any(leads[0].end <= m.token.start < stretch.start for m in reading.mentions)
        )
        if (
            is_the_baseline
            and len(reading.mentions) < 2
            and not (reading.earlier and reading.earlier.periods)
            and not when.has_gaps
        ):
            period, as_of = self.days.ends(when), self.days.calendar.as_of
            if (
                period.end < as_of
            ):  # What is compared with last week is this week; with April 3, the latest day.
                unit = next(
                    (unit for unit in ("day", "month") if period == current(unit, period.start)), None
                )
                if (
                    period.days == UNIT_DAYS["week"]
                    and period.start.year != NO_YEAR
                    and period.start.weekday() == 0
                ):
                    unit = "week"
                now = current(unit, as_of) if unit else last_days(period.days, as_of)
                draft.periods.insert(0, _when(now))
                draft.compares = True

    def _is_one_of(self, day: Stretch, weekdays: Stretch) -> bool:
        is_bare = day.token.value == "weekday" and " " not in self.sentence.said(day.token)
        is_alike = is_bare and weekdays.when.weekdays == (self.days.ends(day.when).start.weekday(),)
        return is_alike and not self._are_opposed(*sorted((day, weekdays), key=lambda s: s.token.start))

    def _are_the_same_days(self, one: When, other: When) -> bool:
        return not (one.has_gaps or other.has_gaps) and self.days.ends(one) == self.days.ends(other)

    def _are_joined(self, first: Stretch, second: Stretch) -> bool:
        """In "how did last week's best ad do the week before?" the two are neither a list nor a comparison."""
        if self.sentence.touch(first.token, second.token):
            return bool(self.sentence.text[first.token.end : second.token.start].strip())
        between = [t for t in self.sentence.original if first.token.end <= t.start < second.token.end]
        return self.reading.had("MOVE", "COMPARE") or any(token.tag in _JOINS for token in between)

    def _between(self, first: Stretch, second: Stretch) -> list[Token]:
        return self.sentence.original_between(first.token, second.token)

    def _are_opposed(self, first: Stretch, second: Stretch) -> bool:
        between = self._between(first, second)
        are_unlike = bool(first.when.weekdays) != bool(second.when.weekdays)
        if are_unlike and any(token.tag in ("NAME", "NUMBER") for token in between):
            return False  # In "last month, mobile vs desktop on Mondays" it is the names that are compared.
        is_opposed = any(
            token.tag in ("VS", "THAN", "COMPARE", "CMP") or token.value == "or" for token in between
        )
        return is_opposed or (
            self.reading.had("MOVE", "COMPARE")
            and not self._narrow_each_other(first, second)
            and not are_unlike
        )

    def _narrow_each_other(self, first: Stretch, second: Stretch) -> bool:
        between = self._between(first, second)
        if any(
            token.tag in ("VS", "THAN", "COMPARE", "CMP", "MOVE") or token.value == "or" for token in between
        ):
            return False
        if first.when.weekdays or second.when.weekdays:
            return False
        one, other = self.days.ends(first.when), self.days.ends(second.when)
        is_open = {first.token.value, second.token.value} & {"bound", "since"}
        is_listed = any(token.tag in ("AND", "TO") for token in between)
        return one.start <= other.end and other.start <= one.end and bool(is_open or not is_listed)

    def _both(self, one: When, other: When) -> When:
        weekdays = tuple(sorted(set(one.weekdays) & set(other.weekdays))) or one.weekdays or other.weekdays
        gaps = replace(one, without=one.without + other.without, weekdays=weekdays)
        if not (other.start or other.end or other.last_days):
            return gaps
        first, second = self.days.ends(one), self.days.ends(other)
        return replace(
            gaps, start=max(first.start, second.start), end=min(first.end, second.end), last_days=None
        )

    def union(self, whens: Sequence[When]) -> When:
        if all(when.weekdays for when in whens):
            return replace(
                whens[0], weekdays=tuple(sorted({number for when in whens for number in when.weekdays}))
            )
        periods, gaps = sorted(map(self.days.ends, whens)), []
        reached = periods[0].end
        for period in periods[1:]:
            if period.start > reached + _DAY:
                gaps.append(Period(reached + _DAY, period.start - _DAY))
            reached = max(reached, period.end)
        return When(periods[0].start, reached, without=(*gaps, *whens[0].without), weekdays=whens[0].weekdays)


def _when(period: Period) -> When:
    return When(period.start, period.end)
