"""The config dict is read here, once, at the door.

Three configs apply to a call, each later one winning: that of the runnable or node in which the call
is made, the graph's own from `with_config`, and the one that is passed.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Any, Final, NamedTuple

from plait.engine.context import CURRENT, TaskContext
from plait.engine.plan import Program
from plait.engine.runtime import Runtime
from plait.engine.settings import DEFAULT_RECURSION_LIMIT, InvalidConfigError, Settings
from plait.streams.task_config import RESERVED_PREFIX, RUNTIME_KEY, TASK_KEY, ambient_config, merge_callbacks
from plait.types import Config

MAX_THREAD_ID_LENGTH: Final = 512

_LIMITS = ("recursion_limit", "max_concurrency")
_SCALARS = (*_LIMITS, "run_name", "run_id")
_ADDRESS = ("checkpoint_id", "checkpoint_ns", "checkpoint_map")
_SHOWN_AS_METADATA = (
    "thread_id",
    "checkpoint_id",
    "checkpoint_ns",
    "task_id",
    "run_id",
    "assistant_id",
    "graph_id",
)


class _FilledIn(int):
    """langchain-core's default recursion limit, in a form that cannot be taken for one that somebody set."""

    def __ne__(self, other: object) -> bool:
        return not isinstance(other, _FilledIn)  # or langchain-core drops a set limit of the same size


def mark_filled_in_limits() -> None:
    """Pipes, `batch` and `astream_events` put a limit of 25 into any config that has none.

    Obeying that would stop long runs which nobody limited, and ignoring it would ignore a limit of 25
    that somebody did set. Only the number's type can carry the difference through langchain-core.
    """
    module = sys.modules.get("langchain_core.runnables.config")
    if module and type(limit := getattr(module, "DEFAULT_RECURSION_LIMIT", None)) is int:
        vars(module)["DEFAULT_RECURSION_LIMIT"] = _FilledIn(limit)


def merge_configs(*configs: Mapping[str, Any] | None) -> dict[str, Any]:
    merged: dict[str, Any] = {"tags": [], "metadata": {}, "configurable": {}}
    for config in filter(None, configs):
        for key, value in config.items():
            if value is None or type(value) is _FilledIn:
                continue
            if key == "tags":
                merged[key] += [tag for tag in value if tag not in merged[key]]
            elif key in ("metadata", "configurable"):
                merged[key].update(value)
            elif key == "callbacks":
                merged[key] = merge_callbacks(merged.get(key), value)
            elif key in _SCALARS:
                merged[key] = value
            else:
                merged["configurable"][key] = value
    return merged


class CallSite(NamedTuple):
    settings: Settings
    enclosing: TaskContext | None  # the task in which the graph is being called
    parent: TaskContext | None  # the same, unless the call gives the graph a thread of its own


def read_config(program: Program, config: Config | None) -> CallSite:
    if config is not None and not isinstance(config, Mapping):
        raise InvalidConfigError(f"The config must be a dict, not {config!r:.80}.")
    mark_filled_in_limits()
    ambient = ambient_config()
    merged = own = merge_configs(program.config, config)
    if ambient:
        merged = merge_configs({**ambient, "callbacks": None, "run_name": None, "run_id": None}, own)
    callbacks = merged.get("callbacks")
    if not (config and config.get("callbacks")):
        callbacks = merge_callbacks(ambient.get("callbacks"), callbacks)

    limits = {key: merged[key] for key in _LIMITS if key in merged}
    for key, limit in limits.items():
        if not isinstance(limit, int) or limit < 1:
            raise InvalidConfigError(f"{key} must be at least 1, not {limit!r}.")

    # A node that passes its own config on is not asking for its own checkpoint.
    is_a_tasks_config = TASK_KEY in own["configurable"]
    names_a_thread = own["configurable"].get("thread_id") is not None
    address = {} if is_a_tasks_config else {key: own["configurable"].get(key) for key in _ADDRESS}
    runtime = merged["configurable"].get(RUNTIME_KEY)
    configurable = {
        key: value
        for key, value in merged["configurable"].items()
        if key not in _ADDRESS and not str(key).startswith(RESERVED_PREFIX)
    }
    enclosing: TaskContext | None = configurable.pop(TASK_KEY, None) or CURRENT.get()
    if enclosing and enclosing.is_over:
        enclosing = None
    for key in _SHOWN_AS_METADATA:
        if (value := address.get(key, configurable.get(key))) is not None:
            merged["metadata"][key] = value

    settings = Settings(
        thread_id=_thread_id(configurable.get("thread_id")),
        checkpoint_ns=address.get("checkpoint_ns") or "",
        checkpoint_id=address.get("checkpoint_id"),
        checkpoint_map=address.get("checkpoint_map") or {},
        recursion_limit=limits.get("recursion_limit", DEFAULT_RECURSION_LIMIT),
        max_concurrency=limits.get("max_concurrency"),
        limits_given=limits,
        configurable=configurable,
        metadata=merged["metadata"],
        tags=merged["tags"],
        callbacks=callbacks,
        run_name=merged.get("run_name"),
        run_id=merged.get("run_id"),
        runtime=runtime if isinstance(runtime, Runtime) else None,
    )
    if enclosing and names_a_thread:
        is_another_thread = settings.thread_id != enclosing.run.settings.thread_id
        if is_another_thread or not (is_a_tasks_config or _shares_storage(program, enclosing)):
            return CallSite(settings, enclosing, None)
    return CallSite(settings, enclosing, enclosing)


def _shares_storage(program: Program, enclosing: TaskContext) -> bool:
    cursor = enclosing.run.cursor
    if cursor is None or enclosing.run.process != os.getpid():
        return False
    return program.checkpointer in (None, True, False, cursor.journal.storage)


def _thread_id(value: object) -> str | None:
    if value is None:
        return None
    text = str(value)
    if len(text) > MAX_THREAD_ID_LENGTH or "\0" in text or text.encode(errors="replace").decode() != text:
        raise InvalidConfigError(
            f"thread_id {text[:40]!r} must be valid text of at most {MAX_THREAD_ID_LENGTH} characters, without NUL."
        )
    return text
