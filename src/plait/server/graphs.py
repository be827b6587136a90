"""The graphs that a server or a worker runs, with the checkpointer and the store that it gives them."""

from __future__ import annotations

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from os import PathLike
from typing import Any

from plait.checkpoint import open_saver
from plait.errors import PlaitError
from plait.factories import Graph, checked_source
from plait.graph.compiled import CompiledStateGraph
from plait.server.callers import USER_KEY, Caller
from plait.server.factories import build
from plait.server.handlers import Handlers
from plait.server.ownership import HandledStore, OwnedStore, confine
from plait.store import BaseStore, open_store
from plait.store.parts import working_in

__all__ = ["Graph", "Graphs"]


class Graphs:
    """A source is a compiled graph, a builder, or a factory. `auth` is a `langgraph_sdk.Auth`."""

    def __init__(
        self,
        sources: Mapping[str, Any],
        db: str | PathLike[str],
        *,
        descriptions: Mapping[str, str] | None = None,
        store_options: Mapping[str, Any] | None = None,
        auth: object = None,
    ) -> None:
        self.sources = {name: checked_source(name, source) for name, source in sources.items()}
        self.handlers = None if auth is None else Handlers(auth)
        self.descriptions = descriptions or {}
        self.db = db
        self.has_index = bool((store_options or {}).get("index"))
        self.checkpointer = open_saver(db)
        self.store = open_store(db, **store_options or {})

    def store_of(self, caller: Caller, *, in_graph: bool = False) -> BaseStore:
        part, user = caller.store_part, caller.as_user()
        if part is None or user is None:
            return self.store
        if caller.key:
            return OwnedStore(self.store, part)
        if self.handlers is None:
            raise PlaitError("This run is for a user of `auth`. Start workers with the server's --config.")
        return HandledStore(self.store, part, self.handlers, user, in_graph=in_graph)

    @asynccontextmanager
    async def open(self, graph_id: str, config: Mapping[str, Any]) -> AsyncIterator[Graph]:
        """The graph to call with `config`. Meanwhile, stores and caches are those of the config's caller."""
        configurable = dict(config.get("configurable", ()))
        caller = Caller.of(configurable)
        user, store = caller.as_user(), self.store_of(caller, in_graph=True)
        async with AsyncExitStack() as stack:
            graph = self.sources[graph_id]
            if not isinstance(graph, CompiledStateGraph):
                given = {**config, "configurable": configurable | ({USER_KEY: user} if user else {})}
                graph = await build(graph_id, graph, given, user, store, stack)
            graph = graph.copy({"checkpointer": self.checkpointer, "store": store})
            if part := caller.store_part:
                graph = graph.with_config(configurable={USER_KEY: user})
                graph.confine = partial(confine, part)
            with working_in(part), caller.acting():
                yield graph

    def close(self) -> None:
        self.store.close()
        self.checkpointer.close()
