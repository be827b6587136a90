"""Format 1 of the server's tables, and their rows. JSON and times (ISO 8601, UTC) are held as text."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, Final, NamedTuple

import msgspec

from plait.databases import Schema

UNFINISHED: Final = "status in ('pending', 'running')"

SCHEMA = Schema(
    "server",
    1,
    (
        """create table if not exists plait_server_threads (
            thread_id text primary key, owner text not null, status text not null, metadata text not null,
            graph_ids text not null, configurable text not null,
            created_at text not null, updated_at text not null, expires_at text)""",
        "create index if not exists plait_server_threads_owner on plait_server_threads (owner, created_at)",
        """create index if not exists plait_server_threads_expiry on plait_server_threads (expires_at)
            where expires_at is not null""",
        """create table if not exists plait_server_runs (
            run_id text primary key, thread_id text not null, owner text not null, graph_id text not null,
            status text not null, strategy text not null, metadata text not null, stream_modes text not null,
            created_at text not null, updated_at text not null, attempt integer not null,
            cancel_reason text, error text, checkpoint_id text, events_until text,
            place integer not null, crashes integer not null, note text, spec text)""",
        "create index if not exists plait_server_runs_thread on plait_server_runs (thread_id, created_at)",
        f"""create index if not exists plait_server_runs_queue on plait_server_runs (thread_id, place, owner)
            where {UNFINISHED}""",
        """create index if not exists plait_server_runs_expiry on plait_server_runs (events_until)
            where events_until is not null""",
        # A row is a msgpack list of [name, JSON] events, and `seq` is the id of its last.
        """create table if not exists plait_server_events (
            run_id text not null, seq bigint not null, mark bigint not null, events {blob} not null,
            primary key (run_id, seq))""",
    ),
    uses_returning=True,
)


class ThreadRow(NamedTuple):
    thread_id: str
    owner: str
    status: str  # stored as it was after the last run, and read as "busy" while one is unfinished
    metadata: str
    graph_ids: str  # every graph that has written to it, the latest last
    configurable: str  # what a factory needs to build that graph again
    created_at: str
    updated_at: str
    expires_at: str | None  # set on a thread that clients no longer see, until it is deleted


class RunRow(NamedTuple):
    """The columns that requests read. The rest are for whoever executes the run."""

    run_id: str
    thread_id: str
    owner: str
    graph_id: str
    status: str
    strategy: str
    metadata: str
    stream_modes: str
    created_at: str
    updated_at: str
    attempt: int = 0
    cancel_reason: str | None = None
    error: str | None = None
    checkpoint_id: str | None = None  # where the thread stood when the run ended
    events_until: str | None = None

    @property
    def finished(self) -> bool:
        return self.status not in ("pending", "running")


def timestamp(seconds_from_now: float = 0) -> str:
    return (datetime.now(UTC) + timedelta(seconds=seconds_from_now)).isoformat(timespec="microseconds")


def to_text(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def from_text(text: str | None) -> Any:
    return None if text is None else msgspec.json.decode(text)


def placeholders(count: int) -> str:
    return ", ".join("?" * count)


def narrowing(column: str, wanted: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Conditions that any JSON with those keys meets. They compare text, which both databases can do."""
    pairs = [to_text({key: value})[1:-1] for key, value in wanted.items() if isinstance(value, str)]
    return [(f"replace({column}, ?, '') <> {column}", pair) for pair in pairs[:8]]
