"""`create_agent` under LangChain's name, and what libraries borrow from the module that defines it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, TypeAlias

import plait
from plait.agents import Agent
from plait.agents import ToolNode as PlaitToolNode
from plait.compat.compiled import CompiledStateGraph
from plait.compat.graphs import DEFAULT_NAME
from plait.compat.tool_node import ToolNode
from plait.middleware import ToolCallRequest

Handler: TypeAlias = Callable[[ToolCallRequest], Any]
Wrapper: TypeAlias = Callable[[ToolCallRequest, Handler], Any]


class _Agent(CompiledStateGraph[Any, Any, Any, Any], Agent[Any, Any]):
    pass


@wraps(plait.create_agent)
def create_agent(*arguments: Any, **keywords: Any) -> Any:
    agent = plait.create_agent(*arguments, **keywords)
    agent.name = keywords.get("name") or DEFAULT_NAME
    for spec in agent.builder.nodes.values():
        if isinstance(spec.action, PlaitToolNode):
            spec.action = ToolNode.viewing(spec.action)  # what `nodes["tools"].bound` shows
    return _Agent.viewing(agent)


def _chain_tool_call_wrappers(wrappers: Sequence[Wrapper]) -> Wrapper | None:
    """One wrapper made of all of them, the first outermost."""

    def chained(request: ToolCallRequest, handler: Handler) -> Any:
        for wrapper in reversed(wrappers):
            handler = partial(_call, wrapper, handler)
        return handler(request)

    return chained if wrappers else None


def _call(wrapper: Wrapper, handler: Handler, request: ToolCallRequest) -> Any:
    return wrapper(request, handler)


def _chain_async_tool_call_wrappers(wrappers: Sequence[Wrapper]) -> Wrapper | None:
    chained = _chain_tool_call_wrappers(wrappers)
    if chained is None:
        return None

    async def awaited(request: ToolCallRequest, handler: Handler) -> Any:
        return await chained(request, handler)

    return awaited
