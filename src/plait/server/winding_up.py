"""Ending a run that has been cancelled, once a replica has claimed it and so no attempt can write any more.

It is the same wherever the run was carried out, and the thread's next run waits for it. If the replica
dies half way, another does it again.
"""

from __future__ import annotations

import logging
from functools import partial

from plait.databases import Transaction
from plait.drivers import loop_driver
from plait.runs import claims, run_table
from plait.runs.attempt import MAX_LOSSES, Standing
from plait.runs.claims import Claim
from plait.runs.fence import Ending
from plait.runs.formats import Outcome
from plait.runs.rollback import Rollback
from plait.runs.rows import RunRow
from plait.server import thread_table
from plait.server.endings import end_now, ending_of
from plait.server.graphs import Graphs
from plait.server.jobs import HttpJob
from plait.server.writer import Writer

log = logging.getLogger("plait.server")


async def wind_up(claim: Claim, graphs: Graphs, writer: Writer) -> RunRow | None:
    """Returns the ended run, or None if it must be claimed again."""
    run, saver, call = claim.run, graphs.checkpointer, loop_driver().call
    rollback = None
    if claim.losses >= 2 * MAX_LOSSES:  # as many again as the run itself may have used up
        log.error("Run %s is cancelled, but its thread is left as it is: see the errors above.", run.run_id)
    elif run.cancel_action == "rollback":
        rollback = await call(Rollback, saver, claim)
    elif (spec := HttpJob(graphs, claim).spec).keep_partial or run.cancel_action == "keep_partial":
        from plait.server.partial_replies import keep_partial_replies  # it loads langchain-core

        try:
            await keep_partial_replies(graphs, spec)
        except Exception:  # a reducer or a router may refuse half a reply, and the run must end all the same
            log.exception("The partial reply of run %s could not be kept", run.run_id)
    standing = Standing.at(rollback.head) if rollback else await call(Standing.read, saver, run.thread_id)
    ending = ending_of(run, Outcome(cancelled=True), None, standing)
    is_ended = await writer.write(run.thread_id, partial(end_if_current, claim, ending, rollback))
    return ending.run if is_ended else None


def end_if_current(claim: Claim, ending: Ending, rollback: Rollback | None, transaction: Transaction) -> bool:
    """Not if a later claim has the run, or a later cancel has asked for more."""
    thread_table.lock_any(claim.run.thread_id, transaction)
    run = claims.is_current(claim, transaction)
    if run is None or run.cancel_action != claim.run.cancel_action:
        return False
    end_now(ending, transaction)
    if rollback:
        rollback.apply(transaction)
        run_table.erase(run.run_id, transaction)
    return True
