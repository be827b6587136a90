"""The state of a thread at one checkpoint, and a cache of the states at which recent runs ended.

Most runs start where the thread's last run ended, often in the same process. The cache spares them
reading and applying the thread's patches. It needs no invalidation: an entry is found only by its
checkpoint's id, and what an id stands for never changes. If another process has moved the thread
on, the latest id is a different one, and the lookup misses.
"""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from plait.checkpoint.imprints import Imprint
from plait.codec import Tree


class State(NamedTuple):
    """The fields at one checkpoint, packed. Neither the dict nor its trees may be changed."""

    trees: dict[str, Tree]
    weight: int = 0  # the stored bytes that have to be read to rebuild the trees
    imprints: Mapping[str, Imprint] = MappingProxyType({})  # of list fields, if a run ended here
    weigh_at: int = 0  # the weight at which a writer next asks whether a snapshot would pay


class _Entry(NamedTuple):
    checkpoint_id: str
    state: State


class RecentStates:
    """One state for each thread and namespace. Past either limit, the oldest are dropped."""

    MAX_STATES = 256
    MAX_WEIGHT = 64 * 2**20

    def __init__(self) -> None:
        self._entries: OrderedDict[tuple[str, str], _Entry] = OrderedDict()
        self._weight = 0
        self._mutex = threading.Lock()

    def get(self, thread: str, namespace: str, checkpoint_id: str) -> State | None:
        entry = self._entries.get((thread, namespace))
        if entry and entry.checkpoint_id == checkpoint_id:
            return entry.state
        return None

    def put(self, thread: str, namespace: str, checkpoint_id: str, state: State) -> None:
        with self._mutex:
            if replaced := self._entries.pop((thread, namespace), None):
                self._weight -= replaced.state.weight
            self._entries[thread, namespace] = _Entry(checkpoint_id, state)
            self._weight += state.weight
            while len(self._entries) > self.MAX_STATES or self._weight > self.MAX_WEIGHT:
                _, oldest = self._entries.popitem(last=False)
                self._weight -= oldest.state.weight

    def forget(self, thread: str) -> None:
        with self._mutex:
            for key in [key for key in self._entries if key[0] == thread]:
                self._weight -= self._entries.pop(key).state.weight
