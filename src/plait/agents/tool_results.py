"""Checking what a tool returned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage, convert_to_messages

from plait.agents.models.content import as_valid_result
from plait.engine.apply import without_clashes
from plait.engine.fields import Rejected
from plait.engine.layout import Layout
from plait.engine.outcomes import Done, Write
from plait.reducers import REMOVE_ALL_MESSAGES
from plait.types import Command

ResultPart: TypeAlias = ToolMessage | Command[str]


def checked_result(result: object, call: ToolCall, messages_key: str) -> ResultPart | list[ResultPart]:
    """A tool's commands must answer its call, or the provider will reject the conversation."""
    parts: list[ResultPart] = []
    messages: list[BaseMessage] = []
    needs_answer = True
    for part in result if isinstance(result, list) else [result]:
        if isinstance(part, ToolMessage):
            part = as_valid_result(part)
            messages.append(part)
        elif not isinstance(part, Command):
            raise TypeError(f"Tool {call['name']} returned unexpected type: {type(part)}")
        elif isinstance(part.update, dict | list):
            part, written = _with_whole_messages(part, messages_key)
            messages += written
            if part.graph is not None or any(message.id == REMOVE_ALL_MESSAGES for message in written):
                needs_answer = False
        else:
            needs_answer = False
        parts.append(part)

    answers = [each for each in messages if isinstance(each, ToolMessage) and each.tool_call_id == call["id"]]
    for answer in answers:
        answer.name = answer.name or call["name"]
    if len(answers) != 1 and (isinstance(result, list) or (needs_answer and not answers)):
        raise ValueError(
            f"Tool {call['name']!r} returned {len(answers)} messages bound to tool_call_id {call['id']!r}. "
            "Expected to have a matching ToolMessage, exactly one: "
            f'Command(update={{"{messages_key}": [ToolMessage("...", tool_call_id=runtime.tool_call_id)]}})'
        )
    return parts if isinstance(result, list) else parts[0]


def _with_whole_messages(command: Command[str], key: str) -> tuple[Command[str], list[BaseMessage]]:
    update = command.update
    given = update.get(key, []) if isinstance(update, dict) else update
    written = convert_to_messages(given if isinstance(given, list) else [given])
    if written:
        command = replace(command, update={**update, key: written} if isinstance(update, dict) else written)
    return command, written


def refuse_clashes(
    layout: Layout, calls: Sequence[ToolCall], results: Sequence[Sequence[ResultPart]]
) -> None:
    """The calls ran in parallel, so they obey the rule for parallel nodes."""
    updates = []
    for call, parts in zip(calls, results, strict=True):
        writes: list[Write] = []
        for part in parts:
            if isinstance(part, Command) and part.graph is None and isinstance(part.update, dict):
                writes += [write for write in part.update.items() if write[0] in layout.fields]
        updates.append(Done(call["name"], writes))
    try:
        without_clashes(layout, updates)
    except Rejected as clash:
        raise clash.error from None
