"""The arguments of a generic Pydantic model, such as the `int` of `Page[int]`.

Pydantic makes such a class when it is first subscripted, which a new process may not have done yet. So
the arguments are stored, each as a class's name, None, or a list of an origin and its own arguments.
"""

from __future__ import annotations

import typing
from collections.abc import Callable
from functools import reduce
from operator import or_
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from plait.codec.classes import name_of
from plait.errors import SerializationError

_CONTAINER_MODULES = ("builtins", "collections", "collections.abc")
# Pydantic makes another class for `List[int]` than for `list[int]`, and for `Optional[int]` than for `int | None`.
_FROM_TYPING = ("Union", "List", "Dict", "Set", "Tuple", "Sequence", "Mapping")


def origin_and_arguments(annotation: object) -> list[Any]:
    """Empty unless it is a generic model with arguments."""
    metadata = getattr(annotation, "__pydantic_generic_metadata__", None)
    return [metadata["origin"], *metadata["args"]] if metadata and metadata["origin"] else []


def split(cls: type) -> tuple[type, list[object]] | None:
    """The origin of `cls` and its arguments as plain data, if they would give this very class again."""
    if not (parts := origin_and_arguments(cls)):
        return None
    mentioned: dict[str, type] = {}
    arguments = [_describe(argument, mentioned) for argument in parts[1:]]
    return (
        (parts[0], arguments) if with_arguments(parts[0], arguments, mentioned.__getitem__) is cls else None
    )


def _describe(annotation: object, mentioned: dict[str, type]) -> object:
    if annotation is None or annotation is NoneType:
        return None
    if annotation is ...:
        return "..."
    origin, *arguments = origin_and_arguments(annotation) or [get_origin(annotation), *get_args(annotation)]
    if origin is Literal:
        return ["Literal", *(value for value in arguments if type(value) in (str, int, bool, NoneType))]
    if origin is not None:
        head: object = repr(annotation).removeprefix("typing.").partition("[")[0]
        if origin is Union:
            head = "Union"
        elif origin is UnionType:
            head = "|"
        elif head not in _FROM_TYPING:
            head = _describe(origin, mentioned)
        return [head, *(_describe(argument, mentioned) for argument in arguments)]
    if isinstance(annotation, type):
        mentioned[name_of(annotation)] = annotation
        return name_of(annotation)
    return "?"


def with_arguments(origin: type, arguments: list[object], named: Callable[[str], type]) -> type:
    """`origin` itself if an argument is not loaded, or no longer fits. Its instances have the same fields."""
    try:
        cls: type = _subscript(origin, [_annotation(argument, named) for argument in arguments])
    except (LookupError, SerializationError, TypeError):
        return origin
    return cls


def _annotation(description: Any, named: Callable[[str], type]) -> object:
    """Never a string, which Pydantic would evaluate."""
    if description is None:
        return None
    if isinstance(description, str):
        return ... if description == "..." else named(description)
    head, *rest = description
    if head == "Literal":
        return Literal[tuple(rest)]
    arguments = [_annotation(item, named) for item in rest]
    if head == "|":
        return reduce(or_, arguments)
    if head in _FROM_TYPING:
        return getattr(typing, head)[tuple(arguments)]
    return _subscript(named(head), arguments)


def _subscript(origin: Any, arguments: list[object]) -> Any:
    if origin.__module__ not in _CONTAINER_MODULES and not hasattr(origin, "__pydantic_generic_metadata__"):
        raise TypeError("only containers and models are given arguments")
    return origin[arguments[0] if len(arguments) == 1 else tuple(arguments)]
