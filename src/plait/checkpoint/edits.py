"""Finding the fields that a step has edited in place without writing them.

The rest of the run sees such an edit, and so does its result, so the thread must keep it too. But looking at
every field after every step would make a step cost as much as the whole state. So there are two depths:

- After each step, a small field is compared in full. Of a large one only the length counts, and the last message
  if it is a list of them. An agent takes a step for each hook, so there any list of messages counts as large.
- Where the run ends or reaches a breakpoint, everything is compared.
"""

from __future__ import annotations

import marshal
import warnings
from collections.abc import Callable, Container, Iterable, Mapping, Sized
from operator import is_
from typing import Final, NamedTuple, cast

from plait.checkpoint.imprints import imprint_of
from plait.checkpoint.patches import Patch
from plait.checkpoint.shadow import KnownList, Shadow
from plait.checkpoint.watches import Watch
from plait.codec import encode, pack
from plait.errors import PlaitWarning, SerializationError

_SMALL_BYTES: Final = 64 << 10
_FEW_MESSAGES: Final = 200

_IMMUTABLE: Final = frozenset({str, int, float, bool, bytes, type(None)})
_MARSHAL_VERSION: Final = 2  # later ones mark shared objects, so equal values could differ in bytes

_UNSTORABLE: Final = (SerializationError, RuntimeError)  # the second, if another thread is changing a dict

# Anything may be tried: what is not plain data raises ValueError.
_dumps = cast("Callable[[object, int], bytes]", marshal.dumps)


class _Fingerprint(NamedTuple):
    digest: int
    length: int
    is_small: bool


def _fingerprint(value: object) -> _Fingerprint:
    try:
        dumped = _dumps(value, _MARSHAL_VERSION)
    except ValueError:
        try:
            dumped = encode(pack(value))
        except _UNSTORABLE:  # storing it will say so, and name the field
            dumped = b""
    return _Fingerprint(hash(dumped), _length(value), len(dumped) <= _SMALL_BYTES)


def _length(value: object) -> int:
    return len(cast("Sized", value)) if type(value) in (list, dict, set) else 0


class Edits:
    """For one run. A list that has an imprint is checked against that, and needs no fingerprint."""

    def __init__(self, untracked: Container[str], *, is_agent: bool) -> None:
        self._untracked = untracked
        self._few_messages = 0 if is_agent else _FEW_MESSAGES
        self._known: dict[str, tuple[object, _Fingerprint]] = {}

    def expect(self, values: Mapping[str, object], shadow: Shadow, written: Container[str]) -> None:
        """Someone's code is about to get `values`. Those `written` are yet to be stored, with any edits."""
        for name, value in values.items():
            if (
                type(value) in _IMMUTABLE
                or name in shadow.lists
                or name in written
                or name in self._untracked
            ):
                continue
            if name not in self._known or self._known[name][0] is not value:
                self._known[name] = value, _fingerprint(value)

    def find(
        self, values: Mapping[str, object], shadow: Shadow, written: Container[str], *, is_last: bool
    ) -> list[str]:
        """The fields, other than those `written`, that may have changed."""
        edited = []
        for name, value in values.items():
            if name in written:
                self._known.pop(name, None)
            elif known_list := shadow.lists.get(name):
                if is_last or self._looks_edited(known_list, value):
                    edited.append(name)
            elif name in self._known:
                known, before = self._known[name]
                is_worth_a_look = is_last or before.is_small or _length(value) != before.length
                if known is value and is_worth_a_look and _fingerprint(value) != before:
                    del self._known[name]
                    edited.append(name)
        return edited

    def _looks_edited(self, known: KnownList, value: object) -> bool:
        if type(value) is not list or len(value) != len(known.items):
            return True
        imprint = known.imprint
        if not isinstance(imprint, Watch):
            return imprint.size <= _SMALL_BYTES and imprint_of(value, None, imprint) is None
        if len(value) <= self._few_messages:
            return not (all(map(is_, value, known.items)) and imprint.is_unedited())
        return value[-1] is not known.items[-1] or not imprint.end_is_unedited()


def take_over(
    shadow: Shadow, values: Mapping[str, object], names: Iterable[str], unedited: Container[str]
) -> dict[str, Patch]:
    """`Shadow.update`, for fields that nobody wrote.

    What cannot be stored does not fail the run, since it is most often a client that an object opened for itself.
    """
    patches: dict[str, Patch] = {}
    for name in names:
        try:
            patches |= shadow.update(values, [name], unedited)
        except _UNSTORABLE as error:
            message = f"{name!r} was edited in place, and the thread keeps its earlier value. {error}"
            warnings.warn(message, PlaitWarning, stacklevel=2)
    return patches
