"""The step for what has been supposed, with what the wording leaves unsaid filled in."""

import re
from dataclasses import replace
from datetime import date

from plait.campaigns.language.draft import Reading, Stretch
from plait.campaigns.language.rules.days import Days
from plait.campaigns.language.rules.suppositions import Size
from plait.campaigns.language.tokens import Sentence, Token
from plait.campaigns.plan.days import When, current
from plait.campaigns.plan.steps import Filter, Forecast, WhatIf

RECENT_DAYS = 7
_WITH_THE_PAST = re.compile(r"\b(?:including|counting|on top of) [^,?.]*\b(?:already|so far|to date)\b", re.I)


def what_if_of(
    reading: Reading,
    size: Size,
    rate: Size,
    move_to: tuple[Filter, ...],
    length: int | None,
    until: date | None,
) -> WhatIf:
    if move_to:
        moved = size.to or size.add
        share = None if size.scale is None else abs(size.scale - 1) or 1.0
        size = Size(add=moved and abs(moved), scale=share)
    changes_end = reading.had("EXTEND") or size.to is not None or rate == Size()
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


def with_its_reach(sentence: Sentence, what_if: WhatIf, size: Token | None) -> WhatIf:
    """What a share is of, and how an amount is shared among several budgets."""
    first = size or next((token for token in sentence.original if token.tag == "NUMBER"), None)
    asks = [t.start for t in sentence.original if t.tag == "ASK" and first and t.start > first.start]
    asks = [start for start in asks if not sentence.text[:start].endswith(" of ")]  # "Half of what is left".
    premise = [token for token in sentence.original if token.start < min(asks, default=len(sentence.text))]
    if what_if.scale is not None and any(token.tag == "LEFT" for token in premise):
        what_if = replace(what_if, of_left=True)
    if any(token.tag == "EVENLY" or sentence.said(token).lower() == "evenly" for token in premise):
        return replace(what_if, spread="evenly")
    is_an_amount = what_if.scale is None and what_if.rate_scale is None and first is not None
    if is_an_amount and any((token.tag, token.value) == ("PER", "each") for token in premise):
        return replace(what_if, spread="each")
    return what_if


def completed_forecast(
    days: Days, forecast: Forecast, size: Size | None, rate: Size | None, ahead: list[Stretch], is_extra: bool
) -> Forecast:
    reading, sentence = days.reading, days.sentence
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
        metrics=(*amounts, *["spend"] * asks_for_spend) if amounts or asks_for_spend else forecast.metrics,
    )
    if days.covered is None:
        return forecast
    calendar = days.calendar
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
    return forecast if wants_all or reading.stretches else replace(forecast, when=When(last_days=RECENT_DAYS))
