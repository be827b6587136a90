"""The options of a request that providers refuse in some company: tool choice, and strict schemas."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any, Final, TypeAlias

from langchain_core.utils.function_calling import convert_to_openai_function, convert_to_openai_tool

from plait.agents.models.binding import Settings, ToolSpec
from plait.agents.models.facts import Facts

JsonSchema: TypeAlias = dict[str, Any]

_NEED_TOOLS: Final = ("tool_choice", "parallel_tool_calls", "strict")


def tool_names(tools: Sequence[ToolSpec]) -> list[str]:
    names: list[str] = []
    for tool in tools:
        if isinstance(tool, dict):
            names += names_in(tool)
        else:  # `bind_tools` takes functions and classes too
            names.append(getattr(tool, "name", None) or getattr(tool, "__name__", ""))
    return names


def names_in(value: object) -> Iterator[str]:
    """Each provider describes tools its own way. A built-in one may have a type in place of a name."""
    if isinstance(value, list):
        for item in value:
            yield from names_in(item)
    elif isinstance(value, dict):
        name = value.get("name") or value.get("title")
        if isinstance(name, str):
            yield name
        elif nested := list(names_in(list(value.values()))):
            yield from nested
        elif isinstance(value.get("type"), str):
            yield value["type"]


def acceptable_settings(
    model: object, tools: Sequence[ToolSpec], settings: Settings, facts: Facts
) -> Settings:
    if not tools:
        settings = {name: value for name, value in settings.items() if name not in _NEED_TOOLS}
    elif settings.get("tool_choice"):
        settings = {**settings, "tool_choice": _tool_choice(settings["tool_choice"], tools, facts)}
    if facts.closed_schemas and (settings.get("response_format") or settings.get("strict")):
        settings = _with_strictness(model, tools, dict(settings), facts)
    return settings


def _tool_choice(choice: object, tools: Sequence[ToolSpec], facts: Facts) -> object:
    kind = choice.get("type") if isinstance(choice, dict) else choice
    if kind not in ("auto", "none") and not facts.takes_forced_tool:
        return "auto"
    if not isinstance(choice, str):
        return choice
    if choice in ("auto", "none", "any", "required"):
        return dict(facts.tool_choices).get(choice, choice)
    if facts.reads_blocks_of and choice not in tool_names(tools):
        return "auto"  # a wrapper further in has taken that tool away
    return choice


def _with_strictness(
    model: object, tools: Sequence[ToolSpec], settings: dict[str, object], facts: Facts
) -> Settings:
    """Strict mode would leave a free dict no keys at all, so whatever holds one is sent as not strict."""
    response_format = settings.get("response_format")
    if isinstance(response_format, dict) and "schema" in response_format.get("json_schema", ()):
        described = _closed_if_strict(response_format["json_schema"])
        response_format = settings["response_format"] = {**response_format, "json_schema": described}
    if not tools:
        return settings

    if not any(_has_free_dict(convert_to_openai_tool(tool)) for tool in tools):
        if response_format and facts.format_needs_strict_tools:
            settings.setdefault("strict", True)
        return settings
    settings["strict"] = False
    if isinstance(response_format, dict) and facts.format_needs_strict_tools:
        # It is the client's parser that needs them, not the API, and it does not look in the extra body.
        extra_body = settings.get("extra_body") or getattr(model, "extra_body", None)
        given = extra_body if isinstance(extra_body, Mapping) else {}
        settings["extra_body"] = {**given, "response_format": settings.pop("response_format")}
    return settings


def _closed_if_strict(described: JsonSchema) -> JsonSchema:
    schema = {"title": described.get("name"), **described["schema"]}  # the client names a format by its title
    if described.get("strict") and _has_free_dict(schema):
        return {**described, "schema": schema, "strict": False}
    if described.get("strict") and "properties" in schema:
        closed = convert_to_openai_function(deepcopy(schema), strict=True)["parameters"]
        schema = {**schema, **closed}
    return {**described, "schema": schema}


def _has_free_dict(schema: object) -> bool:
    if isinstance(schema, list):
        return any(map(_has_free_dict, schema))
    if not isinstance(schema, dict):
        return False
    if schema.get("type") == "object" and schema.get("additionalProperties", "properties" not in schema):
        return True
    return any(map(_has_free_dict, schema.values()))
