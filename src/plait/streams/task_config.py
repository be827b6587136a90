"""A task as langchain-core sees it: the config that it passes to every model, tool and graph it calls."""

from __future__ import annotations

import sys
from collections import UserDict
from collections.abc import Callable, ItemsView, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Final, cast
from weakref import WeakValueDictionary

from plait.engine.context import CURRENT, TaskContext
from plait.engine.runtime import Runtime
from plait.engine.scheduler import Target
from plait.engine.settings import Callbacks
from plait.engine.task_runtime import runtime_of

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

TASK_KEY: Final = "__plait_task"
RESERVED_PREFIX: Final = "__pregel_"
"""Of the keys in `configurable` that belong to one task, so that a graph which it calls does not inherit them."""
RUNTIME_KEY: Final = f"{RESERVED_PREFIX}runtime"
"""Where a caller may pass a `Runtime`, for its context and its store."""

CONFIG_EXTENSIONS: list[Callable[[TaskContext], Mapping[str, object]]] = []
"""Each adds reserved keys to the `configurable` of every task."""

WATCHED_TASKS: WeakValueDictionary[str, TaskContext] = WeakValueDictionary()
"""By namespace, for callbacks from a thread that was given a task's config but not its context."""


def task_path(target: Target, place: int) -> tuple[str | int, ...]:
    return ("__pregel_pull", target) if isinstance(target, str) else ("__pregel_push", place, False)


def triggers_of(task: TaskContext) -> tuple[str, ...]:
    return ("__pregel_push",) if task.send or task.caller else (f"branch:to:{task.node.name}",)


def place_of(task: TaskContext) -> dict[str, object]:
    """What a task adds to the metadata of its run."""
    return {
        **task.node.metadata,
        "langgraph_step": task.step,
        "langgraph_node": task.node.name,
        "langgraph_triggers": triggers_of(task),
        "langgraph_path": task_path(task.send or task.node.name, task.place),
        "langgraph_checkpoint_ns": "|".join(task.namespace),
    }


def config_of_task(task: TaskContext) -> RunnableConfig:
    if task.config is None:
        settings, place = task.run.settings, place_of(task)
        namespace = str(place["langgraph_checkpoint_ns"])
        config = {
            **settings.limits_given,
            "tags": settings.tags.copy(),
            "metadata": {**settings.metadata, **place},
            "callbacks": _callbacks_of(task),
            "configurable": {
                **settings.configurable,
                "checkpoint_ns": namespace,
                "checkpoint_id": None,
                TASK_KEY: task,
            },
        }
        task.config = cast("RunnableConfig", config)
        for extension in CONFIG_EXTENSIONS:
            task.config["configurable"].update(extension(task))
        if task.run.observers:
            WATCHED_TASKS[namespace] = task
    return task.config


def own_callbacks(task: TaskContext) -> Callbacks:
    return task.callbacks or (task.span.callbacks if task.span else None)


def _callbacks_of(task: TaskContext) -> Callbacks:
    callbacks = own_callbacks(task) or (_callbacks_of(task.caller) if task.caller else task.run.callbacks)
    if not task.callbacks_are_signs_of_life:
        return callbacks
    from plait.streams.signs_of_life import SignsOfLife

    return merge_callbacks(callbacks, [SignsOfLife(task)])


def merge_callbacks(first: Callbacks, second: Callbacks) -> Callbacks:
    """Neither is changed. If one is a manager, the result is a copy of it."""
    if not first or not second:
        return first or second
    if isinstance(first, list):
        if isinstance(second, list):
            return first + [handler for handler in second if handler not in first]
        return merge_callbacks(second, first)
    merged = first.copy()
    for handler in second if isinstance(second, list) else second.inheritable_handlers:
        merged.add_handler(handler, inherit=True)
    return merged


class _CurrentConfig(UserDict[str, object]):
    """Stands in langchain-core's context variable for a whole run, so that a step need not set it."""

    def __init__(self) -> None:
        pass

    @property
    def data(self) -> dict[str, object]:  # type: ignore[override]
        task = CURRENT.get()
        return cast(dict[str, object], config_of_task(task)) if task else {}

    def __bool__(self) -> bool:
        return CURRENT.get() is not None

    def items(self) -> ItemsView[str, object]:
        return self.data.items()

    def copy(self) -> dict[str, object]:  # type: ignore[override]
        return self.data.copy()


CURRENT_CONFIG = _CurrentConfig()


def langchain_config_var() -> ContextVar[Mapping[str, Any] | None] | None:
    """If langchain-core has not been imported, there are no runnables for a config to reach."""
    return getattr(sys.modules.get("langchain_core.runnables.config"), "var_child_runnable_config", None)


def ambient_config() -> RunnableConfig:
    """The config of whatever runnable or task this code is running in, or an empty one."""
    var = langchain_config_var()
    config = var.get() if var else None
    return cast(
        "RunnableConfig", CURRENT_CONFIG.data if config is None or config is CURRENT_CONFIG else config
    )


def ambient_callbacks() -> Callbacks:
    """Those of `ambient_config`, without making a task's config just for this."""
    var, task = langchain_config_var(), CURRENT.get()
    if var and var.get() is CURRENT_CONFIG and task and task.config is None:
        return _callbacks_of(task)
    return ambient_config().get("callbacks")


def runtime_in(config: Mapping[str, Any]) -> Runtime[Any] | None:
    """The runtime that a config carries: one that was put there, or else that of the task it was made for."""
    configurable = config.get("configurable") or {}
    if (given := configurable.get(RUNTIME_KEY)) is not None:
        return cast("Runtime[Any]", given)
    return runtime_of(configurable[TASK_KEY]) if TASK_KEY in configurable else None


def ambient_runtime() -> Runtime[Any] | None:
    """That of the running task. Code on another thread, or outside any graph, has only its config."""
    task = CURRENT.get()
    return runtime_of(task) if task else runtime_in(ambient_config())
