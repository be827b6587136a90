"""A request to a model, written down as it is at one moment. A layer further in may yet change it in place."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from langchain_core.messages import BaseMessage
from langchain_core.utils.function_calling import convert_to_openai_function
from msgspec import Struct, json

from plait.agents.models.binding import ToolSpec
from plait.agents.models.requests import whole_messages
from plait.agents.requests import ModelRequest
from plait.dev.notebook import Notebook
from plait.server.encoding import to_json

_CREDENTIAL = re.compile(r"(api.?key|secret|password|authorization|headers|(^|[_-])token)$", re.IGNORECASE)
_SCHEMA_KEYS = ("properties", "$defs")  # below these are the names of arguments, and no values


class Request(Struct):
    model: str
    messages: list[str]  # digests, with the system message first
    tools: list[str]  # digests
    settings: object


def as_passed_on(request: ModelRequest[object], notebook: Notebook) -> Request:
    """What a middleware layer is given, or hands to the next."""
    system = [request.system_message] if request.system_message else []
    settings = {
        "tool_choice": request.tool_choice,
        "response_format": _format_name(request.response_format),
        **request.model_settings,
    }
    messages = whole_messages([*system, *request.messages])
    return _written(_name_of(request.model), messages, map(_tool, request.tools), settings, notebook)


def as_sent(
    model: str, messages: list[BaseMessage], parameters: Mapping[str, object], notebook: Notebook
) -> Request:
    """What the provider's client is given, once Plait has made the request acceptable."""
    tools = parameters.get("tools")
    settings = {name: value for name, value in parameters.items() if name not in ("tools", "_type")}
    return _written(model, messages, tools if isinstance(tools, list) else [], settings, notebook)


def _written(
    model: str,
    messages: Iterable[BaseMessage],
    tools: Iterable[object],
    settings: Mapping[str, object],
    notebook: Notebook,
) -> Request:
    given = {name: value for name, value in settings.items() if value is not None}
    return Request(
        model,
        [notebook.keep(message) for message in messages],
        [notebook.keep(_masked(json.decode(to_json(tool)))) for tool in tools],
        _masked(json.decode(to_json(given))),
    )


def _name_of(model: object) -> str:
    model = getattr(model, "bound", model)
    names = (vars(model).get(attribute) for attribute in ("model_name", "model", "model_id"))
    return next((name for name in names if isinstance(name, str)), type(model).__name__)


def _format_name(response_format: object) -> object:
    if response_format is None or isinstance(response_format, dict):
        return response_format
    if not isinstance(response_format, type) and (schema := getattr(response_format, "schema", None)):
        return f"{type(response_format).__name__}({getattr(schema, '__name__', schema)})"
    return getattr(response_format, "__name__", str(response_format))


def _tool(tool: ToolSpec) -> object:
    if isinstance(tool, dict):
        return tool
    with suppress(TypeError, ValueError):
        return convert_to_openai_function(tool)
    return {"name": getattr(tool, "name", type(tool).__name__)}


def _masked(value: object) -> object:
    """People share pictures of this page, and a setting or a remote tool may carry a key."""
    if isinstance(value, list):
        return list(map(_masked, value))
    if not isinstance(value, dict):
        return value
    masked = dict(value)
    for name, item in value.items():
        if item and _CREDENTIAL.search(name):
            masked[name] = "(hidden)"
        elif name not in _SCHEMA_KEYS:
            masked[name] = _masked(item)
    return masked
