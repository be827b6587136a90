"""LangGraph's reserved config keys, and its functions for configs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Final

from plait.engine.context import CURRENT, TaskContext
from plait.engine.outcomes import Write
from plait.engine.pushing import push, values_with_pushed
from plait.engine.task_runtime import runtime_of
from plait.graph.config import merge_configs
from plait.streams.task_config import CONFIG_EXTENSIONS, RUNTIME_KEY, ambient_config

CONF: Final = "configurable"
CONFIG_KEY_CHECKPOINTER: Final = "__pregel_checkpointer"
CONFIG_KEY_READ: Final = "__pregel_read"
CONFIG_KEY_RUNTIME: Final = RUNTIME_KEY
CONFIG_KEY_SEND: Final = "__pregel_send"
CONFIG_KEY_TASK_ID: Final = "__pregel_task_id"


def _reserved_keys(task: TaskContext) -> dict[str, object]:
    cursor = task.run.cursor
    return {
        CONFIG_KEY_CHECKPOINTER: cursor.journal.storage if cursor else None,
        CONFIG_KEY_READ: partial(_read, task),
        CONFIG_KEY_RUNTIME: runtime_of(task),
        CONFIG_KEY_SEND: partial(_send, task),
        CONFIG_KEY_TASK_ID: task.id,
    }


def _innermost(task: TaskContext) -> TaskContext:
    """A tool call may be given the config of the node that started it, and still has writes of its own."""
    current = CURRENT.get()
    return current if current and current.run is task.run and current.place == task.place else task


def _read(task: TaskContext, select: str | Sequence[str], fresh: bool = False) -> object:
    """One field or several. A `fresh` read has the task's own writes so far."""
    values = values_with_pushed(_innermost(task)) if fresh else task.position.values
    if isinstance(select, str):
        return values.get(select)
    return {name: values[name] for name in select if name in values}


def _send(task: TaskContext, writes: Iterable[Write]) -> None:
    push(_innermost(task), list(writes))


def patch_configurable(config: Mapping[str, Any] | None, patch: Mapping[str, object]) -> dict[str, Any]:
    """A copy of the config, with these entries added to its `configurable`."""
    config = config or {}
    return {**config, CONF: {**config.get(CONF, {}), **patch}}


def ensure_config(*configs: Mapping[str, Any] | None) -> dict[str, Any]:
    """The config of the surrounding task or runnable, with these on top."""
    return {"callbacks": None, **merge_configs(ambient_config(), *configs)}


def add_reserved_keys() -> None:
    """From now on, give each task's config the reserved keys. A second call does nothing."""
    if _reserved_keys not in CONFIG_EXTENSIONS:
        CONFIG_EXTENSIONS.append(_reserved_keys)
