"""`ToolNode`: running the tool calls of a model's reply.

Each call goes through the wrappers to `_execute`. Where one task has several calls, each is a subtask,
whose result is saved on its own: a pause in one of them does not make the others run twice.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Any, Final, Literal, NamedTuple, cast

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as make_tool
from pydantic import ValidationError

from plait.agents.chains import Chain, Layer
from plait.agents.held_calls import note_hold, refuse_unread_answer
from plait.agents.hooks import Forms, Hook
from plait.agents.injection import Injections, ToolRuntime
from plait.agents.models.call_blocks import Content
from plait.agents.notes import notes_of
from plait.agents.originals import Originals, watcher
from plait.agents.requests import ToolCallRequest
from plait.agents.tool_calling import tool_caller
from plait.agents.tool_errors import ErrorRule, ToolInvocationError, error_explainer, explain_bad_arguments
from plait.agents.tool_results import ResultPart, checked_result, refuse_clashes
from plait.drivers import Job, both_modes, current_driver, on_loop, run_blocking
from plait.engine.context import CURRENT, TaskContext, current_task
from plait.engine.outcomes import Write
from plait.engine.plan import Action, Node
from plait.engine.pushing import push
from plait.engine.results import as_own_commands
from plait.engine.runtime import Runtime
from plait.engine.subtasks import new_subtask, run_subtask
from plait.errors import (
    GraphInterrupt,
    InvalidGraphError,
    InvalidUpdateError,
    ParentCommand,
    is_invalid_resume,
)
from plait.streams.task_config import ambient_config, ambient_runtime
from plait.types import Command

_FROM_INJECTION: Final = "_plait_from_injection"  # marks an error that no rule may turn into a message


_NO_RUNTIME: Runtime[object] = Runtime()


class _ToolAttempt(NamedTuple):
    result: ResultPart | list[ResultPart]


class _Prepared(NamedTuple):
    injections: Injections
    call: Callable[[ToolCall], Awaitable[object]]

    @staticmethod
    def of(tool: BaseTool) -> _Prepared:
        injections = Injections(tool)
        return _Prepared(injections, tool_caller(tool, injections))


class ToolNode(Runnable[object, Any]):
    """Runs the last AI message's tool calls side by side, each with its own saved result and interrupts.

    It takes a state, a list of messages or a list of tool calls. `handle_tool_errors` says which
    errors become a message to the model: by default only invalid arguments; or all (True), none
    (False), or those of some types. A string, or a function of the error, replaces the message.
    """

    def __init__(
        self,
        tools: Sequence[BaseTool | Callable[..., object]],
        *,
        name: str = "tools",
        tags: list[str] | None = None,
        handle_tool_errors: ErrorRule = explain_bad_arguments,
        messages_key: str = "messages",
        wrap_tool_call: Hook | None = None,
        awrap_tool_call: Hook | None = None,
    ) -> None:
        self.name, self.tags, self.messages_key = name, tags, messages_key
        self.handle_tool_errors = handle_tool_errors
        self.tools_by_name: dict[str, BaseTool] = {}
        for item in tools:
            tool = item if isinstance(item, BaseTool) else make_tool(item)
            if self.tools_by_name.setdefault(tool.name, tool) is not tool:
                raise InvalidGraphError(
                    f"Two different tools are named {tool.name!r}. Give each its own name."
                )
        self._known = {id(tool): _Prepared.of(tool) for tool in self.tools_by_name.values()}
        self._explain = error_explainer(handle_tool_errors)
        forms = Forms.of(wrap_tool_call, awrap_tool_call)
        self.wrap_in([Layer("wrap_tool_call", forms)] if forms else [])

    def wrap_in(self, layers: Sequence[Layer]) -> None:
        self._wrappers = [layer.name for layer in layers]
        self._chain = Chain(layers, self._execute_watched if layers else self._execute, _check_layer)

    def _shares_state(self) -> bool:
        """Whether a wrapper or a tool is given the state, or anything else of the run's."""
        return bool(self._wrappers) or any(tool.injections.sources for tool in self._known.values())

    def as_plait_call(self) -> Action | None:
        if (type(self).invoke, type(self).ainvoke) != (ToolNode.invoke, ToolNode.ainvoke):
            return None  # a subclass has more to do, so it is called like any other runnable
        return Action.of(self._run)

    def invoke(self, input: object, config: RunnableConfig | None = None, **kwargs: object) -> Any:
        def run(value: object) -> object:
            return run_blocking(self._run(value))

        return RunnableLambda(run, name=self.name).invoke(input, config)

    async def ainvoke(self, input: object, config: RunnableConfig | None = None, **kwargs: object) -> Any:
        async def run(value: object) -> object:
            return await on_loop(self._run(value))

        return await RunnableLambda(run, name=self.name).ainvoke(input, config)

    @both_modes
    async def _run(self, value: object) -> object:
        task, state = CURRENT.get(), value
        gives_list = isinstance(value, list)
        if (
            isinstance(value, list)
            and value
            and type(value[-1]) is dict
            and value[-1].get("type") == "tool_call"
        ):
            calls, gives_list = value, False
            state = task.node.read(task.position.values) if task else {}
        else:
            calls = _last_reply(value, self.messages_key).tool_calls
        if len(calls) == 1:
            parts = await self._answer(state, calls[0])
        else:
            parts = await self._answer_all(task, state, calls)

        def as_update(messages: list[ResultPart]) -> object:
            return messages if gives_list else {self.messages_key: messages}

        if not any(isinstance(part, Command) for part in parts):
            return as_update(parts)
        return [part if isinstance(part, Command) else as_update([part]) for part in parts]

    async def _answer_all(
        self, task: TaskContext | None, state: object, calls: list[ToolCall]
    ) -> list[ResultPart]:
        """A call that pauses lets the others finish, so that their results are kept."""
        jobs: list[Job[object]] = [partial(self._answer, state, call) for call in calls]
        if task:
            jobs = [partial(_with_pushed, job) for job in jobs]
            action = Action.of(lambda job: job(), like=self._run)
            node = Node(name=task.node.name, action=action, read=task.node.read, metadata=task.node.metadata)
            subtasks = [
                new_subtask(task, node, job, call["id"]) for job, call in zip(jobs, calls, strict=True)
            ]
            jobs = [partial(run_subtask, subtask, announce=False) for subtask in subtasks]

        limit = ambient_config().get("max_concurrency")
        outcomes = await current_driver().gather([partial(_result_or_pause, job) for job in jobs], limit)
        for outcome in outcomes:
            if isinstance(outcome, ValidationError):
                raise outcome
        if pauses := [outcome for outcome in outcomes if isinstance(outcome, GraphInterrupt)]:
            raise GraphInterrupt([question for pause in pauses for question in pause.interrupts])
        results = cast("list[list[ResultPart]]", outcomes)
        if task:
            for place, (subtask, outcome) in enumerate(zip(subtasks, outcomes, strict=True)):
                pushed = subtask.pushed
                if isinstance(outcome, tuple):
                    results[place], pushed = outcome
                push(task, pushed)
            refuse_clashes(task.run.layout, calls, results)
        return [part for parts in results for part in parts]

    async def _answer(self, state: object, call: ToolCall) -> list[ResultPart]:
        if call["name"] in notes_of(state).get("withheld", ()):
            return [self._no_such_tool(call, state)]  # not even a wrapper may run it
        tool, task = self.tools_by_name.get(call["name"]), CURRENT.get()
        if tool:
            injections = (self._known.get(id(tool)) or _Prepared.of(tool)).injections
            if injections.reserved:
                call = injections.without_reserved(call)
        runtime = self._runtime_for(
            call, state, is_read=bool(self._wrappers or (tool and injections.sources))
        )
        originals = (
            Originals(task, self._wrappers, call) if self._wrappers and task and task.run.cursor else None
        )
        try:
            attempt = await self._chain(
                ToolCallRequest(call, tool, state, runtime), current_driver().is_async
            )
        except GraphInterrupt:
            if task and originals and not originals.was_reached:
                note_hold(task, self._wrappers)
            raise
        except Exception as error:
            if hasattr(error, _FROM_INJECTION):
                raise
            return [_failure(call, self._explain(error))]
        if originals:
            originals.end(attempt.result)
        return attempt.result if isinstance(attempt.result, list) else [attempt.result]

    def _runtime_for(self, call: ToolCall, state: object, *, is_read: bool) -> ToolRuntime[object, object]:
        """A task's id and config are a good part of the cost of a call, so they are left out if nobody can ask."""
        outer = (is_read and ambient_runtime()) or _NO_RUNTIME
        return ToolRuntime(
            state,
            outer.context,
            ambient_config() if is_read else {},
            outer.stream_writer,
            call["id"],
            outer.store,
            list(self.tools_by_name.values()),
            outer.execution_info,
            outer.server_info,
        )

    async def _execute_watched(self, request: ToolCallRequest) -> _ToolAttempt:
        if originals := watcher():
            originals.reached(request.tool_call)
        attempt = await self._execute(request)
        if originals:
            originals.gave(attempt.result)
        return attempt

    async def _execute(self, request: ToolCallRequest) -> _ToolAttempt:
        call, tool = request.tool_call, request.tool
        if call["id"] is None:
            raise ValueError(
                f"The call to {call['name']!r} has no id, so no result can answer it. "
                "Give it one in the node that calls the model, as create_agent does."
            )
        if tool is None or (call["name"] != tool.name and self.tools_by_name.get(tool.name) is tool):
            tool = self.tools_by_name.get(call["name"], tool)  # a wrapper has renamed the call
        if tool is None:
            return _ToolAttempt(self._no_such_tool(call, request.runtime.state))
        if (task := CURRENT.get()) and task.answers:
            refuse_unread_answer(task, self._wrappers, call["name"])
        injections, call_tool = self._known.get(id(tool)) or _Prepared.of(tool)
        if injections.reserved and id(tool) not in self._known:
            call = injections.without_reserved(call)
        try:
            args = injections.arguments(call, request.state, request.runtime, self.messages_key)
        except Exception as error:  # the graph is miswired, which the model can do nothing about
            setattr(error, _FROM_INJECTION, True)
            raise
        if task and task.substitute:
            return _ToolAttempt(cast("ResultPart | list[ResultPart]", task.substitute.result(tool, call)))
        try:
            try:
                result = await call_tool({**call, "args": args, "type": "tool_call"})
            except ValidationError as invalid:
                if is_invalid_resume(invalid):
                    raise
                own = [each for each in invalid.errors() if injections.reserved.isdisjoint(each["loc"][:1])]
                raise ToolInvocationError(call["name"], invalid, call["args"], own) from invalid
            if type(result) is ToolMessage and type(result.content) is str:
                return _ToolAttempt(result)
            return _ToolAttempt(checked_result(result, call, self.messages_key))
        except Exception as error:
            return _ToolAttempt(_failure(call, self._explain(error)))

    def _no_such_tool(self, call: ToolCall, state: object) -> ToolMessage:
        """The same words for a tool that was withheld as for one that does not exist."""
        known: Iterable[str] = notes_of(state).get("offered", self.tools_by_name)
        return _failure(call, f"Error: {call['name']} is not a valid tool, try one of [{', '.join(known)}].")


async def _with_pushed(job: Job[object]) -> object | tuple[object, Sequence[Write]]:
    """What a call pushes is saved with its result, since a finished call is not run again after a pause."""
    task = current_task()
    task.keeps_pushed = True
    result = await job()
    return (result, task.pushed) if task.pushed else result


async def _result_or_pause(job: Job[object]) -> object:
    try:
        return await job()
    except ParentCommand as handoff:
        return as_own_commands(handoff)
    except GraphInterrupt as pause:
        return pause
    except ValidationError as error:
        if not is_invalid_resume(error):
            raise
        return error  # an answer that does not fit leaves its call paused


def _failure(call: ToolCall, content: str | Content) -> ToolMessage:
    return ToolMessage(content, name=call["name"], tool_call_id=call["id"], status="error")


def _check_layer(
    name: str, request: ToolCallRequest, result: object, attempts: list[_ToolAttempt]
) -> _ToolAttempt:
    if attempts and result is attempts[-1].result:
        return attempts[-1]
    if isinstance(result, ToolMessage | Command | list):
        return _ToolAttempt(result)
    raise InvalidUpdateError(
        f"{name} returned {result!r:.80}. It must return a ToolMessage or a Command, such as its handler's result."
    )


def _messages_of(state: object, key: str) -> Sequence[BaseMessage]:
    messages = state
    if not isinstance(state, list):
        messages = state.get(key) if isinstance(state, dict) else getattr(state, key, None)
    if not messages:
        raise ValueError(f"No messages found in the input, under {key!r}.")
    return cast("Sequence[BaseMessage]", messages)


def _last_reply(state: object, key: str) -> AIMessage:
    for message in reversed(_messages_of(state, key)):
        if isinstance(message, AIMessage):
            return message
    raise ValueError("No AIMessage found in input, so there are no tool calls to run.")


def tools_condition(state: object, messages_key: str = "messages") -> Literal["tools", "__end__"]:
    """A router: to "tools" if the last message has tool calls, otherwise to the end."""
    return "tools" if getattr(_messages_of(state, messages_key)[-1], "tool_calls", None) else "__end__"
