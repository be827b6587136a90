"""A thread's row, and JSON in columns. The tables are in `schema`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec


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
    ttl_minutes: float | None = None
    ttl_strategy: str | None = None
    ttl_due: str | None = None


def to_text(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def from_text(text: str | None) -> Any:
    return None if text is None else msgspec.json.decode(text)


def narrowing(column: str, wanted: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Conditions that any JSON with those keys meets. They compare text, which both databases can do."""
    pairs = [to_text({key: value})[1:-1] for key, value in wanted.items() if isinstance(value, str)]
    return [(f"replace({column}, ?, '') <> {column}", pair) for pair in pairs[:8]]
