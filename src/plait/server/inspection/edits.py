"""Turning a value that was edited as JSON back into the kind of value that it was.

JSON has no data classes, dates, tuples or messages, and the nodes that read the edited state expect them.
So each part that was not touched stays the very object that it was, and each that was gets its old type.
"""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

import msgspec
from pydantic import BaseModel

from plait.reducers import as_messages, is_message
from plait.server.encoding import to_json

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_PLAIN = (type(None), bool, int, float, str, dict, list)


def edited(original: object, given: object) -> object:
    """Raises `ValueError` or `TypeError` if `given` does not fit the type of `original`."""
    if to_json(original) == to_json(given):
        return original
    if given is None:
        return None
    if isinstance(given, list) and type(original) in (list, tuple, set, frozenset, deque):
        return _collection(cast("Sequence[object]", original), given)
    if isinstance(given, dict):
        if is_message(original):
            return _message(original, given)
        if isinstance(original, dict):
            keys = dict(zip(_shown(original), original, strict=False))  # in JSON, each has become a string
            return {keys.get(name, name): edited(original.get(keys.get(name)), given[name]) for name in given}
        if isinstance(original, BaseModel):
            unseen = {name: value for name, value in original if name not in _shown(original)}
            return type(original).model_validate(unseen | _attributes(original, given), by_name=True)
        if dataclasses.is_dataclass(original) and not isinstance(original, type):
            return dataclasses.replace(original, **_attributes(original, given))
    if type(original) in _PLAIN:
        return given
    return msgspec.convert(given, type(original))  # a date, a decimal, a member of an enum...


def _shown(value: object) -> dict[str, object]:
    return cast("dict[str, object]", msgspec.json.decode(to_json(value)))


def _attributes(original: object, given: dict[str, object]) -> dict[str, object]:
    return {name: edited(getattr(original, name, None), value) for name, value in given.items()}


def _message(original: BaseMessage, given: dict[str, object]) -> BaseMessage:
    if given.get("id") != original.id or given.get("type") != original.type:
        return as_messages(given)[0]
    # What was noted about the old reply, such as a reviewer's edit of its calls, is not about this one.
    identity = {"id": None} if original.type == "ai" else {}
    return as_messages(type(original).model_validate(given | identity))[0]


def _collection(original: Sequence[object], given: list[object]) -> object:
    """Items may have been added, removed or moved, so each is compared with the one that it most likely was."""
    items = list(original)
    unchanged = {to_json(item): item for item in items}
    by_id = {item.id: item for item in items if is_message(item)}
    kinds = set(map(type, items))
    result = []
    for place, item in enumerate(given):
        model = None
        if (text := to_json(item)) in unchanged:
            model = unchanged[text]
        elif by_id and isinstance(item, dict):
            model = by_id.get(item.get("id"), next(iter(by_id.values())))
        elif len(given) == len(items):
            model = items[place]
        elif len(kinds) == 1:
            model = items[min(place, len(items) - 1)]
        result.append(edited(model, item))
    return type(original)(result)  # type: ignore[call-arg]
