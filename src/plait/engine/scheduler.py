"""What runs next. Pure: no clock, thread, state value or storage is involved.

A finished task names its targets. A plain target runs in the next step, once however many tasks
name it. A `Send` runs every time. A join runs when each of its sources has arrived, and a deferred
node when nothing else is left. The order of the frontier is the order in which updates are
reduced: nodes by name, then sends as they were given.

A join stays complete until its target has run. So a thread that is edited in between still knows
why the target is due, and a source that arrives again meanwhile does not count for the next round.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from plait.types import Send

Target: TypeAlias = str | Send


class Join(NamedTuple):
    sources: tuple[str, ...]  # sorted, so that the order in which they were listed does not matter
    target: str

    @property
    def key(self) -> str:
        """How a checkpoint names the join. No node's name can hold ":" or "|"."""
        return f"{':'.join(self.sources)}|{self.target}"

    @staticmethod
    def from_key(key: str) -> Join:
        sources, _, target = key.partition("|")
        return Join(tuple(sorted(sources.split(":"))), target)

    def arrival(self, source: str) -> str:
        """The target by which `source` says that it has finished."""
        return f"{self.key}|{source}"


class Wiring(NamedTuple):
    joins: Mapping[str, Join]  # by key
    arrivals: Mapping[str, tuple[str, str]]  # for each arrival, the key of its join and its source
    deferred: frozenset[str]
    is_simple: bool  # it has no join and no deferred node, so a lone target is the whole frontier

    @staticmethod
    def of(joins: Collection[Join] = (), deferred: Collection[str] = ()) -> Wiring:
        arrivals = {join.arrival(source): (join.key, source) for join in joins for source in join.sources}
        return Wiring(
            {join.key: join for join in joins}, arrivals, frozenset(deferred), not (joins or deferred)
        )

    def is_deferred(self, target: Target) -> bool:
        return isinstance(target, str) and target in self.deferred

    def is_complete(self, key: str, arrived: Collection[str]) -> bool:
        return key in self.joins and len(arrived) == len(self.joins[key].sources)


class Waiting(NamedTuple):
    """What has been triggered but has not run yet."""

    joins: dict[str, list[str]]  # by key, the sources that have arrived
    deferred: list[str]


NOTHING_WAITING = Waiting({}, [])


def name_of(target: Target) -> str:
    return target if isinstance(target, str) else target.node


def advance(
    wiring: Wiring, waiting: Waiting, ran: Collection[str], named: Iterable[Sequence[Target]]
) -> tuple[list[Target], Waiting]:
    """The next frontier, given the nodes that a step ran and the targets that each of its tasks named."""
    joins = {
        key: arrived
        for key, arrived in waiting.joins.items()
        if not (wiring.is_complete(key, arrived) and wiring.joins[key].target in ran)
    }
    nodes: set[str] = set()
    sends: list[Target] = []
    for targets in named:
        for target in targets:
            if not isinstance(target, str):
                sends.append(target)
            elif target in wiring.arrivals:
                key, source = wiring.arrivals[target]
                joins[key] = sorted({*joins.get(key, ()), source})
            else:
                nodes.add(target)
    for key, arrived in joins.items():
        if wiring.is_complete(key, arrived):
            nodes.add(wiring.joins[key].target)

    deferred = sorted({*waiting.deferred, *(nodes & wiring.deferred)})
    frontier = [*sorted(nodes - wiring.deferred), *sends]
    if frontier:
        return frontier, Waiting(joins, deferred)
    return [*deferred], Waiting(joins, [])


def extend(
    wiring: Wiring, frontier: Sequence[Target], waiting: Waiting, targets: Iterable[Target]
) -> tuple[list[Target], Waiting]:
    """Add to a step that may have begun. Its tasks are known by their places, so new ones go at the end."""
    extended, deferred = list(frontier), set(waiting.deferred)
    for target in targets:
        if not wiring.is_deferred(target) or all(map(wiring.is_deferred, extended)):
            extended.append(target)
        else:
            deferred.add(name_of(target))
    return extended, Waiting(waiting.joins, sorted(deferred))


def rank(target: Target) -> tuple[bool, str]:
    """A stable sort by this puts an extended frontier in the order that `advance` would have given it."""
    return (False, target) if isinstance(target, str) else (True, "")


def without_due_work(wiring: Wiring, waiting: Waiting) -> Waiting:
    """What outlasts a new input: the arrivals at joins that still wait for another source."""
    joins = {
        key: arrived
        for key, arrived in waiting.joins.items()
        if key in wiring.joins and not wiring.is_complete(key, arrived)
    }
    return Waiting(joins, [])
