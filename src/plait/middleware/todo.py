"""A to-do list that the model keeps for itself."""

from typing import Annotated, Any, Literal, NotRequired

from langchain_core.messages import SystemMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from typing_extensions import TypedDict

from plait.agents.hooks import AgentMiddleware, HookResult
from plait.agents.requests import ModelCallResult, ModelRequest
from plait.agents.state import AgentState, ResponseT
from plait.drivers import both_modes
from plait.engine.runtime import Runtime
from plait.graph.markers import OmitFromInput
from plait.middleware._handlers import ModelHandler
from plait.middleware._replies import failure, open_calls
from plait.types import Command, ContextT

__all__ = [
    "WRITE_TODOS_SYSTEM_PROMPT", "WRITE_TODOS_TOOL_DESCRIPTION", "PlanningState", "Todo", "TodoListMiddleware",
    "write_todos",
]  # fmt: skip

WRITE_TODOS_SYSTEM_PROMPT = """\
## `write_todos`

For a job of several steps, write the plan down with `write_todos` and keep it true as you go: the user \
follows your progress there. A short job needs no list. Call the tool at most once in a reply. The list is \
not your answer, so after the last update, give the user the result itself."""

WRITE_TODOS_TOOL_DESCRIPTION = """\
Replace your to-do list. Send the whole list every time, finished items included.

Each item is one concrete step, with a status: "pending" until you start it, "in_progress" while you work on \
it, and "completed" once it has really succeeded. Update the list when a step ends, not several steps later. \
If a step is stuck, leave it in progress and add an item for the obstacle. Drop items that no longer matter."""

_ONE_AT_A_TIME = "Nothing was saved: each write_todos call replaces the whole list, so make only one."


class Todo(TypedDict):
    """One step of the plan."""

    content: str
    status: Literal["pending", "in_progress", "completed"]


class PlanningState(AgentState[ResponseT]):
    todos: NotRequired[Annotated[list[Todo], OmitFromInput]]


@tool(description=WRITE_TODOS_TOOL_DESCRIPTION)
def write_todos(todos: list[Todo], tool_call_id: Annotated[str, InjectedToolCallId]) -> Command[Any]:
    receipt = ToolMessage(f"Updated todo list to {todos}", tool_call_id=tool_call_id)
    return Command(update={"todos": todos, "messages": [receipt]})


class TodoListMiddleware(AgentMiddleware[PlanningState[ResponseT], ContextT, ResponseT]):
    """Adds the `write_todos` tool and advice on using it. The list is in the result, under `todos`."""

    state_schema = PlanningState  # type: ignore[assignment]

    def __init__(
        self,
        *,
        system_prompt: str = WRITE_TODOS_SYSTEM_PROMPT,
        tool_description: str = WRITE_TODOS_TOOL_DESCRIPTION,
    ) -> None:
        self.system_prompt, self.tool_description = system_prompt, tool_description
        self.tools = [write_todos.model_copy(update={"description": tool_description})]

    @both_modes
    async def awrap_model_call(
        self, request: ModelRequest[ContextT], handler: ModelHandler
    ) -> ModelCallResult[ResponseT]:
        system = request.system_message or SystemMessage("")
        old = system.content
        advice = f"\n\n{self.system_prompt}" if old else self.system_prompt
        new = old + advice if isinstance(old, str) else [*old, {"type": "text", "text": advice}]
        return await handler(request.override(system_message=system.model_copy(update={"content": new})))

    @both_modes
    async def aafter_model(self, state: PlanningState[ResponseT], runtime: Runtime[ContextT]) -> HookResult:
        calls = [call for call in open_calls(state["messages"]) if call["name"] == write_todos.name]
        return {"messages": [failure(call, _ONE_AT_A_TIME) for call in calls]} if len(calls) > 1 else None
