"""Taking SQLite databases through a `fork`.

No transaction of Plait's is open while the process forks. And the parent waits until the child has told
SQLite's other users that it is there (see `wal_presence`), for the parent might close or exit at once.
"""

from __future__ import annotations

import os
import select
import threading
from contextlib import suppress
from typing import Protocol
from weakref import WeakSet

from plait.databases import wal_presence

_CHILD_SECONDS = 10


class Forkable(Protocol):
    def pause(self) -> str | None:
        """Wait for the transaction under way and allow no other. Returns its path, if it has a log open."""

    def resume(self) -> None: ...

    def leave_to_parent(self) -> None: ...


class _Forks:
    def __init__(self) -> None:
        self.databases: WeakSet[Forkable] = WeakSet()
        self.mutex = threading.RLock()  # held from before a fork until after it
        self._paused: list[Forkable] = []
        self._paths: set[str] = set()
        self._pipe: tuple[int, int] | None = None

    def before(self) -> None:
        self.mutex.acquire()
        self._paused, self._paths, self._pipe = [], set(), None
        for database in list(self.databases):
            if path := database.pause():
                self._paths.add(path)
            self._paused.append(database)
        if self._paths:
            self._pipe = os.pipe()

    def in_parent(self) -> None:
        try:
            if self._pipe:
                os.close(self._pipe[1])
                child = select.poll()
                child.register(self._pipe[0])
                child.poll(_CHILD_SECONDS * 1000)  # until the child has closed its end too
                os.close(self._pipe[0])
        finally:
            self._resume()

    def in_child(self) -> None:
        try:
            for database in self._paused:
                database.leave_to_parent()
            for path in self._paths:
                with suppress(FileNotFoundError):
                    wal_presence.take_again(path)
        finally:
            for end in self._pipe or ():
                os.close(end)
            self._resume()

    def _resume(self) -> None:
        while self._paused:
            self._paused.pop().resume()
        self.mutex.release()


_forks = _Forks()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_forks.before, after_in_parent=_forks.in_parent, after_in_child=_forks.in_child
    )


def carry_through_forks(database: Forkable) -> None:
    with _forks.mutex:
        _forks.databases.add(database)
