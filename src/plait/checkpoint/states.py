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
from itertools import chain
from operator import is_
from sys import getsizeof
from types import MappingProxyType
from typing import NamedTuple

from plait.checkpoint.imprints import Imprint
from plait.codec import Tree

_COLLECTOR_BYTES = getsizeof([]) - [].__sizeof__()  # what a container takes beyond its own account


class State(NamedTuple):
    """The fields at one checkpoint, packed. Neither the dict nor its trees may be changed."""

    trees: dict[str, Tree]
    weight: int = 0  # the stored bytes of its own namespace that are read to rebuild the trees
    imprints: Mapping[str, Imprint] = MappingProxyType({})  # of list fields, if a run ended here
    weigh_at: int = 0  # the weight at which a writer next asks whether a snapshot would pay


class _Entry(NamedTuple):
    checkpoint_id: str
    state: State
    sizes: dict[str, int]  # of each field's tree
    size: int


class RecentStates:
    """One state for each thread and namespace. Past either limit, the oldest are dropped."""

    MAX_STATES = 256
    MAX_BYTES = 64 * 2**20  # of memory, which is often twenty times what the same values take on disk

    def __init__(self) -> None:
        self._entries: OrderedDict[tuple[str, str], _Entry] = OrderedDict()
        self._size = 0
        self._mutex = threading.Lock()

    def get(self, thread: str, namespace: str, checkpoint_id: str) -> State | None:
        entry = self._entries.get((thread, namespace))
        if entry and entry.checkpoint_id == checkpoint_id:
            return entry.state
        return None

    def put(self, thread: str, namespace: str, checkpoint_id: str, state: State) -> None:
        key = thread, namespace
        earlier = self._entries.get(key)
        sizes = {name: _size_of_field(name, tree, earlier) for name, tree in state.trees.items()}
        size = sum(sizes.values()) + sum(imprint.size for imprint in state.imprints.values())
        with self._mutex:
            if replaced := self._entries.pop(key, None):
                self._size -= replaced.size
            if size > self.MAX_BYTES:  # it would only push out all the others, and then itself
                return
            self._entries[key] = _Entry(checkpoint_id, state, sizes, size)
            self._size += size
            while len(self._entries) > self.MAX_STATES or self._size > self.MAX_BYTES:
                _, oldest = self._entries.popitem(last=False)
                self._size -= oldest.size

    def forget(self, thread: str) -> None:
        with self._mutex:
            for key in [key for key in self._entries if key[0] == thread]:
                self._size -= self._entries.pop(key).size


def _size_of_field(name: str, tree: Tree, earlier: _Entry | None) -> int:
    """Only what is new since the thread's last run is measured, so a turn does not pay for the history."""
    if earlier and name in earlier.sizes:
        old = earlier.state.trees[name]
        if tree is old:
            return earlier.sizes[name]
        if type(old) is list and type(tree) is list and len(old) <= len(tree) and all(map(is_, old, tree)):
            return earlier.sizes[name] + _size_in_memory(tree[len(old) :])
    return _size_in_memory(tree)


def _size_in_memory(tree: Tree) -> int:
    """Level by level, since a call for each part would cost a replica a tenth of its first turn on a thread."""
    size, level = 0, [tree]
    keys: set[str] = set()  # each is counted once, since dicts of one shape share theirs
    while level:
        dicts = [part for part in level if type(part) is dict]
        lists = [part for part in level if type(part) is list]
        size += sum([part.__sizeof__() for part in level]) + _COLLECTOR_BYTES * (len(dicts) + len(lists))
        keys.update(*dicts)
        level = [*chain.from_iterable(map(dict.values, dicts)), *chain.from_iterable(lists)]
    return size + sum(map(getsizeof, keys))
