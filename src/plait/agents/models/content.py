"""The content of single messages, in a form that the provider takes."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Final, TypeVar

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage

from plait.agents.models.call_blocks import Block, Content
from plait.agents.models.facts import KNOWN_BLOCK_FORMATS, Facts

MessageT = TypeVar("MessageT", bound=BaseMessage)

NOT_IN_A_NAME: Final = re.compile(r"[\s<|\\/>]")
_NOTHING: Final = "(empty)"
_MEDIA: Final = frozenset({"image", "image_url", "file"})
_SOURCES: Final = ("source", "source_type", "url", "base64", "file_id", "image", "file")
# langchain-core takes any dict of these types for a block, even a listing's {"type": "file", "name": ...}.
_NEEDS_ONE_OF: Final = {"text": ("text",), "image_url": ("image_url",), "image": _SOURCES, "file": _SOURCES}
_SERVER_CALLS: Final = ("server_tool_use", "mcp_tool_use", "server_tool_call")


def with_content(message: MessageT, content: str | Content) -> MessageT:
    return message.model_copy(update={"content": content})


def as_valid_result(result: ToolMessage) -> ToolMessage:
    """A result is text or typed blocks. Any other list is the tool's data, and becomes JSON."""
    content = result.content
    if isinstance(content, str):
        return result
    blocks = [item for item in content if not isinstance(item, str)]
    if not blocks or not all(map(_is_block, blocks)):
        return with_content(result, json.dumps(content, ensure_ascii=False, default=str))
    return _with_typed_text(result)


def _is_block(item: Block) -> bool:
    kind = item.get("type")
    if not isinstance(kind, str):
        return "cachePoint" in item  # Bedrock's mark has no type
    return any(key in item for key in _NEEDS_ONE_OF.get(kind, ("type",)))


def _with_typed_text(message: MessageT) -> MessageT:
    if isinstance(message.content, str) or not any(isinstance(item, str) for item in message.content):
        return message
    return with_content(
        message,
        [{"type": "text", "text": item} if isinstance(item, str) else item for item in message.content],
    )


def with_valid_content(messages: Sequence[AnyMessage], facts: Facts) -> list[AnyMessage]:
    """Replies that say nothing are left out."""
    sent: list[AnyMessage] = []
    item_ids: set[str] = set()
    for message in messages:
        content = message.content
        if type(content) is str and (content.strip() or (message.type == "ai" and message.tool_calls)):
            pass
        elif isinstance(message, AIMessage):
            message = _as_valid_reply(message, facts, item_ids)
            if says_nothing(message):
                continue
        elif isinstance(message, ToolMessage):
            message = as_valid_result(message)
            if facts.needs_content and _is_blank(message):
                message = with_content(message, _NOTHING)
        elif facts.needs_content and _is_blank(message):
            if message.type == "system":
                continue
            message = with_content(message, _NOTHING)
        elif facts.reads_blocks_of:
            message = _with_typed_text(message) if content else with_content(message, "")
        if facts.plain_names and message.name and NOT_IN_A_NAME.search(message.name):
            message = message.model_copy(update={"name": NOT_IN_A_NAME.sub("_", message.name)})
        sent.append(message)
    if facts.text_only:
        return _with_media_after_results(sent)
    return sent


def _is_blank(message: BaseMessage, ignoring: Sequence[str] = ()) -> bool:
    if message.text.strip():
        return False
    kinds = [block.get("type") for block in message.content if isinstance(block, dict)]
    return all(kind == "text" or kind in ignoring for kind in kinds)


def says_nothing(reply: AIMessage) -> bool:
    """Reasoning alone says nothing."""
    if reply.tool_calls or reply.invalid_tool_calls:
        return False
    if any(reply.additional_kwargs.get(key) for key in ("audio", "function_call", "images", "refusal")):
        return False
    return _is_blank(reply, ignoring=("thinking", "redacted_thinking", "reasoning", "reasoning_content"))


def _as_valid_reply(reply: AIMessage, facts: Facts, item_ids: set[str]) -> AIMessage:
    if isinstance(reply.content, str) or facts.reads_blocks_of is None:
        return reply
    blocks = [block for block in reply.content if isinstance(block, dict)]
    author = reply.response_metadata.get("model_provider")
    is_refused = author in KNOWN_BLOCK_FORMATS and author not in facts.reads_blocks_of
    if facts.text_only:
        is_refused |= any(block.get("type") not in ("text", "audio") for block in blocks)
    if facts.unique_item_ids:  # a reply can be in a thread twice, if it came from a cache
        own_ids = {block["id"] for block in blocks if block.get("id")}
        is_refused |= not own_ids.isdisjoint(item_ids)
        item_ids |= own_ids
    if is_refused or not reply.content:
        # Its words and its calls are what every provider can read.
        return AIMessage(str(reply.text), tool_calls=reply.tool_calls, name=reply.name, id=reply.id)
    return _with_typed_text(reply)


def _with_media_after_results(messages: list[AnyMessage]) -> list[AnyMessage]:
    """Where a result can hold only text, its pictures and files follow in a message from the user."""
    sent: list[AnyMessage] = []
    media: Content = []
    for message in messages:
        if message.type != "tool" and media:
            sent.append(HumanMessage(media))
            media = []
        if message.type == "tool" and isinstance(message.content, list):
            own = [
                block for block in message.content if isinstance(block, dict) and block.get("type") in _MEDIA
            ]
            rest = [_as_text(block) for block in message.content if block not in own]
            if own:
                media += [{"type": "text", "text": f"Output of tool call {message.tool_call_id}:"}, *own]
                rest.append({"type": "text", "text": "More output follows in the next message."})
            message = with_content(message, list(rest))
        sent.append(message)
    if media:
        sent.append(HumanMessage(media))
    return sent


def _as_text(block: str | Block) -> Block:
    if isinstance(block, dict) and block.get("type") == "text":
        return block
    return {"type": "text", "text": json.dumps(block, ensure_ascii=False, default=str)}


def without_broken_server_calls(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """Claude's own tools have their calls and results inside its replies, and these must pair up too.

    A call may still be open in the turn that is under way, which is how a paused turn is continued.
    """
    calls: set[str] = set()
    results: set[str] = set()
    turn_start = 0
    for place, message in enumerate(messages):
        if message.type == "human":
            turn_start = place
        elif message.type == "ai" and isinstance(message.content, list):
            calls.update(filter(None, map(_server_call_id, message.content)))
            results.update(filter(None, map(_server_result_id, message.content)))

    sent = list(messages)
    for place, message in enumerate(messages if calls != results else ()):
        if message.type == "ai" and isinstance(message.content, list):
            unanswered = calls - results if place < turn_start else set()
            kept = [
                block
                for block in message.content
                if _server_call_id(block) not in unanswered
                and _server_result_id(block) not in results - calls
            ]
            sent[place] = with_content(message, kept)
    return sent


def pairs_up_among_blocks(block: str | Block) -> bool:
    """Whether it is a call to one of the provider's own tools, or a result that is no message of its own."""
    if not isinstance(block, dict):
        return False
    return "tool_use_id" in block or bool(_server_call_id(block) or _server_result_id(block))


def _server_call_id(block: str | Block) -> str | None:
    return block.get("id") if isinstance(block, dict) and block.get("type") in _SERVER_CALLS else None


def _server_result_id(block: str | Block) -> str | None:
    if isinstance(block, dict) and str(block.get("type")).endswith("_tool_result"):
        return block.get("tool_use_id") or block.get("tool_call_id")
    return None
