"""Checkpointers: where a graph keeps its threads. The stored format is in docs/storage.md.

From the bottom up:

    patches, records    what is stored: a checkpoint is a record of patches to the one before it
    references          what is stored: a copy of part of the state is a reference to it
    storage, turns      what a back end provides: rows of bytes, and one writer at a time
    log, states         reading: from records back to states, with `rebuilding` for long runs of patches
    shadow, imprints    writing: from live values to patches; `watches` is the imprint of messages
    unsynced            writing again what a crashed server has lost
    journal             writing: from rows to transactions
    base, memory, sql   the checkpointers that users hold
    inspection, changes, pruning    looking into threads and cutting them down, without their graph
    expiry, sweeping    when a thread has outlived its time, and deleting it then
"""

from __future__ import annotations

from datetime import timedelta
from os import PathLike

from plait.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from plait.checkpoint.expiry import ThreadTTL
from plait.checkpoint.memory import InMemorySaver, MemorySaver
from plait.checkpoint.records import Row
from plait.checkpoint.sql import AsyncPostgresSaver, AsyncSqliteSaver, PostgresSaver, SqliteSaver, SqlSaver
from plait.checkpoint.storage import DEFAULT_LOCK_TIMEOUT, Batch, Storage, overtaken
from plait.codec import register_type
from plait.databases import is_postgres_url

__all__ = [
    "AsyncPostgresSaver",
    "AsyncSqliteSaver",
    "BaseCheckpointSaver",
    "Batch",
    "CheckpointTuple",
    "InMemorySaver",
    "MemorySaver",
    "PostgresSaver",
    "Row",
    "SqliteSaver",
    "Storage",
    "ThreadTTL",
    "open_saver",
    "overtaken",
    "register_type",
]


def open_saver(
    location: str | PathLike[str],
    *,
    lock_timeout: float = DEFAULT_LOCK_TIMEOUT,
    ttl: ThreadTTL | timedelta | None = None,
) -> SqlSaver:
    """A checkpointer for a `postgresql://` URL or the path of a SQLite file. Close it when done."""
    if is_postgres_url(location):
        return PostgresSaver(location, lock_timeout=lock_timeout, ttl=ttl)
    return SqliteSaver(location, lock_timeout=lock_timeout, ttl=ttl)
