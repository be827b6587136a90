"""From the parts of a recording to the engine's values, in the classes of today's graph."""

from __future__ import annotations

from plait.codec import unpack
from plait.engine import stored
from plait.engine.evidence import CHOSE
from plait.engine.layout import Layout
from plait.engine.outcomes import Values, Write
from plait.engine.plan import Plan
from plait.engine.position import Position
from plait.engine.rewiring import refit_waiting
from plait.engine.scheduler import Target, Waiting
from plait.replay.recording import Step, Task
from plait.replay.session import Session
from plait.types import Send


def position_at(plan: Plan, step: Step, values: Values) -> Position:
    """`values`, with what was due and waiting at `step`."""
    declared = stored.classes_of(plan.layout)
    frontier = [stored.unpack_target(target, values, declared) for target in step.next]
    position = Position(values, frontier, Waiting(step.joins, step.deferred), step.number)
    finished = {task.node for task in step.tasks}
    return position._replace(waiting=refit_waiting(plan.wiring, position, finished))


def writes_of(session: Session, layout: Layout, task: Task, given_to: Values | None = None) -> list[Write]:
    """What a caller wrote goes through the graph's screens again, if the state it was `given_to` is passed."""
    writes = layout.prepare(stored.unpack_writes(task.writes or (), layout))
    if given_to is not None:
        writes = layout.screened(writes, given_to)
    session.doubt_left_out(set(task.left_out) - {name for name, _ in writes})
    return writes


def chosen_by(layout: Layout, task: Task, led_to: Step | None) -> list[Target]:
    """The targets that a node or a command named itself."""
    chosen = task.notes.get(CHOSE)
    targets: list[Target] = []
    for target in chosen if isinstance(chosen, list) else ():
        if isinstance(target, str):
            targets.append(target)
        elif isinstance(target, dict):
            argument = unpack(target.get("arg"), "The argument of a Send", stored.classes_of(layout))
            targets.append(Send(str(target["node"]), argument))
        elif isinstance(target, int) and led_to:
            targets.append(target_at(layout, led_to, target))
    return targets


def target_at(layout: Layout, step: Step, place: int) -> Target:
    target = step.next[place]
    shared = () if isinstance(target, str) else target.shared
    values = stored.unpack_values({name: step.state[name] for name in shared if name in step.state}, layout)
    return stored.unpack_target(target, values, stored.classes_of(layout))
