"""Stored crons. Statements that take a transaction go through the `Writer`."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Final, NamedTuple

from plait.databases import Database, Transaction
from plait.runs.rows import placeholders, timestamp


class CronRow(NamedTuple):
    cron_id: str
    owner: str
    assistant_id: str
    graph_id: str
    thread_id: str | None
    schedule: str
    timezone: str | None
    end_time: str | None
    enabled: int
    next_run_at: str | None  # None if it is disabled or has no more to come
    metadata: str
    payload: str  # the body of each run's request
    caller: str  # for whom the runs are made
    created_at: str
    updated_at: str


_COLUMNS: Final = ", ".join(CronRow._fields)
_SELECT: Final = f"select {_COLUMNS} from plait_server_crons"
_PAGE: Final = 200


def find(database: Database, cron_id: str) -> CronRow | None:
    return next((CronRow(*row) for row in database.query(f"{_SELECT} where cron_id = ?", (cron_id,))), None)


def having(database: Database, columns: Mapping[str, str | int | None]) -> list[CronRow]:
    """Those with these values. None stands for any."""
    wanted = {name: value for name, value in columns.items() if value is not None}
    where = " and ".join(f"{name} = ?" for name in wanted) or "true"
    return [CronRow(*row) for row in database.query(f"{_SELECT} where {where}", list(wanted.values()))]


def due(database: Database, graph_ids: Collection[str]) -> list[CronRow]:
    """Some of them, the longest overdue first."""
    where = f"next_run_at <= ? and graph_id in ({placeholders(len(graph_ids))})"
    sql = f"{_SELECT} where {where} order by next_run_at limit {_PAGE}"
    return [CronRow(*row) for row in database.query(sql, (timestamp(), *graph_ids))]


def count_of(owner: str, transaction: Transaction) -> int:
    sql = "select count(*) from plait_server_crons where owner = ?"
    return int(transaction.execute(sql, (owner,)).fetchall()[0][0])


def insert(cron: CronRow, transaction: Transaction) -> None:
    transaction.execute(
        f"insert into plait_server_crons ({_COLUMNS}) values ({placeholders(len(cron))})", cron
    )


def replace(seen: CronRow, cron: CronRow, transaction: Transaction) -> bool:
    """Returns False if it has fired, or been changed or deleted, since it was `seen`."""
    changes = {name: new for name, old, new in zip(CronRow._fields, seen, cron, strict=True) if new != old}
    sql = (
        f"update plait_server_crons set {', '.join(f'{name} = ?' for name in changes)} "
        "where cron_id = ? and updated_at = ? and coalesce(next_run_at, '') = ?"
    )
    values = (*changes.values(), seen.cron_id, seen.updated_at, seen.next_run_at or "")
    return bool(transaction.execute(sql, values).rowcount)


def erase(cron_id: str, transaction: Transaction) -> None:
    transaction.execute("delete from plait_server_crons where cron_id = ?", (cron_id,))


def erase_of_thread(thread_id: str, transaction: Transaction) -> None:
    transaction.execute("delete from plait_server_crons where thread_id = ?", (thread_id,))


def erase_of_assistant(assistant_id: str, transaction: Transaction) -> None:
    transaction.execute("delete from plait_server_crons where assistant_id = ?", (assistant_id,))
