"""A worker's attempt at one lane of a run. Knows nothing of Temporal."""

from __future__ import annotations

from collections.abc import Sequence

from plait.codec import Tree
from plait.engine.settings import InvalidConfigError
from plait.errors import GraphDrained, suggest
from plait.runs import claims
from plait.runs.attempt import Attempt, Job, Standing
from plait.runs.claims import Claim
from plait.runs.fence import Ending, Fence
from plait.runs.formats import Outcome
from plait.runs.journal import RunJournal
from plait.runs.pump import Pump
from plait.server.endings import ending_of
from plait.server.graphs import Graphs
from plait.server.jobs import HttpJob
from plait.temporal.jobs import PythonJob
from plait.temporal.lanes import FanOut, LaneExecutor, RetryLater


class _UnknownGraph:
    def __init__(self, graphs: Graphs, claim: Claim) -> None:
        self._graphs, self._run = graphs, claim.run

    async def execute(self, attempt: Attempt) -> Tree:
        queue = f"task queue {self._run.task_queue!r}" if self._run.task_queue else "this task queue"
        hint = suggest(self._run.graph_id, self._graphs.sources)
        raise InvalidConfigError(f"The workers on {queue} have no graph {self._run.graph_id!r}. {hint}")

    def ending(self, outcome: Outcome, error: BaseException | None, standing: Standing) -> Ending:
        return ending_of(self._run, outcome, error, standing)


class LaneAttempt(Attempt):
    """Making one claims the lane, so it waits for the database."""

    def __init__(self, graphs: Graphs, pump: Pump, run_id: str, route: Sequence[int], token: int) -> None:
        saver, lane = graphs.checkpointer, ".".join(map(str, route))
        with saver.database.transaction(durable=False, evictable=True) as transaction:
            claim = claims.for_worker(run_id, lane, token, transaction)
        # A step that is lost runs again under other task ids, so each is synced.
        journal = RunJournal(Fence(saver, claim), "sync", pump.attend_to)
        super().__init__(journal, LaneExecutor(journal, route))
        self._graphs = graphs

    def _job(self) -> Job:
        if self.claim.run.graph_id not in self._graphs.sources:
            return _UnknownGraph(self._graphs, self.claim)
        if self.claim.run.kind == "http":
            return HttpJob(self._graphs, self.claim)
        return PythonJob(self._graphs, self.claim)

    async def advance(self) -> Sequence[int]:
        """Returns the lanes to run before this one can go on, or none if it is done.

        Raises only if it should be tried again.
        """
        stop = await self.perform(self._job())
        if isinstance(stop, RetryLater | GraphDrained):
            raise stop
        return stop.lanes if isinstance(stop, FanOut) else ()
