"""The one exit for private fields. Streams, traces and HTTP responses all pass through here."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import replace
from operator import is_

from plait.engine.layout import attributes_of, is_pairs
from plait.reducers import is_message
from plait.types import Command, Send

_DEEPEST = 100


def visible(state: object, hidden: Set[str]) -> object:
    """A state or an update without its private fields. What the other fields hold is not looked into."""
    if not hidden:
        return state
    if isinstance(state, dict):
        return {name: item for name, item in state.items() if name not in hidden}
    attributes = None if is_message(state) else attributes_of(state)
    if attributes and any(name in hidden for name, _ in attributes):
        return visible(dict(attributes), hidden)
    return state


def visible_result(result: object, hidden: Set[str]) -> object:
    """`visible` for whatever a node or a tool may return."""
    if isinstance(result, Command):
        update = result.update
        if is_pairs(update):
            update = [pair for pair in update if pair[0] not in hidden]
        return replace(result, update=visible(update, hidden), goto=visible_argument(result.goto, hidden))
    if isinstance(result, Send):
        return visible_argument(result, hidden)
    if type(result) is list:
        return [visible_result(item, hidden) for item in result]
    return visible(result, hidden)


def visible_argument(argument: object, hidden: Set[str], above: tuple[int, ...] = ()) -> object:
    """`visible` for a value of any shape, such as a `Send` carries: it may hold a state at any depth.

    Returns `argument` itself if there is nothing to leave out. `above` has the ids of what encloses it.
    """
    if not hidden or isinstance(argument, str | int | float | None) or is_message(argument):
        return argument
    if id(argument) in above or len(above) > _DEEPEST:
        return "..."
    above = (*above, id(argument))
    if isinstance(argument, Send):
        return Send(argument.node, visible_argument(argument.arg, hidden, above), timeout=argument.timeout)
    if isinstance(argument, list | tuple) and not hasattr(argument, "_asdict"):
        items = [visible_argument(item, hidden, above) for item in argument]
        if all(map(is_, items, argument)):
            return argument
        return items if isinstance(argument, list) else tuple(items)

    if isinstance(argument, Mapping) and argument.get("type") == "tool_call":
        return argument  # its arguments come from a model, whatever they are called
    fields = _fields_of(argument)
    shown = {
        name: visible_argument(item, hidden, above) for name, item in fields.items() if name not in hidden
    }
    if len(shown) == len(fields) and all(map(is_, shown.values(), fields.values())):
        return argument
    return shown


def _fields_of(value: object) -> Mapping[object, object]:
    if isinstance(value, Mapping):
        return value
    if hasattr(value, "_asdict"):
        return dict(value._asdict())
    return dict(attributes_of(value) or ())
