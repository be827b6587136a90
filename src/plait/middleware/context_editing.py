"""Clearing old tool results from what the model is sent."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolMessage
from langchain_core.messages.utils import count_tokens_approximately

from plait.agents.hooks import AgentMiddleware, StateT
from plait.agents.requests import ModelCallResult, ModelRequest
from plait.agents.state import ResponseT
from plait.drivers import both_modes, current_driver
from plait.middleware._handlers import ModelHandler
from plait.middleware._options import check_at_least, check_choice, tool_names
from plait.types import ContextT

__all__ = ["ClearToolUsesEdit", "ContextEdit", "ContextEditingMiddleware"]

_Counter: TypeAlias = Callable[[Sequence[BaseMessage]], int]


class ContextEdit(Protocol):
    def apply(self, messages: list[AnyMessage], *, count_tokens: _Counter) -> None:
        """Change `messages`, which is a copy, in place."""


@dataclass
class ClearToolUsesEdit:
    """Above `trigger` tokens, replaces tool results by `placeholder`, oldest first, except the last `keep`.

    With `clear_at_least`, it stops once that many tokens are saved.
    """

    trigger: int = 100_000
    clear_at_least: int = 0
    keep: int = 3
    clear_tool_inputs: bool = False
    exclude_tools: Sequence[str] = ()
    placeholder: str = "[cleared]"

    def __post_init__(self) -> None:
        check_at_least(0, trigger=self.trigger, clear_at_least=self.clear_at_least, keep=self.keep)
        excluded = self.exclude_tools
        self.exclude_tools = [excluded] if isinstance(excluded, str) else tool_names(excluded)

    def apply(self, messages: list[AnyMessage], *, count_tokens: _Counter) -> None:
        """Clear results in `messages`, which is a copy, in place."""
        if (before := count_tokens(messages)) <= self.trigger:
            return
        clearable = sum(isinstance(message, ToolMessage) for message in messages) - self.keep
        callers: dict[str | None, tuple[int, str]] = {}
        for place, message in enumerate(messages):
            if isinstance(message, AIMessage):
                callers = {call["id"]: (place, call["name"]) for call in message.tool_calls}
            if not isinstance(message, ToolMessage):
                continue
            if clearable <= 0:
                return
            clearable -= 1
            caller, name = callers.get(message.tool_call_id, (None, None))
            if (
                caller is None
                or (message.name or name) in self.exclude_tools
                or _note(message).get("cleared")
            ):
                continue
            note = {"cleared": True, "strategy": "clear_tool_uses"}
            messages[place] = _edited(message, note, content=self.placeholder, artifact=None)
            if self.clear_tool_inputs:
                messages[caller] = _without_arguments(messages[caller], message.tool_call_id)
            if self.clear_at_least and before - count_tokens(messages) >= self.clear_at_least:
                return


def _note(message: BaseMessage) -> dict[str, Any]:
    return message.response_metadata.get("context_editing") or {}


def _edited(message: Any, note: dict[str, Any], **fields: Any) -> Any:
    metadata = {**message.response_metadata, "context_editing": _note(message) | note}
    return message.model_copy(update={**fields, "response_metadata": metadata})


def _without_arguments(reply: Any, call_id: str) -> Any:
    calls = [{**call, "args": {}} if call["id"] == call_id else call for call in reply.tool_calls]
    cleared = [*_note(reply).get("cleared_tool_inputs", ()), call_id]
    return _edited(reply, {"cleared_tool_inputs": cleared}, tool_calls=calls)


class ContextEditingMiddleware(AgentMiddleware[StateT, ContextT, ResponseT]):
    """Applies `edits` to each request. The thread keeps its full history.

    Tokens are counted by `token_counter` if there is one, and otherwise approximately or by the model.
    """

    def __init__(
        self,
        *,
        edits: Iterable[ContextEdit] | None = None,
        token_count_method: Literal["approximate", "model"] = "approximate",
        token_counter: _Counter | None = None,
    ) -> None:
        check_choice("token_count_method", token_count_method, "approximate", "model")
        self.edits: list[ContextEdit] = list(edits or [ClearToolUsesEdit()])
        self.token_count_method, self.token_counter = token_count_method, token_counter

    @both_modes
    async def awrap_model_call(
        self, request: ModelRequest[ContextT], handler: ModelHandler
    ) -> ModelCallResult[ResponseT]:
        may_block = self.token_counter or self.token_count_method == "model"
        messages = await current_driver().call(self._edit, request) if may_block else self._edit(request)
        return await handler(request.override(messages=messages))

    def _edit(self, request: ModelRequest[ContextT]) -> list[AnyMessage]:
        def count_by_model(messages: Sequence[BaseMessage]) -> int:
            system = [request.system_message] if request.system_message else []
            return request.model.get_num_tokens_from_messages([*system, *messages], request.tools)

        by_method = count_by_model if self.token_count_method == "model" else count_tokens_approximately
        # Only the built-in edit is known to leave the message objects alone.
        shallow = all(type(edit) is ClearToolUsesEdit for edit in self.edits)
        messages = list(request.messages) if shallow else deepcopy(request.messages)
        for edit in self.edits:
            edit.apply(messages, count_tokens=self.token_counter or by_method)
        return messages
