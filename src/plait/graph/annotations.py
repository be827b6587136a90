"""Reading one field's annotation: its type, and the reducer and markers beside it."""

from __future__ import annotations

import collections.abc
import inspect
import typing
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Annotated, Union, get_args, get_origin

import typing_extensions

from plait.engine.fields import FieldSpec, Reducer, add_items
from plait.errors import InvalidGraphError
from plait.graph.markers import Managed, OmitFromSchema
from plait.graph.models import class_of
from plait.reducers import add_messages

_QUALIFIERS = (typing.Required, typing.NotRequired, typing_extensions.ReadOnly)
_CONCRETE: dict[object, type] = {
    collections.abc.Sequence: list,
    collections.abc.MutableSequence: list,
    collections.abc.Set: set,
    collections.abc.MutableSet: set,
    collections.abc.Mapping: dict,
    collections.abc.MutableMapping: dict,
}
# Channels are known by name, so that LangGraph's own work too, where it is installed.
_PEERS_MODULES = ("langgraph.channels.", "langgraph.managed.")
_CHANNEL_MODULES = ("plait.graph.markers", *_PEERS_MODULES)


def read_field(name: str, hint: object, default: Callable[[], object] | None = None) -> FieldSpec:
    annotation, extras = _unwrap(hint)
    field = FieldSpec(name=name, annotation=annotation, default=default)
    for extra in extras:
        kind = extra if isinstance(extra, type) else type(extra)
        if isinstance(extra, OmitFromSchema):
            field.in_input &= not extra.input
            field.in_output &= not extra.output
        elif isinstance(extra, Managed):
            field.managed, field.default = extra.compute, None
        elif any(base.__module__.startswith(_CHANNEL_MODULES) for base in kind.__mro__):
            _read_channel(field, kind, extra)
        elif callable(extra) and not isinstance(extra, type):
            field.reducer = _checked(name, extra)
            field.empty = getattr(extra, "empty", None) or _empty(annotation)
    reducer = getattr(field.reducer, "func", field.reducer)
    field.holds_messages = reducer is add_messages or getattr(reducer, "holds_messages", False)
    field.prepare_write = getattr(reducer, "prepare_write", None)
    return field


def _read_channel(field: FieldSpec, kind: type, channel: object) -> None:
    # A subclass of somebody's own does what its methods say, and Plait calls none of them.
    name = kind.__name__ if kind.__module__.startswith(("plait.", *_PEERS_MODULES)) else ""
    operator = getattr(channel, "operator", None)
    if name in ("EphemeralValue", "UntrackedValue"):
        field.ephemeral |= name == "EphemeralValue"
        field.untracked |= name == "UntrackedValue"
        if getattr(channel, "guard", True) is False:
            field.reducer = _keep_last
    elif name == "BinaryOperatorAggregate" and callable(operator):
        field.reducer = _checked(field.name, operator)
        field.empty = _empty(getattr(channel, "typ", None) or field.annotation)
    elif name == "PerRun":
        field.per_run = True
    elif name == "Topic":
        field.reducer, field.is_topic = add_items, True
        field.ephemeral = getattr(channel, "accumulate", False) is not True
    elif name != "LastValue":
        raise InvalidGraphError(
            f"Field {field.name!r} is annotated with {kind.__module__}.{kind.__qualname__}, which Plait cannot "
            "run. Give it a reducer, as in Annotated[list, operator.add], or use LastValue, Topic, "
            "BinaryOperatorAggregate(type, reducer), EphemeralValue, UntrackedValue or Plait's RemainingSteps."
        )


def _keep_last(current: object, update: object) -> object:
    return update


def _unwrap(hint: object) -> tuple[object, list[object]]:
    """The type inside any mix of Required, NotRequired, Optional and Annotated, and all the annotations."""
    origin, args = get_origin(hint), get_args(hint)
    if origin is Annotated:
        inner, extras = _unwrap(args[0])
        return inner, [*extras, *args[1:]]
    if origin in _QUALIFIERS:
        return _unwrap(args[0])
    if origin in (Union, UnionType) and len(args) == 2 and NoneType in args:
        inner, extras = _unwrap(next(arg for arg in args if arg is not NoneType))
        if extras:
            return inner, extras
    if type(hint).__name__ == "TypeAliasType" and hasattr(hint, "__value__"):
        return _unwrap(hint.__value__)
    return hint, []


def _checked(name: str, reducer: Reducer) -> Reducer:
    try:
        inspect.signature(reducer).bind(None, None)
    except TypeError:
        raise InvalidGraphError(
            f"Invalid reducer signature for field {name!r}: {reducer!r} must take (current, update)."
        ) from None
    except ValueError:  # some built-in functions have no signature
        pass
    return reducer


def _empty(annotation: object) -> Callable[[], object] | None:
    """The type itself, if calling it gives a value for a reducer to start from."""
    make: Callable[[], object] = _CONCRETE.get(class_of(annotation), class_of(annotation))
    try:
        make()
    except Exception:
        return None
    return make
