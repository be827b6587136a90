"""`InMemorySaver` with the dicts through which programs list and forget its threads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, MutableMapping
from types import MappingProxyType
from typing import TypeAlias

from plait import checkpoint
from plait.checkpoint.base import CheckpointTuple
from plait.compat.adapters import Adapter
from plait.compat.missing import NotOfferedError

_Thread: TypeAlias = Mapping[str, Mapping[str, CheckpointTuple]]


class _Threads(MutableMapping[str, _Thread]):
    def __init__(self, saver: checkpoint.InMemorySaver) -> None:
        self._saver = saver

    def __iter__(self) -> Iterator[str]:
        return iter(self._saver.thread_ids())

    def __len__(self) -> int:
        return len(self._saver.thread_ids())

    def __contains__(self, thread: object) -> bool:
        return bool(self._saver.namespaces(str(thread)))

    def __getitem__(self, thread: str) -> _Thread:
        if thread not in self:
            raise KeyError(thread)
        namespaces: dict[str, dict[str, CheckpointTuple]] = {}
        for found in reversed(list(self._saver.list({"configurable": {"thread_id": thread}}))):
            namespace = found.config["configurable"]["checkpoint_ns"]
            namespaces.setdefault(namespace, {})[found.checkpoint["id"]] = found
        return MappingProxyType({name: MappingProxyType(each) for name, each in namespaces.items()})

    def __delitem__(self, thread: str) -> None:
        if thread not in self:
            raise KeyError(thread)
        self._saver.delete_thread(thread)

    def __setitem__(self, thread: str, value: _Thread) -> None:
        raise NotOfferedError(
            f"Thread {thread!r} cannot be put into `storage`. Use SqliteSaver to keep threads in a file, "
            "or the graph's update_state to fill one."
        )

    def clear(self) -> None:
        self._saver.prune(self, strategy="delete")


class InMemorySaver(checkpoint.InMemorySaver, metaclass=Adapter):
    """Plait's saver. Its `storage` can be read, and a whole thread can be deleted from it."""

    _adapts = checkpoint.InMemorySaver

    @property
    def storage(self) -> MutableMapping[str, _Thread]:
        """By thread, namespace and checkpoint id, what `get_tuple` returns."""
        return _Threads(self)

    @property
    def writes(self) -> dict[object, object]:
        """Empty, since all that a thread has goes when it is deleted from `storage`."""
        return {}

    blobs = writes
