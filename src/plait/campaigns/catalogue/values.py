"""The values of one column, found by a whole name or by a part of one.

A name is cut into pieces at spaces and signs, at the humps of "SkipInstream" and where letters meet digits.
A phrase is in a name if it spells a run of whole pieces, so "image 8" is not in "Image 83".
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import accumulate

from plait.campaigns.catalogue.words import fold, is_slip_of

_PIECE = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_RUN = re.compile(r"[^\W_]+")
_SHARED_BY = 0.6
_MOST_COMPARED = 2000


def squash(text: str) -> str:
    """The letters and digits of `text`, folded."""
    return "".join(_RUN.findall(fold(text)))


@lru_cache(maxsize=100_000)
def pieces(name: str) -> tuple[str, ...]:
    runs = _RUN.findall(name)
    return tuple(fold(piece) for run in runs for piece in (_PIECE.findall(run) if run.isascii() else [run]))


class Values:
    def __init__(self, spellings: Mapping[str, Iterable[str]]) -> None:
        """`spellings` has each value, with its id and its earlier names."""
        self.all = tuple(spellings)
        self._whole: dict[str, list[str]] = {}
        self._names = [(name, value) for value, others in spellings.items() for name in (value, *others)]
        squashed = [squash(name) for name, _ in self._names]
        for key, (_, value) in zip(squashed, self._names, strict=True):
            self._whole.setdefault(key, []).append(value)
        # One string for all names lets `str.find` do the searching, which is quick for 100,000 of them.
        self._joined = "\n".join(squashed)
        self._starts = [0, *accumulate(len(key) + 1 for key in squashed)]

    def named(self, phrase: str) -> tuple[str, ...]:
        """The values that `phrase` spells in full. One that it spells to the very sign stands alone."""
        fitting = tuple(dict.fromkeys(self._whole.get(squash(phrase), ())))
        return (phrase,) if phrase in fitting and len({fold(each) for each in fitting}) > 1 else fitting

    def containing(self, phrase: str) -> tuple[str, ...]:
        wanted, found = squash(phrase), dict[str, None]()
        at = self._joined.find(wanted) if wanted else -1
        while at >= 0:
            number = bisect_right(self._starts, at) - 1
            name, value = self._names[number]
            edges, start = {0, *accumulate(map(len, pieces(name)))}, at - self._starts[number]
            if start in edges and start + len(wanted) in edges:
                found[value] = None
            at = self._joined.find(wanted, at + 1)
        return tuple(found)

    def usual_spelling(self, value: str) -> str:
        """One spelling for values that differ only in case, or in underscores for spaces."""
        alike = [each for each in self._whole.get(squash(value), ()) if _spaced(each) == _spaced(value)]
        return min(alike, key=lambda each: (each.count("_"), each), default=value)

    def spells(self, phrase: str) -> bool:
        """Whether any name holds these letters, so that a longer phrase might still be found."""
        return squash(phrase) in self._joined

    def is_spelt_out(self, value: str, phrase: str) -> bool:
        """Whether `phrase` holds all that sets `value` apart, leaving out only what most values share."""
        said = set(pieces(phrase))
        return all(piece in said or piece in self._shared for piece in pieces(value))

    def mended(self, word: str) -> str | None:
        """The piece of a name that `word` is one slip away from."""
        return next((piece for piece in self._uses if is_slip_of(word, piece)), None)

    def nearest(self, phrase: str) -> list[tuple[float, str]]:
        """The values with their likeness to `phrase`, from 0 to 1, the most alike first."""
        asked, values = pieces(phrase), self.all[:_MOST_COMPARED]
        known = {piece for value in values for piece in pieces(value)}
        scores = [{piece: _likeness(word, piece) for piece in known} for word in asked]

        def likeness(value: str) -> float:
            best = (max((score[piece] for piece in pieces(value)), default=0.0) for score in scores)
            return sum(best) / (len(asked) or 1)

        return sorted(((likeness(value), value) for value in values), key=lambda pair: -pair[0])

    @cached_property
    def _uses(self) -> Counter[str]:
        return Counter(piece for value in self.all for piece in dict.fromkeys(pieces(value)))

    @cached_property
    def _shared(self) -> set[str]:
        return {piece for piece, uses in self._uses.items() if uses >= max(2, _SHARED_BY * len(self.all))}


def _spaced(value: str) -> list[str]:
    return value.casefold().replace("_", " ").split()


def _likeness(asked: str, known: str) -> float:
    if asked != known and sorted(asked) == sorted(known):
        return 0.9
    return SequenceMatcher(None, asked, known).ratio()
