"""Writing what no step is about to write: tokens, and tasks that finish before their siblings.

One thread does it for every attempt of a process. Events that wait alone go into one statement for all
runs, so the cost of a token falls as the load rises. Rows get a moment's grace, since the run usually
writes them itself, before its next step or with its ending.
"""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from functools import partial
from typing import Final

from plait.databases import Database
from plait.drivers.threads import submit
from plait.errors import PlaitError, StorageError
from plait.runs import event_log
from plait.runs.event_log import StoredEvent
from plait.runs.journal import RunJournal

_GRACE: Final = 0.025  # seconds
_SHORTEST_PAUSE: Final = 0.005
_LONGEST_PAUSE: Final = 0.1
_RUNS_AT_A_TIME: Final = 200


class Pump:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: set[RunJournal] = set()
        self._flushing: set[RunJournal] = set()
        self._mutex = threading.Lock()
        self._is_working = False

    def attend_to(self, journal: RunJournal) -> None:
        with self._mutex:
            self._waiting.add(journal)
            if self._is_working:
                return
            self._is_working = True
        submit(self._work)

    def _work(self) -> None:
        while True:
            with self._mutex:
                self._waiting = {journal for journal in self._waiting if journal.waiting_since}
                journals = list(self._waiting - self._flushing)
                if not self._waiting:
                    self._is_working = False
                    return
            started = time.monotonic()
            for start in range(0, len(journals), _RUNS_AT_A_TIME):
                self._write(journals[start : start + _RUNS_AT_A_TIME])
            # The busier the process, the more runs share the next statement.
            time.sleep(min(max(4 * (time.monotonic() - started), _SHORTEST_PAUSE), _LONGEST_PAUSE))

    def _write(self, journals: list[RunJournal]) -> None:
        loans: dict[str, tuple[RunJournal, list[StoredEvent]]] = {}  # by run
        for journal in journals:
            run_id = journal.fence.claim.run.run_id
            if run_id not in loans and (events := journal.lend_events()):
                loans[run_id] = journal, events
            elif (since := journal.waiting_since) and time.monotonic() > since + _GRACE:
                self._flush_apart(journal)
        if loans:
            self._write_events(loans)

    def _write_events(self, loans: dict[str, tuple[RunJournal, list[StoredEvent]]]) -> None:
        entries = [(run_id, journal.fence.claim.token, events) for run_id, (journal, events) in loans.items()]
        last_ids: dict[str, int] = {}
        failure = None
        try:
            with self._database.transaction(
                durable=self._database.is_a_server, evictable=True
            ) as transaction:
                last_ids = event_log.append_to_many(entries, self._database, transaction)
        except StorageError as error:
            failure = error
        for run_id, (journal, events) in loans.items():
            if failure and run_id in last_ids:  # the commit failed, or only the word of it
                journal.fence.failure = failure
                journal.settle_loan(len(events), None, failure)
            else:
                journal.settle_loan(len(events), last_ids.get(run_id))
            if failure or run_id not in last_ids:
                self._flush_apart(journal)

    def _flush_apart(self, journal: RunJournal) -> None:
        """On a thread of its own, where it may wait for its run's row."""
        with self._mutex:
            self._flushing.add(journal)
        journal.storage.queues.calls.submit(partial(self._flush, journal))

    def _flush(self, journal: RunJournal) -> None:
        is_open = False
        with suppress(PlaitError):  # the run meets it again at its next write
            journal.flush()
            is_open = journal.holds_thread
        with self._mutex:
            self._flushing.discard(journal)
            if not is_open:
                self._waiting.discard(journal)
