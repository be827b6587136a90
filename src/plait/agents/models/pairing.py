"""Every call has exactly one result, straight after its reply, and every result has its call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Final

from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    HumanMessage,
    InvalidToolCall,
    ToolCall,
    ToolMessage,
)

from plait.agents.models.call_blocks import call_id_of, with_blocks_in_step, with_call_ids

_CANCELLED: Final = "This tool call was cancelled before its result was recorded. It may or may not have run."
_GARBLED: Final = (
    "This tool call was not run: its arguments were malformed or truncated. Send it again as valid JSON."
)


def missing_result(reply: AIMessage, call: ToolCall | InvalidToolCall) -> ToolMessage:
    content = _GARBLED if call in reply.invalid_tool_calls else _CANCELLED
    return ToolMessage(content, tool_call_id=call["id"], name=call["name"], status="error")


@dataclass(slots=True)
class _Exchange:
    reply: AIMessage
    results: dict[str | None, ToolMessage] = field(default_factory=dict)
    answered_in_blocks: set[str | None] = field(default_factory=set)  # by a user message, as Anthropic has it


def paired(messages: Sequence[AnyMessage], longest_id: int | None) -> Sequence[AnyMessage]:
    """A result is moved up to its call, or left out if that is gone. Of two for one call, the later counts."""
    items: list[AnyMessage | _Exchange] = []
    callers: dict[str | None, _Exchange] = {}  # some providers use an id again, so this has the latest
    for message in messages:
        if isinstance(message, AIMessage):
            exchange = _Exchange(message)
            items.append(exchange)
            callers.update(dict.fromkeys(_call_ids(message), exchange))
        elif isinstance(message, ToolMessage):
            if message.tool_call_id in callers:
                callers[message.tool_call_id].results[message.tool_call_id] = message
        else:
            items.append(message)
            for block in message.content if isinstance(message.content, list) else ():
                if isinstance(block, dict) and (caller := callers.get(block.get("tool_use_id", ""))):
                    caller.answered_in_blocks.add(block.get("tool_use_id"))

    sent: list[AnyMessage] = []
    used_ids: set[str | None] = set()
    for item in items:
        if isinstance(item, _Exchange):
            sent += _completed(item, used_ids, longest_id)
        else:
            sent.append(item)
    if all(message.type == "system" for message in sent):  # a trim has left nothing but results to reply to
        sent += [_as_users_words(message) for message in messages if isinstance(message, ToolMessage)]
    return sent


def _as_users_words(result: ToolMessage) -> HumanMessage:
    return HumanMessage(f"Result of the tool {result.name or result.tool_call_id}:\n{result.text}")


def _call_ids(reply: AIMessage) -> list[str | None]:
    ids = [call["id"] for call in reply.tool_calls] + [call["id"] for call in reply.invalid_tool_calls]
    if isinstance(reply.content, list):
        ids += filter(None, map(call_id_of, reply.content))
    return ids


def _completed(exchange: _Exchange, used_ids: set[str | None], longest_id: int | None) -> list[AnyMessage]:
    original, results = exchange.reply, exchange.results
    reply = _with_sendable_calls(original)
    answers: list[ToolMessage] = []
    ids: list[str | None] = []
    for call in reply.tool_calls:
        call_id = call["id"]
        if call_id not in exchange.answered_in_blocks:
            is_refused = longest_id is not None and (
                not call_id or call_id in used_ids or len(call_id) > longest_id
            )
            if call_id is None or call_id in ids or is_refused:
                call_id = "call_" + sha256(f"{call_id} {len(used_ids)}".encode()).hexdigest()[:24]
            result = results.pop(call["id"], None) or _stand_in(original, call)
            if result.tool_call_id != call_id:
                result = result.model_copy(update={"tool_call_id": call_id})
            answers.append(result)
        ids.append(call_id)
        used_ids.add(call_id)

    if ids != [call["id"] for call in reply.tool_calls]:
        reply = with_call_ids(reply, ids)
    if isinstance(reply.content, str):
        return [reply, *answers]
    # What is left of the results can answer only a call that exists as a block alone.
    in_blocks = set(map(call_id_of, reply.content))
    answers += [result for call_id, result in results.items() if call_id in in_blocks]
    return [with_blocks_in_step(reply, {*results, *exchange.answered_in_blocks}), *answers]


def _stand_in(reply: AIMessage, call: ToolCall) -> ToolMessage:
    garbled = next((each for each in reply.invalid_tool_calls if each["id"] == call["id"]), None)
    with_an_id: ToolCall = {**call, "id": call["id"] or ""}
    return missing_result(reply, garbled or with_an_id)


def _with_sendable_calls(reply: AIMessage) -> AIMessage:
    """An unparsable call goes with no arguments: clients drop it or send it broken, but keep its result."""
    changes: dict[str, object] = {}
    calls = reply.tool_calls
    if reply.invalid_tool_calls:
        calls = calls + [
            ToolCall(name=call["name"], args={}, id=call["id"], type="tool_call")
            for call in reply.invalid_tool_calls
            if call["id"] is not None and call["name"]
        ]
        changes = {"tool_calls": calls, "invalid_tool_calls": []}

    # Clients fall back on these copies when a hook has removed the last call.
    copies = {"tool_calls"}
    if str(reply.response_metadata.get("model_provider")).startswith("google"):
        copies.add("function_call")  # elsewhere it is the old form of a call, and no copy
    if not calls and not copies.isdisjoint(reply.additional_kwargs):
        kept = {key: item for key, item in reply.additional_kwargs.items() if key not in copies}
        changes["additional_kwargs"] = kept
    return reply.model_copy(update=changes) if changes else reply
