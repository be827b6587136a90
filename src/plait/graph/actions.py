"""Turning what users pass as a node or a router into an `Action`. Signatures are read here, once."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeGuard

import typing_extensions

from plait.engine.context import TaskContext, current_task
from plait.engine.fields import FieldSpec
from plait.engine.layout import PREVIOUS, ROOT
from plait.engine.outcomes import Values
from plait.engine.plan import Action, Program, ReadState
from plait.engine.task_runtime import runtime_of
from plait.errors import InvalidGraphError, NodeError
from plait.graph.models import constructor
from plait.graph.schema import has_fields
from plait.streams.task_config import config_of_task

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable

INJECTED: dict[str, Callable[[TaskContext], object]] = {
    "config": config_of_task,
    "runtime": runtime_of,
    "writer": lambda task: task.write_custom,
    "store": lambda task: task.run.store,
    "previous": lambda task: task.position.values.get(PREVIOUS),
    "error": lambda task: task.handling and NodeError(task.node.name, task.handling),
}


def name_of_callable(action: object) -> str | None:
    while isinstance(action, partial):
        action = action.func
    if is_runnable(action):
        return action.get_name()
    return getattr(action, "__name__", type(action).__name__) if callable(action) else None


def is_runnable(action: object) -> TypeGuard[Runnable[object, object]]:
    """Without importing langchain-core. A compiled graph counts as one."""
    module = sys.modules.get("langchain_core.runnables.base")
    return isinstance(action, Program) or (module is not None and module.Runnable in type(action).__mro__)


def injected_parameters(
    function: Callable[..., object], skip: int = 1
) -> dict[str, Callable[[TaskContext], object]]:
    """Of the parameters after the first `skip`, those that Plait fills in."""
    try:
        parameters = list(inspect.signature(function).parameters.values())[skip:]
    except ValueError:
        return {}
    bound = function.keywords if isinstance(function, partial) else {}
    injected = {}
    for parameter in parameters:
        name, default = parameter.name, parameter.default
        by_keyword = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        # With a default of its own, a parameter such as `store="north"` means something else.
        is_ours = default is parameter.empty or default is None or name in ("writer", "previous")
        if name in INJECTED and name not in bound and by_keyword and is_ours:
            injected[name] = INJECTED[name]
    return injected


def own_action(action: object) -> Action | None:
    """The quicker way to call it that a runnable of Plait's own may offer."""
    offer = getattr(type(action), "as_plait_call", None)
    return offer(action) if offer else None


def as_action(action: object, name: str) -> Action:
    if isinstance(action, Action):
        return action
    if own := own_action(action):
        return own
    if is_runnable(action):
        runnable = action
        return Action(
            lambda value: runnable.invoke(value, config_of_task(current_task())),
            lambda value: runnable.ainvoke(value, config_of_task(current_task())),
        )
    if not callable(action):
        raise InvalidGraphError(
            f"{name!r} must be a function, a runnable or a compiled graph, not {action!r:.80}."
        )
    function, injected = action, injected_parameters(action).items()
    if not injected:
        return Action.of(function)

    def with_injections(value: object) -> object:
        task = current_task()
        return function(value, **{key: get(task) for key, get in injected})

    return Action.of(with_injections, like=function)


def hints_of(action: object) -> tuple[type[Any] | None, object]:
    """The state class that a function's first parameter is annotated with, and its return annotation."""
    if isinstance(action, Action | partial) or is_runnable(action) or not callable(action):
        return None, None
    first = result = None
    with suppress(Exception):  # annotations that cannot be resolved say nothing
        hints = typing_extensions.get_type_hints(
            action if inspect.isroutine(action) else type(action).__call__
        )
        result = hints.get("return")
        first = hints.get(next(iter(inspect.signature(action).parameters)))
    return first if has_fields(first) else None, result


def state_reader(
    schema: object,
    fields: Mapping[str, FieldSpec],
    everything: Mapping[str, FieldSpec],
    *,
    build: bool = True,
) -> ReadState:
    """How a node whose input has `fields` reads the state. Unless told to `build`, it gets a dict."""
    if ROOT in fields:
        return lambda values: values.get(ROOT)
    make = constructor(schema) if build else None
    managed = {name: field.managed for name, field in fields.items() if field.managed}
    if not make and not managed and fields.keys() == everything.keys():
        return dict.copy

    def read(values: Values) -> object:
        state = {name: values[name] for name in fields if name in values}
        for name, compute in managed.items():
            task = current_task()
            state[name] = compute(task.run.settings.recursion_limit - (task.step - task.run.first_step))
        return make(state) if make else state

    return read
