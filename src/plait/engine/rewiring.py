"""Fitting a stored position to the graph as it is today, which a deploy may have changed.

A checkpoint names nodes and joins. Sources listed in another order, or fewer of them, are the same
join still. But a source that is new to a join may be one that the run has already passed, under
another name or before it mattered, and then the join would wait for ever. So what does not fit is
kept as it is, and a run refuses to go on from it.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TypeVar

from plait.engine.plan import Plan
from plait.engine.position import Position
from plait.engine.scheduler import Join, Target, Waiting, Wiring, name_of
from plait.errors import InvalidGraphError

SendT = TypeVar("SendT")


def _join_today(wiring: Wiring, key: str) -> Join | None:
    stored = Join.from_key(key)
    if stored.key in wiring.joins:
        return stored
    fitting = [
        join
        for join in wiring.joins.values()
        if join.target == stored.target and set(join.sources) < set(stored.sources)
    ]
    return fitting[0] if len(fitting) == 1 else None


def refit_waiting(wiring: Wiring, position: Position, finished: Collection[str]) -> Waiting:
    """`finished` names the nodes whose step led to the position."""
    joins: dict[str, list[str]] = {}
    for key, arrived in position.waiting.joins.items():
        if join := _join_today(wiring, key):
            joins[join.key] = [source for source in arrived if source in join.sources]
        else:
            joins[key] = arrived
    # A checkpoint may leave out a join that has just become complete, and name only its target.
    for key, join in wiring.joins.items():
        is_due = join.target in position.frontier or join.target in position.waiting.deferred
        if key not in joins and is_due and any(source in finished for source in join.sources):
            joins[key] = list(join.sources)
    return Waiting(joins, position.waiting.deferred)


def refit_targets(wiring: Wiring, targets: Iterable[str | SendT]) -> list[str | SendT]:
    """The targets of a saved task, whose arrivals name joins too."""
    refitted: list[str | SendT] = []
    for target in targets:
        if isinstance(target, str) and "|" in target:
            key, _, source = target.rpartition("|")
            if join := _join_today(wiring, key):
                if source not in join.sources:
                    continue
                target = join.arrival(source)
        refitted.append(target)
    return refitted


def check_can_go_on(plan: Plan, thread: str | None, position: Position, named: Iterable[Target]) -> None:
    """`named` is the targets of the finished tasks of the position's step."""
    if not position.frontier:
        return
    names = {name_of(target) for target in (*position.frontier, *position.waiting.deferred, *named)}
    arrivals = {name for name in names if "|" in name}
    if gone := names - arrivals - plan.nodes.keys():
        raise InvalidGraphError(
            f"Thread {thread!r} was about to run {', '.join(map(repr, sorted(gone)))}, which this "
            "graph does not have. Add the node back, move on with update_state(as_node=...), or give new input."
        )
    for key in (*position.waiting.joins, *(name.rpartition("|")[0] for name in arrivals)):
        join = Join.from_key(key)
        if key not in plan.wiring.joins and join.target not in position.frontier:
            raise InvalidGraphError(
                f"Thread {thread!r} is waiting for all of {list(join.sources)} before it runs {join.target!r}, "
                "and this graph has no such edge. Keep the edge and its nodes until the thread has passed it. "
                "Or give new input, or clear what is pending with update_state(config, None, as_node=END) "
                "and go on with Command(goto=...)."
            )
