"""One field of the state, and how the writes of a step become its next value.

A `FieldSpec` is what a state class declares. Compiling turns it into a `Field`, which is all that
`apply` knows. No field changes the value that it is given, so a step that fails changes nothing.
"""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from plait.engine.copying import copy_containers, shallow_copy
from plait.engine.outcomes import NOTHING, Done
from plait.errors import PlaitWarning
from plait.reducers import add_messages, append_to_list, as_messages, merge_dicts, merge_messages
from plait.types import Overwrite

Reducer: TypeAlias = Callable[[Any, Any], object]
AuthoredWrites: TypeAlias = Sequence[tuple[Done, object]]

_NEVER_EDIT_IN_PLACE = (operator.add, operator.or_, add_messages, append_to_list, merge_dicts, max, min)


class Rejected(Exception):
    """Some updates cannot be applied. Their tasks count as failed, and the others keep their results."""

    def __init__(self, error: Exception, culprits: Sequence[Done]) -> None:
        self.error, self.culprits = error, culprits


@dataclass(slots=True, kw_only=True)
class FieldSpec:
    name: str
    annotation: object = Any
    reducer: Reducer | None = None
    empty: Callable[[], object] | None = None  # what a reducer starts from
    default: Callable[[], object] | None = None
    managed: Callable[[int], object] | None = None  # computed from the steps that remain, never written
    ephemeral: bool = False  # a step that does not write it clears it
    is_topic: bool = False
    untracked: bool = False
    per_run: bool = False  # new input clears it, and a pause does not
    in_input: bool = True
    in_output: bool = True
    holds_messages: bool = False
    also_holds: object = None  # a type that its annotation does not name, for stored instances to find
    prepare_write: Callable[[object], object] | None = None  # the reducer's own step before a write is saved

    def prepare(self, value: object) -> object:
        """The form in which a write is reduced and saved. Messages get their ids here, once."""
        if self.reducer and type(value) is dict and len(value) == 1 and "__overwrite__" in value:
            value = Overwrite(value["__overwrite__"])
        convert = as_messages if self.holds_messages else self.prepare_write
        if convert is None:
            return value
        if type(value) is Overwrite:
            return Overwrite(convert(value.value))
        return convert(value)

    def compile(self) -> Field:
        if self.reducer is None:
            return LastValueField(self)
        return (TopicField if self.is_topic else ReducedField)(self, self.reducer)


class Field(Protocol):
    """`current` is NOTHING while the field has no value, and so is the result that clears it."""

    merges: bool  # whether several tasks may write it in one step

    def update(self, current: object, writes: AuthoredWrites, tentative: bool) -> object:
        """The value after `writes`. A `tentative` one may be thrown away, so it must leave no trace."""

    def end_step(self, current: object) -> object:
        """The value after a step that did not write it."""


class LastValueField:
    merges = False

    def __init__(self, spec: FieldSpec) -> None:
        self.spec = spec

    def update(self, current: object, writes: AuthoredWrites, tentative: bool) -> object:
        value = writes[-1][1]
        return value.value if type(value) is Overwrite else value

    def end_step(self, current: object) -> object:
        return NOTHING if self.spec.ephemeral else current


class ReducedField(LastValueField):
    merges = True

    def __init__(self, spec: FieldSpec, reducer: Reducer) -> None:
        super().__init__(spec)
        # Writes have been through `prepare`, so add_messages need not convert them again.
        self.reducer: Reducer = merge_messages if reducer is add_messages else reducer
        self._may_edit_in_place = reducer not in _NEVER_EDIT_IN_PLACE
        self._warned_of: set[str] = set()

    def update(self, current: object, writes: AuthoredWrites, tentative: bool) -> object:
        if current is NOTHING and self.spec.empty:
            current = self.spec.empty()
        value = current
        if self._may_edit_in_place:
            value = copy_containers(value) if tentative else shallow_copy(value)

        if len(writes) > 2 and self.reducer is operator.add and (joined := _joined(value, writes)):
            value = joined
        else:
            for author, write in writes:
                if type(write) is Overwrite:
                    value = shallow_copy(write.value)
                elif value is NOTHING:
                    value = shallow_copy(write)
                else:
                    try:
                        value = self.reducer(value, write)
                    except Exception as error:
                        error.add_note(
                            f"While merging the update of {author.node!r} into field {self.spec.name!r}."
                        )
                        raise Rejected(error, [author]) from None

        if type(value) is list and type(current) is list and 0 < 2 * len(current) <= len(value):
            self._warn_if_doubled(current, value, writes)
        return value

    def _warn_if_doubled(self, before: list[object], after: list[object], writes: AuthoredWrites) -> None:
        name = self.spec.name
        lists = [(author, write) for author, write in writes if type(write) is list]
        if len(after) < len(before) + sum(len(write) for _, write in lists):
            return  # this reducer does not simply append
        for author, write in lists:
            if author.node.startswith("__") or author.node in self._warned_of:
                continue
            # A separate list that only equals the state's may well be honest news, so it does not count.
            if write is before or write is getattr(author.input, name, None) or extends(write, before):
                self._warned_of.add(author.node)
                message = (
                    f"Node {author.node!r} returned the whole of {name!r} to a reducer that appends, so its "
                    "items are now there twice. Return only the new items, or wrap the list in Overwrite(...)."
                )
                warnings.warn(message, PlaitWarning, stacklevel=2)


class TopicField(ReducedField):
    """A list of what was written: in the last step if it is ephemeral, or else in all. Never an empty one."""

    def update(self, current: object, writes: AuthoredWrites, tentative: bool) -> object:
        if current is NOTHING or self.spec.ephemeral:
            current = []
        return super().update(current, writes, tentative) or NOTHING


def add_items(current: list[object], update: object) -> list[object]:
    """The reducer of a topic."""
    return current + (update if isinstance(update, list) else [update])


def _joined(current: object, writes: AuthoredWrites) -> list[object] | None:
    """Lists added in one go, since one by one would take quadratic time. None if they are not all lists."""
    joined: list[object] = []
    for part in (current, *(write for _, write in writes)):
        if type(part) is not list:
            return None
        joined += part
    return joined


def equal(one: object, other: object) -> bool:
    try:
        return one is other or bool(one == other)
    except (TypeError, ValueError):  # arrays refuse to be compared
        return False


def extends(longer: Sequence[object], start: Sequence[object]) -> bool:
    """Whether `longer` is all of `start`, and more."""
    return len(longer) > len(start) and equal(longer[: len(start)], start)
