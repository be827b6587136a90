"""Replaying what came to a thread between its steps: new input, and edits."""

from __future__ import annotations

from plait.engine import stored
from plait.engine.apply import apply
from plait.engine.context import RunContext, TaskContext
from plait.engine.executor import LOCAL
from plait.engine.opening import take_input
from plait.engine.outcomes import COMMAND_AUTHOR, Done
from plait.engine.position import Position
from plait.engine.scheduler import name_of
from plait.replay.likeness import Mismatch
from plait.replay.performing import StepContext, TaskReplay
from plait.replay.recording import Step, Task
from plait.replay.reports import Differs
from plait.replay.session import Session
from plait.replay.stepping import applied
from plait.replay.unpacking import writes_of
from plait.types import END


async def before_input(
    session: Session, run: RunContext, position: Position, step: Step, supplied: list[str]
) -> Position:
    """The position of an input's checkpoint, where the input itself is still due. It has the `supplied` fields."""
    layout, updates = run.layout, []
    for task in step.tasks:  # they had finished beside a pause that the input overrides
        updates.append(Done(task.node, writes_of(session, layout, task)))
        position = applied(apply(run.plan, position, updates[-1:], ends_step=False))
    kept = {name: value for name, value in position.values.items() if name not in layout.per_run}
    position = await take_input(run, position, None)
    return position._replace(values=layout.with_defaults(kept, supplied), updates=updates)


async def after_edit(
    session: Session, run: RunContext, position: Position, step: Step, parent: Step | None
) -> Position:
    """Only its values count. What is due after an edit depends on more than the graph, and is as recorded."""
    layout = run.layout
    had_finished = {task.place for task in parent.pending if task.targets is not None} if parent else set()
    edits = [task for task in step.tasks if task.node != COMMAND_AUTHOR and task.place not in had_finished]
    position, updates = position._replace(values=layout.with_defaults(position.values)), []
    for task in step.tasks:
        is_from_caller = task.node == COMMAND_AUTHOR or task.place not in had_finished
        if len(edits) == 1 and task is edits[0]:
            _check_route(
                await _routed(session, run, position, task), step, parent, bool(run.plan.wiring.joins)
            )
        updates.append(
            Done(task.node, writes_of(session, layout, task, position.values if is_from_caller else None))
        )
        position = applied(apply(run.plan, position, updates[-1:], ends_step=False))
    values = {name: value for name, value in position.values.items() if name not in layout.ephemeral}
    fleeting = {name: step.state[name] for name in layout.ephemeral if name in step.state}
    return position._replace(values=values | stored.unpack_values(fleeting, layout), updates=updates)


async def _routed(session: Session, run: RunContext, position: Position, edit: Task) -> set[str] | None:
    """Where the node that the edit was made as leads, or None if it has no routers."""
    node = run.plan.nodes.get(edit.node)
    if node is None or not node.routers:
        return None
    task = TaskContext(run, node, position)
    task.alone, task.returned = False, Done(node.name, writes_of(session, run.layout, edit, position.values))
    step = StepContext(session, lambda: LOCAL, committed=True, was_steered=False)
    outcome = await TaskReplay(step, task, edit, ()).outcome()
    return set(map(name_of, outcome.goto)) & run.plan.nodes.keys() if isinstance(outcome, Done) else None


def _check_route(routed: set[str] | None, step: Step, parent: Step | None, has_joins: bool) -> None:
    if routed is None:
        return
    recorded = {*step.next_nodes, *step.deferred}
    could_stay = {*parent.next_nodes, *parent.deferred} if parent else set()
    is_alone = len(could_stay) <= 1 and not has_joins and len(step.tasks) == 1
    if routed - recorded or (is_alone and not routed and recorded - could_stay):
        mismatch = Mismatch("next", [*step.next_nodes] or [END], [*sorted(routed)] or [END])
        raise Differs("After this edit it goes elsewhere.", [mismatch])
