"""The store and a graph's cache, as one caller has them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from plait.cache import BaseCache, FullKey, Namespace
from plait.drivers import block_on, run_blocking
from plait.server.callers import User
from plait.server.grants import AccessDenied
from plait.server.handlers import Handlers
from plait.store import BaseStore, GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from plait.store.namespaces import checked
from plait.store.operations import Op
from plait.store.parts import in_part, on_common_ground, working_in


def confine(
    part: str, store: BaseStore | None, cache: BaseCache | None
) -> tuple[BaseStore | None, BaseCache | None]:
    """The caller's part of each. One that a graph took from the run around it is that already."""
    return (
        store if store is None or isinstance(store, OwnedStore) else OwnedStore(store, part),
        cache if cache is None or isinstance(cache, OwnedCache) else OwnedCache(cache, part),
    )


class OwnedStore(BaseStore):
    """One part of a store, and nothing else of it."""

    def __init__(self, store: BaseStore, part: str) -> None:
        self._store, self._part = store, part
        self.supports_ttl, self.ttl_config = store.supports_ttl, store.ttl_config
        self.index_config = getattr(store, "index_config", None)

    def batch(self, ops: Iterable[Op]) -> list[Any]:
        return run_blocking(in_part(self._blocking_on_whole, self._part, ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Any]:
        return await in_part(self._on_whole, self._part, ops)

    async def _blocking_on_whole(self, ops: Sequence[Op]) -> list[Any]:
        with working_in(None):
            return self._store.batch(ops)

    async def _on_whole(self, ops: Sequence[Op]) -> list[Any]:
        with working_in(None):
            return await self._store.abatch(ops)


class HandledStore(OwnedStore):
    """What the handlers allow is on common ground, where they put it. The rest is in the user's own part.

    A client gets a handler's refusal. A graph is the project's own code, and a project may well close the
    store to clients and still use it in graphs, so a graph works in the user's part instead.
    """

    def __init__(
        self, store: BaseStore, part: str, handlers: Handlers, user: User, *, in_graph: bool
    ) -> None:
        super().__init__(store, part)
        self._handlers, self._user, self._in_graph = handlers, user, in_graph

    def batch(self, ops: Iterable[Op]) -> list[Any]:
        return block_on(self.abatch(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Any]:
        placed = [(op, await self._placed(op)) for op in ops]  # first, so that a refusal writes nothing
        results = []
        for op, allowed in placed:
            if allowed is None:
                results += await super().abatch([op])
            else:
                results.append(await on_common_ground(self._on_whole, allowed))
        return results

    async def _placed(self, op: Op) -> Op | None:
        """`op` as it applies to the common ground, or None if it is for the user's own part."""
        action, value = _question(op)
        try:
            grant = await self._handlers.authorize(self._user, "store", action, value)
        except AccessDenied:
            if not self._in_graph:
                raise
            if isinstance(op, PutOp) and await self._placed(GetOp(op.namespace, op.key)):
                raise  # it would be written in one place and read in another
            return None
        if grant and grant.is_unlimited:
            return _answered(op, value)
        if self._handlers.names("store") and grant is None:
            raise AccessDenied(403, f"`auth` has handlers for the store, but none for {action}. Add one.")
        return None  # a filter is about metadata, which items do not have


def _question(op: Op) -> tuple[str, dict[str, Any]]:
    """The action and the value that a handler is given."""
    if isinstance(op, ListNamespacesOp):
        paths = dict(op.match_conditions or ())
        page = {"max_depth": op.max_depth, "limit": op.limit, "offset": op.offset}
        return "list_namespaces", {
            "namespace": paths.get("prefix", ()),
            "suffix": paths.get("suffix"),
            **page,
        }
    value = op._asdict()
    if isinstance(op, SearchOp):
        return "search", {"namespace": value.pop("namespace_prefix"), **value}
    if isinstance(op, GetOp):
        return "get", value
    if op.value is None:
        return "delete", {"namespace": op.namespace, "key": op.key}
    return "put", value


def _answered(op: Op, value: dict[str, Any]) -> Op:
    namespace = checked(value["namespace"] or (), may_be_empty=True)
    if isinstance(op, ListNamespacesOp):
        conditions = [MatchCondition("prefix", namespace), MatchCondition("suffix", value["suffix"] or ())]
        depth, limit, offset = value["max_depth"], value["limit"], value["offset"]
        return ListNamespacesOp(tuple(each for each in conditions if each.path), depth, limit, offset)
    edited = {**value, "namespace": namespace, "namespace_prefix": namespace}
    return op._replace(**{name: edited[name] for name in op._fields if name in edited})


class OwnedCache(BaseCache):
    """A cached node may have read its caller's store, so its result is not for other callers."""

    def __init__(self, cache: BaseCache, part: str) -> None:
        self._cache, self._prefix = cache, f"{part}/"

    def get(self, keys: Sequence[FullKey]) -> dict[FullKey, Any]:
        found = self._cache.get([(namespace, self._prefix + key) for namespace, key in keys])
        return {
            (namespace, key.removeprefix(self._prefix)): value for (namespace, key), value in found.items()
        }

    def set(self, pairs: Mapping[FullKey, tuple[Any, float | None]]) -> None:
        self._cache.set({(namespace, self._prefix + key): entry for (namespace, key), entry in pairs.items()})

    def clear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        self._cache.clear(namespaces)
