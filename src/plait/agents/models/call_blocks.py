"""Keeping the copies of a tool call in step.

A reply has its calls in `tool_calls`, and often again as content blocks in its provider's format.
Hooks edit the first, and clients send the second. So `tool_calls` is the truth, and blocks follow it.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from typing import Any, Final, TypeAlias

from langchain_core.messages import AIMessage, ToolCall

Block: TypeAlias = dict[str, Any]
Content: TypeAlias = list[str | Block]

_ID_KEYS: Final = {
    "tool_use": "id",  # Anthropic
    "function_call": "call_id",  # OpenAI's Responses
    "custom_tool_call": "call_id",
    "computer_call": "call_id",
    "tool_call": "id",  # langchain-core's own
    "tool_call_chunk": "id",
    "invalid_tool_call": "id",
}


def is_call_block(block: str | Block) -> bool:
    return isinstance(block, dict) and block.get("type") in _ID_KEYS


def call_id_of(block: str | Block) -> str | None:
    """None for a block that is not a call."""
    if isinstance(block, dict) and (key := _ID_KEYS.get(block.get("type", ""))):
        return block.get(key)
    return None


def raw_arguments_of(block: Block) -> str | None:
    """The arguments as the model wrote them, before a forgiving parser closed their brackets."""
    raw = block.get("partial_json") or block.get("arguments")
    return raw if isinstance(raw, str) else None


def with_call_ids(reply: AIMessage, ids: Sequence[str | None]) -> AIMessage:
    """`ids` has one for each of the reply's calls. Calls that share an id have their blocks in order."""
    renamed = [(call["id"], new) for call, new in zip(reply.tool_calls, ids, strict=True)]
    calls = [{**call, "id": new} for call, new in zip(reply.tool_calls, ids, strict=True)]
    if isinstance(reply.content, str):
        return reply.model_copy(update={"tool_calls": calls})
    content: Content = []
    for block in reply.content:
        if isinstance(block, dict) and is_call_block(block):
            change = next((pair for pair in renamed if pair[0] == call_id_of(block)), None)
            if change:
                renamed.remove(change)
                block = _renamed(block, change[1])
        content.append(block)
    return reply.model_copy(update={"tool_calls": calls, "content": content})


def _renamed(block: Block, call_id: str | None) -> Block:
    if call_id_of(block) == call_id:
        return block
    renamed = {**block, _ID_KEYS[block["type"]]: call_id}
    if "extras" in block:  # langchain-core finds these by the call's id, so twins have the same
        renamed["extras"] = {key: item for key, item in block["extras"].items() if key != "item_id"}
    return renamed


def with_blocks_in_step(reply: AIMessage, answered: Collection[str | None]) -> AIMessage:
    """A block with no entry in `tool_calls` stays only if it has been `answered`."""
    calls = {call["id"]: call for call in reply.tool_calls}
    content: Content = []
    for block in reply.content:
        if not isinstance(block, dict) or not is_call_block(block):
            content.append(block)
        elif call := calls.get(call_id_of(block)):
            content.append(_showing(block, call))
        elif call_id_of(block) in answered:
            content.append(block)
    # OpenAI refuses a reasoning item without the item that it led to.
    while content and isinstance(content[-1], dict) and str(content[-1].get("id")).startswith("rs_"):
        content.pop()
    return reply if content == reply.content else reply.model_copy(update={"content": content})


def _showing(block: Block, call: ToolCall) -> Block:
    kind, name, args = block["type"], call["name"], call["args"]
    if kind == "function_call":
        if block.get("name") == name and parsed(block.get("arguments")) == args:
            return block  # the same text as before, for the provider's cache
        return {**block, "name": name, "arguments": json.dumps(args, ensure_ascii=False)}
    if kind == "tool_use":
        return {**block, "name": name, "input": args}
    if kind in ("custom_tool_call", "computer_call"):
        return block
    extras = block.get("extras", {})
    if "arguments" in extras and parsed(extras["arguments"]) != args:
        block = {**block, "extras": {key: item for key, item in extras.items() if key != "arguments"}}
    return {**block, "type": "tool_call", "name": name, "args": args}


def parsed(arguments: str | None) -> object:
    """None if they are not JSON."""
    try:
        return json.loads(arguments or "{}")
    except (TypeError, ValueError):
        return None
