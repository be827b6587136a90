"""A limit on model calls, per run and per thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal, NotRequired, cast

from langchain_core.messages import AIMessage

from plait.agents.decorators import hook_config
from plait.agents.hooks import AgentMiddleware, HookResult
from plait.agents.state import AgentState, ResponseT
from plait.agents.steering import MODEL
from plait.drivers import both_modes
from plait.engine.context import TaskContext
from plait.engine.runtime import Runtime
from plait.errors import PlaitError
from plait.graph.markers import PerRun, PrivateStateAttr
from plait.middleware._options import check_at_least, check_choice, check_some
from plait.types import ContextT

__all__ = ["ModelCallLimitExceededError", "ModelCallLimitMiddleware", "ModelCallLimitState"]


class ModelCallLimitState(AgentState[ResponseT]):
    """`after_model` does the counting, but another hook may jump past it. So calls are uncounted until it runs."""

    thread_model_call_count: NotRequired[Annotated[int, PrivateStateAttr]]
    run_model_call_count: NotRequired[Annotated[int, PerRun, PrivateStateAttr]]
    thread_uncounted_model_calls: NotRequired[Annotated[int, PrivateStateAttr]]
    run_uncounted_model_calls: NotRequired[Annotated[int, PerRun, PrivateStateAttr]]


_UNCOUNTED = ("thread_uncounted_model_calls", "run_uncounted_model_calls")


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
    """At a limit, ends the run with a message that says so ("end") or raises ("error").

    `run_limit` starts again with each new input, and `thread_limit` holds for the life of the thread.

    >>> from plait import create_agent
    >>> from plait.middleware import ModelCallLimitMiddleware
    >>> from plait.testing import ScriptedModel, tool_call
    >>> def knock() -> str:
    ...     "Knock at the door."
    ...     return "Nobody answers."
    >>> stubborn = ScriptedModel([lambda prompt: tool_call("knock")], repeat=True)
    >>> agent = create_agent(stubborn, [knock], middleware=[ModelCallLimitMiddleware(run_limit=3)])
    >>> agent.invoke({"messages": "Is anyone in?"})["messages"][-1].text
    'Model call limits exceeded: run limit (3/3)'
    """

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
        counts = (
            state.get("thread_model_call_count", 0) + state.get("thread_uncounted_model_calls", 0),
            state.get("run_model_call_count", 0) + state.get("run_uncounted_model_calls", 0),
        )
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
        # At least the call that has just been made, which an edit or an older thread has not noted.
        in_thread = state.get("thread_uncounted_model_calls") or 1
        in_run = state.get("run_uncounted_model_calls") or 1
        return {
            "thread_model_call_count": state.get("thread_model_call_count", 0) + in_thread,
            "run_model_call_count": state.get("run_model_call_count", 0) + in_run,
            **dict.fromkeys(_UNCOUNTED, 0),
        }

    @contextmanager
    def _around_node(self, task: TaskContext) -> Iterator[None]:
        yield
        if task.node.name == MODEL:
            values = cast("dict[str, int]", task.position.values)
            task.pushed = [*task.pushed, *((name, values.get(name, 0) + 1) for name in _UNCOUNTED)]
