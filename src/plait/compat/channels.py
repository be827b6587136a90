"""Channels that can also be used by themselves, as programs do to probe a reducer or to find its empty value.

A graph only reads what a channel declares. It never calls these methods, so patching them changes no run.
"""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Annotated, Any

from plait.compat.adapters import Adapter
from plait.engine.outcomes import NOTHING
from plait.errors import InvalidUpdateError
from plait.graph import markers
from plait.graph.annotations import read_field
from plait.reducers import as_messages, is_message
from plait.types import Overwrite

_ROLES = ("user", "human", "assistant", "ai", "system", "developer", "tool")


class EmptyChannelError(Exception):
    """Only a channel's `get` raises it. In a graph, a field that has no value is left out of the state."""


class _HoldsValue:
    typ: object
    key = "value"
    _value: object = NOTHING

    def _current(self) -> object:
        if self._value is NOTHING and (empty := read_field(self.key, Annotated[self.typ, self]).empty):
            return empty()
        return self._value

    def is_available(self) -> bool:
        """Whether it has been updated, or has a reducer and a type that makes an empty value."""
        return self._current() is not NOTHING

    def get(self) -> Any:
        """Its value. Raises `EmptyChannelError` if it has none."""
        if (value := self._current()) is NOTHING:
            raise EmptyChannelError(f"Channel {self.key!r} has no value yet. Update it first.")
        return value

    def update(self, values: Sequence[object]) -> bool:
        """Take the writes of one step, and say whether there were any."""
        reducer = read_field(self.key, Annotated[self.typ, self]).reducer
        overwrites = [value.value for value in values if isinstance(value, Overwrite)]
        if len(overwrites) > 1 or (reducer is None and len(values) > 1):
            raise InvalidUpdateError(f"Channel {self.key!r} can be replaced only once in a step.")
        if overwrites:
            self._value = overwrites[0]
            return True
        for value in values:
            current = self._current()
            self._value = value if reducer is None or current is NOTHING else reducer(current, value)
        return bool(values)


class LastValue(_HoldsValue, markers.LastValue, metaclass=Adapter):
    """Each write replaces its value."""

    _adapts = markers.LastValue


class BinaryOperatorAggregate(_HoldsValue, markers.BinaryOperatorAggregate, metaclass=Adapter):
    """Each write is merged into its value by `operator`."""

    _adapts = markers.BinaryOperatorAggregate


def with_value(channel: object, annotation: object) -> object:
    """One of a graph's `channels`, as a channel of this module if there is one of its kind."""
    if isinstance(channel, markers.BinaryOperatorAggregate):
        return BinaryOperatorAggregate(channel.typ, channel.operator)
    if isinstance(channel, markers.LastValue):
        return LastValue(channel.typ)
    if isinstance(channel, DeltaChannel):
        twin = copy(channel)
        twin.typ = channel.typ or annotation
        return twin
    return channel


class DeltaChannel(_HoldsValue):
    """`reducer(current, updates)` takes a list of updates.

    Plait stores every field as changes anyway, so `snapshot_frequency` has no effect.
    """

    is_channel = True

    def __init__(
        self,
        reducer: Callable[[Any, list[Any]], Any],
        typ: type | None = None,
        *,
        snapshot_frequency: int = 100,
    ) -> None:
        self.reducer, self.snapshot_frequency = reducer, snapshot_frequency
        self.typ = self.empty = typ

    def __class_getitem__(cls, value_type: object) -> type:
        return cls

    def __call__(self, current: Any, update: Any) -> Any:
        return self.reducer(current, [update])

    @staticmethod
    def prepare_write(write: object) -> object:
        """Messages get their ids before they are saved. Reducers of this kind count on that."""
        if isinstance(write, list):
            return [_with_id(item) for item in write]
        return _with_id(write)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeltaChannel) and other.reducer == self.reducer

    def __hash__(self) -> int:
        return hash(self.reducer)


def _with_id(item: object) -> object:
    if isinstance(item, dict) and "content" in item and item.get("role", item.get("type")) in _ROLES:
        return as_messages(item)[0]
    if is_message(item) and not item.id:
        return as_messages(item)[0]
    return item
