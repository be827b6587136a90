"""Whether an ask is a what-if about budgets, a forecast of delivery, or neither."""

import re
from dataclasses import replace

from plait.campaigns.language.draft import Reading, Stretch
from plait.campaigns.language.rules.days import Days
from plait.campaigns.language.rules.scenario_steps import (
    RECENT_DAYS,
    completed_forecast,
    what_if_of,
    with_its_reach,
)
from plait.campaigns.language.rules.suppositions import (
    PER_DAY,
    SIZE,
    Size,
    is_in_clause,
    take_assumed_ratio,
    take_daily_rate,
    take_destination,
    take_length,
    take_size,
)
from plait.campaigns.language.tokens import Found
from plait.campaigns.plan.agents import BUDGET_METRICS
from plait.campaigns.plan.days import When
from plait.campaigns.plan.steps import Forecast

_AS_A_RATE = re.compile(r"(?:'s?)? (?:daily )?(?:rates?|pace|levels?|average)\b", re.IGNORECASE)
_ENDS_AT = ("land", "end up", "come out", "finish", "close")
_EARNS = re.compile(r"earn|\w+ back", re.IGNORECASE)
_PACING = "TOPIC:pace/track/under_pacing/over_pacing"
# What a scenario's own wording leaves behind, once its amounts are read.
_SPENT = (
    "IF | WOULD | HELD | EXTRA | SHIFT | EXTEND | BUDGET | LEFT | NEED | FINISH | NEW | MOVE | MORE "
    "| RATIO | USED | AVERAGE | EVENLY"
    " | RATE | EVERY | TOPIC:pace/track/under_pacing/over_pacing/performance | PER:each | GOAL | "
    "MEETS | METRIC | ACTIVE | LOOSE | WHY | COLUMN | NOUN"
)


class Scenarios:
    def __init__(self, reading: Reading, days: Days) -> None:
        self.reading, self.sentence, self.days = reading, reading.sentence, days

    def read(self) -> None:
        reading, sentence = self.reading, self.sentence
        ahead = [stretch for stretch in reading.stretches if self._is_ahead(stretch)]
        if not ahead:
            self._read_past_outcomes()
        has_amount = sentence.has(f"{SIZE} | DURATION | EXTEND") and not sentence.has("CMP NUMBER")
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
            or sentence.has(f"NUMBER CURRENCY? {PER_DAY}")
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
        if not (ahead and self.sentence.has("NEED") and self.sentence.has(PER_DAY)) or self._outcomes():
            return False
        ends = {budget.end for budget in self.reading.catalogue.source.budgets()}
        return bool(ends) and ahead[-1].when.end not in ends and ahead[-1].token.value != "ending"

    def _asks_for_the_daily_need(self) -> bool:
        is_of_delivery = self._outcomes() or self.reading.stretches or self.reading.had("WHY", "ASK:which")
        return (
            self._has_budgets()
            and not is_of_delivery
            and self.sentence.has(f"{PER_DAY} | NEED | LEFT | METRIC:run_rate")
        )

    def _is_ahead(self, stretch: Stretch) -> bool:
        return stretch.when.end is not None and stretch.when.end > self.days.calendar.as_of

    def _is_the_usual_rate(self, stretch: Stretch) -> bool:
        return stretch.when == When(last_days=RECENT_DAYS) and self.reading.had(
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
        move_to = take_destination(reading)
        assume = take_assumed_ratio(reading)
        length = take_length(sentence)
        rate = take_daily_rate(reading)
        counted = self._counted_outcome()
        self._refuse_a_changed_outcome()
        is_extra = sentence.has("EXTRA | MOVE | MORE")
        sized = sentence.find(f"(size={SIZE})")
        size = take_size(reading, sized)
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
            what_if = what_if_of(reading, size or Size(), rate or Size(), move_to, length, until)
            reading.draft.scenario = with_its_reach(sentence, what_if, sized["size"] if sized else None)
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
            reading.draft.scenario = completed_forecast(self.days, forecast, size, rate, ahead, is_extra)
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
        change = f"(MOVE (BY | TO)? {SIZE} | {SIZE} (MORE | MOVE) | FACTOR)"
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
        return formula.key if formula and formula.adds_up and not self.sentence.has(SIZE) else None

    def _is_of_spending(self, sized: Found | None) -> bool:
        """ "If it spends 20% less" changes the daily rate, and leaves the budget as it is."""
        if sized is None or not self._has_budgets():
            return False
        own = [token for token in self.sentence.original if is_in_clause(self.sentence, token, sized["size"])]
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
