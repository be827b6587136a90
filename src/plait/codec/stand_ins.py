"""Classes that stand in for local ones which the program has not made yet.

A class that a node defines exists only once that node has run, and no node runs until the thread has been
read. A stand-in has the name and the fields, but none of the methods. It is stored again as the original.
"""

from __future__ import annotations

import dataclasses
import warnings
from collections import namedtuple
from enum import Enum, Flag, IntFlag
from functools import lru_cache
from typing import Any
from weakref import WeakSet

from plait.errors import PlaitWarning

_stand_ins: WeakSet[type] = WeakSet()


def is_stand_in(cls: type) -> bool:
    return cls in _stand_ins


def outline(kind: str, value: Any) -> object:
    """What a stand-in needs to know beyond the instance's own data."""
    if kind == "namedtuple":
        return list(value._fields)
    if kind == "enum" and type(value.value) in (str, int, float, bool):
        return [value.value, isinstance(value, type(value.value))]
    return None


def stand_in(kind: str, name: str, data: Any, outlined: Any) -> type | None:
    match kind:
        case "model" | "model1":
            return _make(kind, name, tuple(data[0]))
        case "dataclass":
            return _make(kind, name, tuple(data))
        case "error":
            return _make(kind, name, ())
        case "namedtuple" if outlined is not None:
            return _make(kind, name, tuple(outlined))
        case "enum" if outlined is not None:
            return _make(kind, name, (data, *outlined))
    return None


@lru_cache(maxsize=256)
def _make(kind: str, name: str, details: tuple[Any, ...]) -> type:
    module, _, path = name.partition(":")
    cls = _new_class(kind, path.rpartition(".")[2], details)
    cls.__module__, cls.__qualname__ = module, path
    _stand_ins.add(cls)
    warnings.warn(
        f"A thread holds an instance of {name}, which this program has not made yet. It is read with its "
        "fields but without its methods. To get those too, define the class before the thread is read.",
        PlaitWarning,
        stacklevel=2,
    )
    return cls


def _new_class(kind: str, name: str, details: tuple[Any, ...]) -> type:
    if kind == "dataclass":
        return dataclasses.make_dataclass(name, details, unsafe_hash=True)
    if kind == "namedtuple":
        return namedtuple(name, details, rename=True)
    if kind == "error":
        return type(name, (Exception,), {})
    if kind == "enum":
        return _new_enum(name, *details)

    import pydantic.v1

    base = pydantic.BaseModel if kind == "model" else pydantic.v1.BaseModel
    members = {
        "__annotations__": dict.fromkeys(details, Any),
        "__module__": __name__,
        "__hash__": lambda self: hash(tuple(vars(self).values())),  # it may be in a set
    }
    return type(name, (base,), members)


def _new_enum(name: str, member: str | int, value: object, equals_its_value: bool) -> type:
    make: Any = Enum
    if isinstance(member, int):  # a flag is stored by its value
        make = IntFlag if equals_its_value else Flag
        cls: type = make(name, {f"BIT_{bit}": 1 << bit for bit in range(max(member.bit_length(), 1))})
    else:
        cls = make(name, {member: value}, type=type(value) if equals_its_value else None)
    return cls
