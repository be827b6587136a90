"""Middleware from a single function."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast, get_args, overload

from langchain_core.messages import SystemMessage

from plait.agents.hooks import AgentMiddleware, AsyncHook, Hook
from plait.agents.requests import ModelRequest
from plait.agents.state import AgentState, JumpTo
from plait.drivers import both_modes, current_driver, runs_in_both_modes
from plait.engine.plan import is_async
from plait.errors import InvalidGraphError

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

F = TypeVar("F", bound=Hook)
AnyMiddleware: TypeAlias = AgentMiddleware[Any, Any, Any]


def hook_config(*, can_jump_to: Sequence[JumpTo] | None = None) -> Callable[[F], F]:
    """Declare where a hook may jump, so that drawings and `explain()` show it."""
    if unknown := set(can_jump_to or ()).difference(get_args(JumpTo)):
        raise InvalidGraphError(f"A hook can jump to 'model', 'tools' or 'end', not to {min(unknown)!r}.")

    def declare(function: F) -> F:
        if can_jump_to is not None:
            function.__can_jump_to__ = list(can_jump_to)  # type: ignore[attr-defined]
        return function

    return declare


def _as_method(function: Hook) -> Hook:
    def blocking(self: object, first: object, second: object) -> object:
        return function(first, second)

    async def awaiting(self: object, first: object, second: object) -> object:
        return await cast("AsyncHook", function)(first, second)

    if runs_in_both_modes(function):
        return both_modes(awaiting)
    return awaiting if is_async(function) else blocking


class _Decorator:
    """Use it bare, or with a `state_schema`, `tools` and a `name`; on a plain or an async function."""

    def __init__(self, hook: str) -> None:
        self._hook = hook

    @overload
    def __call__(
        self,
        func: Hook,
        *,
        state_schema: type | None = None,
        tools: Sequence[BaseTool] | None = None,
        can_jump_to: Sequence[JumpTo] | None = None,
        name: str | None = None,
    ) -> AnyMiddleware: ...
    @overload
    def __call__(
        self,
        *,
        state_schema: type | None = None,
        tools: Sequence[BaseTool] | None = None,
        can_jump_to: Sequence[JumpTo] | None = None,
        name: str | None = None,
    ) -> Callable[[Hook], AnyMiddleware]: ...
    def __call__(
        self,
        func: Hook | None = None,
        *,
        state_schema: type | None = None,
        tools: Sequence[BaseTool] | None = None,
        can_jump_to: Sequence[JumpTo] | None = None,
        name: str | None = None,
    ) -> AnyMiddleware | Callable[[Hook], AnyMiddleware]:
        def make(function: Hook) -> AnyMiddleware:
            jumps = getattr(function, "__can_jump_to__", None) if can_jump_to is None else can_jump_to
            method = hook_config(can_jump_to=jumps)(_as_method(self._body(function)))
            method_name = f"a{self._hook}" if is_async(method) else self._hook
            members = {
                "__doc__": function.__doc__,
                "state_schema": state_schema or AgentState,
                "tools": list(tools or ()),
                method_name: method,
            }
            class_name = name or str(getattr(function, "__name__", type(function).__name__))
            return cast("AnyMiddleware", type(class_name, (AgentMiddleware,), members)())

        return make if func is None else make(func)

    def _body(self, function: Hook) -> Hook:
        return function


class _PromptDecorator(_Decorator):
    def _body(self, function: Hook) -> Hook:
        @both_modes
        async def wrap(request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[object]]) -> object:
            if is_async(function):
                prompt = await current_driver().wait(cast("AsyncHook", function)(request))
            else:
                prompt = await current_driver().call(function, request)
            if not isinstance(prompt, SystemMessage):
                prompt = SystemMessage(cast("str", prompt))
            return await handler(request.override(system_message=prompt))

        return wrap


before_agent = _Decorator("before_agent")
"""Makes middleware of `function(state, runtime)`, which runs once when a run starts and may return an update.

Like the other six decorators, it takes a plain or an async function. Use it bare, or with a `state_schema`,
`tools`, a `name` and `can_jump_to`.
"""
before_model = _Decorator("before_model")
"""Makes middleware of `function(state, runtime)`, which runs before each model call and may return an update."""
after_model = _Decorator("after_model")
"""Makes middleware of `function(state, runtime)`, which runs after each model call and may return an update."""
after_agent = _Decorator("after_agent")
"""Makes middleware of `function(state, runtime)`, which runs once when a run ends and may return an update."""
wrap_model_call = _Decorator("wrap_model_call")
"""Makes middleware of `function(request, handler)`, which stands in for each model call. `handler` makes it."""
wrap_tool_call = _Decorator("wrap_tool_call")
"""Makes middleware of `function(request, handler)`, which stands in for each tool call. `handler` makes it."""
dynamic_prompt = _PromptDecorator("wrap_model_call")
"""Makes middleware that sets the system message of each model call to what `function(request)` returns."""
