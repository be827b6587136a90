"""A task's input and result as watchers may see them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import cast

from plait.engine.context import Arguments, TaskContext
from plait.engine.outcomes import NOTHING, Done, Write
from plait.streams.privacy import visible, visible_argument


def visible_input(task: TaskContext, value: object) -> object:
    hidden = task.run.hidden
    if task.caller:
        args, kwargs = cast(Arguments, value)
        return visible_argument(args, hidden), {key: visible_argument(kwargs[key], hidden) for key in kwargs}
    return visible_argument(value, hidden) if task.send else visible(value, hidden)


def visible_update(task: TaskContext, done: Done) -> object:
    hidden = task.run.hidden
    if done.shown is NOTHING:
        return task.run.layout.update_of([write for write in done.raw if write[0] not in hidden])
    return visible_argument(done.shown, hidden) if task.caller else visible(done.shown, hidden)


def task_result(writes: Iterable[Write]) -> dict[str, object]:
    by_field: dict[str, list[object]] = {}
    for name, value in writes:
        by_field.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else {"$writes": values} for name, values in by_field.items()}
