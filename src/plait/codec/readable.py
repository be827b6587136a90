"""A tree as JSON for people to read. It needs none of the classes, and is not meant to be read back."""

from __future__ import annotations

from base64 import b64encode
from math import isfinite
from typing import Any, cast

from plait.codec import messages
from plait.codec.forms import TAG
from plait.codec.trees import Tree, unpack

_SHOWN_AS_TEXT = frozenset({"complex", "Fraction", "range", "timedelta", "timezone"})
_FIELDS = {
    "Command": ("graph", "update", "resume", "goto"),
    "Interrupt": ("value", "id", "response_schema"),
    "Overwrite": ("value",),
    "Send": ("node", "arg", "timeout"),
}


def readable(tree: Tree) -> Tree:
    """Instances become dicts whose "$" is their class. Pydantic's secrets are masked."""
    if type(tree) is list:
        return [readable(item) for item in tree]
    if type(tree) is dict:
        return _tagged(tree) if TAG in tree else _readable_dict(tree)
    if type(tree) is bytes:
        return {TAG: "bytes", "base64": b64encode(tree).decode()}
    return str(tree) if type(tree) is float and not isfinite(tree) else tree


def _readable_dict(tree: dict[str, Tree]) -> dict[str, Tree]:
    """A dict of any keys. One whose keys are not all plain strings is stored as a tagged list of pairs."""
    if TAG in tree:
        pairs = cast("list[list[Tree]]", tree["v"])
        return {str(readable(key)): readable(item) for key, item in pairs}
    return {key: readable(item) for key, item in tree.items()}


def _tagged(tree: dict[str, Any]) -> Tree:
    """What is under "v" has another shape for each tag: see `plait.codec.standard`."""
    tag, data = tree[TAG], tree.get("v", ())
    if tag in messages.TAGS:
        return {"type": tag, **{key: readable(item) for key, item in tree.items() if key != TAG}}
    if "class" in tree:
        return _instance(tag, tree["class"].rpartition(":")[2], data)
    if tag in _SHOWN_AS_TEXT:
        return str(unpack(tree))
    if tag in _FIELDS:
        return {TAG: tag, **dict(zip(_FIELDS[tag], map(readable, data), strict=False))}
    match tag:
        case "dict":
            return _readable_dict(tree)
        case "datetime" | "time":
            return str(unpack(tree).isoformat())
        case "int":
            return int(data, 16) if len(data) < 500 else data  # Python refuses to print a huge one
        case "str":
            return str(data, errors="replace")
        case "deque" | "Pattern":
            return readable(data[0])
        case "defaultdict":
            return readable(data[1])
        case "pydantic":
            return "**********" if data[0].startswith("Secret") else str(data[1])
        case "pandas.Timestamp":
            return str(data["utc"]) + ("Z" if data["zone"] else "")
        case "pandas.DataFrame" | "pandas.Series":
            return {TAG: tag, **_readable_dict(data)}
        case "numpy":
            return {TAG: "numpy", "dtype": readable(data[0]), "shape": data[1], "data": readable(data[2])}
    return readable(data)


def _instance(kind: str, name: str, data: Any) -> Tree:
    match kind:
        case "enum":
            return f"{name}.{data}"
        case "dataclass":
            return {TAG: name, **_readable_dict(data)}
        case "model" | "model1":
            extra = data[2] if kind == "model" else None
            return {TAG: name, **_readable_dict(data[0]), **_readable_dict(extra or {})}
        case "error":
            return {TAG: name, "args": readable(data[0])}
    return {TAG: name, "items": readable(data)}
