"""Looking up headers and keywords in `vocabulary.toml`."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.resources import files

_TABLE = tomllib.loads(files(__package__).joinpath("vocabulary.toml").read_text(encoding="utf-8"))
_LANGUAGES = ("en", "pt", "es", "fr", "de", "other")
CURRENCY_CODES = frozenset(_TABLE["currencies"]["codes"].split())
CURRENCY_SYMBOLS: dict[str, str] = _TABLE["currencies"]["symbols"]

# Words that people and tools put around a header without changing its meaning.
_DECORATION = re.compile(
    r"^(metrics|segments|sum of|sum|soma de|suma de|somme de|summe von|number of|no of|of|total|li) "
)
# A rate or a share, though its words are those of a count: "Impr. %".
_RATIO = re.compile(r"(?<!100)(?<!100 )%")


@dataclass(frozen=True, slots=True)
class Meaning:
    field: str
    rank: float
    """Among the meanings of its field, lower is better."""
    english: bool = True
    platform: str | None = None
    only: str | None = None
    level: str | None = None
    scale: float = 1.0


def plain(text: str) -> str:
    """Lower-case words without accents or punctuation."""
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c)
    )
    return " ".join(re.findall(r"[^\W_]+", letters))


@lru_cache(maxsize=4096)
def header_meanings(header: str) -> tuple[Meaning, ...]:
    """What a column with this header can be."""
    if len(header) > 120 or _RATIO.search(header):
        return ()
    without_currency = _without_currency(header)
    exact, wildcards = _headers()
    for spelt, penalty in ((without_currency, 0), (_DECORATION.sub("", without_currency), 0.5)):
        if found := exact.get(spelt.replace(" ", "")):
            return tuple(replace(meaning, rank=meaning.rank + penalty) for meaning in found)
    return tuple(meaning for pattern, meaning in wildcards if pattern.fullmatch(without_currency))


def signatures_in(headers: Iterable[str]) -> list[str]:
    """The platforms that write some combination of these headers."""
    present = {_squeezed(header) for header in headers}
    return [
        platform
        for platform, entry in _TABLE["signatures"].items()
        if any(present.issuperset(map(_squeezed, each.split("+"))) for each in entry.split("|"))
    ]


def header_currency(header: str) -> str | None:
    """The currency that a header such as "Amount spent (USD)" states."""
    codes = [word for word in plain(header).upper().split() if word in CURRENCY_CODES]
    symbols = [CURRENCY_SYMBOLS[s] for s in sorted(CURRENCY_SYMBOLS, key=len, reverse=True) if s in header]
    return next(iter(codes + symbols), None)


@lru_cache(maxsize=4096)
def word_meaning(kind: str, text: str | None) -> str | None:
    """What `text` means as a keyword of the table `words.<kind>`."""
    words = plain(text or "")
    return next((meaning for meaning, pattern in _words(kind) if pattern.fullmatch(words)), None)


def label_pattern() -> str:
    """A quick DuckDB pattern that every label of a total or a note matches, and few names do."""
    entries = (*_TABLE["words"]["label"].values(), _TABLE["words"]["note"]["exported"])
    spellings = [spelling.strip() for entry in entries for spelling in entry.split("|")]
    starts = [spelling.strip("*").split()[0] for spelling in spellings if not spelling.startswith("*")]
    first = sorted({*map(plain, starts), *map(re.escape, starts)})
    last = sorted({plain(spelling) for spelling in spellings if spelling.startswith("*")})
    return rf"(?i)^[[:punct:]\s]*({'|'.join(first)})s?([[:punct:]\s\d\x{{ff1a}}]|$)|\b({'|'.join(last)})\W*$|:\s*$"


def _without_currency(header: str) -> str:
    words = re.sub(r" (in|em|en) (?=\w{3}$)", " ", plain(re.sub(r"\b[A-Z]{1,2}\$", "", header)))
    return " ".join(word for word in words.split() if word.upper() not in CURRENCY_CODES)


def _squeezed(header: str) -> str:
    return _without_currency(header).replace(" ", "")


def _pattern(spellings: Iterable[str]) -> re.Pattern[str]:
    def wild(spelling: str) -> str:
        body = re.escape(plain(spelling))
        if spelling.startswith("~"):
            return rf".*\b{body}\b.*"
        before = ".+ " if spelling.startswith("* ") else ".*" if spelling.startswith("*") else ""
        return before + body + (" .+" if spelling.endswith(" *") else ".*" if spelling.endswith("*") else "")

    return re.compile("|".join(wild(spelling.strip()) for spelling in spellings))


@cache
def _words(kind: str) -> list[tuple[str, re.Pattern[str]]]:
    return [(meaning, _pattern(entry.split("|"))) for meaning, entry in _TABLE["words"][kind].items()]


@cache
def _headers() -> tuple[dict[str, list[Meaning]], list[tuple[re.Pattern[str], Meaning]]]:
    exact: dict[str, list[Meaning]] = {}
    wildcards = []
    for field, entries in _TABLE["columns"].items():
        for rank, entry in enumerate(entries):
            traits = {key: value for key, value in entry.items() if key not in _LANGUAGES}
            for language in filter(entry.__contains__, _LANGUAGES):
                meaning = Meaning(field, rank, language == "en", **traits)
                for spelling in entry[language].split("|"):
                    if "*" in spelling:
                        wildcards.append((_pattern([spelling]), meaning))
                        continue
                    # Without spaces, so that "CampaignName" and "ad_set_name" match too.
                    known = exact.setdefault(plain(spelling).replace(" ", ""), [])
                    if all((other.field, other.rank) != (field, rank) for other in known):
                        known.append(meaning)
    return exact, wildcards
