"""One attempt at a run, or at one lane of it: from the claim to the last write."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Final, NamedTuple, Protocol

from plait.checkpoint.log import Log
from plait.checkpoint.records import Record
from plait.checkpoint.storage import Storage
from plait.codec import Tree
from plait.drivers import loop_driver, on_loop
from plait.drivers.loop import LoopDriver
from plait.engine.plan import Program
from plait.engine.runtime import RunControl
from plait.errors import GraphBubbleUp, GraphDrained, StorageError, ThreadBusyError
from plait.graph.requests import Request, RunArguments
from plait.runs.fence import Ending
from plait.runs.formats import Failure, Outcome, RemoteError
from plait.runs.journal import RunJournal
from plait.runs.rejoining import RejoiningExecutor
from plait.types import Config

MAX_LOSSES: Final = 5  # a run that keeps killing its process must not do so for ever
_ADDRESS_KEYS: Final = ("checkpoint_id", "checkpoint_ns", "checkpoint_map")
_MOST_UNSTORED: Final = 256 << 10  # bytes of events


def without_address(config: Config) -> dict[str, Any]:
    """The config that leads to the thread's head."""
    kept = {key: item for key, item in config["configurable"].items() if key not in _ADDRESS_KEYS}
    return {**config, "configurable": kept}


class Leave(GraphBubbleUp):
    """The attempt is over, and the run is not."""


class Standing(NamedTuple):
    """Where a thread is."""

    checkpoint_id: str | None = None
    has_next: bool = False

    @staticmethod
    def at(record: Record | None) -> Standing:
        return Standing(record.id, bool(record.next)) if record else Standing()

    @staticmethod
    def read(storage: Storage, thread_id: str) -> Standing:
        with suppress(StorageError):  # a damaged thread must not keep its run from ending
            return Standing.at(Log(storage, thread_id).head(""))
        return Standing()


class Job(Protocol):
    """What a stored request means."""

    async def execute(self, attempt: Attempt) -> Tree:
        """Open the graph and `call` it. Returns the result to store."""

    def ending(self, outcome: Outcome, error: BaseException | None, standing: Standing) -> Ending: ...


class _StreamDriver(LoopDriver):
    def __init__(self, journal: RunJournal, on_part: Callable[[object], None]) -> None:
        self._journal, self._on_part = journal, on_part

    def emit(self, item: object) -> None:
        self._on_part(item)

    async def catch_up(self) -> None:
        if self._journal.waiting_bytes > _MOST_UNSTORED:
            await self.call(self._journal.flush)


class Attempt:
    def __init__(self, journal: RunJournal, executor: RejoiningExecutor) -> None:
        self.journal, self.fence, self.executor = journal, journal.fence, executor
        self.claim = self.fence.claim
        self._control = RunControl()
        self._is_leaving = False

    def leave(self) -> None:
        """Stop at the next step, for another attempt to go on."""
        self._is_leaving = True
        self._control.request_drain()

    async def call(
        self,
        graph: Program,
        value: object,
        config: Config,
        arguments: RunArguments,
        on_part: Callable[[object], None] | None = None,
    ) -> object:
        """Run the graph, or go on with it. With `on_part` it streams, and returns nothing."""
        if self.fence.begun:  # the thread has the input, and the fork that the config asked for is its head
            value, config = None, without_address(config)
        arguments = {**arguments, "control": self._control, "durability": self.journal.durability}
        request = Request(graph, value, config, arguments, "values", self.executor, self.journal)
        if on_part is None:
            return await on_loop(request.result(loop_driver()))
        await on_loop(request.stream(_StreamDriver(self.journal, on_part)))
        return None

    async def perform(self, job: Job) -> Ending | Leave | GraphDrained:
        """Returns how the run ended, or why this attempt has left it. Raises if the attempt is lost."""
        outcome, error = Outcome(), None
        try:
            self._check_can_go_on()
            outcome.result = await job.execute(self)
        except BaseException as stop:  # even a node's sys.exit() must not take the process with it
            if isinstance(stop, Leave) or (isinstance(stop, GraphDrained) and self._is_leaving):
                await loop_driver().call(self._finish, job, None, None)
                return stop
            task = asyncio.current_task()
            if task and task.cancelling():  # a node may have turned that into another exception
                with suppress(StorageError):  # keep finished tasks, if it still may
                    await loop_driver().call(self._finish, job, None, None)
                raise asyncio.CancelledError from None
            outcome.failure, error = Failure.of(stop), stop
        try:
            ending = await loop_driver().call(self._finish, job, outcome, error)
        finally:
            error = None  # its traceback leads back here, and would keep the state alive
        assert ending
        return ending

    def _check_can_go_on(self) -> None:
        claim = self.claim
        if claim.is_overtaken:
            raise self.fence.overtaken()
        if claim.losses < MAX_LOSSES:
            return
        lost = f"{claim.losses} workers in a row were lost"
        if claim.holder is not None:
            lost = f"The server died {claim.losses} times"
        raise RemoteError(
            f"{lost} at the same step of thread {claim.run.thread_id!r}. Look in the logs for a node that "
            "crashes or runs out of memory, then resume with None as the input."
        )

    def _finish(self, job: Job, outcome: Outcome | None, error: BaseException | None) -> Ending | None:
        run = self.executor.graph_run
        discards = run is not None and run.input_refused
        ending = None
        try:
            if (
                outcome and not self.fence.failure
            ):  # otherwise the attempt is lost, and the run has not failed
                ending = job.ending(outcome, error, self._standing(discards))
            self.journal.finish(ending, discards=discards)
        except ThreadBusyError as overtaken:
            if not self.fence.begun:  # another program got in first, so start again after it
                raise
            standing = Standing.read(self.fence, self.claim.run.thread_id)
            ending = job.ending(
                Outcome(failure=Failure.of(overtaken.with_traceback(None))), overtaken, standing
            )
            self.journal.finish(ending, discards=True)
        finally:
            self.journal.turn.end()
        return ending

    def _standing(self, discards: bool) -> Standing:
        run = self.executor.graph_run
        if run and run.cursor and not discards:
            return Standing.at(run.cursor.record)
        return Standing.read(self.fence, self.claim.run.thread_id)
