"""Recognising the files of a database that is in use, without opening them.

Closing any descriptor of a file drops all of the process's POSIX locks on it. SQLite and DuckDB rely on
such locks, so code that reads whatever files it finds must pass theirs over.
"""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

_HEAD_BYTES = 1024


class OpenDatabases:
    """`path in OpenDatabases()`, for a path with its links resolved. Make one for each pass over files."""

    def __init__(self) -> None:
        self._open_here = _binary_files_being_written()

    def __contains__(self, path: Path) -> bool:
        # By name, for one that is opened during the pass. By identity, for hard links and other kinds.
        database = re.sub(r"-(wal|shm|locks)$", "", str(path))
        if os.path.exists(f"{database}-wal") and os.path.exists(f"{database}-shm"):
            return True
        status = path.stat()
        return (status.st_dev, status.st_ino) in self._open_here


def _binary_files_being_written() -> set[tuple[int, int]]:
    """The device and inode of each that this process has open. A text file, such as a log, is safe to read."""
    if sys.platform == "win32":  # its locks belong to a handle
        return set()
    import fcntl

    found = set()
    with suppress(OSError):
        for descriptor in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):  # it has been closed since
                status = os.fstat(descriptor)
                is_written = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDWR
                if is_written and status.st_size and b"\0" in os.pread(descriptor, _HEAD_BYTES, 0):
                    found.add((status.st_dev, status.st_ino))
    return found
