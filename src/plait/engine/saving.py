"""Saving how far a task has got while its step is still open, and taking that up again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from plait.engine.context import RunContext, TaskContext
from plait.engine.outcomes import Done, Failed, Outcome

if TYPE_CHECKING:
    from plait.checkpoint.journal import Journal

_SEPARATELY = nullcontext()


def in_one_write(task: TaskContext) -> AbstractContextManager[None]:
    """If the run's stream is stored, what is saved in here and what observers hear of it share a transaction."""
    cursor = task.run.cursor
    return _expecting_events(cursor.journal, task) if cursor and cursor.journal.stores_events else _SEPARATELY


@contextmanager
def _expecting_events(journal: Journal, task: TaskContext) -> Iterator[None]:
    journal.expect_events(task)
    try:
        yield
    finally:
        journal.has_events(task)


def stores_events(run: RunContext) -> bool:
    """Then a result is written after its observers have been told, and otherwise before."""
    return run.cursor is not None and run.cursor.journal.stores_events


def restore(task: TaskContext) -> None:
    if (cursor := task.run.cursor) and (saved := cursor.saved_task(task.key, task.node.name, task.place)):
        task.recall(*saved)


def save(task: TaskContext, outcome: Outcome | None) -> Outcome | None:
    """Returns `outcome`, or the failure that it has become because it cannot be stored."""
    cursor = task.run.cursor
    if cursor is None or task.run.closed or task.position.checkpoint is not cursor.record:
        return outcome  # a thread has outlived its step
    try:
        cursor.save_task(task.key, outcome, task.memory())
    except Exception as error:
        task.returned, task.interrupts, task.answers, task.handling = None, (), None, None
        outcome = Failed(error)
        cursor.save_task(task.key, outcome, task.memory())
    return outcome


async def write_through(task: TaskContext, outcome: Outcome | None) -> None:
    """Get a finished task to storage before its siblings end, since they may take hours."""
    if (cursor := task.run.cursor) and type(outcome) is Done and not task.run.closed:
        await cursor.flush_finished_tasks(task.run.durability)
