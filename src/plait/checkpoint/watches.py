"""Watching a list of messages for edits made in place, and telling when nobody else holds them.

Both questions come up for the whole history on every turn, so each is answered by a few calls into C.
A message is taken apart once, into its mutable parts: the model, its dicts and lists, and theirs. What each
part holds is noted by reference, so no text is copied. Then:

- A message is unedited if each of its parts still holds the very same members.
- Nobody else can reach a part if the message and the watch account for its whole reference count.

Messages that pass both tests are given to the thread's next run as they are. Nobody could tell them from
copies, since nobody has the originals. Any others are unpacked again. Other Pydantic models are treated alike.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from gc import get_referents
from itertools import chain
from operator import is_
from sys import getrefcount, getsizeof
from typing import TYPE_CHECKING, NamedTuple, cast
from weakref import getweakrefcount

from plait.codec.classes import is_model
from plait.histories import Findings

if TYPE_CHECKING:
    from pydantic import BaseModel

LONGEST_STRETCH = 128

_IMMUTABLE = frozenset({str, type(None), int, float, bool, bytes, date, datetime, timedelta, Decimal})
_MODEL_BYTES, _EMPTY_BYTES = 950, 80  # in memory, with the watch's own references and findings, as measured


def _reference_counts(parts: Iterable[object]) -> set[int]:
    """In one call into C, so that no other thread can move from one part to another meanwhile."""
    return set(map(getrefcount, parts))


_HELD_THREE_TIMES = {count + 2 for count in _reference_counts([object()])}


class _Stretch:
    """Consecutive messages, which are reused or unpacked together. Raises TypeError for what it cannot watch.

    Each part is held three times: by one of the five lists of parts, by its parent, and among that parent's
    noted members. For a message, the last two are `messages` and the list that `reclaim` makes.
    """

    def __init__(self, messages: list[object]) -> None:
        self.messages = messages
        self.classes = set(map(type, messages))
        if not all(map(is_model, self.classes)):
            raise TypeError
        # The first two hold each model and then its `__dict__`. A simple one has only text and empty containers.
        self._simple: list[object] = []
        self._models: list[object] = []
        self._dicts: list[dict[str, object]] = []
        self._lists: list[list[object]] = []
        self._empties: list[object] = []
        self._add_models(cast("list[BaseModel]", messages))
        self._simple_members = get_referents(*self._simple)
        self._other_members, self._outline = self._other_members_now(), self._outline_now()
        self.size = (
            _MODEL_BYTES * (len(self._simple) + len(self._models)) // 2
            + _EMPTY_BYTES * len(self._empties)
            + sum(map(getsizeof, chain(self._dicts, self._lists, [self._other_members, self._outline])))
        )

    def _add_models(self, models: Iterable[BaseModel]) -> None:
        empties = self._empties
        for model in models:
            fields, nested = model.__dict__, []
            for part in (*fields.values(), model.__pydantic_extra__, model.__pydantic_private__):
                if part is None or type(part) is str:
                    continue
                if (type(part) is dict or type(part) is list) and not part:
                    empties.append(part)
                else:
                    nested.append(part)
            if nested:
                self._models += model, fields
                self._add_parts(nested)
            else:
                self._simple += model, fields

    def _add_parts(self, parts: Iterable[object]) -> None:
        for part in parts:
            if type(part) in _IMMUTABLE:
                continue
            if (type(part) is dict or type(part) is list) and not part:
                self._empties.append(part)
            elif type(part) is dict and _IMMUTABLE.issuperset(map(type, part)):
                self._dicts.append(part)
                self._add_parts(part.values())
            elif type(part) is list:
                self._lists.append(part)
                self._add_parts(part)
            elif isinstance(part, Enum):
                self.classes.add(type(part))
            elif is_model(cast("type", type(part))):
                self.classes.add(type(part))
                self._add_models([cast("BaseModel", part)])
            elif type(part) is not tuple or not _IMMUTABLE.issuperset(map(type, part)):
                raise TypeError

    def _other_members_now(self) -> list[object]:
        return get_referents(*self._models, *self._dicts, *self._lists)

    def _outline_now(self) -> list[object]:
        """What the members do not show: which container each is in, and under which key."""
        return [*map(len, self._lists), *map(len, self._dicts), *chain.from_iterable(self._dicts)]

    def is_unedited(self) -> bool:
        # `==` is the quicker test, and will do for text. It would take True for 1.
        return get_referents(*self._simple) == self._simple_members and self._rest_is_unedited()

    def _rest_is_unedited(self) -> bool:
        if any(self._empties):
            return False
        if not self._models:
            return True
        return _are_the_same(self._other_members_now(), self._other_members) and (
            self._outline_now() == self._outline
        )

    def reclaim(self) -> list[object] | None:
        """The messages, if they are unedited and nothing else holds any part of them."""
        messages = self.messages.copy()  # first, so that two threads cannot both succeed
        parts = chain(self._simple, self._models, self._dicts, self._lists, self._empties)
        is_free = (
            _reference_counts(parts) == _HELD_THREE_TIMES
            and not any(map(getweakrefcount, chain(self._simple[::2], self._models[::2])))
            # Not `==`: a part that has been swapped for an equal one has not been counted.
            and _are_the_same(get_referents(*self._simple), self._simple_members)
            and self._rest_is_unedited()
        )
        return messages if is_free else None


def _are_the_same(these: list[object], those: list[object]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


class _Watched(NamedTuple):
    stretch: _Stretch
    # The same messages as an earlier run had them. A caller often holds one result until it has the next.
    spare: _Stretch | None = None


class Watch(NamedTuple):
    """Only its findings ever change, so a subgraph and the cache of recent states can share one."""

    findings: Findings
    unwatched: int = 0  # how many messages come before the first stretch
    stretches: tuple[_Watched, ...] = ()
    length: int = 0

    @property
    def size(self) -> int:
        """In memory, beyond the strings that the messages share with their tree."""
        return sum(stretch.size + (spare.size if spare else 0) for stretch, spare in self.stretches)

    def is_unedited(self) -> bool:
        """False also if there is no telling."""
        return not self.unwatched and all(stretch.is_unedited() for stretch, _ in self.stretches)

    def end_is_unedited(self) -> bool:
        """Of the last message, and perhaps of some before it."""
        return bool(self.stretches) and self.stretches[-1].stretch.is_unedited()

    def grown_to(self, items: Sequence[object]) -> Watch | None:
        """For a list that starts with the very messages that are watched. None if an edit comes to light."""
        kept, start = list(self.stretches), self.length
        # Short stretches at the end are joined, as the digits of a counter carry, so they stay few.
        while (
            kept and (last := len(kept[-1].stretch.messages)) <= len(items) - start <= LONGEST_STRETCH - last
        ):
            joined = kept.pop().stretch
            if not joined.is_unedited():  # its new stretch would take the edit for the original
                return None
            start -= last
        kept += _watched(items, start)
        return Watch(self.findings, self.unwatched, tuple(kept), len(items))

    def restore(
        self, unpack: Callable[[int, int], list[object]], is_current: Callable[[type], bool]
    ) -> tuple[list[object], Watch]:
        """A list that shares nothing mutable with anyone, and its watch.

        `unpack(start, stop)` makes those messages anew. `is_current` is false for a class that has a new definition.
        """
        items = unpack(0, self.unwatched) if self.unwatched else []
        watched = _watched(items, 0)
        # What was found in edited messages need not hold for the stored ones.
        may_be_edited = bool(self.unwatched)
        for stretch, spare in self.stretches:
            for candidate, other in (stretch, spare), (spare, stretch):
                if (
                    candidate
                    and all(map(is_current, candidate.classes))
                    and (messages := candidate.reclaim())
                ):
                    watched.append(_Watched(candidate, other))
                    break
                may_be_edited = may_be_edited or (candidate is stretch and not stretch.is_unedited())
            else:
                messages = unpack(len(items), len(items) + len(stretch.messages))
                watched.append(_Watched(_Stretch(messages), stretch))
            items += messages
        findings = Findings() if may_be_edited else self.findings.for_next_run()
        return items, Watch(findings, 0, tuple(watched), self.length)


def _watched(items: Sequence[object], start: int) -> list[_Watched]:
    firsts = range(start, len(items), LONGEST_STRETCH)
    return [_Watched(_Stretch(list(items[first : first + LONGEST_STRETCH]))) for first in firsts]
