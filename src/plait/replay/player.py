"""Going through the recorded steps of one graph.

Each step is taken by the engine's own loop: the player is the run's executor, so it supplies the
outcomes, and its observer, so it sees the position that they lead to. It then compares that position
with the recorded one. What came from outside between two steps (an input, a command, an edit or a
fork) it applies itself, with the same `apply`. A subgraph gets a player of its own.

A task is given the checkpoint that the recorded one ran from. So it has the same id, and with that the
same question ids and subgraph namespaces.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from plait.agents.steering import MODEL, TOOLS
from plait.checkpoint.records import Record
from plait.codec import unpack
from plait.engine import stored
from plait.engine.apply import apply, apply_command
from plait.engine.context import Executor, RunContext, TaskContext
from plait.engine.events import Output, RunEvent, StepCommitted, TaskEvent
from plait.engine.evidence import CHOSE
from plait.engine.fields import Rejected
from plait.engine.opening import take_input
from plait.engine.outcomes import COMMAND_AUTHOR, NOTHING, Done, Outcome, ToParent, Values, Write
from plait.engine.position import NEW_THREAD, Position, Start
from plait.engine.rewiring import refit_waiting
from plait.engine.run import execute
from plait.engine.scheduler import Target, Waiting, name_of
from plait.errors import GraphBubbleUp, GraphInterrupt
from plait.replay import older
from plait.replay.comparing import Comparison
from plait.replay.likeness import Mismatch
from plait.replay.performing import Performance, left_out_doubt
from plait.replay.recording import Step, Task, node_of
from plait.replay.reports import Differs, Lacking, Place, Stop, Unfinished
from plait.replay.session import Session
from plait.types import END, START, Send


class _StepTaken(GraphBubbleUp):
    """Brings the loop to a halt after one step."""

    def __init__(self, position: Position) -> None:
        self.position = position


class Player:
    def __init__(self, session: Session, run: RunContext) -> None:
        self.session, self.namespace = session, "|".join(run.namespace)
        self.position = NEW_THREAD
        self.at: Step | None = None  # the recorded step that `position` stands for
        self.written: list[Write] = []  # for a subgraph to hand back
        self.live_input: Sequence[Write] | None = None  # that a subgraph's parent gave it
        self._comparison = Comparison(session, run)
        self._is_agent = run.program.kind == "agent"
        self._steps_taken = 0  # in this run, for the recursion limit
        self._doubt: str | None = None

        # The step that the loop is taking
        self._recorded: list[Task] = []
        self._target: Step | None = None  # where it led, if it committed
        session.entered.add(self.namespace)
        self.go_on_in(run)

    def go_on_in(self, run: RunContext) -> None:
        """Each recorded run of a graph has its own config."""
        self.context = run
        run.executor, run.observers = self, [self]

    # Going from one recorded step to the next

    async def play(self, step: Step, following: Step | None) -> None:
        """Get to `step`. `following` is the one that comes straight after it in the same run of the loop."""
        parent = self.session.steps.get((self.namespace, step.parent))
        with self._at(step):
            if step.source == "fork" or (step.source == "input" and self.context.keeps_state):
                self.load(step)
                return
            self._check_is_whole(step, parent)
            if parent is not self.at or parent is None:
                self.load(parent)
            if step.source == "input":
                await self._take_input(step, following)
            elif step.source == "update":
                await self._edit(step, parent)
            else:
                await self._take_step(step)
            self.at = step
            if step.source == "loop" and following is None:
                await self._check_due(None)
            if step.tasks and (step.source == "loop" or parent):
                self.session.checked.add((self.namespace, step.id))

    @contextmanager
    def _at(self, step: Step, *, after: bool = False) -> Iterator[None]:
        """Whatever stops the replay in here happened at `step`, or in the one `after` it."""
        self._doubt = None
        try:
            try:
                yield
            except Rejected as rejected:
                raise rejected.error from None
        except Stop as stop:
            stop.place = stop.place or self.place_of(step, after=after)
            if self._doubt and isinstance(stop, Differs):
                self.session.doubt(self._doubt)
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
        if parent is None and not step.is_first and (step.source != "input" or self.context.parent is None):
            raise Lacking("The steps up to this one were pruned.")
        if parent is None and step.source == "update" and not step.tasks:
            raise Lacking("The thread was imported with this state, and without the steps that led to it.")
        is_cut = parent is None or parent.number + 1 != step.number
        if (step.source == "loop" and is_cut) or (step.run and step.run.at_exit and step.source == "loop"):
            raise Lacking('The run had durability="exit", which stores neither its input nor its steps.')

    def load(self, step: Step | None) -> None:
        """Stand at a recorded step without having come there."""
        self.at, layout = step, self.context.layout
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
        self.position = self._with_recorded_frontier(layout.with_defaults(values), step)

    def _with_recorded_frontier(self, values: Values, step: Step) -> Position:
        declared = stored.classes_of(self.context.layout)
        frontier = [stored.unpack_target(target, values, declared) for target in step.next]
        position = Position(values, frontier, Waiting(step.joins, step.deferred), step.number)
        finished = {task.node for task in step.tasks}
        return position._replace(waiting=refit_waiting(self.context.plan.wiring, position, finished))

    def _unpacked(self, task: Task, *, from_outside: bool) -> list[Write]:
        layout = self.context.layout
        writes = layout.prepare(stored.unpack_writes(task.writes or (), layout))
        if from_outside:
            writes = layout.screened(writes, self.position.values)
        if missing := sorted(set(task.left_out) - {name for name, _ in writes}):
            self.session.doubt(left_out_doubt(missing))
        return writes

    def _apply_alone(self, task: Task, *, from_outside: bool) -> None:
        done = Done(task.node, self._unpacked(task, from_outside=from_outside))
        after = apply(self.context.plan, self.position, [done], ends_step=False)
        if isinstance(after, Rejected):
            raise after
        self.position = after
        self._comparison.note_writes(after)

    async def _take_input(self, step: Step, following: Step | None) -> None:
        for task in step.tasks:  # they had finished beside a pause that the input overrides
            self._apply_alone(task, from_outside=False)
        tasks = following.tasks if following else step.pending
        supplied = [name for task in tasks if task.node == START for name, _ in task.writes or ()]
        layout = self.context.layout
        kept = {name: value for name, value in self.position.values.items() if name not in layout.per_run}
        before = self.position._replace(values=layout.with_defaults(kept, supplied))
        self.position = await take_input(self.context, before, None)
        if tasks:  # or else nothing says which fields the input had
            self._comparison.check_state(self.position, step)
        else:
            self.load(step)

    async def _edit(self, step: Step, parent: Step | None) -> None:
        run = self.context
        had_finished = (
            {task.place for task in parent.pending if task.targets is not None} if parent else set()
        )
        edits = [
            task for task in step.tasks if task.node != COMMAND_AUTHOR and task.place not in had_finished
        ]
        self.position = self.position._replace(values=run.layout.with_defaults(self.position.values))
        for task in step.tasks:
            is_edit = any(task is edit for edit in edits)
            if is_edit and len(edits) == 1 and not self._is_agent:
                await self._check_routers_of_edit(task, step, parent)
            self._apply_alone(task, from_outside=is_edit or task.node == COMMAND_AUTHOR)
            self.written += self.position.updates[0].writes
        values = {
            name: value for name, value in self.position.values.items() if name not in run.layout.ephemeral
        }
        values |= stored.unpack_values(
            {n: step.state[n] for n in run.layout.ephemeral if n in step.state}, run.layout
        )
        self._comparison.check_state(self.position._replace(values=values), step)
        self.position = self._with_recorded_frontier(values, step)

    async def _check_routers_of_edit(self, edit: Task, step: Step, parent: Step | None) -> None:
        """What else is due after an edit depends on more than the graph, so that is taken as recorded."""
        run = self.context
        node = run.plan.nodes.get(edit.node)
        if node is None or not node.routers:
            return
        task = TaskContext(run, node, self.position)
        task.alone, task.returned = False, Done(node.name, self._unpacked(edit, from_outside=True))
        outcome = await self._perform(task, edit, committed=True, only_routers=True)
        routed = (
            {name_of(to) for to in outcome.goto if name_of(to) in run.plan.nodes}
            if isinstance(outcome, Done)
            else set()
        )
        recorded = {*step.next_nodes, *step.deferred}
        could_stay = {*parent.next_nodes, *parent.deferred} if parent else set()
        is_alone = len(could_stay) <= 1 and not run.plan.wiring.joins and len(step.tasks) == 1
        if routed - recorded or (is_alone and not routed and recorded - could_stay):
            mismatch = Mismatch("next", [*step.next_nodes] or [END], [*sorted(routed)] or [END])
            raise Differs("After this edit it goes elsewhere.", [mismatch])

    async def _take_step(self, step: Step) -> None:
        assert self.at
        run, before = self.context, self.at
        starts_run = before.writer != step.writer or before.source in ("fork", "update")
        if starts_run or before.source == "input":
            self._steps_taken = 0
        elif any(task.node in run.pause_after for task in before.tasks):
            raise Differs("The run stops at a breakpoint before this step, where the recording went on.")
        if not await self._check_due(step):
            return
        self._apply_commands(step.tasks, step)
        self.position = await self._through_the_loop(step.tasks, step, resumed=starts_run)
        adopted = self._comparison.check_state(self.position, step)
        if run.parent:
            for update, task in zip(self.position.updates, self._in_order_of(step.tasks), strict=False):
                if update.node != START:
                    self.written += (
                        stored.unpack_writes(task.writes or (), run.layout) if adopted else update.writes
                    )

    def _in_order_of(self, tasks: list[Task]) -> list[Task]:
        by_place = {task.place: task for task in tasks}
        return [by_place[update.place] for update in self.position.updates]

    async def play_open_step(self, step: Step) -> None:
        """Replay the step that the recording stops in. Raises `ParentCommand` if that was a handoff."""
        with self._at(step, after=True), suppress(Unfinished):
            if self.at is not step:
                self.load(step)
            await self._check_due(None)
            self._apply_commands(step.pending, None)
            await self._through_the_loop(step.pending, None, resumed=True)

    def _apply_commands(self, tasks: list[Task], step: Step | None) -> None:
        for command in tasks:
            if command.node != COMMAND_AUTHOR:
                continue
            goto = self._chosen(command, step)
            if step and not self.session.has_notes:
                joined = [task for task in tasks if task.place >= len(self.position.frontier)]
                goto = [task.node for task in sorted(joined, key=lambda task: task.place)]
            done = Done(COMMAND_AUTHOR, self._unpacked(command, from_outside=True), goto)
            after = apply_command(self.context.plan, self.position, done)
            if isinstance(after, Rejected):
                raise after
            self.position = after
            self._comparison.note_writes(after)

    def _chosen(self, task: Task, step: Step | None) -> list[Target]:
        """The targets that a node or a command named itself."""
        chosen, declared = task.notes.get(CHOSE), stored.classes_of(self.context.layout)
        targets: list[Target] = []
        for target in chosen if isinstance(chosen, list) else ():
            if isinstance(target, str):
                targets.append(target)
            elif isinstance(target, dict):
                targets.append(Send(str(target["node"]), unpack(target.get("arg"), "A Send", declared)))
            elif isinstance(target, int) and step:
                targets.append(self._recorded_target(step, target))
        return targets

    def _recorded_target(self, step: Step, place: int) -> Target:
        target, layout = step.next[place], self.context.layout
        shared = () if isinstance(target, str) else target.shared
        values = stored.unpack_values(
            {name: step.state[name] for name in shared if name in step.state}, layout
        )
        return stored.unpack_target(target, values, stored.classes_of(layout))

    # An agent's hooks are steps of their own. Those that change nothing may come and go.

    def _lone_hook(self, nodes: Sequence[str]) -> str | None:
        is_hook = self._is_agent and len(nodes) == 1 and nodes[0] not in (START, MODEL, TOOLS)
        return nodes[0] if is_hook else None

    async def _check_due(self, step: Step | None) -> bool:
        """Get to where the nodes that are due are the recorded ones. False if `step` is to be passed over."""
        assert self.at
        recorded = self.at.next_nodes
        while self._is_agent and (due := list(map(name_of, self.position.frontier))) != recorded:
            hook, is_idle = self._lone_hook(due), step is not None and self._is_idle_hook(step)
            if hook and not (is_idle and self._was_recorded(hook)):
                await self._run_new_hook(hook)
            elif is_idle:
                return False
            else:
                break
        try:
            self._comparison.check_due(self.position, self.at)
        except Differs as difference:
            difference.place = self.place_of(self.at)
            if not self.session.has_notes:
                self.session.note(
                    "The thread is of an earlier format, which does not say where a node's own Command went."
                )
            raise
        if gone := [name for name in recorded if name not in self.context.plan.nodes]:
            raise Differs("The graph no longer has a node that is due.", [Mismatch("node", gone[0], NOTHING)])
        return True

    def _is_idle_hook(self, step: Step) -> bool:
        if not self._lone_hook([task.node for task in step.tasks]) or step.tasks[0].questions:
            return False
        return next(self._comparison.state_mismatches(self.position, step), None) is None

    def _was_recorded(self, node: str) -> bool:
        return any(node in step.next for step in self.session.recording.steps[self.namespace])

    async def _run_new_hook(self, hook: str) -> None:
        assert self.at
        try:
            self.position = await self._through_the_loop([Task(hook, 0, [])], self.at, resumed=True)
            self._comparison.check_state(self.position, self.at)
        except Stop as stop:
            stop.place = stop.place or Place(self.at.number + 1, self.at.id, self.namespace, [hook])
            stop.message += " The recording did not have this hook here."
            raise

    # As the loop's executor and observer

    async def _through_the_loop(
        self, recorded: list[Task], target: Step | None, *, resumed: bool
    ) -> Position:
        assert self.at
        run, self._recorded, self._target = self.context, recorded, target
        if START in self.position.frontier:
            run.input_writes = self._input(recorded)
        checkpoint = Record(self.at.id, None, self.at.source, self.at.number, 0, origin=self.at.origin)
        start = Start(
            self.position._replace(checkpoint=checkpoint),
            resumed,
            steps_taken=self._steps_taken * bool(target),
        )
        self._steps_taken += START not in self.position.frontier
        run.closed = False
        try:
            await execute(run, start)
        except _StepTaken as taken:
            return taken.position
        except GraphInterrupt:
            pass  # a subgraph raises its pause, and a graph of its own returns
        raise Differs("The run stops at a breakpoint before this step, where the recording went on.")

    def _input(self, recorded: list[Task]) -> Sequence[Write]:
        if self.live_input is not None:
            return self.live_input
        for task in recorded:
            if task.node == START and task.writes is not None:
                return self._unpacked(task, from_outside=self.context.parent is None)
        raise Unfinished

    async def begin(self, run: RunContext, start: Start) -> Start:
        return start

    async def run(self, tasks: Sequence[TaskContext]) -> Sequence[Outcome]:
        """One after the other, so that the first difference is always the same one."""
        step, by_place = self._target, {task.place: task for task in self._recorded}
        outcomes: list[Outcome] = []
        for task in tasks:
            recorded = by_place.get(task.place)
            if recorded is None and step:
                raise Differs("Another node is due.", [Mismatch("node", NOTHING, task.node.name)])
            if recorded is None and not task.node.on_send:
                continue  # it was not started, or was cut short
            outcome = await self._perform(task, recorded or Task(task.node.name), committed=step is not None)
            if outcome:
                task.outcome = outcome
                outcomes.append(outcome)
        if step is None:
            if len(outcomes) < len(tasks) or not any(isinstance(each, ToParent) for each in outcomes):
                raise Unfinished
            if self.context.parent is None:
                raise Unfinished
        elif len(outcomes) < len(tasks):
            raise Differs("It pauses, where the recording did not.")
        elif any(isinstance(each, ToParent) for each in outcomes):
            raise Differs("It hands off to the parent graph, where the recording did not.")
        elif not self.session.has_notes and not self._is_agent:
            return self._with_inferred_choices(outcomes, step)
        return outcomes

    async def _perform(
        self, task: TaskContext, recorded: Task, *, committed: bool, only_routers: bool = False
    ) -> Outcome | None:
        chosen = [] if only_routers else self._chosen(recorded, self._target)
        performance = Performance(
            self.session,
            task,
            recorded,
            chosen,
            self._entrance,
            committed=committed,
            only_routers=only_routers,
        )
        try:
            return await performance.outcome()
        except Unfinished:
            return None
        finally:
            self._doubt = self._doubt or performance.doubt

    def _with_inferred_choices(self, outcomes: list[Outcome], step: Step) -> list[Outcome]:
        """Targets that no edge or router accounts for were named by a node that is able to."""
        assert self.at
        run = self.context
        explained = {name_of(to) for done in outcomes if isinstance(done, Done) for to in done.goto}
        explained |= {*self.at.deferred, *(join.target for join in run.plan.wiring.joins.values())}
        targets = [
            self._recorded_target(step, place)
            for place, to in enumerate(step.next)
            if node_of(to) not in explained
        ]
        targets += [name for name in step.deferred if name not in explained]
        for index, done in enumerate(outcomes):
            if isinstance(done, Done):
                own = [to for to in targets if older.may_choose(run.program, done.node, name_of(to))]
                outcomes[index] = done._replace(goto=[*own, *done.goto])
                targets = [to for to in targets if not any(to is each for each in own)]
        return outcomes

    async def back_off(self, task: TaskContext, error: Exception, seconds: float) -> None:
        """A retry need not wait."""

    def for_subgraph(self, task: TaskContext) -> Executor:
        assert task.substitute
        return task.substitute.executor()

    def for_call(self) -> Executor:
        return self._entrance()

    def _entrance(self) -> Executor:
        assert self.at
        was_steered = any(task.node == COMMAND_AUTHOR for task in self._recorded)
        return _Entrance(self.session, self.at, self._target, was_steered)

    async def on_run(self, run: RunContext, event: RunEvent) -> None:
        if isinstance(event, StepCommitted):
            raise _StepTaken(event.position)

    async def on_task(self, task: TaskContext, event: TaskEvent) -> None:
        """Only a step's result is of interest."""

    def on_output(self, task: TaskContext, event: Output) -> None:
        """Only a step's result is of interest."""


class _Entrance:
    """The executor of a graph that a replayed task calls, until that graph's own player takes over."""

    def __init__(self, session: Session, called_from: Step, led_to: Step | None, was_steered: bool) -> None:
        self._session, self._called_from, self._led_to = session, called_from, led_to
        self._was_steered = was_steered

    async def begin(self, run: RunContext, start: Start) -> Start:
        steps = self._recorded_call(run)
        player = Player(self._session, run)
        # A command that came while the subgraph was paused has changed the state that it was first given.
        if not self._was_steered and steps[0].called_from == self._called_from.id:
            player.live_input = run.input_writes
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            await player.play(step, following if following and following.source == "loop" else None)
        if steps[-1].next:
            await player.play_open_step(steps[-1])
            raise Unfinished
        run.observers = ()
        return Start(player.position, written=player.written)

    def _recorded_call(self, run: RunContext) -> list[Step]:
        """The steps from the call's input to its last, on the branch that counted."""
        if run.parent is None:
            raise Lacking(f"The code runs the graph {run.program.name!r} on a thread of its own.")
        namespace, last = "|".join(run.namespace), None
        for step in self._session.recording.steps.get(namespace, ()):
            is_in_time = self._led_to is None or step.created <= self._led_to.created
            if is_in_time and (step.called_from, step.caller) == (self._called_from.id, run.parent.id):
                last = step
        if last is None and self._led_to is None:
            raise Unfinished
        if last is None:
            reason = ", because it has checkpointer=False" if run.program.checkpointer is False else ""
            raise Lacking(
                f"The thread does not hold the steps of the graph in {run.parent.node.name!r}{reason}."
            )
        steps = [last]
        while steps[-1].source != "input" and (
            parent := self._session.steps.get((namespace, steps[-1].parent))
        ):
            steps.append(parent)
        return steps[::-1]

    async def run(self, tasks: Sequence[TaskContext]) -> Sequence[Outcome]:
        raise AssertionError("`begin` has played every step.")

    async def back_off(self, task: TaskContext, error: Exception, seconds: float) -> None:
        """No task runs here."""

    def for_subgraph(self, task: TaskContext) -> Executor:
        return self

    def for_call(self) -> Executor:
        return self
