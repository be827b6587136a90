"""What a scenario supposes: an amount, a daily rate, a length, a ratio, and where money moves to."""

import re
from dataclasses import dataclass

from plait.campaigns.language.draft import Mention, Reading
from plait.campaigns.language.tokens import Found, Sentence, Token
from plait.campaigns.plan.days import UNIT_DAYS
from plait.campaigns.plan.steps import Filter, Threshold

PER_DAY = "(RATE:date | EVERY:date)"
SIZE = "(NUMBER | FACTOR)"
# In "15 more days" and "add two weeks" it is the time that grows, and not an amount said beside it.
_OF_A_LENGTH = re.compile(
    r" (?:\w+ )?(?:more )?(?:days|weeks|months)\b| (?:day|week|month)\b(?! (?:spend|budget|rate))",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Size:
    """An amount as it was said: to be set, added, or multiplied by."""

    to: float | None = None
    add: float | None = None
    scale: float | None = None


def take_destination(reading: Reading) -> tuple[Filter, ...]:
    """The names after "to", if others come after "from"."""
    sources, targets = list[Mention](), list[Mention]()
    for mention in reading.distinct_mentions():
        leads = [
            t
            for t in reading.sentence.original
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
        sources, targets = ([*side, *(m for m in clients if m not in side)] for side in (sources, targets))
    reading.mentions = sources
    return tuple(mention.filter for mention in targets)


def take_assumed_ratio(reading: Reading) -> Threshold | None:
    sentence = reading.sentence
    for pattern in (
        f"(metric=METRIC) (ASK | IN:of/ | HELD | GOAL)* (MOVE | FACTOR | CMP:=)? (BY | TO | IN:)? (size={SIZE})"
        " CURRENCY? (MORE | MOVE (?!TO | BY | NUMBER | METRIC | BUDGET))?",
        "(size=NUMBER) CURRENCY? ((MORE | MOVE) IN:?)? (metric=METRIC)",
    ):
        for found in sentence.each(pattern):
            metric, formula = found["metric"], reading.catalogue.formula(found["metric"].value)
            if not (formula and formula.is_ratio):
                continue
            number = found["size"]
            moves = [*found.tagged("MOVE"), *found.tagged("MORE")]
            is_plain = not moves or bool(found.tagged("TO"))
            sentence.drop(*found.tokens)
            if number.tag == "FACTOR":
                return Threshold(metric.value, "=", float(number.value), of=metric.value)
            if is_plain and number.value == "%" and formula.unit == "money":
                reading.refuse("Say whether {} is a rise or a cut.", number)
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
                return Threshold(metric.value, "=", 1 + number.number * (-1 if falls else 1), of=metric.value)
            reading.refuse("Say what {} changes to, or by what percentage.", *found.tokens)
    return None


def take_length(sentence: Sentence) -> int | None:
    sign = -1 if sentence.has("EXTEND:shorter") else 1
    if found := sentence.take("DURATION"):
        return sign * int(found.tokens[0].number)
    lengthens = "(EXTEND | BY | EXTRA | IN:)" if sentence.has("EXTEND | EXTRA") else "IN:"
    if found := sentence.find(f"{lengthens} (unit=RATE:week/month | UNIT) | (before=RATE:week/month) EXTEND"):
        unit = found.get("unit") or found["before"]
        sentence.drop(unit)
        return sign * UNIT_DAYS[unit.value]
    return None


def take_daily_rate(reading: Reading) -> Size | None:
    sentence = reading.sentence
    rate = (
        f"({PER_DAY} METRIC:spend | METRIC:spend {PER_DAY} | METRIC:daily_budget/run_rate | "
        f"EVERY:date (RATIO | BUDGET))"
    )
    between = "(MOVE | BY | TO | IN | ASK | HELD | PRONOUN | MORE | CMP:=)*"
    patterns = (
        f"(size=NUMBER) CURRENCY? (MORE | EXTRA)? METRIC:spend/impressions? {PER_DAY}",
        f"{rate} {between} (size={SIZE})",
        f"(size=FACTOR) ~ {rate}",
        f"(size=NUMBER) CURRENCY? (MORE | MOVE)? ~ {rate}"
        if not sentence.has("NEED | BUDGET")
        else "(size=NOTHING)",
    )
    for pattern in patterns:
        if found := sentence.find(pattern):
            return take_size(reading, found)
    return None


def take_size(reading: Reading, found: Found | None) -> Size | None:
    if found is None:
        return None
    sentence, token = reading.sentence, found["size"]
    position = sentence.tokens.index(token)
    before = sentence.tokens[position - 1] if position else None
    sentence.drop(token)
    if token.tag == "FACTOR" or token.value == "x":
        return Size(scale=token.number or float(token.value))
    moves = [
        t
        for t in sentence.original
        if t.tag in ("MOVE", "MORE", "EXTRA", "SHIFT")
        and is_in_clause(sentence, t, token)
        and not _OF_A_LENGTH.match(sentence.text, t.end)
    ]
    # In "put 500 less into it" the verb says only that an amount changes, and "less" says which way.
    directed = [t for t in moves if t.tag == "MORE" and t.start > token.start and sentence.touch(token, t)]
    nearest = min(directed or moves, key=lambda t: abs(t.start - token.start), default=None)
    sign = (
        -1
        if nearest
        and (
            nearest.value in ("down", "lowest") or sentence.said(nearest).lower() in ("take", "took", "pull")
        )
        else 1
    )
    if token.value == "%" and nearest is None and not (before and before.tag == "TO"):
        reading.refuse("Say whether {} is a rise or a cut.", token)
    if token.value == "%":
        is_target = before is not None and before.tag == "TO"
        return Size(scale=token.number if is_target else 1 + sign * token.number)
    if nearest is None or (before is not None and before.tag == "TO"):
        return Size(to=token.number)
    return Size(add=sign * token.number)


def is_in_clause(sentence: Sentence, one: Token, other: Token) -> bool:
    first, second = sorted((one, other), key=lambda token: token.start)
    return all(token.tag != "AND" for token in sentence.original_between(first, second))
