"""Stored assistants. Every change adds a version, and an assistant points to the one in use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any, NamedTuple
from uuid import NAMESPACE_URL, uuid5

import msgspec

from plait.databases import Database, Schema, Transaction
from plait.runs.rows import placeholders, timestamp
from plait.server.bodies import Json
from plait.server.tables import narrowing, to_text

SCHEMA = Schema(
    "assistants",
    1,
    (
        """create table if not exists plait_server_assistants (
            assistant_id text primary key, owner text not null, version integer not null,
            created_at text not null, updated_at text not null)""",
        "create index if not exists plait_server_assistants_owner on plait_server_assistants (owner)",
        # The body is an `Assistant` as JSON.
        """create table if not exists plait_server_assistant_versions (
            assistant_id text not null, version integer not null, body text not null,
            primary key (assistant_id, version))""",
    ),
)
_IN_USE = (
    "select owner, created_at, updated_at, body from plait_server_assistants "
    "join plait_server_assistant_versions using (assistant_id, version)"
)


class Assistant(msgspec.Struct, kw_only=True):
    assistant_id: str
    graph_id: str
    name: str
    description: str | None = None
    config: Json = {}
    context: Json = {}
    metadata: Json = {}
    version: int = 1
    created_at: str
    updated_at: str


class Owned(NamedTuple):
    owner: str
    assistant: Assistant


def default_id(graph_id: str) -> str:
    """The id of the assistant that every graph has without being asked."""
    return str(uuid5(NAMESPACE_URL, f"plait:assistant:{graph_id}"))


def _owned(owner: str, created_at: str, updated_at: str, body: str) -> Owned:
    assistant = msgspec.json.decode(body, type=Assistant)
    assistant.created_at, assistant.updated_at = created_at, updated_at
    return Owned(owner, assistant)


def find_many(database: Database, assistant_ids: Sequence[str]) -> dict[str, Owned]:
    rows = database.query(
        f"{_IN_USE} where assistant_id in ({placeholders(len(assistant_ids))})", assistant_ids
    )
    return {each.assistant.assistant_id: each for each in starmap(_owned, rows)}


def candidates(database: Database, owner: str | None, metadata: Mapping[str, Any]) -> list[Owned]:
    """At least those of `owner` that have `metadata`."""
    conditions = narrowing("body", metadata)
    if owner is not None:
        conditions.append(("owner = ?", owner))
    where = " and ".join(condition for condition, _ in conditions) or "true"
    return [_owned(*row) for row in database.query(f"{_IN_USE} where {where}", [v for _, v in conditions])]


def versions(database: Database, assistant_id: str) -> list[Assistant]:
    sql = "select body from plait_server_assistant_versions where assistant_id = ? order by version desc"
    return [msgspec.json.decode(body, type=Assistant) for (body,) in database.query(sql, (assistant_id,))]


def insert(owner: str, assistant: Assistant, transaction: Transaction) -> bool:
    """Returns whether the id was free."""
    sql = "insert into plait_server_assistants values (?, ?, 1, ?, ?) on conflict do nothing"
    times = (assistant.created_at, assistant.updated_at)
    if not transaction.execute(sql, (assistant.assistant_id, owner, *times)).rowcount:
        return False
    _insert_version(assistant, transaction)
    return True


def lock(assistant_id: str, transaction: Transaction) -> Owned | None:
    sql = "update plait_server_assistants set owner = owner where assistant_id = ?"
    transaction.execute(sql, (assistant_id,))
    rows = transaction.execute(f"{_IN_USE} where assistant_id = ?", (assistant_id,)).fetchall()
    return _owned(*rows[0]) if rows else None


def add_version(assistant: Assistant, transaction: Transaction) -> None:
    """Store the locked assistant as its newest version, and use that."""
    sql = "select max(version) + 1 from plait_server_assistant_versions where assistant_id = ?"
    ((version,),) = transaction.execute(sql, (assistant.assistant_id,)).fetchall()
    now = timestamp()
    _insert_version(
        msgspec.structs.replace(assistant, version=version, created_at=now, updated_at=now), transaction
    )
    use_version(assistant.assistant_id, version, transaction)


def _insert_version(assistant: Assistant, transaction: Transaction) -> None:
    row = (assistant.assistant_id, assistant.version, to_text(assistant))
    transaction.execute("insert into plait_server_assistant_versions values (?, ?, ?)", row)


def use_version(assistant_id: str, version: int, transaction: Transaction) -> bool:
    """Returns whether there is such a version."""
    sql = (
        "update plait_server_assistants set version = ?, updated_at = ? where assistant_id = ? and exists "
        "(select 1 from plait_server_assistant_versions where assistant_id = ? and version = ?)"
    )
    return bool(
        transaction.execute(sql, (version, timestamp(), assistant_id, assistant_id, version)).rowcount
    )


def erase(assistant_id: str, transaction: Transaction) -> None:
    for table in ("plait_server_assistants", "plait_server_assistant_versions"):
        transaction.execute(f"delete from {table} where assistant_id = ?", (assistant_id,))
