"""One attempt at one lane of a job: from the claim to the last write. Knows nothing of Temporal."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Final

from plait.codec import unpack
from plait.drivers.loop import LoopDriver
from plait.engine.runtime import RunControl
from plait.engine.settings import InvalidConfigError
from plait.errors import GraphDrained, StorageError, ThreadBusyError, suggest
from plait.graph.requests import Request
from plait.server.graphs import Graphs
from plait.temporal.fence import Fence, JobJournal
from plait.temporal.formats import Failure, Outcome, RemoteError, pack_for_reader
from plait.temporal.lanes import ActivityOver, LaneExecutor, RetryLater

MAX_LOSSES: Final = 5
FLUSH_SECONDS: Final = 0.025


class Attempt(LoopDriver):
    """As a driver, it sends what the run emits to the job's stream."""

    def __init__(self, fence: Fence, route: Sequence[int]) -> None:
        self.fence, self.control = fence, RunControl()
        self.journal = JobJournal(fence)
        self.executor = LaneExecutor(self.journal, route)
        self._leaving = False

    def leave(self) -> None:
        """Stop at the next step, for another worker to go on."""
        self._leaving = True
        self.control.request_drain()

    def emit(self, item: Any) -> None:
        self.journal.add_part(item)

    async def perform(self, graphs: Graphs) -> Sequence[int]:
        """Returns the lanes to run before this one can go on, or none if it is done.

        Raises only if it should be tried again.
        """
        pump = asyncio.create_task(self._pump())
        outcome, stop = None, None
        try:
            outcome = Outcome(pack_for_reader(await self._execute(graphs)))
        except asyncio.CancelledError:
            with suppress(StorageError):  # keep finished tasks, if the job is still this attempt's
                await self._finish(None)
            raise
        except BaseException as error:
            if isinstance(error, ActivityOver) or (isinstance(error, GraphDrained) and self._leaving):
                stop = error
            else:
                outcome = Outcome(failure=Failure.of(error))
        finally:
            pump.cancel()
        await self._finish(outcome)
        if isinstance(stop, RetryLater | GraphDrained):
            raise stop
        return stop.lanes if stop else ()

    async def _execute(self, graphs: Graphs) -> Any:
        fence, order = self.fence, self.fence.order
        if fence.is_overtaken:
            raise fence.overtaken()
        if fence.losses >= MAX_LOSSES:
            raise RemoteError(
                f"{fence.losses} workers in a row were lost at the same step of thread {fence.thread!r}. Look "
                "in their logs for a node that crashes or runs out of memory, then resume with None as the input."
            )
        if order.graph not in graphs.sources:
            raise InvalidConfigError(
                f"The workers on task queue {order.task_queue!r} have no graph {order.graph!r}. "
                + suggest(order.graph, graphs.sources)
            )
        config = unpack(order.config, "The config")
        if fence.begun:  # the fork that these asked for is now the head
            for key in ("checkpoint_id", "checkpoint_ns", "checkpoint_map"):
                config["configurable"].pop(key, None)
        arguments: Any = {**unpack(order.arguments, "The context"), "control": self.control}
        arguments["durability"] = "async"  # the journal decides
        async with graphs.open(order.graph, config) as graph:
            fenced = graph.copy({"checkpointer": fence})
            value = unpack(fence.input, "The input")
            request = Request(fenced, value, config, arguments, "values", self.executor, self.journal)
            result = await (request.stream(self) if order.wants == "stream" else request.result(self))
        return result if order.wants == "result" else None

    async def _pump(self) -> None:
        """Write tokens and finished tasks while the step is still going."""
        with suppress(StorageError):  # the run meets it again at its next write
            while True:
                await asyncio.sleep(FLUSH_SECONDS)
                if self.journal.due and self.executor.is_past_input:
                    await self.call(self.journal.flush)

    async def _finish(self, outcome: Outcome | None) -> None:
        fence, refused = self.fence, self.executor.input_refused
        if outcome is None and not (fence.begun or self.journal.due):
            return  # the input has not been taken, so the next attempt must find the job untouched
        try:
            await self.call(lambda: self.journal.finish(outcome, discard=refused))
        except ThreadBusyError as error:
            if not fence.begun:  # a local run got in first, so wait for it and start again
                raise
            await self.call(
                fence.jobs.end, fence.job, Outcome(failure=Failure.of(error.with_traceback(None)))
            )
