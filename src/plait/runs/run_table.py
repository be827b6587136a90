"""Statements that queue, find, cancel and end runs. A thread's unfinished runs are its queue."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple

from msgspec import msgpack

from plait.codec import encode
from plait.databases import Database, Transaction
from plait.runs.formats import Outcome
from plait.runs.rows import COLUMNS, UNFINISHED, CancelAction, RunRow, placeholders, timestamp

_SELECT: Final = f"select {COLUMNS} from plait_runs"
_LAST_SEQ: Final = "(select coalesce(max(seq), 0) from plait_run_events e where e.run_id = r.run_id)"
_PAGE: Final = 500


class Active(NamedTuple):
    """What a replica must know of a run that is due, under way or cancelled."""

    run_id: str
    thread_id: str
    graph_id: str
    holder: int | None
    token: int
    cancel_action: CancelAction | None
    task_queue: str | None


def _rows(database: Database, where: str, *values: object) -> list[RunRow]:
    return [RunRow(*row) for row in database.query(f"{_SELECT} where {where}", values)]


def find(database: Database, run_id: str) -> RunRow | None:
    return next(iter(_rows(database, "run_id = ?", run_id)), None)


def of_thread(
    database: Database, thread_id: str, status: str | None, limit: int, offset: int
) -> list[RunRow]:
    """Those that came over HTTP, newest first."""
    where = "thread_id = ? and kind = 'http' and status = coalesce(?, status)"
    return _rows(database, f"{where} order by place desc limit ? offset ?", thread_id, status, limit, offset)


def from_place(database: Database, thread_id: str, place: int, limit: int) -> list[RunRow]:
    """Those that came over HTTP, oldest first, starting at a place."""
    where = "thread_id = ? and kind = 'http' and place >= ? order by place limit ?"
    return _rows(database, where, thread_id, place, limit)


def unfinished(database: Database, thread_id: str | None = None, status: str | None = None) -> list[RunRow]:
    """Those that came over HTTP."""
    where = f"{UNFINISHED} and kind = 'http' and status = coalesce(?, status)"
    if thread_id is None:
        return _rows(database, where, status)
    return _rows(database, f"{where} and thread_id = ? order by place", status, thread_id)


def active(database: Database) -> list[Active]:
    sql = (
        f"select {', '.join(Active._fields)} from plait_runs where {UNFINISHED} and kind = 'http' "
        "and (due_at is null or due_at <= ? or attempt > 0)"
    )
    return [Active(*row) for row in database.query(sql, (timestamp(),))]


def count_unfinished(owner: str, transaction: Transaction) -> int:
    sql = f"select count(*) from plait_runs where {UNFINISHED} and owner = ? and kind = 'http'"
    return int(transaction.execute(sql, (owner,)).fetchall()[0][0])


def queue_of(thread_id: str, transaction: Transaction) -> list[RunRow]:
    sql = f"{_SELECT} where thread_id = ? and {UNFINISHED} order by place"
    return [RunRow(*row) for row in transaction.execute(sql, (thread_id,)).fetchall()]


def last_seq(database: Database, run_id: str) -> int:
    return progress(database, [run_id]).get(run_id, (0, True))[0]


def progress(database: Database, run_ids: Sequence[str]) -> dict[str, tuple[int, bool]]:
    """For each run that exists, the id of its last event and whether it is over."""
    found: dict[str, tuple[int, bool]] = {}
    for start in range(0, len(run_ids), _PAGE):
        page = run_ids[start : start + _PAGE]
        sql = (
            f"select run_id, {_LAST_SEQ}, not {UNFINISHED} from plait_runs r "
            f"where run_id in ({placeholders(len(page))})"
        )
        found |= {run_id: (seq, bool(over)) for run_id, seq, over in database.query(sql, page)}
    return found


def outcome_of(database: Database, run_id: str) -> Outcome | None:
    sql = "select outcome from plait_runs where run_id = ? and outcome is not null"
    return next((msgpack.decode(body, type=Outcome) for (body,) in database.query(sql, (run_id,))), None)


def insert(run: RunRow, request: bytes | None, given: bytes | None, transaction: Transaction) -> None:
    """`given` is its input or command, which is kept only until the run has begun."""
    values = (*run, request, given)
    sql = f"insert into plait_runs ({COLUMNS}, request, input) values ({placeholders(len(values))})"
    transaction.execute(sql, values)


def mark_sent(run_id: str, task_queue: str, transaction: Transaction) -> None:
    transaction.execute("update plait_runs set task_queue = ? where run_id = ?", (task_queue, run_id))


def mark_cancelled(run_id: str, reason: str, action: CancelAction, transaction: Transaction) -> RunRow | None:
    """Returns the run, unless it is over. A later cancel may ask for more than an earlier, but not for less."""
    sql = f"""
        update plait_runs set cancel_reason = coalesce(cancel_reason, ?), updated_at = ?,
            cancel_action = case when cancel_action > ? then cancel_action else ? end
        where run_id = ? and {UNFINISHED} returning {COLUMNS}"""  # the actions' names sort by how much they ask
    rows = transaction.execute(sql, (reason, timestamp(), action, action, run_id)).fetchall()
    return RunRow(*rows[0]) if rows else None


def as_ended(run: RunRow, outcome: Outcome, error: str | None, checkpoint_id: str | None) -> RunRow:
    return run._replace(
        status=outcome.status,
        error=error,
        checkpoint_id=checkpoint_id,
        updated_at=timestamp(),
        events_until=timestamp(run.keep_seconds),
    )


def ended_columns(ended: RunRow, outcome: Outcome) -> dict[str, object]:
    """What changes in a run's row when it ends. Its request goes, since it may hold credentials."""
    told = ("status", "updated_at", "error", "checkpoint_id", "events_until")
    erased = dict.fromkeys(("holder", "note", "request", "input"))
    return {name: getattr(ended, name) for name in told} | erased | {"outcome": encode(outcome)}


def end(ended: RunRow, outcome: Outcome, transaction: Transaction) -> bool:
    """Returns whether the run was still unfinished."""
    columns = ended_columns(ended, outcome)
    sql = f"update plait_runs set {', '.join(f'{name} = ?' for name in columns)} where run_id = ? and {UNFINISHED}"
    if was_unfinished := bool(transaction.execute(sql, (*columns.values(), ended.run_id)).rowcount):
        erase_lanes_and_notes(ended.run_id, transaction)
    return was_unfinished


def erase_lanes_and_notes(run_id: str, transaction: Transaction) -> None:
    _delete(("plait_run_lanes", "plait_run_notes"), run_id, transaction)


def _delete(tables: Sequence[str], run_id: str, transaction: Transaction) -> None:
    for table in tables:
        transaction.execute(f"delete from {table} where run_id = ?", (run_id,))


def erase(run_id: str, transaction: Transaction) -> None:
    """Forget a run that is over."""
    _delete(("plait_runs", "plait_run_events"), run_id, transaction)


def erase_of_thread(thread_id: str, transaction: Transaction) -> None:
    runs = f"from plait_runs where thread_id = ? and not {UNFINISHED}"
    transaction.execute(f"delete from plait_run_events where run_id in (select run_id {runs})", (thread_id,))
    transaction.execute(f"delete {runs}", (thread_id,))


def expired(database: Database, now: str) -> list[RunRow]:
    """Some of those whose events have had their time."""
    return _rows(database, f"events_until < ? limit {_PAGE}", now)


def expire(run: RunRow, transaction: Transaction) -> None:
    """A run that came over HTTP stays in its thread's list."""
    if run.kind == "python":
        erase(run.run_id, transaction)
    else:
        transaction.execute("update plait_runs set events_until = null where run_id = ?", (run.run_id,))
        _delete(("plait_run_events",), run.run_id, transaction)


def sent_before(database: Database, moment: str) -> list[RunRow]:
    """Some of the unfinished runs that are Temporal's to schedule."""
    return _rows(
        database, f"{UNFINISHED} and task_queue is not null and updated_at < ? limit {_PAGE}", moment
    )
