"""Reading a state class (TypedDict, data class or Pydantic model) into fields."""

from __future__ import annotations

import dataclasses
import inspect
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Annotated, Any, ClassVar, get_origin

import typing_extensions

from plait.engine.fields import FieldSpec
from plait.engine.layout import ROOT
from plait.errors import InvalidGraphError
from plait.graph.annotations import read_field
from plait.graph.models import class_of, is_pydantic


def has_fields(schema: object) -> bool:
    cls = class_of(schema)
    if not isinstance(cls, type) or get_origin(schema) is Annotated:
        return False
    return typing_extensions.is_typeddict(cls) or any(inspect.get_annotations(base) for base in cls.__mro__)


def read_fields(schema: object) -> dict[str, FieldSpec]:
    if not has_fields(schema):
        return {ROOT: read_field(ROOT, schema)}
    cls = class_of(schema)
    if "__plait_fields__" in vars(cls):
        return {name: dataclasses.replace(field) for name, field in cls.__plait_fields__.items()}
    return {name: read_field(name, hint, _starting_value(cls, name)) for name, hint in _hints(cls).items()}


def schema_with(name: str, fields: Mapping[str, FieldSpec], required: Sequence[str]) -> type[Any]:
    """A TypedDict that reads as exactly these fields."""
    hints = {key: field.annotation for key, field in fields.items()}
    hints |= {key: typing.Required[hints[key]] for key in required}
    make: Callable[..., type[Any]] = typing_extensions.TypedDict  # type: ignore[assignment]
    schema = make(name, hints, total=False)
    schema.__plait_fields__ = dict(fields)
    return schema


def _hints(cls: type[Any]) -> dict[str, object]:
    if is_pydantic(cls):
        return {
            name: Annotated[info.annotation, *info.metadata] if info.metadata else info.annotation
            for name, info in cls.__pydantic_fields__.items()
        }
    try:
        hints = typing_extensions.get_type_hints(cls, include_extras=True)
    except NameError as error:
        raise InvalidGraphError(
            f"The annotations of {cls.__name__} cannot be read: {error}. They hold the reducers, so every name "
            "in them must be defined at the top level of the module, not in a function or under TYPE_CHECKING."
        ) from None
    return {
        name: hint for name, hint in hints.items() if class_of(hint) is not ClassVar and name != "__slots__"
    }


def default_of(cls: type[Any], name: str) -> Callable[[], object] | None:
    """A maker of the default that the class declares for a field, if it declares one."""
    if is_pydantic(cls):
        info = cls.__pydantic_fields__[name]
        if info.default_factory:
            return None if info.default_factory_takes_validated_data else info.default_factory
        return None if info.is_required() else partial(deepcopy, info.default)
    if dataclasses.is_dataclass(cls) and (field := cls.__dataclass_fields__.get(name)):
        if field.default_factory is not dataclasses.MISSING:
            return field.default_factory
        return None if field.default is dataclasses.MISSING else partial(deepcopy, field.default)
    for base in _ancestry(cls):
        if name in vars(base):
            return partial(deepcopy, vars(base)[name])
    return None


def _starting_value(cls: type[Any], name: str) -> Callable[[], object] | None:
    """A None default is left to the class's constructor, so results hold only fields that have a value."""
    make = default_of(cls, name)
    is_none = isinstance(make, partial) and make.func is deepcopy and make.args[0] is None
    has_constructor = is_pydantic(cls) or dataclasses.is_dataclass(cls)
    return None if is_none and has_constructor else make


def _ancestry(cls: object) -> Iterator[type]:
    """A TypedDict forgets its bases, and with them their defaults, except in `__orig_bases__`."""
    if cls not in (dict, object) and isinstance(cls, type):
        yield cls
        for base in vars(cls).get("__orig_bases__", cls.__bases__):
            yield from _ancestry(class_of(base))
