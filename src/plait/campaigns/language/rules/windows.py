"""Running totals and moving averages, and the day on which a total was reached."""

import re

from plait.campaigns.language.draft import Reading
from plait.campaigns.language.tokens import Token

_USUAL_DAYS = 7
_REACHES = ("pass", "cross", "surpass", "hit", "reach", "break", "broke", "get to", "got to")


def read_windows(reading: Reading) -> None:
    """This comes before the days are read, or "7 day" would be taken for the last 7."""
    if found := reading.sentence.take("WINDOW:moving"):
        _read_moving_average(reading, found.tokens[0])
    reading.draft.cumulative = bool(reading.sentence.take_all("WINDOW:cumulative"))
    _read_milestone(reading)


def _read_moving_average(reading: Reading, word: Token) -> None:
    sentence = reading.sentence
    if not sentence.take_all("AVERAGE") and sentence.said(word).lower() == "rolling":
        return  # "Rolling 30 day spend" is the sum of the last 30 days.
    reading.draft.moving_days = _USUAL_DAYS
    for found in sentence.each("NUMBER: UNIT | PERIOD:rolling"):
        said = sentence.said(*found.tokens).lower()
        if said.startswith(("the", "last", "past")):
            continue  # These are the days to show.
        if found.tagged("UNIT") and found.tokens[1].value == "date":
            reading.draft.moving_days = max(1, int(found.tokens[0].number))
        elif re.fullmatch(r"\d+d", said):
            reading.draft.moving_days = max(1, int(said[:-1]))
        else:
            reading.refuse('Give {} in days, as in "28 day moving average".', *found.tokens)
        sentence.drop(*found.tokens)
        return


def _read_milestone(reading: Reading) -> None:
    """ "When did we pass 1,000 leads?" is about the total so far, and not about one day's."""
    sentence, draft = reading.sentence, reading.draft
    asks_when = sentence.has("(ASK:when | ASK:what/which UNIT:date) ASK:yesno")
    found = sentence.find("(verb=CMP:>/>= | MEETS:better | METRIC:reach | TOPIC | BY:split) CURRENCY? NUMBER")
    if not (asks_when and found) or sentence.has("WOULD | RATE | EVERY | NUMBER .* UNIT | BUDGET | NUMBER:%"):
        return
    if any(reading.is_ratio(token.value) for token in sentence.tokens if token.tag == "METRIC"):
        return
    if draft.cumulative or sentence.has("TOTAL") or sentence.said(found["verb"]).lower().startswith(_REACHES):
        sentence.merge([found["verb"]], "CMP", ">=")
        draft.cumulative = True
