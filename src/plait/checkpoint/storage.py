"""The interface that a back end implements: rows of bytes, written atomically, and a lock.

A back end knows nothing of states, patches or graphs, so all of them behave alike. Two things keep
writers apart. The lock makes a second run wait. Should a lock be lost, as with a broken
connection, two writers would claim the same seq, and `write` refuses the later one.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from plait.checkpoint.expiry import Expiry
from plait.checkpoint.records import Row
from plait.checkpoint.states import RecentStates
from plait.checkpoint.turns import Queues
from plait.errors import ThreadBusyError

DEFAULT_LOCK_TIMEOUT = 60.0


@dataclass(slots=True)
class Batch:
    """Changes to one thread, in the order in which they apply."""

    dropped: list[str] = field(default_factory=list)  # whole namespaces
    dropped_progress: list[tuple[str, int]] = field(default_factory=list)  # by namespace and seq
    records: list[Row] = field(default_factory=list)
    progress: dict[tuple[str, int, str], Row] = field(default_factory=dict)  # by namespace, seq and task
    is_copy: bool = False  # its records come from another thread, so they need not follow this one's latest

    def __bool__(self) -> bool:
        return bool(self.records or self.progress or self.dropped_progress or self.dropped)


class Storage(ABC):
    """What a back end implements, in a subclass of `BaseCheckpointSaver`. `plait.testing.check_storage` tests it.

    Every method may be called from any OS thread, and from several at once. A failure of the back end is
    raised as `plait.errors.StorageError`. What one call has written, every later call reads, in any process.
    """

    blocks: ClassVar[bool] = True
    """Whether calls can take long enough to keep them off an event loop."""

    def __init__(self, *, lock_timeout: float = DEFAULT_LOCK_TIMEOUT) -> None:
        if not lock_timeout >= 0:
            raise ValueError(f"lock_timeout is a number of seconds, zero or more, not {lock_timeout!r}.")
        self.lock_timeout = lock_timeout
        self.queues = Queues(type(self))
        self.recent = RecentStates()
        self.expiry: Expiry | None = None

    @abstractmethod
    def write(self, thread: str, batch: Batch, *, durable: bool) -> None:
        """Apply all of `batch` or nothing. A record whose seq is taken raises `overtaken(thread)`.

        After a durable write, even of an empty batch, this and all earlier writes are on disk.
        """

    @abstractmethod
    def read_records(self, thread: str, namespace: str, upto: int, count: int) -> list[Row]:
        """The last `count` records whose seq is at most `upto`, newest first."""

    @abstractmethod
    def read_progress(self, thread: str, namespace: str, seq: int) -> list[Row]:
        """The progress of the step after one checkpoint, in any order."""

    @abstractmethod
    def thread_ids(self) -> list[str]:
        """Those that have a record, sorted."""

    @abstractmethod
    def namespaces(self, thread: str) -> list[str]:
        """Those that have a record, sorted. The root graph's is the empty string."""

    def try_lock(self, key: int) -> bool:
        """Keep other checkpointers off the thread with this key, until `unlock` or the end of this process.

        It never waits, and returns whether it got the lock. Keys have 62 bits.
        """
        return True

    def unlock(self, key: int) -> None:  # noqa: B027
        """Release what `try_lock` took. A back end within one process needs neither."""


def overtaken(thread: str) -> ThreadBusyError:
    """The error for `write` to raise when a record's seq is taken."""
    return ThreadBusyError(
        f"Another writer changed thread {thread!r} during this run, so this step was not saved. Run it again."
    )
