"""What every checkpointer offers its users, on top of `Storage`."""

from __future__ import annotations

import builtins
import warnings
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from hashlib import blake2b
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypedDict, TypeVar, Unpack

from plait.checkpoint.expiry import Expiry, PruneStrategy, ThreadTTL, check_strategy, read_ttl
from plait.checkpoint.log import Log
from plait.checkpoint.pruning import erase, pruning_batch
from plait.checkpoint.records import Record, seq_of
from plait.checkpoint.storage import DEFAULT_LOCK_TIMEOUT, Storage
from plait.checkpoint.sweeping import start_sweeper, sweep
from plait.checkpoint.turns import MAX_CALLS_AT_ONCE, Turn, off_loop
from plait.codec import encode, unpack
from plait.databases.closing import Closable
from plait.drivers import loop_driver
from plait.drivers.threads import BoundedThreads
from plait.errors import InvalidGraphError, PlaitError, PlaitWarning, StorageError
from plait.types import Config

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

T = TypeVar("T")
P = ParamSpec("P")

_TIDYING = BoundedThreads(MAX_CALLS_AT_ONCE)

_READERS = ("get", "aget", "get_tuple", "aget_tuple", "list", "alist")
"""For users' own reading. A graph reads through `Storage`, so it would go past an override of one of these."""


class Checkpoint(TypedDict):
    """In the shape that LangGraph gives it."""

    v: int  # the version of that shape
    id: str
    ts: str  # ISO 8601
    channel_values: dict[str, Any]
    channel_versions: dict[str, str]  # digests, so equal versions mean equal values, and they have no order
    versions_seen: dict[str, dict[str, str]]  # empty, since Plait does not schedule by versions
    updated_channels: list[str]  # the fields that were written on the way here


class _PruneOptions(TypedDict, total=False):
    strategy: PruneStrategy


class _ExpireOptions(_PruneOptions, total=False):
    include_unfinished: bool


class _ListOptions(TypedDict, total=False):
    filter: Mapping[str, object] | None
    before: Config | None
    limit: int | None


class CheckpointTuple(NamedTuple):
    """A checkpoint read without its graph. The state is in `checkpoint["channel_values"]`."""

    config: RunnableConfig
    checkpoint: Checkpoint
    metadata: dict[str, Any]
    parent_config: RunnableConfig | None
    pending_writes: builtins.list[tuple[str, str, Any]]  # task, field and value


def config_of(thread: str, namespace: str, checkpoint_id: str, parents: Mapping[str, str]) -> RunnableConfig:
    """The config that leads back to one checkpoint."""
    address: dict[str, object] = {
        "thread_id": thread,
        "checkpoint_ns": namespace,
        "checkpoint_id": checkpoint_id,
    }
    if parents:
        address["checkpoint_map"] = {**parents, namespace: checkpoint_id}
    return {"configurable": address}


def matching(
    records: Iterable[Record],
    wanted: Mapping[str, object] | None,
    before: Config | None,
    *,
    same_log: bool = True,
) -> Iterator[Record]:
    """The records with the `wanted` metadata that are older than the checkpoint `before`.

    Ids follow the clocks of their writers, so within one log it is the position that counts.
    """
    before_id = _address(before).get("checkpoint_id")
    before_seq = seq_of(before_id) if before_id and same_log else -1
    for record in records:
        if before_seq >= 0:
            is_older = record.seq < before_seq
        else:
            is_older = before_id is None or record.id < before_id
        if is_older and (not wanted or _has_metadata(record, wanted)):
            yield record


def _has_metadata(record: Record, wanted: Mapping[str, object]) -> bool:
    metadata = record.describe()
    return all(metadata.get(key) == value for key, value in wanted.items())


def _address(config: Config | None) -> Mapping[str, Any]:
    return config.get("configurable", {}) if config else {}


class BaseCheckpointSaver(Storage, Closable):
    """A checkpointer. To write one for another back end, subclass this and implement `Storage`'s methods.

    A second run on a busy thread waits for `lock_timeout` seconds, then gets `ThreadBusyError`. With a `ttl`,
    a thread expires once it has not been written to for that long, unless it is running or paused.
    """

    def __init__(
        self,
        *,
        lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
        serde: object = None,
        ttl: ThreadTTL | timedelta | None = None,
    ) -> None:
        super().__init__(lock_timeout=lock_timeout)
        if type(serde).__name__ == "JsonPlusSerializer":
            message = "serde= has no effect: Plait has one stored format, and never unpickles. Leave it out."
            warnings.warn(message, PlaitWarning, stacklevel=2)
        elif serde is not None:  # it may encrypt, which must not be dropped quietly
            raise PlaitError(
                f"Plait has one stored format and cannot use serde={type(serde).__name__}. Leave it out. To "
                "encrypt threads, encrypt the disk or the database. Your own classes need no serde."
            )
        self._sweeper = None
        if ttl is not None:
            self.expiry, seconds = read_ttl(ttl)
            self._sweeper = start_sweeper(self, seconds)

    def close(self) -> None:
        """Stop sweeping. A subclass calls this, and then closes the connections that it opened itself."""
        if self._sweeper:
            self._sweeper.stop(None)

    def delete_thread(self, thread_id: object) -> None:
        """Delete every checkpoint of a thread, after any run on it has ended."""
        thread = str(thread_id)
        with Turn(self, thread):
            erase(self, thread)

    def prune(self, thread_ids: Iterable[object], *, strategy: PruneStrategy = "keep_latest") -> None:
        """Delete the threads' history, and keep what they need to go on, a pause included."""
        check_strategy(strategy)
        if isinstance(thread_ids, str):
            thread_ids = [thread_ids]
        for thread in map(str, thread_ids):
            if strategy == "delete":
                self.delete_thread(thread)
            else:
                with Turn(self, thread):
                    self.write(thread, pruning_batch(Log(self, thread)), durable=True)

    def expire(
        self, older_than: timedelta, *, strategy: PruneStrategy = "delete", include_unfinished: bool = False
    ) -> builtins.list[str]:
        """Delete the threads that have not been written to for that long, and return their ids.

        A running thread is always left. So is one that is paused or was stopped mid-run, unless it is included.
        """
        check_strategy(strategy)
        if not isinstance(older_than, timedelta) or older_than < timedelta():
            raise ValueError(f"older_than is a timedelta of zero or more, not {older_than!r}.")
        swept = [*sweep(self, Expiry(older_than.total_seconds(), strategy, include_unfinished))]
        if errors := [each.error for each in swept if each.error]:
            raise StorageError(
                f"{len(errors)} of the threads were left, and the rest dealt with. {errors[0]}"
            )
        return [each.thread_id for each in swept if each.result == "expired"]

    def get_tuple(self, config: Config) -> CheckpointTuple | None:
        """The checkpoint that `config` names, or the thread's latest, with its metadata. None if there is none."""
        address = config["configurable"]
        log, namespace = Log(self, str(address["thread_id"])), address.get("checkpoint_ns") or ""
        record = log.find(namespace, address.get("checkpoint_id"))
        return _as_tuple(log, namespace, record) if record else None

    def get(self, config: Config) -> Checkpoint | None:
        """The checkpoint of `get_tuple` alone."""
        found = self.get_tuple(config)
        return found.checkpoint if found else None

    def list(
        self,
        config: Config | None,
        *,
        filter: Mapping[str, object] | None = None,
        before: Config | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """Checkpoints, newest first within each namespace. Without a config, those of every thread."""
        address = _address(config)
        threads = [str(address["thread_id"])] if "thread_id" in address else self.thread_ids()
        marker = _address(before)
        log_of_before = str(marker.get("thread_id")), marker.get("checkpoint_ns") or ""

        def checkpoints() -> Iterator[CheckpointTuple]:
            for thread in threads:
                log = Log(self, thread)
                for namespace in self.namespaces(thread):
                    if address.get("checkpoint_ns") not in (None, namespace):
                        continue
                    same_log = log_of_before == (thread, namespace)
                    for record in matching(log.newest_first(namespace), filter, before, same_log=same_log):
                        if address.get("checkpoint_id") in (None, record.id):
                            yield _as_tuple(log, namespace, record)

        return islice(checkpoints(), limit)

    async def _tidy(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Such a call may wait for a run, so it must not take a thread that the run needs."""
        return await loop_driver().call_on(_TIDYING, lambda: function(*args, **kwargs))

    async def adelete_thread(self, thread_id: object) -> None:
        """`delete_thread`, for async code."""
        await self._tidy(self.delete_thread, thread_id)

    async def aprune(self, thread_ids: Iterable[object], **options: Unpack[_PruneOptions]) -> None:
        """`prune`, for async code."""
        await self._tidy(self.prune, thread_ids, **options)

    async def aexpire(self, older_than: timedelta, **options: Unpack[_ExpireOptions]) -> builtins.list[str]:
        """`expire`, for async code."""
        return await self._tidy(self.expire, older_than, **options)

    async def aget_tuple(self, config: Config) -> CheckpointTuple | None:
        """`get_tuple`, for async code."""
        return await off_loop(self, lambda: self.get_tuple(config))

    async def aget(self, config: Config) -> Checkpoint | None:
        """`get`, for async code."""
        return await off_loop(self, lambda: self.get(config))

    async def alist(
        self, config: Config | None, **options: Unpack[_ListOptions]
    ) -> AsyncIterator[CheckpointTuple]:
        """`list`, for async code."""
        found = await off_loop(self, lambda: self.list(config, **options))
        while item := await off_loop(self, lambda: next(found, None)):
            yield item


def refuse_ignored_overrides(saver: BaseCheckpointSaver) -> None:
    """Such a method is often an access check, and a graph that went past it would leak the thread."""
    for name in _READERS:
        if getattr(getattr(saver, name), "__func__", None) is not getattr(BaseCheckpointSaver, name):
            raise InvalidGraphError(
                f"{type(saver).__name__} overrides {name}, which a graph never calls, so it would have no effect. "
                "Override read_records(thread, ...) instead, which every read goes through, and "
                "write(thread, ...) for writes."
            )


def _as_tuple(log: Log, namespace: str, record: Record) -> CheckpointTuple:
    trees = log.state(namespace, record).trees
    written = {write.field for task in record.finished for write in task.writes}
    checkpoint = Checkpoint(
        v=4,
        id=record.id,
        ts=record.created_at,
        channel_values={name: unpack(tree, f"Field {name!r}") for name, tree in trees.items()},
        channel_versions={
            name: blake2b(encode(tree), digest_size=16).hexdigest() for name, tree in trees.items()
        },
        versions_seen={},
        updated_channels=sorted(written if record.snapshot else written | record.patches.keys()),
    )
    return CheckpointTuple(
        config_of(log.thread, namespace, record.id, record.parents),
        checkpoint,
        record.describe(),
        config_of(log.thread, namespace, record.parent, record.parents) if record.parent else None,
        [
            (task, name, unpack(tree, f"Field {name!r}"))
            for task, progress in log.progress(namespace, record).items()
            for name, tree in progress.writes or ()
        ],
    )
