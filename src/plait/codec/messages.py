"""langchain-core's messages, which are most of what is stored: by type name, without their defaults."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from plait.codec.forms import TAG

_CLASS_NAMES = {
    "human": "HumanMessage",
    "ai": "AIMessage",
    "system": "SystemMessage",
    "tool": "ToolMessage",
    "chat": "ChatMessage",
    "function": "FunctionMessage",
    "remove": "RemoveMessage",
}
TAGS = frozenset(_CLASS_NAMES)
EXTRA = "$extra"
_REQUIRED = object()
_SLOTS = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")


class _Blank(NamedTuple):
    cls: type
    defaults: dict[str, Any]
    dicts: list[str]  # the fields whose default is an empty one
    lists: list[str]
    setters: tuple[Callable[[object, object], None], ...]  # one for each of `_SLOTS`


@cache
def _blank(tag: str) -> _Blank:
    from langchain_core import messages
    from pydantic import BaseModel

    cls = getattr(messages, _CLASS_NAMES[tag])
    defaults = {
        name: _REQUIRED if field.is_required() else field.get_default(call_default_factory=True)
        for name, field in cls.model_fields.items()
    }
    defaults["id"] = None
    dicts = [name for name, value in defaults.items() if type(value) is dict]
    lists = [name for name, value in defaults.items() if type(value) is list]
    return _Blank(cls, defaults, dicts, lists, tuple(vars(BaseModel)[name].__set__ for name in _SLOTS))


def tag_of(cls: type) -> str | None:
    """The tag for exactly this class. Subclasses and chunks are stored like any other model."""
    if cls.__module__.startswith("langchain_core.messages"):
        return next((tag for tag in TAGS if _blank(tag).cls is cls), None)
    return None


def take_apart(tag: str, message: Any) -> dict[str, Any]:
    defaults = _blank(tag).defaults
    fields = {
        name: value
        for name, value in vars(message).items()
        if type(value) is not type(default := defaults.get(name, _REQUIRED)) or value != default
    }
    if message.__pydantic_extra__:
        fields[EXTRA] = message.__pydantic_extra__
    return fields


def rebuild_all(trees: list[Any], unpack: Callable[[Any], object]) -> list[object]:
    """`unpack` is for any tree that is no message, and for their parts.

    This is most of loading a thread, so it is one loop that calls nothing for a plain message.
    """
    items = []
    for tree in trees:
        if type(tree) is not dict or (tag := tree.get(TAG)) not in TAGS:
            items.append(unpack(tree))
            continue
        cls, defaults, dicts, lists, (set_fields, set_given, set_extra, set_private) = _blank(tag)
        fields, given = defaults.copy(), set(tree)
        for name in dicts:
            fields[name] = {}
        for name in lists:
            fields[name] = []
        given.remove(TAG)
        for name in given:
            part = tree[name]
            fields[name] = part if type(part) is str else unpack(part)
        message: object = object.__new__(cls)
        if EXTRA in given:
            given.remove(EXTRA)
            set_extra(message, fields.pop(EXTRA))
        else:
            set_extra(message, {})
        set_fields(message, fields)
        set_given(message, given)
        set_private(message, None)
        items.append(message)
    return items
