"""What a thread is made of. Fields are stored by position, so only ever add at the end.

A `Record` is a checkpoint: the end of one step, and what is due in the next. It holds patches and
not values. While the next step is under way, each of its tasks that finishes, pauses or fails may
leave a `Progress`, so that a resumed run does not repeat its work. The step's own record then
takes the place of them all. Back ends see both only as a `Row` of bytes with a checksum.

Format 2 only adds to format 1, so older rows are read as they are. Large trees in a row may hold
references (`references.py`), which `Log` expands.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from typing import Final, Literal, NamedTuple, TypeAlias, TypeVar, cast
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from plait.checkpoint.patches import Patch
from plait.codec import MAX_BYTES, TAG, Tree, encode
from plait.errors import SerializationError, StorageError

FORMAT_VERSION: Final = 2

Source = Literal["input", "loop", "update", "fork"]

_ID_LENGTH, _STEM_LENGTH = 36, 28
_CHECKSUM_BYTES = 4


class Kept(IntEnum):
    """Where a finished task's write is to be found."""

    WHOLE = 0  # it is the field's new value
    SLICE = 1  # it is a part of that list or text, and the detail is [start, stop]
    LITERAL = 2  # it is the detail
    OVERWRITE = 3  # it is an `Overwrite` of the field's new value


class StoredWrite(Struct, array_like=True, frozen=True, gc=False):
    """A write is mostly a pointer into the value that it led to, so that it is not stored twice."""

    field: str
    kept: Kept
    detail: Tree

    def resolve(self, trees: Mapping[str, Tree], expand: Callable[[Tree], Tree]) -> Tree:
        """What was written, given the state at the checkpoint that holds this."""
        match self.kept:
            case Kept.WHOLE:
                return trees[self.field]
            case Kept.SLICE:
                start, stop = cast("list[int]", self.detail)
                return cast("list[Tree]", trees[self.field])[start:stop]
            case Kept.LITERAL:
                return expand(self.detail)
            case Kept.OVERWRITE:
                return {TAG: "Overwrite", "v": [trees[self.field]]}


class PackedSend(Struct, array_like=True, frozen=True, omit_defaults=True, gc=False):
    """A `Send`. It often carries the whole state, so fields that are the state's own are only named."""

    node: str
    argument: Tree
    shared: list[str]  # keys of the argument that hold None here, and get the state's value
    timeout: Tree
    additions: Tree = None  # sent to a subgraph: for each field that it took from the state, what it adds


PackedTarget: TypeAlias = str | PackedSend


class Finished(Struct, array_like=True, omit_defaults=True, gc=False):
    """A task of the step that led to a checkpoint. `index` is its place in the parent's `next`."""

    node: str
    index: int
    writes: list[StoredWrite] = []
    interrupts: list[Tree] = []
    notes: dict[str, Tree] = {}  # what a replay needs besides: see `plait.engine.evidence`


class RunFacts(Struct, array_like=True, frozen=True, gc=False):
    """What a reader who lacks the graph cannot tell from a run's steps."""

    private: list[str]  # fields
    had_context: bool
    at_exit: bool  # only its last step is stored


class Record(Struct, array_like=True, omit_defaults=True, gc=False):
    """One checkpoint."""

    id: str
    parent: str | None
    source: Source
    step: int
    created: int  # microseconds since 1970
    took: int = 0  # microseconds that the step ran for
    next: list[PackedTarget] = []
    finished: list[Finished] = []
    patches: dict[str, Patch] = {}
    metadata: dict[str, object] = {}
    line: int = 0  # seq of the latest checkpoint, this or an ancestor, that branched off
    parents: dict[str, str] = {}  # in a subgraph: the checkpoint of each enclosing namespace
    caller: str = ""  # in a subgraph: which call in the parent's step started it
    joins: dict[str, list[str]] = {}  # for each join that is waiting, the sources that have finished
    deferred: list[str] = []  # nodes that are due once nothing else is
    snapshot: bool = False  # the patches start from nothing
    base: tuple[str, str] | None = None  # the patches start from this (namespace, id), not from `parent`
    origin: str | None = None  # in a fork: the checkpoint whose task ids it keeps
    run: RunFacts | None = None  # in a run's first record; in a subgraph's, only if it has private fields

    @property
    def seq(self) -> int:
        return seq_of(self.id)

    @property
    def next_nodes(self) -> list[str]:
        return [target if isinstance(target, str) else target.node for target in self.next]

    def patched_from(self, namespace: str) -> tuple[str, str] | None:
        """The namespace and id of the checkpoint that the patches apply to. None if they start from nothing."""
        if self.snapshot:
            return None
        if self.base is None and self.parent is not None:
            return namespace, self.parent
        return self.base

    @property
    def created_at(self) -> str:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=self.created)
        return moment.isoformat(timespec="microseconds")

    def describe(self) -> dict[str, object]:
        """The metadata that callers see and filter by."""
        return {**self.metadata, "source": self.source, "step": self.step, "parents": dict(self.parents)}


class Progress(Struct, array_like=True, omit_defaults=True, gc=False):
    """How far one task of an unfinished step has got. Deleted when the step commits."""

    writes: list[tuple[str, Tree]] | None = None  # None until its node has returned
    goto: list[PackedTarget] = []
    routed: bool = False  # its routers have run too, so `goto` is complete and the task is done
    shown: list[Tree] | None = None  # one item, if streams show a result other than the writes
    interrupts: list[Tree] = []
    answers: dict[str, Tree] = {}  # by the id of the interrupt
    error: str | None = None
    raised: Tree = None  # the exception that its error handler is dealing with, or commands for the parent
    saved: int = 0  # microseconds since 1970


def with_trees(progress: Progress, change: Callable[[Tree], Tree]) -> Progress:
    """A copy in which each tree has been through `change`."""
    return Progress(
        None if progress.writes is None else [(name, change(tree)) for name, tree in progress.writes],
        [target_with_trees(target, change) for target in progress.goto],
        progress.routed,
        progress.shown and list(map(change, progress.shown)),
        list(map(change, progress.interrupts)),
        {key: change(tree) for key, tree in progress.answers.items()},
        progress.error,
        change(progress.raised),
        progress.saved,
    )


def target_with_trees(target: PackedTarget, change: Callable[[Tree], Tree]) -> PackedTarget:
    if isinstance(target, str):
        return target
    return replace(target, argument=change(target.argument), additions=change(target.additions))


class Row(NamedTuple):
    """A checkpoint, or with a `task` how far that task has got. To a back end the body is just bytes."""

    namespace: str
    seq: int
    task: str
    body: bytes


def new_stem() -> str:
    """The start of a checkpoint id: a version 8 UUID of time and chance, to be ended by a seq."""
    clock, chance = f"{time.time_ns() // 1000:015x}", os.urandom(4).hex()
    return f"{clock[:8]}-{clock[8:12]}-8{clock[12:]}-8{chance[:3]}-{chance[3:7]}"


def seq_of(checkpoint_id: str) -> int:
    """The position that an id names in its namespace's log, or -1 if it is not one of Plait's."""
    if len(checkpoint_id) != _ID_LENGTH:
        return -1
    try:
        return int(checkpoint_id[_STEM_LENGTH:], 16)
    except ValueError:
        return -1


def seal(item: Record | Progress) -> bytes:
    """The body of a row: the item as msgpack, and then its checksum."""
    try:
        body = encode(item)
    except (OverflowError, UnicodeEncodeError) as error:  # trees are safe, but names and metadata are not
        raise SerializationError(
            f"The run's metadata or a name in its graph cannot be stored: {error}. "
            "Use valid Unicode, and integers of at most 64 bits."
        ) from None
    if len(body) > MAX_BYTES:
        raise SerializationError(
            f"One step cannot store more than {MAX_BYTES >> 20} MiB, and {_largest_field(item)!r} is too large. "
            "Keep the data elsewhere and put a reference to it in the state."
        )
    return body + crc32(body).to_bytes(_CHECKSUM_BYTES)


def _largest_field(item: Record | Progress) -> str:
    parts: Mapping[str, object] = item.patches if isinstance(item, Record) else dict(item.writes or ())
    return max(parts, key=lambda name: len(encode(parts[name])), default="a task's input")


T = TypeVar("T", Record, Progress)


def unseal(cls: type[T], thread: str, row: Row) -> T:
    """The item in a row. Whatever is wrong with the row, the error is a `StorageError` that names it."""
    try:
        body = memoryview(row.body)[:-_CHECKSUM_BYTES]
        if crc32(body).to_bytes(_CHECKSUM_BYTES) != row.body[-_CHECKSUM_BYTES:]:
            raise ValueError("its checksum is wrong")
        item = msgspec.msgpack.decode(body, type=cls)
        if isinstance(item, Record) and item.seq != row.seq:
            raise ValueError(f"its row holds checkpoint {item.seq}")
        return item
    except (msgspec.DecodeError, RecursionError, TypeError, ValueError) as error:
        raise damaged(thread, row.namespace, row.seq, str(error)) from None


def damaged(thread: str, namespace: str, seq: int, reason: str) -> StorageError:
    place = f" in {namespace!r}" if namespace else ""
    return StorageError(
        f"Checkpoint {seq} of thread {thread!r}{place} is damaged: {reason}. Restore the database from a "
        "backup, go on from an earlier checkpoint_id, or delete the thread."
    )
