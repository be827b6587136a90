"""The branches of a thread, numbered in the order in which they began."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from msgspec import Struct

from plait.checkpoint.log import Log
from plait.checkpoint.records import Record


class Branch(Struct):
    number: int
    tip: str  # its newest checkpoint
    began_at: str
    edited: list[str] | None  # the fields that were set where it began; None for the first branch
    is_newest: bool = False  # it is the one that a run carries on


def branches_of(log: Log, shows: Callable[[str], bool]) -> list[Branch]:
    """`shows` says which fields may be named."""
    by_tip: dict[str | None, Branch] = {}
    branch = None
    for first, last in reversed(list(_stretches(log))):
        branch = by_tip.pop(first.parent, None)
        if branch is None:
            written = [write.field for task in first.finished for write in task.writes]
            edited = [name for name in written if shows(name)] if by_tip else None
            branch = Branch(len(by_tip) + 1, last.id, first.created_at, edited)
        branch.tip = last.id
        by_tip[last.id] = branch
    if branch:
        branch.is_newest = True
    return sorted(by_tip.values(), key=lambda branch: branch.number)


def _stretches(log: Log) -> Iterator[tuple[Record, Record]]:
    """The first and last record of each unbroken run of parents and children, newest first.

    Each record says where its run begins, so this reads a few records for each branch, however long it is.
    """
    last = log.head("")
    while last:
        yield log.at("", last.line) or last, last
        last = next(log.newest_first("", min(last.line, last.seq) - 1), None)
