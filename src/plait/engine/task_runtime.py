"""The `Runtime` of a running task. Its attributes are looked up only if they are read: most nodes read none."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from plait.engine.context import CURRENT, TaskContext
from plait.engine.layout import PREVIOUS
from plait.engine.runtime import ExecutionInfo, Runtime


def _execution_info(task: TaskContext) -> ExecutionInfo:
    settings, cursor = task.run.settings, task.run.cursor
    run_id = settings.run_id or settings.configurable.get("run_id")
    task.started = task.started or time.time()
    return ExecutionInfo(
        task.checkpoint_id,
        "|".join(task.namespace),
        task.id,
        settings.thread_id,
        str(run_id) if run_id else None,
        task.attempt,
        task.started,
        cursor.journal.flush if cursor else None,
    )


def _from_task(read: Callable[[TaskContext], object]) -> Any:
    """An attribute that `Runtime(...)` and `override` can still set, which a property would forbid."""

    class Attribute:
        def __get__(self, runtime: _TaskRuntime | None, owner: type) -> object:
            return self if runtime is None else read(vars(runtime)["_task"])

    return Attribute()


class _TaskRuntime(Runtime[Any]):
    context = _from_task(lambda task: task.run.context)
    store = _from_task(lambda task: task.run.store)
    stream_writer = _from_task(lambda task: task.write_custom)
    heartbeat = _from_task(lambda task: task.heartbeat)
    previous = _from_task(lambda task: task.position.values.get(PREVIOUS))
    execution_info = _from_task(_execution_info)
    server_info = _from_task(lambda task: task.run.settings.server_info())
    control = _from_task(lambda task: task.run.control)


def runtime_of(task: TaskContext | None = None) -> Runtime[Any]:
    """By default, of the task in which this is called."""
    runtime = object.__new__(_TaskRuntime)
    runtime.__dict__["_task"] = task or CURRENT.get()
    return runtime
