"""Retrying a failed tool call."""

from __future__ import annotations

from functools import partial
from typing import Unpack

from plait.agents.hooks import StateT, ToolResult
from plait.agents.requests import ToolCallRequest
from plait.agents.state import ResponseT
from plait.drivers import both_modes
from plait.middleware._handlers import ToolHandler
from plait.middleware._options import Tools, ToolScope
from plait.middleware._replies import failure
from plait.middleware._retrying import OnFailure, Retrying, RetryOptions
from plait.types import ContextT

__all__ = ["ToolRetryMiddleware"]


class ToolRetryMiddleware(Retrying[StateT, ContextT, ResponseT]):
    """Retries `tools`, or all tools. It takes the options of `ModelRetryMiddleware`.

    With `on_failure="continue"`, the last error goes to the model as the tool's result.
    """

    def __init__(
        self,
        *,
        tools: Tools | None = None,
        on_failure: OnFailure = "continue",
        **options: Unpack[RetryOptions],
    ) -> None:
        super().__init__(on_failure=on_failure, **options)
        self._scope = ToolScope(tools)
        self._check_tool_names = self._scope.check_spelling

    @both_modes
    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        call = request.tool_call
        if call["name"] not in self._scope:
            return await handler(request)
        return await self._retry(handler, request, f"Tool {call['name']!r}", partial(failure, call))
