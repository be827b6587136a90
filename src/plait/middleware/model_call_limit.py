"""A limit on model calls, per run and per thread."""

from typing import Annotated, Literal, NotRequired

from langchain_core.messages import AIMessage

from plait.agents.decorators import hook_config
from plait.agents.hooks import AgentMiddleware, HookResult
from plait.agents.state import AgentState, ResponseT
from plait.drivers import both_modes
from plait.engine.runtime import Runtime
from plait.errors import PlaitError
from plait.graph.markers import PerRun, PrivateStateAttr
from plait.middleware._options import check_at_least, check_choice, check_some
from plait.types import ContextT

__all__ = ["ModelCallLimitExceededError", "ModelCallLimitMiddleware", "ModelCallLimitState"]


class ModelCallLimitState(AgentState[ResponseT]):
    thread_model_call_count: NotRequired[Annotated[int, PrivateStateAttr]]
    run_model_call_count: NotRequired[Annotated[int, PerRun, PrivateStateAttr]]


def _reached(thread_count: int, run_count: int, thread_limit: int | None, run_limit: int | None) -> str:
    return ", ".join(
        f"{scope} limit ({count}/{limit})"
        for scope, count, limit in (("thread", thread_count, thread_limit), ("run", run_count, run_limit))
        if limit is not None and count >= limit
    )


class ModelCallLimitExceededError(PlaitError):
    """The next model call would pass a limit."""

    def __init__(
        self, thread_count: int, run_count: int, thread_limit: int | None, run_limit: int | None
    ) -> None:
        super().__init__(thread_count, run_count, thread_limit, run_limit)
        self.thread_count, self.run_count = thread_count, run_count
        self.thread_limit, self.run_limit = thread_limit, run_limit

    def __str__(self) -> str:
        return f"Model call limits exceeded: {_reached(*self.args)}"


class ModelCallLimitMiddleware(AgentMiddleware[ModelCallLimitState[ResponseT], ContextT, ResponseT]):
    """At a limit, ends the run with a message that says so ("end") or raises ("error")."""

    state_schema = ModelCallLimitState  # type: ignore[assignment]

    def __init__(
        self,
        *,
        thread_limit: int | None = None,
        run_limit: int | None = None,
        exit_behavior: Literal["end", "error"] = "end",
    ) -> None:
        check_some("limit", thread_limit=thread_limit, run_limit=run_limit)
        check_at_least(0, thread_limit=thread_limit, run_limit=run_limit)
        check_choice("exit_behavior", exit_behavior, "end", "error")
        self.thread_limit, self.run_limit, self.exit_behavior = thread_limit, run_limit, exit_behavior

    @hook_config(can_jump_to=["end"])
    @both_modes
    async def abefore_model(
        self, state: ModelCallLimitState[ResponseT], runtime: Runtime[ContextT]
    ) -> HookResult:
        counts = state.get("thread_model_call_count", 0), state.get("run_model_call_count", 0)
        if not _reached(*counts, self.thread_limit, self.run_limit):
            return None
        error = ModelCallLimitExceededError(*counts, self.thread_limit, self.run_limit)
        if self.exit_behavior == "error":
            raise error
        return {"jump_to": "end", "messages": [AIMessage(str(error))]}

    @both_modes
    async def aafter_model(
        self, state: ModelCallLimitState[ResponseT], runtime: Runtime[ContextT]
    ) -> HookResult:
        return {
            "thread_model_call_count": state.get("thread_model_call_count", 0) + 1,
            "run_model_call_count": state.get("run_model_call_count", 0) + 1,
        }
