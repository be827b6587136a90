"""Nodes that outlive their run. Cancelling ends a coroutine, but nothing can end a thread's blocking call."""

from __future__ import annotations

from plait.drivers.loop import calls_left_behind
from plait.engine.context import CURRENT


def nodes_still_at_work(thread_id: str) -> list[str]:
    """In this process, each named from the root graph down."""
    names = set()
    for context in calls_left_behind():
        if task := context.get(CURRENT):
            tasks = [each for each in task.lineage() if each.caller is None]
            if tasks[-1].run.settings.thread_id == thread_id:
                names.add(" > ".join(each.node.name for each in reversed(tasks)))
    return sorted(names)
