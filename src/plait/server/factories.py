"""Functions that build a graph for each use, from the run's config or from a `ServerRuntime`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args, get_type_hints

from plait.drivers import loop_driver
from plait.errors import InvalidGraphError
from plait.graph.builder import StateGraph
from plait.graph.compiled import CompiledStateGraph
from plait.graph.models import constructor
from plait.server.callers import User
from plait.server.contexts import fitted, without_reserved
from plait.store import BaseStore

Graph: TypeAlias = CompiledStateGraph[Any, Any, Any, Any]
Purpose: TypeAlias = Literal["threads.create_run", "threads.read", "assistants.read"]


@dataclass(frozen=True, slots=True)
class ServerRuntime:
    """Why a factory is being called, and for whom."""

    access_context: Purpose
    user: User | None
    store: BaseStore
    context: Any = None

    @property
    def execution_runtime(self) -> ServerRuntime | None:
        """None unless the graph is built for a run, so that a factory can skip costly setup."""
        return self if self.access_context == "threads.create_run" else None

    def ensure_user(self) -> User:
        if self.user is None:
            raise PermissionError("There is no user. Set `auth` in langgraph.json, or PLAIT_API_KEYS.")
        return self.user


def checked_source(name: str, source: Any) -> Any:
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


def takes_config(source: Any) -> bool:
    """Whether it is a factory that needs a run's config to build the same graph again."""
    return not isinstance(source, CompiledStateGraph) and not all(map(_is_for_runtime, _wanted(source)))


def _is_for_runtime(parameter: inspect.Parameter) -> bool:
    return parameter.name == "runtime" or "ServerRuntime" in str(parameter.annotation)


def _wanted(factory: Callable[..., Any]) -> list[inspect.Parameter]:
    return [
        each
        for each in inspect.signature(factory).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        and (each.default is each.empty or each.name == "config" or _is_for_runtime(each))
    ]


def _runtime(
    factory: Callable[..., Any],
    name: str,
    configurable: Mapping[str, Any],
    user: User | None,
    store: BaseStore,
) -> ServerRuntime:
    if "run_id" not in configurable:
        return ServerRuntime(
            "threads.read" if "thread_id" in configurable else "assistants.read", user, store
        )
    schema = None
    with suppress(NameError, KeyError, IndexError, TypeError):  # unless it is ServerRuntime[Context]
        schema = get_args(get_type_hints(factory)[name])[0]
    context: Any = fitted(schema, without_reserved(configurable), is_required=False)
    if context is not None and (make := constructor(schema)):
        context = make(context)
    return ServerRuntime("threads.create_run", user, store, context)


async def build(
    name: str,
    factory: Any,
    config: Mapping[str, Any],
    user: User | None,
    store: BaseStore,
    stack: AsyncExitStack,
) -> Graph:
    """A factory may be async, and may be a context manager, which stays open as long as `stack`."""
    arguments = {
        each.name: _runtime(factory, each.name, config["configurable"], user, store)
        if _is_for_runtime(each)
        else config
        for each in _wanted(factory)
    }
    made = await loop_driver().call(lambda: factory(**arguments))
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
