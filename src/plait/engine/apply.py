"""From one position to the next: the only place where writes meet reducers and joins.

The loop, an edit, a command given as input, a router's view of the state and `get_state` all come
here, so they cannot disagree. It needs no thread, clock or storage, and changes nothing that it is
given. Updates are reduced in the order in which they are listed.
"""

from __future__ import annotations

from collections.abc import Sequence

from plait.engine.fields import AuthoredWrites, Rejected
from plait.engine.layout import Layout
from plait.engine.outcomes import COMMAND_AUTHOR, NOT_DUE, NOTHING, Done, Values, quickly
from plait.engine.plan import Plan
from plait.engine.position import Position
from plait.engine.scheduler import Target, Waiting, Wiring, advance, extend, rank
from plait.errors import InvalidUpdateError
from plait.types import Overwrite


def apply(
    plan: Plan,
    position: Position,
    updates: Sequence[Done],
    *,
    ends_step: bool = True,
    tentative: bool = False,
) -> Position | Rejected:
    """The position after `updates`, or the reason why they cannot all be applied.

    Unless they end the step, only the values move on, and the same tasks stay due. A `tentative`
    position may be thrown away, so reducers that edit nested containers get copies of them.
    """
    layout = plan.layout
    values, frontier, waiting, step, checkpoint, _ = position
    lone = updates[0] if len(updates) == 1 else None
    try:
        if lone is None:
            if position.updates and position.updates[0].node == COMMAND_AUTHOR:
                # A command's targets have the last places, but are reduced in the usual order.
                updates = sorted(updates, key=lambda update: rank(position.frontier[update.place]))
            updates = without_clashes(layout, updates)
            values = _reduce(layout, values, updates, tentative)
        elif lone.preview is not None:
            values = lone.preview
        elif lone.writes:
            values = _reduce(layout, values, updates, tentative)
    except Rejected as rejected:
        return rejected
    if not ends_step:
        return quickly(Position, (values, frontier, waiting, step, checkpoint, updates))

    if lone and plan.wiring.is_simple and len(lone.goto) <= 1 and not waiting.deferred:
        frontier = lone.goto
    else:
        frontier, waiting = _schedule(plan.wiring, position, updates)
    if layout.ephemeral and not (frontier and plan.nodes[updates[0].node].keeps_ephemeral):
        values = _end_step(layout, values, updates)
    return quickly(Position, (values, frontier, waiting, step + 1, checkpoint, updates))


def apply_command(plan: Plan, position: Position, command: Done) -> Position | Rejected:
    """A command given as input joins the step that is due. The tasks of that step keep their places."""
    after = apply(plan, position, [command], ends_step=False)
    if isinstance(after, Rejected):
        return after
    frontier, waiting = extend(plan.wiring, after.frontier, after.waiting, command.goto)
    return after._replace(frontier=frontier, waiting=waiting)


def apply_what_fits(plan: Plan, position: Position, finished: Sequence[Done]) -> Position:
    """Take in the finished tasks of a step that is not over, leaving out any that the step would reject."""
    while isinstance(after := apply(plan, position, finished, ends_step=False), Rejected):
        rejected = {culprit.place for culprit in after.culprits}
        finished = [done for done in finished if done.place not in rejected]
    return after


def _reduce(layout: Layout, before: Values, updates: Sequence[Done], tentative: bool) -> Values:
    after = before.copy()
    for_reducers: dict[str, list[tuple[Done, object]]] = {}
    for update in updates:
        for name, value in update.writes:
            if name in layout.replaced:  # what `update` would come to, for most writes, without the call
                after[name] = value.value if type(value) is Overwrite else value
            elif name in for_reducers:
                for_reducers[name].append((update, value))
            else:
                for_reducers[name] = [(update, value)]

    for name, writes in for_reducers.items():
        preview = writes[0][0].preview
        if preview is not None and writes[0][0] is writes[-1][0]:
            after[name] = preview.get(name, NOTHING)  # so that a reducer runs once for each write
        else:
            after[name] = layout.fields[name].update(before.get(name, NOTHING), writes, tentative)
        if after[name] is NOTHING:
            del after[name]
    return layout.model.validated(after, updates) if layout.model else after


def _schedule(wiring: Wiring, position: Position, updates: Sequence[Done]) -> tuple[list[Target], Waiting]:
    due = [position.frontier[update.place] for update in updates if update.place != NOT_DUE]
    ran = {target for target in due if isinstance(target, str)}
    return advance(wiring, position.waiting, ran, [update.goto for update in updates])


def _end_step(layout: Layout, values: Values, updates: Sequence[Done]) -> Values:
    for name in layout.ephemeral:
        if name in values and all(name != write[0] for update in updates for write in update.writes):
            values = values.copy()
            values[name] = layout.fields[name].end_step(values[name])
            if values[name] is NOTHING:
                del values[name]
    return values


def without_clashes(layout: Layout, updates: Sequence[Done]) -> Sequence[Done]:
    """Of updates made side by side, the writes that count. Raises `Rejected` if two cannot both count.

    A write that replaces a field's value must be the only one to do so, and the others give way to it.
    """
    replacing: dict[str, list[tuple[Done, object]]] = {}
    for update in updates:
        for name, value in update.writes:
            if type(value) is Overwrite or name in layout.replaced:
                replacing.setdefault(name, []).append((update, value))

    winners = {name: _sole_author(layout, name, writes) for name, writes in replacing.items()}
    if winners.keys() <= layout.replaced:
        return updates
    return [
        update._replace(writes=[write for write in update.writes if winners.get(write[0], update) is update])
        for update in updates
    ]


def _sole_author(layout: Layout, name: str, writes: AuthoredWrites) -> Done:
    first = writes[0][0]
    rivals = [author for author, _ in writes if author is not first]
    if not rivals:
        return first
    if layout.fields[name].merges:
        problem = "it can receive only one Overwrite value per step. Let one of them go through the reducer."
    else:
        problem = (
            "it has no reducer: it can receive only one value per step.\nGive each its own field, "
            f"or declare how to merge: {name}: Annotated[list, operator.add]"
        )
    message = f"Nodes {first.node!r} and {rivals[0].node!r} both wrote {name!r} in one step, and {problem}"
    raise Rejected(InvalidUpdateError(message), rivals)
