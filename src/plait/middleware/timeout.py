"""A time limit on each model call and tool call."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from typing import Any, Literal, TypeVar

from plait.agents.hooks import AgentMiddleware, StateT, ToolResult
from plait.agents.requests import ModelCallResult, ModelRequest, ToolCallRequest
from plait.agents.state import ResponseT
from plait.drivers import both_modes, current_driver
from plait.engine.context import CURRENT
from plait.engine.timeouts import abandonable
from plait.errors import PlaitError
from plait.middleware._handlers import ModelHandler, ToolHandler
from plait.middleware._options import Tools, ToolScope, check_choice, check_positive, check_some
from plait.middleware._replies import failure
from plait.types import ContextT

__all__ = ["CallTimeoutError", "TimeoutMiddleware"]

T = TypeVar("T")


class CallTimeoutError(PlaitError, TimeoutError):
    """A model call or a tool call took longer than `TimeoutMiddleware` allows."""


class TimeoutMiddleware(AgentMiddleware[StateT, ContextT, ResponseT]):
    """Gives up on a model call after `model` seconds, and on a call to one of `tools` after `tool` seconds.

    A late model raises `CallTimeoutError`. A late tool gets an error result ("continue") or raises ("error").
    Async work is cancelled. A thread cannot be: it runs on, and whatever it returns or streams is dropped.
    """

    def __init__(
        self,
        *,
        model: float | None = None,
        tool: float | None = None,
        tools: Tools | None = None,
        on_tool_timeout: Literal["continue", "error"] = "continue",
    ) -> None:
        check_some("timeout", model=model, tool=tool)
        check_positive(model=model, tool=tool)
        check_choice("on_tool_timeout", on_tool_timeout, "continue", "error")
        self.model, self.tool, self.on_tool_timeout = model, tool, on_tool_timeout
        self._scope = ToolScope(tools)
        self._check_tool_names = self._scope.check_spelling

    @both_modes
    async def awrap_model_call(
        self, request: ModelRequest[ContextT], handler: ModelHandler
    ) -> ModelCallResult[ResponseT]:
        if self.model is None:
            return await handler(request)
        late = CallTimeoutError(f"The model call timed out after {self.model:g} s.")
        return await _within(self.model, late, handler, request)

    @both_modes
    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        call = request.tool_call
        if self.tool is None or call["name"] not in self._scope:
            return await handler(request)
        late = CallTimeoutError(
            f"Tool {call['name']!r} timed out after {self.tool:g} s. It may still finish."
        )
        try:
            return await _within(self.tool, late, handler, request)
        except CallTimeoutError as error:
            if error is not late or self.on_tool_timeout == "error":
                raise
            return failure(call, str(error))


async def _within(seconds: float, late: Exception, handler: Callable[[Any], Awaitable[T]], request: Any) -> T:
    deadline = time.monotonic() + seconds

    def time_left(_: object = None) -> float:
        if (left := deadline - time.monotonic()) > 0:
            return left
        raise late

    async def work() -> T:
        return await handler(request)

    if task := CURRENT.get():
        return await abandonable(task, work, time_left)
    return (await current_driver().gather([work], time_left=time_left))[0]
