"""Which graphs a node may call, as far as the names in its code show. Nothing is run to find out.

A sub-agent is usually a global, or a closure's variable, of a tool that a tool node holds. So the search
goes from a node through functions, containers and attributes, and stops at each graph that it meets.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from types import FunctionType, MethodType
from typing import NamedTuple, cast

from plait.graph.references import names_in, referenced_by
from plait.graph.specs import BuiltProgram

# Where runnables, tools and decorators keep what they wrap.
_WRAPPED = frozenset({"bound", "func", "afunc", "coroutine", "first", "middle", "last", "__wrapped__"})
_ENTRY_METHODS = ("__call__", "_run", "_arun")
_LIBRARIES = ("plait.", "langchain_core.", "pydantic.")  # their own code names none of a project's graphs
_DEEPEST = 8
_MOST_OBJECTS = 2000
_MOST_ITEMS = 100  # of one container


class Callee(NamedTuple):
    graph: BuiltProgram
    tool: str | None  # the name of the tool that calls it


class _Lead(NamedTuple):
    item: object
    names: frozenset[str] = frozenset()  # that the code which holds it uses, and so may be its attributes
    depth: int = 0


def graphs_called_by(action: object) -> list[Callee]:
    callees = [Callee(graph, None) for graph in _search(action)]
    for name, tool in tools_of(action).items():
        callees += [Callee(graph, name) for graph in _search(tool)]
    return callees


def tools_of(action: object) -> dict[str, object]:
    """By name, if `action` is a tool node."""
    return cast("dict[str, object]", _attributes(action).get("tools_by_name", {}))


def _search(start: object) -> Iterator[BuiltProgram]:
    queue = deque([_Lead(start)])
    seen: dict[int, object] = {}  # holding each object keeps its id from being used again
    while queue and len(seen) < _MOST_OBJECTS:
        lead = queue.popleft()
        if id(lead.item) in seen:
            continue
        seen[id(lead.item)] = lead.item
        # Not isinstance, which would wake any lazy proxy among a module's globals.
        if issubclass(type(lead.item), BuiltProgram):
            yield cast(BuiltProgram, lead.item)
        elif lead.depth < _DEEPEST:
            items, names = _held_by(lead)
            queue += [_Lead(item, names, lead.depth + 1) for item in items]


def _held_by(lead: _Lead) -> tuple[list[object], frozenset[str]]:
    item, names = lead.item, lead.names
    if type(item) is FunctionType:
        if not _is_the_projects(item):
            return [cell for cell in _closure_of(item) if callable(cell)], names
        return [*referenced_by(item), *(item.__defaults__ or ())], frozenset(names_in(item.__code__))
    if type(item) is MethodType:
        return [item.__func__, item.__self__], names | _names_of(item.__func__)
    if type(item) is partial:
        return [item.func, *item.args, *item.keywords.values()], names
    if type(item) is dict:
        return list(islice(item.values(), _MOST_ITEMS)), names
    if issubclass(type(item), list | tuple):
        return list(cast("list[object]", item)[:_MOST_ITEMS]), names

    if "bind_tools" in names and "args_schema" in _attributes(item):
        return [], names  # a tool that is only being shown to a model
    methods = [vars(kind).get(name) for kind in type(item).__mro__ for name in (*_ENTRY_METHODS, *names)]
    own = list(filter(_is_the_projects, methods))
    names = names.union(*map(_names_of, own))
    attributes = [value for name, value in _attributes(item).items() if name in names or name in _WRAPPED]
    return [*own, *attributes], names


def _closure_of(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # an empty cell
            yield cell.cell_contents


def _names_of(function: object) -> frozenset[str]:
    if not _is_the_projects(function):
        return frozenset()
    return frozenset(names_in(cast(FunctionType, function).__code__))


def _is_the_projects(function: object) -> bool:
    return type(function) is FunctionType and not (function.__module__ or "").startswith(_LIBRARIES)


def _attributes(item: object) -> dict[str, object]:
    try:
        return dict(object.__getattribute__(item, "__dict__"))
    except AttributeError:
        return {}
