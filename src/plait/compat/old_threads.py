"""Reading LangGraph's database through its own saver, which is never given a way to write to it."""

from __future__ import annotations

import os
import sqlite3
from collections import abc
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import msgspec

from plait.compat.old_code import OldCode
from plait.databases import is_postgres_url
from plait.errors import PlaitError, StorageError
from plait.extras import missing_extra

_TRIGGER = "branch:to:"
_NAMES_A_CLASS = range(6)  # the msgpack extensions that start with a module and a name
_KEPT_INTERNALS = ("__root__", "__previous__")
_EMPTY: dict[Any, type] = {abc.Sequence: list, abc.MutableSequence: list, abc.Mapping: dict, abc.Set: set}


class OldCheckpoint(NamedTuple):
    """One of LangGraph's checkpoints, with its values read."""

    id: str
    created_at: str
    metadata: dict[str, Any]
    values: dict[str, Any]
    next: list[str]


def _langgraph(module: str, name: str) -> Any:
    try:
        return getattr(import_module(f"langgraph.checkpoint.{module}"), name)
    except ImportError as error:
        raise missing_extra("migrate", str(error)) from error


class _Serializer:
    """LangGraph's serializer, allowed only the classes that the user's code vouches for."""

    def __init__(self, code: OldCode) -> None:
        self._code, self._kind = code, _langgraph("serde.jsonplus", "JsonPlusSerializer")
        self._allowed: dict[tuple[str, str], bool] = {}
        self._theirs = self._kind(allowed_msgpack_modules=None)

    def _check(self, code: int, payload: memoryview) -> None:
        match msgspec.msgpack.decode(payload, ext_hook=self._check):
            case [str(module), str(name), *_] if (
                code in _NAMES_A_CLASS and (module, name) not in self._allowed
            ):
                self._allowed[module, name] = self._code.vouches_for(module, name)
                allowed = [key for key, vouched in self._allowed.items() if vouched]
                self._theirs = self._kind(allowed_msgpack_modules=allowed or None)

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        if data[0] == "msgpack":
            msgspec.msgpack.decode(data[1], ext_hook=self._check)
        return self._theirs.loads_typed(data)

    def dumps_typed(self, value: Any) -> tuple[str, bytes]:
        raise StorageError("LangGraph's database is only read.")


class OldThreads:
    """The threads in a database of LangGraph's."""

    def __init__(self, saver: Any, code: OldCode) -> None:
        self._saver, self._code = saver, code
        self.namespaces: dict[str, list[str]] = {}
        """For each thread, its own namespace and those of the subgraphs that keep their state."""
        # The saver's own listing would load every checkpoint of every thread.
        sql = "select distinct thread_id, checkpoint_ns from checkpoints where checkpoint_ns not like '%:%'"
        rows = [tuple(row.values()) if isinstance(row, dict) else row for row in saver.conn.execute(sql)]
        for thread, namespace in sorted(rows):
            if not namespace or thread in self.namespaces:
                self.namespaces.setdefault(thread, []).append(namespace)

    def latest(self, thread: str) -> dict[str, OldCheckpoint]:
        """The thread's latest checkpoint in each namespace that is to be copied."""
        try:
            return {namespace: self._latest(thread, namespace) for namespace in self.namespaces[thread]}
        except PlaitError:
            raise
        except Exception as error:
            raise StorageError(f"LangGraph could not read it: {error!r}") from error

    def _latest(self, thread: str, namespace: str) -> OldCheckpoint:
        found = self._saver.get_tuple({"configurable": {"thread_id": thread, "checkpoint_ns": namespace}})
        checkpoint, channels = found.checkpoint, found.checkpoint["channel_values"]
        values = {name: _unwrapped(value) for name, value in channels.items() if _is_field(name)}
        deltas = found.metadata.get("counters_since_delta_snapshot", {})
        if missing := [name for name in deltas if name not in values]:
            histories = self._saver.get_delta_channel_history(config=found.config, channels=missing)
            values |= {
                name: self._replay(name, past) for name, past in histories.items() if any(past.values())
            }
        due = [name.removeprefix(_TRIGGER) for name in channels if name.startswith(_TRIGGER)]
        due += [send.node for send in channels.get("__pregel_tasks") or ()]
        due += ["__start__"] if "__start__" in channels else []
        due += _completed_joins(channels)
        return OldCheckpoint(checkpoint["id"], checkpoint["ts"], dict(found.metadata), values, due)

    def _replay(self, name: str, history: Any) -> Any:
        seed = _unwrapped(history.get("seed"))
        writes: list[Any] = []
        for _, _, write in history["writes"]:
            if type(write).__name__ == "Overwrite":
                seed, writes = write.value, []
            elif isinstance(write, dict) and list(write) == ["__overwrite__"]:
                seed, writes = write["__overwrite__"], []
            else:
                writes.append(write)
        if not writes:
            return seed
        reducer, kind = self._code.delta_channel(name)
        return reducer(_EMPTY.get(kind, kind)() if seed is None else seed, writes)


def _is_field(channel: str) -> bool:
    return channel in _KEPT_INTERNALS or not channel.startswith(("__", "branch:", "join:", "start:"))


def _unwrapped(value: Any) -> Any:
    return value.value if type(value).__name__ == "_DeltaSnapshot" else value


def _completed_joins(channels: dict[str, Any]) -> Iterator[str]:
    """A channel "join:a+b:c" holds which of a and b have finished; with a flag too if c is deferred."""
    for name, value in channels.items():
        if name.startswith("join:"):
            _, sources, target = name.split(":", 2)
            arrived = value[0] if isinstance(value, list | tuple) else value
            if "+".join(sorted(arrived)) == "+".join(sorted(sources.split("+"))):
                yield target


@contextmanager
def open_old_threads(location: str, code: OldCode) -> Iterator[OldThreads]:
    """Open a SQLite file or a PostgreSQL URL for reading."""
    opener = _postgres if is_postgres_url(location) else _sqlite
    with opener(location, _Serializer(code)) as saver:
        yield OldThreads(saver, code)


@contextmanager
def _postgres(url: str, serializer: _Serializer) -> Iterator[Any]:
    kind = _langgraph("postgres", "PostgresSaver")
    import psycopg

    from plait.databases.postgres import PostgresDatabase

    with closing(PostgresDatabase(url)) as database:
        _require_tables(database.label, database.tables(), {"checkpoints", "checkpoint_blobs"})
        try:
            # One read-only transaction. Behind a pooler, a setting would stay on other clients' sessions.
            with psycopg.connect(
                url, row_factory=psycopg.rows.dict_row, prepare_threshold=None
            ) as connection:
                connection.read_only = True
                yield kind(connection, serde=serializer)
        except psycopg.Error as error:
            raise database.failure(error) from error


@contextmanager
def _sqlite(path: str, serializer: _Serializer) -> Iterator[Any]:
    """The saver gets a copy, since it sets the journal mode and updates the tables even to read."""
    kind = _langgraph("sqlite", "SqliteSaver")
    if not os.path.isfile(path):
        raise PlaitError("OLD must be a SQLite file that exists, or a postgresql:// URL.")
    label = f"SQLite database {path!r}"
    with TemporaryDirectory() as folder, closing(sqlite3.connect(Path(folder, "copy.db"))) as copy:
        try:
            _back_up(Path(path).resolve(), copy)
            tables = {name for (name,) in copy.execute("select name from sqlite_master")}
        except sqlite3.Error as error:
            raise StorageError(f"{label} could not be copied to {folder}: {error}.") from error
        _require_tables(label, tables, {"checkpoints", "writes"})
        yield kind(copy, serde=serializer)


def _back_up(path: Path, copy: sqlite3.Connection) -> None:
    def activity() -> tuple[int, bool]:
        return path.stat().st_mtime_ns, any(os.path.exists(f"{path}-{end}") for end in ("wal", "journal"))

    # Even a read-only connection leaves files beside a database that nobody has open. An immutable
    # one does not, but it takes no lock, so its copy counts only if nobody came meanwhile.
    before = activity()
    for options in ["mode=ro"] if before[1] else ["immutable=1", "mode=ro"]:
        with closing(sqlite3.connect(f"{path.as_uri()}?{options}", uri=True)) as source:
            source.backup(copy)
        if activity() == before:
            return


def _require_tables(label: str, tables: set[str], needed: set[str]) -> None:
    if not needed <= tables:
        raise PlaitError(
            f"{label} holds no LangGraph threads. The order is: plait threads import OLD --db NEW"
        )
