"""Words that mean something only after the last ask: "what about 20%?", "the runner-up", "everything else"."""

import math
from dataclasses import replace

import msgspec

from plait.campaigns.language.draft import Draft, Reading
from plait.campaigns.plan.plain import to_plain
from plait.campaigns.plan.steps import Forecast, Side, WhatIf


def read_fragments(reading: Reading) -> None:
    if earlier := reading.earlier:
        _read_another_amount(reading, earlier)
        _read_another_place(reading, earlier)
        _read_the_margin(reading, earlier)
        _read_the_rest(reading, earlier)
        _read_without_it(reading)
        _read_their_total(reading, earlier)


def _read_another_place(reading: Reading, earlier: Draft) -> None:
    """ "And the runner-up?" moves down the last ranking, and "the next one" moves on by one."""
    found = reading.sentence.find("ORDINAL")
    if not (found or earlier.periods or reading.draft.asks_something):
        found = reading.sentence.find("BOUND:after (?=PRONOUN:that AND? $)")
    if not found or len(earlier.rankings) != 1 or reading.draft.rankings:
        return
    (place,), (last,) = found.tokens, earlier.rankings
    is_the_next = reading.sentence.said(place).lower() in ("next", "after")
    skip = last.skip + (last.limit or 1) if is_the_next else int(place.value)
    reading.draft.rankings = [replace(last, limit=1, skip=skip)]
    reading.sentence.drop(place)


def _read_the_margin(reading: Reading, earlier: Draft) -> None:
    """ "By how much?" sets the last pick against the runner-up."""
    picks_one = [(each.limit, each.skip) for each in earlier.rankings] == [(1, 0)] and not earlier.move
    if picks_one and earlier.by and reading.opens_with("BY: ASK:amount/count AND? $"):
        reading.draft.show, reading.draft.rankings = "gap", [replace(earlier.rankings[0], limit=2)]


def _read_another_amount(reading: Reading, earlier: Draft) -> None:
    """ "What about 20%?" puts its amount in the place of the one in the last what-if or threshold."""
    draft = reading.draft
    found = reading.sentence.find("NUMBER")
    if not found or draft.asks_something or reading.sentence.has("NUMBER .* NUMBER"):
        return
    (number,) = found.tokens
    if earlier.scenario:
        draft.scenario = _resized(earlier.scenario, number.number, is_a_share=number.value == "%")
    elif earlier.rankings and not earlier.having and number.number.is_integer() and not number.value:
        draft.rankings = [replace(each, limit=max(1, int(number.number))) for each in earlier.rankings]
    elif len(earlier.having) == 1 and earlier.having[0].value:
        formula = reading.catalogue.formula(earlier.having[0].metric)
        is_in_percent = formula is not None and formula.unit == "percent" and number.value != "%"
        draft.having = [replace(earlier.having[0], value=number.number / (100 if is_in_percent else 1))]
    elif (
        len(earlier.periods) == 1
        and (earlier.when.last_days or 0) > 1
        and not (number.value or draft.periods)
    ):
        draft.periods = [replace(earlier.when, last_days=int(number.number))]
        reading.sentence.drop(number)
    if draft.asks_something:
        reading.sentence.drop(number)
        reading.sentence.take_all("IF")


def _read_without_it(reading: Reading) -> None:
    """ "And without it?" leaves out what the last answer picked."""
    found = reading.sentence.find("NOT:except/without PRONOUN")
    if found and len(reading.shown) == 1 and not reading.shown_days:
        reading.draft.filters.append(replace(reading.shown[0], exclude=True))
        reading.sentence.drop(*found.tokens)
        reading.shown = ()


def _read_their_total(reading: Reading, earlier: Draft) -> None:
    """ "In total?" adds up what the last question picked."""
    draft = reading.draft
    picks = earlier.having or any((each.limit or 0) > 1 for each in earlier.rankings)
    if earlier.by and picks and not earlier.move and draft == Draft() and reading.had("TOTAL"):
        draft.show = "total"


def _read_the_rest(reading: Reading, earlier: Draft) -> None:
    """ "And everything else?" turns round the one thing that the last question picked."""
    draft = reading.draft
    if draft.filters or draft.sides or not (found := reading.sentence.find("REST")):
        return
    if earlier.by and (earlier.having or any(each.limit for each in earlier.rankings)):
        draft.show = "rest"
    elif len(earlier.filters) == 1:
        (own,) = earlier.filters
        draft.filters = [replace(own, exclude=not own.exclude)]
        if reading.sentence.take("VS | COMPARE"):
            draft.by, draft.about = ([c for c in kind if c != own.column] for kind in (draft.by, draft.about))
            draft.filters, draft.sides = [], [Side("", (own,)), Side("the rest", tuple(draft.filters))]
    else:
        return
    reading.sentence.drop(*found.tokens)


def _resized(scenario: WhatIf | Forecast, number: float, is_a_share: bool) -> WhatIf | Forecast | None:
    """The scenario with another size, if it had just one of that kind. A cut stays a cut."""
    names = ("scale", "rate_scale") if is_a_share else ("add", "budget", "daily_rate", "rate_add", "amount")
    sizes = [(name, size) for name in names if (size := getattr(scenario, name, None)) is not None]
    if len(sizes) != 1:
        return None
    ((name, size),) = sizes
    unchanged = 1 if is_a_share and isinstance(scenario, WhatIf) and not scenario.move_to else 0
    return msgspec.convert(
        to_plain(scenario) | {name: unchanged + math.copysign(number, size - unchanged)}, type(scenario)
    )
