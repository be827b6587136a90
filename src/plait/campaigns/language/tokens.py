"""A question as tagged spans, and patterns over their tags.

Each rule of the grammar takes the tokens that it understands out of the sentence, or puts one in the place of
several. Whatever is left at the end, unless it only joins other words, was not read.

In a pattern, `METRIC` is any token with that tag and `END:best/worst` one with either value. `~` is a run of
joining words, `.` is any one token, and the rest is as in `re`, with `(?P<name>...)` written `(name=...)`.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from plait.campaigns.language.periods import Dating
from plait.campaigns.plan.steps import Unread

_JOINING = r"(?:(?:IN|TO|FROM|ASK|PRONOUN|CURRENCY|AGAIN):\S* )*"
_PART = re.compile(r"\((\w+)=|([A-Z]{2,})(?::([\w<>=!./%]*))?|(~)|(\.)|\s+")


@dataclass(frozen=True, slots=True)
class Fit:
    """The values of one column that some words can stand for."""

    values: tuple[str, ...]
    whole: bool
    """The words are these values, and not just a part of them."""
    contains: tuple[str, ...] = ()
    """For a part, the words as the values spell them."""


@dataclass(frozen=True, slots=True)
class Token:
    tag: str
    value: str
    start: int
    end: int
    number: float = 0.0
    plural: bool = False
    fits: Mapping[str, Fit] = field(default_factory=dict, hash=False)
    """By column. On a token that is no NAME, what its words would stand for if they were one."""
    dating: Dating | None = None


@dataclass(frozen=True, slots=True)
class Found:
    """The tokens that a pattern matched, and those of each named group."""

    tokens: list[Token]
    groups: dict[str, list[Token]]

    def __getitem__(self, group: str) -> Token:
        return self.groups[group][0]

    def get(self, group: str) -> Token | None:
        return next(iter(self.groups.get(group, ())), None)

    def tagged(self, tag: str) -> list[Token]:
        return [token for token in self.tokens if token.tag == tag]


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    def translate(part: re.Match[str]) -> str:
        group, tag, values, joining, anything = part.groups()
        if group:
            return f"(?P<{group}>"
        if tag:
            wanted = r"\S*" if values is None else "|".join(map(re.escape, values.split("/")))
            return f"(?:{tag}:(?:{wanted}) )"
        if joining:
            return _JOINING
        return r"(?:\S+ )" if anything else ""

    return re.compile(rf"(?<!\S)(?:{_PART.sub(translate, pattern)})")


class Sentence:
    """The tokens of one ask that no rule has taken yet."""

    def __init__(self, text: str, tokens: Iterable[Token]) -> None:
        self.text = text
        self.tokens = list(tokens)
        self.original = tuple(self.tokens)

    def said(self, *tokens: Token) -> str:
        """The user's own words, from the first of `tokens` to the last."""
        return self.text[min(t.start for t in tokens) : max(t.end for t in tokens)]

    def unread(self, message: str, *tokens: Token) -> Unread:
        """ "{}" in `message` stands for the words of `tokens`."""
        words = " ".join(self.said(*tokens).split())
        return Unread(words, message.replace("{}", f"'{words}'"))

    def find(self, pattern: str, after: int = -1) -> Found | None:
        """The first match that starts past the offset `after` of the text."""
        names = [f"{token.tag}:{token.value.replace(' ', '_')} " for token in self.tokens]
        offsets = [0]
        for name in names:
            offsets.append(offsets[-1] + len(name))
        skipped = sum(token.start <= after for token in self.tokens)
        match = _compile(pattern).search("".join(names), offsets[skipped])
        if not match or not match[0]:
            return None

        def between(start: int, end: int) -> list[Token]:
            return self.tokens[offsets.index(start) : offsets.index(end)] if start >= 0 else []

        return Found(between(*match.span()), {name: between(*match.span(name)) for name in match.groupdict()})

    def each(self, pattern: str) -> Iterator[Found]:
        """Every match from left to right. The sentence may be changed between one and the next."""
        after = -1
        while found := self.find(pattern, after):
            after = found.tokens[0].start
            yield found

    def has(self, pattern: str) -> bool:
        return self.find(pattern) is not None

    def take(self, pattern: str) -> Found | None:
        if found := self.find(pattern):
            self.drop(*found.tokens)
        return found

    def take_all(self, pattern: str) -> list[Token]:
        taken = []
        while found := self.take(pattern):
            taken += found.tokens
        return taken

    def drop(self, *tokens: Token | None) -> None:
        self.tokens = [token for token in self.tokens if not any(token is each for each in tokens)]

    def put(self, token: Token, instead_of: Iterable[Token]) -> Token:
        self.drop(*instead_of)
        self.tokens = sorted([*self.tokens, token], key=lambda each: each.start)
        return token

    def reread(self, token: Token, meant: Token) -> None:
        """Take `token` to have been `meant` from the start."""
        self.original = tuple(meant if each is token else each for each in self.original)
        self.put(meant, [token])

    def merge(self, tokens: list[Token], tag: str, value: str = "", number: float = 0.0) -> Token:
        """Put one new token in the place of `tokens`."""
        start, end = min(token.start for token in tokens), max(token.end for token in tokens)
        return self.put(Token(tag, value, start, end, number), tokens)

    def between(self, first: Token, second: Token) -> list[Token]:
        return [token for token in self.tokens if first.end <= token.start < second.start]

    def original_between(self, first: Token, second: Token) -> list[Token]:
        """`between`, with the tokens that rules have taken since."""
        return [token for token in self.original if first.end <= token.start < second.start]

    def after(self, token: Token) -> Token | None:
        return next((each for each in self.tokens if each.start >= token.end), None)

    def touch(self, first: Token, second: Token) -> bool:
        """Whether no word at all, not even filler, stands between the two."""
        return not any(character.isalnum() for character in self.text[first.end : second.start])
