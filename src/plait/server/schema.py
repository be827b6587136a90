"""Format 2 of the server's tables, and the way there from format 1, in which it had runs of its own."""

from __future__ import annotations

from typing import Final

import msgspec

from plait.checkpoint.sql import SqlSaver
from plait.databases import Database, Schema, Transaction
from plait.runs import tables
from plait.runs.event_log import StoredEvent
from plait.runs.rows import RunRow
from plait.server.limits import Limits
from plait.server.specs import Carryover, RunSpec
from plait.server.tables import from_text

_NEW_THREAD_COLUMNS: Final = (
    "ttl_minutes double precision",
    "ttl_strategy text",
    "ttl_due text",
    "last_place bigint not null default 0",
)

_STATEMENTS: Final = (
    f"""create table if not exists plait_server_threads (
        thread_id text primary key, owner text not null, status text not null, metadata text not null,
        graph_ids text not null, configurable text not null,
        created_at text not null, updated_at text not null, expires_at text, {", ".join(_NEW_THREAD_COLUMNS)})""",
    "create index if not exists plait_server_threads_owner on plait_server_threads (owner, created_at)",
    """create index if not exists plait_server_threads_expiry on plait_server_threads (expires_at)
        where expires_at is not null""",
    "create index if not exists plait_server_threads_ttl on plait_server_threads (ttl_due) where ttl_due is not null",
    """create table if not exists plait_server_crons (
        cron_id text primary key, owner text not null, assistant_id text not null, graph_id text not null,
        thread_id text,
        schedule text not null, timezone text, end_time text, enabled integer not null, next_run_at text,
        metadata text not null, payload text not null, caller text not null,
        created_at text not null, updated_at text not null)""",
    "create index if not exists plait_server_crons_owner on plait_server_crons (owner)",
    "create index if not exists plait_server_crons_thread on plait_server_crons (thread_id)",
    "create index if not exists plait_server_crons_due on plait_server_crons (next_run_at)",
    # `run` and `due_at` are set when the run ends, and `body` when it is first sent.
    """create table if not exists plait_server_webhooks (
        run_id text primary key, thread_id text not null, caller text not null, tries integer not null,
        run text, due_at text, body {blob})""",
    "create index if not exists plait_server_webhooks_due on plait_server_webhooks (due_at)",
)

_OLD_COLUMNS: Final = ", ".join(RunRow._fields[: RunRow._fields.index("events_until") + 1])


def _from_format_1(database: Database, transaction: Transaction) -> None:
    for column in _NEW_THREAD_COLUMNS:
        transaction.execute(f"alter table plait_server_threads add column {column}")
    if database.is_a_server:  # replicas of the last release may still be writing
        transaction.execute("lock table plait_server_runs")
    # Under Temporal a run was also a job, which is a run too by now. That knows how far it has got.
    unfinished = "select run_id from plait_server_runs where spec is not null"
    ended = "select run_id from plait_server_runs where spec is null"
    carryovers = {
        run_id: _carryover(run_id, transaction) for (run_id,) in transaction.execute(unfinished).fetchall()
    }
    transaction.execute("delete from plait_run_events where run_id in (select run_id from plait_server_runs)")
    for table in ("plait_runs", "plait_run_lanes", "plait_run_notes"):
        transaction.execute(f"delete from {table} where run_id in ({ended})")

    # Places used to start again whenever a thread's queue was empty, and count only among unfinished runs.
    # So runs go by when they were made, but never ahead of one that they were waiting for: clocks may differ.
    order = """case when spec is null then created_at else (
        select max(created_at) from plait_server_runs o
        where o.thread_id = r.thread_id and o.spec is not null and o.place <= r.place) end, place"""
    replaced = ", ".join(
        f"{name} = excluded.{name}" for name in (*_OLD_COLUMNS.split(", "), "place", "kind", "keep_seconds")
    )
    transaction.execute(
        f"""insert into plait_runs ({_OLD_COLUMNS}, place, kind, keep_seconds)
        select {_OLD_COLUMNS}, row_number() over (partition by thread_id order by {order}), 'http', ?
        from plait_server_runs r where true on conflict (run_id) do update set {replaced}""",
        (float(Limits.keep_events_seconds),),
    )
    for run_id, carryover in carryovers.items():
        _queue_again(run_id, carryover, transaction)
    transaction.execute(
        "update plait_server_threads set last_place = "
        "(select coalesce(max(place), 0) from plait_runs r where r.thread_id = plait_server_threads.thread_id)"
    )
    transaction.execute("insert into plait_run_events select run_id, seq, events from plait_server_events")
    for table in ("plait_server_runs", "plait_server_events"):
        transaction.execute(f"drop table {table}")


def _carryover(run_id: str, transaction: Transaction) -> Carryover | None:
    if job := transaction.execute("select outcome from plait_runs where run_id = ?", (run_id,)).fetchall():
        sql = "select coalesce(max(mark), 0) from plait_server_events where run_id = ?"
        [(copied,)] = transaction.execute(sql, (run_id,)).fetchall()
        sql = "select seq, events from plait_run_events where run_id = ? and seq > ? order by seq"
        parts = [
            event.data
            for seq, body in transaction.execute(sql, (run_id, copied)).fetchall()
            for event in msgspec.msgpack.decode(body, type=list[StoredEvent])[copied - seq :]
        ]
        return Carryover(parts=parts, outcome=job[0][0])
    sql = "select attempt, note from plait_server_runs where run_id = ?"
    [(attempt, note)] = transaction.execute(sql, (run_id,)).fetchall()
    bookmark = None if note == '"stored"' else from_text(note)  # that word stood for a job, since swept away
    return Carryover(started=True, bookmark=bookmark) if attempt else None


def _queue_again(run_id: str, carryover: Carryover | None, transaction: Transaction) -> None:
    sql = "select spec, status, crashes from plait_server_runs where run_id = ?"
    [(spec, status, crashes)] = transaction.execute(sql, (run_id,)).fetchall()
    request, given = msgspec.json.decode(spec, type=RunSpec).stored(carryover)
    transaction.execute(
        """update plait_runs set status = 'pending', request = ?, input = ?, outcome = null, task_queue = null,
            claims = case when token = 0 then ? else claims end,
            cancel_action = case when cancel_reason is not null then 'interrupt' end
        where run_id = ?""",
        (request, given, crashes + (status == "running"), run_id),
    )


SCHEMA: Final = Schema("server", 2, _STATEMENTS, uses_returning=True, migrate=_from_format_1)


def prepare_tables(saver: SqlSaver) -> None:
    """Workers and `Fleet` clients do it too, so that no process meets a run that is migrated only by half."""
    saver.database.stored_version(SCHEMA)  # refuses a later format before anything is changed
    saver.setup()
    saver.database.prepare(tables.SCHEMA)
    saver.database.prepare(SCHEMA)
