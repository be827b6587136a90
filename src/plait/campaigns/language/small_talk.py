"""What surrounds a question and is no part of it: "Morning! My boss is chasing me."

Filler is only filler where it cannot be a name. "Review" says nothing in "can you review spend", and
is a campaign that the data lacks in "spend on the review campaign".
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from plait.campaigns.catalogue.words import fold
from plait.campaigns.language import lexicon
from plait.campaigns.language.tokens import Token

_BREAK = re.compile(r"[,;:?!()\u2013\u2014]|\.(?!\S)| - ")
_SPEAKS = re.compile(
    r"^\W*(?:\w+ )?(?:i|we|my|our|you|hope|need|got|have|just|trying|doing|heading|about to"
    r"|sorry|apologies|putting together|working on|filling in)\b",
    re.I,
)
_BEARING = (
    "METRIC",
    "NAME",
    "TOPIC",
    "BUDGET",
    "WHY",
    "IF",
    "CMP",
    "END",
    "GOAL",
    "PROFIT",
    "LEFT",
    "DAYS",
    "EXTEND",
)
_CHATS = re.compile(r"\W*(?:i|i'm|i've|im|sorry|apologies|hope|my|this is|it's been)\b", re.I)
_STATES_A_WISH = re.compile(
    r"\b(?:want|need|care|interested|mean|meant|prefer|like|after|looking for|only|just|count|ignor\w+|exclud\w+)\b",
    re.I,
)
_NEVER_IDLE = (
    "METRIC",
    "NAME",
    "COLUMN",
    "BUDGET",
    "NUMBER",
    "PERIOD",
    "DAYS",
    "END",
    "AVERAGE",
    "EVERY",
    "RATE",
)
_NARROWS = re.compile(
    r"\b(?:in|on|for|from|about|at|with|only|just|except|not|but)(?: the| our| my)? $", re.I
)
_POINTS_BACK = ("there", "them", "those", "these", "they", "their", "its")
_LEADS_TO_A_NAME = re.compile(
    r"\b(?:in|on|for|from|of|vs|versus|excluding|except|without)( the| our| my)? $", re.I
)
_LEADS_TO_A_COLUMN = re.compile(r"\b(?:by|per|each|which|many|top(?: \d+)?|best|worst) $", re.I)
# "By state" names a column, where "which ate the most" and "how many arrived" do not.
_GOES_ON_AS_A_VERB = re.compile(r"\w+(?:ed|ing)\b|\w+ (?:the|our|up|us|most|more|least|less)\b", re.I)
_DETERMINED = re.compile(r"\b(?:the|our|my|many|total|per|of) $", re.I)
_ASKS_FOR_IT = re.compile(r"(?:[,;:.!?]|(?<!\bdo )(?<!will )(?<!would )\bi)(?: just| also)? $", re.I)
_TAKES_A_PARTICLE = ("look", "bring", "show", "work", "call", "serve")
_SHORTEST_REMARK = 3


def without_small_talk(text: str, tokens: Sequence[Token]) -> tuple[list[Token], list[str]]:
    """The tokens that bear on the question, and the remarks left out that held a word that is not known."""
    clauses = list(_clauses(text, tokens))
    kept, remarks = list[Token](), list[str]()
    can_skip = any(token.tag in _BEARING for token in tokens)
    points_back = any(text[t.start : t.end].lower() in _POINTS_BACK for t in tokens)
    for position, clause in enumerate(clauses):
        is_unknown = any(token.tag == "UNKNOWN" for token in clause)
        is_a_remark = (
            _is_a_remark(text, clause)
            or _is_idle_talk(text, clause, tokens)
            or (position > 0 and is_unknown and _gives_a_reason(text, clause))
        )
        if can_skip and is_a_remark and not (is_unknown and points_back):
            kept += [token for token in clause if _is_a_past_period(text, token)]
            remarks += [text[clause[0].start : clause[-1].end].strip(" ,;:.?")] * is_unknown
        else:
            for before, token, following in zip([None, *clause], clause, [*clause[1:], None], strict=False):
                is_idle = _is_a_particle(text, before, token) or _is_a_request(text, token)
                if is_idle or _dates_a_meeting(text, token):
                    kept.append(replace(token, tag="FILLER", value="grammar"))
                else:
                    kept.append(_as_it_stands(text, token, following))
    return kept, remarks


def _clauses(text: str, tokens: Sequence[Token]) -> Iterator[list[Token]]:
    clause: list[Token] = []
    for token in tokens:
        last = clause[-1] if clause else None
        if last and _BREAK.search(text[last.start if last.tag == "AND" else last.end : token.start]):
            yield clause
            clause = []
        clause.append(token)
    if clause:
        yield clause


def _is_a_remark(text: str, clause: Sequence[Token]) -> bool:
    said = text[clause[0].start : clause[-1].end]
    is_of_the_office = any(lexicon.is_office_talk(text[token.start : token.end]) for token in clause)
    if len(said.split()) < _SHORTEST_REMARK or not (is_of_the_office or _SPEAKS.match(said)):
        return False
    if clause[0].tag == "ASK" or said.endswith("?"):
        return False
    for position, token in enumerate(clause):
        # Where the data counts calls, "I have a call at ten" is still not about them.
        if _SPEAKS.match(said) and not token.plural and lexicon.is_office_talk(text[token.start : token.end]):
            continue
        if token.tag in _BEARING or (token.value in ("except", "without", "only") and position):
            return False
        if token.tag == "COLUMN" and token.value != "client":
            return False
        if (
            token.tag in ("NUMBER", "NOT", "BOUND", "PERIOD", "UNIT", "EVERY", "MOVE")
            and not is_of_the_office
        ):
            return False
        is_a_name = (position and text[token.start].isupper()) or _NARROWS.search(text[: token.start])
        if token.tag == "UNKNOWN" and (is_a_name or token.value):
            return False
    return True


def _is_idle_talk(text: str, clause: Sequence[Token], message: Sequence[Token]) -> bool:
    """ "I can't work it out" holds words that bear on a question, but beside a whole one it has nothing to bear on."""
    said = text[clause[0].start : clause[-1].end]
    others = [token for token in message if not clause[0].start <= token.start <= clause[-1].start]
    is_whole = {"ASK", "METRIC"} <= {token.tag for token in others}
    if not (is_whole and _CHATS.match(said)) or _STATES_A_WISH.search(said) or said.endswith("?"):
        return False
    if any(token.tag in ("IF", "WOULD") for token in others):
        return False
    for token in clause:
        if token.tag in _NEVER_IDLE and token.value != "client":
            return False
        is_a_name = text[token.start].isupper() or _NARROWS.search(text[: token.start])
        if token.tag == "UNKNOWN" and (token.value or (is_a_name and token is not clause[0])):
            return False
    return True


def _gives_a_reason(text: str, clause: Sequence[Token]) -> bool:
    """As the end of "excluding May 5, tracking was down that day" does."""
    said, before = text[clause[0].start : clause[-1].end], text[: clause[0].start].lower()
    is_a_statement = (
        re.match(r"(?:\w+ ){1,3}(?:was|were|is|are) [^?]*$", said) is not None and clause[0].tag != "ASK"
    )
    bears = any(token.tag in ("METRIC", "NAME", "NUMBER", "PERIOD", "COLUMN", "DAYS") for token in clause)
    return (
        is_a_statement and not bears and re.search(r"\b(?:exclud|except|without|ignor)", before) is not None
    )


def _is_a_past_period(text: str, token: Token) -> bool:
    """In "my boss asked about last week" the week matters. In "I have a call on Monday" the day does not."""
    before = re.sub(r" (?:on|is|is on|for)$", "", text[: token.start].lower().rstrip()).rpartition(" ")[2]
    return token.tag == "PERIOD" and token.value != "future" and not lexicon.is_office_talk(before)


def _is_a_particle(text: str, before: Token | None, token: Token) -> bool:
    """The "up" of "total up the clicks" belongs to its verb, and is no rise."""
    if before is None or text[token.start : token.end].lower() not in ("up", "down"):
        return False
    verb = text[before.start : before.end].lower()
    return before.tag == "TOTAL" or lexicon.is_a_verb(verb) or verb in _TAKES_A_PARTICLE


def _is_a_request(text: str, token: Token) -> bool:
    """ "For the deck I need the clicks" asks for them, where "what do I need a day?" asks what is needed."""
    if text[token.start : token.end].lower() != "need" or re.match(r" (?:to\b|\W?\d)", text[token.end :]):
        return False
    return _ASKS_FOR_IT.search(text[: token.start]) is not None


def _dates_a_meeting(text: str, token: Token) -> bool:
    """ "For Monday's meeting" is not asking about Monday."""
    owned = re.match(r"'s (\w+)", fold(text[token.end :]))
    is_of_the_office = owned is not None and (lexicon.is_office_talk(owned[1]) or owned[1] == "report")
    return (
        token.tag == "PERIOD"
        and is_of_the_office
        and text[: token.start].lower().endswith("for ")
        and token.value in ("weekday", "future")
    )


def _as_it_stands(text: str, token: Token, following: Token | None) -> Token:
    """Filler that stands where a name or a qualifier would is unknown."""
    if token.tag != "FILLER" or token.fits:
        return token
    said, before = text[token.start : token.end], text[: token.start]
    lead = _LEADS_TO_A_NAME.search(before)
    qualified = following.tag if following and not text[token.end : following.start].strip() else ""
    if token.value == "grammar":
        is_unknown = bool(lead) and len(said) > 1 and said.isupper() and not text.isupper()  # "In the US".
    elif said.istitle() and (lead or (qualified == "COLUMN" and _DETERMINED.search(before))):
        is_unknown = True
    elif not lexicon.could_be_a_name(said):
        is_unknown = False
    elif lexicon.is_a_verb(said):  # "Assisted conversions" are not all the conversions.
        is_an_adjective = qualified in ("METRIC", "COLUMN") and _DETERMINED.search(before)
        is_a_column = _LEADS_TO_A_COLUMN.search(before) and not _GOES_ON_AS_A_VERB.match(text, token.start)
        is_unknown = bool(is_an_adjective or is_a_column or (lead and (qualified == "COLUMN" or not lead[1])))
    else:
        is_unknown = bool(
            qualified == "COLUMN" or (lead and not lead[1]) or _LEADS_TO_A_COLUMN.search(before)
        )
    return replace(token, tag="UNKNOWN", value="") if is_unknown else token
