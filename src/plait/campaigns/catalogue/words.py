"""Text as words, with case, accents and typography folded away."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

_WORD = re.compile(r"[^\W_]+n't\b|[^\W_]+|[<>]=|[%<>=+&/?,;:#$]|\.(?!\S)")
_PLAIN = {
    **dict.fromkeys("\u2018\u2019`", "'"),
    **dict.fromkeys("\u201c\u201d", '"'),
    **dict.fromkeys("\u2013\u2014\u2212", "-"),
    "\u00d7": "x",
    "_": " ",
}
_SIGNS = {"\u2265": ">=", "\u2264": "<=", "\u2260": " not "}


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    start: int
    end: int

    @property
    def is_symbol(self) -> bool:
        return not self.text[0].isalnum()


def tidy(text: str) -> str:
    """`text` with each accent joined to its letter and each sign spelt out, so that folding keeps offsets."""
    return unicodedata.normalize("NFC", text).translate(str.maketrans(_SIGNS))


def fold(text: str) -> str:
    """`text` in lower case and without accents. Each character keeps its place."""
    if text.isascii():
        return text.lower().replace("_", " ").replace("`", "'")
    return "".join(map(_fold_character, text))


@lru_cache(maxsize=4096)
def _fold_character(character: str) -> str:
    if character in _PLAIN:
        return _PLAIN[character]
    base, *marks = list(unicodedata.normalize("NFD", character))
    if not all(map(unicodedata.combining, marks)):  # A Korean syllable is not a letter with accents.
        base = character
    return base.lower()[0]


def words_of(text: str) -> list[Word]:
    return [Word(m[0].replace("'", ""), m.start(), m.end()) for m in _WORD.finditer(fold(text))]


def plain_words(text: str) -> list[str]:
    """The words of `text`, without its symbols."""
    return [word.text for word in words_of(text) if not word.is_symbol]


def singular(word: str) -> str:
    if len(word) < 4 or word.endswith(("ss", "us", "is")):
        return word
    if word.endswith("ies"):
        return word[:-3] + "y"
    return re.sub(r"(?:(?<=ch)|(?<=sh)|(?<=ss)|(?<=x))es$|s$", "", word)


def is_slip_of(typed: str, meant: str) -> bool:
    """Whether one letter left out, added, mistyped or swapped, after the first, turns `meant` into `typed`."""
    if typed == meant or typed[0] != meant[0] or abs(len(typed) - len(meant)) > 1:
        return False
    same = next((i for i, (a, b) in enumerate(zip(typed, meant, strict=False)) if a != b), None)
    if same is None:
        return True
    ours, theirs = typed[same:], meant[same:]
    swapped = ours[:2] == theirs[1::-1] and ours[2:] == theirs[2:]
    return swapped or ours[1:] in (theirs, theirs[1:]) or ours == theirs[1:]
