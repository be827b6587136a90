"""The engine's `Run`, for one activity: it goes on until Temporal has something to schedule.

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
from typing import Any, Final

from plait.codec import pack, unpack
from plait.drivers import Driver, current_driver
from plait.engine.cursor import Cursor
from plait.engine.events import Events
from plait.engine.interrupts import Answers
from plait.engine.plan import Program
from plait.engine.positioning import check_nodes_exist
from plait.engine.run import Run
from plait.engine.scheduler import name_of
from plait.engine.settings import RunOptions, Settings
from plait.engine.task import Task
from plait.errors import GraphBubbleUp, GraphDrained, GraphInterrupt
from plait.temporal.fence import ROOT, JobJournal
from plait.temporal.formats import Failure, Note, Opening
from plait.types import START

# Every lane loads the state and the whole frontier, so a wider step shares lanes.
MAX_LANES: Final = 64
MAX_TASKS_AT_ONCE: Final = 256  # in one lane


class Handoff(GraphBubbleUp):
    """The activity is over, and the run is not."""

    lanes: Sequence[int] = ()


class FanOut(Handoff):
    def __init__(self, lanes: Sequence[int]) -> None:
        self.lanes = lanes


class RetryLater(Handoff):
    def __init__(self, task: Task, error: Exception, seconds: float) -> None:
        super().__init__(f"Attempt {task.attempt} at node {task.name!r} raised {type(error).__name__}.")
        self.seconds = seconds


class SpreadRun(Run):
    pinned_at: str | None = None  # a checkpoint whose step must stay in one activity
    shares_lane = False

    def __init__(
        self,
        program: Program,
        settings: Settings,
        driver: Driver,
        options: RunOptions,
        journal: JobJournal,
        route: Sequence[int],
    ) -> None:
        super().__init__(program, settings, driver, options)
        self.durability = "async"  # the journal decides
        self.journal, self.route, self.notes = journal, route, journal.fence.notes
        self.key = self.parent.id if self.parent else ROOT
        self.opening = self.notes[self.key].opening if self.key in self.notes else None
        self.rejoining = self.opening is not None

    @property
    def spreads(self) -> bool:
        """Whether this step may go on in another process, which has only what is stored."""
        return not (
            self.layout.untracked
            or self.program.step_timeout
            or self.shares_lane
            or self.frontier[0] == START
            or self.checkpoint is None
            or self.checkpoint.id == self.pinned_at
        )

    @property
    def width(self) -> int:
        return min(len(self.frontier), MAX_LANES, self.settings.max_concurrency or MAX_LANES)

    @property
    def lane(self) -> int | None:
        return self.route[0] if self.route and len(self.frontier) > 1 else None

    def attach(self) -> None:
        if self.events:
            self.events = _Events(self, self.events.listeners, ())
        if self.parent:
            super().attach()
        else:
            self.cursor = Cursor(self.journal, "", self.layout, self.settings.stored_metadata())

    def subgraph_run(self, task: Task, program: Program) -> Run:
        # Policies around the node need its whole run in one process.
        if not self.spreads or task.node.guarded or (task.send and task.send.timeout):
            return super().subgraph_run(task, program)
        route = self.route if task.alone else self.route[1:]
        return SpreadRun(program, Settings(program, None), current_driver(), {}, self.journal, route)

    async def loop(self) -> None:
        if self.opening:
            self._rejoin(self.opening)
        elif self.checkpoint:
            answers = self.answers if self.parent is None else None
            opening = Opening(
                self.checkpoint.id,
                self.step + (self.frontier[:1] == [START]),
                pack([answers.by_id, answers.unaddressed], "The answer to an interrupt") if answers else None,
                self.checkpoint_map,
            )
            self.journal.add_note(self.key, Note(opening))
            self._pin(opening)
            if self.events and self.cursor and self.cursor.progress:
                check_nodes_exist(self)
                Events.step_resumed(self.events, self.next_tasks())
        self.rejoining = False
        await super().loop()

    def _rejoin(self, opening: Opening) -> None:
        """Go on as if this were still the activity that began the run."""
        assert self.checkpoint
        moved = self.checkpoint.id != opening.checkpoint
        self.steps_taken = max(self.step - opening.step, 0)
        if opening.answers:
            self.answers = Answers(None, ())
            self.answers.by_id, unaddressed = unpack(opening.answers, "The answer to an interrupt")
            self.answers.unaddressed = [] if moved else unaddressed
        if self.events:
            self.events.skip_messages([value for _, value in self.handed or ()], 3)
        if not moved:
            self.checkpoint_map = dict(opening.checkpoint_map)
            self._pin(opening)
        # Resuming passes a breakpoint, but only the one that the job began at.
        elif any(task.node in self.pause_after for task in self.checkpoint.finished) or any(
            name_of(target) in self.pause_before for target in self.frontier
        ):
            raise GraphInterrupt

    def _pin(self, opening: Opening) -> None:
        """These two go to whichever task asks first, so that can be decided only in one process."""
        if self.checkpoint_map or (self.answers and self.answers.unaddressed):
            self.pinned_at = opening.checkpoint

    def next_tasks(self) -> list[Task]:
        tasks = super().next_tasks()
        if self.lane is not None:
            tasks = tasks[self.lane :: self.width]
            self.shares_lane = len(tasks) > 1
        for task in tasks if len(self.notes) > 1 else ():
            if note := self.notes.get(task.id):
                task.attempt, task.started = note.attempt, note.started
                if note.paused:
                    task.stop = GraphInterrupt(task.interrupts)
                elif note.failure:
                    task.stop = task.error = note.failure.as_error()
        return tasks

    async def run_tasks(self, tasks: list[Task]) -> None:
        todo = [task for task in tasks if not task.routed and not task.stop]
        if self.lane is not None:
            limit = (self.settings.max_concurrency or MAX_LANES * MAX_TASKS_AT_ONCE) // self.width
            await self.driver.gather([partial(self._run_in_lane, task) for task in todo], limit)
            raise next((t.stop for t in todo if isinstance(t.stop, Handoff | GraphDrained)), Handoff())
        if tasks[0].alone or not self.spreads:
            await super().run_tasks(tasks)
            return
        if todo:
            raise FanOut(sorted({int(task.key) % self.width for task in todo}))
        if self.events:
            pauses = [task.stop for task in tasks if isinstance(task.stop, GraphInterrupt)]
            self.events.questions += [pause.interrupts for pause in pauses if pause.interrupts]

    async def _run_in_lane(self, task: Task) -> None:
        """A pause or a failure is for the step to report, once the other lanes have ended."""
        try:
            await self.run_task(task)
        except Exception as error:
            task.stop = error
        if task.stop and not isinstance(task.stop, Handoff | GraphDrained) and self.cursor:
            try:
                self.cursor.save(task)
            except Exception as error:  # its question cannot be stored
                task.stop, task.error, task.interrupts = error, error, ()
            if isinstance(task.stop, GraphInterrupt):
                self.journal.add_note(task.id, Note(paused=True))
            elif isinstance(task.stop, Exception):
                self.journal.add_note(task.id, Note(failure=Failure.of(task.stop)))

    async def keep(self, task: Task) -> None:
        """A lane's task is written a moment later, together with its stream parts."""
        if task.caller or self.lane is None or self.cursor is None:
            await super().keep(task)
            return
        try:
            self.cursor.save(task)
        except Exception as error:
            task.reject(error)
            raise

    async def back_off(self, task: Task, error: Exception, seconds: float) -> None:
        if task.caller or not self.spreads:
            await super().back_off(task, error, seconds)
            return
        self.journal.add_note(task.id, Note(attempt=task.attempt + 1, started=task.started))
        raise RetryLater(task, error, seconds)


class _Events(Events):
    """Leaves out what the stream has heard from an earlier activity, and the handoffs between them."""

    run: SpreadRun

    def values_changed(self, *args: Any) -> None:
        if not self.run.rejoining:
            super().values_changed(*args)

    def step_resumed(self, tasks: Sequence[Task]) -> None:
        """Told once, with the job's opening."""

    def task_started(self, task: Task) -> None:
        if task.id in self.run.notes:
            self.skip_messages(task.input)
        else:
            super().task_started(task)

    def task_ended(self, task: Task) -> None:
        if not isinstance(task.stop, Handoff | GraphDrained):
            super().task_ended(task)
