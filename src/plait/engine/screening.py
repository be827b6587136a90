"""Cleaning a run's input before it is queued or traced.

A graph's screens, such as that of `PIIMiddleware`, clean what a caller writes when the run takes it. But a
queued run is on disk before that, and a database's log and backups keep whatever has once been written. A
tracer, too, hears of the input first. So both get what the screens leave of it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from plait.engine.layout import Layout
from plait.errors import InvalidUpdateError
from plait.types import Command, Overwrite

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage, MessageLikeRepresentation


def screened(layout: Layout, update: object) -> object:
    """An input, a command or its update, in the form in which it was given. Raises if a screen blocks it."""
    if not layout.screens:
        return update
    if isinstance(update, Command):
        return replace(update, update=screened(layout, update.update))
    if isinstance(update, Mapping):
        return {name: _screened_write(layout, name, value) for name, value in update.items()}
    if isinstance(update, list) and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in update):
        return [(name, _screened_write(layout, name, value)) for name, value in update]
    return update


def _screened_write(layout: Layout, name: str, value: object) -> object:
    if value is None or name not in layout.specs or not layout.specs[name].holds_messages:
        return value
    if isinstance(value, Overwrite):
        return Overwrite(_screened_write(layout, name, value.value))
    if isinstance(value, dict) and value.keys() == {"__overwrite__"}:
        return {"__overwrite__": _screened_write(layout, name, value["__overwrite__"])}

    items = cast("list[MessageLikeRepresentation]", value if isinstance(value, list) else [value])
    messages = _without_new_ids(name, items)
    cleaned = cast("list[BaseMessage]", dict(layout.screened([(name, messages)], {}))[name])
    return [
        item
        if clean == message
        else {"type": clean.type, **clean.model_dump(exclude_defaults=True, exclude_none=True)}
        for item, message, clean in zip(items, messages, cleaned, strict=True)
    ]


def _without_new_ids(name: str, items: list[MessageLikeRepresentation]) -> list[BaseMessage]:
    """The run gives the ids, which clients work out from its own."""
    from langchain_core.messages import convert_to_messages

    try:
        return convert_to_messages(items)
    except (NotImplementedError, KeyError, TypeError, ValueError):
        # langchain-core's error would quote the text, which has not been cleaned.
        raise InvalidUpdateError(
            f"Field {name!r} was given something that is not a message. Give each as text, or with a "
            "`role` such as 'user' and its `content`."
        ) from None
