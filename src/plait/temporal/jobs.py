"""A run that came from Python, as a job. Its stream is the engine's own parts, and it has a result."""

from __future__ import annotations

from typing import Any

from msgspec import msgpack

from plait.codec import MAX_BYTES, Tree, decode, encode, unpack
from plait.databases import Database
from plait.errors import SerializationError
from plait.runs import run_table
from plait.runs.attempt import Attempt, Standing
from plait.runs.claims import Claim
from plait.runs.fence import Ending
from plait.runs.formats import Order, Outcome, pack_for_reader
from plait.runs.rows import RunRow, timestamp
from plait.runs.tables import FLEET_KEEP_SECONDS
from plait.server.endings import ending_of
from plait.server.graphs import Graphs


def store_run(database: Database, run_id: str, thread_id: str, order: Order, value: Tree) -> None:
    request, given = encode(order), encode(value)
    if len(request) + len(given) > MAX_BYTES:
        raise SerializationError(
            f"A run's input, config and context cannot be more than {MAX_BYTES >> 20} MiB. "
            "Keep the data elsewhere and pass a reference to it."
        )
    now = timestamp()
    run = RunRow(run_id, thread_id, "", order.graph, "pending", "enqueue", "{}", "[]", now, now)
    run = run._replace(kind="python", keep_seconds=FLEET_KEEP_SECONDS, task_queue=order.task_queue)
    with database.transaction() as transaction:
        run_table.insert(run, request, given, transaction)


class PythonJob:
    def __init__(self, graphs: Graphs, claim: Claim) -> None:
        self._graphs, self._claim = graphs, claim

    async def execute(self, attempt: Attempt) -> Tree:
        order, given = msgpack.decode(self._claim.request, type=Order), self._claim.given
        config = unpack(order.config, "The config")
        arguments: Any = unpack(order.arguments, "The context")

        def record(part: object) -> None:
            attempt.journal.add_event("", encode(pack_for_reader(part)))

        async with self._graphs.open(order.graph, config) as graph:
            value = unpack(decode(given), "The input") if given else None
            result = await attempt.call(
                graph, value, config, arguments, record if order.wants == "stream" else None
            )
        return pack_for_reader(result) if order.wants == "result" else None

    def ending(self, outcome: Outcome, error: BaseException | None, standing: Standing) -> Ending:
        return ending_of(self._claim.run, outcome, None, standing)
