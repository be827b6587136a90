"""What-ifs and forecasts: a budget, a flight or a daily rate changed; an amount or days to come at today's rates."""

import re
from dataclasses import dataclass, replace
from datetime import date

from plait.campaigns.language.draft import Mention, Reading, Stretch
from plait.campaigns.language.rules.days import Days
from plait.campaigns.language.tokens import Found, Token
from plait.campaigns.plan.agents import BUDGET_METRICS
from plait.campaigns.plan.days import UNIT_DAYS, When, current
from plait.campaigns.plan.steps import Filter, Forecast, Threshold, WhatIf

_AS_A_RATE = re.compile(r"(?:'s?)? (?:daily )?(?:rates?|pace|levels?|average)\b", re.IGNORECASE)
_RECENT_DAYS = 7
_ENDS_AT = ("land", "end up", "come out", "finish", "close")
_EARNS = re.compile(r"earn|\w+ back", re.IGNORECASE)
# In "15 more days" and "add two weeks" it is the time that grows, and not an amount said beside it.
_OF_A_LENGTH = re.compile(
    r" (?:\w+ )?(?:more )?(?:days|weeks|months)\b| (?:day|week|month)\b(?! (?:spend|budget|rate))",
    re.I,
)
_WITH_THE_PAST = re.compile(r"\b(?:including|counting|on top of) [^,?.]*\b(?:already|so far|to date)\b", re.I)
_PER_DAY = "(RATE:date | EVERY:date)"
_PACING = "TOPIC:pace/track/under_pacing/over_pacing"
_SIZE = "(NUMBER | FACTOR)"
# What a scenario's own wording leaves behind, once its amounts are read.
_SPENT = (
    "IF | WOULD | HELD | EXTRA | SHIFT | EXTEND | BUDGET | LEFT | NEED | FINISH | NEW | MOVE | MORE "
    "| RATIO | USED | AVERAGE | EVENLY"
    " | RATE | EVERY | TOPIC:pace/track/under_pacing/over_pacing/performance | PER:each | GOAL | "
    "MEETS | METRIC | ACTIVE | LOOSE | WHY | COLUMN | NOUN"
)


@dataclass(frozen=True, slots=True)
class _Size:
    """An amount as it was said: to be set, added, or multiplied by."""

    to: float | None = None
    add: float | None = None
    scale: float | None = None


class Scenarios:
    def __init__(self, reading: Reading, days: Days) -> None:
        self.reading, self.sentence, self.days = reading, reading.sentence, days

    def read(self) -> None:
        reading, sentence = self.reading, self.sentence
        ahead = [stretch for stretch in reading.stretches if self._is_ahead(stretch)]
        if not ahead:
            self._read_past_outcomes()
        has_amount = sentence.has(f"{_SIZE} | DURATION | EXTEND") and not sentence.has("CMP NUMBER")
        supposes = (
            sentence.has("IF | WOULD | EXTRA | EXTEND | SHIFT")
            or (sentence.has("BUDGET | METRIC:daily_budget") and sentence.has("MOVE | FACTOR"))
            or (sentence.has("NEED | HELD") and sentence.has("NUMBER"))
            or sentence.has("MOVE:any NUMBER")
            or (sentence.has("MOVE:up/down (TO | BY)? NUMBER") and self._asks_for_the_daily_need())
            or (
                reading.had("ASK:count")
                and sentence.has("NUMBER")
                and not sentence.has("COLUMN | NOUN | UNIT | END")
            )
            or sentence.has(f"NUMBER CURRENCY? {_PER_DAY}")
        )
        moves_the_end = (
            bool(ahead)
            and (sentence.has("IF") or self._is_told_to_end(ahead))
            and sentence.has("FINISH | ACTIVE")
            and not sentence.has("HELD")
        )
        if (has_amount and supposes) or moves_the_end or self._needs_by_another_day(ahead):
            self._read_scenario(ahead)
        elif sentence.has(_PACING) or (sentence.has("BUDGET | LEFT | NEED") and not self._outcomes()):
            reading.stretches = [
                stretch
                for stretch in reading.stretches
                if stretch not in ahead and not self._is_the_usual_rate(stretch)
            ]
            if sentence.has("IF") and sentence.has("HELD"):
                sentence.take_all("IF")
        elif ahead and (
            sentence.has("WOULD | HELD") or any(s.token.value in ("future", "ending") for s in ahead)
        ):
            self._read_scenario(ahead)
        elif sentence.has("WOULD") and (sentence.has("FINISH | LEFT") or sentence.has("WOULD:future")):
            past = [stretch for stretch in reading.stretches if not self._is_the_usual_rate(stretch)]
            if self._outcomes() or past or sentence.has("AVERAGE") or not self._has_budgets():
                self._read_scenario(ahead)
            else:
                reading.stretches = []
                sentence.take_all("IF | RATE | EVERY")

    def _read_past_outcomes(self) -> None:
        """ "Where did April land?" is asking what it came to, and forecasts nothing."""
        sentence = self.sentence
        verbs = {sentence.said(token).lower() for token in sentence.tokens if token.tag in ("ASK", "WOULD")}
        is_past = not verbs.isdisjoint(("did", "was", "were")) and verbs.isdisjoint(("will", "ll", "would"))
        if (
            not is_past
            or sentence.has("IF | HELD | NUMBER")
            or (sentence.has("BUDGET | TOPIC") and self._has_budgets())
        ):
            return
        for found in sentence.each("WOULD:future"):
            if sentence.said(*found.tokens).lower().startswith(_ENDS_AT):
                sentence.drop(*found.tokens, *sentence.take_all("ASK:where"))

    def _is_told_to_end(self, ahead: list[Stretch]) -> bool:
        """ "They want it to finish on the 25th" supposes as much as "if" does. "Will it finish by then?" does not."""
        is_asked = self.sentence.has("WOULD:future | ^ ASK:yesno") or ahead[-1].token.value == "ending"
        ends = {budget.end for budget in self.reading.catalogue.source.budgets()}
        return (
            self.sentence.has("FINISH | ^ ACTIVE")
            and bool(ends)
            and ahead[-1].when.end not in ends
            and not is_asked
        )

    def _needs_by_another_day(self, ahead: list[Stretch]) -> bool:
        """ "What does it need a day to finish by the 25th?" moves the end, unless the flight ends then."""
        if not (ahead and self.sentence.has("NEED") and self.sentence.has(_PER_DAY)) or self._outcomes():
            return False
        ends = {budget.end for budget in self.reading.catalogue.source.budgets()}
        return bool(ends) and ahead[-1].when.end not in ends and ahead[-1].token.value != "ending"

    def _asks_for_the_daily_need(self) -> bool:
        is_of_delivery = self._outcomes() or self.reading.stretches or self.reading.had("WHY", "ASK:which")
        return (
            self._has_budgets()
            and not is_of_delivery
            and self.sentence.has(f"{_PER_DAY} | NEED | LEFT | METRIC:run_rate")
        )

    def _is_ahead(self, stretch: Stretch) -> bool:
        return stretch.when.end is not None and stretch.when.end > self.days.calendar.as_of

    def _is_the_usual_rate(self, stretch: Stretch) -> bool:
        return stretch.when == When(last_days=_RECENT_DAYS) and self.reading.had(
            "METRIC:run_rate", "HELD", "RATIO", "WOULD"
        )

    def _outcomes(self) -> list[str]:
        """What is asked for besides money."""
        keys = [token.value for token in self.sentence.tokens if token.tag == "METRIC"]
        units = {budget.unit for budget in self.reading.catalogue.source.budgets()}
        asks_for_delivery = self.sentence.has("NEED | LEFT | BUDGET") and "impressions" in units
        return [
            k
            for k in dict.fromkeys(keys)
            if k not in ("spend", *BUDGET_METRICS) and not (k == "impressions" and asks_for_delivery)
        ]

    def _has_budgets(self) -> bool:
        return bool(self.reading.catalogue.source.budgets())

    def _read_scenario(self, ahead: list[Stretch]) -> None:
        reading, sentence = self.reading, self.sentence
        move_to = self._destination()
        assume = self._assumed_ratio()
        length = self._length()
        rate = self._daily_rate()
        counted = self._counted_outcome()
        self._refuse_a_changed_outcome()
        is_extra = sentence.has("EXTRA | MOVE | MORE")
        sized = sentence.find(f"(size={_SIZE})")
        size = self._size(sized)
        outcomes = self._outcomes()
        if assume and not (size or rate or length or counted or outcomes or ahead):
            self._refuse_a_supposed_goal()
        # "What would May's spend have been?" is about days gone by, and not about what a budget still needs.
        looks_back = bool(reading.stretches) and not ahead and not sentence.has("BUDGET | NEED | HELD")
        if (
            size
            and size.scale
            and not (rate or move_to or outcomes or looks_back)
            and self._is_of_spending(sized)
        ):
            size, rate = None, size
        reading.stretches = [stretch for stretch in reading.stretches if stretch not in ahead]
        until = max((stretch.when.end for stretch in ahead if stretch.when.end), default=None)
        for stretch in reading.stretches if length or until else ():
            if stretch.when.weekdays and not _AS_A_RATE.match(sentence.text, stretch.token.end):
                reading.refuse("A forecast runs over every day, so I cannot narrow it to {}.", stretch.token)
        is_of_budgets = (
            sentence.has(f"BUDGET | FINISH | EXTEND | NEED | ACTIVE | {_PACING}")
            or move_to
            or not (length or until)
        )
        if (
            self._has_budgets()
            and is_of_budgets
            and not (outcomes or counted or assume or (looks_back and size and not move_to))
            and (size or rate or length or until)
        ):
            reading.stretches = [
                stretch for stretch in reading.stretches if not self._is_the_usual_rate(stretch)
            ]
            what_if = self._what_if(size or _Size(), rate or _Size(), move_to, length, until)
            reading.draft.scenario = self._with_its_reach(what_if, sized["size"] if sized else None)
        elif sentence.has("EXTEND") and not (length or until):
            return
        else:
            forecast = Forecast(tuple(outcomes), move_to=move_to, assume=assume, days=length, until=until)
            if (
                counted
                and until
                and reading.had("WOULD:future")
                and not reading.had("ASK:amount", "ASK:what", "NEED")
            ):
                # "Will we hit 3,000 leads this month?" asks where the month ends, not what 3,000 cost.
                forecast = replace(forecast, metrics=(counted["of"].value,))
            elif assume and (same := self._held_amount()):
                forecast = replace(forecast, amount_of=same)
            elif counted:
                number = counted["size"]
                is_share = number.value == "%"
                forecast = replace(
                    forecast,
                    amount_of=counted["of"].value,
                    is_target=not is_share
                    and sentence.has("ASK:amount (MORE | EXTRA)")
                    and len(counted.tokens) == 2,
                    amount=None if is_share else number.number,
                    scale=number.number if is_share else None,
                )
            reading.draft.scenario = self._forecast(forecast, size, rate, ahead, is_extra)
        if isinstance(reading.draft.scenario, Forecast) and (
            cut := sentence.find("(BY | PER | ASK:which) COLUMN")
        ):
            reading.refuse("I cannot split a forecast {}. Name one item at a time.", *cut.tokens)
        if not reading.mentions and (where := sentence.find("ASK:where NEED")):
            reading.refuse(
                'I cannot answer {} with a forecast. Name an item, or ask "which is best?".',
                *where.tokens,
            )
        sentence.take_all(_SPENT)
        for token in sentence.take_all("TOPIC | END"):
            reading.refuse("I cannot fit {} into a what-if. Ask about it on its own.", token)

    def _refuse_a_changed_outcome(self) -> None:
        """ "If revenue were 10% higher" leaves the spend as it is, where a forecast moves the two in step."""
        change = f"(MOVE (BY | TO)? {_SIZE} | {_SIZE} (MORE | MOVE) | FACTOR)"
        found = self.sentence.find(f"IF PRONOUN? (metric=METRIC) ASK:yesno* {change}")
        if found and found["metric"].value in self._outcomes():
            self.reading.refuse(
                'I cannot work out {}. Change the spend or a rate, as in "if CPA falls 10%".', *found.tokens
            )

    def _refuse_a_supposed_goal(self) -> None:
        """Another target changes the verdicts and not the delivery, so there is nothing to forecast."""
        goal = next((token for token in self.sentence.original if token.tag == "GOAL"), None)
        if goal and not self.sentence.has("METRIC:spend | BUDGET | LEFT"):
            self.reading.refuse(
                'I cannot forecast from another {}. Ask "which campaigns have a CPA over 20?", with your figure.',
                goal,
            )

    def _held_amount(self) -> str | None:
        """ "With the same clicks" holds those, and lets the spend follow the ratio."""
        found = self.sentence.find("HELD ASK:count? (metric=METRIC)") or self.sentence.find(
            "(metric=METRIC) HELD"
        )
        # So does a price that is paid "for" them.
        found = found or self.sentence.find("IN: (IN:of | SPAN)* (metric=METRIC:impressions/clicks)")
        formula = self.reading.catalogue.formula(found["metric"].value) if found else None
        return formula.key if formula and formula.adds_up and not self.sentence.has(_SIZE) else None

    def _is_of_spending(self, sized: Found | None) -> bool:
        """ "If it spends 20% less" changes the daily rate, and leaves the budget as it is."""
        if sized is None or not self._has_budgets():
            return False
        own = [token for token in self.sentence.original if self._is_in_clause(token, sized["size"])]
        return any(token.value == "spend" for token in own) and all(token.tag != "BUDGET" for token in own)

    def _counted_outcome(self) -> Found | None:
        """The "500 more leads" or "$100k in revenue" that the question wants to reach."""
        sentence = self.sentence
        for found in sentence.each("(size=NUMBER) CURRENCY? (MORE | EXTRA)? IN:/of? (of=METRIC)"):
            size, key = found["size"], found["of"].value
            formula = self.reading.catalogue.formula(key)
            if formula is None or formula.is_ratio or key not in self._outcomes():
                continue
            between = set(sentence.text[size.end : found["of"].start].lower().split())
            is_money = size.value not in ("", "%") or bool(found.tagged("CURRENCY"))
            if formula.unit == "money":
                fits = between.isdisjoint(("on", "for", "at")) and len(between) <= len(found.tokens) - 2
                # In "what would 500 earn?" the amount is spent, and the earnings are asked for.
                fits = fits and not _EARNS.fullmatch(sentence.said(found["of"]))
            else:
                fits = not is_money and between <= {"more", "extra", "additional", "total"}
            if fits:
                sentence.drop(*found.tokens)
                return found
        return None

    def _destination(self) -> tuple[Filter, ...]:
        """The names after "to", if others come after "from"."""
        reading, sources, targets = self.reading, list[Mention](), list[Mention]()
        for mention in reading.distinct_mentions():
            leads = [
                t
                for t in self.sentence.original
                if t.end <= mention.token.start and (t.tag in ("FROM", "TO") or t.value == "of")
            ]
            (targets if leads and leads[-1].tag == "TO" else sources).append(mention)
        if (
            not (sources and targets)
            and len(reading.mentions) == 2
            and reading.had("SHIFT")
            and reading.had("FROM")
        ):
            sources, targets = reading.mentions[:1], reading.mentions[1:]
        if not (sources and targets):
            return ()
        # A client that is named once is that of both sides: "from Generic to Brand for Acme".
        clients = [mention for mention in (*sources, *targets) if mention.filter.column == "client"]
        if len(clients) == 1:
            sources, targets = (
                [*side, *(m for m in clients if m not in side)] for side in (sources, targets)
            )
        reading.mentions = sources
        return tuple(mention.filter for mention in targets)

    def _assumed_ratio(self) -> Threshold | None:
        sentence = self.sentence
        for pattern in (
            f"(metric=METRIC) (ASK | IN:of/ | HELD | GOAL)* (MOVE | FACTOR | CMP:=)? (BY | TO | IN:)? (size={_SIZE})"
            " CURRENCY? (MORE | MOVE (?!TO | BY | NUMBER | METRIC | BUDGET))?",
            "(size=NUMBER) CURRENCY? ((MORE | MOVE) IN:?)? (metric=METRIC)",
        ):
            for found in sentence.each(pattern):
                metric, formula = found["metric"], self.reading.catalogue.formula(found["metric"].value)
                if not (formula and formula.is_ratio):
                    continue
                number = found["size"]
                moves = [*found.tagged("MOVE"), *found.tagged("MORE")]
                is_plain = not moves or bool(found.tagged("TO"))
                sentence.drop(*found.tokens)
                if number.tag == "FACTOR":
                    return Threshold(metric.value, "=", float(number.value), of=metric.value)
                if is_plain and number.value == "%" and formula.unit == "money":
                    self.reading.refuse("Say whether {} is a rise or a cut.", number)
                    return None
                if is_plain:
                    return Threshold(
                        metric.value,
                        "=",
                        number.number / (100 if formula.unit == "percent" and number.value != "%" else 1),
                    )
                gains = ("better", "best") if formula.is_cost else ("worse", "worst")
                falls = moves[0].value in ("down", "lowest", "cheap", *gains)
                if number.value == "%":
                    return Threshold(
                        metric.value, "=", 1 + number.number * (-1 if falls else 1), of=metric.value
                    )
                self.reading.refuse("Say what {} changes to, or by what percentage.", *found.tokens)
        return None

    def _length(self) -> int | None:
        sentence = self.sentence
        sign = -1 if sentence.has("EXTEND:shorter") else 1
        if found := sentence.take("DURATION"):
            return sign * int(found.tokens[0].number)
        lengthens = "(EXTEND | BY | EXTRA | IN:)" if sentence.has("EXTEND | EXTRA") else "IN:"
        if found := sentence.find(
            f"{lengthens} (unit=RATE:week/month | UNIT) | (before=RATE:week/month) EXTEND"
        ):
            unit = found.get("unit") or found["before"]
            sentence.drop(unit)
            return sign * UNIT_DAYS[unit.value]
        return None

    def _daily_rate(self) -> _Size | None:
        sentence = self.sentence
        rate = (
            f"({_PER_DAY} METRIC:spend | METRIC:spend {_PER_DAY} | METRIC:daily_budget/run_rate | "
            f"EVERY:date (RATIO | BUDGET))"
        )
        between = "(MOVE | BY | TO | IN | ASK | HELD | PRONOUN | MORE | CMP:=)*"
        patterns = (
            f"(size=NUMBER) CURRENCY? (MORE | EXTRA)? METRIC:spend/impressions? {_PER_DAY}",
            f"{rate} {between} (size={_SIZE})",
            f"(size=FACTOR) ~ {rate}",
            f"(size=NUMBER) CURRENCY? (MORE | MOVE)? ~ {rate}"
            if not sentence.has("NEED | BUDGET")
            else "(size=NOTHING)",
        )
        for pattern in patterns:
            if found := sentence.find(pattern):
                return self._size(found)
        return None

    def _size(self, found: Found | None) -> _Size | None:
        if found is None:
            return None
        sentence, token = self.sentence, found["size"]
        position = sentence.tokens.index(token)
        before = sentence.tokens[position - 1] if position else None
        sentence.drop(token)
        if token.tag == "FACTOR" or token.value == "x":
            return _Size(scale=token.number or float(token.value))
        moves = [
            t
            for t in sentence.original
            if t.tag in ("MOVE", "MORE", "EXTRA", "SHIFT")
            and self._is_in_clause(t, token)
            and not _OF_A_LENGTH.match(sentence.text, t.end)
        ]
        # In "put 500 less into it" the verb says only that an amount changes, and "less" says which way.
        directed = [
            t for t in moves if t.tag == "MORE" and t.start > token.start and sentence.touch(token, t)
        ]
        nearest = min(directed or moves, key=lambda t: abs(t.start - token.start), default=None)
        sign = (
            -1
            if nearest
            and (
                nearest.value in ("down", "lowest")
                or sentence.said(nearest).lower() in ("take", "took", "pull")
            )
            else 1
        )
        if token.value == "%" and nearest is None and not (before and before.tag == "TO"):
            self.reading.refuse("Say whether {} is a rise or a cut.", token)
        if token.value == "%":
            is_target = before is not None and before.tag == "TO"
            return _Size(scale=token.number if is_target else 1 + sign * token.number)
        if nearest is None or (before is not None and before.tag == "TO"):
            return _Size(to=token.number)
        return _Size(add=sign * token.number)

    def _is_in_clause(self, one: Token, other: Token) -> bool:
        first, second = sorted((one, other), key=lambda token: token.start)
        return all(token.tag != "AND" for token in self.sentence.original_between(first, second))

    def _what_if(
        self, size: _Size, rate: _Size, move_to: tuple[Filter, ...], length: int | None, until: date | None
    ) -> WhatIf:
        if move_to:
            moved = size.to or size.add
            share = None if size.scale is None else abs(size.scale - 1) or 1.0
            size = _Size(add=moved and abs(moved), scale=share)
        changes_end = self.reading.had("EXTEND") or size.to is not None or rate == _Size()
        return WhatIf(
            (),
            size.add,
            size.scale,
            size.to,
            move_to,
            length,
            until if changes_end else None,
            rate.to,
            rate.scale,
            rate.add,
        )

    def _with_its_reach(self, what_if: WhatIf, size: Token | None) -> WhatIf:
        """What a share is of, and how an amount is shared among several budgets."""
        sentence = self.sentence
        first = size or next((token for token in sentence.original if token.tag == "NUMBER"), None)
        asks = [t.start for t in sentence.original if t.tag == "ASK" and first and t.start > first.start]
        asks = [
            start for start in asks if not sentence.text[:start].endswith(" of ")
        ]  # "Half of what is left".
        premise = [
            token for token in sentence.original if token.start < min(asks, default=len(sentence.text))
        ]
        if what_if.scale is not None and any(token.tag == "LEFT" for token in premise):
            what_if = replace(what_if, of_left=True)
        if any(token.tag == "EVENLY" or sentence.said(token).lower() == "evenly" for token in premise):
            return replace(what_if, spread="evenly")
        is_an_amount = what_if.scale is None and what_if.rate_scale is None and first is not None
        if is_an_amount and any((token.tag, token.value) == ("PER", "each") for token in premise):
            return replace(what_if, spread="each")
        return what_if

    def _forecast(
        self, forecast: Forecast, size: _Size | None, rate: _Size | None, ahead: list[Stretch], is_extra: bool
    ) -> Forecast:
        reading, sentence = self.reading, self.sentence
        if size:
            scale = None if size.scale is None else size.scale - 1
            forecast = replace(forecast, amount=size.to or size.add, scale=scale)
            is_extra = (is_extra and size.to is None) or scale is not None
        elif sentence.has("LEFT") and forecast.amount is None:
            forecast = replace(forecast, amount_of="budget_left", scale=1.0)
        if rate:
            scale = None if rate.scale is None else rate.scale - 1
            forecast = replace(forecast, daily_rate=rate.to, rate_add=rate.add, scale=scale)
        # A ratio is the rate to go by, as in "at today's CPA", unless it is what is asked for.
        asked = sentence.find("ASK:what WOULD (PRONOUN | NAME)* (metric=METRIC)")
        wanted = asked["metric"].value if asked else None
        amounts = tuple(key for key in forecast.metrics if key == wanted or not reading.is_ratio(key))
        asks_for_spend = sentence.has("METRIC:spend | BUDGET") and (
            forecast.amount is None or forecast.amount_of != "spend"
        )
        forecast = replace(
            forecast,
            metrics=(*amounts, *["spend"] * asks_for_spend)
            if amounts or asks_for_spend
            else forecast.metrics,
        )
        if self.days.covered is None:
            return forecast
        calendar = self.days.calendar
        has_size = forecast.amount is not None or (forecast.scale is not None and not rate) or forecast.assume
        if not (forecast.days or forecast.until or has_size):
            flights = [
                b
                for b in reading.catalogue.source.budgets()
                if b.start and b.end and b.start <= calendar.as_of < b.end
            ]
            month = current("month", calendar.as_of)
            if len({(b.start, b.end) for b in flights}) == 1:
                forecast = replace(forecast, until=flights[0].end, since=flights[0].start)
            elif not sentence.has("FINISH") and month.end > calendar.as_of:
                forecast = replace(forecast, until=month.end, since=month.start)
        elif ahead and ahead[0].token.value != "future":
            start = ahead[0].when.start
            is_whole = start is not None and start <= calendar.as_of
            forecast = replace(forecast, since=start if is_whole else current("month", calendar.as_of).start)
        elif _WITH_THE_PAST.search(sentence.text) or (
            is_extra and not forecast.move_to and not (forecast.days or forecast.until)
        ):
            forecast = replace(forecast, since=calendar.first_day)
        wants_all = (
            sentence.has("ALLTIME | AVERAGE") or not (forecast.days or forecast.until) or forecast.daily_rate
        )
        return (
            forecast
            if wants_all or reading.stretches
            else replace(forecast, when=When(last_days=_RECENT_DAYS))
        )
