"""Which messages are no news to a stream: those that it has sent, and those that were in the state already."""

from __future__ import annotations

from collections.abc import Iterator
from operator import is_
from typing import TYPE_CHECKING

from plait.engine.outcomes import Values
from plait.reducers import is_message

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage


class KnownMessages:
    def __init__(self) -> None:
        self.ids: set[str | None] = set()
        # Copies, since a node may have edited a field in place.
        self._last_items: dict[str, list[object]] = {}

    def note(self, value: object) -> None:
        """A task may pass on the messages in `value`, as a handoff does."""
        self.ids.update([message.id for message in messages_in(value, 2)])

    def note_state(self, values: Values) -> None:
        """`note` for the state at each step. It looks only at what is new, so a step does not pay for the history."""
        for name, value in values.items():
            if not isinstance(value, list | dict):
                self.note([value])
                continue
            items = list(value.values() if isinstance(value, dict) else value)
            old = self._last_items.get(name, [])
            self.note([items[len(old) :] if all(map(is_, old, items)) else items])
            self._last_items[name] = items

    def let_go_of_state(self) -> None:
        """The thread's next run can reuse only messages that nothing else holds."""
        self._last_items = {}


def messages_in(value: object, depth: int) -> Iterator[BaseMessage]:
    if is_message(value):
        yield value
    elif depth and not isinstance(value, str):
        if isinstance(value, dict):
            items = list(value.values())
        elif isinstance(value, list | tuple):
            items = list(value)
        else:
            items = list(getattr(value, "__dict__", {}).values())
        one_of_each_type = dict(zip(map(type, items), items, strict=True)).values()
        if all(map(is_message, one_of_each_type)):  # a history
            yield from items
            return
        for item in items:
            yield from messages_in(item, depth - 1)
