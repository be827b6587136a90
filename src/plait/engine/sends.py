"""A `Send` to a subgraph, which remembers what it took from the state.

A subgraph's parent must not get its own items back, but it does get those that the `Send` added,
such as a message that sets the task. By the time the subgraph ends, the parent's state has moved on.
So the two are told apart at once, against the state that the sender saw, and stored with the `Send`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from plait.engine.fields import equal
from plait.engine.outcomes import NOTHING, Values, Write
from plait.types import Send


@dataclass(slots=True, unsafe_hash=True)
class SubgraphSend(Send):
    additions: Mapping[str, Sequence[object]] = field(default_factory=dict, kw_only=True, compare=False)
    """For each field whose value comes from the state, the write that adds the rest, if there is a rest."""


def with_additions(send: Send, given: Iterable[Write], seen: Sequence[Values]) -> SubgraphSend:
    """`given` is the argument's fields, and `seen` each state that the sender could have taken them from."""
    additions: dict[str, Sequence[object]] = {}
    for name, value in given:
        for state in seen:
            if (rest := _without(value, state.get(name, NOTHING))) is not None:
                additions[name] = rest
                break
    return SubgraphSend(send.node, send.arg, timeout=send.timeout, additions=additions)


def _without(value: object, held: object) -> Sequence[object] | None:
    """What `value` adds to what the state holds, as one write or none. None if it takes nothing from it."""
    if value is held:
        return []
    rest: list[object] | dict[object, object] | str
    if isinstance(value, list) and isinstance(held, list):
        rest = _new_items(value, held)
    elif isinstance(value, dict) and isinstance(held, dict):
        rest = {key: item for key, item in value.items() if not equal(item, held.get(key, NOTHING))}
    elif isinstance(value, str) and isinstance(held, str):
        rest = value.removeprefix(held)
    else:
        return [] if equal(value, held) else None
    if len(rest) == len(value):
        return None
    return [rest] if rest else []


def _new_items(items: list[object], held: list[object]) -> list[object]:
    """`items` without the end of `held` that it starts with, and without objects picked from `held`."""
    for start in range(max(len(held) - len(items), 0), len(held)):
        if equal(held[start], items[0]) and equal(held[start:], items[: len(held) - start]):
            items = items[len(held) - start :]
            break
    # Equal texts and numbers may be one object by chance, so their identity says nothing.
    picked = {id(item) for item in held if not isinstance(item, str | int | float | None)}
    return [item for item in items if id(item) not in picked]
