"""Counting model calls, tokens and time, and stopping at a token budget."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, NotRequired, cast

from langchain_core.messages import AIMessage

from plait.agents.hooks import AgentMiddleware, ToolResult
from plait.agents.requests import (
    ExtendedModelResponse,
    ModelCallResult,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from plait.agents.state import AgentState, ResponseT
from plait.agents.steering import TOOLS
from plait.drivers import both_modes
from plait.engine.context import TaskContext
from plait.graph.markers import OmitFromInput, PerRun
from plait.middleware._handlers import ModelHandler, ToolHandler
from plait.middleware._options import check_at_least
from plait.middleware._replies import failure
from plait.middleware._tally import Tally, Usage, total
from plait.types import Command, ContextT

__all__ = ["Usage", "UsageMeterMiddleware"]

_SPENT_BEFORE = "usage before the pause"


def add_usage(current: Usage, more: Usage) -> Usage:
    return total(current, more)


add_usage.empty = total  # type: ignore[attr-defined]


class _MeteredState(AgentState[Any]):
    usage: NotRequired[Annotated[Usage, add_usage, OmitFromInput, PerRun]]
    thread_usage: NotRequired[Annotated[Usage, add_usage, OmitFromInput]]


class _BudgetSpent(Exception):
    is_retryable = False

    def __init__(self, meter: object, notice: str) -> None:
        super().__init__(notice)
        self.meter = meter


class UsageMeterMiddleware(AgentMiddleware[_MeteredState, ContextT, ResponseT]):
    """Adds `usage`, for the run, and `thread_usage` to the result. A pause does not reset either.

    It counts every model call under the agent, wherever it is listed: retries, votes and summaries, and
    the calls of tools and sub-agents. Once a budget of tokens is spent, a tool's next model call fails,
    and the run ends in place of the agent's own, with a message that says so.

    >>> from plait import create_agent
    >>> from plait.middleware import UsageMeterMiddleware
    >>> from plait.testing import ScriptedModel
    >>> agent = create_agent(ScriptedModel(["Hello."]), middleware=[UsageMeterMiddleware(run_budget=10_000)])
    >>> agent.invoke({"messages": "Hi"})["usage"]["calls"]
    1
    """

    state_schema = _MeteredState

    def __init__(self, *, run_budget: int | None = None, thread_budget: int | None = None) -> None:
        check_at_least(0, run_budget=run_budget, thread_budget=thread_budget)
        self.run_budget, self.thread_budget = run_budget, thread_budget

    def _notice(self, state: Mapping[str, object], more_tokens: int = 0) -> str | None:
        """What to say if a budget is spent."""
        for scope, field, budget in (
            ("run", "usage", self.run_budget),
            ("thread", "thread_usage", self.thread_budget),
        ):
            used = total(cast("Usage | None", state.get(field)))["total_tokens"] + more_tokens
            if budget is not None and used >= budget:
                return f"Stopped: this {scope} has used {used} of its {budget} tokens."
        return None

    @contextmanager
    def _around_node(self, task: TaskContext) -> Iterator[None]:
        """What a node has spent is added to its update. If it pauses or fails, that waits for its next try."""
        before = total(cast("Usage | None", task.noted(_SPENT_BEFORE)))

        def check(tokens: int) -> None:
            if task.node.name == TOOLS and (
                notice := self._notice(task.position.values, before["total_tokens"] + tokens)
            ):
                raise _BudgetSpent(self, notice)

        tally = Tally(check)
        try:
            with tally.counting(task):
                yield
        finally:
            if (spent := total(before, tally.spent()))["calls"]:
                task.note(_SPENT_BEFORE, spent)
                task.pushed = [*task.pushed, ("usage", spent), ("thread_usage", spent)]

    @both_modes
    async def awrap_model_call(
        self, request: ModelRequest[ContextT], handler: ModelHandler
    ) -> ModelCallResult[ResponseT]:
        if notice := self._notice(request.state):
            reply = AIMessage(notice, response_metadata={"finish_reason": "token_budget"})
            return ExtendedModelResponse(ModelResponse([reply]), Command(update={"jump_to": "end"}))
        return await handler(request)

    @both_modes
    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        try:
            return await handler(request)
        except _BudgetSpent as spent:
            if spent.meter is not self:  # it is that of an agent further out
                raise
            return failure(request.tool_call, str(spent))
