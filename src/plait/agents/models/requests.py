"""The one function that makes a request acceptable to its provider."""

from __future__ import annotations

from collections.abc import Sequence
from types import MappingProxyType
from typing import NamedTuple, cast

from langchain_core.messages import (
    AnyMessage,
    BaseMessage,
    BaseMessageChunk,
    MessageLikeRepresentation,
    convert_to_messages,
    message_chunk_to_message,
)
from langchain_core.runnables import RunnableBinding, RunnableConfig
from pydantic import BaseModel

from plait.agents.models.binding import ChatModel, Settings, ToolSpec
from plait.agents.models.configurable import resolved
from plait.agents.models.content import with_valid_content, without_broken_server_calls
from plait.agents.models.facts import Facts, facts_of
from plait.agents.models.options import acceptable_settings
from plait.agents.models.pairing import paired
from plait.agents.models.sendable import is_sendable
from plait.agents.models.thinking import (
    turn_lacks_its_thinking,
    without_bound_thinking,
    without_stale_thinking,
    without_thinking,
)
from plait.agents.models.turns import with_system_first, with_user_turns


class ModelCall(NamedTuple):
    model: ChatModel
    messages: Sequence[AnyMessage]  # the system message included
    tools: Sequence[ToolSpec] = ()
    settings: Settings = MappingProxyType({})  # such as `tool_choice` and `response_format`
    config: RunnableConfig | None = None


def make_acceptable(call: ModelCall, facts: Facts) -> ModelCall:
    """The call as it is to be sent. Nothing that it was given is changed."""
    model, messages, tools, settings, config = call
    if not is_sendable(messages, facts):
        messages = paired(messages, facts.longest_call_id)
        if facts.needs_content:
            messages = without_broken_server_calls(messages)
        messages = with_valid_content(messages, facts)
    if facts.system_first:
        messages = with_system_first(messages, facts)
    if facts.needs_content:
        messages = with_user_turns(messages, facts)

    # Thinking comes last, because it depends on every byte before it.
    if facts.binds_thinking:
        messages = without_stale_thinking(messages, bound_tools(call))
    elif facts.refuses_thinking:
        messages = list(map(without_thinking, messages))
    elif facts.needs_content:
        messages = without_bound_thinking(messages)
    if facts.thinking_opens_turn and turn_lacks_its_thinking(messages):
        model = _not_thinking(model)
        settings = {name: value for name, value in settings.items() if name != "thinking"}
        messages = list(map(without_thinking, messages))
    return ModelCall(model, messages, tools, acceptable_settings(model, tools, settings, facts), config)


def whole_messages(messages: Sequence[MessageLikeRepresentation]) -> Sequence[AnyMessage]:
    """Hooks and prompts may give dicts, tuples or chunks, as a model takes those too."""
    for kind in set(map(type, messages)):
        if not issubclass(kind, BaseMessage) or issubclass(kind, BaseMessageChunk):
            messages = list(map(message_chunk_to_message, convert_to_messages(messages)))
            break
    return cast("Sequence[AnyMessage]", messages)


def acceptable_messages(model: ChatModel, messages: Sequence[MessageLikeRepresentation]) -> list[AnyMessage]:
    """For a model that is called through something else, such as `with_structured_output`."""
    model = resolved(model)
    return list(make_acceptable(ModelCall(model, whole_messages(messages)), facts_of(model)).messages)


def bound_tools(call: ModelCall) -> Sequence[ToolSpec]:
    """The call's tools, or else those that its model came with."""
    if not call.tools and isinstance(call.model, RunnableBinding):
        return [tool for tool in call.model.kwargs.get("tools", ()) if isinstance(tool, dict)]
    return call.tools


def _not_thinking(model: ChatModel) -> ChatModel:
    if isinstance(model, RunnableBinding):
        kwargs = {name: value for name, value in model.kwargs.items() if name != "thinking"}
        return model.model_copy(update={"bound": _not_thinking(model.bound), "kwargs": kwargs})
    if isinstance(model, BaseModel) and "thinking" in type(model).model_fields:
        return model.model_copy(update={"thinking": None})
    return model
