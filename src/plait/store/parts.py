"""One store, divided between the owners that a server acts for.

An owner's part is everything under one leading label, which the owner neither gives nor sees. The rest
of the store is common ground. While `working_in` a part, every built-in store writes only there, however
it was reached, and reads that part over the common ground, so that what a program loaded at import
can still be read.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Final, TypeAlias

from plait.store.namespaces import InvalidNamespaceError, checked
from plait.store.operations import (
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Namespace,
    Op,
    PutOp,
    SearchOp,
)

KEY_LABEL: Final = "key:"
USER_LABEL: Final = "plait-user:"
_ALL: Final = 2**61

RunBatch: TypeAlias = Callable[[Sequence[Op]], Awaitable[list[Any]]]

current_part: ContextVar[str | None] = ContextVar("plait_store_part", default=None)


@contextmanager
def working_in(part: str | None) -> Iterator[None]:
    token = current_part.set(part)
    try:
        yield
    finally:
        with suppress(ValueError):  # a streamed response ends in another context than it began in
            current_part.reset(token)


@contextmanager
def for_everyone() -> Iterator[None]:
    """Inside, a store that a served graph holds in a variable is not divided between keys or users."""
    with working_in(None):
        yield


async def in_part(run: RunBatch, part: str, ops: Iterable[Op]) -> list[Any]:
    """Carry out `ops` as if `part` were the whole store."""
    return [_without_label(result) for result in await run([_with_label(part, op) for op in ops])]


async def on_common_ground(run: RunBatch, op: Op) -> Any:
    """Carry out `op` as if no owner had a part."""
    if isinstance(op, GetOp | PutOp):
        if _is_owned(op.namespace):
            raise InvalidNamespaceError(f"The label {op.namespace[0][:100]!r} is reserved. Use another.")
    elif isinstance(op, ListNamespacesOp):
        (listed,) = await run([op._replace(offset=0, limit=_ALL)])
        return _page(op, [namespace for namespace in listed if not _is_owned(namespace)])
    elif _is_owned(op.namespace_prefix):
        return []
    elif not op.namespace_prefix:
        (found,) = await run([op._replace(offset=0, limit=_ALL, refresh_ttl=False)])
        return _page(op, [item for item in found if not _is_owned(item.namespace)])
    return (await run([op]))[0]


async def over_common_ground(run: RunBatch, part: str, ops: Iterable[Op]) -> list[Any]:
    """Write to `part`, and read it together with the common ground."""
    ops = list(ops)
    widened = [_from_the_start(op) for op in ops]
    common = [None if isinstance(op, PutOp) else await on_common_ground(run, op) for op in widened]
    own = await in_part(run, part, widened)
    return [_merged(*each) for each in zip(ops, own, common, strict=True)]


def _is_owned(namespace: Namespace) -> bool:
    return bool(namespace) and str(namespace[0]).startswith((KEY_LABEL, USER_LABEL))


def _page(op: SearchOp | ListNamespacesOp, results: list[Any]) -> list[Any]:
    return results[op.offset : op.offset + op.limit]


def _from_the_start(op: Op) -> Op:
    if isinstance(op, SearchOp | ListNamespacesOp):
        return op._replace(offset=0, limit=op.offset + op.limit)
    return op


def _merged(op: Op, own: Any, common: Any) -> Any:
    if isinstance(op, ListNamespacesOp):
        return _page(op, sorted({*own, *common}))
    if not isinstance(op, SearchOp):
        return own or common
    replaced = {(item.namespace, item.key) for item in own}
    found = own + [item for item in common if (item.namespace, item.key) not in replaced]
    if op.query:
        found.sort(key=lambda item: (item.score is None, -(item.score or 0)))
    return _page(op, found)


def _with_label(part: str, op: Op) -> Op:
    if isinstance(op, SearchOp):
        return op._replace(namespace_prefix=(part, *op.namespace_prefix))
    if not isinstance(op, ListNamespacesOp):
        return op._replace(namespace=(part, *checked(op.namespace)))
    conditions = [MatchCondition("prefix", (part,))]
    for side, path in op.match_conditions or ():
        if side == "suffix":  # the label must not count as part of a suffix
            conditions.append(MatchCondition("suffix", ("*", *path)))
        else:
            conditions.append(MatchCondition("prefix", (part, *path)))
    depth = None if op.max_depth is None else op.max_depth + 1
    return op._replace(match_conditions=tuple(conditions), max_depth=depth)


def _without_label(result: Any) -> Any:
    if isinstance(result, list):
        return [_without_label(item) for item in result]
    if isinstance(result, Item):
        result.namespace = result.namespace[1:]
    return result[1:] if isinstance(result, tuple) else result
