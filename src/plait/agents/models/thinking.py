"""Claude's signed thinking blocks.

The newest models accept a block back only behind the very prompt that it was made for: the same
system prompt, tools and earlier messages. Summaries, context editing and dynamic prompts all change
that, but leaving a block out is allowed. So each reply that thinks is stamped with a digest of what
came before it, and its blocks are sent again only where the digest is the same. The digest covers the
earlier blocks as they were sent, so thinking that was done after a change stays valid in its turn.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from hashlib import sha256
from typing import Final

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from plait.agents.models.binding import ToolSpec
from plait.agents.models.call_blocks import Block, is_call_block
from plait.agents.models.content import with_content

_STAMP: Final = "thinking_prefix"
_ENCODER: Final = json.JSONEncoder(sort_keys=True, default=str)
_THINKING: Final = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")


def _is_thinking(block: str | Block) -> bool:
    if isinstance(block, str):
        return False
    if block.get("type") == "non_standard":
        return _is_thinking(block["value"])
    return block.get("type") in _THINKING


def thinks(message: BaseMessage) -> bool:
    return isinstance(message.content, list) and any(map(_is_thinking, message.content))


def without_thinking(message: AnyMessage) -> AnyMessage:
    if not thinks(message):
        return message
    return with_content(message, [block for block in message.content if not _is_thinking(block)])


class _Prefix:
    def __init__(self, tools: Sequence[ToolSpec]) -> None:
        self._digest = sha256()
        for tool in tools:
            if isinstance(tool, dict):
                self._digest.update(_encoded(tool))
            else:
                self._digest.update(
                    _encoded([convert_to_openai_tool(tool), getattr(tool, "extras", None) or {}])
                )

    def add(self, message: BaseMessage) -> None:
        details = [vars(message).get(name) for name in ("tool_calls", "tool_call_id", "status")]
        self._digest.update(_encoded([message.type, _blocks(message), details]))

    def stamp_for(self, reply: BaseMessage) -> str:
        """What stands before a thinking block in its own reply counts too."""
        blocks = _blocks(reply)
        last = max(place for place, block in enumerate(blocks) if _is_thinking(block))
        # A call's block is rewritten before it is sent, so only `tool_calls` tells of an edit.
        calls = getattr(reply, "tool_calls", [])[: sum(map(is_call_block, blocks[:last]))]
        digest = self._digest.copy()
        digest.update(_encoded([[block for block in blocks[: last + 1] if not is_call_block(block)], calls]))
        return digest.hexdigest()[:16]


def _blocks(message: BaseMessage) -> list[Block]:
    content = [message.content] if isinstance(message.content, str) else message.content
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]


def _encoded(value: object) -> bytes:
    return _ENCODER.encode(_without_cache_marks(value)).encode()


def _without_cache_marks(value: object) -> object:
    """They move from call to call, and the provider does not count them."""
    if isinstance(value, dict):
        return {
            str(key): item if type(item) is str else _without_cache_marks(item)
            for key, item in value.items()
            if key != "cache_control"
        }
    if isinstance(value, list):
        return list(map(_without_cache_marks, value))
    return value


def without_stale_thinking(messages: Sequence[AnyMessage], tools: Sequence[ToolSpec]) -> list[AnyMessage]:
    """A reply with no stamp, as in a thread from elsewhere, cannot be vouched for."""
    sent = list(messages)
    thinking = [place for place, message in enumerate(sent) if thinks(message)]
    if not thinking:
        return sent
    prefix, digested = _Prefix(tools), 0
    for place in thinking:
        for message in sent[digested:place]:
            prefix.add(message)
        digested = place
        if sent[place].response_metadata.get(_STAMP) != prefix.stamp_for(sent[place]):
            sent[place] = without_thinking(sent[place])
    return sent


def without_bound_thinking(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """For a model that does not bind its own. A stamped reply is another model's, made for another prompt."""
    return [without_thinking(each) if _STAMP in each.response_metadata else each for each in messages]


def stamped(reply: AIMessage, sent: Sequence[AnyMessage], tools: Sequence[ToolSpec]) -> AIMessage:
    if not thinks(reply):
        return reply
    prefix = _Prefix(tools)
    for message in sent:
        prefix.add(message)
    metadata = {**reply.response_metadata, _STAMP: prefix.stamp_for(reply)}
    return reply.model_copy(update={"response_metadata": metadata})


def turn_lacks_its_thinking(messages: Sequence[AnyMessage]) -> bool:
    """Whether a turn is under way whose first reply has no thinking: it is another model's, or was cut off."""
    opener = None
    for message in reversed(messages):
        if message.type == "human":
            break
        if message.type == "ai":
            opener = message
    return opener is not None and not thinks(opener)


def is_about_a_signature(error: Exception) -> bool:
    return "Invalid `signature` in `thinking` block" in str(error)
