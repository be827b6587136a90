"""From what a project offers as its graph to a compiled one."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager

from plait.drivers import block_on
from plait.engine.plan import Program
from plait.errors import InvalidGraphError
from plait.graph.builder import StateGraph
from plait.replay.guards import placeholder_keys


def needs_config(source: object) -> bool:
    """Whether it is a factory that may build another graph for each thread."""
    is_factory = callable(source) and not isinstance(source, Program | StateGraph)
    return is_factory and "config" in inspect.signature(source).parameters  # type: ignore[arg-type]


def graph_from(source: object, configurable: Mapping[str, object]) -> Program:
    """`source` is a graph, a builder, or a factory such as `plait serve` takes."""
    made = source
    if callable(source) and not isinstance(source, Program | StateGraph):
        parameters = inspect.signature(source).parameters.values()
        wanted = [each.name for each in parameters if each.default is each.empty or each.name == "config"]
        config = {"configurable": dict(configurable)}
        with placeholder_keys():
            made = source(**{name: None if name == "runtime" else config for name in wanted})
            if inspect.isawaitable(made) or isinstance(
                made, AbstractContextManager | AbstractAsyncContextManager
            ):
                made = block_on(_opened(made))
    if isinstance(made, StateGraph):
        return made.compile()
    if not isinstance(made, Program):
        raise InvalidGraphError(f"A {type(made).__name__} is not a graph, nor a function that returns one.")
    return made


async def _opened(made: object) -> object:
    """What a factory holds open is for its models and tools, which are not going to be called."""
    if inspect.isawaitable(made):
        made = await made
    if isinstance(made, AbstractAsyncContextManager):
        async with made as graph:
            return graph
    if isinstance(made, AbstractContextManager):
        with made as graph:
            return graph
    return made
