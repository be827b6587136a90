"""What the model node leaves in the state for the nodes that deal with its reply.

Wrappers can change the tools and the response format of each call, and the reply does not show what
they chose. A pause may come before the tools run, so it has to be saved. Most calls leave no notes.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final, TypedDict, cast

NOTES: Final = "_model_notes"
"""A private field, which holds until the next model call."""
ANSWER_MISSING: Final = "_answer_missing"
"""Set from a model call to the end of its hooks, if it was asked for a structured response and gave text."""


class Notes(TypedDict, total=False):
    offered: list[str]  # the tools that the model was shown, if it named any other
    withheld: list[str]  # those it named that a wrapper had taken away
    answer_tools: list[str]  # of a response format that a wrapper chose
    unforced: bool  # it gave text, but was free to call no tool


def notes_of(state: object) -> Notes:
    found = state.get(NOTES) if isinstance(state, Mapping) else None
    return cast("Notes", found or {})
