"""What can be told of a node from the names that its function uses, without running it."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType

from plait.engine.plan import Program
from plait.types import Command, Send

_STEERING_NAMES = ("Command", "Send")


def names_in(code: CodeType) -> Iterator[str]:
    """Comprehensions and inner functions have code objects of their own."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def referenced_by(action: object) -> list[object]:
    """The objects that a function names, in its closure and its module."""
    if not inspect.isfunction(action):
        return []
    found: list[object] = []
    for cell in action.__closure__ or ():
        with suppress(ValueError):  # an empty cell
            found.append(cell.cell_contents)
    return found + [action.__globals__.get(name) for name in names_in(action.__code__)]


def find_subgraph(action: object) -> Program | None:
    """The graph that a node is, or that its function refers to by name."""
    attributes = getattr(action, "__dict__", {})
    functions = [action, attributes.get("func"), attributes.get("afunc")]  # a runnable may wrap them
    named = [item for function in functions for item in referenced_by(function)]
    for item in [action, attributes.get("bound"), *named]:
        # Not isinstance, which would wake any lazy proxy among a module's globals.
        if issubclass(type(item), Program) and isinstance(item, Program) and item.checkpointer is not False:
            return item
    return None


def may_steer(action: object, depth: int = 2) -> bool:
    """Whether a function, or one that it calls, might make a Command or a Send, by whatever name."""
    action = getattr(action, "__func__", action)
    if not inspect.isfunction(action):
        return True
    names = set(names_in(action.__code__))
    if not names.isdisjoint(_STEERING_NAMES):
        return True
    items = [*referenced_by(action), *(action.__defaults__ or ())]
    items += [vars(item).get(name) for item in items if type(item) is ModuleType for name in names]
    for item in items:
        if type(item) is partial:
            item = item.func
        if issubclass(type(item), Command | Send | Program):
            return True
        if type(item) is type and issubclass(item, Command | Send):
            return True
        if depth and type(item) is FunctionType and may_steer(item, depth - 1):
            return True
    return False
