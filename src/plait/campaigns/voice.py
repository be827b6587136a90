"""How figures and names are written."""

import re
from collections.abc import Iterable, Mapping, Sequence

from plait.campaigns.analysis.metrics import METRICS

LONG_NAME = 48
_PART = re.compile(r"([^_ |]+)([_ |]*)")
_NOUNS = {
    "order": "order",
    "line_item": "line item",
    "age": "age band",
    "video_completes": "completed views",
    "conversion_value": "conversion value",
}


def noun(key: str) -> str:
    """A level, dimension, measure or metric as it reads in a sentence."""
    return METRICS[key].label if key in METRICS else _NOUNS.get(key, key.replace("_", " "))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def plural(count: int, word: str) -> str:
    return f"{count:,} {word if count == 1 else several(word)}"


def several(word: str) -> str:
    """The plural of a noun."""
    if word.startswith("type of"):
        return word.replace("type", "types", 1)
    if word.endswith("us"):
        return word + "es"
    return word if word.endswith("s") else re.sub(r"(?<=[^aeiou])y$", "ie", word) + "s"


def listing(parts: Iterable[str], joiner: str = "and") -> str:
    *rest, last = list(parts) or [""]
    return f"{', '.join(rest)} {joiner} {last}" if rest else last


def cited(sources: Sequence[str], most: int = 4) -> str:
    """The line that names an answer's reports. A year of daily imports has hundreds."""
    rest = [f"and {len(sources) - most:,} more"] if len(sources) > most else []
    return f"Source: {'; '.join([*sources[:most], *rest])}."


def some_of(names: Sequence[str], most: int = 3) -> str:
    """The first few names, and how many more there are."""
    rest = [f"{len(names) - most:,} more"] if len(names) > most else []
    return listing([*map(one_line, names[:most]), *rest])


def percent(share: float) -> str:
    """The size of a share or a change, without its sign."""
    return f"{abs(share):,.0%}" if abs(share) >= 0.0995 else f"{abs(share):.1%}"


def moved(change: float | None) -> str:
    if change is None:
        return "changed"
    return "flat" if abs(change) < 0.0005 else f"{'up' if change > 0 else 'down'} {percent(change)}"


def span(days: Sequence[str]) -> str:
    return days[0] if days[0] == days[1] else f"{days[0]} to {days[1]}"


def no_column(columns: Iterable[str], joiner: str = "or") -> str:
    return f"the data has no {listing((name.replace('_', ' ') for name in columns), joiner)} column"


def one_line(name: str) -> str:
    """A name from a report, without the control characters that could forge lines or drive a terminal."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", " ", name).split())


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Long names that follow one naming scheme, cut down to the words that tell them apart."""
    split = {name: _PART.findall(name) for name in names if len(name) > LONG_NAME}
    if len(split) < 2:
        return {}
    shared = set.intersection(*({word for word, _ in parts} for parts in split.values()))
    short = {
        name: "".join(word + gap for word, gap in parts if word not in shared).strip("_ |-")
        for name, parts in split.items()
    }
    # Where names differ in little, what is left may be no name at all, or another's.
    distinct = {text for text in short.values() if len(text) > 2} - set(names)
    # Names that share only a word or two follow no scheme, and are not recognised without those words.
    is_a_scheme = 2 * sum(map(len, short.values())) <= sum(map(len, short))
    return short if is_a_scheme and len(distinct) == len(short) else {}


class Voice:
    """Writes one account's figures and names. `short` has the short form of its long names."""

    def __init__(self, currency: str | None, short: Mapping[str, str] | None = None) -> None:
        self.currency = currency
        self._short = short or {}

    def name(self, name: str | None) -> str:
        return one_line(self._short.get(name, name)) if name else "(blank)"

    def money(self, amount: float, places: int = 2) -> str:
        if places and abs(amount) < 0.1 and round(amount, 2) != round(amount, 4):
            places = 4
        return f"{self.currency or ''} {amount:,.{places}f}".strip()

    def figure(self, key: str, value: float | None) -> str:
        """The value of a metric or a measure."""
        if value is None:
            return "not defined"
        if key in ("spend", "conversion_value") or (key in METRICS and METRICS[key].is_cost):
            return self.money(value)
        if key in METRICS:
            return (
                f"{value:.2f}" if key == "roas" else f"{value:.3%}" if 0 < value < 0.001 else f"{value:.2%}"
            )
        return f"{value:,.2f}".removesuffix(".00") if key == "conversions" else f"{value:,.0f}"

    def amount(self, key: str, value: float) -> str:
        """A measure with its unit: "USD 12.00" or "1,200 impressions"."""
        return self.figure(key, value) + ("" if key == "spend" else f" {noun(key)}")

    def labelled(self, key: str, value: float | None) -> str:
        return f"{noun(key)} {self.figure(key, value)}"
