"""Cutting a reply down to what a client has asked for with `select` or `extract`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from starlette.exceptions import HTTPException

from plait.errors import suggest
from plait.server.encoding import to_json

_PATH = re.compile(r"(values|metadata|config|interrupts)(\.[^.\[\]]+|\[-?\d{1,9}\])*")
_STEP = re.compile(r"\[(-?\d+)\]|([^.\[\]]+)")


def check_names(kind: type[msgspec.Struct], names: Sequence[str]) -> None:
    fields = kind.__struct_fields__
    for name in names:
        if name not in fields and not (name.startswith("values.") and "values" in fields):
            raise HTTPException(422, f"Cannot select {name[:100]!r}. {suggest(name[:100], fields)}")


def selected(reply: msgspec.Struct, names: Sequence[str]) -> Any:
    """`values.KEY` stands for one key of the state."""
    if not names:
        return reply
    check_names(type(reply), names)
    kept = {name: getattr(reply, name) for name in names if "." not in name}
    keys = [name.removeprefix("values.") for name in names if "." in name]
    if keys and "values" not in kept:
        values = getattr(reply, "values", None)
        kept["values"] = {key: values[key] for key in keys if isinstance(values, Mapping) and key in values}
    return kept


def check_paths(paths: Mapping[str, str]) -> None:
    for path in paths.values():
        if not _PATH.fullmatch(path):
            raise HTTPException(
                422, f"Cannot extract {path[:100]!r}. Write a path such as values.messages[-1]."
            )


def extracted(reply: msgspec.Struct, paths: Mapping[str, str]) -> dict[str, Any]:
    """What is at each path, or None where it leads nowhere."""
    whole = msgspec.json.decode(to_json(reply))
    return {alias: _at(whole, path) for alias, path in paths.items()}


def _at(value: Any, path: str) -> Any:
    for index, key in _STEP.findall(path):
        if key and isinstance(value, dict):
            value = value.get(key)
        elif index and isinstance(value, list) and -len(value) <= int(index) < len(value):
            value = value[int(index)]
        else:
            return None
    return value
