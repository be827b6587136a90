"""Calling a graph's factory for a request or a run."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from plait.drivers import loop_driver
from plait.factories import Factory, Graph, ServerRuntime, arguments_for, graph_in
from plait.graph.models import constructor
from plait.server.callers import User
from plait.server.contexts import fitted, without_reserved
from plait.store import BaseStore


def _runtime(
    configurable: Mapping[str, Any], user: User | None, store: BaseStore, context_schema: object
) -> ServerRuntime:
    if "run_id" not in configurable:
        return ServerRuntime(
            "threads.read" if "thread_id" in configurable else "assistants.read", user, store
        )
    context: Any = fitted(context_schema, without_reserved(configurable), is_required=False)
    if context is not None and (make := constructor(context_schema)):
        context = make(context)
    return ServerRuntime("threads.create_run", user, store, context)


async def build(
    name: str,
    factory: Factory,
    config: Mapping[str, Any],
    user: User | None,
    store: BaseStore,
    stack: AsyncExitStack,
) -> Graph:
    """Whatever the factory holds open stays so as long as `stack`."""
    arguments = arguments_for(factory, config, partial(_runtime, config["configurable"], user, store))
    return await graph_in(name, await loop_driver().call(lambda: factory(**arguments)), stack)
