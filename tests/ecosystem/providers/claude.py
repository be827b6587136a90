"""Anthropic's Messages API. The newest model here always thinks, and signs its prompt into each block."""

import json
import re
from hashlib import sha256
from itertools import pairwise

from langchain_core.utils.json import parse_partial_json

from tests.ecosystem.providers.replies import Offer, new_id, pieces, require


def _is_newest(request):
    return "-5-5" in request["model"]


def _is_thinking(request):
    return _is_newest(request) or "thinking" in request


def _blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _turns(messages):
    """Neighbours of one role count as one message."""
    turns = []
    for message in messages:
        if turns and turns[-1][0] == message["role"]:
            turns[-1][1].extend(_blocks(message))
        else:
            turns.append((message["role"], list(_blocks(message))))
    return turns


def _ids(blocks, kind, key):
    return [block[key] for block in blocks if block["type"] == kind]


def _signature(request, earlier):
    prefix = [request.get("system"), request.get("tools"), _turns(earlier)] if _is_newest(request) else None
    return sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()[:12]


def check(request):
    turns, tools = _turns(request["messages"]), [tool["name"] for tool in request.get("tools", ())]
    require(turns and turns[0][0] != "system", "At least one message is required.")
    for (_, first), (_, second) in pairwise([("", []), *turns, ("", [])]):
        calls, results = _ids(first, "tool_use", "id"), _ids(second, "tool_result", "tool_use_id")
        require(
            sorted(calls) == sorted(results), f"Each tool_use needs one tool_result next: {calls} {results}"
        )
        require(all(b["type"] == "tool_result" for b in second[: len(results)]), "Results must come first.")
    ids = [each for _, blocks in turns for each in _ids(blocks, "tool_use", "id")]
    require(len(set(ids)) == len(ids), "tool_use ids must be unique.")
    require(
        all(re.fullmatch(r"[\w-]+", name) for name in ids + tools), "An id or a name has a bad character."
    )
    for place, (role, blocks) in enumerate(turns):
        require(blocks, "Every message must have content.")
        for block in blocks:
            kinds = ("text", "image", "thinking", "tool_use", "tool_result", "server_tool_use")
            require(block["type"] in kinds, f"Unknown block: {block['type']}")
            require(block["type"] != "text" or block["text"].strip(), "Text must not be blank.")
            require(not block.get("is_error") or block["content"], "An error result must have content.")
            is_last = place == len(turns) - 1 and role == "assistant"
            require(block["type"] != "server_tool_use" or is_last, "server_tool_use has no result.")

    choice = request.get("tool_choice", {"type": "auto"})
    forced = choice["type"] in ("any", "tool")
    require(not (forced and _is_thinking(request)), "This model takes no forced tool choice.")
    require(choice["type"] != "tool" or choice["name"] in tools, "tool_choice names no tool.")
    _check_thinking(request, turns)
    return Offer(tools, forced, "format" in request.get("output_config", ()))


def _check_thinking(request, turns):
    role, blocks = turns[-1]
    is_prefill = role == "assistant" and blocks[-1]["type"] != "server_tool_use"
    require(not (is_prefill and _is_thinking(request)), "This model does not support prefill.")
    for place, message in enumerate(request["messages"]):
        for signature in _ids(_blocks(message), "thinking", "signature"):
            is_valid = signature in (
                _signature(request, request["messages"][:place]),
                _signature({"model": ""}, []),
            )
            require(
                is_valid, "Invalid `signature` in `thinking` block. It is bound to a different conversation."
            )
    open_turn = []
    for role, blocks in reversed(turns):
        if role == "user" and any(block["type"] != "tool_result" for block in blocks):
            break
        if role == "assistant":
            open_turn = blocks + open_turn
    if open_turn and request.get("thinking", {}).get("type") == "enabled":
        require(open_turn[0]["type"] == "thinking", "The turn must start with a thinking block.")
    if not _is_thinking(request):
        require(not _ids(open_turn, "thinking", "signature"), "Thinking is off, but the open turn has some.")


def _content(request, reply):
    blocks = []
    if _is_thinking(request):
        blocks.append(
            {"type": "thinking", "thinking": "Hm.", "signature": _signature(request, request["messages"])}
        )
    if reply.text:
        blocks.append({"type": "text", "text": reply.text})
    for call, arguments in reply.each_call():
        blocks.append(
            {"type": "tool_use", "id": call.id or new_id("toolu"), "name": call.name, "input": arguments}
        )
    if reply.ending == "pause_turn":
        blocks.append(
            {"type": "server_tool_use", "id": new_id("srvtoolu"), "name": "web_search", "input": "{}"}
        )
    return blocks


def body(request, reply):
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [
            {**block, "input": parse_partial_json(block["input"])} if "input" in block else block
            for block in _content(request, reply)
        ],
        "stop_reason": reply.ending or ("tool_use" if reply.calls else "end_turn"),
        "stop_sequence": None,
        "usage": {
            "input_tokens": 12,
            "output_tokens": 5,
            "cache_creation_input_tokens": 7,
            "cache_creation": {"ephemeral_5m_input_tokens": 4, "ephemeral_1h_input_tokens": 3},
        },
    }


def events(request, reply):
    message = body(request, reply)
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
    yield {"type": "ping"}
    for index, block in enumerate(_content(request, reply)):
        if block["type"] == "text":
            empty = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
        elif block["type"] == "thinking":
            empty = {**block, "thinking": "", "signature": ""}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in ("thinking", "signature")]
        else:
            empty = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(block["input"])]
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}
