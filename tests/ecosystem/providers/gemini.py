"""Google's generateContent API, as the newest Gemini models have it."""

from itertools import pairwise

from langchain_core.utils.json import parse_partial_json

from tests.ecosystem.providers.replies import Offer, pieces, require


def _names(turn, kind):
    return sorted(part[kind]["name"] for part in turn["parts"] if kind in part)


def check(request):
    turns, nobody = request["contents"], {"role": None, "parts": []}
    require(
        turns and turns[-1]["role"] == "user", "The last turn must be the user's, or a function response."
    )
    for first, second in pairwise([nobody, *turns, nobody]):
        calls = _names(first, "functionCall")
        require(calls == _names(second, "functionResponse"), "Each function call needs one response next.")
        require(
            first["role"] == "user" or not _names(second, "functionCall"), "A call must follow a user's turn."
        )
    for turn in turns:
        require(turn.get("parts") and {"text": ""} not in turn["parts"], "Parts must not be empty.")
    tools = [
        each["name"] for tool in request.get("tools", ()) for each in tool.get("functionDeclarations", ())
    ]
    mode = request.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode")
    return Offer(tools, mode == "ANY", "responseJsonSchema" in request.get("generationConfig", ()))


def _response(parts, **ending):
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "index": 0, **ending}],
        "usageMetadata": {"promptTokenCount": 12, "candidatesTokenCount": 5, "totalTokenCount": 17},
        "modelVersion": "gemini-3.6-flash",
    }


def _calls(reply):
    return [
        {
            "functionCall": {"name": call.name, "args": parse_partial_json(arguments)},
            "thoughtSignature": "c2ln",
        }
        for call, arguments in reply.each_call()
    ]


def body(request, reply):
    words = [{"text": reply.text}] if reply.text else []
    return _response(words + _calls(reply), finishReason=reply.ending or "STOP")


def events(request, reply):
    for piece in pieces(reply.text):
        yield _response([{"text": piece}])
    yield _response(_calls(reply), finishReason=reply.ending or "STOP")
