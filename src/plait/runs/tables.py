"""Format 2 of the job system's tables, and the way there from format 1, in which only Temporal had them."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Final

from msgspec import Raw, msgpack

from plait.databases import Database, Schema, Transaction
from plait.runs import run_table
from plait.runs.formats import ROOT, Order, Outcome
from plait.runs.rows import UNFINISHED, RunRow

FLEET_KEEP_SECONDS: Final = 24 * 3600.0

_STATEMENTS: Final = (
    "create table if not exists plait_job_database (one integer primary key, identity text not null)",
    # After the columns of `RunRow`: the replica that has it, a frozen one that it was taken from, the fence,
    # the claims since it last got on, the writes under this claim, and the seq of its thread's head once it has begun.
    """create table if not exists plait_runs (
        run_id text primary key, thread_id text not null, owner text not null, graph_id text not null,
        status text not null, strategy text not null, metadata text not null, stream_modes text not null,
        created_at text not null, updated_at text not null, attempt integer not null,
        cancel_reason text, error text, checkpoint_id text, events_until text,
        assistant_id text, due_at text, webhook text, place bigint not null, kind text not null,
        keep_seconds double precision not null, cancel_action text, task_queue text,
        holder bigint, taken_from bigint, token bigint not null default 0, claims integer not null default 0,
        writes integer not null default 0, head integer, note {blob}, outcome {blob}, request {blob}, input {blob})""",
    "create index if not exists plait_runs_thread on plait_runs (thread_id, place)",
    f"create index if not exists plait_runs_queue on plait_runs (thread_id, owner) where {UNFINISHED}",
    "create unique index if not exists plait_runs_held on plait_runs (thread_id) where holder is not null",
    "create index if not exists plait_runs_expiry on plait_runs (events_until) where events_until is not null",
    # A row is a msgpack list of events, and `seq` is the id of its last.
    """create table if not exists plait_run_events (
        run_id text not null, seq bigint not null, events {blob} not null, primary key (run_id, seq))""",
    """create table if not exists plait_run_lanes (
        run_id text not null, lane text not null, token bigint not null, claims integer not null,
        writes integer not null, primary key (run_id, lane))""",
    """create table if not exists plait_run_notes (
        run_id text not null, task text not null, body {blob} not null, primary key (run_id, task))""",
    """create table if not exists plait_run_holders (
        holder bigint primary key, beat bigint not null, frozen integer not null)""",
)


def _from_format_1(database: Database, transaction: Transaction) -> None:
    database.create_tables(_STATEMENTS, transaction)
    if database.is_a_server:  # workers of the last release may still be writing
        transaction.execute("lock table plait_jobs")
    for (job,) in transaction.execute("select id from plait_jobs").fetchall():
        _move_job(job, transaction)
    # Format 1 counted losses, from -1 after an attempt that got on.
    transaction.execute(
        "insert into plait_run_lanes select job, lane, token, losses + 1, 0 from plait_job_lanes where lane <> ''"
    )
    transaction.execute(
        "insert into plait_run_notes select job, task, body from plait_job_notes where task <> ?", (ROOT,)
    )
    for table in ("plait_jobs", "plait_job_lanes", "plait_job_notes", "plait_job_events"):
        transaction.execute(f"drop table {table}")


def _move_job(job: str, transaction: Transaction) -> None:
    sql = """
        select thread, changed, request, input, head, outcome, coalesce(token, 0), coalesce(losses + 1, 0), body
        from plait_jobs left join plait_job_lanes l on l.job = id and lane = ''
            left join plait_job_notes n on n.job = id and task = ?
        where id = ?"""
    [row] = transaction.execute(sql, (ROOT, job)).fetchall()
    thread, changed, request, given, head, outcome, token, claims, note = row

    def moment(seconds_later: float) -> str:
        return datetime.fromtimestamp(changed / 1000 + seconds_later, UTC).isoformat(timespec="microseconds")

    run = RunRow(job, thread, "", "", "pending", "enqueue", "{}", "[]", moment(0), moment(0))
    run = run._replace(kind="python", keep_seconds=FLEET_KEEP_SECONDS, attempt=int(token > 0))
    if outcome is None:
        order = msgpack.decode(request, type=Order)
        run = run._replace(graph_id=order.graph, task_queue=order.task_queue)
        run = run._replace(status="running" if token else "pending")
    else:
        status = msgpack.decode(outcome, type=Outcome).status
        run = run._replace(status=status, events_until=moment(FLEET_KEEP_SECONDS))
    run_table.insert(run, request, given, transaction)
    transaction.execute(
        "update plait_runs set head = ?, outcome = ?, token = ?, claims = ?, note = ? where run_id = ?",
        (head, outcome, token, claims, note, job),
    )
    for seq, body in transaction.execute(
        "select upto, body from plait_job_events where job = ?", (job,)
    ).fetchall():
        events = msgpack.encode([("", bytes(part)) for part in msgpack.decode(body, type=list[Raw])])
        transaction.execute("insert into plait_run_events values (?, ?, ?)", (job, seq, events))


SCHEMA: Final = Schema("jobs", 2, _STATEMENTS, uses_returning=True, migrate=_from_format_1)
