"""The tasks that are due at a position."""

from __future__ import annotations

from plait.engine.context import RunContext, TaskContext
from plait.engine.outcomes import Done
from plait.engine.position import Position
from plait.engine.saving import restore
from plait.types import START


def tasks_due(run: RunContext, position: Position, revisiting: bool) -> list[TaskContext]:
    """If the step is being revisited, each has what an earlier run saved of it."""
    nodes, frontier = run.plan.nodes, position.frontier
    first = frontier[0]
    if len(frontier) == 1 and isinstance(first, str) and first != START and not revisiting:
        return [TaskContext(run, nodes[first], position, 0)]  # most steps

    tasks: list[TaskContext] = []
    for place, target in enumerate(frontier):
        if isinstance(target, str):
            task = TaskContext(run, nodes[target], position, place)
        else:
            task = TaskContext(run, nodes[target.node], position, place)
            task.send = target
        if len(frontier) > 1:
            task.alone = False
        if revisiting:
            task.revisited = True
            restore(task)
        tasks.append(task)
    # START is a node whose result is the input. Only its edges and routers are left to run.
    if first == START and tasks[0].returned is None:
        tasks[0].returned = Done(START, run.input_writes, place=0)
    return tasks
