"""What a run tells those who watch it. Every stream format and tracer is a view of these.

An event says what happened and holds the state unfiltered. Leaving out private fields is the job of
the view. A run with no observer makes no events.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from plait.engine.outcomes import Done, Outcome
from plait.engine.position import Position, Start
from plait.types import Interrupt

if TYPE_CHECKING:
    from uuid import UUID

    from langchain_core.messages import BaseMessage


class RunStarted(NamedTuple):
    input: object


class RunResumed(NamedTuple):
    start: Start


class InputTaken(NamedTuple):
    """The run has a checkpoint, at which applying its input is due."""

    position: Position


class StepStarted(NamedTuple):
    position: Position


class StepCommitted(NamedTuple):
    position: Position


class StepPaused(NamedTuple):
    """`position` has the updates of the tasks that finished. It is not saved, though those tasks are."""

    position: Position


class RunEnded(NamedTuple):
    """The thread has been let go, so whoever hears of a pause may resume at once."""

    position: Position
    ending: BaseException | None  # a failure or a signal; None if the run got to its end
    questions: Sequence[tuple[Interrupt, ...]]  # of each task that it has paused for


RunEvent: TypeAlias = (
    RunStarted | RunResumed | InputTaken | StepStarted | StepCommitted | StepPaused | RunEnded
)


class TaskStarted(NamedTuple):
    input: object
    again: bool  # an earlier process has told of this task's start


class TaskEnded(NamedTuple):
    """Told in the thread and the context in which the task started."""

    outcome: Outcome


class TaskKept(NamedTuple):
    """The task's result is safe: it is saved, or its step has committed."""

    done: Done


class TaskReplayed(NamedTuple):
    """The task finished in an earlier run, so it does not run again."""

    done: Done


TaskEvent: TypeAlias = TaskStarted | TaskEnded | TaskKept | TaskReplayed


class Custom(NamedTuple):
    data: object


class Token(NamedTuple):
    """A piece of a model's reply, or a message that a node has pushed."""

    message: BaseMessage
    metadata: Mapping[str, object]
    call: UUID | None = None  # of the model


class ReplyEvent(NamedTuple):
    """A piece of a reply from a model that was itself asked for a version 3 stream."""

    event: Mapping[str, object]
    metadata: Mapping[str, object]
    call: UUID


class Reply(NamedTuple):
    """A model's whole reply, whether or not its tokens came before."""

    message: BaseMessage
    metadata: Mapping[str, object]
    call: UUID | None = None


class ToolStarted(NamedTuple):
    call_id: str
    name: str | None
    input: object


class ToolOutput(NamedTuple):
    call_id: str | None
    delta: object


class ToolFinished(NamedTuple):
    call_id: str
    output: object


class ToolFailed(NamedTuple):
    call_id: str
    error: BaseException


Output: TypeAlias = Custom | Token | ReplyEvent | Reply | ToolStarted | ToolOutput | ToolFinished | ToolFailed
"""What comes out of a task while it runs, on any thread."""
