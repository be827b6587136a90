"""Phrases for a budget's figures: what is left, what is used, what is needed a day, where it will land."""

from plait.campaigns.language.draft import Reading
from plait.campaigns.language.tokens import Token
from plait.campaigns.plan.agents import BUDGET_METRICS
from plait.campaigns.plan.days import When

_RECENT_DAYS = 7
_SPEND = "METRIC:spend/impressions"
_PACING = "TOPIC:pace/track/under_pacing/over_pacing"
_ASKS_FOR_A_FIGURE = (
    "ASK:amount",
    "ASK:what",
    "ASK:which",
    "TOTAL",
    "END",
    "CMP",
    "BY",
    "SHARE",
    "MORE",
    "PER",
    "VS",
)


def read_budgets(reading: Reading) -> None:
    sentence = reading.sentence

    def as_metric(key: str, *tokens: Token | None) -> None:
        """The metric stands where the first of `tokens` did."""
        first, *others = filter(None, tokens)
        sentence.drop(*others)
        sentence.merge([first], "METRIC", key)

    def one(pattern: str) -> Token | None:
        found = sentence.find(pattern)
        return found.tokens[0] if found else None

    _read_a_run_rate_without_budgets(reading)
    if (
        reading.earlier
        and set(reading.earlier.metrics) & set(BUDGET_METRICS)
        and sentence.has("ASK:count UNIT:date ~ $")
    ):
        as_metric("days_left", one("UNIT:date"))
    for found in sentence.each("(UNIT:date | FILLER:plain) ~ LEFT | LEFT UNIT:date"):
        if found.tagged("UNIT") or "time" in sentence.said(*found.tokens).lower():
            as_metric("days_left", *found.tokens)
    for found in sentence.each(f"SHARE ~ (BUDGET | {_SPEND}) ~ LEFT | BUDGET ~ LEFT ~ SHARE (?!IN:of)"):
        as_metric("budget_left_share", *found.tokens)
    if sentence.has("LEFT DURATION") and sentence.has("NEED"):
        _read_days_to_go(reading)
    per_day = one("RATE:date | EVERY:date | METRIC:daily_budget/run_rate")
    is_shared_out = sentence.has("(BUDGET | LEFT) ~ RATE:date") and not sentence.has("METRIC | USED")
    if is_shared_out and all(budget.per_day for budget in reading.catalogue.source.budgets()):
        as_metric("daily_budget", one("BUDGET | LEFT"), per_day)
        per_day = None
    is_free = (reading.had("FINISH") or is_shared_out) and not reading.had("WOULD:future")
    if per_day and (sentence.has("NEED") or is_free) and not sentence.has("METRIC:conversions/clicks/cpa"):
        is_the_gap = sentence.has(
            "ASK:amount (MORE | EXTRA) | END EVERY? MOVE:up | ASK:amount ~ NEED ~ MOVE:up"
        )
        as_metric(
            "daily_gap" if is_the_gap else "required_daily",
            per_day,
            one(_SPEND),
            one("NEED"),
            one("BUDGET"),
            one("AVERAGE"),
            one("MOVE"),
        )
        sentence.take_all(
            f"{_PACING} | METRIC:spend | MORE | EXTRA | NEW | EVENLY" + " | LEFT" * is_shared_out
        )
    for found in sentence.each(f"{_SPEND}? NEED ASK:yesno METRIC:spend?"):
        as_metric("expected_spend", *reversed(found.tokens))
        sentence.take_all("VS")
    owes = reading.had("ASK:amount", "ASK:count") and not per_day and not reading.stretches
    if (
        owes
        and (need := one("NEED"))
        and not sentence.has("LEFT | METRIC:conversions/clicks/cpa/expected_spend")
    ):
        sentence.merge([need], "LEFT")  # "How much does it still have to spend?"
        sentence.take_all(f"MORE | {_PACING}")
    if left := one("LEFT"):
        sentence.take_all("LEFT")
        as_metric("budget_left", left, one("BUDGET"), None if reading.had("AND:") else one(_SPEND))
    _read_shares_used(reading)
    for found in sentence.each("MEETS:worse ~ BUDGET"):
        sentence.merge(found.tokens, "TOPIC", "under_pacing")
    if sentence.has("WOULD:future") and not reading.stretches:
        for found in sentence.each("METRIC:budget_left/budget_used"):
            as_metric(found.tokens[0].value.replace("budget", "projected"), *found.tokens)
    if (
        sentence.has("WOULD:future")
        and not sentence.has("METRIC:projected_gap/projected_left/projected_used/days_of_budget")
        and not reading.stretches
        and not sentence.has("TOPIC:pace/track | ASK:when")
        and not reading.draft.scenario
    ):
        gap = (
            one("TOPIC:under_pacing/over_pacing")
            if reading.had("ASK:amount", "ASK:what", "ASK:which", "END")
            else None
        )
        if gap:
            as_metric("projected_gap", gap, one("WOULD"), one(_SPEND), one("BUDGET"))
            reading.draft.topics.append(gap.value)
        elif (
            (not sentence.has(_PACING) and not reading.had("ASK:yesno", "NOT"))
            or reading.had("ASK:where", "ASK:what", "ASK:amount")
        ) and not sentence.has(_PACING):
            as_metric("projected", one("WOULD"), one(_SPEND), one("METRIC:run_rate"))
    if budget := one("BUDGET"):
        others = [
            token for token in sentence.tokens if token.tag == "METRIC" and token.value in BUDGET_METRICS
        ]
        if others or (reading.had(*_ASKS_FOR_A_FIGURE) and not sentence.has(f"{_PACING} | WOULD")):
            as_metric("budget", budget)
        elif not sentence.has("TOPIC:weak/strong/everything"):
            sentence.merge([budget], "TOPIC", "pace")
    if any(token.value in BUDGET_METRICS for token in sentence.tokens):
        sentence.take_all("FINISH | HELD | WOULD | USED")


def _read_a_run_rate_without_budgets(reading: Reading) -> None:
    """It is then the average day of the period named, or of the last 7."""
    found, draft = reading.sentence.find("METRIC:run_rate"), reading.draft
    if found and reading.catalogue.has_days and not reading.catalogue.source.budgets():
        if reading.sentence.has("METRIC .* METRIC"):
            reading.sentence.drop(*found.tokens)
        else:
            reading.sentence.merge(found.tokens, "METRIC", "spend")
        reading.metrics = [token for token in reading.metrics if token.value != "run_rate"]
        draft.average_per, draft.periods = "date", draft.periods or [When(last_days=_RECENT_DAYS)]


def _read_days_to_go(reading: Reading) -> None:
    """ "For the remaining 12 days" adds nothing, if that is how many there are."""
    found, catalogue = reading.sentence.find("LEFT (days=DURATION)"), reading.catalogue
    today = reading.as_of or catalogue.last_day
    if found and today:
        to_go = {(budget.end - today).days for budget in catalogue.source.budgets() if budget.end}
        if to_go == {found["days"].number}:
            reading.sentence.drop(*found.tokens)


def _read_shares_used(reading: Reading) -> None:
    sentence = reading.sentence
    used = f"({_SPEND} | USED | TOPIC:track)"
    if found := sentence.find("SHARE ~ FINISH ~ (TOPIC:pace | USED)?"):
        sentence.merge(found.tokens, "METRIC", "time_used")
    if found := sentence.find("(cmp=CMP) (share=NUMBER:%) ~ (budget=BUDGET)"):
        sentence.drop(found["budget"])
        sentence.take_all(used)
        sentence.put(Token("METRIC", "budget_used", found["cmp"].start - 1, found["cmp"].start), [])
    elif sentence.has("SHARE IN:of BUDGET AND: METRIC") and reading.mentions:
        return  # An item's share of all the budget, beside its share of something else.
    elif sentence.has("BUDGET") and (
        sentence.has("SHARE | USED") or sentence.has("BUDGET ~ METRIC:spend ~ CMP NUMBER:%")
    ):
        is_share = sentence.has("SHARE | NUMBER:% | END") or "utili" in sentence.text.lower()
        if sentence.has(f"{used} | SHARE ~ BUDGET") and (sentence.has(used) or not reading.mentions):
            budget = sentence.take_all("BUDGET")[0]
            sentence.take_all(f"{used} | SHARE")
            key = "budget_used" if is_share else "budget_spent"
            if _is_of_some_days(reading):
                key = "spend"
                if is_share:
                    reading.refuse("The share of {} is known up to a day, not for some days alone.", budget)
            sentence.put(Token("METRIC", key, budget.start, budget.end), [])


def _is_of_some_days(reading: Reading) -> bool:
    """ "Used yesterday" is that day's spend, where "used by yesterday" counts from the start of the flight."""
    starts = [budget.start for budget in reading.catalogue.source.budgets()]
    return any(
        each.when.last_days or each.when.has_gaps or (each.when.start and each.when.start not in starts)
        for each in reading.stretches
        if each.token.value not in ("month", "current", "ending")
        or "week" in reading.sentence.said(each.token)
    )
