"""The run loop.

A step gives every task of the frontier the same position, and then commits their updates together
or not at all. The loop is a coroutine that awaits only its driver, so this one body serves `invoke`
and `ainvoke`. It has one variable, the position, and two rules:

- A result is saved before anyone hears of it.
- A pause is reported only after the thread has been let go, so a caller may resume at once.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from plait.drivers import block_on, run_blocking
from plait.drivers.collector import is_collecting, on_a_new_thread
from plait.engine.apply import apply
from plait.engine.context import RunContext, TaskContext
from plait.engine.events import (
    RunEnded,
    RunResumed,
    RunStarted,
    StepCommitted,
    StepPaused,
    StepStarted,
    TaskKept,
    TaskReplayed,
)
from plait.engine.fields import Rejected
from plait.engine.handoffs import commands_for_parent
from plait.engine.opening import close_run, open_run
from plait.engine.outcomes import Done, Failed, Outcome, Paused, Stopped, Values, Write
from plait.engine.position import NEW_THREAD, Position
from plait.engine.saving import save
from plait.engine.scheduler import name_of
from plait.engine.tasks import tasks_due
from plait.errors import (
    GraphBubbleUp,
    GraphDrained,
    GraphInterrupt,
    GraphRecursionError,
    InvalidUpdateError,
    ParentCommand,
    PlaitError,
    StorageError,
)
from plait.types import START, Interrupt

if TYPE_CHECKING:
    from plait.checkpoint.journal import Journal


class Result(NamedTuple):
    values: Values
    interrupts: tuple[Interrupt, ...]  # what a root run has paused for
    written: Sequence[Write]  # everything that its nodes wrote, in order, if that was asked for


class Abandoned(GraphBubbleUp):
    """Stops a subgraph whose caller has timed out or been cancelled."""


# Outside a graph these two signals are failures like any other, for `except Exception` to catch.


class _Drained(GraphDrained, PlaitError):
    pass


class _NoParent(ParentCommand, InvalidUpdateError):
    def __str__(self) -> str:
        return f"A node returned {self.args[0]!r:.200}, but this graph has no parent."


async def execute(
    run: RunContext, value: object, *, lists_writes: bool = False, journal: Journal | None = None
) -> Result:
    """Run to the end, or to a pause. A subgraph raises its pause, so that its caller pauses too.

    `journal` is where a root run writes, if it does not take its own turn at the thread.
    """
    loop = _Loop(run, lists_writes)
    await run.tell(RunStarted(value))
    try:
        await loop.run_from(value, journal)
    except BaseException as ending:
        if is_collecting() or (run.is_async and isinstance(ending, GeneratorExit)):
            # It was dropped, perhaps with its event loop. This is no place to wait for anything.
            run.closed = True
            on_a_new_thread(partial(_end_dropped, loop))
            raise
        await loop.end(ending)
        if run.parent:
            raise
        if isinstance(ending, GraphInterrupt):
            return Result(loop.position.values, ending.interrupts, loop.written)
        if isinstance(ending, GraphDrained):
            raise _Drained(ending.reason) from None
        if isinstance(ending, ParentCommand):
            raise _NoParent(*ending.args) from None
        raise
    await loop.end(None)
    return Result(loop.position.values, (), loop.written)


def _end_dropped(loop: _Loop) -> None:
    wait = block_on if loop.run.is_async else run_blocking
    with suppress(StorageError):  # there is nobody left to tell
        wait(loop.end(GeneratorExit()))


class _Loop:
    def __init__(self, run: RunContext, lists_writes: bool) -> None:
        self.run, self.lists_writes = run, lists_writes
        self.position = NEW_THREAD
        self.written: list[Write] = []
        self.questions: list[tuple[Interrupt, ...]] = []

    async def end(self, ending: BaseException | None) -> None:
        try:
            await close_run(self.run, self.position)
        except BaseException as failure:
            await self.run.tell(RunEnded(self.position, failure, ()))
            raise
        await self.run.tell(RunEnded(self.position, ending, self.questions))

    async def run_from(self, value: object, journal: Journal | None) -> None:
        run = self.run
        start = await open_run(run, value, self.lists_writes, journal)
        self.position = start.position
        start = await run.executor.begin(run, start)
        self.position = start.position
        self.written += start.written
        # Applying the input is a step too, but not one that the recursion limit counts.
        takes_input = START in start.position.frontier[:1]
        run.first_step = start.position.step + takes_input - start.steps_taken
        revisiting = start.resumed
        if revisiting:
            await run.tell(RunResumed(start))

        while frontier := self.position.frontier:
            tasks = tasks_due(run, self.position, revisiting)
            if revisiting and not start.rejoined:
                await _tell_of_finished(tasks)
            if frontier[0] != START:
                if run.pause_before or run.parent or run.control.drain_reason is not None:
                    self._stop_if_asked(revisiting)
                if self.position.step - run.first_step >= run.settings.recursion_limit:
                    raise GraphRecursionError(
                        f"Recursion limit of {run.settings.recursion_limit} reached without hitting a stop "
                        f"condition; {name_of(frontier[0])!r} was next. If the graph is meant to take "
                        "more steps, raise recursion_limit in the config."
                    )
                if run.cursor and run.cursor.journal.due:
                    await run.cursor.flush()
                if run.observers:
                    await run.driver.catch_up()
            await self._take_step(tasks)
            if revisiting and run.answers and run.parent is None:
                run.answers.unaddressed.clear()  # it was meant for a question of that step
            revisiting = False

    def _stop_if_asked(self, revisiting: bool) -> None:
        run = self.run
        if run.parent and run.parent.abandoned:
            raise Abandoned(
                f"{run.parent.node.name!r} has stopped. To outlive it, call a graph with its own thread_id."
            )
        # Resuming at a breakpoint is how it is passed.
        if not revisiting and any(name_of(target) in run.pause_before for target in self.position.frontier):
            raise GraphInterrupt
        # A subgraph that is not saving as it goes would have to start again, so it runs to its end.
        can_resume = run.parent is None or (run.cursor and run.durability != "exit")
        if run.control.drain_reason is not None and can_resume:
            raise GraphDrained(run.control.drain_reason)

    async def _take_step(self, tasks: Sequence[TaskContext]) -> None:
        run, cursor = self.run, self.run.cursor
        started = time.monotonic() if cursor else 0.0
        tells_of_steps = run.observers and not run.is_only_traced
        try:
            if tells_of_steps:
                await run.tell(StepStarted(self.position))
            if cursor and any(task.node.may_edit_state for task in tasks):
                cursor.expect_edits(self.position.values)
            updates: list[Done] = []
            outcomes = await run.executor.run(tasks)
            for outcome in outcomes:
                if type(outcome) is not Done:
                    raise await self._ending_of(tasks, outcomes)
                updates.append(outcome)
            after = apply(run.plan, self.position, updates)
            if cursor and not isinstance(after, Rejected):
                cursor.journal.expect_events(run)
                seconds = time.monotonic() - started
                after = cursor.commit_step(after, seconds, tasks, is_last=_stops_at(run, after))
            if isinstance(after, Rejected):
                raise _reject(tasks, after)
        except BaseException:
            if not is_collecting():
                _keep_unfinished(run, tasks)
            raise
        self.position = after

        if self.lists_writes:
            for update in after.updates:
                self.written += update.writes if update.node != START else ()
        if cursor and run.durability == "sync":
            await cursor.flush()
        if tells_of_steps:
            if tasks[0].alone:
                await tasks[0].tell(TaskKept(updates[0]))
            await run.tell(StepCommitted(after))
        if cursor:
            cursor.journal.has_events(run)
        if cursor or run.observers:
            for task in tasks:
                task.config = None  # the two hold each other, and so the state, until the collector comes
        if run.pause_after and _includes(run.pause_after, updates):
            raise GraphInterrupt

    async def _ending_of(self, tasks: Sequence[TaskContext], outcomes: Sequence[Outcome]) -> BaseException:
        """What to raise for a step that cannot commit: a failure comes before a pause, and a handoff last."""
        signals = [outcome.signal for outcome in outcomes if isinstance(outcome, Stopped)]
        errors = [outcome.error for outcome in outcomes if isinstance(outcome, Failed)]
        errors += [signal for signal in signals if isinstance(signal, Exception)]
        pauses = [outcome.interrupts for outcome in outcomes if isinstance(outcome, Paused)]
        if errors:
            return errors[0]
        if not pauses:
            return signals[0] if signals else ParentCommand(*commands_for_parent(self.run, outcomes))

        # The caller of a paused run sees what has been done so far.
        finished = [outcome for outcome in outcomes if isinstance(outcome, Done)]
        if any(done.writes for done in finished):
            so_far = apply(self.run.plan, self.position, finished, ends_step=False, tentative=True)
            if isinstance(so_far, Rejected):
                return _reject(tasks, so_far)
            self.position = so_far
            await self.run.tell(StepPaused(so_far))
        self.questions = [asked for asked in pauses if asked]
        return GraphInterrupt([question for asked in pauses for question in asked])


def _stops_at(run: RunContext, position: Position) -> bool:
    """Whether it is the run's end or a breakpoint."""
    if run.pause_after and _includes(run.pause_after, position.updates):
        return True
    if run.pause_before and any(name_of(target) in run.pause_before for target in position.frontier):
        return True
    return not position.frontier


def _includes(nodes: Collection[str], updates: Sequence[Done]) -> bool:
    return any(update.node in nodes for update in updates)


async def _tell_of_finished(tasks: Sequence[TaskContext]) -> None:
    for task in tasks:
        if isinstance(task.outcome, Done):
            task.alone = False  # or it would be reported again when its step commits
            await task.tell(TaskReplayed(task.outcome))


def _reject(tasks: Sequence[TaskContext], rejected: Rejected) -> Exception:
    """Turn finished tasks into failed ones, so that they run again and their writes are not tried again."""
    for place in {culprit.place for culprit in rejected.culprits}:
        task = tasks[place]
        task.returned, task.outcome = None, Failed(rejected.error)
        save(task, task.outcome)
    return rejected.error


def _keep_unfinished(run: RunContext, tasks: Sequence[TaskContext]) -> None:
    for task in tasks:
        if task.node.name == START and task.returned is None and isinstance(task.outcome, Failed):
            run.input_refused = run.parent is None
        elif task.outcome is None and (task.returned or task.answers or task.handling):
            save(task, None)
