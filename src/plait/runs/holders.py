"""Telling that a replica has died or frozen, and taking its runs away.

A replica holds one lock for as long as it lives, so its death shows at once. A frozen one keeps the lock,
so a replica that has runs also counts up a number. Others watch that number, and count their own looks
instead of comparing clocks. So neither a wrong clock, nor an outage, nor a watcher that was itself
frozen makes a healthy replica seem silent. A mistake would cost only work: the fence keeps it safe.
"""

from __future__ import annotations

import logging
import secrets
import threading
from collections.abc import Callable
from typing import Final

from plait.databases import Database, Transaction
from plait.errors import StorageError
from plait.runs.claims import RELEASE

LOOK_SECONDS: Final = 1.0
SILENT_LOOKS: Final = 15
_LOOKS_FOR_EACH_BEAT: Final = 2

_log = logging.getLogger("plait.server")


def frozen_one_had(database: Database, thread_id: str) -> bool:
    """Whether a replica that is still frozen was working on the thread, and so may have its lock."""
    sql = (
        "select 1 from plait_runs r join plait_run_holders h on h.holder = r.taken_from "
        "where r.thread_id = ? and h.frozen = 1"
    )
    return bool(database.query(sql, (thread_id,)))


class Holder:
    """This replica. It works on a thread of its own, since a node may block the event loop."""

    def __init__(self, database: Database, spare: Database, has_runs: Callable[[], bool]) -> None:
        """`spare` has connections of its own, since all the others may be stuck behind a frozen replica."""
        self.id = secrets.randbits(62)
        self._database, self._spare, self._has_runs = database, spare, has_runs
        self._silences: dict[int, tuple[int | None, int]] = {}  # by holder: its beat, and the looks since
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._work, name="plait-holder", daemon=True)

    def start(self) -> None:
        self._database.try_lock(self.id)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join(5)
        self._database.unlock(self.id)

    def _work(self) -> None:
        looks, had_runs = 0, False
        while not self._stop.is_set():
            try:
                if looks % _LOOKS_FOR_EACH_BEAT == 0:
                    self._spare.evict_frozen()
                    # Once more after the last, so that a replica that wakes to find its runs gone says so.
                    if (has_runs := self._has_runs()) or had_runs:
                        with self._spare.transaction(durable=False, evictable=True) as transaction:
                            self.beat(transaction)
                    had_runs = has_runs
                self._look()
            except StorageError as error:
                _log.warning("Cannot look for replicas that have stopped: %s", error)
            looks += 1
            self._stop.wait(LOOK_SECONDS)

    def beat(self, transaction: Transaction) -> None:
        transaction.execute(
            "insert into plait_run_holders values (?, 0, 0) on conflict (holder) do update "
            "set beat = plait_run_holders.beat + 1, frozen = 0",
            (self.id,),
        )

    def _look(self) -> None:
        sql = """
            select h.holder, b.beat, exists (select 1 from plait_runs r where r.holder = h.holder) from (
                select holder from plait_runs where holder is not null
                union select holder from plait_run_holders) h
            left join plait_run_holders b on b.holder = h.holder where h.holder <> ?"""
        before, self._silences = self._silences, {}
        for holder, beat, has_runs in self._spare.query(sql, (self.id,)):
            last_beat, looks = before.get(holder, (None, 0))
            looks = looks + 1 if has_runs and beat == last_beat else 0
            self._silences[holder] = beat, looks
            if self._database.is_free(holder):
                self._take_runs(holder, is_frozen=False)
            elif looks >= SILENT_LOOKS:
                _log.warning("A replica has been silent for %d seconds, so its runs go to the others.", looks)
                self._take_runs(holder, is_frozen=True)
                self._database.evict_holder(holder)

    def _take_runs(self, holder: int, *, is_frozen: bool) -> None:
        """A row that it has locked is left for a later look, by when its transaction has been evicted."""
        skip_locked = self._spare.skip_locked
        with self._spare.transaction(durable=False, evictable=True, wait_seconds=LOOK_SECONDS) as transaction:
            transaction.execute(
                f"""update plait_runs set {RELEASE}, taken_from = ?, token = token + 1
                where run_id in (select run_id from plait_runs where holder = ?{skip_locked})""",
                (holder, holder),
            )
            if is_frozen:
                sql = "insert into plait_run_holders values (?, 0, 1) on conflict (holder) do update set frozen = 1"
            else:
                sql = (
                    "delete from plait_run_holders where holder in "
                    f"(select holder from plait_run_holders where holder = ?{skip_locked})"
                )
            transaction.execute(sql, (holder,))
