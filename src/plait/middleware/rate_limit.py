"""Spacing out model calls and tool calls."""

from __future__ import annotations

import threading
import time
from collections import deque

from plait.agents.hooks import AgentMiddleware, StateT, ToolResult
from plait.agents.requests import ModelCallResult, ModelRequest, ToolCallRequest
from plait.agents.state import ResponseT
from plait.drivers import both_modes, current_driver
from plait.errors import PlaitError
from plait.middleware._calls import replaying
from plait.middleware._handlers import ModelHandler, ToolHandler
from plait.middleware._options import Tools, ToolScope, check_at_least, check_positive, check_some
from plait.types import ContextT

__all__ = ["RateLimitExceededError", "RateLimitMiddleware"]


class RateLimitExceededError(PlaitError):
    """A call would have had to wait longer than `max_wait`."""


class RateLimitMiddleware(AgentMiddleware[StateT, ContextT, ResponseT]):
    """Lets at most `model_calls`, and `tool_calls` to `tools`, start in any `per` seconds.

    Calls wait their turn in order, or raise at once if that is more than `max_wait` seconds away. The
    allowance belongs to this object: all runs and agents in the process that use it share it.
    """

    def __init__(
        self,
        *,
        model_calls: int | None = None,
        tool_calls: int | None = None,
        per: float = 60.0,
        tools: Tools | None = None,
        max_wait: float | None = None,
    ) -> None:
        check_some("limit", model_calls=model_calls, tool_calls=tool_calls)
        check_at_least(1, model_calls=model_calls, tool_calls=tool_calls)
        check_at_least(0, max_wait=max_wait)
        check_positive(per=per)
        self.model_calls, self.tool_calls, self.per, self.max_wait = model_calls, tool_calls, per, max_wait
        self._scope, self._lock = ToolScope(tools), threading.Lock()
        self._check_tool_names = self._scope.check_spelling
        self._starts: dict[str, deque[float]] = {"model": deque(), "tool": deque()}

    @both_modes
    async def awrap_model_call(
        self, request: ModelRequest[ContextT], handler: ModelHandler
    ) -> ModelCallResult[ResponseT]:
        if self.model_calls:
            await self._take_turn("model", int(self.model_calls))
        return await handler(request)

    @both_modes
    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        if self.tool_calls and request.tool_call["name"] in self._scope:
            await self._take_turn("tool", int(self.tool_calls))
        return await handler(request)

    async def _take_turn(self, kind: str, limit: int) -> None:
        if replaying():  # nothing will be called
            return
        starts = self._starts[kind]
        with self._lock:
            now = time.monotonic()
            while starts and starts[0] + self.per <= now:
                starts.popleft()
            start = max(now, starts[-limit] + self.per if len(starts) >= limit else now)
            if self.max_wait is not None and start - now > self.max_wait:
                raise RateLimitExceededError(
                    f"The limit of {limit} {kind} calls in {self.per:g} s is used up, and the next turn is "
                    f"{start - now:.1f} s away. Try again then, or raise max_wait."
                )
            starts.append(start)
        try:
            if start > now:
                await current_driver().sleep(start - now)
        except BaseException:
            with self._lock:  # or cancelled runs would push everyone's turn ever further off
                if start in starts:
                    starts.remove(start)
            raise
