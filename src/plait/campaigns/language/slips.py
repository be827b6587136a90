"""Slips of the keyboard, put right in the text itself so that every later reader sees the word that was meant."""

from collections.abc import Sequence
from functools import cache

from plait.campaigns.catalogue import Catalogue
from plait.campaigns.catalogue.words import fold, is_slip_of, plain_words
from plait.campaigns.language import lexicon
from plait.campaigns.language.scanning import columns_of_names
from plait.campaigns.language.tokens import Token

# A shorter word is one slip from too many others: "load" and "lean" are not "lead".
_SHORTEST_MENDED = 5
_TRADE_TAGS = ("METRIC", "COLUMN", "TOPIC", "BUDGET", "AVERAGE", "COMPARE", "NEED", "DAYS")
_OFTEN_MISTYPED = (
    *("yesterday", "should", "which", "highest", "lowest", "cheapest", "excluding", "between", "happened"),
    *("biggest", "largest", "smallest", "expensive", "weekend", "against", "versus", "percent", "percentage"),
    *("remaining", "before", "without", "increase", "decrease", "breakdown", "overall", "combined", "spend"),
    *("spent", "total", "worst", "month", "daily", "click", "leads", "sales", "since", "completed"),
    *("amount", "value"),
)
_OF_THE_CALENDAR = (
    *("january", "february", "april", "august", "september", "october", "november", "december"),
    *("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"),
)
_SHORT_SLIPS = {
    "totl": "total",
    "ttl": "total",
    "leed": "lead",
    "wek": "week",
    "mnth": "month",
    "lst": "last",
}
_BEFORE_A_PLACE = ("in", "for", "from", "vs", "versus", "excluding", "except")


def with_slips_mended(text: str, tokens: Sequence[Token], catalogue: Catalogue) -> tuple[str, list[str]]:
    """`text` without its slips, and a sentence on each."""
    notes: list[str] = []
    headers = [word for column in catalogue.extras.values() for word in plain_words(column.header)]
    headers = [word for word in headers if len(word) > _SHORTEST_MENDED]
    for token in reversed(tokens):
        typed, before = text[token.start : token.end], text[: token.start]
        if token.tag != "UNKNOWN" or token.value == "quoted" or not typed.isalpha():
            continue
        word = fold(typed)
        # "Spend in Leeds" is about a place that the data lacks, and not about leads.
        is_a_place = typed.istitle() and before.lower().rstrip().rpartition(" ")[2] in _BEFORE_A_PLACE
        meant = (
            None
            if is_a_place
            else _SHORT_SLIPS.get(word) or _one_slip_from(word, [*_trade_words(), *headers])
        )
        if meant := meant or _word_of_a_name(word, catalogue) or _one_slip_from(word, _OF_THE_CALENDAR):
            notes.insert(0, f"'{typed}' was taken to mean '{meant}'.")
            text = before + meant + text[token.end :]
    return text, notes


@cache
def _trade_words() -> list[str]:
    phrases = lexicon.phrases().items()
    known = [words[0] for words, meaning in phrases if len(words) == 1 and meaning.tag in _TRADE_TAGS]
    return [*sorted(word for word in known if len(word) > _SHORTEST_MENDED), *_OFTEN_MISTYPED]


def _one_slip_from(word: str, known: Sequence[str]) -> str | None:
    if len(word) < _SHORTEST_MENDED:
        return None
    # A singular is a word of its own, and no slip: "brand" is not "brands", which are clients.
    return next((each for each in known if is_slip_of(word, each) and each != f"{word}s"), None)


def _word_of_a_name(word: str, catalogue: Catalogue) -> str | None:
    columns = columns_of_names(catalogue) if len(word) >= _SHORTEST_MENDED else ()
    return next(filter(None, (catalogue.index(column).mended(word) for column in columns)), None)
