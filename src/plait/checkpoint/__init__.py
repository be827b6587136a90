"""Checkpointers: where a graph keeps its threads. The stored format is in docs/persistence.md.

From the bottom up:

    patches, records    what is stored: a checkpoint is a record of patches to the one before it
    storage, turns      what a back end provides: rows of bytes, and one writer at a time
    log, states         reading: from records back to states
    shadow, imprints    writing: from live values to patches
    journal             writing: from rows to transactions
    base, memory, sql   the checkpointers that users hold
    inspection, changes, pruning    looking into threads and cutting them down, without their graph
"""

from __future__ import annotations

from os import PathLike

from plait.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from plait.checkpoint.memory import InMemorySaver, MemorySaver
from plait.checkpoint.sql import AsyncPostgresSaver, AsyncSqliteSaver, PostgresSaver, SqliteSaver, SqlSaver
from plait.checkpoint.storage import DEFAULT_LOCK_TIMEOUT
from plait.codec import register_type
from plait.databases import is_postgres_url

__all__ = [
    "AsyncPostgresSaver",
    "AsyncSqliteSaver",
    "BaseCheckpointSaver",
    "CheckpointTuple",
    "InMemorySaver",
    "MemorySaver",
    "PostgresSaver",
    "SqliteSaver",
    "open_saver",
    "register_type",
]


def open_saver(location: str | PathLike[str], *, lock_timeout: float = DEFAULT_LOCK_TIMEOUT) -> SqlSaver:
    """A checkpointer for a `postgresql://` URL or the path of a SQLite file. Close it when done."""
    if is_postgres_url(location):
        return PostgresSaver(location, lock_timeout=lock_timeout)
    return SqliteSaver(location, lock_timeout=lock_timeout)
