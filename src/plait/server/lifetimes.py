"""A thread's time to live, which counts from its last change.

`ttl_due` is only the earliest moment at which it can be up. So nothing that changes a thread has to
know of it: the sweeper finds that the thread has changed since, and looks again later.
"""

from __future__ import annotations

from datetime import datetime, timedelta
from functools import partial

from plait.databases import Database, Transaction
from plait.drivers import loop_driver
from plait.runs import run_table
from plait.runs.rows import timestamp
from plait.server import thread_table
from plait.server.bodies import Lifetime
from plait.server.dispatcher import Dispatcher
from plait.server.settings import ThreadTtl
from plait.server.tables import ThreadRow


def due_at(row: ThreadRow) -> str | None:
    if row.ttl_minutes is None:
        return None
    due = datetime.fromisoformat(row.updated_at) + timedelta(minutes=row.ttl_minutes)
    return due.isoformat(timespec="microseconds")


def with_lifetime(row: ThreadRow, asked: Lifetime, default: ThreadTtl) -> ThreadRow:
    minutes, strategy = asked.ttl or default.default_ttl, asked.strategy or default.strategy
    if minutes is None:
        return row._replace(ttl_minutes=None, ttl_strategy=None, ttl_due=None)
    return row._replace(ttl_minutes=minutes, ttl_strategy=strategy, ttl_due=timestamp(minutes * 60))


def _candidates(database: Database, limit: int) -> list[str]:
    sql = "select thread_id from plait_server_threads where ttl_due < ? and expires_at is null order by ttl_due limit ?"
    return [thread_id for (thread_id,) in database.query(sql, (timestamp(), limit))]


def _expire_if_due(thread_id: str, transaction: Transaction) -> str | None:
    """Returns the strategy to apply, if the time is really up. A thread to be deleted is hidden at once."""
    row = thread_table.lock_any(thread_id, transaction)
    if row is None or row.ttl_minutes is None or row.expires_at:
        return None
    due, now = due_at(row) or "", timestamp()
    sql = "select 1 from plait_server_crons where thread_id = ? and next_run_at is not null"
    crons = transaction.execute(sql, (thread_id,)).fetchall()
    is_up = due < now and not crons and not run_table.queue_of(thread_id, transaction)
    next_look = due if due > now else timestamp(row.ttl_minutes * 60)
    expires_at = now if is_up and row.ttl_strategy == "delete" else None
    sql = "update plait_server_threads set ttl_due = ?, expires_at = ? where thread_id = ?"
    transaction.execute(sql, (next_look, expires_at, thread_id))
    return row.ttl_strategy if is_up else None


async def sweep(dispatcher: Dispatcher, limit: int) -> None:
    """Threads with an unfinished run or a live cron are left. The dispatcher erases those that get hidden."""
    for thread_id in await loop_driver().call(_candidates, dispatcher.database, limit):
        strategy = await dispatcher.writer.write(thread_id, partial(_expire_if_due, thread_id), durable=False)
        if strategy == "keep_latest":
            await dispatcher.graphs.checkpointer.aprune([thread_id])
