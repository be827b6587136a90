"""Whether a question reaches past the client or the campaign that is in view."""

import re

from plait.campaigns.data import LEVELS
from plait.campaigns.language.tokens import Sentence

# Each client has platforms of its own, and each of those has campaigns.
_WIDENED = {
    "client": ("client", "platform", *LEVELS),
    "platform": ("platform", *LEVELS),
    "campaign": LEVELS,
    "order": LEVELS,
}
_ALL = re.compile(r"\b(?:all(?: of)?|every|each|across)(?: the| our| my)?(?: \d+)? $", re.IGNORECASE)
_PICKS = re.compile(r"\b(?:which|what|by|per|many|top(?: \d+)?|best|worst|biggest) $", re.IGNORECASE)


def columns_beyond_view(sentence: Sentence) -> tuple[str, ...]:
    """The columns whose filter the question lifts, as "for all clients" and "which client?" do."""
    lifted: list[str] = []
    for token in sentence.tokens:
        before = sentence.text[: token.start]
        if token.tag == "COLUMN" and (
            _ALL.search(before) or (token.value == "client" and _PICKS.search(before))
        ):
            lifted += _WIDENED.get(token.value, ())
        elif token.tag == "WHOLE" and "account" in sentence.said(token).lower():
            lifted += LEVELS
    return tuple(dict.fromkeys(lifted))
