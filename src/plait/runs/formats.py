"""What clients, replicas and workers leave for each other in a run's rows. Only ever add fields, with defaults."""

from __future__ import annotations

import traceback
from contextlib import suppress
from typing import Any, Final, Literal

from msgspec import Struct

from plait.checkpoint.records import Row
from plait.codec import MAX_DEPTH, Tree, pack, unpack
from plait.errors import PlaitError, SerializationError

ROOT: Final = "|"
"""The key of the note about the root graph. No task has this id."""

_TRACEBACK = "On the worker:\n"


class RemoteError(PlaitError):
    """A run was cancelled or lost, or it failed with an error whose class cannot be rebuilt here."""

    _failure: Failure | None = None


class Order(Struct, omit_defaults=True):
    """The request of a run that came from Python: what to run, apart from the input."""

    graph: str
    task_queue: str
    config: Tree
    arguments: Tree
    wants: Literal["result", "stream", "nothing"] = "result"


class Failure(Struct, omit_defaults=True):
    kind: str
    message: str
    notes: list[str] = []
    error: Tree = None
    attributes: Tree = None

    @staticmethod
    def of(error: BaseException) -> Failure:
        if isinstance(error, RemoteError) and error._failure:
            return error._failure
        notes = list(getattr(error, "__notes__", ()))
        if error.__traceback__ and not any(note.startswith(_TRACEBACK) for note in notes):
            notes.append(_TRACEBACK + "".join(traceback.format_tb(error.__traceback__, -10)).rstrip())
        failure = Failure(type(error).__name__, _text(str(error)), [_text(note) for note in notes])
        with suppress(SerializationError):
            failure.error = pack(error)
            failure.attributes = pack({k: v for k, v in vars(error).items() if k != "__notes__"})
        return failure

    def as_error(self) -> Exception:
        """The error in its own class if that is loaded and gives the same message."""
        stand_in = RemoteError(f"{self.kind}: {self.message}")
        stand_in._failure = self
        error: Exception = stand_in
        with suppress(Exception):  # a class may need more than was stored, even to give its message
            rebuilt = unpack(self.error)
            vars(rebuilt).update(unpack(self.attributes) or {})
            if isinstance(rebuilt, Exception) and (type(rebuilt).__name__, str(rebuilt)) == (
                self.kind,
                self.message,
            ):
                error = rebuilt
        for note in self.notes:
            error.add_note(note)
        return error


class Outcome(Struct, omit_defaults=True):
    result: Tree = None
    failure: Failure | None = None
    cancelled: bool = False

    @property
    def status(self) -> str:
        if self.cancelled:
            return "interrupted"
        return "error" if self.failure else "success"

    def value(self) -> Any:
        if self.failure:
            raise self.failure.as_error()
        if self.cancelled:
            raise RemoteError("The run was cancelled. Its finished steps are saved.")
        return unpack(self.result, "The result")


class Opening(Struct, omit_defaults=True):
    """Where a run began in a graph or a subgraph, and what it brought that no checkpoint holds."""

    checkpoint: str
    step: int
    answers: Tree = None
    checkpoint_map: dict[str, str] = {}


class Note(Struct, omit_defaults=True):
    """What a run has done about one task of the unfinished step, or about the root graph."""

    opening: Opening | None = None
    attempt: int = 1
    started: float | None = None
    paused: bool = False
    failure: Failure | None = None
    progress_before: list[Row] | None = None  # in the root's note: what a rollback puts back


def _text(text: str) -> str:
    return text.encode(errors="replace").decode()


def pack_for_reader(value: Any) -> Tree:
    """Streams and results may hold what checkpoints never do. Such a value travels as its `repr`."""
    try:
        return pack(value)
    except SerializationError:
        return pack(_storable(value, MAX_DEPTH // 20))


def _storable(value: Any, depth: int) -> Any:
    with suppress(SerializationError):
        pack(value)
        return value
    if depth and type(value) is dict:
        return {_storable(key, 0): _storable(item, depth - 1) for key, item in value.items()}
    if depth and type(value) in (list, tuple):
        return type(value)(_storable(item, depth - 1) for item in value)
    return repr(value)
