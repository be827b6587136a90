"""A replica's turn at a run that it has claimed."""

from __future__ import annotations

import asyncio
import logging
from contextvars import Context
from functools import partial
from typing import Final

from plait.drivers import loop_driver
from plait.errors import StorageError
from plait.runs.attempt import MAX_LOSSES, Attempt
from plait.runs.claims import Claim, RunOver, Superseded
from plait.runs.fence import Ending, Fence
from plait.runs.formats import Failure, Outcome
from plait.runs.journal import RunJournal
from plait.runs.pump import Pump
from plait.runs.rejoining import RejoiningExecutor
from plait.runs.rows import RunRow
from plait.server.endings import ending_of
from plait.server.feeds import Feeds
from plait.server.graphs import Graphs
from plait.server.jobs import HttpJob
from plait.server.winding_up import end_if_current
from plait.server.writer import Writer

_CLEAN_UP_SECONDS: Final = 5.0  # for a node that has been cancelled

log = logging.getLogger("plait.server")


class LocalAttempt:
    """It starts when it is made, so that whoever follows the run from then on finds it here."""

    def __init__(self, claim: Claim, graphs: Graphs, feeds: Feeds, pump: Pump, writer: Writer) -> None:
        self.claim, self._feeds, self._writer = claim, feeds, writer
        job = HttpJob(graphs, claim)
        self._feed = feeds.hold(claim.run.run_id)
        self._feed.begin(claim.run)
        fence, durability = Fence(graphs.checkpointer, claim), job.spec.durability or "async"
        self._journal = RunJournal(fence, durability, pump.attend_to, feeds.inlet(self._feed))
        self._attempt = Attempt(self._journal, RejoiningExecutor(self._journal))
        # A fresh context, or the run would see the variables of the request that started it.
        self._task = asyncio.create_task(self._attempt.perform(job), context=Context())
        self._is_over = asyncio.Event()
        self._task.add_done_callback(lambda _: self._is_over.set())
        self._is_stopping = False

    def leave(self) -> None:
        """Stop at the next step."""
        self._attempt.leave()

    def stop(self) -> None:
        """Stop now. A node that does not, because it swallows the cancellation, is left behind."""
        if not self._is_stopping:  # only once, or its clean-up would be cancelled too
            self._is_stopping = True
            self._attempt.leave()
            self._task.cancel()
            asyncio.get_running_loop().call_later(_CLEAN_UP_SECONDS, self._is_over.set)

    def stop_unless_ending(self) -> None:
        """The run is over. If that is not this attempt's own doing, it has lost the run."""
        if self._journal.holds_thread:
            self.stop()

    async def ended(self) -> RunRow | None:
        """The run, if this attempt has ended it."""
        run = None
        try:
            await self._is_over.wait()
            run = await self._result()
            return run
        finally:
            self._feeds.deliver()
            self._feed.end(run)
            self._feeds.release(self.claim.run.run_id)

    async def _result(self) -> RunRow | None:
        task, run = self._task, self.claim.run
        if not task.done() or task.cancelled():
            await loop_driver().call(self._journal.turn.end)
            return None
        try:
            stop = task.result()
        except (RunOver, Superseded):
            return None
        except StorageError as error:
            if self.claim.losses + 1 < MAX_LOSSES:
                raise
            log.error("Run %s of %r cannot be stored", run.run_id, run.graph_id, exc_info=error)
            ending = ending_of(run, Outcome(failure=Failure.of(error)), error)
            await self._writer.write(run.thread_id, partial(end_if_current, self.claim, ending, None))
            return None
        return stop.run if isinstance(stop, Ending) else None
