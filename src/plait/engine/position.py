"""Where a run stands between two steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Final, NamedTuple

from plait.engine.outcomes import Done, Values, Write
from plait.engine.scheduler import NOTHING_WAITING, Target, Waiting

if TYPE_CHECKING:
    from plait.checkpoint.records import Record

INPUT_STEP: Final = -1
"""The number of a thread's first checkpoint, which comes before its input is applied."""


class Position(NamedTuple):
    """Nothing in it is ever changed, so tasks and streams may keep it for as long as they like."""

    values: Values
    frontier: Sequence[Target]  # what is due
    waiting: Waiting
    step: int
    checkpoint: Record | None = None  # the latest that was stored on the way here
    updates: Sequence[Done] = ()  # what `apply` made it from, without the writes that did not count


NEW_THREAD: Final = Position({}, (), NOTHING_WAITING, INPUT_STEP - 1)


class Start(NamedTuple):
    """The position at which a run begins, and how it got there."""

    position: Position
    resumed: bool = False  # it goes on from a checkpoint, so its first step may have run before
    rejoined: bool = False  # and it is the same run, which another process has taken this far
    steps_taken: int = 0  # by that process
    written: Sequence[Write] = ()  # by a subgraph's nodes before it was resumed
