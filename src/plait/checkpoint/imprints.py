"""Imprints of lists: they tell whether a list's items have been edited in place, and give the list back.

An imprint is a private record of a list's exact contents at one moment. It answers two questions
more cheaply than packing or unpacking the list would:

- Does this list still begin with those contents? Then only its new items have to be stored.
- What was the list? The next run on the thread gets one that shares nothing mutable with anyone.

Both come up for every item on every turn of a thread, so the work is left to C where possible.
Plain data is imprinted with `marshal`, which only ever loads what this process has dumped, never
stored bytes. Messages and other models get a `Watch`. A list of anything else has no imprint, and is
packed in full whenever it is written.
"""

from __future__ import annotations

import marshal
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple, TypeAlias, cast

from plait.checkpoint.watches import Watch
from plait.codec import TAG, Tree, unpack
from plait.codec.classes import is_model, name_of
from plait.codec.lookup import ClassFinder, Declared
from plait.errors import SerializationError
from plait.histories import Findings

_MARSHAL_VERSION = 2  # later ones mark shared objects, so equal values could differ in bytes
_LIST_HEADER = 5  # bytes: a type code and the length
_HAS_NO_IMPRINT = (AttributeError, TypeError, ValueError)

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


Imprint: TypeAlias = _PlainImprint | Watch


def imprint_of(
    items: Sequence[object], packed: Tree, before: Imprint | None = None, *, is_unedited: bool = False
) -> Imprint | None:
    """None if `items` cannot have one, or does not start as it did `before`. `packed` is what it adds to that."""
    imprint: Imprint | None = None
    with suppress(*_HAS_NO_IMPRINT):
        if isinstance(before, Watch):
            imprint = before.grown_to(items) if is_unedited or before.is_unedited() else None
        elif before is not None:
            imprint = before.grown_to(items)
        elif _starts_with_a_model(items):
            imprint = Watch(Findings()).grown_to(items)
        else:
            imprint = _PlainImprint(_dumps(items, _MARSHAL_VERSION))
    return None if type(imprint) is _PlainImprint and _holds_bytes(packed) else imprint


def load_list(
    trees: list[Tree], imprint: Imprint | None, what: str, declared: Declared, *, stays_unedited: bool
) -> tuple[list[object], Imprint | None]:
    """The list that `trees` stand for, from its `imprint` if it has one, and the imprint of the result.

    If nothing in the run can edit the list, a watch would serve only the thread's next run. In a fleet that is
    likely to go to another process, so the messages are not watched until the thread does come back.
    """
    items: list[object]
    if isinstance(imprint, _PlainImprint):
        items = marshal.loads(imprint.dumped)
        return items, imprint
    if imprint is not None:
        with suppress(*_HAS_NO_IMPRINT):  # a class may have changed into something that cannot be watched
            return imprint.restore(
                lambda start, stop: unpack(trees[start:stop], what, declared),
                cache(lambda cls: _is_current(cls, declared)),
            )
    items = unpack(trees, what, declared)
    if not _starts_with_a_model(items):
        return items, None  # plain data gets its imprint when it is first written, which it may never be
    if stays_unedited:
        return items, Watch(Findings(), unwatched=len(items), length=len(items))
    return items, imprint_of(items, trees)


def _starts_with_a_model(items: Sequence[object]) -> bool:
    return bool(items) and is_model(cast("type", type(items[0])))


def _is_current(cls: type, declared: Declared) -> bool:
    """Whether unpacking would give this class. One of the program's own may have been defined again."""
    try:
        return (
            cls.__module__.startswith("langchain_core.") or ClassFinder(declared).named(name_of(cls)) is cls
        )
    except SerializationError:
        return False


def _holds_bytes(tree: Tree) -> bool:
    """`marshal` takes bytes, byte arrays and NumPy values alike, so it cannot vouch for them."""
    parts = [tree]
    for part in parts:
        if type(part) is dict:
            if part.get(TAG) == "numpy":
                return True
            parts += part.values()
        elif type(part) is list:
            parts += part
        elif type(part) is bytes:
            return True
    return False
