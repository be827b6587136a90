"""Telling quickly that a request needs no repair of its pairs or its content, as most do not."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import cast

from langchain_core.messages import AIMessage, AnyMessage

from plait.agents.models.call_blocks import with_blocks_in_step
from plait.agents.models.content import NOT_IN_A_NAME, pairs_up_among_blocks, with_valid_content
from plait.agents.models.facts import Facts
from plait.histories import Past, Sendable, past_of


def is_sendable(messages: Sequence[AnyMessage], facts: Facts) -> bool:
    """Whether every message says something in a form that the provider takes, and each call has its result.

    Any doubt means False, and the repairs then find out what there is to do.
    """
    history = messages
    if messages and messages[0].type == "system" and not past_of(messages):
        history = messages[1:]  # the agent's prompt is no part of the thread
    if (past := past_of(history)) and (known := _sendable_part(past, facts)).length:
        prompt = messages[: len(messages) - len(history)]
        return _passes([*prompt, *history[known.length :]], set(known.used_ids), facts)
    return _passes(messages, set(), facts)


def _sendable_part(past: Past, facts: Facts) -> Sendable:
    rules = (
        facts.longest_call_id,
        facts.plain_names,
        facts.reads_blocks_of,
        facts.text_only,
        facts.unique_item_ids,
        facts.needs_content,
    )
    known = past.findings.sendable.get(rules, Sendable())
    if known.length < len(past.messages):
        used_ids = set(known.used_ids)
        if _passes(cast("list[AnyMessage]", past.messages[known.length :]), used_ids, facts):
            known = past.findings.sendable[rules] = Sendable(len(past.messages), frozenset(used_ids))
    return known


def _passes(messages: Iterable[AnyMessage], used_ids: set[str | None], facts: Facts) -> bool:
    """`used_ids` are those of the calls and blocks before `messages`, and theirs are added.

    This may walk a whole thread before each model call. So it is one pass that calls next to nothing, and it
    reads each message's `__dict__`, which is twice as quick as the attributes of a Pydantic model.
    """
    longest_id, checks_names = facts.longest_call_id or sys.maxsize, facts.plain_names
    waiting: set[str | None] = set()
    for message in messages:
        fields = message.__dict__
        kind, content = fields["type"], fields["content"]
        is_text = type(content) is str
        if not is_text and not _has_sendable_blocks(message, used_ids, facts):
            return False
        if checks_names and (name := fields.get("name")) and NOT_IN_A_NAME.search(name):
            return False
        if kind == "tool" and fields["tool_call_id"] in waiting:
            waiting.remove(fields["tool_call_id"])
        elif waiting:
            return False
        elif kind == "ai":
            copies = fields["additional_kwargs"]
            if fields["invalid_tool_calls"] or (
                copies and ("tool_calls" in copies or "function_call" in copies)
            ):
                return False
            for call in fields["tool_calls"]:
                if not (call_id := call["id"]) or call_id in used_ids or len(call_id) > longest_id:
                    return False
                waiting.add(call_id)
                used_ids.add(call_id)
            if waiting:
                continue  # its calls are what it says
        elif kind not in ("human", "system"):
            return False
        if is_text and (not content or content.isspace()):
            return False
    return not waiting


def _has_sendable_blocks(message: AnyMessage, used_ids: set[str | None], facts: Facts) -> bool:
    if any(map(pairs_up_among_blocks, message.content)):
        return False
    if isinstance(message, AIMessage):
        if with_blocks_in_step(message, ()) is not message:
            return False
        if facts.unique_item_ids:
            item_ids = {
                block["id"] for block in message.content if isinstance(block, dict) and block.get("id")
            }
            if not used_ids.isdisjoint(item_ids):
                return False
            used_ids |= item_ids.difference([call["id"] for call in message.tool_calls])
    return with_valid_content([message], facts) == [message]
