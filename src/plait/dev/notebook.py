"""Where tracebacks and model calls are kept: a temporary SQLite file, shared by one `plait dev`'s processes.

It outlasts a reload but not the command, so none of this reaches the project's own database. Every
request of a conversation repeats the messages before it, so each part is stored once, under its digest.
"""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Raw, Struct, json

from plait.server.encoding import to_json

_SCHEMA = """
pragma journal_mode = wal;
pragma synchronous = off;
create table if not exists parts (digest text primary key, body blob not null);
create table if not exists notes (
    number integer primary key, thread text not null, checkpoint text not null, task text not null,
    kind text not null, summary blob not null, detail blob not null
);
create index if not exists notes_by_thread on notes (thread, number);
"""

Kind = Literal["traceback", "model_call"]


class Place(NamedTuple):
    thread: str
    checkpoint: str  # that the step started from
    task: str  # empty for the run itself


class Note(Struct):
    number: int
    checkpoint: str
    task: str
    kind: Kind
    summary: Raw


class Notebook:
    def __init__(self, path: Path) -> None:
        self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._connection.executescript(_SCHEMA)
        self._lock = threading.Lock()
        self._kept: set[str] = set()

    def keep(self, part: object) -> str:
        """Store a message or a tool as it is at this moment, and return its digest."""
        body = to_json(part)
        digest = blake2b(body, digest_size=12).hexdigest()
        with self._lock:
            if digest not in self._kept:
                self._connection.execute("insert or ignore into parts values (?, ?)", (digest, body))
                self._kept.add(digest)
        return digest

    def add(self, place: Place, kind: Kind, summary: object, detail: object = None) -> None:
        row = (*place, kind, to_json(summary), to_json(detail))
        with self._lock:
            self._connection.execute("insert into notes values (null, ?, ?, ?, ?, ?, ?)", row)

    def notes(self, thread: str, after: int) -> list[Note]:
        query = "select number, checkpoint, task, kind, summary from notes where thread = ? and number > ?"
        with self._lock:
            rows = self._connection.execute(f"{query} order by number", (thread, after)).fetchall()
        return [
            Note(number, checkpoint, task, kind, Raw(body)) for number, checkpoint, task, kind, body in rows
        ]

    def detail(self, thread: str, number: int) -> bytes | None:
        query = "select detail from notes where thread = ? and number = ?"
        with self._lock:
            row = self._connection.execute(query, (thread, number)).fetchone()
        return bytes(row[0]) if row else None

    def parts(self, digests: Iterable[str]) -> dict[str, Raw]:
        query = "select digest, body from parts where digest in (select value from json_each(?))"
        with self._lock:
            rows = self._connection.execute(query, (json.encode(list(digests)).decode(),)).fetchall()
        return {digest: Raw(body) for digest, body in rows}
