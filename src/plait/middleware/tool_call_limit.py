"""A limit on tool calls, per run and per thread.

`after_model` counts a reply's calls together. A call can get past it in two ways: another hook jumps
straight to the tools, or a reviewer edits it into the limited tool. Such a **late** call is counted as it
starts. The calls of a step run side by side and cannot see each other's writes, so each works out the
same verdict on all of them, from the state before the step.
"""

import operator
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal, NamedTuple, NotRequired, TypeAlias, cast

from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool

from plait.agents.decorators import hook_config
from plait.agents.hooks import AgentMiddleware, HookResult, ToolResult
from plait.agents.requests import ToolCallRequest
from plait.agents.state import AgentState, ResponseT
from plait.agents.steering import MODEL
from plait.drivers import both_modes
from plait.engine.context import TaskContext, current_task
from plait.engine.pushing import push
from plait.engine.runtime import Runtime
from plait.errors import InvalidGraphError, PlaitError
from plait.graph.markers import PerRun, PrivateStateAttr
from plait.middleware._decisions import edit_of
from plait.middleware._handlers import ToolHandler
from plait.middleware._options import ToolScope, check_at_least, check_choice, check_some, tool_names
from plait.middleware._replies import failure, open_calls
from plait.types import ContextT

__all__ = ["ExitBehavior", "ToolCallLimitExceededError", "ToolCallLimitMiddleware", "ToolCallLimitState"]

ExitBehavior: TypeAlias = Literal["continue", "error", "end"]

_SKIPPED = "Not run: the agent stopped because another call exceeded the limit."


class ToolCallLimitState(AgentState[ResponseT]):
    """Counts by tool name, or under "__all__". The run's count includes the calls that were refused."""

    thread_tool_call_count: NotRequired[Annotated[dict[str, int], PrivateStateAttr]]
    run_tool_call_count: NotRequired[Annotated[dict[str, int], PerRun, PrivateStateAttr]]
    thread_late_tool_calls: NotRequired[Annotated[dict[str, int], operator.or_, PrivateStateAttr]]
    run_late_tool_calls: NotRequired[Annotated[dict[str, int], operator.or_, PerRun, PrivateStateAttr]]
    # True from a reply until the limit's `after_model` has seen it.
    tool_calls_unchecked: NotRequired[Annotated[dict[str, bool], operator.or_, PrivateStateAttr]]


class _Verdict(NamedTuple):
    allowed: list[ToolCall]
    refused: list[ToolCall]
    reason: str


class ToolCallLimitExceededError(PlaitError):
    """A reply asked for more tool calls than are left. The counts include those calls."""

    def __init__(
        self,
        thread_count: int,
        run_count: int,
        thread_limit: int | None,
        run_limit: int | None,
        tool_name: str | None = None,
    ) -> None:
        super().__init__(thread_count, run_count, thread_limit, run_limit, tool_name)
        self.thread_count, self.run_count, self.tool_name = thread_count, run_count, tool_name
        self.thread_limit, self.run_limit = thread_limit, run_limit

    def __str__(self) -> str:
        scopes = ("thread", self.thread_count, self.thread_limit), ("run", self.run_count, self.run_limit)
        passed = " and ".join(
            f"{scope} limit exceeded ({count}/{limit} calls)"
            for scope, count, limit in scopes
            if limit is not None and count > limit
        )
        return f"Too many calls to {repr(self.tool_name) if self.tool_name else 'tools'}: {passed}."


class ToolCallLimitMiddleware(AgentMiddleware[ToolCallLimitState[ResponseT], ContextT, ResponseT]):
    """Limits calls to `tool_name`, or to all tools together.

    A call over the limit gets an error result while the others run ("continue"), ends the run with
    none of its reply's calls run ("end"), or raises ("error"). A call that reaches its tool by a
    reviewer's edit or by a hook's jump counts too, but is too late to end the run: "end" only refuses it.
    """

    state_schema = ToolCallLimitState  # type: ignore[assignment]

    def __init__(
        self,
        *,
        tool_name: str | BaseTool | None = None,
        thread_limit: int | None = None,
        run_limit: int | None = None,
        exit_behavior: ExitBehavior = "continue",
    ) -> None:
        check_some("limit", thread_limit=thread_limit, run_limit=run_limit)
        check_at_least(0, thread_limit=thread_limit, run_limit=run_limit)
        check_choice("exit_behavior", exit_behavior, "continue", "error", "end")
        if thread_limit is not None and run_limit is not None and run_limit > thread_limit:
            raise InvalidGraphError(f"run_limit ({run_limit}) cannot exceed thread_limit ({thread_limit}).")
        self.tool_name = tool_names([tool_name])[0] if tool_name else None
        self._check_tool_names = ToolScope([tool_name] if tool_name else None).check_spelling
        self.thread_limit, self.run_limit, self.exit_behavior = thread_limit, run_limit, exit_behavior
        self._key = self.tool_name or "__all__"
        if self.tool_name:
            vars(self)["name"] = f"{type(self).name}[{self.tool_name}]"

    @hook_config(can_jump_to=["end"])
    @both_modes
    async def aafter_model(
        self, state: ToolCallLimitState[ResponseT], runtime: Runtime[ContextT]
    ) -> HookResult:
        calls = open_calls(state["messages"])
        asked = [call for call in calls if self._limits(call["name"])]
        if not asked:
            return None
        allowed, refused, reason = self._verdict(asked, state)
        update: dict[str, object] = {}
        if refused and self.exit_behavior == "end":
            skipped = [failure(call, _SKIPPED) for call in calls if call not in refused]
            update = {
                "messages": [*map(self._refusal, refused), *skipped, AIMessage(reason)],
                "jump_to": "end",
            }
            allowed = []
        elif refused:
            update = {"messages": [self._refusal(call) for call in refused]}
        return {
            "thread_tool_call_count": self._plus(state.get("thread_tool_call_count", {}), len(allowed)),
            "run_tool_call_count": self._plus(state.get("run_tool_call_count", {}), len(asked)),
            **update,
        }

    @both_modes
    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        state, call_id = cast("ToolCallLimitState[ResponseT]", request.state), request.tool_call["id"]
        late = [call for call in open_calls(state["messages"]) if self._is_late(call, state)]
        if not any(call["id"] == call_id for call in late):
            return await handler(request)
        allowed, refused, _ = self._verdict(late, state)
        in_thread = state.get("thread_late_tool_calls", {}).get(self._key, 0) + len(allowed)
        in_run = state.get("run_late_tool_calls", {}).get(self._key, 0) + len(late)
        push(
            current_task(),
            [
                ("thread_late_tool_calls", {self._key: in_thread}),
                ("run_late_tool_calls", {self._key: in_run}),
            ],
        )
        if any(call["id"] == call_id for call in refused):
            return self._refusal(request.tool_call)
        return await handler(request)

    @contextmanager
    def _around_node(self, task: TaskContext) -> Iterator[None]:
        """Noted here and not in the hook, so that a subclass whose hook exempts a call is obeyed."""
        yield
        own_node = re.sub("[:|]", "_", f"{self.name}.after_model")
        if task.node.name in (MODEL, own_node):
            push(task, [("tool_calls_unchecked", {self._key: task.node.name == MODEL})])

    def _limits(self, tool_name: str) -> bool:
        return self.tool_name in (None, tool_name)

    def _is_late(self, call: ToolCall, state: ToolCallLimitState[ResponseT]) -> bool:
        is_counted = self._limits(call["name"]) and not state.get("tool_calls_unchecked", {}).get(self._key)
        return not is_counted and self._limits((edit_of(call, state) or call)["name"])

    def _verdict(self, asked: list[ToolCall], state: ToolCallLimitState[ResponseT]) -> _Verdict:
        """The first of the calls are allowed, as far as the limits reach. Under "error", any more raise."""
        in_thread = self._sum(state.get("thread_tool_call_count"), state.get("thread_late_tool_calls"))
        in_run = self._sum(state.get("run_tool_call_count"), state.get("run_late_tool_calls"))
        limits = (self.thread_limit, in_thread), (self.run_limit, in_run)
        left = max(0, min(limit - used for limit, used in limits if limit is not None))
        error = ToolCallLimitExceededError(
            in_thread + len(asked), in_run + len(asked), self.thread_limit, self.run_limit, self.tool_name
        )
        if len(asked) > left and self.exit_behavior == "error":
            raise error
        return _Verdict(asked[:left], asked[left:], str(error))

    def _sum(self, *counts: dict[str, int] | None) -> int:
        return sum(each.get(self._key, 0) for each in counts if each)

    def _plus(self, counts: dict[str, int], more: int) -> dict[str, int]:
        return {**counts, self._key: counts.get(self._key, 0) + more}

    def _refusal(self, call: ToolCall) -> ToolMessage:
        which = repr(self.tool_name) if self.tool_name else "any tool"
        return failure(call, f"Tool call limit exceeded. Do not call {which} again.")
