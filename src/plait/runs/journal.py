"""An attempt's checkpoints, events and notes, while they wait for a transaction.

Whatever is waiting is written together, and only when no step is between saving its rows and telling of
them. So the stored events are exactly those of the stored steps, and of the work since the last. Nobody
hears of an event before it is stored, so its id means the same after a crash.

A run has begun once the note about its root graph is stored. From then on its input is gone, and a later
attempt goes on from the thread. So nothing is written before the step that applies the input has
committed, and under durability="exit" the notes wait until the attempt is over.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from typing import Final

from plait.checkpoint.journal import Journal
from plait.checkpoint.records import Row
from plait.checkpoint.storage import Batch
from plait.engine.outcomes import quickly
from plait.runs.event_log import Packer, StoredEvent
from plait.runs.fence import Ending, Entry, Fence
from plait.runs.formats import Note
from plait.runs.rows import Event
from plait.types import Durability

# Observers take microseconds. But a blocking subgraph on the event loop would wait for ever for its sibling's.
_LONGEST_TELLING: Final = 5.0  # seconds


class RunJournal(Journal):
    """It stays open until the attempt is over, since the run's ending goes into its last transaction."""

    stores_events = True

    def __init__(
        self,
        fence: Fence,
        durability: Durability,
        on_waiting: Callable[[RunJournal], None],
        on_stored: Callable[[list[Event]], None] | None = None,
    ) -> None:
        """Both functions are called on any thread: when there is something to write, and when events are stored."""
        super().__init__(fence, fence.claim.run.thread_id, "exit" if durability == "exit" else "async")
        self.fence = fence
        self.waiting_since: float | None = None
        self.waiting_bytes = 0  # of events
        self._syncs = durability == "sync"
        self._on_waiting, self._on_stored = on_waiting, on_stored
        self._packer = Packer(fence.claim.lane)
        self._events: list[StoredEvent] = []
        self._plain: list[bytes] = []  # their data as it was given
        self._notes: dict[str, Note] = {}
        self._telling: set[object] = set()
        self._told = threading.Condition(self._adding)
        self._has_input = self._input_is_next = False
        self._is_ending = False  # so whatever is waiting goes with the run's end

    def start(self, *, takes_input: bool) -> None:
        """The run has found its place. If it `takes_input`, that is applied by the next root checkpoint."""
        self._input_is_next = takes_input
        self._has_input = not takes_input or self.fence.begun or self.durability == "exit"
        if self._has_input and self.waiting_since:
            self._on_waiting(self)

    def add(self, row: Row, *, due: bool = True) -> None:
        if self.durability == "exit" and not row.namespace:
            self._is_ending = True
        super().add(row, due=due or self._syncs)
        if self._input_is_next and not self._has_input and not row.namespace and not row.task:
            self._has_input, self.waiting_since = True, None
            self.due = self.due or bool(self._events)
        if self.due:
            self._start_waiting()

    def add_event(self, name: str, data: bytes) -> None:
        with self._adding:
            if self._closed:  # from a thread that has outlived its run
                return
            self._events.append(self._packer.pack(name, data))
            self._plain.append(data)
            self.waiting_bytes += len(data)
        if self.waiting_since is None:
            self._start_waiting()

    def add_note(self, key: str, note: Note) -> None:
        with self._adding:
            self._notes[key] = note

    def _start_waiting(self) -> None:
        if self.waiting_since is None:
            self.waiting_since = time.monotonic()
            if self._has_input:
                self._on_waiting(self)

    def expect_events(self, source: object) -> None:
        with self._adding:
            self._telling.add(source)

    def has_events(self, source: object) -> None:
        with self._adding:
            self._telling.discard(source)
            self._told.notify_all()

    def _write(self, *, durable: bool) -> None:
        if self._failure:
            raise self._failure
        try:
            # Once only: tokens keep coming, and the step that is waiting for this has no need of them.
            if self._has_input:
                self._commit(*self._take_entry(is_last=False), durable=self._syncs)
        except BaseException as error:
            self._failure = error
            raise
        finally:
            self.flushing = False

    def _take_entry(self, *, is_last: bool) -> tuple[Entry, list[bytes]]:
        with self._adding:
            self._told.wait_for(lambda: not self._telling, _LONGEST_TELLING)
            if self._is_ending and not is_last:
                return Entry(), []
            entry, plain = Entry(self._batch, self._events, is_last=is_last), self._plain
            if is_last or self.durability != "exit":
                entry.notes, self._notes = self._notes, {}
            self._batch, self._events, self._plain = Batch(), [], []
            self.due, self.flushing, self.waiting_since, self.waiting_bytes = False, False, None, 0
            return entry, plain

    def _commit(self, entry: Entry, plain: Sequence[bytes], *, durable: bool) -> None:
        if entry.gets_on or entry.events:
            last_id = self.fence.commit(entry, durable=durable and entry.gets_on)
            self._announce(entry.events, plain, last_id)

    def _announce(self, events: Sequence[StoredEvent], plain: Sequence[bytes], last_id: int) -> None:
        if events and self._on_stored:
            ids = range(last_id - len(events) + 1, last_id + 1)
            rows = zip(ids, [event.name for event in events], plain, strict=True)
            self._on_stored([quickly(Event, row) for row in rows])

    def lend_events(self) -> list[StoredEvent] | None:
        """The events, if nothing else is waiting and no write is under way. `settle_loan` must follow."""
        if self.fence.claim.lane or not self._writing.acquire(blocking=False):
            return None
        with self._adding:
            has_notes = self._notes and self.durability != "exit"
            if self._events and not (self._batch or has_notes or self._is_ending or self._failure):
                return self._events.copy()
        self._writing.release()
        return None

    def settle_loan(self, count: int, last_id: int | None, failure: BaseException | None = None) -> None:
        """Without a `last_id` the events were not stored. After a `failure`, nobody knows if they were."""
        try:
            self._failure = failure
            if last_id is None:
                return
            with self._adding:
                events, plain = self._events[:count], self._plain[:count]
                del self._events[:count], self._plain[:count]
                self.waiting_bytes -= sum(map(len, plain))
                self.waiting_since = time.monotonic() if self._events or self.due else None
            self._announce(events, plain, last_id)
        finally:
            self._writing.release()

    def close(self) -> None:
        """The engine is done with it, and the attempt calls `finish`."""
        self._is_ending = True

    def finish(self, ending: Ending | None, *, discards: bool = False) -> None:
        """Write what is waiting, unless it `discards` that, and give up the claim and the thread."""
        try:
            with self._writing:
                self._closed = self._is_ending = True
                if failure := self.fence.failure or (None if discards else self._failure):
                    raise failure
                entry, plain = self._take_entry(is_last=True)
                if discards or not (self._has_input or ending):
                    entry, plain = Entry(is_last=True), []
                entry.ending = ending
                self._commit(entry, plain, durable=True)
        finally:
            self.turn.end()
