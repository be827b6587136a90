"""`ToolNode`: running the tool calls of a model's reply."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from langchain_core.messages import AIMessage, ToolCall, ToolMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as make_tool
from pydantic import ValidationError

from plait.agents.chains import Answer, Chain, Layer
from plait.agents.hooks import Forms
from plait.agents.injection import Injections, ToolRuntime
from plait.agents.requests import ToolCallRequest
from plait.agents.tool_calling import tool_caller
from plait.agents.tool_errors import ErrorRule, ToolInvocationError, error_explainer, explain_bad_arguments
from plait.drivers import Job, both_modes, current_driver, on_loop, run_blocking
from plait.engine.apply import without_clashes
from plait.engine.context import CURRENT, TaskContext
from plait.engine.fields import Rejected
from plait.engine.outcomes import Done
from plait.engine.plan import Action, Node
from plait.engine.results import as_own_commands
from plait.engine.runtime import Runtime
from plait.engine.subtasks import new_subtask, run_subtask
from plait.engine.task_runtime import runtime_of
from plait.errors import (
    GraphInterrupt,
    InvalidGraphError,
    InvalidUpdateError,
    ParentCommand,
    is_invalid_resume,
)
from plait.reducers import REMOVE_ALL_MESSAGES
from plait.streams.task_config import ambient_config
from plait.types import Command


class ToolNode(Runnable[Any, Any]):
    """Runs the last AI message's tool calls side by side, each with its own saved result and interrupts.

    It takes a state, a list of messages or a list of tool calls. `handle_tool_errors` says which
    errors become a message to the model: by default only invalid arguments; or all (True), none
    (False), or those of some types. A string, or a function of the error, replaces the message.
    """

    def __init__(
        self,
        tools: Sequence[BaseTool | Callable[..., Any]],
        *,
        name: str = "tools",
        tags: list[str] | None = None,
        handle_tool_errors: ErrorRule = explain_bad_arguments,
        messages_key: str = "messages",
        wrap_tool_call: Callable[..., Any] | None = None,
        awrap_tool_call: Callable[..., Any] | None = None,
    ) -> None:
        self.name, self.tags, self.messages_key = name, tags, messages_key
        self.tools_by_name: dict[str, BaseTool] = {}
        for item in tools:
            tool = item if isinstance(item, BaseTool) else make_tool(item)
            if self.tools_by_name.setdefault(tool.name, tool) is not tool:
                raise InvalidGraphError(
                    f"Two different tools are named {tool.name!r}. Give each its own name."
                )
        self._known = {id(tool): _analyse(tool) for tool in self.tools_by_name.values()}
        self._explain = error_explainer(handle_tool_errors)
        forms = Forms.of(wrap_tool_call, awrap_tool_call)
        self.wrap_in([Layer("wrap_tool_call", forms)] if forms else [])

    def wrap_in(self, layers: Sequence[Layer]) -> None:
        self._chain = Chain(layers, self._execute, _settle)

    def as_plait_call(self) -> Action | None:
        if (type(self).invoke, type(self).ainvoke) != (ToolNode.invoke, ToolNode.ainvoke):
            return None  # a subclass has more to do, so it is called like any other runnable
        return Action.of(self._run)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return RunnableLambda(lambda value: run_blocking(self._run(value)), name=self.name).invoke(
            input, config
        )

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        async def run(value: Any) -> Any:
            return await on_loop(self._run(value))

        return await RunnableLambda(run, name=self.name).ainvoke(input, config)

    @both_modes
    async def _run(self, value: Any) -> Any:
        task, state = CURRENT.get(), value
        as_list = isinstance(value, list)
        if as_list and value and type(value[-1]) is dict and value[-1].get("type") == "tool_call":
            calls, as_list = value, False
            state = task.node.read(task.position.values) if task else {}
        else:
            messages = _messages_of(value, self.messages_key)
            reply = next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)
            if reply is None:
                raise ValueError("No AIMessage found in input, so there are no tool calls to run.")
            calls = reply.tool_calls
        results = (
            await self._answer(state, calls[0])
            if len(calls) == 1
            else await self._answer_all(task, state, calls)
        )
        if not any(isinstance(result, Command) for result in results):
            return results if as_list else {self.messages_key: results}
        return [
            r if isinstance(r, Command) else [r] if as_list else {self.messages_key: [r]} for r in results
        ]

    async def _answer_all(self, task: TaskContext | None, state: Any, calls: list[ToolCall]) -> list[Any]:
        """A call that pauses lets the others finish, so that their results are kept."""
        jobs: list[Job[Any]] = [partial(self._answer, state, call) for call in calls]
        if task:
            action = Action.of(lambda job: job(), like=self._run)
            node = Node(name=task.node.name, action=action, read=task.node.read, metadata=task.node.metadata)
            subtasks = [
                new_subtask(task, node, job, item["id"]) for job, item in zip(jobs, calls, strict=True)
            ]
            jobs = [partial(run_subtask, subtask, announce=False) for subtask in subtasks]
        stops: list[BaseException] = []

        async def attempt(job: Any) -> Any:
            try:
                return await job()
            except ParentCommand as handoff:
                return as_own_commands(handoff)
            except (GraphInterrupt, ValidationError) as stop:
                if isinstance(stop, ValidationError) and not is_invalid_resume(stop):
                    raise
                stops.append(stop)
                return stop

        limit = ambient_config().get("max_concurrency")
        results = await current_driver().gather([partial(attempt, job) for job in jobs], limit)
        if stops:
            pauses = [
                item for result in results if isinstance(result, GraphInterrupt) for item in result.interrupts
            ]
            raise next((stop for stop in stops if isinstance(stop, Exception)), GraphInterrupt(pauses))
        if task:
            _refuse_clashes(task, calls, results)
        return [item for result in results for item in result]

    async def _answer(self, state: Any, call: ToolCall) -> list[Any]:
        tool, task = self.tools_by_name.get(call["name"]), CURRENT.get()
        if tool and (injections := (self._known.get(id(tool)) or _analyse(tool))[0]).reserved:
            call = {**call, "args": injections.without_reserved(call["args"])}
        outer = runtime_of(task) if task else Runtime()
        runtime: ToolRuntime[Any, Any] = ToolRuntime(
            state,
            outer.context,
            ambient_config(),
            outer.stream_writer,
            call["id"],
            outer.store,
            list(self.tools_by_name.values()),
            outer.execution_info,
            outer.server_info,
        )
        try:
            result, _ = await self._chain(
                ToolCallRequest(call, tool, state, runtime), current_driver().is_async
            )
        except Exception as error:
            if getattr(error, "_plait_from_injection", False):
                raise
            result = _failure(call, self._explain(error))
        return result if isinstance(result, list) else [result]

    async def _execute(self, request: ToolCallRequest) -> Answer:
        call, tool = request.tool_call, request.tool
        if call["id"] is None:
            raise ValueError(
                f"The call to {call['name']!r} has no id, so no result can answer it. "
                "Give each call one in a wrap_model_call hook, or use a model that does."
            )
        if tool is None or (call["name"] != tool.name and self.tools_by_name.get(tool.name) is tool):
            tool = self.tools_by_name.get(call["name"], tool)  # a wrapper has renamed the call
        if tool is None:
            known = ", ".join(self.tools_by_name)
            return _failure(call, f"Error: {call['name']} is not a valid tool, try one of [{known}]."), ()
        injections, caller = self._known.get(id(tool)) or _analyse(tool)
        if injections.reserved and id(tool) not in self._known:
            request = request.override(tool_call={**call, "args": injections.without_reserved(call["args"])})
        try:
            args = injections.arguments(request, self.messages_key)
        except Exception as error:  # the graph is miswired, which the model can do nothing about
            error._plait_from_injection = True  # type: ignore[attr-defined]
            raise
        try:
            try:
                result = await caller({**call, "args": args, "type": "tool_call"})
            except ValidationError as invalid:
                if is_invalid_resume(invalid):
                    raise
                own = [e for e in invalid.errors() if not e["loc"] or e["loc"][0] not in injections.reserved]
                raise ToolInvocationError(call["name"], invalid, call["args"], own) from invalid
            return result if type(result) is ToolMessage else self._checked(result, call), ()
        except Exception as error:
            return _failure(call, self._explain(error)), ()

    def _checked(self, result: Any, call: ToolCall) -> Any:
        """A tool's commands must answer its call, or the provider will reject the conversation."""
        parts, messages, excused = [], list[Any](), False
        for part in result if isinstance(result, list) else [result]:
            if isinstance(part, ToolMessage):
                messages.append(part)
            elif not isinstance(part, Command):
                raise TypeError(f"Tool {call['name']} returned unexpected type: {type(part)}")
            elif isinstance(part.update, dict | list):
                update: Any = part.update
                is_list = isinstance(update, list)
                given = update if is_list else update.get(self.messages_key, [])
                written = convert_to_messages(given if isinstance(given, list) else [given])
                if written:
                    part = replace(
                        part, update=written if is_list else {**update, self.messages_key: written}
                    )
                messages += written
                excused |= part.graph is not None or any(m.id == REMOVE_ALL_MESSAGES for m in written)
            else:
                excused = True
            parts.append(part)
        answers = [m for m in messages if isinstance(m, ToolMessage) and m.tool_call_id == call["id"]]
        for answer in answers:
            answer.name = answer.name or call["name"]
        if len(answers) != 1 and (isinstance(result, list) or not (answers or excused)):
            raise ValueError(
                f"Tool {call['name']!r} returned {len(answers)} messages bound to tool_call_id {call['id']!r}. "
                "Expected to have a matching ToolMessage, exactly one: "
                f'Command(update={{"{self.messages_key}": [ToolMessage("...", tool_call_id=runtime.tool_call_id)]}})'
            )
        return parts if isinstance(result, list) else parts[0]


def _analyse(tool: BaseTool) -> tuple[Injections, Callable[[dict[str, Any]], Any]]:
    injections = Injections(tool)
    return injections, tool_caller(tool, takes_injections=bool(injections.reserved))


def _failure(call: ToolCall, content: Any) -> ToolMessage:
    return ToolMessage(content, name=call["name"], tool_call_id=call["id"], status="error")


def _refuse_clashes(task: TaskContext, calls: list[ToolCall], results: list[Any]) -> None:
    """The calls ran in parallel, so they obey the rule for parallel nodes."""
    layout, updates = task.run.layout, []
    for call, parts in zip(calls, results, strict=True):
        commands = [part for part in parts if isinstance(part, Command) and part.graph is None]
        writes = [
            write for each in commands if isinstance(each.update, dict) for write in each.update.items()
        ]
        updates.append(Done(call["name"], [write for write in writes if write[0] in layout.fields]))
    try:
        without_clashes(layout, updates)
    except Rejected as clash:
        raise clash.error from None


def _settle(name: str, result: Any, answers: list[Answer]) -> Answer:
    if type(result) is ToolMessage or isinstance(result, ToolMessage | Command | list):
        return result, ()
    raise InvalidUpdateError(
        f"{name} returned {result!r:.80}. It must return a ToolMessage or a Command, such as its handler's result."
    )


def _messages_of(state: Any, key: str) -> Sequence[Any]:
    messages: Any = state
    if not isinstance(state, list):
        messages = state.get(key) if isinstance(state, dict) else getattr(state, key, None)
    if not messages:
        raise ValueError(f"No messages found in the input, under {key!r}.")
    return messages  # type: ignore[no-any-return]


def tools_condition(state: Any, messages_key: str = "messages") -> Literal["tools", "__end__"]:
    """A router: to "tools" if the last message has tool calls, otherwise to the end."""
    return "tools" if getattr(_messages_of(state, messages_key)[-1], "tool_calls", None) else "__end__"
