"""The changes that put a run in its thread's queue, and that cancel it. They go through the `Writer`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from starlette.exceptions import HTTPException

from plait.databases import Transaction
from plait.runs import run_table
from plait.runs.formats import Outcome
from plait.runs.rows import CancelAction, RunRow
from plait.server import thread_table
from plait.server.endings import end_now, ending_of
from plait.server.specs import RunSpec


class Submission(NamedTuple):
    run: RunRow
    spec: RunSpec
    prepare: Callable[[Transaction], int]  # stores, locks and updates the thread, and gives the run's place


def check_room(owner: str, wanted: int, limit: int, transaction: Transaction) -> None:
    if (unfinished := run_table.count_unfinished(owner, transaction)) + wanted > limit:
        message = f"There are already {limit} unfinished runs, which is the limit."
        if wanted > 1:
            message = (
                f"There are {unfinished} unfinished runs, so {wanted} more would pass the limit of {limit}."
            )
        raise HTTPException(429, f"{message} Try again shortly.", {"Retry-After": "1"})


def admit(run: RunRow, request: bytes, given: bytes, transaction: Transaction) -> list[RunRow]:
    """Queue the run on its thread, which must be locked. Returns the runs that it has cancelled."""
    ahead = [] if run.strategy == "enqueue" else run_table.queue_of(run.thread_id, transaction)
    if ahead and run.strategy == "reject":
        raise HTTPException(
            409,
            f"Thread {run.thread_id!r} is busy with run {ahead[0].run_id}. Wait for it, or use the "
            "multitask_strategy 'enqueue', 'interrupt' or 'rollback'.",
        )
    action: CancelAction = "rollback" if run.strategy == "rollback" else "interrupt"
    cancelled = [cancel(each, f"Run {run.run_id} interrupted it.", action, transaction) for each in ahead]
    run_table.insert(run, request, given, transaction)
    return [each for each in cancelled if each]


def cancel(run: RunRow, reason: str, action: CancelAction, transaction: Transaction) -> RunRow | None:
    """Returns the run as it is now, unless it was over. One that has started is left for a replica to wind up."""
    thread_table.lock_any(run.thread_id, transaction)
    marked = run_table.mark_cancelled(run.run_id, reason, action, transaction)
    if marked is None or (marked.attempt > 0 and marked.kind == "http"):
        return marked
    ending = ending_of(marked, Outcome(cancelled=True))
    end_now(ending, transaction)
    if marked.cancel_action == "rollback" and marked.kind == "http":
        run_table.erase(run.run_id, transaction)
    return ending.run
