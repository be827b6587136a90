"""Errors and warnings that Plait raises, and the signals that unwind a node without failing it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from plait.commands import Command, Interrupt

__all__ = [
    "EmptyInputError",
    "GraphBubbleUp",
    "GraphDrained",
    "GraphInterrupt",
    "GraphRecursionError",
    "InvalidGraphError",
    "InvalidResumeError",
    "InvalidUpdateError",
    "NodeCancelledError",
    "NodeError",
    "NodeTimeoutError",
    "ParentCommand",
    "PlaitError",
    "PlaitWarning",
    "SerializationError",
    "StorageError",
    "ThreadBusyError",
    "is_invalid_resume",
]


class PlaitError(Exception):
    """A problem that the user can put right. The message names the culprit and the way out."""


class PlaitWarning(UserWarning):
    """Something that runs, but is probably not what was meant."""


class InvalidGraphError(PlaitError, ValueError):
    """A graph or an agent is put together in a way that cannot run."""


class InvalidUpdateError(PlaitError):
    """A node's update or destination cannot be applied."""


class InvalidResumeError(PlaitError, RuntimeError):
    """`Command(resume=...)` does not fit what the thread is waiting for. Nothing was changed."""


class EmptyInputError(PlaitError):
    """A run got no input, and there is nothing to resume."""


class GraphRecursionError(PlaitError, RecursionError):
    """A run used up its `recursion_limit`."""


class StorageError(PlaitError):
    """A database could not be read or written. What was stored before is untouched."""


class ThreadBusyError(StorageError):
    """Another run is writing to the thread."""


class SerializationError(StorageError, TypeError):
    """A value cannot be stored, or a stored value cannot be rebuilt."""


class NodeCancelledError(PlaitError):
    """A node raised `asyncio.CancelledError` although its run was not cancelled."""

    def __init__(self, node: str, message: str | None = None) -> None:
        super().__init__(message or f"Node {node!r} raised CancelledError, but its run was not cancelled.")
        self.node = node


class NodeTimeoutError(PlaitError):
    """One attempt at a node ran, or stayed silent, for longer than its `TimeoutPolicy` allows."""

    def __init__(
        self,
        node: str,
        elapsed: float,
        *,
        kind: Literal["idle", "run"],
        idle_timeout: float | None = None,
        run_timeout: float | None = None,
    ) -> None:
        self.node, self.elapsed, self.kind = node, elapsed, kind
        self.idle_timeout, self.run_timeout = idle_timeout, run_timeout
        self.timeout = idle_timeout if kind == "idle" else run_timeout
        super().__init__(
            f"Node {node!r} exceeded its {kind} timeout of {self.timeout}s after {elapsed:.3f}s."
        )


@dataclass(frozen=True, slots=True)
class NodeError:
    """What a node's `error_handler` is told about the failure."""

    node: str
    error: BaseException


class GraphBubbleUp(BaseException):
    """Unwinds a node without being a failure, so `except Exception` lets it through."""


class GraphInterrupt(GraphBubbleUp):
    """The run pauses. No interrupts means a breakpoint."""

    def __init__(self, interrupts: Sequence[Interrupt] = ()) -> None:
        super().__init__(interrupts)
        self.interrupts = tuple(interrupts)


class GraphDrained(GraphBubbleUp):
    """The run stopped between steps because `RunControl.request_drain` asked it to."""

    def __init__(self, reason: str = "shutdown") -> None:
        super().__init__(f"Graph drained: {reason}")
        self.reason = reason


class ParentCommand(GraphBubbleUp):
    """Carries `Command(graph=Command.PARENT)` out of a subgraph, one for each task that gave one."""

    def __init__(self, *commands: Command[Any]) -> None:
        super().__init__(*commands)


_INVALID_RESUME = "_plait_invalid_resume"


def mark_invalid_resume(error: BaseException) -> None:
    setattr(error, _INVALID_RESUME, True)


def is_invalid_resume(error: BaseException | None) -> bool:
    """Whether `error` says that an answer did not match the `response_schema` of its interrupt."""
    return error is not None and (hasattr(error, _INVALID_RESUME) or is_invalid_resume(error.__cause__))


def suggest(name: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of `known` to someone who wrote `name`."""
    from difflib import get_close_matches

    choices = sorted(known)
    if nearest := get_close_matches(str(name), choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Known: {', '.join(choices[:20]) or 'none'}."
