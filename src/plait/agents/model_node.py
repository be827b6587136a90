"""The node that calls the model, through its wrappers."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, RemoveMessage, SystemMessage
from langchain_core.tools import BaseTool

from plait.agents.binding import Bindings
from plait.agents.chains import Answer, Chain, Layer
from plait.agents.history import with_distinct_call_ids, with_every_call_answered, without_a_cut_call
from plait.agents.requests import ExtendedModelResponse, ModelRequest, ModelResponse
from plait.agents.state import ANSWER_MISSING
from plait.agents.structured import (
    AutoStrategy,
    ProviderStrategy,
    ResponseFormat,
    WithoutAnswer,
    answer_tool_names,
    as_strategy,
)
from plait.drivers import both_modes, current_driver
from plait.engine.context import current_task
from plait.engine.task_runtime import runtime_of
from plait.errors import InvalidGraphError, InvalidUpdateError
from plait.reducers import REMOVE_ALL_MESSAGES
from plait.types import Command


class ModelNode:
    """`runnable_tools` is None if a wrapper may run tools that the agent was not given."""

    def __init__(
        self,
        model: Any,
        system_message: SystemMessage | None,
        tools: Sequence[BaseTool | dict[str, Any]],
        runnable_tools: Collection[str] | None,
        response_format: ResponseFormat[Any] | None,
        layers: Sequence[Layer],
        speaker: str | None,
    ) -> None:
        self.model, self.system_message, self.tools = model, system_message, list(tools)
        self.runnable_tools, self.response_format, self.speaker = runnable_tools, response_format, speaker
        self.answer_tools = answer_tool_names(response_format)
        self._bindings = Bindings()
        self._chain = Chain(layers, self._call_model, _settle)

    @both_modes
    async def run(self, state: Any) -> object:
        task = current_task()
        history = state.get("messages", [])
        messages = with_every_call_answered(history)
        repairs: list[Any] = []
        if messages is not history:
            state["messages"] = messages
            at_the_end = all(new is old for new, old in zip(messages, history, strict=False))
            repairs = (
                messages[len(history) :] if at_the_end else [RemoveMessage(REMOVE_ALL_MESSAGES), *messages]
            )
        request: ModelRequest[Any] = ModelRequest(
            model=self.model,
            messages=messages,
            system_message=self.system_message,
            tools=self.tools.copy(),
            response_format=self.response_format,
            state=state,
            runtime=runtime_of(task),
        )
        response, commands = await self._chain(request, task.run.is_async)
        update: dict[str, Any] = {"messages": repairs + _with_unused_ids(response.result, messages)}
        if response.structured_response is not None:
            update["structured_response"] = response.structured_response
        elif state.get("structured_response") is not None and self.response_format:
            update["structured_response"] = None
        if isinstance(response, WithoutAnswer) or state.get(ANSWER_MISSING):
            update[ANSWER_MISSING] = isinstance(response, WithoutAnswer)
        return [Command(update=update), *commands] if commands else update

    async def _call_model(self, request: ModelRequest[Any]) -> Answer:
        tools, settings = request.tools, {"tool_choice": request.tool_choice, **request.model_settings}
        if tools != self.tools:
            self._check_tools(tools)
        strategy = request.response_format and as_strategy(request.response_format)
        if isinstance(strategy, AutoStrategy):
            strategy = strategy.choose(request.model, bool(tools))
        if isinstance(strategy, ProviderStrategy):
            settings |= strategy.to_model_kwargs()
            if tools and any(cls.__name__ == "BaseChatOpenAI" for cls in type(request.model).__mro__):
                settings.setdefault("strict", True)  # OpenAI's client parses only replies to strict tools
        elif strategy:
            if undeclared := answer_tool_names(strategy) - self.answer_tools:
                raise InvalidGraphError(
                    f"Middleware asked for the structured response {min(undeclared)!r}, which wasn't declared "
                    "in the agent's response_format. Give create_agent a union of all the schemas."
                )
            tools, settings["tool_choice"] = [*tools, *(spec.tool for spec in strategy.schema_specs)], "any"
        model, arguments = self._bindings.bind(request.model, tools, settings)
        messages = [request.system_message, *request.messages] if request.system_message else request.messages
        reply = await current_driver().invoke(model, messages, **arguments)
        reply = without_a_cut_call(with_distinct_call_ids(reply))
        if self.speaker:
            reply.name = self.speaker
        return strategy.read(reply, request.messages) if strategy else ModelResponse([reply]), ()

    def _check_tools(self, tools: Sequence[Any]) -> None:
        if self.runnable_tools is not None:
            names = {tool.name for tool in tools if isinstance(tool, BaseTool)}
            if unknown := sorted(names.difference(self.runnable_tools)):
                raise InvalidGraphError(
                    f"Middleware added tools that the agent doesn't know how to execute. Unknown tools: {unknown}. "
                    "Give them to create_agent or to the middleware's `tools`, or run them in wrap_tool_call."
                )


def _with_unused_ids(result: Sequence[Any], history: list[Any]) -> list[Any]:
    """A reply served again from a cache must be added to the history, not replace its first use."""
    used = {message.id for message in history}
    return [
        m.model_copy(update={"id": str(uuid4())}) if getattr(m, "id", None) in used else m for m in result
    ]


def _settle(name: str, result: Any, answers: list[Answer]) -> Answer:
    if len(answers) == 1 and result is answers[0][0]:
        return answers[0]
    own: tuple[Any, ...] = ()
    if isinstance(result, ExtendedModelResponse):
        result, command = result.model_response, result.command
        if command is not None:
            for part in ("goto", "resume", "graph"):
                if getattr(command, part):
                    raise NotImplementedError(
                        f"{name}: Command {part} is not yet supported in a model wrapper. To jump, update 'jump_to'."
                    )
            own = (command,)
    if isinstance(result, AIMessage):
        result = ModelResponse([result])
    if not isinstance(result, ModelResponse):
        raise InvalidUpdateError(
            f"{name} returned {result!r:.80}. It must return a ModelResponse or an AIMessage, "
            "such as its handler's result."
        )
    # Inner layers' updates belong to the attempt that was chosen, or else to the last one.
    chosen = (
        inner
        for response, inner in answers
        if response.result[:1] and result.result[:1] and response.result[0] is result.result[0]
    )
    return result, next(chosen, answers[-1][1] if answers else ()) + own
