"""Writes that code makes while its task runs, beside those that the node returns."""

from __future__ import annotations

import threading
from collections.abc import Sequence

from plait.engine.context import TaskContext
from plait.engine.outcomes import Done, Values, Write
from plait.engine.routing import preview
from plait.errors import InvalidUpdateError, suggest

_mutex = threading.Lock()  # a node's own threads may push side by side


def push(task: TaskContext, writes: Sequence[Write]) -> None:
    """They are applied when the node ends, before its own, and are dropped if it pauses or fails."""
    fields = task.run.layout.fields
    for name, _ in writes:
        if name not in fields:
            raise InvalidUpdateError(
                f"{task.node.name!r} wrote {name!r}, which the state does not declare. {suggest(name, fields)}"
            )
    while task.caller and not task.keeps_pushed:
        task = task.caller
    with _mutex:
        task.pushed = [*task.pushed, *writes]


def values_with_pushed(task: TaskContext) -> Values:
    """The state with what this task and its callers have pushed, and nothing of their siblings'."""
    writes = list(task.pushed)
    while task.caller:
        task = task.caller
        writes = [*task.pushed, *writes]
    if not writes:
        return task.position.values
    return preview(task, Done(task.node.name, task.run.layout.prepare(writes)), tentative=True)
