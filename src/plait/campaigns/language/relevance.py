"""Whether a message is about campaign data at all."""

from collections.abc import Sequence

from plait.campaigns.language.tokens import Token

_OF_THE_TRADE = (
    "METRIC",
    "TOPIC",
    "COLUMN",
    "BUDGET",
    "NAME",
    "WHY",
    "GOAL",
    "PROFIT",
    "LEFT",
    "FINISH",
    "PLACE",
)


def is_off_topic(tokens: Sequence[Token], follows: bool) -> bool:
    ours = [
        token
        for token in tokens
        if token.tag in _OF_THE_TRADE
        or (token.tag == "UNKNOWN" and token.value)
        or (token.tag == "NUMBER" and token.fits)
    ]
    unknown = sum(token.tag == "UNKNOWN" and not token.value for token in tokens)
    if ours:
        return unknown > len(ours) and all(
            token.tag != "NAME" and token.value in ("", "spend", "pace", "size", "performance", "creative")
            for token in ours
        )
    asks = ("PERIOD", "DAYS", "END", "MOVE", "UNIT", "EVERY", "LOOSE", "WHOLE", "WOULD", "NEED", "RATE")
    if follows and tokens and tokens[0].tag in ("AND", "AGAIN", "BY"):
        return False
    return bool(unknown) or not any(
        token.tag
        in (
            *asks,
            *(
                (
                    "CMP",
                    "WINDOW",
                    "NOT",
                    "SHARE",
                    "TOTAL",
                    "RELATIVE",
                    "AVERAGE",
                    "ALLTIME",
                    "ASK",
                    "REST",
                    "MEDIAN",
                    "ORDINAL",
                )
                if follows
                else ()
            ),
        )
        for token in tokens
    )


def names_a_subject(tokens: Sequence[Token]) -> bool:
    """Whether a message that gives the last plan again can be the same question, asked once more."""
    return any(token.tag in (*_OF_THE_TRADE, "PERIOD", "END", "ALLTIME", "WHOLE") for token in tokens)
