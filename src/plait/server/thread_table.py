"""Statements about threads. Those that take a transaction go through the `Writer`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from starlette.exceptions import HTTPException

from plait.databases import Database, Transaction
from plait.runs import run_table
from plait.runs.rows import UNFINISHED, placeholders, timestamp
from plait.server.grants import Grant, contains
from plait.server.tables import ThreadRow, from_text, narrowing, to_text

_BUSY = f"exists (select 1 from plait_runs r where r.thread_id = t.thread_id and r.{UNFINISHED})"
_STATUS = f"case when {_BUSY} then 'busy' else t.status end"
_SELECT = (
    f"select thread_id, owner, {_STATUS}, {', '.join(ThreadRow._fields[3:])} from plait_server_threads t"
)
_VISIBLE = "expires_at is null"
_ORDER = {"status": _STATUS, "state_updated_at": "updated_at"}
_PAGE = 500


def missing(thread_id: str) -> HTTPException:
    return HTTPException(404, f"There is no thread {thread_id[:100]!r}. Create it with POST /threads.")


def new_row(
    thread_id: str, owner: str, metadata: Mapping[str, Any], *, expires_at: str | None = None
) -> ThreadRow:
    now = timestamp()
    return ThreadRow(thread_id, owner, "idle", to_text(metadata), "[]", "{}", now, now, expires_at)


def check_not_busy(row: ThreadRow) -> None:
    if row.status == "busy":
        raise HTTPException(
            409, f"Thread {row.thread_id!r} has an unfinished run. Wait for it, or cancel it."
        )


def find_many(database: Database, thread_ids: Sequence[str]) -> dict[str, ThreadRow]:
    sql = f"{_SELECT} where thread_id in ({placeholders(len(thread_ids))}) and {_VISIBLE}"
    return {row[0]: ThreadRow(*row) for row in database.query(sql, thread_ids)}


def find_for_run(database: Database, thread_id: str) -> ThreadRow | None:
    """Also a thread that clients do not see. The caller has checked whose the run is."""
    return next(
        (ThreadRow(*row) for row in database.query(f"{_SELECT} where thread_id = ?", (thread_id,))), None
    )


def search(
    database: Database,
    grant: Grant,
    *,
    metadata: Mapping[str, Any],
    ids: Sequence[str] = (),
    status: str | None = None,
    order: tuple[str, str] = ("created_at", "desc"),
) -> Iterator[ThreadRow]:
    conditions: list[tuple[str, Sequence[Any]]] = [(_VISIBLE, [])]
    if grant.owner is not None:
        conditions.append(("owner = ?", [grant.owner]))
    if ids:
        conditions.append((f"thread_id in ({placeholders(len(ids))})", ids))
    if status:
        conditions.append((f"{_STATUS} = ?", [status]))
    conditions += ((sql, [text]) for sql, text in narrowing("metadata", {**grant.required_text, **metadata}))
    sql = (
        f"{_SELECT} where {' and '.join(condition for condition, _ in conditions)} "
        f"order by {_ORDER.get(order[0], order[0])} {order[1]}, thread_id limit {_PAGE} offset ?"
    )
    for offset in count(step=_PAGE):
        page = database.query(sql, [*(value for _, values in conditions for value in values), offset])
        for row in (ThreadRow(*columns) for columns in page):
            found = from_text(row.metadata) if metadata or grant.filter else {}
            if contains(found, dict(metadata)) and grant.allows(row.owner, found):
                yield row
        if len(page) < _PAGE:
            return


def insert(row: ThreadRow, transaction: Transaction) -> bool:
    columns = ", ".join(ThreadRow._fields)
    sql = f"insert into plait_server_threads ({columns}) values ({placeholders(len(row))}) on conflict do nothing"
    return bool(transaction.execute(sql, row).rowcount)


def lock_any(thread_id: str, transaction: Transaction) -> ThreadRow | None:
    """The row as it is stored. Other replicas wait for this transaction before they can lock it."""
    sql = f"update plait_server_threads set owner = owner where thread_id = ? returning {', '.join(ThreadRow._fields)}"
    return next((ThreadRow(*row) for row in transaction.execute(sql, (thread_id,)).fetchall()), None)


def lock(seen: ThreadRow, transaction: Transaction) -> ThreadRow:
    """The thread that was `seen`, unless it has been deleted since, and perhaps its id taken by someone else."""
    row = lock_any(seen.thread_id, transaction)
    if row is None or row.owner != seen.owner or (row.expires_at and not seen.expires_at):
        raise missing(seen.thread_id)
    return row


def update(thread_id: str, transaction: Transaction, **columns: str | float | None) -> None:
    columns["updated_at"] = timestamp()
    assignments = ", ".join(f"{name} = ?" for name in columns)
    transaction.execute(
        f"update plait_server_threads set {assignments} where thread_id = ?", (*columns.values(), thread_id)
    )


def take_place(seen: ThreadRow, transaction: Transaction, **columns: str) -> int | None:
    """Lock and update the thread, and return the next place in its queue. None if it is no longer as `seen`."""
    columns["updated_at"] = timestamp()
    sql = f"""
        update plait_server_threads set {", ".join(f"{name} = ?" for name in columns)}, last_place = last_place + 1
        where thread_id = ? and owner = ? and graph_ids = ? and metadata = ? and coalesce(expires_at, '') = ?
        returning last_place"""
    unchanged = (seen.thread_id, seen.owner, seen.graph_ids, seen.metadata, seen.expires_at or "")
    return next(
        (place for (place,) in transaction.execute(sql, (*columns.values(), *unchanged)).fetchall()), None
    )


def expired(database: Database) -> list[str]:
    """Some of the hidden threads whose time is up, unless a run or a webhook has yet to read them."""
    unsent = (
        "exists (select 1 from plait_server_webhooks w where w.thread_id = t.thread_id and w.body is null)"
    )
    where = f"expires_at < ? and not {_BUSY} and not {unsent}"
    sql = f"select thread_id from plait_server_threads t where {where} limit {_PAGE}"
    return [thread_id for (thread_id,) in database.query(sql, (timestamp(),))]


def erase(thread_id: str, transaction: Transaction) -> None:
    sql = "delete from plait_server_threads where thread_id = ? and expires_at is not null"
    if transaction.execute(sql, (thread_id,)).rowcount:
        run_table.erase_of_thread(thread_id, transaction)
