"""The engine's executor for one activity: it goes on until Temporal has something to schedule.

Lone steps run one after another in the same activity. At a step of several tasks the run stops with
`FanOut`, and the workflow starts an activity for each lane. That activity resumes the thread at the
same checkpoint, performs only its lane's tasks and saves them. When the lanes are done the run is
resumed, finds every task finished, and commits the step as any resumed run would.

A subgraph that is a node does the same, so a lane is named by its route: one number for each fan-out
on the way to it. What a run knows only in memory is kept in the job's notes.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Final

from plait.codec import pack, unpack
from plait.engine.answers import Answers
from plait.engine.context import Executor, RunContext, TaskContext
from plait.engine.executor import LOCAL, run_task, run_tasks
from plait.engine.outcomes import Failed, Outcome, Paused, Stopped
from plait.engine.position import Position, Start
from plait.engine.scheduler import name_of
from plait.errors import GraphBubbleUp, GraphDrained, GraphInterrupt
from plait.temporal.fence import ROOT, JobJournal
from plait.temporal.formats import Failure, Note, Opening
from plait.types import START

# Every lane loads the state and the whole frontier, so a wider step shares lanes.
MAX_LANES: Final = 64
MAX_TASKS_AT_ONCE: Final = 256  # in one lane


class ActivityOver(GraphBubbleUp):
    """The activity is over, and the run is not."""

    lanes: Sequence[int] = ()


class FanOut(ActivityOver):
    def __init__(self, lanes: Sequence[int]) -> None:
        self.lanes = lanes


class RetryLater(ActivityOver):
    def __init__(self, task: TaskContext, error: Exception, seconds: float) -> None:
        super().__init__(f"Attempt {task.attempt} at node {task.node.name!r} raised {type(error).__name__}.")
        self.seconds = seconds


class LaneExecutor:
    """For one graph of a job. Each subgraph gets its own, with what is left of the route."""

    def __init__(self, journal: JobJournal, route: Sequence[int]) -> None:
        self.journal, self.route, self.notes = journal, route, journal.fence.notes
        self.is_past_input = False  # until the first step commits, the input is only in memory
        self._run: RunContext | None = None
        self._pinned_at: str | None = None  # a checkpoint whose step must stay in one activity
        self._shares_lane = False

    @property
    def input_refused(self) -> bool:
        return self._run is not None and self._run.input_refused

    async def begin(self, run: RunContext, start: Start) -> Start:
        self._run, position = run, start.position
        key = run.parent.id if run.parent else ROOT
        if key in self.notes and (opening := self.notes[key].opening):
            return self._rejoin(run, start, opening)
        if position.checkpoint:
            answers = None
            if run.answers and run.parent is None:
                answers = pack(list(run.answers), "The answer to an interrupt")
            first_step = position.step + (START in position.frontier)
            going_back_to = {} if run.parent else dict(run.going_back_to)
            opening = Opening(position.checkpoint.id, first_step, answers, going_back_to)
            self.journal.add_note(key, Note(opening))
            self._pin(run, opening)
        return start

    def _rejoin(self, run: RunContext, start: Start, opening: Opening) -> Start:
        """Go on as if this were still the activity that began the run."""
        position = start.position
        assert position.checkpoint
        has_moved = position.checkpoint.id != opening.checkpoint
        if opening.answers:
            by_id, unaddressed = unpack(opening.answers, "The answer to an interrupt")
            run.answers = Answers(by_id, [] if has_moved else unaddressed)
        if not has_moved:
            run.going_back_to.update(opening.checkpoint_map)
            self._pin(run, opening)
        # Resuming passes a breakpoint, but only the one that the job began at.
        elif any(task.node in run.pause_after for task in position.checkpoint.finished) or any(
            name_of(target) in run.pause_before for target in position.frontier
        ):
            raise GraphInterrupt
        return start._replace(rejoined=True, steps_taken=max(position.step - opening.step, 0))

    def _pin(self, run: RunContext, opening: Opening) -> None:
        """These two go to whichever task asks first, so that can be decided only in one process."""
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
        self.is_past_input = position.frontier[0] != START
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
            if isinstance(outcome, Stopped) and isinstance(outcome.signal, ActivityOver | GraphDrained):
                return outcome
        return Stopped(ActivityOver())

    async def _run_and_note(self, task: TaskContext) -> Outcome:
        # Its result is written a moment later, together with its stream parts.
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
            return LOCAL
        return LaneExecutor(self.journal, self.route if task.alone else self.route[1:])

    def for_call(self) -> Executor:
        return LOCAL


def _recall(task: TaskContext, note: Note) -> None:
    """Take up what an earlier activity has done about a task."""
    task.attempt, task.started, task.is_announced = note.attempt, note.started, True
    if note.paused:
        task.outcome = Paused(task.interrupts)
    elif note.failure:
        task.outcome = Failed(note.failure.as_error())
