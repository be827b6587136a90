"""Copies that keep one piece of code from editing what another one holds."""

from __future__ import annotations

import dataclasses
from collections import deque
from copy import copy
from typing import TypeVar, cast

T = TypeVar("T")

_CONTAINERS: frozenset[type] = frozenset({list, dict, set})
_ATOMS = frozenset({str, int, float, bool, bytes, type(None)})


def shallow_copy(value: T) -> T:
    return copy(value) if isinstance(value, list | dict | set | deque) else value


def copy_containers(value: T) -> T:
    """Copy nested lists, dicts and sets, but not the other objects in them."""
    if type(value) not in _CONTAINERS:
        return value
    result = copy(value)
    copies: dict[int, object] = {id(value): result}
    unvisited: list[object] = [result]
    while unvisited:
        container = unvisited.pop()
        if isinstance(container, dict | list):
            for key, item in container.items() if isinstance(container, dict) else enumerate(container):
                if type(item) in _CONTAINERS:
                    if id(item) not in copies:
                        copies[id(item)] = item.copy()
                        unvisited.append(copies[id(item)])
                    container[key] = copies[id(item)]
    return result


def copy_data(value: T, copies: dict[int, object]) -> T:
    """Copy containers, data classes and Pydantic models (so messages too) at any depth.

    Anything else, such as a connection, is shared. `copies` holds the copy of each object that has
    been met, by its id: enter an object as its own copy to have it shared.
    """
    if type(value) in _ATOMS:
        return value
    if id(value) in copies:
        return cast(T, copies[id(value)])
    if isinstance(value, tuple) and not hasattr(value, "_fields"):
        return cast(T, tuple(copy_data(item, copies) for item in value))
    is_record = dataclasses.is_dataclass(value) or hasattr(type(value), "__pydantic_fields__")
    if isinstance(value, type) or not (is_record or isinstance(value, list | dict | set | deque | bytearray)):
        return value

    result = copies[id(value)] = copy(value)
    if isinstance(result, list | deque):
        for index, item in enumerate(list(result)):
            result[index] = copy_data(item, copies)
    elif isinstance(result, dict):
        for key, item in list(result.items()):
            result[key] = copy_data(item, copies)
    elif hasattr(result, "__dict__"):
        vars(result).update({name: copy_data(item, copies) for name, item in vars(result).items()})
    elif dataclasses.is_dataclass(result):  # one with slots, and perhaps frozen
        for field in dataclasses.fields(result):
            if hasattr(result, field.name):
                object.__setattr__(result, field.name, copy_data(getattr(result, field.name), copies))
    return result
