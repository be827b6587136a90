"""Sizes of a conversation: in messages, in tokens, or as a fraction of the model's window."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from typing_extensions import TypedDict

from plait.errors import InvalidGraphError

ContextSize: TypeAlias = tuple[Literal["fraction"], float] | tuple[Literal["tokens", "messages"], int]
Size: TypeAlias = tuple[str, int]  # a fraction has become tokens

_UNITS = ("tokens", "messages", "fraction")


class TriggerClause(TypedDict, total=False):
    """Met when all of its sizes are reached."""

    tokens: int
    messages: int
    fraction: float


def trigger_clauses(trigger: Any, model: Any) -> list[list[Size]]:
    """The trigger is met when all the sizes of any one clause are reached."""
    if not isinstance(trigger, list | tuple | Mapping | None):
        raise TypeError(f"Unsupported trigger type: {trigger!r}. Write, for example, ('tokens', 4000).")
    if trigger is None:
        return []
    items = trigger if isinstance(trigger, list) else [trigger]
    return [[size_of(size, "trigger", model) for size in _sizes_in(item)] for item in items]


def _sizes_in(item: Any) -> list[Any]:
    if isinstance(item, tuple):
        return [item]
    if not isinstance(item, Mapping):
        raise TypeError(f"Unsupported trigger item type: {item!r}. Each is a (unit, size) tuple or a dict.")
    if not item:
        raise InvalidGraphError(f"A trigger clause needs at least one of {_UNITS}.")
    if unknown := [unit for unit in item if unit not in _UNITS]:
        raise InvalidGraphError(f"Unsupported trigger metric {unknown[0]!r}. Use one of {_UNITS}.")
    return list(item.items())


def size_of(size: Any, role: str, model: Any) -> Size:
    if not isinstance(size, tuple | list) or len(size) != 2 or size[0] not in _UNITS:
        raise InvalidGraphError(f"Unsupported context size type in {role}={size!r}. Use one of {_UNITS}.")
    unit, amount = size
    if isinstance(amount, bool):
        raise InvalidGraphError(f"A {unit} {role} value must be numeric, not {amount!r}.")
    if unit == "fraction":
        return "tokens", _share_of_window(amount, role, model)
    if not isinstance(amount, int):
        raise InvalidGraphError(f"{unit} {role} values must be integers, not {amount!r}.")
    if amount <= 0:
        raise InvalidGraphError(f"{role} thresholds must be greater than 0, not {amount}.")
    return unit, amount


def _share_of_window(fraction: Any, role: str, model: Any) -> int:
    if not isinstance(fraction, int | float):
        raise InvalidGraphError(f"Fraction {role} values must be numeric, not {fraction!r}.")
    if not 0 < fraction <= 1:
        raise InvalidGraphError(f"Fractional {role} values must be between 0 and 1, not {fraction}.")
    if not (window := (getattr(model, "profile", None) or {}).get("max_input_tokens")):
        raise InvalidGraphError(
            f"Model profile information is required to use fractional token limits. Give {role} in tokens, "
            "or create the model with profile={'max_input_tokens': ...}."
        )
    return max(1, int(window * fraction))
