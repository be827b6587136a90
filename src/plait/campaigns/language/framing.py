"""What a question comes wrapped in: a greeting, who is asking, what for, by when, and the name under it.

These are cut from the text before anything is read. Each is found by its form, so it may hold words that are not
known, such as "Priya". It is never cut if it names something of the data.
"""

import re
from collections.abc import Callable, Sequence

from plait.campaigns.language import lexicon
from plait.campaigns.language.tokens import Token

Scan = Callable[[str], Sequence[Token]]

_OF_THE_DATA = ("NAME", "METRIC", "COLUMN", "BUDGET", "NUMBER", "PERIOD", "DAYS")
_TURNS_THE_QUESTION = ("NOT", "IF", "WOULD", "FACTOR", "EXTEND", "EXTRA", "END", "CMP", "VS")
_STARTS = r"(?:^|(?<=[,.:;!?] )|(?<= [-\u2013\u2014] ))"
_ENDS = r"(?=\s*(?:[,.:;!?\u2013\u2014]|- |$))"
_WORDS = r"(?:(?! - )[^,.:;!?\u2013\u2014])"
_EVERYONE = r"(?:all|team|there|folks|guys|everyone|both|mate)"
_A_NAME = r"(?-i:[A-Z][a-z]*(?: [A-Z][a-z]*)?)"
_CLOCK = r"\d\d?(?::\d\d)? ?[ap]m"
_WORKDAY = r"(?:mon|tues|wednes|thurs|fri)day"
_DEADLINE = (
    rf"(?:eod|cob|eow|noon|midday|lunch(?:time)?|tonight|tomorrow(?: morning)?|{_CLOCK}"
    rf"|(?:the )?(?:end|close) of (?:the )?(?:day|play|business)|{_WORKDAY})"
)
_OCCASION = (
    rf"(?:the|my|our|(?:today|tomorrow|this \w+(?:ing|noon)|{_WORKDAY})['\u2019]s)"
    rf"(?: (?:weekly|monthly|quarterly|client|status|board|team|finance|month[ -]end|{_CLOCK}))*"
    rf" (?:call|meeting|deck|review|report|update|recap|catch[ -]?up|check[ -]?in|stand[ -]?up|sync|qbr|{_CLOCK})"
)
_THANKS = r"(?:(?:many|kind|best|warm) )?(?:thanks|thank you|thx|cheers|regards|wishes|(?:much )?appreciated?(?: it)?)"
_TO_LEARN = r"to (?:know|see|understand|find out|hear)"
_ASKS = (
    rf"(?:wants?|wanted|would like|(?<=['\u2019]d )like|needs?|needed|is keen|are keen) {_TO_LEARN}"
    r"|(?:(?:is|are|was|were|keeps?|has been|have been) )?(?:asking|wondering|chasing)(?: me| us)?(?: for| about)?"
    r"|(?:has |have )?(?:asked|requested)(?: me| us)?(?: for| about| to (?:pull|send|get|find|check|confirm|share))?"
    r"|wants|would like|(?:is|are) after"
)

# The group `lead` is all that may hold words of the writer's own. The rest of a match is cut whatever it says.
_FRAMES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"^\W*(?:hi|hey|hello|dear|(?:good )?(?:morning|afternoon|evening))"
        rf"(?: {_EVERYONE}| (?P<lead>{_A_NAME}))?\s*[,!.:\u2013\u2014-]+(?= )",
        r"^\W*(?:(?:great|perfect|thanks|thank you|ok|okay|good|nice|cool|interesting|got it|makes sense|i see"
        r"|fair enough|that helps|ouch|lovely) ?)+[,.!]+(?= \w)",
        rf"(?<=[.?!,])[ -]+(?:{_THANKS}(?: a lot| so much| in advance| again| very much| {_EVERYONE})*"
        r"|(?<!, )best(?=,))"
        rf"(?:[,!.]?[ -]+(?P<lead>{_A_NAME}))?[ .!]*$",
        rf"{_STARTS}(?:not urgent|nothing urgent|no (?:rush|hurry|pressure)|no need for (?:any |the )?details?"
        r"|before i forget|while i remember|if it['\u2019]?s not too much trouble|nothing fancy)(?:,? but\b|[,.:;!]|$)",
        rf"{_STARTS}(?:i |we )?need (?:it|this|that|these)(?: for the \w+)? (?:(?:by|before) {_DEADLINE}|for tomorrow)"
        rf"(?: please)?{_ENDS}[,.:;!]?",
        rf"{_STARTS}(?:(?:a |one )?quick (?:one|question) )?(?:before|ahead of) {_OCCASION}{_ENDS}[,.:;!]?",
        rf"\bfor {_OCCASION}(?:(?: (?:on|at) {_DEADLINE}| tomorrow)?{_ENDS}|(?= (?:i|we|what|how|which|can|please)\b))",
    )
]
_ASKER = re.compile(
    rf"{_STARTS}(?P<lead>{_WORDS}{{1,90}}?) (?:{_ASKS}|(?P<needs>needs|(?<=and )need))"
    rf"(?! to\b| me\b| us\b|{_WORDS}{{0,12}}\d)(?: if| whether)?:?(?= \w)",
    re.IGNORECASE,
)
_NEEDED_BY = re.compile(
    rf"(?P<asked>{_STARTS}(?:(?:i |we )?need (?!to )|(?:can|could) you (?:send|get) ){_WORDS}+?) by {_DEADLINE}"
    rf"(?: please)?{_ENDS}",
    re.IGNORECASE,
)
_LOOKS_AHEAD = re.compile(r"\d|\b(?:forecast|project|expect|estimat|predict|will\b|more\b)", re.IGNORECASE)
_WORRY = re.compile(
    rf"^\W*(?P<lead>{_WORDS}+?) (?P<verb>(?:about|over|with|on|at|into|of|to)(?: (?:\w+ing|pause|cut|drop|pull))?)"
    rf" (?P<subject>{_WORDS}+?)\s*(?:[,.:;!\u2013\u2014]|- )\s*(?P<question>\w.*)",
    re.IGNORECASE | re.DOTALL,
)
_IS_WORRIED = re.compile(
    r"\b(?:worried|concerned|nervous|curious|unhappy|complain\w+|thinking|asking|on my (?:back|case)|keeps? going on)$",
    re.IGNORECASE,
)
_APPOINTMENT = re.compile(
    r"\b(?:call|meeting|review|catch[ -]?up|qbr)(?: with(?: \w+){1,2})? $", re.IGNORECASE
)
_SPEAKS = re.compile(r"\b(?:i|we|my|our|client|they|he|she)\b", re.IGNORECASE)
_POINTS_BACK = re.compile(r"\b(?:it|its|there|they|their|them)\b", re.IGNORECASE)
_SETS_A_SCOPE = re.compile(r"\b(?:in|on|for|only|just)(?: the| our| my)? $", re.IGNORECASE)


def unwrapped(text: str, scan: Scan) -> tuple[str, list[str]]:
    """The question alone, and the parts cut from it that held a word that is not known."""
    remarks: list[str] = []
    for frame in _FRAMES:
        while (match := frame.search(text)) and (rest := _without(text, match)):
            if _names_data(text, _lead_of(match, scan)):
                break
            text = rest
    if (match := _NEEDED_BY.search(text)) and not _LOOKS_AHEAD.search(match["asked"]):
        text = text[: match.end("asked")] + text[match.end() :]
    if (match := _ASKER.search(text)) and _is_an_asker(match, lead := _lead_of(match, scan)):
        if any(token.tag == "UNKNOWN" for token in lead):
            remarks.append(match[0].strip())
        text = _without(text, match)
    return _with_its_subject(text, scan), remarks


def _without(text: str, match: re.Match[str]) -> str:
    rest = f"{text[: match.start()].rstrip()} {text[match.end() :].lstrip()}".strip(" ,")
    return rest if any(map(str.isalnum, rest)) else ""


def _lead_of(match: re.Match[str], scan: Scan, group: str = "lead") -> list[Token]:
    if not match.groupdict().get(group):
        return []
    return [token for token in scan(match.string) if match.start(group) <= token.start < match.end(group)]


def _is_of_the_office(text: str, token: Token) -> bool:
    said = text[token.start : token.end]
    is_the_telephone = said.lower() == "phone" and text[: token.start].endswith(("off the ", "on the "))
    is_an_appointment = token.value == "future" and _APPOINTMENT.search(text, 0, token.start) is not None
    return (
        is_the_telephone
        or is_an_appointment
        or (not token.plural and (token.value == "client" or lexicon.is_office_talk(said)))
    )


def _names_data(text: str, tokens: Sequence[Token]) -> bool:
    """An unknown word counts where it stands as a filter would: "for France the client wants to know"."""
    for token in tokens:
        is_a_filter = token.tag == "UNKNOWN" and (token.value or _SETS_A_SCOPE.search(text[: token.start]))
        if (token.tag in _OF_THE_DATA or is_a_filter) and not _is_of_the_office(text, token):
            return True
    return False


def _bears_on_the_question(text: str, lead: Sequence[Token]) -> bool:
    return _names_data(text, lead) or any(token.tag in _TURNS_THE_QUESTION for token in lead)


def _is_an_asker(match: re.Match[str], lead: Sequence[Token]) -> bool:
    text = match.string
    if not lead or lead[0].tag == "ASK" or _bears_on_the_question(text, lead):
        return False
    # "Acme wants to know the spend" may be about a client that the data lacks. "Sarah from finance" is not one.
    has_a_name = any(token.tag == "UNKNOWN" and text[token.start].isupper() for token in lead)
    has_a_post = any(lexicon.is_office_talk(text[token.start : token.end]) for token in lead)
    if has_a_name and (not has_a_post or _POINTS_BACK.search(text, match.end())):
        return False
    # A campaign "needs" a daily spend, so that verb takes a person.
    is_a_person = any(_is_of_the_office(text, token) for token in lead) or _SPEAKS.match(match["lead"])
    return bool(is_a_person or not match["needs"])


def _kind_of(text: str, token: Token) -> str:
    """In "the Launch campaigns" a word of the lexicon is a name."""
    return "NAME" if token.fits and text[token.start].isupper() and token.tag != "METRIC" else token.tag


def _with_its_subject(text: str, scan: Scan) -> str:
    """Of "The client is worried about Leeds. What is its CPA?" only Leeds bears on the question."""
    match = _WORRY.match(text)
    if not (match and _SPEAKS.search(match["lead"])):
        return text
    lead, subject, question = (_lead_of(match, scan, group) for group in ("lead", "subject", "question"))
    kinds = {_kind_of(text, token) for token in subject} - {"FILLER", "COLUMN"}
    asked = {token.tag for token in question}
    is_worried = _IS_WORRIED.search(match["lead"]) or _IS_WORRIED.search(text, 0, match.end("verb"))
    is_a_plain_question = "ASK" in asked and asked.isdisjoint(("IF", "WOULD"))
    if not (is_worried and is_a_plain_question) or _bears_on_the_question(text, lead):
        return text
    if kinds == {"METRIC"} and "METRIC" in asked:
        return match["question"]
    is_its_metric = kinds == {"METRIC"} and asked.isdisjoint(("TOPIC", "WHY"))
    is_its_item = kinds == {"NAME"} and _POINTS_BACK.search(match["question"])
    are_its_days = kinds in ({"PERIOD"}, {"DAYS"}) and asked.isdisjoint(("PERIOD", "DAYS", "ALLTIME"))
    return (
        f"For {match['subject']}, {match['question']}"
        if is_its_metric or is_its_item or are_its_days
        else text
    )
