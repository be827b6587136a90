"""A run and its events, as readers see them. JSON and times (ISO 8601, UTC) are held as text."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Final, Literal, NamedTuple, TypeAlias

UNFINISHED: Final = "status in ('pending', 'running')"

Kind: TypeAlias = Literal["http", "python"]
"""Where a run came from. That decides the form of its request and of its events."""

CancelAction: TypeAlias = Literal["interrupt", "keep_partial", "rollback"]


class RunRow(NamedTuple):
    """The columns that requests read. The rest are for whoever carries the run out."""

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
    error: str | None = None  # as clients are told of it
    checkpoint_id: str | None = None  # where the thread stood when the run ended
    events_until: str | None = None
    assistant_id: str | None = None  # None for its graph's default assistant
    due_at: str | None = None  # it does not start sooner
    webhook: str | None = None
    place: int = 0  # among the runs of its thread
    kind: Kind = "http"
    keep_seconds: float = 0.0  # how long its events outlive it
    cancel_action: CancelAction | None = None
    task_queue: str | None = None  # once it is Temporal's to schedule

    @property
    def finished(self) -> bool:
        return self.status not in ("pending", "running")


COLUMNS: Final = ", ".join(RunRow._fields)


class Event(NamedTuple):
    id: int  # counts from 1 in each run
    name: str
    data: bytes


def timestamp(seconds_from_now: float = 0) -> str:
    return (datetime.now(UTC) + timedelta(seconds=seconds_from_now)).isoformat(timespec="microseconds")


def placeholders(count: int) -> str:
    return ", ".join("?" * count)
