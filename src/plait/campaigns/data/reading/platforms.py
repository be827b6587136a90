"""Which platform wrote a report, and the habits of each that change what its figures mean."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence

from plait.campaigns.data.model import Choice, ImportQuestion
from plait.campaigns.data.vocabulary import header_meanings, signatures_in, word_meaning

_SIGNATURE_VOTES = 10
# In these a thousand impressions can really cost six figures.
_SMALL_UNITS = frozenset({"VND", "IDR", "COP", "PYG", "IRR", "UZS"})


def recognise(headers: Sequence[str], notes: Sequence[Sequence[str]]) -> str | None:
    votes = Counter(
        platform for header in headers for platform in {m.platform for m in header_meanings(header)}
    )
    for platform in {word_meaning("note", note[0]) for note in notes} - {"exported"}:
        votes[platform] += 1 if platform == "google_ads" else _SIGNATURE_VOTES
    for platform in signatures_in(headers):
        votes[platform] += _SIGNATURE_VOTES
    del votes[None]
    if votes["google_ads"] < 2:  # Its words are everyday ones.
        del votes["google_ads"]
    if votes["meta"] < 2 and "not_meta" in votes:
        del votes["meta"]
    del votes["not_meta"]
    return max(sorted(map(str, votes)), key=votes.__getitem__, default=None)


def is_in_micros(
    platform: str | None, currency: str | None, header: str, costs: Sequence[str], impressions: Sequence[str]
) -> bool:
    """Whether `costs` are millionths, as APIs give them."""
    if not all(re.fullmatch(r"\d+(\.0+)?", cost) for cost in costs):
        return False
    amounts = [amount for cost in costs if (amount := float(cost))]
    delivered = sum(int(text) for text in impressions if text.isdecimal())
    if not amounts or not delivered:
        return False
    each = sum(amounts) / delivered
    if platform == "snapchat" and header == "spend" and each > 1:
        return True
    if each < 100 or statistics.median(amounts) < 10_000 or (currency in _SMALL_UNITS and each < 100_000):
        return False
    raise ImportQuestion(
        "",
        f"The figures in column {header!r}, such as {amounts[0]:.0f}, are very large for this delivery. "
        "Are they millionths of the currency?",
        [
            Choice(f"Yes, that is {amounts[0] / 1e6:,.2f}", {"money": "micros"}),
            Choice(f"No, that is {amounts[0]:,.0f}", {"money": "units"}),
        ],
    )
