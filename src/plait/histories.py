"""What is known of the messages that a run found in its thread, so that a turn need not walk them all again.

A turn asks the same things of its history several times over: whether an id is in it, and whether it can be sent
to a model as it is. The answers hold for as long as the messages stay as they were stored. So they are kept
with the stored state, as `Findings`, and each turn adds only what the last one wrote.

A run vouches for the messages that it has loaded by holding a `Past`. It lets go of that before anybody's code gets
the state, since a message can be edited in place. Whoever has a list of messages can ask `past_of` about it. Without
an answer they walk the whole list, so nothing here ever changes a result.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakValueDictionary

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage


class Sendable(NamedTuple):
    """How many messages, from the first, are known to need no repair, and the ids of their calls and blocks."""

    length: int = 0
    used_ids: frozenset[str | None] = frozenset()


@dataclass(slots=True)
class Findings:
    """Of the start of one history. They pass from each run to the next for as long as the history only grows."""

    ids: set[str | None] = field(default_factory=set)  # of its messages, and perhaps of others
    ids_upto: int = 0  # how many messages have their id in there
    sendable: dict[Hashable, Sendable] = field(default_factory=dict)  # by the rules that were checked

    def for_next_run(self) -> Findings:
        """A history can go on in two ways, as in a graph and its subgraph. An id too many only costs a walk."""
        return Findings(self.ids, self.ids_upto, self.sendable.copy())


class Past:
    """The start of a history, which is exactly as it was stored."""

    def __init__(self, messages: list[BaseMessage], findings: Findings) -> None:
        self.messages, self.findings = messages, findings
        _BY_FIRST_MESSAGE[id(messages[0])] = self

    def ids(self) -> set[str | None]:
        findings = self.findings
        if findings.ids_upto < len(self.messages):
            findings.ids.update([message.id for message in self.messages[findings.ids_upto :]])
            findings.ids_upto = len(self.messages)
        return findings.ids


_BY_FIRST_MESSAGE: WeakValueDictionary[int, Past] = WeakValueDictionary()

SHORTEST_PAST = 16
"""A shorter history is walked more quickly than it is looked up."""


def past_of(history: Sequence[BaseMessage]) -> Past | None:
    """The past that `history` begins with, if a run vouches for one."""
    if len(history) < SHORTEST_PAST or (past := _BY_FIRST_MESSAGE.get(id(history[0]))) is None:
        return None
    try:
        return past if history[: len(past.messages)] == past.messages else None
    except (
        TypeError,
        ValueError,
    ):  # a message was replaced, and holds an array, which refuses to be compared
        return None


def has_none_of(ids: Set[str | None], history: Sequence[BaseMessage]) -> bool:
    """Whether no message of `history` has one of the `ids`."""
    if past := past_of(history):
        if not past.ids().isdisjoint(ids):
            return False
        history = history[len(past.messages) :]
    return ids.isdisjoint([message.id for message in history])
