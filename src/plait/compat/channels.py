"""`DeltaChannel`. Plait stores every field as changes anyway, so only its reducer is left to do."""

from collections.abc import Callable
from typing import Any

from plait.reducers import as_messages, is_message

_ROLES = ("user", "human", "assistant", "ai", "system", "developer", "tool")


class DeltaChannel:
    """`reducer(current, updates)` takes a list of updates; `snapshot_frequency` has no effect."""

    is_channel = True

    def __init__(
        self,
        reducer: Callable[[Any, list[Any]], Any],
        typ: type | None = None,
        *,
        snapshot_frequency: int = 100,
    ) -> None:
        self.reducer, self.empty, self.snapshot_frequency = reducer, typ, snapshot_frequency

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
