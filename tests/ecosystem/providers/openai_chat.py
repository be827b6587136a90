"""OpenAI's Chat Completions API, and its rules for strict schemas."""

import re

from tests.ecosystem.providers.replies import Offer, new_id, pieces, require


def check_strict(schema):
    if isinstance(schema, dict) and schema.get("type") == "object":
        require("properties" in schema, "A strict schema cannot hold a free object.")
        require(schema.get("additionalProperties") is False, "'additionalProperties' must be false.")
        require(set(schema.get("required", ())) == set(schema["properties"]), "Every field must be required.")
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            check_strict(part)


def check_options(request, functions, response_format):
    for described in [*functions, *filter(None, [response_format])]:
        require(re.fullmatch(r"[\w-]{1,64}", described["name"]), "A name has a bad character.")
        if described.get("strict"):
            check_strict(described.get("parameters") or described["schema"])
    require(request.get("tools") != [], "'tools' must not be empty.")
    for option in ("tool_choice", "parallel_tool_calls"):
        require(option not in request or "tools" in request, f"'{option}' is only allowed with tools.")
    choice = request.get("tool_choice", "auto")
    require(isinstance(choice, dict) or choice in ("auto", "none", "required"), "Invalid tool_choice.")
    return Offer([each["name"] for each in functions], choice not in ("auto", "none"), bool(response_format))


def check(request):
    waiting = []
    for message in request["messages"]:
        role, content = message["role"], message["content"]
        if role == "tool":
            require(message["tool_call_id"] in waiting, "A tool message must answer a preceding call.")
            waiting.remove(message["tool_call_id"])
        else:
            require(not waiting, f"These calls have no tool message: {waiting}")
            waiting = [call["id"] for call in message.get("tool_calls", ())]
            require(all(each and len(each) <= 40 for each in waiting), "An id must have 1 to 40 characters.")
        require(content is not None or waiting, "Content is required.")
        require(content != [], "Content must not be an empty array.")
        kinds = ("text", "image_url", "file") if role == "user" else ("text",)
        for part in content if isinstance(content, list) else ():
            require(isinstance(part, dict) and part.get("type") in kinds, f"Invalid part for {role}: {part}")
        require(not re.search(r"[\s<|\\/>]", message.get("name", "")), "'name' has a bad character.")
    require(not waiting, f"These calls have no tool message: {waiting}")
    functions = [tool["function"] for tool in request.get("tools", ())]
    return check_options(request, functions, request.get("response_format", {}).get("json_schema"))


def _envelope(request, kind, choice):
    usage = {"prompt_tokens": 12, "completion_tokens": 5, "total_tokens": 17}
    return {
        "id": "chatcmpl-1",
        "object": kind,
        "created": 1,
        "model": request["model"],
        "service_tier": request.get("service_tier"),
        "choices": [{"index": 0, "finish_reason": None, **choice}],
        "usage": {**usage, "prompt_tokens_details": {"cached_tokens": 9}}
        if "finish_reason" in choice
        else None,
    }


def _calls(reply):
    return [
        {
            "id": call.id or new_id("call"),
            "type": "function",
            "function": {"name": call.name, "arguments": text},
        }
        for call, text in reply.each_call()
    ]


def _finish(reply):
    return {None: "tool_calls" if reply.calls else "stop", "refusal": "stop"}.get(reply.ending, reply.ending)


def body(request, reply):
    message = {"role": "assistant", "content": None, "tool_calls": _calls(reply) or None}
    message["refusal" if reply.ending == "refusal" else "content"] = reply.text
    return _envelope(request, "chat.completion", {"message": message, "finish_reason": _finish(reply)})


def events(request, reply):
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"refusal" if reply.ending == "refusal" else "content": piece} for piece in pieces(reply.text)]
    deltas += [{"tool_calls": [{"index": index, **call}]} for index, call in enumerate(_calls(reply))]
    for delta in deltas:
        yield _envelope(request, "chat.completion.chunk", {"delta": delta})
    yield _envelope(request, "chat.completion.chunk", {"delta": {}, "finish_reason": _finish(reply)})
