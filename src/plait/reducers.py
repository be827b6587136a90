"""Reducers: `fn(current, update) -> new`, attached to a field with `Annotated[T, fn]`."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Final, Literal, TypeGuard, TypeVar

from plait.histories import has_none_of

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

__all__ = ["REMOVE_ALL_MESSAGES", "add_messages", "append_to_list", "input_message_id", "merge_dicts"]

REMOVE_ALL_MESSAGES: Final = "__remove_all__"
"""`RemoveMessage(id=REMOVE_ALL_MESSAGES)` drops every message before it."""

T = TypeVar("T")
K = TypeVar("K")


def append_to_list(current: list[T] | None, update: list[T] | T | None) -> list[T]:
    """Append a list of items, or one item. None adds nothing."""
    if update is None:
        update = []
    return [*(current or ()), *(update if isinstance(update, list) else [update])]


def merge_dicts(current: Mapping[K, T] | None, update: Mapping[K, T] | None) -> dict[K, T]:
    """Merge one level deep; the update wins where both have a key."""
    return {**(current or {}), **(update or {})}


def add_messages(
    left: Any = None, right: Any = None, *, format: Literal["langchain-openai"] | None = None
) -> Any:
    """Append new messages, replace those whose id is known, and act on each `RemoveMessage`.

    Takes anything langchain-core reads as messages. `add_messages(format="langchain-openai")`
    is a reducer that also rewrites content in OpenAI's format.

    >>> from plait import add_messages
    >>> draft = {"role": "assistant", "content": "Three.", "id": "a"}
    >>> [message.text for message in add_messages([("user", "How many?"), draft], {**draft, "content": "Four."})]
    ['How many?', 'Four.']
    """
    if format not in (None, "langchain-openai"):
        raise ValueError(f"Unrecognized {format=}. Use 'langchain-openai' or None.")
    if left is None and right is None:
        return partial(add_messages, format=format)
    merged = merge_messages(as_messages(left), as_messages(right))
    if format:
        from langchain_core.messages import convert_to_messages, convert_to_openai_messages

        return as_messages(convert_to_messages(convert_to_openai_messages(merged, include_id=True)))
    return merged


_whole_message_types: set[type] = set()


def as_messages(value: Any) -> list[BaseMessage]:
    """`value` as a new list of whole messages that all have ids."""
    if value is None:
        return []
    items = value if isinstance(value, list) else [value]
    return [item if type(item) in _whole_message_types and item.id else _as_message(item) for item in items]


def _as_message(item: Any, new_id: str | None = None) -> BaseMessage:
    from uuid import uuid4

    from langchain_core.messages import convert_to_messages, message_chunk_to_message

    message = message_chunk_to_message(convert_to_messages([item])[0])
    _whole_message_types.add(type(message))
    if not message.id:
        message.id = new_id or str(uuid4())
    return message


def merge_messages(history: list[BaseMessage], update: list[BaseMessage]) -> list[BaseMessage]:
    """`add_messages` for an update that has been through `as_messages`, and a history that probably has."""
    try:
        if _only_adds(update, history):
            return history + update
        ids = [message.id for message in history]
    except (AttributeError, TypeError):
        ids = [None]
    if not all(ids):
        return merge_messages(as_messages(history), update)
    merged = dict(zip(ids, history, strict=True))
    removed: set[str | None] = set()
    for message in update:
        if message.type != "remove":
            merged[message.id] = message
            removed.discard(message.id)
        elif message.id == REMOVE_ALL_MESSAGES:
            merged.clear()
        elif message.id in merged:
            removed.add(message.id)
        elif all(other.id != REMOVE_ALL_MESSAGES for other in update):
            raise ValueError(f"Attempting to delete a message with an ID that doesn't exist ({message.id!r})")
    return [message for key, message in merged.items() if key not in removed]


def _only_adds(update: list[BaseMessage], history: list[BaseMessage]) -> bool:
    """False too if a message of the history has no id yet."""
    ids = {message.id for message in update if message.type != "remove"}
    return len(ids) == len(update) and has_none_of({*ids, None, ""}, history)


def is_message(value: object) -> TypeGuard[BaseMessage]:
    """Like `isinstance(value, BaseMessage)`, without importing langchain-core."""
    module = sys.modules.get("langchain_core.messages.base")
    return module is not None and module.BaseMessage in type(value).__mro__


def as_input_messages(value: Any, run_id: object, key: str, history: list[BaseMessage]) -> list[BaseMessage]:
    """`as_messages`, with ids that a client can work out from the run's id."""
    items = value if isinstance(value, list) else [value]
    ids = [input_message_id(run_id, key, index) for index in range(len(items))]
    taken = () if has_none_of(set(ids), history) else {message.id for message in history}
    return [_as_message(item, None if new in taken else new) for item, new in zip(items, ids, strict=True)]


def input_message_id(run_id: object, key: str, index: int) -> str:
    """The id given to input message `index` of field `key`, if it has none and the run has a UUID."""
    from uuid import UUID, uuid5

    return str(uuid5(UUID(str(run_id)), f"input:{key}:{index}"))
