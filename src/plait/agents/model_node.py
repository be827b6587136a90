"""The node that calls the model, through its wrappers.

A request goes inwards through the wrappers, and `_call_model` sends what arrives. What comes out
with the response is a `_ModelAttempt`. It remembers which tools the model was really shown, so that a
call to one that some wrapper took away can be refused, however far in that wrapper was.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from copy import deepcopy
from typing import Final, NamedTuple, cast

from langchain_core.exceptions import ModelRefusalError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
)
from langchain_core.tools import BaseTool

from plait.agents.chains import Chain, Layer
from plait.agents.history import with_a_new_reply, with_every_call_answered
from plait.agents.models import Ending, ModelCall, ask, classify, resolved
from plait.agents.models.binding import Bindings, ToolSpec
from plait.agents.models.endings import with_runnable_calls
from plait.agents.models.facts import facts_of
from plait.agents.models.options import names_in, tool_names
from plait.agents.models.requests import bound_tools, whole_messages
from plait.agents.notes import ANSWER_MISSING, NOTES, Notes
from plait.agents.originals import Originals, watcher
from plait.agents.requests import ExtendedModelResponse, ModelRequest, ModelResponse, PermittingResponse
from plait.agents.state import AgentState
from plait.agents.structured import (
    AutoStrategy,
    ProviderStrategy,
    ResponseFormat,
    StructuredOutputValidationError,
    ToolStrategy,
    answer_tool_names,
    as_strategy,
)
from plait.drivers import both_modes
from plait.engine.context import CURRENT, current_task
from plait.engine.outcomes import Values
from plait.engine.task_runtime import runtime_of
from plait.errors import InvalidGraphError, InvalidUpdateError
from plait.reducers import REMOVE_ALL_MESSAGES
from plait.types import Command

_NO_NAMES: Final[frozenset[str]] = frozenset()


class _ModelAttempt(NamedTuple):
    result: ModelResponse[object]
    commands: tuple[Command[str], ...] = ()  # of the layers so far, innermost first
    offered: Sequence[ToolSpec] = ()
    strays: frozenset[str] = _NO_NAMES  # tools that the reply calls though they were not offered
    withheld: frozenset[str] = _NO_NAMES  # the strays that a layer further out had in its request
    answer_tools: frozenset[str] = _NO_NAMES
    lacks_answer: bool = False  # it was offered the answer tools, and called no tool at all
    was_forced: bool = False


class ModelNode:
    """`runnable_tools` is None if a wrapper may run tools that the agent was not given."""

    def __init__(
        self,
        model: BaseChatModel,
        system_message: SystemMessage | None,
        tools: Sequence[ToolSpec],
        runnable_tools: Collection[str] | None,
        response_format: ResponseFormat[object] | None,
        layers: Sequence[Layer],
        speaker: str | None,
    ) -> None:
        self.model, self.system_message, self.tools = model, system_message, list(tools)
        self.runnable_tools, self.response_format, self.speaker = runnable_tools, response_format, speaker
        self.answer_tools = answer_tool_names(response_format)
        self.leaves_notes = bool(layers or self.answer_tools)
        self._bindings = Bindings()
        self._wrappers = [layer.name for layer in layers]
        self._chain = Chain(layers, self._call_model, _check_layer)

    @both_modes
    async def run(self, state: Values) -> object:
        task = current_task()
        history = cast("list[AnyMessage]", state.get("messages", []))
        messages = with_every_call_answered(history)
        repairs: list[BaseMessage] = []
        if messages is not history:
            state["messages"] = messages
            repairs = _as_update(history, messages)
        request: ModelRequest[object] = ModelRequest(
            model=self.model,
            messages=messages,
            system_message=self._own_system_message(),
            tools=self.tools.copy(),
            response_format=self.response_format,
            state=cast("AgentState[object]", state),
            runtime=runtime_of(task),
        )
        originals = Originals(task, self._wrappers) if self._wrappers and task.run.cursor else None
        attempt = await self._chain(request, task.run.is_async)

        response = attempt.result
        if originals:
            originals.end(response.result)
        update: Values = {"messages": repairs + with_a_new_reply(response.result, messages)}
        if response.structured_response is not None:
            update["structured_response"] = response.structured_response
        elif state.get("structured_response") is not None and (self.response_format or attempt.answer_tools):
            update["structured_response"] = None
        if self.leaves_notes:
            if attempt.lacks_answer or state.get(ANSWER_MISSING):
                update[ANSWER_MISSING] = attempt.lacks_answer
            if (notes := self._notes_on(attempt)) != state.get(NOTES, {}):
                update[NOTES] = notes
        return [Command(update=update), *attempt.commands] if attempt.commands else update

    def _own_system_message(self) -> SystemMessage | None:
        """A wrapper may add one user's details to it in place, and the next user must not get them."""
        if self.system_message is None or not self._wrappers:
            return self.system_message
        return self.system_message.model_copy(update={"content": deepcopy(self.system_message.content)})

    def _notes_on(self, attempt: _ModelAttempt) -> Notes:
        notes = Notes()
        if attempt.strays:
            notes["offered"] = tool_names(attempt.offered)
            # A wrapper may have edited its request in place, so the agent's own list is asked too.
            notes["withheld"] = sorted(attempt.withheld | attempt.strays.intersection(tool_names(self.tools)))
        if not attempt.answer_tools <= self.answer_tools:
            notes["answer_tools"] = sorted(attempt.answer_tools)
        if attempt.lacks_answer and not attempt.was_forced:
            notes["unforced"] = True
        return notes

    async def _call_model(self, request: ModelRequest[object]) -> _ModelAttempt:
        if request.tools != self.tools:
            self._check_tools(request.tools)
        system = [request.system_message] if request.system_message else []
        call = ModelCall(
            resolved(request.model),
            whole_messages([*system, *request.messages]),
            request.tools,
            {"tool_choice": request.tool_choice, **request.model_settings},
        )
        strategy = as_strategy(request.response_format)
        if isinstance(strategy, AutoStrategy):
            strategy = strategy.choose(call.model, bool(call.tools))
        if isinstance(strategy, ToolStrategy):
            return await self._ask_by_tool(call, strategy)
        if isinstance(strategy, ProviderStrategy):
            return await self._ask_by_provider(call, strategy)
        return _attempt(call, ModelResponse([await self._ask(call)]))

    async def _ask(self, call: ModelCall) -> AIMessage:
        task, originals = CURRENT.get(), watcher()
        if originals:
            originals.reached()
        reply = task.substitute.reply() if task and task.substitute else await ask(call, self._bindings)
        if originals:
            originals.gave(reply)
        if self.speaker:
            reply.name = self.speaker
        return reply

    async def _ask_by_provider(self, call: ModelCall, strategy: ProviderStrategy[object]) -> _ModelAttempt:
        try:
            reply = await self._ask(call._replace(settings={**call.settings, **strategy.to_model_kwargs()}))
        except ModelRefusalError as refusal:
            if not isinstance(refusal.raw_message, AIMessage):
                raise
            name = strategy.schema_spec.name
            raise StructuredOutputValidationError(name, refusal, refusal.raw_message) from refusal
        if reply.tool_calls or reply.invalid_tool_calls or classify(reply) is Ending.PAUSED:
            return _attempt(call, ModelResponse([reply]))
        return _attempt(call, ModelResponse([reply], strategy.read(reply)))

    async def _ask_by_tool(self, call: ModelCall, strategy: ToolStrategy[object]) -> _ModelAttempt:
        names, history = answer_tool_names(strategy), call.messages
        if not names <= self.answer_tools and (clash := names.intersection(tool_names(self.tools))):
            raise InvalidGraphError(
                f"A tool and the response_format are both named {min(clash)!r}. Rename one."
            )
        choice = call.settings["tool_choice"] or "any"
        call = call._replace(
            tools=[*call.tools, *(spec.tool for spec in strategy.schema_specs)],
            settings={**call.settings, "tool_choice": choice},
        )
        last = history[-1] if history else None
        if isinstance(last, AIMessage) and classify(last) is not Ending.PAUSED:
            reminder = HumanMessage(f"Give your answer by calling {' or '.join(sorted(names))}.")
            call = call._replace(messages=[*call.messages, reminder])

        reply = await self._ask(call)
        results, answer = strategy.read(reply, history)
        attempt = _attempt(call, ModelResponse([reply, *results], answer))._replace(answer_tools=names)
        if reply.tool_calls:
            return attempt
        was_forced = choice != "auto" and facts_of(call.model, call.tools, call.settings).takes_forced_tool
        return attempt._replace(lacks_answer=True, was_forced=was_forced)

    def _check_tools(self, tools: Sequence[ToolSpec]) -> None:
        if self.runnable_tools is not None:
            names = {tool.name for tool in tools if isinstance(tool, BaseTool)}
            if unknown := sorted(names.difference(self.runnable_tools)):
                raise InvalidGraphError(
                    f"Middleware added tools that the agent doesn't know how to execute. Unknown tools: {unknown}. "
                    "Give them to create_agent or to the middleware's `tools`, or run them in wrap_tool_call."
                )


def _as_update(history: list[AnyMessage], repaired: list[AnyMessage]) -> list[BaseMessage]:
    if all(new is old for new, old in zip(repaired, history, strict=False)):
        return list(repaired[len(history) :])
    return [RemoveMessage(REMOVE_ALL_MESSAGES), *repaired]  # the only way to insert a message


def _attempt(call: ModelCall, response: ModelResponse[object]) -> _ModelAttempt:
    offered = bound_tools(call)
    strays: set[str] = set()
    for message in response.result:
        if isinstance(message, AIMessage) and message.tool_calls:
            strays.update([each["name"] for each in message.tool_calls])
    if strays:
        strays.difference_update(tool_names(offered))
    if strays:  # some providers let a system message declare tools
        declared = [each.content for each in call.messages if each.type == "system"]
        strays.difference_update(names_in(declared))
    return _ModelAttempt(response, (), offered, frozenset(strays))


def _check_layer(
    name: str, request: ModelRequest[object], result: object, attempts: list[_ModelAttempt]
) -> _ModelAttempt:
    if len(attempts) == 1 and result is attempts[0].result and not attempts[0].strays:
        return attempts[0]
    response, own_commands = _as_response(name, result)
    if not attempts:
        # The wrapper stood in for the model, so its reply gets the same care.
        messages = [
            with_runnable_calls(each, classify(each)) if isinstance(each, AIMessage) else each
            for each in response.result
        ]
        call = ModelCall(request.model, whole_messages(request.messages), request.tools)
        attempt = _attempt(call, ModelResponse(messages, response.structured_response))
        names = answer_tool_names(as_strategy(request.response_format))
        return attempt._replace(commands=own_commands, strays=attempt.strays - names, answer_tools=names)

    chosen = _source_of(response, attempts)
    if chosen is None:
        strays = _NO_NAMES.union(*(attempt.strays for attempt in attempts))
        withheld = _NO_NAMES.union(*(attempt.withheld for attempt in attempts))
        chosen = attempts[-1]._replace(strays=strays, withheld=withheld, lacks_answer=False)
    if isinstance(response, PermittingResponse):
        chosen = chosen._replace(strays=chosen.strays - (response.permitted - chosen.withheld))
    if chosen.strays:
        chosen = chosen._replace(
            withheld=chosen.withheld | chosen.strays.intersection(tool_names(request.tools))
        )
    return chosen._replace(
        result=response,
        commands=chosen.commands + own_commands,
        lacks_answer=chosen.lacks_answer and response.structured_response is None,
    )


def _source_of(response: ModelResponse[object], attempts: list[_ModelAttempt]) -> _ModelAttempt | None:
    """The attempt whose reply the wrapper chose. It may have edited a copy, which keeps the id."""
    replies = [(attempt, attempt.result.result[0]) for attempt in attempts if attempt.result.result]
    for attempt, reply in replies:
        if any(message is reply for message in response.result):
            return attempt
    ids = {getattr(message, "id", None) for message in response.result} - {None}
    return next((attempt for attempt, reply in reversed(replies) if getattr(reply, "id", None) in ids), None)


def _as_response(name: str, result: object) -> tuple[ModelResponse[object], tuple[Command[str], ...]]:
    commands: tuple[Command[str], ...] = ()
    if isinstance(result, ExtendedModelResponse):
        if result.command is not None:
            for part in ("goto", "resume", "graph"):
                if getattr(result.command, part):
                    raise NotImplementedError(
                        f"{name}: Command {part} is not yet supported in a model wrapper. To jump, update 'jump_to'."
                    )
            commands = (result.command,)
        result = result.model_response
    if isinstance(result, AIMessage):
        return ModelResponse([result]), commands
    if not isinstance(result, ModelResponse):
        raise InvalidUpdateError(
            f"{name} returned {result!r:.80}. It must return a ModelResponse or an AIMessage, "
            "such as its handler's result."
        )
    return result, commands
