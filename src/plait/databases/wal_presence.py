"""Making sure that other processes know that this one has a SQLite database open.

A connection in WAL mode says so with two shared locks: on a range of the database, and on a byte of its
`-shm` file. Whoever closes the database and finds no such lock deletes the log, and all that is written to
the deleted log afterwards is lost without an error. They are POSIX locks, which vanish in two ways
that SQLite cannot see:

- Any code in the process closes a descriptor of the file, as a tool does that reads or copies a folder.
  On Linux, `Presence` holds the same two locks in a kind that this does not touch.
- The process forks. The child has SQLite's record of the locks without the locks, so even a new
  connection takes none. `take_again` takes them.

For the first reason, a descriptor that is opened here stays open while any connection may be.
The offsets are part of SQLite's file format: https://sqlite.org/walformat.html
"""

from __future__ import annotations

import os
import sys
from collections import deque
from contextlib import suppress

from plait.databases import file_locks

if sys.platform != "win32":
    import fcntl

_RANGES = {"": (0x40000002, 510), "-shm": (128, 1)}  # by the file's suffix: an offset and a length


def has_log(path: str) -> bool:
    return os.path.exists(f"{path}-shm")


def take_again(path: str) -> None:
    """In a forked child, while the parent still holds its own. SQLite releases them as if it had taken them."""
    if sys.platform != "win32":
        for suffix, (offset, length) in _RANGES.items():
            fcntl.lockf(os.open(path + suffix, os.O_RDONLY), fcntl.LOCK_SH | fcntl.LOCK_NB, length, offset)


class Presence:
    """Does nothing on other systems than Linux."""

    def __init__(self) -> None:
        self._descriptors: dict[str, int] = {}  # by suffix
        self._path = ""
        self._held = False

    def hold(self, path: str) -> None:
        """Call it after a connection has been used. It does nothing until the database has a log."""
        if sys.platform == "linux" and not self._held and has_log(path):
            self._held, self._path = True, path
            self._descriptors = _reuse(path)
            with suppress(OSError):  # then there are still SQLite's own locks
                for suffix, (offset, length) in _RANGES.items():
                    if suffix not in self._descriptors:
                        self._descriptors[suffix] = os.open(path + suffix, os.O_RDONLY)
                    file_locks.set_descriptor_lock(self._descriptors[suffix], fcntl.F_RDLCK, offset, length)

    def release(self) -> None:
        """Call it before the connection closes, so that it can tidy up. Safe in a finaliser."""
        descriptors, self._descriptors = self._descriptors, {}
        if sys.platform == "linux" and descriptors:
            for descriptor in descriptors.values():
                file_locks.set_descriptor_lock(descriptor, fcntl.F_UNLCK, 0, 0)
            _unused.append((self._path, descriptors))

    def after_fork(self) -> None:
        """The descriptors are shared with the parent, and so are their locks. Call it before `take_again`."""
        while _unused:
            _close(_unused.pop()[1])
        _close(self._descriptors)
        self._descriptors, self._held = {}, False


_unused: deque[tuple[str, dict[str, int]]] = deque()


def close_unused() -> None:
    """Close the descriptors of databases that nobody has open any more."""
    _reuse(None)


def _reuse(wanted: str | None) -> dict[str, int]:
    """Unused descriptors of that database, if there are any. So they do not pile up while it stays open."""
    found: dict[str, int] = {}
    for _ in range(len(_unused)):
        try:
            path, descriptors = _unused.popleft()
        except IndexError:  # another thread has taken it
            break
        if not has_log(path):
            _close(descriptors)
        elif path == wanted and not found:
            found = {suffix: each for suffix, each in descriptors.items() if os.fstat(each).st_nlink}
            _close({suffix: each for suffix, each in descriptors.items() if suffix not in found})
        else:
            _unused.append((path, descriptors))
    return found


def _close(descriptors: dict[str, int]) -> None:
    for descriptor in descriptors.values():
        os.close(descriptor)
