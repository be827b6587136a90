"""Questions about a conversation's tool calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Final, TypeAlias, cast
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, InvalidToolCall, ToolCall, ToolMessage

from plait.agents.models.pairing import missing_result
from plait.engine.context import CURRENT
from plait.histories import has_none_of, past_of

Results: TypeAlias = dict[str | None, ToolMessage]
"""By the id of their call."""

_RECENT: Final = 50  # messages


def last_exchange(messages: Sequence[AnyMessage]) -> tuple[AIMessage | None, Results]:
    """The last AI message, and the results that have come after it."""
    results: Results = {}
    for message in reversed(messages):
        if message.type == "tool":
            results[message.tool_call_id] = message
        elif message.type in ("ai", "AIMessageChunk"):
            return message, results
    return None, results


def is_stuck(messages: Sequence[AnyMessage], has_failed: Callable[[AIMessage], object], limit: int) -> bool:
    """Whether the last `limit` replies have all failed.

    The run's input starts the count again. A resumed run no longer knows its input, so there any
    human message does; and as a hook may add one before every call, five times the limit is stuck too.
    """
    input_ids = _input_ids()
    in_a_row = in_this_turn = 0
    is_this_turn = True
    for message in reversed(messages):
        if message.id in input_ids or (not input_ids and message.type == "human"):
            is_this_turn = False
        if message.type == "ai":
            if not has_failed(message):
                break
            in_a_row += 1
            if is_this_turn:
                in_this_turn += 1
    return in_this_turn >= limit or in_a_row >= 5 * limit


def _input_ids() -> set[str | None]:
    task = CURRENT.get()
    ids: set[str | None] = set()
    for name, value in task.run.input_writes if task else ():
        if name == "messages" and type(value) is list:
            ids.update(message.id for message in value)
    return ids


def with_every_call_answered(messages: list[AnyMessage]) -> list[AnyMessage]:
    """The thread with a result for each recent call that never got one. Returns `messages` itself if there is none.

    Unlike the repairs to a request, this one is saved: it closes the call, so that no jump can run it later.
    A jump reaches only the last reply. Old calls are left to the request's repair, which spares a walk of the thread.
    """
    open_calls: dict[str, tuple[int, ToolCall | InvalidToolCall]] = {}
    unanswered: list[tuple[int, ToolCall | InvalidToolCall]] = []
    start = _start_of_recent(messages)
    if past := past_of(messages):
        start = max([start, *(known.length for known in past.findings.sendable.values())])
    for index, message in enumerate(messages[start:], start):
        if message.type == "tool":
            open_calls.pop(message.tool_call_id, None)
        elif message.type == "ai" and (message.tool_calls or message.invalid_tool_calls):
            for call in message.tool_calls + message.invalid_tool_calls:
                if call["id"] in open_calls:  # some providers use an id again in a later reply
                    unanswered.append(open_calls[call["id"]])
                if call["id"] is not None:
                    open_calls[call["id"]] = index, call
        elif open_calls and isinstance(message.content, list):
            for block in message.content:  # Anthropic's form of a result
                if isinstance(block, dict):
                    open_calls.pop(block.get("tool_use_id", ""), None)
    if not open_calls and not unanswered:
        return messages

    repaired = list(messages)
    for index, call in sorted([*unanswered, *open_calls.values()], key=lambda item: -item[0]):
        place = index + 1
        while place < len(repaired) and repaired[place].type == "tool":
            place += 1
        repaired.insert(place, missing_result(cast("AIMessage", messages[index]), call))
    return repaired


def _start_of_recent(messages: Sequence[AnyMessage]) -> int:
    """Never after the last reply, however many messages follow that."""
    if len(messages) <= _RECENT:
        return 0
    last_reply = next((place for place in reversed(range(len(messages))) if messages[place].type == "ai"), 0)
    return min(last_reply, len(messages) - _RECENT)


def with_a_new_reply(result: Sequence[BaseMessage], history: Sequence[AnyMessage]) -> list[BaseMessage]:
    """`result`, such that its reply is added to the history. Any other message with a known id is an edit.

    A reply that a cache serves again has the id of its first use, and so have the results that follow it.
    """
    if has_none_of({message.id for message in result if isinstance(message, AIMessage)}, history):
        return list(result)
    used = {message.id for message in history}
    start = None
    for place, message in enumerate(result):
        if isinstance(message, AIMessage):
            if message.id not in used:
                return list(result)
            start = place
    if start is None:
        return list(result)
    renewed = list(result[:start])
    for message in result[start:]:
        if isinstance(message, AIMessage | ToolMessage) and message.id in used:
            message = message.model_copy(update={"id": str(uuid4())})
        renewed.append(message)
    return renewed
