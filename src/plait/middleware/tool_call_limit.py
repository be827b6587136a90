"""A limit on tool calls, per run and per thread."""

from typing import Annotated, Any, Literal, NotRequired, TypeAlias

from langchain_core.messages import AIMessage

from plait.agents.decorators import hook_config
from plait.agents.hooks import AgentMiddleware, HookResult
from plait.agents.state import AgentState, ResponseT
from plait.drivers import both_modes
from plait.engine.runtime import Runtime
from plait.errors import InvalidGraphError, PlaitError
from plait.graph.markers import PerRun, PrivateStateAttr
from plait.middleware._options import check_at_least, check_choice, check_some
from plait.middleware._replies import failure, open_calls
from plait.types import ContextT

__all__ = ["ExitBehavior", "ToolCallLimitExceededError", "ToolCallLimitMiddleware", "ToolCallLimitState"]

ExitBehavior: TypeAlias = Literal["continue", "error", "end"]

_SKIPPED = "Not run: the agent stopped because another call exceeded the limit."


class ToolCallLimitState(AgentState[ResponseT]):
    """Counts by tool name, or under "__all__". The run's count includes the calls that were refused."""

    thread_tool_call_count: NotRequired[Annotated[dict[str, int], PrivateStateAttr]]
    run_tool_call_count: NotRequired[Annotated[dict[str, int], PerRun, PrivateStateAttr]]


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
    none of its reply's calls run ("end"), or raises ("error").
    """

    state_schema = ToolCallLimitState  # type: ignore[assignment]

    def __init__(
        self,
        *,
        tool_name: str | None = None,
        thread_limit: int | None = None,
        run_limit: int | None = None,
        exit_behavior: ExitBehavior = "continue",
    ) -> None:
        check_some("limit", thread_limit=thread_limit, run_limit=run_limit)
        check_at_least(0, thread_limit=thread_limit, run_limit=run_limit)
        check_choice("exit_behavior", exit_behavior, "continue", "error", "end")
        if thread_limit is not None and run_limit is not None and run_limit > thread_limit:
            raise InvalidGraphError(f"run_limit ({run_limit}) cannot exceed thread_limit ({thread_limit}).")
        self.tool_name, self.exit_behavior = tool_name, exit_behavior
        self.thread_limit, self.run_limit = thread_limit, run_limit
        if tool_name:
            vars(self)["name"] = f"{type(self).name}[{tool_name}]"

    @hook_config(can_jump_to=["end"])
    @both_modes
    async def aafter_model(
        self, state: ToolCallLimitState[ResponseT], runtime: Runtime[ContextT]
    ) -> HookResult:
        calls = open_calls(state["messages"])
        counted = [call for call in calls if self.tool_name in (None, call["name"])]
        if not counted:
            return None
        key = self.tool_name or "__all__"
        by_thread, by_run = state.get("thread_tool_call_count", {}), state.get("run_tool_call_count", {})
        thread, run, asked = by_thread.get(key, 0), by_run.get(key, 0), len(counted)
        limits = (self.thread_limit, thread), (self.run_limit, run)
        allowed = max(0, min(asked, *(limit - used for limit, used in limits if limit is not None)))
        update: dict[str, Any] = {"run_tool_call_count": {**by_run, key: run + asked}}
        if refused := counted[allowed:]:
            error = ToolCallLimitExceededError(
                thread + asked, run + asked, self.thread_limit, self.run_limit, self.tool_name
            )
            if self.exit_behavior == "error":
                raise error
            which = repr(self.tool_name) if self.tool_name else "any tool"
            advice = f"Tool call limit exceeded. Do not call {which} again."
            update["messages"] = [failure(call, advice) for call in refused]
            if self.exit_behavior == "end":
                skipped = [failure(call, _SKIPPED) for call in calls if call not in refused]
                update["messages"] += [*skipped, AIMessage(str(error))]
                update["jump_to"], allowed = "end", 0
        return {"thread_tool_call_count": {**by_thread, key: thread + allowed}, **update}
