"""Taking a run, or one lane of it.

A claim raises a token, and the fence lets only the highest token write. The run's own token is in its row.
Under Temporal the tasks of a step are spread over lanes, and each lane has a token of its own.

Claims are counted, and the count goes back to zero whenever an attempt gets on or leaves in good order.
So it tells how many attempts in a row have vanished, which is when to give up.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Final

from msgspec import msgpack

from plait.databases import Transaction
from plait.errors import StorageError
from plait.runs.formats import ROOT, Note
from plait.runs.rows import COLUMNS, UNFINISHED, RunRow, placeholders, timestamp

HEAD_OF: Final = (
    "select coalesce(max(seq), -1) from plait_checkpoints c where c.namespace = '' and c.thread = "
)

RELEASE: Final = "holder = null, status = case when cancel_action is null then 'pending' else status end"

_OTHERS: Final = (
    f"select 1 from plait_runs o where o.thread_id = plait_runs.thread_id and o.{UNFINISHED} "
    "and o.run_id <> plait_runs.run_id"
)
_READ: Final = f"{COLUMNS}, token, claims, head, note, request, input, exists ({_OTHERS})"


class Superseded(StorageError):
    """Another attempt has the run, or its thread."""


class RunOver(StorageError):
    """The run has ended or been cancelled, so there is nothing left to do for it."""


@dataclass(slots=True)
class Claim:
    run: RunRow
    token: int
    losses: int  # attempts in a row that vanished without getting on
    request: bytes
    given: bytes | None  # its input or command, until it has begun
    head: int | None  # the seq at which it left its thread, once it has begun
    has_others: bool  # whether its thread has more unfinished runs
    notes: dict[str, Note] = field(default_factory=dict)
    is_overtaken: bool = False  # something else has written to the thread since
    lane: str = ""
    holder: int | None = None  # the replica, unless it is a Temporal worker's claim


def next_on_thread(
    thread_id: str, holder: int, graph_ids: Collection[str], transaction: Transaction
) -> Claim | None:
    """For a replica: the run whose turn it is, if that is cancelled or is of one of these graphs.

    A run that is not yet due keeps no other waiting. The transaction must be durable, or after a crash
    of the database the same token could be given out again.
    """
    served = f"graph_id in ({placeholders(len(graph_ids))})" if graph_ids else "false"
    sql = f"""
        update plait_runs set status = 'running', holder = ?, token = token + 1, claims = claims + 1,
            writes = 0, attempt = attempt + 1, updated_at = ?
        where {UNFINISHED} and coalesce(holder, ?) = ? and (cancel_action is not null or {served}) and run_id = (
            select run_id from plait_runs where thread_id = ? and {UNFINISHED} and kind = 'http'
                and (due_at is null or due_at <= ? or attempt > 0)
            order by holder is null, cancel_action is null, attempt = 0, place limit 1)
        returning {_READ}"""
    now = timestamp()
    claim = _claim(sql, (holder, now, holder, holder, *graph_ids, thread_id, now), transaction)
    if claim:
        claim.holder = holder
    return claim


def for_worker(run_id: str, lane: str, token: int, transaction: Transaction) -> Claim:
    """Temporal decides whose turn it is, but a cancelled run on the same thread is wound up first."""
    free = f"""run_id = ? and {UNFINISHED} and cancel_action is null and holder is null
        and not exists ({_OTHERS} and (o.cancel_action is not null or o.holder is not null))"""
    if lane:
        sql = f"update plait_runs set status = 'running' where {free} returning {_READ}"
        claim = _claim(sql, (run_id,), transaction)
        claim = claim and _for_lane(claim, lane, token, transaction)
    else:
        sql = f"""
            update plait_runs set status = 'running', token = ?, claims = claims + 1, writes = 0,
                attempt = attempt + case when status = 'pending' or claims > 0 then 1 else 0 end
            where {free} and token < ? returning {_READ}"""
        claim = _claim(sql, (token, run_id, token), transaction)
    if claim is None:
        raise refusal(run_id, transaction)
    return claim


def _for_lane(claim: Claim, lane: str, token: int, transaction: Transaction) -> Claim | None:
    sql = """
        insert into plait_run_lanes values (?, ?, ?, 1, 0) on conflict (run_id, lane) do update
        set token = excluded.token, claims = plait_run_lanes.claims + 1, writes = 0
        where plait_run_lanes.token < excluded.token returning claims"""
    for (claims,) in transaction.execute(sql, (claim.run.run_id, lane, token)).fetchall():
        claim.lane, claim.token, claim.losses = lane, token, claims - 1
        return claim
    return None


def _claim(sql: str, values: tuple[object, ...], transaction: Transaction) -> Claim | None:
    rows = transaction.execute(sql, values).fetchall()
    if not rows:
        return None
    *columns, token, claims, head, note, request, given, has_others = rows[0]
    run = RunRow(*columns)
    claim = Claim(run, token, claims - 1, request, given, head, bool(has_others))
    if head is not None:
        # In statements of their own, which see what an earlier attempt committed while this one waited.
        claim.is_overtaken = transaction.execute(f"{HEAD_OF} ?", (run.thread_id,)).fetchall()[0][0] != head
        sql = "select task, body from plait_run_notes where run_id = ?"
        bodies = [(ROOT, note), *transaction.execute(sql, (run.run_id,)).fetchall()]
        claim.notes = {task: msgpack.decode(body, type=Note) for task, body in bodies if body}
    return claim


def refusal(run_id: str, transaction: Transaction) -> StorageError:
    """Why an attempt may not have the run."""
    sql = f"select 1 from plait_runs where run_id = ? and {UNFINISHED} and cancel_action is null"
    if transaction.execute(sql, (run_id,)).fetchall():
        return Superseded(f"Another attempt has run {run_id} or its thread, so this one's work is dropped.")
    return RunOver(f"Run {run_id} is over.")


def is_current(claim: Claim, transaction: Transaction) -> RunRow | None:
    """Lock the run and read it afresh, unless a later claim has it."""
    sql = f"update plait_runs set token = token where run_id = ? and token = ? and {UNFINISHED} returning {COLUMNS}"
    rows = transaction.execute(sql, (claim.run.run_id, claim.token)).fetchall()
    return RunRow(*rows[0]) if rows else None
