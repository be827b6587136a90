"""Telling the model about chosen tool failures."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

from plait.agents.hooks import AgentMiddleware, StateT, ToolResult, omit_payload
from plait.agents.requests import ToolCallRequest
from plait.agents.state import ResponseT
from plait.drivers import both_modes, current_driver
from plait.errors import is_invalid_resume
from plait.middleware._calls import call_either
from plait.middleware._handlers import ToolHandler
from plait.middleware._options import Tools, ToolScope, check_some
from plait.middleware._replies import failure
from plait.types import ContextT, TracePolicy

__all__ = ["ToolErrorMiddleware"]

_Content: TypeAlias = str | list[Any] | None


class ToolErrorMiddleware(AgentMiddleware[StateT, ContextT, ResponseT]):
    """What `on_error(error, request)` returns becomes the tool's error result. None lets the error through.

    Either `on_error` or the async `aon_error` serves both modes. Given both, each serves its own.
    """

    trace_policy = TracePolicy(process_inputs=omit_payload)

    def __init__(
        self,
        on_error: Callable[[Exception, ToolCallRequest], _Content] | None = None,
        *,
        aon_error: Callable[[Exception, ToolCallRequest], Awaitable[_Content]] | None = None,
        tools: Tools | None = None,
    ) -> None:
        check_some("handler", on_error=on_error, aon_error=aon_error)
        self.on_error, self.aon_error, self._scope = on_error, aon_error, ToolScope(tools)
        self._check_tool_names = self._scope.check_spelling

    @both_modes
    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        try:
            return await handler(request)
        except Exception as error:
            if request.tool_call["name"] not in self._scope or is_invalid_resume(error):
                raise
            fitting = self.aon_error if current_driver().is_async else self.on_error
            explain: Any = fitting or self.on_error or self.aon_error
            if (content := await call_either(explain, error, request)) is None:
                raise
            return failure(request.tool_call, content)
