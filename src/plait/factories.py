"""Functions that build a graph for each use, from the run's config or from a `ServerRuntime`.

The server calls them, and so does a replay of the threads that it has written.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args, get_type_hints

from plait.errors import InvalidGraphError
from plait.graph.builder import StateGraph
from plait.graph.compiled import CompiledStateGraph
from plait.store import BaseStore

Graph: TypeAlias = CompiledStateGraph[Any, Any, Any, Any]
Factory: TypeAlias = Callable[..., object]
Purpose: TypeAlias = Literal["threads.create_run", "threads.read", "assistants.read"]


@dataclass(frozen=True, slots=True)
class ServerRuntime:
    """Why a factory is being called, and for whom."""

    access_context: Purpose
    user: Mapping[str, object] | None
    store: BaseStore
    context: object = None

    @property
    def execution_runtime(self) -> ServerRuntime | None:
        """None unless the graph is built for a run, so that a factory can skip costly setup."""
        return self if self.access_context == "threads.create_run" else None

    def ensure_user(self) -> Mapping[str, object]:
        if self.user is None:
            raise PermissionError("There is no user. Set `auth` in langgraph.json, or PLAIT_API_KEYS.")
        return self.user


def checked_source(name: str, source: object) -> Graph | Factory:
    """A compiled graph, or a factory that can be called."""
    if isinstance(source, StateGraph):
        return source.compile()
    if isinstance(source, CompiledStateGraph):
        return source
    if not callable(source):
        raise InvalidGraphError(
            f"{name!r} is a {type(source).__name__}, not a graph or a function that returns one."
        )
    wanted = _wanted(source)
    for_runtime = [each for each in wanted if _is_for_runtime(each)]
    if len(for_runtime) > 1 or len(wanted) - len(for_runtime) > 1:
        raise InvalidGraphError(
            f"The factory of {name!r} takes ({', '.join(each.name for each in wanted)}). Let it take nothing, "
            "`config`, `runtime`, or both."
        )
    return source


def takes_config(source: Graph | Factory) -> bool:
    """Whether it is a factory that needs a run's config to build the same graph again."""
    return not isinstance(source, CompiledStateGraph) and not all(map(_is_for_runtime, _wanted(source)))


def arguments_for(
    factory: Factory, config: Mapping[str, object], make_runtime: Callable[[object], ServerRuntime]
) -> dict[str, object]:
    """What to call it with. `make_runtime` is given the `Context` of a `ServerRuntime[Context]`, or None."""
    arguments: dict[str, object] = {}
    for parameter in _wanted(factory):
        if _is_for_runtime(parameter):
            arguments[parameter.name] = make_runtime(_context_schema(factory, parameter.name))
        else:
            arguments[parameter.name] = config
    return arguments


async def graph_in(name: str, made: object, stack: AsyncExitStack) -> Graph:
    """From what a factory returned. That may be awaitable, or a context manager, which stays open with `stack`."""
    if inspect.isawaitable(made):
        made = await made
    if isinstance(made, AbstractAsyncContextManager):
        made = await stack.enter_async_context(made)
    elif isinstance(made, AbstractContextManager):
        made = stack.enter_context(made)
    if isinstance(made, StateGraph):
        made = made.compile()
    if not isinstance(made, CompiledStateGraph):
        raise InvalidGraphError(f"The factory of {name!r} returned a {type(made).__name__}, not a graph.")
    return made


def _is_for_runtime(parameter: inspect.Parameter) -> bool:
    return parameter.name == "runtime" or "ServerRuntime" in str(parameter.annotation)


def _wanted(factory: Factory) -> list[inspect.Parameter]:
    return [
        each
        for each in inspect.signature(factory).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        and (each.default is each.empty or each.name == "config" or _is_for_runtime(each))
    ]


def _context_schema(factory: Factory, parameter: str) -> object:
    with suppress(NameError, KeyError, IndexError, TypeError):
        return get_args(get_type_hints(factory)[parameter])[0]
    return None
