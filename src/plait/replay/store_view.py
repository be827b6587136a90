"""A store as live code sees it in a replay: today's items, and over them the replay's own writes."""

from __future__ import annotations

from collections.abc import Callable
from typing import cast

from plait.store import GetOp, InMemoryStore, Item, ListNamespacesOp, PutOp, SearchOp
from plait.store.operations import Op


class StoreView:
    def __init__(self, read: Callable[[Op], object]) -> None:
        """`read` asks the real store. It is never given a write, nor a read that restarts a lifetime."""
        self._read = read
        self._own = InMemoryStore()
        self._written: set[tuple[tuple[str, ...], str]] = set()  # deleted items too

    def carry_out(self, op: Op) -> object:
        match op:
            case PutOp():
                self._written.add((op.namespace, op.key))
                return self._own.batch([PutOp(op.namespace, op.key, op.value)])[0]
            case GetOp() if (op.namespace, op.key) in self._written:
                return self._own.batch([op])[0]
            case GetOp():
                return self._read(op._replace(refresh_ttl=False))
            case SearchOp():
                from_start = op._replace(offset=0, limit=self._enough(op), refresh_ttl=False)
                stored = cast("list[Item]", self._read(from_start))
                items = [item for item in stored if (tuple(item.namespace), item.key) not in self._written]
                return [*self._own.batch([from_start])[0], *items][op.offset : op.offset + op.limit]
            case ListNamespacesOp():
                listing = op._replace(offset=0, limit=self._enough(op))
                namespaces = {
                    *cast("list[tuple[str, ...]]", self._read(listing)),
                    *self._own.batch([listing])[0],
                }
                return sorted(namespaces)[op.offset : op.offset + op.limit]

    def _enough(self, op: SearchOp | ListNamespacesOp) -> int:
        return op.offset + op.limit + len(self._written)
