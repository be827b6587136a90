"""Cutting a message into its asks: "what did we spend, and which ad did best?" is two."""

from collections.abc import Sequence

from plait.campaigns.language.tokens import Token

_SUBJECTS = ("METRIC", "TOPIC", "BUDGET", "WHY", "LEFT", "GOAL", "FINISH")
_SUPPOSING = ("IF", "EXTEND", "SHIFT", "EXTRA", "FACTOR")
_PAIRED = ("METRIC", "NAME", "PERIOD", "DAYS")
_RELATES = (
    "VS",
    "COMPARE",
    "CMP",
    "THAN",
    "MORE",
    "MOVE",
    "NOT",
    "BETWEEN",
    "TOTAL",
    "SHARE",
    "NUMBER",
    "END",
)
_NARROWS = ("and only", "and just")
_CONTINUES = ("NOT", "CMP", "NUMBER", "METRIC", "END", "ACTIVE", "MEETS", "PROFIT")


def asks_in(text: str, tokens: Sequence[Token]) -> list[list[Token]]:
    asks: list[list[Token]] = [[]]
    for position, token in enumerate(tokens):
        if (
            token.tag == "AND"
            and token.value != "or"
            and _divides(text, asks[-1], token, _next_part(tokens, position))
        ):
            asks.append([])
        elif token.tag != "FILLER" or token.value == "plain" or (token.value == "aside" and token.fits):
            asks[-1].append(token)
    return [ask for ask in asks if ask]


def _next_part(tokens: Sequence[Token], position: int) -> list[Token]:
    """The tokens after a joining word, up to the next."""
    part: list[Token] = []
    for token in tokens[position + 1 :]:
        if token.tag == "AND" and token.value != "or":
            if part:
                break
        elif token.tag != "FILLER" and not (token.tag == "AGAIN" and token.value == "also"):
            part.append(token)
    return part


def _are_parallel(text: str, left: Sequence[Token], right: Sequence[Token]) -> bool:
    """ "Spend in May and revenue in June" is two figures, and not both metrics for both months."""

    def words(side: Sequence[Token], tag: str) -> set[str]:
        return {text[token.start : token.end].lower() for token in side if token.tag == tag}

    for whole, part in ((left, right), (right, left)):  # "Overall CPA and CPA for Canada".
        is_the_whole = (words(whole, "WHOLE") or (whole is left and words(whole, "TOTAL"))) and not words(
            whole, "NAME"
        )
        is_said_twice = words(whole, "METRIC") and words(whole, "METRIC") == words(part, "METRIC")
        if is_the_whole and is_said_twice and words(part, "NAME") and not words(part, "SHARE"):
            return True
    is_of_its_own_item = left[-1].tag == "NAME" and words(left, "METRIC")
    if is_of_its_own_item and {token.tag for token in right} - {"AND"} == {"METRIC", "WHOLE"}:
        return True  # "Spend on mobile and CPA overall".
    if words(left, "END") and words(left, "METRIC") and right[0].tag == "END":
        # "The best day for ROAS in April and the worst in May".
        return any(words(left, tag) and words(right, tag) - words(left, tag) for tag in ("PERIOD", "NAME"))
    if any(token.tag in _RELATES for token in (*left, *right)):
        return False
    are_both_split = words(left, "BY") and words(right, "BY")
    paired = (*_PAIRED, "COLUMN") if are_both_split else _PAIRED
    pairs = [(words(left, tag), words(right, tag)) for tag in paired]
    differing = sum(bool(one and other and one != other) for one, other in pairs)
    return differing > 1 and len(words(right, "PERIOD")) < 2


def _divides(text: str, left: Sequence[Token], joint: Token, right: Sequence[Token]) -> bool:
    left = [token for token in left if token.tag not in ("AND", "FILLER")]
    if not left or not right:
        return False
    before, after = {token.tag for token in left}, {token.tag for token in right}
    has_an_amount = "NUMBER" in before and not before.isdisjoint(("MOVE", "NEED"))
    has_an_amount = has_an_amount or ("NUMBER" in before and "ASK" not in before and "WOULD" in after)
    is_a_premise = not before.isdisjoint(_SUPPOSING) or has_an_amount or "HELD" in before
    sets_the_scene = (
        left[0].tag in ("IN", "NOT", "BETWEEN", "FROM", "PERIOD", "BOUND", "PER", "BY", "TO")
        and "ASK" not in before
    ) or before - {"VS"} == {"NAME", "COLUMN"}
    if (
        (is_a_premise and not (joint.value == "stop" and "ASK" in before))
        or sets_the_scene
        or right[0].tag == "IF"
    ):
        return False
    if joint.value in ("", "comma") and _are_parallel(text, left, right):
        return True
    if before.isdisjoint((*_SUBJECTS, "COLUMN", "UNIT")) or (left[-1].tag == right[0].tag == "COLUMN"):
        return False
    opener = right[0]
    if text[opener.start : opener.end].lower() in _NARROWS and after.isdisjoint(_SUBJECTS):
        return False  # "CPM in Texas, and only in June" is one ask.
    if [token.tag for token in right] == ["ASK", "COLUMN"] and "END" in before and "COLUMN" not in before:
        return False  # "Who gets the most clicks, which ad?" says late what is to be ranked.
    if opener.tag == "WHY" or (opener.tag == "AGAIN" and opener.value == ""):
        return True
    if opener.tag == "ASK" or opener.value == "future":
        if (
            opener.value == "yesno"
            and (len(right) < 2 or right[1].tag in _CONTINUES)
            and "TOPIC" not in after
            and "MOVE" not in after
        ):
            return False
        return len(right) > 1 and (joint.value == "stop" or not before.isdisjoint((*_SUBJECTS, "ASK", "END")))
    if opener.tag in ("TOTAL", "WHOLE") and {"END", "COLUMN"} <= before and {"WHOLE", "METRIC"} <= after:
        return True  # "The top ad by clicks and total clicks overall" also asks for the account's.
    if opener.tag == "COLUMN" and "END" in after and {"TOTAL", "METRIC"} <= before and "END" not in before:
        return True  # "Total leads, plus the region with the most".
    if opener.tag == "END":
        is_whole = "COLUMN" in before or ("END" not in before and not before.isdisjoint(_SUBJECTS))
        return "COLUMN" in after and is_whole
    verdicts = [
        {t.value for t in side if t.tag == "TOPIC" and t.value != "performance"}
        | {t.tag for t in side if t.tag == "BUDGET"}
        for side in (left, right)
    ]
    if any(verdicts) and verdicts[0] != verdicts[1] and not after.isdisjoint((*_SUBJECTS, "COLUMN")):
        is_one_list = (
            "BUDGET" in verdicts[0] | verdicts[1]
            and "METRIC" in before | after
            and "TOPIC" not in before | after
        )
        return not is_one_list and "CMP" not in before | after
    is_a_subject = (
        opener.tag == "COLUMN"
        and before.isdisjoint(("BY", "PER", "COLUMN"))
        and not after & {"METRIC", "CMP"}
    )
    return is_a_subject and not before.isdisjoint(("TOPIC", "GOAL"))
