"""`AgentMiddleware`, and which form of each hook a run uses.

Each hook has a plain and an async name, and people write either or both. An agent takes the forms that
were written (`forms_of`) and crosses between threads and loops as needed. The base class's own bodies
serve only people who call a hook directly, as tests and subclasses do.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Final, Generic, NamedTuple, TypeAlias, cast

from typing_extensions import TypeVar

from plait.agents.requests import ModelCallResult, ModelRequest, ModelResponse, ToolCallRequest
from plait.agents.state import AgentState, ResponseT
from plait.drivers import block_on, loop_driver, run_blocking, runs_in_both_modes
from plait.engine.plan import is_async
from plait.engine.runtime import Runtime
from plait.streams.projections.transformer import TransformerFactory
from plait.types import Command, ContextT, TracePolicy

if TYPE_CHECKING:
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import BaseTool

StateT = TypeVar("StateT", bound=AgentState[Any], default=AgentState[Any])
StateT_co = TypeVar("StateT_co", bound=AgentState[Any], default=AgentState[Any], covariant=True)
HookResult: TypeAlias = dict[str, Any] | Command[Any] | None
ToolResult: TypeAlias = "ToolMessage | Command[Any]"
Hook: TypeAlias = Callable[..., object]
AsyncHook: TypeAlias = Callable[..., Awaitable[object]]
T = TypeVar("T")

LIFECYCLE_HOOKS: Final = ("before_agent", "before_model", "after_model", "after_agent")


class _ClassName:
    def __get__(self, instance: object, owner: type) -> str:
        return owner.__name__


class AgentMiddleware(Generic[StateT, ContextT, ResponseT]):
    """Override any of the six hooks, in its plain or its async form. Either runs in both modes.

    Before-hooks run in list order and after-hooks in reverse; the first wrapper is the outermost.
    A lifecycle hook returns a state update, a `Command`, or None. An update may hold
    `"jump_to"`: "model", "tools" or "end".

    The fields of its `state_schema` join the agent's state, and its `tools` the agent's tools.

    >>> from plait import create_agent
    >>> from plait.middleware import AgentMiddleware, AgentState
    >>> from plait.testing import ScriptedModel
    >>> class Counted(AgentState):
    ...     calls: int = 0
    >>> class Counter(AgentMiddleware):
    ...     state_schema = Counted
    ...     def after_model(self, state, runtime):
    ...         return {"calls": state["calls"] + 1}
    >>> create_agent(ScriptedModel(["Hello."]), middleware=[Counter()]).invoke({"messages": "Hi"})["calls"]
    1
    """

    name: str = _ClassName()  # type: ignore[assignment]
    state_schema: type[StateT] = AgentState  # type: ignore[assignment]
    tools: Sequence[BaseTool] = ()
    trace_policy: TracePolicy | None = None
    transformers: Sequence[TransformerFactory] = ()
    """Stream transformers that every version 3 stream of the agent gets."""
    wraps_innermost: bool = False
    """Its `wrap_model_call` goes inside those of all others, so it sees the request that they have made."""

    # An agent never calls the bodies below. They let anyone call the form that was not written.

    def before_agent(self, state: StateT, runtime: Runtime[ContextT]) -> HookResult:
        """Once, when a run starts."""
        return _blocking_form(self, "before_agent", state, runtime)  # type: ignore[no-any-return]

    async def abefore_agent(self, state: StateT, runtime: Runtime[ContextT]) -> HookResult:
        """`before_agent`, for async code."""
        return await _async_form(self, "before_agent", state, runtime)  # type: ignore[no-any-return]

    def before_model(self, state: StateT, runtime: Runtime[ContextT]) -> HookResult:
        """Before each model call."""
        return _blocking_form(self, "before_model", state, runtime)  # type: ignore[no-any-return]

    async def abefore_model(self, state: StateT, runtime: Runtime[ContextT]) -> HookResult:
        """`before_model`, for async code."""
        return await _async_form(self, "before_model", state, runtime)  # type: ignore[no-any-return]

    def after_model(self, state: StateT, runtime: Runtime[ContextT]) -> HookResult:
        """After each model call, before its tools."""
        return _blocking_form(self, "after_model", state, runtime)  # type: ignore[no-any-return]

    async def aafter_model(self, state: StateT, runtime: Runtime[ContextT]) -> HookResult:
        """`after_model`, for async code."""
        return await _async_form(self, "after_model", state, runtime)  # type: ignore[no-any-return]

    def after_agent(self, state: StateT, runtime: Runtime[ContextT]) -> HookResult:
        """Once, when a run ends."""
        return _blocking_form(self, "after_agent", state, runtime)  # type: ignore[no-any-return]

    async def aafter_agent(self, state: StateT, runtime: Runtime[ContextT]) -> HookResult:
        """`after_agent`, for async code."""
        return await _async_form(self, "after_agent", state, runtime)  # type: ignore[no-any-return]

    def wrap_model_call(
        self,
        request: ModelRequest[ContextT],
        handler: Callable[[ModelRequest[ContextT]], ModelResponse[ResponseT]],
    ) -> ModelCallResult[ResponseT]:
        """Around each model call. Call `handler` once, many times or never."""
        return _blocking_form(self, "wrap_model_call", request, handler)  # type: ignore[no-any-return]

    async def awrap_model_call(
        self,
        request: ModelRequest[ContextT],
        handler: Callable[[ModelRequest[ContextT]], Awaitable[ModelResponse[ResponseT]]],
    ) -> ModelCallResult[ResponseT]:
        """`wrap_model_call`, for async code."""
        return await _async_form(self, "wrap_model_call", request, handler)  # type: ignore[no-any-return]

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        """Around each tool call."""
        return _blocking_form(self, "wrap_tool_call", request, handler)  # type: ignore[no-any-return]

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        """`wrap_tool_call`, for async code."""
        return await _async_form(self, "wrap_tool_call", request, handler)  # type: ignore[no-any-return]


class Forms(NamedTuple):
    """What was written for one hook. At least one of the two is there."""

    blocking: Hook | None
    awaiting: AsyncHook | None

    @staticmethod
    def of(*functions: Hook | None) -> Forms | None:
        """Sorts functions by what they are, whatever they are called."""
        blocking = awaiting = None
        for function in filter(None, functions):
            if is_async(function):
                awaiting = cast("AsyncHook", function)
            else:
                blocking = blocking or function
        return Forms(blocking, awaiting) if blocking or awaiting else None


def _written(middleware: object, name: str) -> Callable[..., Any] | None:
    method = getattr(middleware, name, None)
    return None if getattr(method, "__func__", None) is vars(AgentMiddleware)[name] else method


def forms_of(middleware: object, hook: str) -> Forms | None:
    blocking, awaiting = _written(middleware, hook), _written(middleware, f"a{hook}")
    if blocking and runs_in_both_modes(awaiting):
        awaiting = None  # the plain form in a subclass of a built-in replaces its single body, in both modes
    return Forms.of(blocking, awaiting)


def as_coroutine_function(function: Callable[[object], T]) -> Callable[[object], Awaitable[T]]:
    async def call(request: object) -> T:
        return function(request)

    return call


# These two serve all six hooks. `second` is a wrapper's handler, or else the runtime.


def _blocking_form(middleware: object, hook: str, first: object, second: Any) -> Any:
    wraps = hook not in LIFECYCLE_HOOKS
    for cls in type(middleware).__mro__:
        body = vars(cls).get(f"a{hook}")
        if body and runs_in_both_modes(body):
            return run_blocking(body(middleware, first, as_coroutine_function(second) if wraps else second))
    if not _written(middleware, hook) and (awaiting := _written(middleware, f"a{hook}")):
        return block_on(awaiting(first, partial(loop_driver().call, second) if wraps else second))
    return second(first) if wraps else None


async def _async_form(middleware: object, hook: str, first: object, second: Any) -> Any:
    wraps = hook not in LIFECYCLE_HOOKS
    if not _written(middleware, f"a{hook}") and (blocking := _written(middleware, hook)):
        if wraps:
            return await loop_driver().call(blocking, first, lambda request: block_on(second(request)))
        return await loop_driver().call(blocking, first, second)
    return await second(first) if wraps else None


_default_trace_policy: TracePolicy | None = None


def configure_trace_policy(policy: TracePolicy | None) -> None:
    """Set the trace policy for the model and tools nodes of agents, and for middleware with none of its own."""
    global _default_trace_policy
    _default_trace_policy = policy


def trace_policy_of(middleware: object) -> TracePolicy | None:
    return getattr(middleware, "trace_policy", None) or _default_trace_policy


def omit_payload(payload: object) -> dict[str, object]:
    """For a `TracePolicy` that records nothing."""
    return {}
