"""Having the engine's own loop take one recorded step.

A `Stepper` is the run's executor, so it supplies the outcomes, and its observer, so it sees the position
that they lead to and can halt the loop there. The loop is given the checkpoint that the recorded step
ran from. So each task has the id that it had, and with that the same question ids and subgraph namespaces.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn, cast

from plait.checkpoint.records import Record
from plait.engine import stored
from plait.engine.apply import apply, apply_command
from plait.engine.context import Executor, RunContext, TaskContext
from plait.engine.events import Output, RunEvent, StepCommitted, TaskEvent
from plait.engine.evidence import CARRIED, EDITED, SAW
from plait.engine.fields import Rejected
from plait.engine.outcomes import COMMAND_AUTHOR, NOTHING, Done, Outcome, ToParent, Values
from plait.engine.position import Position, Start
from plait.engine.run import execute
from plait.errors import GraphBubbleUp, GraphInterrupt
from plait.replay import older
from plait.replay.likeness import Mismatch
from plait.replay.performing import StepContext, TaskReplay, runs_live
from plait.replay.recording import Step, Task
from plait.replay.reports import Differs, Unfinished
from plait.replay.session import Session
from plait.replay.unpacking import chosen_by, writes_of


class _StepTaken(GraphBubbleUp):
    def __init__(self, position: Position) -> None:
        self.position = position


def stopped_at_breakpoint() -> NoReturn:
    raise Differs("The run stops at a breakpoint before this step, where the recording went on.")


def applied(after: Position | Rejected) -> Position:
    if isinstance(after, Rejected):
        raise after.error
    return after


@dataclass(eq=False)
class Stepper:
    session: Session
    context: RunContext
    start: Step
    led_to: Step | None  # None if the step never committed
    tasks: list[Task]
    subgraph_executor: Callable[[Stepper], Executor]
    # The state that a task saw which finished before the last command, by how many commanded writes it has.
    _before_commands: dict[int, Values] = field(default_factory=dict)

    @property
    def commands(self) -> list[Task]:
        return [task for task in self.tasks if task.node == COMMAND_AUTHOR]

    def with_commands(self, position: Position) -> Position:
        """Commands that were given as input join the step before its tasks run."""
        plan, commands = self.context.plan, self.commands
        if not commands:
            return position
        writes = [writes_of(self.session, plan.layout, command, position.values) for command in commands]
        for seen in {task.notes.get(SAW) for task in self.tasks}:
            if isinstance(seen, int):
                early = Done(COMMAND_AUTHOR, [write for each in writes for write in each][:seen])
                self._before_commands[seen] = applied(
                    apply(plan, position, [early], ends_step=False, tentative=True)
                ).values
        for command, own in zip(commands, writes, strict=True):
            goto = chosen_by(plan.layout, command, self.led_to)
            if self.led_to and not self.session.has_notes:
                goto = older.added_by_commands(self.tasks, len(position.frontier))
            position = applied(apply_command(plan, position, Done(COMMAND_AUTHOR, own, goto)))
        if not self.session.has_notes and len(position.frontier) > 1:
            self.session.doubt_step(
                "The thread does not say which tasks had finished before the command came."
            )
        return position

    async def take(self, position: Position, *, resumed: bool, steps_taken: int) -> Position:
        """Raises `Unfinished` for a step that never committed, or `ParentCommand` if that was a handoff."""
        run, start = self.context, self.start
        checkpoint = Record(start.id, None, start.source, start.number, 0, origin=start.origin)
        run.executor, run.observers, run.closed = self, [self], False
        try:
            with suppress(GraphInterrupt):  # a subgraph raises its pause, and a graph of its own returns
                await execute(
                    run, Start(position._replace(checkpoint=checkpoint), resumed, steps_taken=steps_taken)
                )
        except _StepTaken as taken:
            return taken.position
        finally:
            run.observers = ()
        stopped_at_breakpoint()

    async def begin(self, run: RunContext, start: Start) -> Start:
        return start

    async def run(self, tasks: Sequence[TaskContext]) -> Sequence[Outcome]:
        """One after the other, so that the first difference is always the same one."""
        by_place = {task.place: task for task in self.tasks}
        self._repeat_edits(tasks, by_place)
        outcomes: list[Outcome] = []
        for task in tasks:
            recorded = by_place.get(task.place)
            if recorded is None and self.led_to:
                raise Differs("Another node is due.", [Mismatch("node", NOTHING, task.node.name)])
            # Without a record it was not started, or was cut short. Only a subgraph then leaves a trace.
            if recorded or task.node.on_send:
                task.outcome = await self._outcome(task, recorded or Task(task.node.name))
            if task.outcome:
                outcomes.append(task.outcome)

        hands_off = any(isinstance(outcome, ToParent) for outcome in outcomes)
        if self.led_to is None:
            if hands_off and len(outcomes) == len(tasks) and self.context.parent:
                return outcomes
            raise Unfinished
        if len(outcomes) < len(tasks):
            raise Differs("It pauses, where the recording did not.")
        if hands_off:
            raise Differs("It hands off to the parent graph, where the recording did not.")
        if self.session.has_notes or self.context.program.kind == "agent":
            return outcomes
        return older.with_inferred_choices(self.context.program, outcomes, self.start, self.led_to)

    def _repeat_edits(self, tasks: Sequence[TaskContext], by_place: Mapping[int, Task]) -> None:
        """What a node edited in place is not among its writes, so if it does not run, it is taken from the state."""
        edited = [name for task in self.tasks for name in cast("list[str]", task.notes.get(EDITED, []))]
        if not edited or self.led_to is None:
            return
        if any(runs_live(self.session, task, by_place.get(task.place, Task(""))) for task in tasks):
            if len(tasks) > 1 or any(task.send or task.node.on_send for task in tasks):
                self.session.doubt_step(f"Code that is not run again may have edited {edited[0]!r} in place.")
            return
        recorded = [(name, self.led_to.state[name]) for name in edited if name in self.led_to.state]
        tasks[0].position.values.update(stored.unpack_writes(recorded, self.context.layout))

    async def _outcome(self, task: TaskContext, recorded: Task) -> Outcome | None:
        chosen = chosen_by(self.context.layout, recorded, self.led_to)
        if CARRIED in recorded.notes:
            return Done(task.node.name, (), chosen, task.place)
        seen = recorded.notes.get(SAW)
        if isinstance(seen, int) and seen in self._before_commands:
            task.position, task.alone = task.position._replace(values=self._before_commands[seen]), False
        step = StepContext(self.session, self.for_call, self.led_to is not None, bool(self.commands))
        outcome = await TaskReplay(step, task, recorded, chosen).outcome()
        if seen is not None and isinstance(outcome, Done):
            return outcome._replace(preview=None)  # it lacks the later commands
        return outcome

    async def back_off(self, task: TaskContext, error: Exception, seconds: float) -> None:
        """A retry need not wait."""

    def for_subgraph(self, task: TaskContext) -> Executor:
        return self.subgraph_executor(self)

    def for_call(self) -> Executor:
        return self.subgraph_executor(self)

    async def on_run(self, run: RunContext, event: RunEvent) -> None:
        if isinstance(event, StepCommitted):
            raise _StepTaken(event.position)

    async def on_task(self, task: TaskContext, event: TaskEvent) -> None:
        """Only a step's result is of interest."""

    def on_output(self, task: TaskContext, event: Output) -> None:
        """Only a step's result is of interest."""
