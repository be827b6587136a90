"""The Model Context Protocol over HTTP, without sessions. Each assistant is a tool, and each call a run."""

from __future__ import annotations

import logging
import re
from importlib.metadata import version
from typing import Any, Final, Literal

import msgspec
from starlette.exceptions import HTTPException
from starlette.responses import Response

from plait.errors import PlaitError, StorageError, suggest
from plait.server import bodies
from plait.server.admission import admit
from plait.server.assistant_table import Assistant
from plait.server.bodies import Json
from plait.server.calls import Call
from plait.server.encoding import safe_message, to_json
from plait.server.routes.assistants import matching, open_graph
from plait.server.routes.runs import output_of
from plait.server.routing import Routes, json_response
from plait.types import INTERRUPT

routes = Routes()
log = logging.getLogger("plait.server")

_VERSIONS: Final = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_NO_SUCH_METHOD: Final = -32601
_INVALID_PARAMS: Final = -32602
# LangChain's own schema of a message takes 20 kB, which a client would put in every prompt.
_MESSAGES: Final = {
    "description": "What to say, or a conversation as a list of {role, content}.",
    "anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "object"}}],
}


class RpcMessage(msgspec.Struct):
    jsonrpc: Literal["2.0"]
    id: int | str | None = None
    method: str | None = None
    params: Json = {}


class _RpcError(Exception):
    def __init__(self, code: int, message: str) -> None:
        self.code, self.message = code, message


@routes.add("POST", "/mcp", "/mcp/", returns=Json)
async def answer(call: Call, body: RpcMessage) -> Response:
    """Answer a message of the Model Context Protocol."""
    if body.id is None or body.method is None:  # a notification, or a reply
        return Response(status_code=202)
    try:
        outcome = {"result": await _result(call, body.method, body.params)}
    except _RpcError as error:
        outcome = {"error": {"code": error.code, "message": error.message}}
    return json_response({"jsonrpc": "2.0", "id": body.id, **outcome})


async def _result(call: Call, method: str, params: Json) -> Json:
    if method == "initialize":
        asked = params.get("protocolVersion")
        return {
            "protocolVersion": asked if asked in _VERSIONS else _VERSIONS[-1],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "Plait", "version": version("plait")},
        }
    if method == "ping":
        return {}
    if method == "tools/list":
        described = [await _described(call, *each) for each in (await _tools(call)).items()]
        return {"tools": [tool for tool in described if tool]}
    if method == "tools/call":
        name, arguments, tools = str(params.get("name")), params.get("arguments") or {}, await _tools(call)
        if name not in tools:
            raise _RpcError(_INVALID_PARAMS, f"There is no tool {name[:100]!r}. {suggest(name[:100], tools)}")
        return await _called(call, tools[name], arguments)
    raise _RpcError(_NO_SUCH_METHOD, f"This server offers only tools, and has no method {method[:100]!r}.")


async def _tools(call: Call) -> dict[str, Assistant]:
    """Default assistants and then older ones are named first, so that a new one never takes over a name."""
    found = await matching(call, bodies.AssistantFilter(), with_defaults=True)
    tools: dict[str, Assistant] = {}
    for assistant in sorted(
        found, key=lambda each: (not call.graph_named(each.assistant_id), each.created_at)
    ):
        name = _tool_name(assistant.name)
        if not name or name in tools:
            name = _tool_name(f"{name[:27] or 'assistant'}_{assistant.assistant_id}")
        if assistant.graph_id in call.graphs.sources:
            tools.setdefault(name, assistant)
    return tools


def _tool_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_")[:64]


async def _described(call: Call, name: str, assistant: Assistant) -> Json | None:
    try:
        async with open_graph(call, assistant) as graph:
            schema = await call.off_loop(graph.get_input_jsonschema)
    except Exception as error:  # one assistant's factory or types must not hide the other tools
        log.warning("Assistant %r is not offered as a tool: %s", assistant.name, error)
        return None
    description = assistant.description or f"Run the assistant {assistant.name}."
    return {
        "name": name,
        "title": assistant.name,
        "description": description,
        "inputSchema": _simplified(schema),
    }


def _simplified(schema: Json) -> Json:
    definitions = schema.pop("$defs", {})
    if reference := schema.pop("$ref", None):
        schema |= definitions.get(reference.rpartition("/")[2], {})
    if "messages" in schema.get("properties", ()) and "HumanMessage" in definitions:
        schema["properties"]["messages"] = _MESSAGES
    used: Json = {}
    while missing := set(re.findall(r'"#/\$defs/([^"]+)"', to_json([schema, used]).decode())) - used.keys():
        used |= {name: definitions.get(name, {}) for name in missing}
    return {"properties": {}, **schema, "type": "object", **({"$defs": used} if used else {})}


async def _called(call: Call, assistant: Assistant, arguments: Any) -> Json:
    if isinstance(arguments, dict) and isinstance(arguments.get("messages"), str):
        arguments = {**arguments, "messages": [{"role": "user", "content": arguments["messages"]}]}
    try:
        run = await admit(
            call, None, bodies.RunCreate(assistant_id=assistant.assistant_id, input=arguments), []
        )
    except HTTPException as refusal:
        return _text(refusal.detail, is_error=True)
    except StorageError:
        raise
    except PlaitError as refusal:
        return _text(safe_message(str(refusal)), is_error=True)
    ended = await call.dispatcher.feeds.ended(run.run_id)
    if ended is None or ended.status == "interrupted":
        return _text("The run was stopped before it ended.", is_error=True)
    output = msgspec.json.decode(to_json(await output_of(call, ended)))
    if not isinstance(output, dict):
        return _text(to_json(output).decode())
    if "__error__" in output:
        return _text("{error}: {message}".format_map(output["__error__"]), is_error=True)
    if INTERRUPT in output:
        asked = to_json([item["value"] for item in output[INTERRUPT]]).decode()
        return _text(
            f"The run paused for an answer, which cannot be given through a tool: {asked}", is_error=True
        )
    return _text(_reply_in(output) or to_json(output).decode()) | {"structuredContent": output}


def _reply_in(output: Json) -> str | None:
    """Of a conversation, the model that called the tool needs only the answer."""
    match output:
        case {"messages": [*_, {"content": str(text)}], **rest} if not rest:
            return text
        case {"messages": [*_, {"content": list(blocks)}], **rest} if not rest:
            return "".join(each.get("text", "") if isinstance(each, dict) else str(each) for each in blocks)
    return None


def _text(text: str, *, is_error: bool = False) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": is_error}
