"""Which platform wrote a report, and the habits of each that change what its figures mean."""

import re
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence

from plait.campaigns.data.model import Choice, ImportQuestion
from plait.campaigns.data.vocabulary import header_meanings, signatures_in, word_meaning

DEAREST = {"impressions": 100, "clicks": 20_000, "conversions": 500_000}
"""More than one of each can cost in an ordinary currency, and less than it costs in millionths."""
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
    platform: str | None,
    currency: str | None,
    header: str,
    costs: Sequence[str],
    counts: Mapping[str, Sequence[str]],
) -> bool:
    """Whether `costs` are millionths, as APIs give them. `counts` has the cells of what they bought."""
    if not all(re.fullmatch(r"\d+(\.0+)?", cost) for cost in costs):
        return False
    amounts = [amount for cost in costs if (amount := float(cost))]
    if not amounts:
        return False
    bought = {name: sum(int(text) for text in cells if text.isdecimal()) for name, cells in counts.items()}
    factor = 1000 if currency in _SMALL_UNITS else 1
    if unit := next(filter(bought.get, DEAREST), None):
        each = sum(amounts) / bought[unit]
        if platform == "snapchat" and header == "spend" and unit == "impressions" and each > 1:
            return True
        is_suspect = each >= factor * DEAREST[unit] and statistics.median(amounts) >= 10_000
    else:  # Whole cents are multiples of 10,000 millionths.
        are_cents = not any(amount % 10_000 for amount in amounts)
        is_suspect = are_cents and statistics.median(amounts) >= factor * 10_000_000
    if not is_suspect:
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
