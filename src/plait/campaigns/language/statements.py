"""Messages that tell the analyst something: to remember, to forget, to say what it knows, or to keep watch."""

import re
from dataclasses import dataclass
from typing import Literal

_FLAGS = re.IGNORECASE | re.DOTALL
_POLITE = r"^\W*(?:(?:please|pls|ok|okay|also|and|no|actually|oh|sorry|wait|just|can you|could you)\W+)*"
# What stands between "remember" and the note, but not the sign, bracket or quote that the note begins with.
_GAP = r"(?:[\s:,;!\u2013\u2014]|[-.](?![\w$]))*"
_REMEMBER = re.compile(
    _POLITE + r"(?:remember(?! (?:when|what|how|why|which)\b.*\?)|note(?= that|:)|keep in mind|bear in mind"
    r"|(?:don['\u2019]?t|do not|never) forget|make a note|for the record|fyi)"
    rf"\b{_GAP}(?:that\b{_GAP}|this:\s*)?(.+)",
    _FLAGS,
)
_THAT = r"(?:that|this|it|what i (?:just )?(?:said|told you)|(?:the|my|that) (?:last|latest|previous))"
_KEPT = r"(?:one|thing|target|goal|note|learning|rule|alert|message|instruction)"
_FORGET_LAST = re.compile(
    _POLITE
    + rf"(?:never ?mind\W+)?(?:forget(?: about)?|scratch|scrap|undo|cancel|delete|remove|disregard|ignore)"
    rf" {_THAT}(?: {_KEPT})?(?:\W+please)?\W*$",
    _FLAGS,
)
_FORGET = re.compile(_POLITE + rf"forget\b{_GAP}(?:that |about )?([^?]+)\??$", _FLAGS)
_DROP = re.compile(
    _POLITE + r"(?:(?:remove|delete|drop|clear|cancel) "
    r"(?=(?:the|my|our|all)(?: [^\s?]+){0,4} (?:target|goal|alert|rule|note)s?\b)"
    r"|stop (?:alerting|telling|warning|notifying) me (?:about|when|if) )([^?]+)\??$",
    _FLAGS,
)
_RECALL = re.compile(
    r"\bwhat (?:do|did) you (?:remember|know)(?: about (?:me|us|(?:my|our) \w+))?\W*$|\bwhat have i told you\b"
    r"|^\W*(?:list|show(?: me)?|what are)(?: all)? (?:my|our|the) (?:learnings|notes|(?:alert )?rules)\W*$"
    r"|\b(?:what|which) (?:alerts|rules) (?:do i have|have i set|are set)",
    _FLAGS,
)
_WHEN = r"(?: me| us)?,? (?:when(?:ever)?|if|once|as soon as|any ?time)"
_WATCH = re.compile(
    _POLITE + r"(?:(?:alert|notify|warn|ping|e-?mail|message|flag"
    rf"|(?:send(?: me)?|set(?: up)?|create|add|raise) an? (?:alert|rule|warning)){_WHEN}"
    rf"|(?P<or_asks>(?:tell (?:me|us)|let (?:me|us) know){_WHEN}))\b[\s:,]*(?P<condition>.+)",
    _FLAGS,
)
_ASKS_FOR_A_DAY = re.compile(r"\b(?:was|were|did|had|will|would|last had|[a-z]{3,}[^e\W]ed|fell|rose|went)\b")
_EVENT = re.compile(r"\b(?:ever|goes|gets|passes|crosses|drops|falls|dips|rises|climbs|jumps|hits|reaches)\b")
_QUESTION = re.compile(
    r"\?|^\W*(?:how|what|why|which|who|when|where|is|are|was|did|do|does|will|if|show|list|give|find|compare)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Statement:
    kind: Literal["remember", "mention", "forget", "forget_last", "recall", "watch", "watch_or_ask"]
    """A `mention` counts only if it is a clear target, and a `watch_or_ask` only if it is a clear rule."""
    text: str = ""
    """The note, what to forget, or the condition."""
    question: str = ""
    """What the message went on to ask, if anything."""


def read_statement(message: str) -> Statement | None:
    """None for a message that can only be a question."""
    said, question = message.strip(), ""
    if (parts := re.fullmatch(r"(.*[.!])\s+(\S.*)", said, re.DOTALL)) and _QUESTION.search(parts[2]):
        said, question = parts[1], parts[2]
    parts = re.fullmatch(r"(.*?)(?:,? and|[,;]) (\S.*)", said, re.DOTALL)
    if parts and _FORGET_LAST.match(parts[1]) and _QUESTION.search(parts[2]):
        said, question = parts[1], parts[2]
    if _RECALL.search(said):
        return Statement("recall", "", question)
    if _FORGET_LAST.match(said):
        return Statement("forget_last", "", question)
    remembered = _REMEMBER.match(said)
    if watch := _WATCH.match(remembered[1].removeprefix("to ") if remembered else said):
        condition = watch["condition"].strip(" .!?")
        if not watch["or_asks"] or remembered:
            return Statement("watch", condition, question)
        asks_now = watch["or_asks"].lower().endswith(" if") and not _EVENT.search(condition)
        is_a_question = asks_now or _ASKS_FOR_A_DAY.search(condition)
        return None if is_a_question else Statement("watch_or_ask", condition, question)
    if remembered:
        return Statement("remember", remembered[1].strip().rstrip("?"), question)
    if unwanted := _FORGET.match(said) or _DROP.match(said):
        goes_on_to_ask = _QUESTION.search(unwanted[1].partition(",")[2])
        return None if goes_on_to_ask else Statement("forget", unwanted[1].strip(" .!"), question)
    if request := re.fullmatch(
        r"(?:can|could) you (?:please )?((?:set|change|make|use|update) .*?)\??", said, _FLAGS
    ):
        return Statement("mention", request[1], question)
    return None if _QUESTION.search(said) else Statement("mention", said, question)
