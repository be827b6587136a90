"""The phrases of `lexicon.toml` and `filler.toml`, looked up word by word."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from plait.campaigns.catalogue.words import plain_words, words_of

_INNERMOST_CHOICE = re.compile(r"\(([^()\[\]]*)\)|\[([^()\[\]]*)\]")
_PLAIN_WORDS = re.compile(r"[a-z0-9 ]*")
_LONGEST_PHRASE = 7


class Meaning(NamedTuple):
    tag: str
    value: str


_ASIDES, _ASIDE = ("verbs", "asides", "office", "nouns"), Meaning("FILLER", "aside")


def expand(phrase: str) -> Iterator[str]:
    """Every way to read the choices in `phrase`."""
    choice = _INNERMOST_CHOICE.search(phrase)
    if choice is None:
        yield phrase
        return
    options = choice[1].split("|") if choice[1] is not None else ["", *choice[2].split("|")]
    for option in options:
        yield from expand(phrase[: choice.start()] + option + phrase[choice.end() :])


def _verb_forms(verb: str) -> list[str]:
    """The regular forms, and some that are no words at all, which does no harm."""
    stems = [verb.removesuffix("e"), verb + verb[-1:], verb.removesuffix("y") + "i"] if verb else []
    return [
        verb,
        verb + "s" * bool(verb),
        *(stem + ending for stem in stems for ending in ("ed", "es", "ing")),
    ]


def _listed(key: str, text: str) -> Iterator[tuple[str, ...]]:
    for listed in re.split(r"[,\n]", text):
        forms = _verb_forms(listed.strip()) if key == "verbs" else expand(listed.replace("COMMA", ","))
        yield from filter(None, map(_words_in, forms))


def _words_in(form: str) -> tuple[str, ...]:
    if _PLAIN_WORDS.fullmatch(form):  # Nearly all of the 30,000 forms are, and each new process reads them.
        return tuple(form.split())
    return tuple(word.text for word in words_of(form))


@cache
def _entries() -> dict[tuple[str, ...], Meaning]:
    """Where two entries hold the same phrase, the first has it."""
    found: dict[tuple[str, ...], Meaning] = {}
    for name in ("lexicon.toml", "filler.toml"):
        tables = tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))
        for tag, entries in tables.items():
            for key, text in entries.items():
                for words in _listed(key, text):
                    found.setdefault(words, Meaning(tag, key))
    return found


@cache
def phrases() -> dict[tuple[str, ...], Meaning]:
    """To the rules, the kinds of filler that they need not tell apart are all an `aside`."""
    return {
        words: _ASIDE if _kind_of(meaning) in _ASIDES else meaning for words, meaning in _entries().items()
    }


def _kind_of(meaning: Meaning | None) -> str:
    return meaning.value if meaning and meaning.tag == "FILLER" else ""


def _filler_kind(phrase: str) -> str:
    return _kind_of(_entries().get(tuple(plain_words(phrase))))


def is_a_verb(phrase: str) -> bool:
    return _filler_kind(phrase) == "verbs"


def is_a_noun(phrase: str) -> bool:
    return _filler_kind(phrase) in ("office", "nouns")


def can_describe(phrase: str) -> bool:
    """Whether it can be said of a metric, as "approved" is of conversions. An adverb is said of the verb."""
    return _filler_kind(phrase) in ("verbs", "asides") and not phrase.endswith("ly")


def is_office_talk(phrase: str) -> bool:
    return _filler_kind(phrase) == "office"


def could_be_a_name(phrase: str) -> bool:
    return _filler_kind(phrase) in ("verbs", "office", "nouns")


def longest_at(words: Sequence[str], at: int) -> tuple[int, Meaning | None]:
    """The longest phrase that starts at `words[at]`, and how many words it has."""
    for size in range(min(_LONGEST_PHRASE, len(words) - at), 0, -1):
        if meaning := phrases().get(tuple(words[at : at + size])):
            return size, meaning
    return 0, None


def meaning_of(word: str) -> Meaning | None:
    return phrases().get((word,))
