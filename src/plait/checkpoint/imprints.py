"""Imprints of lists: they tell whether a list's items have been edited in place, and give fresh copies.

An imprint is a private record of a list's exact contents at one moment. It answers two questions
more cheaply than packing or unpacking the list would:

- Does this list still begin with those contents? Then only its new items have to be stored.
- What was the list? The next run on the thread gets a copy that shares nothing mutable.

Both come up for every item on every turn of a thread, so the work is left to C where possible.
Plain data is imprinted with `marshal`, which only ever loads what this process has dumped, never
stored bytes. Messages get a template each. A list of anything else has no imprint, and is packed
in full whenever it is written.
"""

from __future__ import annotations

import marshal
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

from plait.codec.classes import name_of, new_model
from plait.codec.lookup import ClassFinder, Declared
from plait.reducers import is_message

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_MARSHAL_VERSION = 2  # later ones mark shared objects, so equal values could differ in bytes
_LIST_HEADER = 5  # bytes: a type code and the length
_TEMPLATE_BYTES, _DUMP_BYTES = 1400, 150  # in memory, as measured

_Contents: TypeAlias = tuple[dict[str, object], object, object]
_contents_of: Callable[[object], _Contents] = attrgetter(
    "__dict__", "__pydantic_extra__", "__pydantic_private__"
)


class _Dump:
    """Equals only a value with the same contents and exact types: 1 is neither 1.0 nor True."""

    __slots__ = ("dumped",)

    def __init__(self, value: object) -> None:
        self.dumped = _dumps(value, _MARSHAL_VERSION)

    def __eq__(self, value: object) -> bool:
        return _dumps(value, _MARSHAL_VERSION) == self.dumped

    def fresh_copy(self) -> object:
        return marshal.loads(self.dumped)


# Anything may be tried: what is not plain data raises ValueError.
_dumps = cast("Callable[[object, int], bytes]", marshal.dumps)


class _PlainImprint(NamedTuple):
    dumped: bytes

    @property
    def size(self) -> int:
        return len(self.dumped)

    def grown_to(self, items: Sequence[object]) -> _PlainImprint | None:
        dumped = _dumps(items, _MARSHAL_VERSION)
        old_items = memoryview(self.dumped)[_LIST_HEADER:]
        return _PlainImprint(dumped) if dumped.startswith(old_items, _LIST_HEADER) else None

    def fresh_copy(self) -> list[object]:
        items: list[object] = marshal.loads(self.dumped)
        return items


class _MessageTemplate(NamedTuple):
    """How to make copies of one message. They share its strings, which cannot be edited."""

    cls: type
    fields_set: set[str]
    fields: dict[str, object]
    copiers: list[tuple[str, Callable[[], object]]]  # for each field that is neither a string nor None
    copy_extra: Callable[[], object]
    copy_private: Callable[[], object]


@dataclass(slots=True)
class _MessagesImprint:
    # Each equals the contents of its message for as long as that is unedited. They are kept apart
    # from the templates so that one comparison of lists checks a whole history.
    contents: list[_Contents]
    templates: list[_MessageTemplate]
    size: int = 0  # in memory, beyond the strings that it shares with the list's tree
    own_classes: frozenset[type] = frozenset()  # those of its messages' classes that are the program's

    def grown_to(self, items: Sequence[object]) -> _MessagesImprint | None:
        known = len(self.templates)
        if self.contents != list(map(_contents_of, items[:known])):
            return None
        grown = _MessagesImprint(self.contents.copy(), self.templates.copy(), self.size, self.own_classes)
        for message in items[known:]:
            grown._add(cast("BaseMessage", message))  # anything else raises AttributeError
        return grown

    def _add(self, message: BaseMessage) -> None:
        fields, extra, private = _contents_of(message)
        fields = fields.copy()
        copiers = []
        for name, value in fields.items():
            if value is not None and type(value) is not str:
                fields[name], copier = _freeze(value)
                copiers.append((name, copier))
                if type(frozen := fields[name]) is _Dump:
                    self.size += _DUMP_BYTES + len(frozen.dumped)
        extra, copy_extra = _freeze(extra)
        private, copy_private = _freeze(private)
        fields_set = message.__pydantic_fields_set__.copy()
        self.size += _TEMPLATE_BYTES + sum(
            len(part.dumped) for part in (extra, private) if type(part) is _Dump
        )
        if not type(message).__module__.startswith("langchain_core."):
            self.own_classes |= {type(message)}
        self.contents.append((fields, extra, private))
        self.templates.append(
            _MessageTemplate(type(message), fields_set, fields, copiers, copy_extra, copy_private)
        )

    def fresh_copy(self) -> list[object]:
        messages = []
        for cls, fields_set, fields, copiers, copy_extra, copy_private in self.templates:
            own_fields = fields.copy()
            for name, copier in copiers:
                own_fields[name] = copier()
            messages.append(new_model(cls, own_fields, fields_set.copy(), copy_extra(), copy_private()))
        return messages


Imprint: TypeAlias = _PlainImprint | _MessagesImprint


def _freeze(value: object) -> tuple[object, Callable[[], object]]:
    """Something private that equals `value` as it is now, and a function that makes copies of it."""
    cls = type(value)
    if value is None or (cls in (dict, list) and not value):  # as most fields are, and this is quicker
        return cls(), cls
    dump = _Dump(value)
    return dump, dump.fresh_copy


def is_up_to_date(imprint: Imprint, declared: Declared) -> bool:
    """Whether its copies would have the classes that unpacking gives. A class may have been defined again."""
    if isinstance(imprint, _PlainImprint):
        return True
    return all(ClassFinder(declared).named(name_of(cls)) is cls for cls in imprint.own_classes)


def imprint_of(items: Sequence[object], before: Imprint | None = None) -> Imprint | None:
    """None if `items` is not plain data or messages, or does not start as it did `before`."""
    try:
        if before is not None:
            return before.grown_to(items)
        if items and is_message(items[0]):
            return _MessagesImprint([], []).grown_to(items)
        return _PlainImprint(_dumps(items, _MARSHAL_VERSION))
    except (AttributeError, TypeError, ValueError):
        return None
