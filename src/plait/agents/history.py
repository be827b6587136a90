"""Questions about a conversation's tool calls."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.messages.tool import invalid_tool_call

from plait.engine.context import CURRENT

_CANCELLED = "This tool call was cancelled before its result was recorded. It may or may not have run."
_GARBLED = (
    "This tool call was not run: its arguments were malformed or truncated. Send it again as valid JSON."
)


def last_exchange(messages: Sequence[Any]) -> tuple[AIMessage | None, dict[str | None, ToolMessage]]:
    """The last AI message, and the results that have come after it, by call id."""
    results: dict[str | None, ToolMessage] = {}
    for message in reversed(messages):
        if message.type == "tool":
            results[message.tool_call_id] = message
        elif message.type in ("ai", "AIMessageChunk"):
            return message, results
    return None, results


def is_stuck(messages: Sequence[Any], has_failed: Callable[[Any], Any], limit: int) -> bool:
    """Whether the last `limit` replies have all failed.

    The run's input starts the count again. A resumed run no longer knows its input, so there any
    human message does; and as a hook may add one before every call, five times the limit is stuck too.
    """
    given = task.run.input_writes if (task := CURRENT.get()) else ()
    inputs = {
        message.id for name, value in given if name == "messages" and type(value) is list for message in value
    }
    in_a_row, this_turn, same_turn = 0, 0, True
    for message in reversed(messages):
        same_turn = same_turn and (message.id not in inputs if inputs else message.type != "human")
        if message.type == "ai":
            if not has_failed(message):
                break
            in_a_row, this_turn = in_a_row + 1, this_turn + same_turn
    return this_turn >= limit or in_a_row >= 5 * limit


def without_a_cut_call(reply: AIMessage) -> AIMessage:
    """A reply that ran out of tokens may end in a call that parses and yet is incomplete: 10 for 1000."""
    details = reply.response_metadata
    if not reply.tool_calls or reply.invalid_tool_calls or not details:
        return reply
    reason = details.get("stop_reason") or details.get("finish_reason") or details.get("stopReason")
    if str(reason).lower() not in ("max_tokens", "length"):
        return reply
    *whole, cut = reply.tool_calls
    error = "Cut off by the token limit."
    invalid = invalid_tool_call(name=cut["name"], args=json.dumps(cut["args"]), id=cut["id"], error=error)
    return reply.model_copy(update={"tool_calls": whole, "invalid_tool_calls": [invalid]})


def with_distinct_call_ids(reply: AIMessage) -> AIMessage:
    """A result finds its call by id, but langchain-core lets a model repeat one."""
    ids = [call["id"] for call in reply.tool_calls]
    if len(set(ids)) == len(ids):
        return reply
    calls = [
        {**call, "id": f"call_{uuid4().hex}"} if call["id"] in ids[:place] else call
        for place, call in enumerate(reply.tool_calls)
    ]
    return reply.model_copy(update={"tool_calls": calls})


def with_every_call_answered(messages: list[Any]) -> list[Any]:
    """Providers reject a tool call that has no result. Returns `messages` itself if there is none."""
    open_calls: dict[str, tuple[int, Any]] = {}
    unanswered: list[tuple[int, Any]] = []
    for index, message in enumerate(messages):
        kind = message.type
        if kind == "tool":
            open_calls.pop(message.tool_call_id, None)
        elif kind == "ai" and (message.tool_calls or message.invalid_tool_calls):
            for call in message.tool_calls + message.invalid_tool_calls:
                if call["id"] in open_calls:  # some providers use an id again in a later reply
                    unanswered.append(open_calls[call["id"]])
                if call["id"] is not None:
                    open_calls[call["id"]] = index, call
    if not open_calls and not unanswered:
        return messages
    repaired = list(messages)
    for index, call in sorted([*unanswered, *open_calls.values()], key=lambda item: -item[0]):
        place = index + 1
        while place < len(repaired) and repaired[place].type == "tool":
            place += 1
        content = _GARBLED if call in messages[index].invalid_tool_calls else _CANCELLED
        repaired.insert(
            place, ToolMessage(content, tool_call_id=call["id"], name=call["name"], status="error")
        )
    return repaired
