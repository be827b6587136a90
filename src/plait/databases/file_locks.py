"""Locks between processes, held on bytes of a file.

The system drops them when a process dies, so there is no lease to renew or to wait out. But classic POSIX
locks belong to the process, and closing any descriptor of a file drops them all, so a tool that merely reads
the file would do it. Linux has a kind that belongs to the descriptor, which is used where there is one.
"""

from __future__ import annotations

import errno
import os
import sys
import threading

from plait.databases.forks import watch_forks

if sys.platform == "win32":
    import msvcrt

    def _set(descriptor: int, offset: int, locked: bool) -> None:
        os.lseek(descriptor, offset % 2**31, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)
elif sys.platform == "linux":
    import fcntl
    import struct

    def set_descriptor_lock(descriptor: int, kind: int, offset: int, length: int) -> None:
        fcntl.fcntl(
            descriptor, fcntl.F_OFD_SETLK, struct.pack("hhqqi0q", kind, os.SEEK_SET, offset, length, 0)
        )

    def _set(descriptor: int, offset: int, locked: bool) -> None:
        set_descriptor_lock(descriptor, fcntl.F_WRLCK if locked else fcntl.F_UNLCK, offset, 1)
else:
    import fcntl

    def _set(descriptor: int, offset: int, locked: bool) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, offset)


class _LockFiles:
    """The whole process shares one descriptor for each file, open while any lock on it is held."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[int, set[int]]] = {}
        self._mutex = threading.Lock()
        watch_forks(self)

    def after_fork(self) -> None:
        for descriptor, _ in self._open.values():
            os.close(descriptor)  # or the parent's locks would outlive it
        self._open, self._mutex = {}, threading.Lock()

    def try_lock(self, path: str, offset: int) -> bool:
        with self._mutex:
            if path not in self._open:
                self._open[path] = os.open(path, os.O_RDWR | os.O_CREAT, 0o666), set()
            descriptor, held = self._open[path]
            try:
                if offset in held:
                    return False
                _set(descriptor, offset, True)
                held.add(offset)
                return True
            except OSError as error:
                if error.errno not in (errno.EACCES, errno.EAGAIN):
                    raise
                return False
            finally:
                self._close_if_unused(path)

    def unlock(self, path: str, offset: int) -> None:
        with self._mutex:
            if path in self._open:
                descriptor, held = self._open[path]
                _set(descriptor, offset, False)
                held.discard(offset)
                self._close_if_unused(path)

    def _close_if_unused(self, path: str) -> None:
        descriptor, held = self._open[path]
        if not held:
            del self._open[path]
            os.close(descriptor)


_files = _LockFiles()
try_lock, unlock = _files.try_lock, _files.unlock
