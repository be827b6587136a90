"""From what a project offers as its graph to a compiled one."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from functools import partial

from plait.drivers import block_on
from plait.factories import Graph, ServerRuntime, arguments_for, checked_source, graph_in
from plait.graph.compiled import CompiledStateGraph
from plait.graph.models import constructor
from plait.replay.guards import placeholder_keys
from plait.store import InMemoryStore


def graph_from(
    name: str, source: object, configurable: Mapping[str, object], context: object = None
) -> Graph:
    """`source` is a graph, a builder, or a factory such as `plait serve` takes."""
    source = checked_source(name, source)
    if isinstance(source, CompiledStateGraph):
        return source
    arguments = arguments_for(source, {"configurable": dict(configurable)}, partial(_runtime, context))
    with placeholder_keys():
        return block_on(_opened(name, source(**arguments)))


def _runtime(context: object, context_schema: object) -> ServerRuntime:
    """That of a run, since for other purposes a factory may leave out its tools. It cannot reach a real store."""
    if isinstance(context, dict | None) and (make := constructor(context_schema)):
        values, context = context or {}, None
        with suppress(TypeError, ValueError):  # as on the server, values that do not fit give no context
            context = make(values)
    return ServerRuntime("threads.create_run", None, InMemoryStore(), context)


async def _opened(name: str, made: object) -> Graph:
    """What a factory holds open is for its models and tools, which are not going to be called."""
    async with AsyncExitStack() as stack:
        return await graph_in(name, made, stack)
