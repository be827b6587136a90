"""The store, as the caller sees it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import asdict
from starlette.exceptions import HTTPException

from plait.server import bodies
from plait.server.bodies import Json
from plait.server.calls import Call
from plait.server.routing import Routes
from plait.store import BaseStore

routes = Routes()


@contextmanager
def _store(call: Call) -> Iterator[BaseStore]:
    try:
        yield call.graphs.store_of(call.caller)
    except ValueError as error:  # how a store refuses a namespace, a key, a filter or a path
        raise HTTPException(422, str(error)[:500]) from None


@routes.add("PUT", "/store/items")
async def put(call: Call, body: bodies.ItemPut) -> None:
    """Add or replace an item."""
    index = None if body.index is True else body.index
    with _store(call) as store:
        await store.aput(tuple(body.namespace), body.key, body.value, index, ttl=body.ttl or ...)


@routes.add("GET", "/store/items", returns=Json | None)
async def get(call: Call, query: bodies.ItemQuery) -> Json | None:
    """Get an item, or null if there is none."""
    with _store(call) as store:
        item = await store.aget(tuple(query.namespace.split(".")), query.key, refresh_ttl=query.refresh_ttl)
    return item.dict() if item else None


@routes.add("DELETE", "/store/items")
async def delete(call: Call, body: bodies.ItemAddress) -> None:
    """Delete an item."""
    with _store(call) as store:
        await store.adelete(tuple(body.namespace), body.key)


@routes.add("POST", "/store/items/search", returns=dict[str, list[Json]])
async def search(call: Call, body: bodies.ItemSearch) -> Any:
    """Find items under a namespace."""
    if body.query and not call.graphs.has_index:
        raise HTTPException(422, "`query` needs vector search. Set store.index in langgraph.json.")
    options = asdict(body)
    with _store(call) as store:
        found = await store.asearch(tuple(options.pop("namespace_prefix")), **options)
    return {"items": [item.dict() for item in found]}


@routes.add("POST", "/store/namespaces", returns=dict[str, list[list[str]]])
async def namespaces(call: Call, body: bodies.NamespaceSearch) -> Any:
    """List the namespaces that hold items."""
    with _store(call) as store:
        return {"namespaces": await store.alist_namespaces(**asdict(body))}
