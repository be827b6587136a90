"""Going through the recorded steps of one graph, and holding the live position against each.

An agent's hooks are steps of their own, so adding or removing a middleware shifts the steps. A hook that
changes nothing may come and go: a new one is run between two recorded steps, and an old one is passed over.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from plait.agents.steering import MODEL, TOOLS
from plait.engine import stored
from plait.engine.context import Executor, RunContext
from plait.engine.outcomes import NOTHING, Write
from plait.engine.position import NEW_THREAD
from plait.engine.scheduler import name_of
from plait.replay import older
from plait.replay.comparing import Comparison
from plait.replay.likeness import Mismatch
from plait.replay.outside import after_edit, before_input
from plait.replay.recording import Step, Task
from plait.replay.reports import Differs, Lacking, Place, Stop, Unfinished
from plait.replay.session import Session
from plait.replay.stepping import Stepper, stopped_at_breakpoint
from plait.replay.unpacking import position_at, writes_of
from plait.types import START

_SAVED_AT_EXIT = 'The run had durability="exit", which stores neither its input nor its steps.'


class Player:
    def __init__(
        self, session: Session, run: RunContext, subgraph_executor: Callable[[Stepper], Executor]
    ) -> None:
        """`run` may be replaced between steps, since each recorded run has its own config."""
        self.session, self.run, self.namespace = session, run, "|".join(run.namespace)
        self.position = NEW_THREAD
        self.at: Step | None = None  # the recorded step that `position` stands for
        self.written: list[Write] = []  # for a subgraph to hand back
        self.live_input: Sequence[Write] | None = None  # that a subgraph's parent gave it
        self._subgraph_executor = subgraph_executor
        self._comparison = Comparison(session, run)
        self._is_agent = run.program.kind == "agent"
        self._steps_taken = 0  # in this run, for the recursion limit
        session.entered.add(self.namespace)

    async def play(self, step: Step, following: Step | None) -> None:
        """Get to `step`. `following` is where the tasks that are due there led, if their step committed."""
        parent = self.session.steps.get((self.namespace, step.parent))
        with self._happening_at(step):
            if step.source == "fork" or (step.source == "input" and self.run.keeps_state):
                self._load(step)
                return
            self._check_is_whole(step, parent)
            if parent is not self.at or parent is None:
                self._load(parent)
            if step.source == "input":
                await self._take_input(step, following.tasks if following else step.pending)
            elif step.source == "update":
                await self._take_edit(step, parent)
            elif parent:
                await self._take_step(step, parent)
            self.at = step
            if step.source == "loop" and following is None:
                await self._reach_what_is_due(step, None)
            if step.tasks and (step.source == "loop" or parent):
                self.session.checked.add((self.namespace, step.id))

    async def play_open_step(self, step: Step) -> None:
        """Replay the step that the recording stops in. Raises `ParentCommand` if that was a handoff."""
        with self._happening_at(step, after=True), suppress(Unfinished):
            if self.at is not step:
                self._load(step)
            await self._reach_what_is_due(step, None)
            self._steps_taken = 0  # it may have been the recursion limit that stopped the run
            await self._through_the_loop(step, None, step.pending, resumed=True)

    @contextmanager
    def _happening_at(self, step: Step, *, after: bool = False) -> Iterator[None]:
        """Whatever stops the replay in here happened at `step`, or in the one `after` it."""
        try:
            yield
        except Stop as stop:
            stop.place = stop.place or self.place_of(step, after=after)
            raise
        except Exception as error:
            failure = Differs("It fails.", [Mismatch("error", NOTHING, repr(error))])
            failure.place = self.place_of(step, after=after)
            raise failure from error

    def place_of(self, step: Step, *, after: bool = False) -> Place:
        if after:
            return Place(step.number + 1, step.id, self.namespace, step.next_nodes)
        return Place(step.number, step.id, self.namespace, [task.node for task in step.tasks])

    def _check_is_whole(self, step: Step, parent: Step | None) -> None:
        is_cut = parent is None or parent.number + 1 != step.number
        if step.source == "loop" and step.run and step.run.at_exit:
            raise Lacking(_SAVED_AT_EXIT)
        if parent is None and not step.is_first and (step.source != "input" or self.run.parent is None):
            raise Lacking("The steps up to this one were pruned.")
        if parent is None and step.source == "update" and not step.tasks:
            raise Lacking("The thread was imported with this state, and without the steps that led to it.")
        if step.source == "loop" and is_cut:
            raise Lacking(_SAVED_AT_EXIT)

    def _load(self, step: Step | None) -> None:
        """Stand at a recorded step without having come there."""
        self.at, layout = step, self.run.layout
        if step is None:
            self.position = NEW_THREAD
            return
        unrecorded = self.session.unrecorded
        if (self.namespace, step.id) not in unrecorded and step.source != "loop":
            inherited = unrecorded.get((self.namespace, step.parent), {})
            cleared = layout.per_run if step.source == "input" else ()
            unrecorded[self.namespace, step.id] = {
                name: inherited[name] for name in inherited if name not in cleared
            }
        values = stored.unpack_values(unrecorded.get((self.namespace, step.id), {}) | step.state, layout)
        self.position = position_at(self.run.plan, step, layout.with_defaults(values))

    async def _take_input(self, step: Step, next_tasks: list[Task]) -> None:
        supplied = [name for task in next_tasks if task.node == START for name, _ in task.writes or ()]
        self.position = await before_input(self.session, self.run, self.position, step, supplied)
        if next_tasks:
            self._comparison.check_state(self.position, step)
        else:  # nothing says which fields the input had, and so which got their defaults
            self._load(step)

    async def _take_edit(self, step: Step, parent: Step | None) -> None:
        edited = await after_edit(self.session, self.run, self.position, step, parent)
        self._comparison.check_state(edited, step)
        self.written += [write for update in edited.updates for write in update.writes]
        self.position = position_at(self.run.plan, step, edited.values)

    async def _take_step(self, step: Step, before: Step) -> None:
        starts_run = before.writer != step.writer or before.source in ("fork", "update")
        if starts_run or before.source == "input":
            self._steps_taken = 0
        elif any(task.node in self.run.pause_after for task in before.tasks):
            stopped_at_breakpoint()
        if not await self._reach_what_is_due(before, step):
            return
        await self._through_the_loop(before, step, step.tasks, resumed=starts_run)
        has_recorded_ids = self._comparison.check_state(self.position, step)
        if self.run.parent:
            recorded = {task.place: task.writes or () for task in step.tasks}
            for update in self.position.updates:
                if update.node != START and has_recorded_ids:
                    self.written += stored.unpack_writes(recorded[update.place], self.run.layout)
                elif update.node != START:
                    self.written += update.writes

    async def _through_the_loop(
        self, start: Step, led_to: Step | None, tasks: list[Task], *, resumed: bool
    ) -> None:
        if self.run.parent is None:  # not sooner, since where a step goes is compared as the next one begins
            self.session.step_doubts.clear()
        stepper = Stepper(self.session, self.run, start, led_to, tasks, self._subgraph_executor)
        takes_input = START in self.position.frontier
        if takes_input:
            self.run.input_writes = self._input_among(tasks)
        position = stepper.with_commands(self.position)
        if position is not self.position:
            self._comparison.note_writes(position)
        self.position = await stepper.take(position, resumed=resumed, steps_taken=self._steps_taken)
        self._steps_taken += not takes_input

    def _input_among(self, tasks: list[Task]) -> Sequence[Write]:
        if self.live_input is not None:
            return self.live_input
        for task in tasks:
            if task.node == START and task.writes is not None:
                given_to = None if self.run.parent else self.position.values
                return writes_of(self.session, self.run.layout, task, given_to)
        raise Unfinished

    async def _reach_what_is_due(self, at: Step, following: Step | None) -> bool:
        """Get to where the nodes that are due are the recorded ones. False if `following` is to be passed over."""
        while self._is_agent and (due := list(map(name_of, self.position.frontier))) != at.next_nodes:
            can_pass = following is not None and self._is_idle_hook(following)
            if _is_hook(due) and not (can_pass and self._was_recorded(due[0])):
                await self._run_new_hook(at, due[0])
            elif can_pass:
                return False
            else:
                break
        try:
            self._comparison.check_due(self.position, at)
        except Differs as difference:
            difference.place = self.place_of(at)
            if (
                not self.session.has_notes
                and not self._is_agent
                and older.may_lack_choices(self.run.plan, self.position, at)
            ):
                self.session.doubt_step(
                    "A thread of format 1 does not say which targets a node named in a Command."
                )
            raise
        if gone := [name for name in at.next_nodes if name not in self.run.plan.nodes]:
            # An edit or a fork may have left a hook due that has since been removed.
            if self._is_agent and following and self._is_idle_hook(following):
                self.position = position_at(self.run.plan, following, self.position.values)
                return False
            raise Differs("The graph no longer has a node that is due.", [Mismatch("node", gone[0], NOTHING)])
        return True

    def _is_idle_hook(self, step: Step) -> bool:
        if not _is_hook([task.node for task in step.tasks]) or step.tasks[0].questions:
            return False
        return next(self._comparison.state_mismatches(self.position, step), None) is None

    def _was_recorded(self, node: str) -> bool:
        return any(node in step.next for step in self.session.recording.steps[self.namespace])

    async def _run_new_hook(self, at: Step, hook: str) -> None:
        try:
            await self._through_the_loop(at, at, [Task(hook, 0, [])], resumed=True)
            self._comparison.check_state(self.position, at)
        except Stop as stop:
            stop.place = stop.place or Place(at.number + 1, at.id, self.namespace, [hook])
            stop.message += " The recording did not have this hook here."
            raise


def _is_hook(nodes: Sequence[str]) -> bool:
    return len(nodes) == 1 and nodes[0] not in (START, MODEL, TOOLS)
