"""The workers behind `plait serve --temporal`, as the server sees them."""

from __future__ import annotations

from plait.runs.rows import RunRow
from plait.server.graphs import Graphs
from plait.temporal.connection import TemporalError, connect, task_queue_or_default
from plait.temporal.workflow_client import WorkflowClient


class TemporalWorkers:
    def __init__(self, address: str, graphs: Graphs, task_queue: str | None = None) -> None:
        self._address, self._graphs, self.task_queue = address, graphs, task_queue_or_default(task_queue)

    async def start(self) -> None:
        self._workflows = await WorkflowClient.open(await connect(self._address), self._graphs.checkpointer)

    async def send(self, run: RunRow) -> bool:
        try:
            return await self._workflows.send(run.run_id, run.thread_id, self.task_queue) is not None
        except TemporalError:  # the run has been ended with it
            return True

    async def wait_for(self, run: RunRow) -> None:
        await self._workflows.wait_for_end(run.run_id)

    async def withdraw(self, run: RunRow) -> None:
        await self._workflows.withdraw(run)
