"""Going through the threads, and deleting or pruning those that have expired.

A sweep waits for nobody and disturbs nobody. It looks at each thread without a lock, takes an old one only
if it is free, and looks again, since a run may have come and gone in between.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Literal, NamedTuple

from plait.checkpoint.expiry import Expiry
from plait.checkpoint.log import Log
from plait.checkpoint.pruning import erase, pruning_batch
from plait.checkpoint.storage import Storage
from plait.checkpoint.turns import Turn
from plait.databases.sweeper import Sweeper
from plait.errors import StorageError

Result = Literal["untouched", "expired", "unfinished", "running", "failed"]

_LATEST_FIRST_SWEEP = 60.0  # seconds, so that a process which is often restarted still sweeps


class Swept(NamedTuple):
    thread_id: str
    result: Result  # all but the first are of threads that are old enough, or whose age cannot be read
    error: str = ""


def sweep(storage: Storage, expiry: Expiry, *, dry_run: bool = False) -> Iterator[Swept]:
    """One item for each thread, as it is dealt with. A damaged thread is left, and does not stop the rest."""
    for thread in storage.thread_ids():
        try:
            yield Swept(thread, _sweep_one(storage, thread, expiry, dry_run))
        except StorageError as error:
            yield Swept(thread, "failed", str(error))


def start_sweeper(storage: Storage, seconds: float) -> Sweeper:
    """Sweep by the storage's own `expiry` in the background, for as long as anyone else holds the storage."""
    held = weakref.ref(storage)

    def sweep_once() -> None:
        if (storage := held()) is None or storage.expiry is None:
            return
        errors = []
        for swept in sweep(storage, storage.expiry):
            if swept.error:
                errors.append(swept.error)
            if sweeper.stopping.is_set():
                return
        if errors:
            raise StorageError(f"That goes for {len(errors)} of the threads. {errors[0]}")

    first_after = min(seconds, _LATEST_FIRST_SWEEP)
    sweeper = Sweeper(sweep_once, seconds, logger="plait.checkpoint", first_after=first_after)
    weakref.finalize(storage, sweeper.stopping.set)
    return sweeper


def _sweep_one(storage: Storage, thread: str, expiry: Expiry, dry_run: bool) -> Result:
    result = _judge(storage, thread, expiry)
    if result != "expired" or dry_run:
        return result
    turn = Turn(storage, thread)
    try:
        if not turn.take_if_free():
            return "running"
        result = _judge(storage, thread, expiry)
        if result != "expired":
            return result
        if expiry.strategy == "delete":
            erase(storage, thread)
        else:
            storage.write(thread, pruning_batch(Log(storage, thread)), durable=True)
        return result
    finally:
        turn.end()


def _judge(storage: Storage, thread: str, expiry: Expiry) -> Result:
    log = Log(storage, thread, hides_expired=False)
    head = log.head("")
    if head is None or not expiry.is_old(head, ()):
        return "untouched"
    is_pruned = head.snapshot and head.parent is None
    if is_pruned and expiry.strategy == "keep_latest":
        return "untouched"
    progress = log.stored_progress("", head).values()
    if not expiry.is_old(head, progress):
        return "untouched"
    return "unfinished" if expiry.spares(head, progress) else "expired"
