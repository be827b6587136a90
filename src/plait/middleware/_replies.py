"""Looking at a reply, and answering its tool calls in place of the tools."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, TypeAlias

from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from plait.agents.history import last_exchange
from plait.agents.models import Ending, classify
from plait.agents.requests import ModelResponse
from plait.types import Command


def is_usable(response: ModelResponse[Any]) -> bool:
    """False for a reply that is not complete, has garbled tool calls, or does not fit the response format."""
    for message in response.result:
        if isinstance(message, AIMessage):
            if message.invalid_tool_calls or classify(message) is not Ending.COMPLETE:
                return False
        elif isinstance(message, ToolMessage) and message.status == "error":
            return False
    return True


Cleaner: TypeAlias = Callable[[ModelResponse[Any]], ModelResponse[Any]]
_cleaners: ContextVar[tuple[Cleaner, ...]] = ContextVar("plait_reply_cleaners", default=())


@contextmanager
def cleaned_before_keeping(clean: Cleaner) -> Iterator[None]:
    """A layer inside that keeps a reply, as a cache does, must keep it as `clean` leaves it."""
    token = _cleaners.set((clean, *_cleaners.get()))
    try:
        yield
    finally:
        _cleaners.reset(token)


def cleaned_for_keeping(response: ModelResponse[Any]) -> ModelResponse[Any]:
    for clean in _cleaners.get():
        response = clean(response)
    return response


def open_calls(messages: Sequence[Any]) -> list[ToolCall]:
    """The last reply's calls, less those that other middleware has answered."""
    reply, results = last_exchange(messages)
    return [call for call in reply.tool_calls if call["id"] not in results] if reply else []


def answer(call: ToolCall, content: Any, **fields: Any) -> ToolMessage:
    return ToolMessage(content, name=call["name"], tool_call_id=call["id"], **fields)


def failure(call: ToolCall, content: Any) -> ToolMessage:
    return answer(call, content, status="error")


def map_tool_messages(result: Any, change: Callable[[ToolMessage], ToolMessage]) -> Any:
    """A copy of a tool's result with each of its messages changed, inside commands too."""
    if isinstance(result, ToolMessage):
        return change(result)
    if isinstance(result, list):
        return [map_tool_messages(part, change) for part in result]
    if isinstance(result, Command) and isinstance(update := result.update, dict) and "messages" in update:
        return replace(result, update={**update, "messages": map_tool_messages(update["messages"], change)})
    return result
