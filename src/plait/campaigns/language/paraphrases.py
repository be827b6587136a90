"""Idioms are put into plainer words before the rules read a question. `paraphrases.toml` lists them.

To be matched, a question is written out word by word, each with one letter before it that says what it is part of.
"""

import re
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

from plait.campaigns.catalogue.words import Word, words_of
from plait.campaigns.language.tokens import Token

_MARKS = {"METRIC": "M", "NAME": "N", "COLUMN": "C", "PERIOD": "P", "NUMBER": "A", "DAYS": "P", "END": "E"}
_MULTIPLE = "X"
_OTHER, _GOES_ON, _NAME_GOES_ON = "_", "+", "="
_REST = r"\S+ (?:[+=]\S+ )*+"
_SLOTS = {
    "metric": f"M{_REST}",
    "column": f"C{_REST}",
    "period": f"P{_REST}",
    "number": f"[AX]{_REST}",
    "multiple": f"X{_REST}",
    "end": f"E{_REST}",
    "name": f"(?:C{_REST})?(?:N{_REST})+(?:C{_REST})?",
    "any": r"(?:.[^\s?;.]+ ){0,14}?",
}
_SIGNS = {
    "(": "(?:",
    "[": "(?:",
    "]": ")?",
    "^": "(?:^|(?<=_[?;.,:] ))",
    "$": "(?=$|_[?;.,:] )",
    "(!": "(?!",
}
_WORD = r"[\w%&,/]+(?:\[[\w|]+\]|\([\w|]+\)|\w+)*"
_PART = re.compile(rf"\{{([a-z]+)(\d?)\}}|\((\w+)=|({_WORD})|(\(!|\S)|\s+")
_BRACKETED = re.compile(r"\([^()\[\]]*\)|\[[^()\[\]]*\]|\{\w+\}")
_MOST_USES = 3
_LEADS_IN = "\"'\u201c\u2018\u00a3\u20ac\u20b9"
_QUOTES = "\"'\u201d\u2019"


@dataclass(frozen=True)
class Paraphrase:
    idiom: str
    plainer: str

    @cached_property
    def needs(self) -> set[str]:
        """Words that every match holds. Most idioms are ruled out by them, and are never compiled."""
        bare, count = self.idiom, 1
        while count:
            bare, count = _BRACKETED.subn("*", bare)
        return {word for word in bare.split() if word.isalpha()}

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(rf"(?<!\S)(?:{_PART.sub(_translate, self.idiom)})")


def _translate(part: re.Match[str]) -> str:
    slot, number, group, word, sign = part.groups()
    if slot:
        return f"(?P<{slot}{number}>{_SLOTS[slot]})"
    if group:
        return f"(?P<{group}>"
    if word:  # It never matches inside a name.
        return "(?:[^N=]" + word.replace("[", "(").replace("]", ")?") + " )"
    return _SIGNS.get(sign, sign or "")


@cache
def paraphrases() -> list[Paraphrase]:
    tables = tomllib.loads(files(__package__).joinpath("paraphrases.toml").read_text(encoding="utf-8"))
    sets = tables.pop("words")
    return [
        Paraphrase(re.sub(r"<(\w+)>", lambda name: sets[name[1]], idiom), plainer)
        for table in tables.values()
        for idiom, plainer in table.items()
    ]


def in_plain_words(text: str, scan: Callable[[str], Sequence[Token]]) -> str:
    """`text` with each idiom replaced, in the order of the list."""
    question = _Marked(text, scan(text))
    for each in paraphrases():
        for _ in range(_MOST_USES):
            match = each.needs <= question.vocabulary and each.pattern.search(question.marked)
            if not match or not match[0]:
                break
            text = question.reworded(match, each.plainer)
            question = _Marked(text, scan(text))
    return text


class _Marked:
    def __init__(self, text: str, tokens: Sequence[Token]) -> None:
        self._text, self._words = text, words_of(text)
        self.vocabulary = {word.text for word in self._words}
        self.marked = "".join(
            f"{mark}{word.text} " for mark, word in zip(_marks(self._words, tokens), self._words, strict=True)
        )

    def reworded(self, match: re.Match[str], plainer: str) -> str:
        said = {name: self._text[slice(*self._span(match, name))] for name in match.groupdict()}
        start, end = self._span(match, 0)
        return f"{self._text[:start]} {plainer.format(**said)} {self._text[end:]}"

    def _span(self, match: re.Match[str], group: str | int) -> tuple[int, int]:
        """Where a group is in the question, with the currency signs and quotes that belong to it."""
        if not match[group]:
            return 0, 0
        first, after = (self.marked.count(" ", 0, offset) for offset in match.span(group))
        start, end = self._words[first].start, self._words[after - 1].end
        if start and self._text[start - 1] in _LEADS_IN:
            start -= 1
        if re.match(rf"[{_QUOTES}\u00a3\u20ac](?!\w)", self._text[end:]):
            end += 1
        return start, end


def _marks(words: Sequence[Word], tokens: Sequence[Token]) -> list[str]:
    marks, position = [], -1
    for word in words:
        if position >= 0 and word.start < tokens[position].end:
            marks.append(_NAME_GOES_ON if tokens[position].tag == "NAME" else _GOES_ON)
        else:
            position += 1
            token = tokens[position]
            is_a_multiple = (token.tag, token.value) == ("NUMBER", "x")
            marks.append(_MULTIPLE if is_a_multiple else _MARKS.get(token.tag, _OTHER))
    return marks
