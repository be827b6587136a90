"""One negation over a list of unlike things: "excluding weekends, Austin and ads with no sales".

Names, days and picks are read by separate rules, so the negation is said again wherever the list turns from one kind
to another.
"""

from itertools import pairwise

from plait.campaigns.language.draft import Reading
from plait.campaigns.language.tokens import Found, Token

_NAMES = "COLUMN? NAME+ COLUMN?"
_DAYS = "DAYS | (BETWEEN PERIOD AND: | PERIOD (TO | BOUND:until)?)? PERIOD"
_TEST = "METRIC? CMP CURRENCY? NUMBER CURRENCY? (IN? METRIC)? | NOT:no METRIC"
_PICK = (
    f"END NUMBER? METRIC? (COLUMN | UNIT) (BY METRIC)? | (COLUMN | UNIT) (IN:with | PRONOUN:that)? ({_TEST})"
)
_ITEM = f"({_PICK} | {_NAMES} | {_DAYS})"
_LIST = f"(list=({_ITEM} AND:/or/comma+)* {_ITEM} AND:comma? (AND: | AND:or IN?) {_ITEM})"


def read_mixed_exceptions(reading: Reading) -> None:
    for pattern in (f"(no=NOT:/except/without/minus) (IN | FROM)? {_LIST}", f"{_LIST} (no=NOT:after)"):
        for found in reading.sentence.each(pattern):
            _repeat_the_negation(reading, found)
    for found in reading.sentence.each(
        "NAME COLUMN? AND:or IN? (PERIOD | DAYS) | (PERIOD | DAYS) AND:or IN? NAME"
    ):
        reading.refuse("I cannot join an item and days with 'or', as {} does. Ask for each.", *found.tokens)


def _repeat_the_negation(reading: Reading, found: Found) -> None:
    sentence, items = reading.sentence, _items(found.groups["list"])
    following = sentence.after(found.tokens[-1])
    for one, other in pairwise(items):
        if _kind(one) == _kind(other):
            continue
        joints = sentence.between(one[-1], other[0])
        if joints[-1].value == "comma" and following and following.tag == "METRIC":
            return  # The question itself begins here: "excluding Brand, April and May spend".
        if joints[-1].value == "comma" and _kind(other) == _kind(items[-1]) == "days":
            reading.refuse(
                'I cannot tell whether to leave out {} too. Put "in" or "and" before the days.',
                *other,
                *items[-1],
            )
            return
        sentence.merge(joints, "NOT", "after" if found["no"].value == "after" else "except")


def _items(tokens: list[Token]) -> list[list[Token]]:
    items: list[list[Token]] = [[]]
    for token in tokens:
        if token.tag == "AND":
            items.append([])
        else:
            items[-1].append(token)
    return [item for item in items if item]


def _kind(item: list[Token]) -> str:
    tags = {token.tag for token in item}
    return "names" if "NAME" in tags else "days" if tags & {"PERIOD", "DAYS"} else "pick"
