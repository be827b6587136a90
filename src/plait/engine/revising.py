"""Changing the values at a checkpoint, and deciding again what follows from them.

`update_state` adds one node's update, through the reducers. A revision sets fields outright, and asks
the routers of every task of the step again. Each sees what it saw the first time (the state before the
step, and its own task's writes) except in the revised fields. So an edit that no router looks at
changes no route.

No node runs again. A target that a node chose in its own code, with a `Command`, stays.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple, cast

from plait.checkpoint.log import Log
from plait.checkpoint.records import Finished, Record
from plait.codec import Tree
from plait.engine import stored
from plait.engine.apply import apply
from plait.engine.context import RunContext, TaskContext
from plait.engine.cursor import Cursor
from plait.engine.evidence import CHOSE
from plait.engine.fields import Rejected
from plait.engine.layout import Layout
from plait.engine.outcomes import COMMAND_AUTHOR, Done, Failed, Values
from plait.engine.perform import perform
from plait.engine.plan import Node
from plait.engine.position import Position
from plait.engine.routing import checked_targets
from plait.engine.scheduler import Target, Waiting, advance, name_of
from plait.errors import InvalidUpdateError
from plait.types import START, Overwrite


class _Step(NamedTuple):
    """The last step in which nodes ran before a checkpoint."""

    before: Values
    tasks: list[Done]
    deferred: list[str]  # the nodes that were waiting before it
    revised: set[str]  # the fields that have been set since


async def revise(
    run: RunContext,
    cursor: Cursor,
    position: Position,
    *,
    values: Mapping[str, object],
    goto: Sequence[str] | None = None,
) -> Position:
    """Commit `values` after `position`. `goto`, if given, is what runs next, whatever the routers would say."""
    if position.checkpoint is None or START in position.frontier:
        raise InvalidUpdateError("There is no state to revise before the input. Choose a later checkpoint.")
    layout = run.layout
    writes = layout.prepare([(name, Overwrite(value)) for name, value in values.items()])
    edit = Done(COMMAND_AUTHOR, layout.screened(writes, position.values))
    after = apply(run.plan, position, [edit], ends_step=False, tentative=True)
    if isinstance(after, Rejected):
        raise after.error

    frontier, waiting = position.frontier, position.waiting
    if goto is not None:
        frontier = checked_targets(run.plan, "The revision", goto)
    elif values:
        frontier, waiting = await _route_again(run, cursor, position, after.values, values.keys())
    cursor.credit([edit])
    return cursor.commit(Position(after.values, frontier, waiting, position.step + 1), "update")


def _decides(node: Node) -> bool:
    return bool(node.routers or node.steer)


async def _route_again(
    run: RunContext, cursor: Cursor, position: Position, values: Values, changed: Collection[str]
) -> tuple[Sequence[Target], Waiting]:
    step = await cursor.off_loop(partial(_last_step, run, cursor, position))
    deciding = [task for task in step.tasks if _decides(run.plan.nodes[task.node])]
    if not deciding:
        return position.frontier, position.waiting

    kept: list[Target] = []
    if len(deciding) < len(step.tasks):
        # What the tasks with routers do not account for was named by the others, and stays.
        kept = [*position.frontier, *position.waiting.deferred]
        earlier = {name: position.values[name] for name in step.revised if name in position.values}
        for target in await _targets_of(run, position, step, deciding, earlier):
            names = list(map(name_of, kept))
            if name_of(target) in names:
                del kept[names.index(name_of(target))]
    revised = {name: values[name] for name in (*step.revised, *changed) if name in values}
    chosen = await _targets_of(run, position, step, deciding, revised)
    return advance(run.plan.wiring, Waiting(position.waiting.joins, step.deferred), (), [kept, chosen])


async def _targets_of(
    run: RunContext, position: Position, step: _Step, tasks: Sequence[Done], revised: Values
) -> list[Target]:
    before = position._replace(values=step.before | revised)
    targets: list[Target] = []
    for done in tasks:
        task = TaskContext(run, run.plan.nodes[done.node], before)
        task.alone = len(step.tasks) == 1
        task.returned = done._replace(writes=[write for write in done.writes if write[0] not in revised])
        match await perform(task):
            case Done(goto=goto):
                targets += goto
            case Failed(error):
                raise error
            case _:
                raise InvalidUpdateError(
                    f"A router after {done.node!r} paused. Say which node is to run next."
                )
    return targets


def _last_step(run: RunContext, cursor: Cursor, position: Position) -> _Step:
    log, namespace, layout = cursor.journal.log, cursor.namespace, run.layout

    def finished(record: Record) -> list[Done]:
        updates = []
        for task in record.finished:
            writes = stored.unpack_writes(log.writes(namespace, record, task), layout)
            updates.append(Done(task.node, writes, _own_targets(log, namespace, record, task, layout)))
        return updates

    revised: set[str] = set()
    for record in log.lineage(namespace, position.checkpoint):
        updates = finished(record)
        tasks = [done for done in updates if done.node in run.plan.nodes]
        revised.update(name for done in updates if done.node == COMMAND_AUTHOR for name, _ in done.writes)
        if not tasks:
            continue
        parent = log.parent(namespace, record)
        if parent is None or parent.step + 1 != record.step:  # pruned, or not stored under durability="exit"
            return _Step(
                position.values, [done._replace(writes=()) for done in tasks], record.deferred, set()
            )
        before = layout.with_defaults(stored.unpack_values(log.state(namespace, parent).trees, layout))
        return _Step(before, tasks, parent.deferred, revised)
    return _Step(position.values, [], [], revised)


def _own_targets(log: Log, namespace: str, record: Record, task: Finished, layout: Layout) -> list[Target]:
    """Those that the task's node named itself."""
    targets: list[Target] = []
    for chosen in cast("list[Tree]", log.notes(namespace, record, task).get(CHOSE, [])):
        if isinstance(chosen, str):
            targets.append(chosen)
        elif isinstance(chosen, int):  # the place of a `Send` among what is due
            values = stored.unpack_values(log.state(namespace, record).trees, layout)
            send = log.targets(namespace, record)[chosen]
            targets.append(stored.unpack_target(send, values, stored.classes_of(layout)))
    return targets
