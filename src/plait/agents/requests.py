"""What wrappers receive and return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, cast

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, SystemMessage, ToolCall

from plait.agents.injection import ToolRuntime
from plait.agents.models.binding import ToolSpec
from plait.agents.state import AgentState, ResponseT
from plait.agents.structured import ResponseFormat
from plait.errors import suggest
from plait.types import Command, ContextT

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.tools import BaseTool

    from plait.engine.runtime import Runtime

ToolChoice: TypeAlias = str | bool | dict[str, Any] | None


class _Request:
    def override(self, **changes: object) -> Self:
        """A copy with some fields changed. The original is left alone, so outer layers can reuse it."""
        if unknown := changes.keys() - vars(self).keys():
            name = min(unknown)
            raise TypeError(f"{type(self).__name__} has no field {name!r}. {suggest(name, vars(self))}")
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **changes)
        return twin

    def __setattr__(self, name: str, value: object) -> None:
        """Outer layers see such a change too, which `override` spares them."""
        vars(self).update(vars(self.override(**{name: value})))


def _system_message(message: SystemMessage | None, prompt: str | None) -> SystemMessage | None:
    if message is not None and prompt is not None:
        raise ValueError("Cannot specify both system_prompt and system_message.")
    return message if prompt is None else SystemMessage(prompt)


@dataclass(init=False)
class ModelRequest(_Request, Generic[ContextT]):
    """One call to the model. `messages` leaves out the system message.

    A wrapper passes on a changed copy, made with `override`. That changes this call only, and not the thread.
    """

    model: BaseChatModel
    messages: list[AnyMessage]
    system_message: SystemMessage | None
    tool_choice: ToolChoice
    tools: list[ToolSpec]
    response_format: ResponseFormat | None
    state: AgentState
    runtime: Runtime[ContextT]
    model_settings: dict[str, Any]

    def __init__(
        self,
        *,
        model: BaseChatModel,
        messages: list[AnyMessage],
        system_message: SystemMessage | None = None,
        system_prompt: str | None = None,
        tool_choice: ToolChoice = None,
        tools: list[ToolSpec] | None = None,
        response_format: ResponseFormat | None = None,
        state: AgentState | None = None,
        runtime: Runtime[ContextT] | None = None,
        model_settings: dict[str, Any] | None = None,
    ) -> None:
        vars(self).update(
            model=model,
            messages=messages,
            system_message=_system_message(system_message, system_prompt),
            tool_choice=tool_choice,
            tools=[] if tools is None else tools,
            response_format=response_format,
            state={"messages": []} if state is None else state,
            runtime=runtime,
            model_settings={} if model_settings is None else model_settings,
        )

    @property
    def system_prompt(self) -> str | None:
        """The text of the system message, if there is one."""
        return None if self.system_message is None else str(self.system_message.text)

    def override(self, **changes: object) -> Self:
        if "system_prompt" in changes:
            message = cast("SystemMessage | None", changes.get("system_message"))
            changes["system_message"] = _system_message(
                message, cast("str | None", changes.pop("system_prompt"))
            )
        return super().override(**changes)


@dataclass
class ModelResponse(Generic[ResponseT]):
    """The model's reply, followed by the tool message that acknowledges a structured response."""

    result: list[BaseMessage]
    structured_response: ResponseT | None = None


@dataclass
class PermittingResponse(ModelResponse[ResponseT]):
    """From a wrapper that left tools out of its request only to keep it short. The model may still call these."""

    permitted: frozenset[str] = frozenset()


@dataclass
class ExtendedModelResponse(Generic[ResponseT]):
    """A response and a state update. Inner layers' updates apply first, so the outermost wins."""

    model_response: ModelResponse[ResponseT]
    command: Command[str] | None = None


ModelCallResult: TypeAlias = ModelResponse[ResponseT] | AIMessage | ExtendedModelResponse[ResponseT]
"""What `wrap_model_call` may return: a response, a bare reply, or a response with a state update."""


@dataclass(init=False)
class ToolCallRequest(_Request):
    """One tool call. `tool` is None if the agent has no tool of that name."""

    tool_call: ToolCall
    tool: BaseTool | None
    state: Any
    runtime: ToolRuntime[Any, Any]

    def __init__(
        self, tool_call: ToolCall, tool: BaseTool | None, state: Any, runtime: ToolRuntime[Any, Any]
    ) -> None:
        vars(self).update(tool_call=tool_call, tool=tool, state=state, runtime=runtime)
