"""What a subgraph takes to its parent when one of its tasks hands off.

The commands say what the parent gets, and the subgraph's earlier steps are not in them unless their
author put them there. But no command can know of the work that ran beside it. So the updates of that
step's other tasks go along too, and a tool's result is placed behind its call wherever a command
carries that call. A result whose call stays behind stays with it, since no model would accept it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeGuard

from plait.engine.context import RunContext
from plait.engine.outcomes import Done, Outcome, ToParent, Write
from plait.engine.results import as_list
from plait.reducers import is_message
from plait.types import Command, Send

if TYPE_CHECKING:
    from langchain_core.messages import ToolMessage


def commands_for_parent(run: RunContext, outcomes: Sequence[Outcome]) -> list[Command[str]]:
    commands = [command for each in outcomes if isinstance(each, ToParent) for command in each.commands]
    if run.parent is None:
        return commands
    parent_values, parent_layout = run.parent.position.values, run.parent.run.layout
    beside = [write for each in outcomes if isinstance(each, Done | ToParent) for write in each.writes]

    passed: list[Write] = []
    for name, value in beside:
        if name not in run.layout.outputs:
            continue
        if isinstance(value, list) and any(map(_is_tool_result, value)):
            for result in filter(_is_tool_result, value):
                commands = [_with_result(command, name, result) for command in commands]
            value = [item for item in value if _belongs_with(item, parent_values.get(name))]
            if not value:
                continue
        if name in parent_layout.fields:
            passed.append((name, value))
    return commands + [
        Command(graph=Command.PARENT, update=parent_layout.update_of([write])) for write in passed
    ]


def _is_tool_result(item: object) -> TypeGuard[ToolMessage]:
    return is_message(item) and hasattr(item, "tool_call_id")


def _place_for(result: ToolMessage, messages: object) -> int | None:
    """Behind the result's call and the other results of that reply. None if there is no open call for it."""
    if not isinstance(messages, list):
        return None
    place = len(messages)
    for index in reversed(range(len(messages))):
        message = messages[index]
        if _is_tool_result(message):
            if message.tool_call_id == result.tool_call_id:
                return None
        elif any(call["id"] == result.tool_call_id for call in getattr(message, "tool_calls", ())):
            return place
        elif not (isinstance(message, dict) and "tool_call_id" in message):
            place = index
    return None


def _belongs_with(item: object, messages: object) -> bool:
    return not _is_tool_result(item) or _place_for(item, messages) is not None


def _with_result(command: Command[str], name: str, result: ToolMessage) -> Command[str]:
    def completed(state: object) -> object:
        if isinstance(state, dict) and (place := _place_for(result, state.get(name))) is not None:
            return {**state, name: [*state[name][:place], result, *state[name][place:]]}
        return state

    goto = [
        replace(to, arg=completed(to.arg)) if isinstance(to, Send) else to for to in as_list(command.goto)
    ]
    return replace(command, update=completed(command.update), goto=goto)
