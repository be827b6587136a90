"""What follows from the end of a run, in the same transaction, whichever process ends it."""

from __future__ import annotations

from functools import partial

from plait.databases import Transaction
from plait.errors import InvalidResumeError, is_invalid_resume
from plait.runs import run_table
from plait.runs.attempt import Standing
from plait.runs.fence import Ending
from plait.runs.formats import Outcome
from plait.runs.rows import RunRow
from plait.server.encoding import describe_error
from plait.server.tables import to_text


def ending_of(
    run: RunRow, outcome: Outcome, error: BaseException | None = None, standing: Standing | None = None
) -> Ending:
    """There is no `standing` if the run has not touched its thread."""
    checkpoint_id = standing.checkpoint_id if standing else None
    ended = run_table.as_ended(run, outcome, to_text(describe_error(error)) if error else None, checkpoint_id)
    if run.kind == "python":
        return Ending(ended, outcome)
    thread_status = None
    # A thread is as it was after an answer that was refused.
    if error and not (isinstance(error, InvalidResumeError) or is_invalid_resume(error)):
        thread_status = "error"
    elif standing:
        thread_status = "interrupted" if standing.has_next else "idle"
    return Ending(ended, outcome, partial(_record, ended, thread_status))


def _record(ended: RunRow, thread_status: str | None, transaction: Transaction) -> None:
    """A thread that clients do not see is kept for as long as the run's events."""
    transaction.execute(
        "update plait_server_threads set status = coalesce(?, status), updated_at = ?, "
        "expires_at = case when expires_at is not null then ? end where thread_id = ?",
        (thread_status, ended.updated_at, ended.events_until, ended.thread_id),
    )
    if ended.webhook:
        transaction.execute(
            "update plait_server_webhooks set run = ?, due_at = ? where run_id = ?",
            (to_text(ended._asdict()), ended.updated_at, ended.run_id),
        )


def end_now(ending: Ending, transaction: Transaction) -> None:
    """End a run from outside its attempts, which can then write nothing more. Does nothing if it is over."""
    run = ending.run
    if ending.prepare:
        # The thread's row is always locked before the run's.
        transaction.execute(
            "update plait_server_threads set owner = owner where thread_id = ?", (run.thread_id,)
        )
    if run_table.end(run, ending.outcome, transaction) and ending.prepare:
        ending.prepare(transaction)
