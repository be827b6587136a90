"""OpenAI's Responses API. The model here reasons before every reply."""

from tests.ecosystem.providers.openai_chat import check_options
from tests.ecosystem.providers.replies import new_id, pieces, require


def check(request):
    items = request["input"]
    calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
    outputs = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
    require(sorted(calls) == sorted(outputs), f"Each function call needs one output: {calls} {outputs}")
    require(all(each and len(each) <= 64 for each in calls), "A call_id must have 1 to 64 characters.")
    ids = [item["id"] for item in items if item.get("id")]
    require(len(set(ids)) == len(ids), "Duplicate item found.")
    for item, following in zip(items, [*items[1:], {}], strict=True):
        if item.get("type") == "reasoning":
            require(
                following.get("id", "").startswith(("fc_", "msg_")), "Reasoning lacks its following item."
            )
    functions = [tool for tool in request.get("tools", ()) if tool["type"] == "function"]
    return check_options(request, functions, request.get("text", {}).get("format"))


def _output(reply):
    items = [{"type": "reasoning", "id": new_id("rs"), "summary": []}]
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        if reply.ending == "refusal":
            part = {"type": "refusal", "refusal": reply.text}
        items.append(
            {
                "type": "message",
                "id": new_id("msg"),
                "role": "assistant",
                "status": "completed",
                "content": [part],
            }
        )
    for call, arguments in reply.each_call():
        named = {"call_id": call.id or new_id("call"), "name": call.name, "arguments": arguments}
        items.append({"type": "function_call", "id": new_id("fc"), **named})
    return items


def body(request, reply):
    is_whole = reply.ending in (None, "refusal")
    return {
        "id": new_id("resp"),
        "object": "response",
        "created_at": 1,
        "model": request["model"],
        "status": "completed" if is_whole else "incomplete",
        "incomplete_details": None if is_whole else {"reason": reply.ending},
        "output": _output(reply),
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def events(request, reply):
    response = body(request, reply)
    opening = {**response, "status": "in_progress", "incomplete_details": None, "output": []}
    yield {"type": "response.created", "response": opening}
    for index, item in enumerate(response["output"]):
        where = {"output_index": index, "item_id": item["id"]}
        empty = {**item, **{key: item[key][:0] for key in ("content", "arguments") if key in item}}
        yield {"type": "response.output_item.added", "output_index": index, "item": empty}
        for piece in pieces(item.get("arguments", "")):
            yield {"type": "response.function_call_arguments.delta", "delta": piece, **where}
        for part in item.get("content", ()):
            if part["type"] == "refusal":
                yield {
                    "type": "response.refusal.done",
                    "refusal": part["refusal"],
                    "content_index": 0,
                    **where,
                }
                continue
            for piece in pieces(part["text"]):
                yield {"type": "response.output_text.delta", "delta": piece, "content_index": 0, **where}
            yield {"type": "response.output_text.done", "text": part["text"], "content_index": 0, **where}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}
