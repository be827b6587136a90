"""`create_react_agent`, the predecessor of `create_agent`, as a small graph on the public API."""

import inspect
from collections.abc import Callable, Sequence
from copy import copy
from typing import Annotated, Any, NotRequired, TypeAlias, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableBinding, RunnableSequence
from langchain_core.tools import BaseTool
from pydantic import BaseModel
from typing_extensions import TypedDict

from plait import END, START, CompiledStateGraph, RemainingSteps, Runtime, Send, add_messages
from plait.agents import init_chat_model
from plait.agents.history import last_exchange, with_every_call_answered
from plait.agents.models import Ending, ModelCall, acceptable_messages, ask, classify, resolved
from plait.agents.models.endings import with_runnable_calls
from plait.agents.models.requests import whole_messages
from plait.agents.steering import MAX_PAUSES, end_on_garbled_call, paused_for_too_long
from plait.compat.graphs import StateGraph
from plait.compat.tool_node import ToolNode
from plait.drivers import both_modes, current_driver
from plait.engine.context import current_task
from plait.errors import InvalidGraphError
from plait.graph.actions import as_action
from plait.graph.schema import read_fields

__all__ = [
    "AgentState", "AgentStatePydantic", "AgentStateWithStructuredResponse", "Prompt", "StateSchema",
    "StateSchemaType", "StructuredResponseSchema", "_should_bind_tools", "create_react_agent",
]  # fmt: skip

StateSchema = TypeVar("StateSchema")
StateSchemaType: TypeAlias = type[Any]
StructuredResponseSchema: TypeAlias = dict[str, Any] | type[BaseModel]
Prompt: TypeAlias = str | SystemMessage | Callable[..., Any] | Runnable[Any, Any]


class AgentState(TypedDict):
    """The default state of `create_react_agent`."""

    messages: Annotated[Sequence[BaseMessage], add_messages]
    remaining_steps: NotRequired[RemainingSteps]


class AgentStatePydantic(BaseModel):
    """The same state as a Pydantic model."""

    messages: Annotated[Sequence[BaseMessage], add_messages]
    remaining_steps: RemainingSteps = 25


class AgentStateWithStructuredResponse(AgentState):
    """The default state when there is a `response_format`."""

    structured_response: Any


class _ModelInput(TypedDict):
    llm_input_messages: list[Any]


def _get(state: Any, name: str) -> Any:
    return state.get(name) if isinstance(state, dict) else getattr(state, name, None)


def _model_within(runnable: Any) -> Any:
    """The chat model in a pipe, with whatever is bound to it."""
    steps = runnable.steps if isinstance(runnable, RunnableSequence) else ()
    return next((step for step in steps if isinstance(step, RunnableBinding | BaseChatModel)), runnable)


def _with_tools(model: Any, node: ToolNode, provider_tools: list[Any]) -> Any:
    own = list(node.tools_by_name.values())
    if _should_bind_tools(model, own) and (own or provider_tools):
        return model.bind_tools([*own, *provider_tools])
    return model


def _should_bind_tools(model: Any, tools: Sequence[BaseTool]) -> bool:
    """False if the model has them already. It is an error if it has only some."""
    inner = _model_within(model)
    if not (isinstance(inner, RunnableBinding) and "tools" in inner.kwargs):
        return True
    # Each provider has its own format. Names can be read from OpenAI's and Anthropic's.
    bound = [
        tool.get("function", tool).get("name") for tool in inner.kwargs["tools"] if isinstance(tool, dict)
    ]
    if any(bound) and (missing := {tool.name for tool in tools} - set(bound)):
        raise InvalidGraphError(
            f"Missing tools {sorted(missing)} in the model.bind_tools(). Bind them all, or pass the model unbound."
        )
    return False


async def _replies(model: Any, prompt: Any) -> list[AIMessage]:
    """One reply, after any that the provider paused."""
    if isinstance(prompt, PromptValue):
        prompt = prompt.to_messages()
    if not isinstance(prompt, list):  # a pipe can take anything
        reply = await current_driver().invoke(model, prompt)
        return [with_runnable_calls(reply, classify(reply))]
    messages = whole_messages(prompt)
    replies: list[AIMessage] = []
    while len(replies) <= MAX_PAUSES:
        replies.append(await ask(ModelCall(model, [*messages, *replies])))
        if classify(replies[-1]) is not Ending.PAUSED:
            return replies
    raise paused_for_too_long()


def create_react_agent(
    model: Any,
    tools: Sequence[Any] | ToolNode,
    *,
    prompt: Any = None,
    response_format: Any = None,
    pre_model_hook: Any = None,
    post_model_hook: Any = None,
    state_schema: Any = None,
    context_schema: Any = None,
    config_schema: Any = None,
    version: str = "v2",
    name: str | None = None,
    **compile_options: Any,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """A graph that calls the model in `agent` and its tools in `tools`, until a reply has no tool calls.

    `model` may be a function of the state and the runtime. A `response_format` costs one more model call,
    at the end. Further keywords, such as `checkpointer`, go to `compile`.
    """
    if version not in ("v1", "v2"):
        raise InvalidGraphError(f"Invalid version {version!r}. Use 'v1' or 'v2'.")
    schema = state_schema or (AgentStateWithStructuredResponse if response_format else AgentState)
    required = {"messages", "structured_response"} if response_format else {"messages"}
    if missing := required - read_fields(schema).keys():
        raise InvalidGraphError(f"Missing required key(s) {missing} in state_schema.")
    provider_tools = [] if isinstance(tools, ToolNode) else [tool for tool in tools if isinstance(tool, dict)]
    node = tools if isinstance(tools, ToolNode) else ToolNode([t for t in tools if not isinstance(t, dict)])
    direct = {tool.name for tool in node.tools_by_name.values() if tool.return_direct}
    base: Any = init_chat_model(model) if isinstance(model, str) else model
    bound = _with_tools(base, node, provider_tools) if isinstance(base, Runnable) else None
    system = SystemMessage(prompt) if isinstance(prompt, str) else prompt

    async def choose_model(state: Any, runtime: Runtime[Any]) -> Any:
        chosen = await current_driver().call(base, state, runtime)
        return await current_driver().wait(chosen) if inspect.isawaitable(chosen) else chosen

    @both_modes
    async def agent(state: Any, runtime: Runtime[Any]) -> Any:
        task = current_task("create_react_agent")
        messages = with_every_call_answered(
            add_messages([], task.position.values.get("llm_input_messages") or list(_get(state, "messages")))
        )
        model_input: object
        if system is None or isinstance(system, SystemMessage):
            model_input = [system, *messages] if system else messages
        else:
            seen = copy(state)
            (seen if isinstance(seen, dict) else vars(seen))["messages"] = messages
            call = as_action(system, "prompt")
            model_input = await call.awaiting(seen) if current_driver().is_async else call.blocking(seen)
        *paused, reply = await _replies(bound or await choose_model(state, runtime), model_input)
        for message in (*paused, reply):
            message.name = name
        if reply.invalid_tool_calls and not reply.tool_calls:
            end_on_garbled_call(reply)
        remaining, calls = _get(state, "remaining_steps"), reply.tool_calls
        steps_needed = 1 if all(call["name"] in direct for call in calls) else 2
        if calls and remaining is not None and remaining < steps_needed:
            reply = AIMessage("Sorry, need more steps to process this request.", id=reply.id)
        return {"messages": [*paused, reply]}

    @both_modes
    async def generate_structured_response(state: Any, runtime: Runtime[Any]) -> Any:
        instruction, shape = (
            response_format if isinstance(response_format, tuple) else (None, response_format)
        )
        found = _model_within(resolved(base if bound else await choose_model(state, runtime)))
        chosen: Any = found.bound if isinstance(found, RunnableBinding) else found
        messages = [*([SystemMessage(instruction)] if instruction else []), *_get(state, "messages")]
        return {
            "structured_response": await current_driver().invoke(
                chosen.with_structured_output(shape),
                acceptable_messages(chosen, messages),
            )
        }

    entry = "pre_model_hook" if pre_model_hook else "agent"
    finish = "generate_structured_response" if response_format else END

    def after_reply(state: Any) -> Any:
        reply, results = last_exchange(_get(state, "messages"))
        calls = [call for call in (reply.tool_calls if reply else ()) if call["id"] not in results]
        if calls and node.tools_by_name:
            return "tools" if version == "v1" and not results else [Send("tools", [call]) for call in calls]
        # With no hook to have answered the calls, results here mean that the reply replaced an earlier one.
        return entry if post_model_hook and results and not calls else finish

    def after_tools(state: Any) -> str:
        reply, results = last_exchange(_get(state, "messages"))
        direct_ids = {call["id"] for call in (reply.tool_calls if reply else ()) if call["name"] in direct}
        has_failed = any(results[call_id].status == "error" for call_id in direct_ids & results.keys())
        return END if direct_ids and not has_failed else entry

    graph = StateGraph(schema, context_schema or config_schema).add_node(agent).add_edge(START, entry)
    if pre_model_hook:
        graph.fields.setdefault("llm_input_messages", read_fields(_ModelInput)["llm_input_messages"])
        graph.add_node("pre_model_hook", pre_model_hook).add_edge("pre_model_hook", "agent")
    if post_model_hook:
        graph.add_node("post_model_hook", post_model_hook).add_edge("agent", "post_model_hook")
    if response_format:
        graph.add_node(generate_structured_response)
    destinations = [finish, *([entry] if post_model_hook else [])]
    if node.tools_by_name:
        graph.add_node("tools", node).add_conditional_edges(
            "tools", after_tools, [entry, *([END] if direct else [])]
        )
        destinations.append("tools")
    graph.add_conditional_edges("post_model_hook" if post_model_hook else "agent", after_reply, destinations)
    agent_graph: CompiledStateGraph[Any, Any, Any, Any] = graph.compile(name=name, **compile_options)
    return agent_graph
