"""The engine's executor for one activity: it goes on until Temporal has something to schedule.

Lone steps run one after another in the same activity. At a step of several tasks the run stops with
`FanOut`, and the workflow starts an activity for each lane. That activity resumes the thread at the
same checkpoint, performs only its lane's tasks and saves them. When the lanes are done the run is
resumed, finds every task finished, and commits the step as any resumed run would.

A subgraph that is a node does the same, so a lane is named by its route: one number for each fan-out
on the way to it. What a run knows only in memory is kept in the run's notes.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Final

from plait.engine.context import Executor, RunContext, TaskContext
from plait.engine.executor import LOCAL, run_task, run_tasks
from plait.engine.outcomes import Failed, Outcome, Paused, Stopped
from plait.engine.position import Position
from plait.errors import GraphDrained
from plait.runs.attempt import Leave
from plait.runs.formats import ROOT, Failure, Note, Opening
from plait.runs.journal import RunJournal
from plait.runs.rejoining import RejoiningExecutor
from plait.types import START

# Every lane loads the state and the whole frontier, so a wider step shares lanes.
MAX_LANES: Final = 64
MAX_TASKS_AT_ONCE: Final = 256  # in one lane


class FanOut(Leave):
    def __init__(self, lanes: Sequence[int]) -> None:
        self.lanes = lanes


class RetryLater(Leave):
    def __init__(self, task: TaskContext, error: Exception, seconds: float) -> None:
        super().__init__(f"Attempt {task.attempt} at node {task.node.name!r} raised {type(error).__name__}.")
        self.seconds = seconds


class LaneExecutor(RejoiningExecutor):
    """For one graph of a run. Each subgraph gets its own, with what is left of the route."""

    def __init__(self, journal: RunJournal, route: Sequence[int]) -> None:
        super().__init__(journal)
        self.route = route
        self._pinned_at: str | None = None  # a checkpoint whose step must stay in one activity
        self._shares_lane = False

    def note_key(self, run: RunContext) -> str:
        return run.parent.id if run.parent else ROOT

    def stands_at(self, run: RunContext, opening: Opening) -> None:
        """An answer without an id, and a checkpoint for a subgraph, go to the first task that asks for them.

        Only within one process can it be known which that is.
        """
        if opening.checkpoint_map or (run.answers and run.answers.unaddressed):
            self._pinned_at = opening.checkpoint

    def _can_spread(self, run: RunContext, position: Position) -> bool:
        """Whether this step may go on in another process, which has only what is stored."""
        if run.layout.untracked or run.program.step_timeout or self._shares_lane:
            return False
        checkpoint = position.checkpoint
        return position.frontier[0] != START and checkpoint is not None and checkpoint.id != self._pinned_at

    async def run(self, tasks: Sequence[TaskContext]) -> Sequence[Outcome]:
        run, position = tasks[0].run, tasks[0].position
        for task in tasks:
            if note := self.notes.get(task.id):
                _recall(task, note)

        width = min(len(tasks), MAX_LANES, run.settings.max_concurrency or MAX_LANES)
        if self.route and len(tasks) > 1:
            return [await self._run_lane(tasks[self.route[0] :: width], width)]
        lanes = {task.place % width for task in tasks if task.outcome is None}
        if lanes and len(tasks) > 1 and self._can_spread(run, position):
            return [Stopped(FanOut(sorted(lanes)))]
        return await run_tasks(tasks)

    async def _run_lane(self, tasks: Sequence[TaskContext], width: int) -> Stopped:
        """A pause or a failure is for the step to report, once the other lanes have ended."""
        run, self._shares_lane = tasks[0].run, len(tasks) > 1
        limit = (run.settings.max_concurrency or MAX_LANES * MAX_TASKS_AT_ONCE) // width
        jobs = [partial(self._run_and_note, task) for task in tasks if task.outcome is None]
        for outcome in await run.driver.gather(jobs, limit):
            if isinstance(outcome, Stopped) and isinstance(outcome.signal, Leave | GraphDrained):
                return outcome
        return Stopped(Leave())

    async def _run_and_note(self, task: TaskContext) -> Outcome:
        # Its result is written a moment later, perhaps with the end of this attempt.
        outcome = await run_task(task, writes_through=False)
        match outcome:
            case Paused():
                self.journal.add_note(task.id, Note(paused=True))
            case Failed(error) | Stopped(Exception() as error):
                self.journal.add_note(task.id, Note(failure=Failure.of(error)))
        return outcome

    async def back_off(self, task: TaskContext, error: Exception, seconds: float) -> None:
        if task.caller or not self._can_spread(task.run, task.position):
            await LOCAL.back_off(task, error, seconds)
            return
        self.journal.add_note(task.id, Note(attempt=task.attempt + 1, started=task.started))
        raise RetryLater(task, error, seconds)

    def for_subgraph(self, task: TaskContext) -> Executor:
        # Policies around the node need its whole run in one process.
        has_policies = task.node.has_policies or (task.send and task.send.timeout)
        if has_policies or not self._can_spread(task.run, task.position):
            return self.for_call()
        return LaneExecutor(self.journal, self.route if task.alone else self.route[1:])


def _recall(task: TaskContext, note: Note) -> None:
    """Take up what an earlier activity has done about a task."""
    task.attempt, task.started, task.is_announced = note.attempt, note.started, True
    if note.paused:
        task.outcome = Paused(task.interrupts)
    elif note.failure:
        task.outcome = Failed(note.failure.as_error())
