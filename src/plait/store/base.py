"""The interface of every store. Each method builds one operation and hands it to `batch` or `abatch`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import EllipsisType
from typing import Any, Literal, TypedDict, cast

from plait.drivers import block_on, current_driver
from plait.store.namespaces import checked
from plait.store.operations import (
    GetOp,
    IndexedFields,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Namespace,
    Op,
    PutOp,
    SearchItem,
    SearchOp,
)


class IndexConfig(TypedDict, total=False):
    """Turns on vector search."""

    dims: int
    """The length of a vector."""
    embed: Any
    """An `Embeddings` object, a sync or async function from texts to vectors, or "provider:model"."""
    fields: list[str] | None
    """Paths to the parts of a value to embed. The default, `["$"]`, is the whole value."""


class TTLConfig(TypedDict, total=False):
    """When items expire. Times are in minutes."""

    default_ttl: float | None
    """The lifetime of an item that is put without `ttl`. By default it has no end."""
    refresh_on_read: bool
    """Whether `get` and `search` restart the lifetime of what they return. By default they do."""
    sweep_interval_minutes: float | None
    """How often `start_ttl_sweeper` deletes expired items. The default is 5."""


class BaseStore:
    """Dicts kept under a namespace and a key, shared by all threads.

    A subclass implements `batch`, `abatch` or both.
    """

    supports_ttl: bool = False
    ttl_config: TTLConfig | None = None

    def batch(self, ops: Iterable[Op]) -> list[Any]:
        """Carry out several operations, and return their results in the same order."""
        if type(self).abatch is BaseStore.abatch:
            raise NotImplementedError(f"{type(self).__name__} must implement batch or abatch.")
        return block_on(self.abatch(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Any]:
        """`batch`, for async code."""
        return await current_driver().call(self.batch, ops)

    def get(self, namespace: Namespace, key: str, *, refresh_ttl: bool | None = None) -> Item | None:
        """The item, or None if there is none."""
        return cast("Item | None", self.batch([self._get_op(namespace, key, refresh_ttl)])[0])

    async def aget(self, namespace: Namespace, key: str, *, refresh_ttl: bool | None = None) -> Item | None:
        """`get`, for async code."""
        return cast("Item | None", (await self.abatch([self._get_op(namespace, key, refresh_ttl)]))[0])

    def put(
        self,
        namespace: Namespace,
        key: str,
        value: Mapping[str, Any],
        index: IndexedFields = None,
        *,
        ttl: float | EllipsisType | None = ...,
    ) -> None:
        """Add or replace an item.

        `index` lists the paths to embed in place of the store's `fields`; False embeds nothing.
        `ttl` is the lifetime in minutes in place of the store's `default_ttl`; None has no end.
        """
        self.batch([self._put_op(namespace, key, value, index, ttl)])

    async def aput(
        self,
        namespace: Namespace,
        key: str,
        value: Mapping[str, Any],
        index: IndexedFields = None,
        *,
        ttl: float | EllipsisType | None = ...,
    ) -> None:
        """`put`, for async code."""
        await self.abatch([self._put_op(namespace, key, value, index, ttl)])

    def delete(self, namespace: Namespace, key: str) -> None:
        """Remove an item, if it is there."""
        self.batch([self._put_op(namespace, key, None, None, None)])

    async def adelete(self, namespace: Namespace, key: str) -> None:
        """`delete`, for async code."""
        await self.abatch([self._put_op(namespace, key, None, None, None)])

    def search(
        self,
        namespace_prefix: Namespace,
        /,
        *,
        query: str | None = None,
        filter: dict[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh_ttl: bool | None = None,
    ) -> list[SearchItem]:
        """Items in or below a namespace that pass `filter`, those nearest in meaning to `query` first."""
        op = self._search_op(namespace_prefix, filter, limit, offset, query, refresh_ttl)
        return cast("list[SearchItem]", self.batch([op])[0])

    async def asearch(
        self,
        namespace_prefix: Namespace,
        /,
        *,
        query: str | None = None,
        filter: dict[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh_ttl: bool | None = None,
    ) -> list[SearchItem]:
        """`search`, for async code."""
        op = self._search_op(namespace_prefix, filter, limit, offset, query, refresh_ttl)
        return cast("list[SearchItem]", (await self.abatch([op]))[0])

    def list_namespaces(
        self,
        *,
        prefix: Namespace | None = None,
        suffix: Namespace | None = None,
        max_depth: int | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Namespace]:
        """The namespaces in use, sorted and cut to `max_depth` labels. "*" matches any one label."""
        op = ListNamespacesOp(_conditions(prefix, suffix), max_depth, limit, offset)
        return cast("list[Namespace]", self.batch([op])[0])

    async def alist_namespaces(
        self,
        *,
        prefix: Namespace | None = None,
        suffix: Namespace | None = None,
        max_depth: int | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Namespace]:
        """`list_namespaces`, for async code."""
        op = ListNamespacesOp(_conditions(prefix, suffix), max_depth, limit, offset)
        return cast("list[Namespace]", (await self.abatch([op]))[0])

    def _refreshes(self, asked: bool | None) -> bool:
        return (self.ttl_config or {}).get("refresh_on_read", True) if asked is None else asked

    def _get_op(self, namespace: Namespace, key: str, refresh_ttl: bool | None) -> GetOp:
        return GetOp(checked(namespace), str(key), self._refreshes(refresh_ttl))

    def _put_op(
        self,
        namespace: Namespace,
        key: str,
        value: Mapping[str, Any] | None,
        index: IndexedFields,
        ttl: float | EllipsisType | None,
    ) -> PutOp:
        if isinstance(ttl, EllipsisType):
            ttl = (self.ttl_config or {}).get("default_ttl")
        elif ttl is not None and not self.supports_ttl:
            raise NotImplementedError(
                f"{type(self).__name__} does not expire items. Leave out ttl, or use a store that does."
            )
        return PutOp(checked(namespace), str(key), value, index, ttl)

    def _search_op(
        self,
        prefix: Namespace,
        filter: dict[str, Any] | None,
        limit: int,
        offset: int,
        query: str | None,
        refresh_ttl: bool | None,
    ) -> SearchOp:
        prefix = checked(prefix, may_be_empty=True)
        return SearchOp(prefix, filter, limit, offset, query, self._refreshes(refresh_ttl))


def _conditions(prefix: Namespace | None, suffix: Namespace | None) -> tuple[MatchCondition, ...]:
    paths: dict[Literal["prefix", "suffix"], Namespace | None] = {"prefix": prefix, "suffix": suffix}
    return tuple(MatchCondition(side, checked(path)) for side, path in paths.items() if path)
