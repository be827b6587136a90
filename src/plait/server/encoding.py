"""Any value that a graph may hold or raise, as JSON."""

from __future__ import annotations

import dataclasses
import re
from collections import deque
from collections.abc import Mapping
from typing import Any

import msgspec

from plait.types import Interrupt

# Pydantic quotes the value that it rejected, which may be a whole state with its private fields.
_QUOTED_INPUT = re.compile(r"input_value=.*?(?:, (?=input_type=)|$)", re.DOTALL)
_DEEPEST = 100
# Their classes dump each field as it is. Reading the fields is several times faster, and every token is one.
_MESSAGE_MODULES = frozenset(f"langchain_core.messages.{kind}" for kind in ("ai", "human", "system", "tool"))


def describe_error(error: BaseException) -> dict[str, str]:
    return {"error": type(error).__name__, "message": safe_message(str(error))}


def safe_message(text: str) -> str:
    text = _QUOTED_INPUT.sub("", text.partition("Traceback (most recent call last)")[0][:20_000])
    return text.encode(errors="replace").decode()


def describe_interrupt(item: Interrupt) -> dict[str, Any]:
    schema = {"response_schema": item.response_schema} if item.response_schema else {}
    return {"value": item.value, "id": item.id, **schema}


def _simpler(value: Any) -> Any:
    if type(value).__module__ in _MESSAGE_MODULES and hasattr(value, "model_dump"):
        return vars(value) | (value.__pydantic_extra__ or {})
    if isinstance(value, BaseException):
        return describe_error(value)
    if not isinstance(value, type):
        for method in ("model_dump", "tolist", "isoformat"):
            if callable(convert := getattr(value, method, None)):
                return convert()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, deque | range):
        return list(value)
    for kind in (int, float, str):
        if isinstance(value, kind):
            return kind(value)
    # Not its repr, which can show whatever a client or a connection holds.
    has_text = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])
    return str(value) if has_text else f"<{type(value).__name__}>"


_encode = msgspec.json.Encoder(enc_hook=_simpler).encode


def to_json(value: Any) -> bytes:
    try:
        return _encode(value)
    except (TypeError, ValueError, RecursionError):
        return _encode(_repaired(value, ()))


def _repaired(value: Any, inside: tuple[int, ...]) -> Any:
    """The slow way, for what JSON has no room for: odd keys, broken text, cycles."""
    if id(value) in inside or len(inside) > _DEEPEST:
        return "..."
    inside = (*inside, id(value))
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, Mapping):
        return {_repaired(str(key), inside): _repaired(item, inside) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_repaired(item, inside) for item in value]
    if isinstance(value, msgspec.Struct):
        return _repaired(msgspec.structs.asdict(value), inside)
    if dataclasses.is_dataclass(value):
        return _repaired(
            {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, inside
        )
    try:
        return msgspec.Raw(_encode(value))
    except (TypeError, ValueError, RecursionError):
        return _repaired(_simpler(value), inside)
