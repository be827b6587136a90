"""A streamed run's turn at its thread, which it lets go of while its reader is away."""

from __future__ import annotations

from plait.engine.cursor import Cursor

# Long enough for a reader that does some work on each item, and short enough for a person who has pressed
# Stop and sends the next message. A writer that gives up sooner than this is let in sooner.
LONGEST_PATIENCE = 1.5
SHORTEST_PATIENCE = 0.25


class ThreadHold:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor, self._journal = cursor, cursor.journal
        self.patience = min(max(self._journal.storage.lock_timeout / 2, SHORTEST_PATIENCE), LONGEST_PATIENCE)

    @property
    def is_held(self) -> bool:
        return self._journal.holds_thread

    def let_go(self, run_is_suspended: bool) -> None:
        if run_is_suspended and self._cursor.at_exit:  # this may turn out to have been its exit
            self._cursor.close(keep=True)
        self._journal.let_go()

    def take_back(self) -> None:
        self._journal.take_back()
