"""A worker: the workflow, the one activity, and the housekeeping that workers share."""

from __future__ import annotations

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from datetime import timedelta
from functools import partial
from importlib.metadata import version
from typing import Final

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from plait.checkpoint import open_saver
from plait.drivers import loop_driver
from plait.errors import GraphDrained, PlaitError
from plait.runs.claims import RunOver, Superseded
from plait.runs.pump import Pump
from plait.server.graphs import Graphs
from plait.temporal.attempts import LaneAttempt
from plait.temporal.connection import TemporalError
from plait.temporal.lanes import RetryLater
from plait.temporal.workflow import ADVANCE, Assignment, ThreadWorkflow, workflow_id
from plait.temporal.workflow_client import WorkflowClient

_BEAT: Final = timedelta(seconds=1)
# A frozen worker's open polls are still given tasks, and each costs its task one SILENCE.
_POLLERS: Final = PollerBehaviorSimpleMaximum(2)
_WRONG_DATABASE_ATTEMPTS: Final = 8  # another worker may have the right one
_EVICT_SECONDS: Final = 2.0
_SWEEP_SECONDS: Final = 600.0


class _Activity:
    def __init__(self, graphs: Graphs, identity: str) -> None:
        self._graphs, self._identity, self._database = graphs, identity, graphs.checkpointer.database
        self._pump = Pump(self._database)
        self._attempts: set[LaneAttempt] = set()
        self._leaving = False
        # Graphs get a loop of their own, so an async node that blocks does not stop the heartbeats.
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="plait-graphs", daemon=True).start()

    def leave(self) -> None:
        self._leaving = True
        for attempt in list(self._attempts):
            attempt.leave()

    @activity.defn(name=ADVANCE)
    async def advance(self, assignment: Assignment) -> list[int]:
        info = activity.info()
        if not (info.workflow_id or "").startswith(workflow_id(self._identity, "")[:-1]):
            raise ApplicationError(
                f"This run is not in {self._database.label}, which this worker uses. Clients and workers "
                f"on task queue {info.task_queue!r} must all have the same --db.",
                non_retryable=info.attempt >= _WRONG_DATABASE_ATTEMPTS,
            )
        # The server's clock orders attempts across retries, steps and workflow executions.
        token, ended = int(info.started_time.timestamp() * 1e6), Future[None]()
        work = asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(self._attempt(assignment, token, ended), self._loop)
        )
        try:
            while not (await asyncio.wait([work], timeout=_BEAT.total_seconds()))[0]:
                activity.heartbeat()
            return list(work.result())
        except asyncio.CancelledError:
            if (why := activity.cancellation_details()) and why.cancel_requested:
                raise
            raise _try_again("The worker is stopping, or Temporal has given up on this attempt.") from None
        finally:
            if work.cancel():
                await asyncio.wait([asyncio.wrap_future(ended)], timeout=_EVICT_SECONDS)

    async def _attempt(self, assignment: Assignment, token: int, ended: Future[None]) -> Sequence[int]:
        attempt = None
        try:
            attempt = await loop_driver().call(
                LaneAttempt, self._graphs, self._pump, assignment.job, assignment.route, token
            )
            self._attempts.add(attempt)
            if self._leaving:
                attempt.leave()
            return await attempt.advance()
        except RunOver:
            return ()
        except RetryLater as reason:
            raise _try_again(str(reason), reason.seconds) from None
        except (GraphDrained, Superseded) as reason:
            raise _try_again(str(reason)) from None
        finally:
            self._attempts.discard(attempt)
            ended.set_result(None)


def _try_again(reason: str, seconds: float = 0) -> ApplicationError:
    delay = timedelta(seconds=seconds) if seconds else None
    return ApplicationError(reason, next_retry_delay=delay, category=ApplicationErrorCategory.BENIGN)


async def work(
    graphs: Graphs, client: Client, stop: asyncio.Event, *, task_queue: str, concurrency: int, grace: float
) -> None:
    """Take work until `stop` is set. Then runs move on at their next step, or after `grace` seconds."""
    workflows = await WorkflowClient.open(client, graphs.checkpointer)
    advancing = _Activity(graphs, workflows.identity)
    worker = Worker(
        client,
        task_queue=task_queue,
        workflows=[ThreadWorkflow],
        activities=[advancing.advance],
        build_id=f"plait-{version('plait')}",  # the default hashes every loaded module, which takes seconds
        max_concurrent_activities=concurrency,
        activity_task_poller_behavior=_POLLERS,
        workflow_task_poller_behavior=_POLLERS,
        # Otherwise a workflow's worker keeps its lanes to itself.
        disable_eager_activity_execution=True,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        max_heartbeat_throttle_interval=_BEAT / 2,  # a cancellation comes back with a heartbeat
        graceful_shutdown_timeout=timedelta(seconds=grace),
    )

    async def stop_when_asked() -> None:
        await stop.wait()
        advancing.leave()
        await worker.shutdown()

    # A connection of its own, since all the others may be stuck behind the frozen worker.
    with closing(open_saver(graphs.db)) as spare:
        evict = partial(loop_driver().call, spare.database.evict_frozen)
        chores = (
            stop_when_asked(),
            _every(_EVICT_SECONDS, evict),
            _every(_SWEEP_SECONDS, workflows.sweep),
        )
        tasks = [asyncio.create_task(chore) for chore in chores]
        try:
            await worker.run()
        except RuntimeError as error:
            reason = " ".join(str(error.__cause__ or error).split())[:400]
            raise TemporalError(f"Cannot work in Temporal namespace {client.namespace!r}: {reason}") from None
        finally:
            for task in tasks:
                task.cancel()
            with suppress(asyncio.CancelledError):
                await asyncio.gather(*tasks)


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except (PlaitError, RPCError) as error:
            logging.getLogger("plait").warning("Housekeeping failed, and will be tried again. %s", error)
        await asyncio.sleep(seconds)
