"""A run is cut off after each of its writes in turn, and must end as if it had not been, or be taken back whole."""

import asyncio
import json
from contextlib import closing

import pytest

from plait.runs import claims, run_table
from plait.runs.attempt import Attempt
from plait.runs.event_log import EventReader
from plait.runs.fence import Fence
from plait.runs.journal import RunJournal
from plait.runs.rejoining import RejoiningExecutor
from plait.runs.rollback import Rollback
from plait.runs.rows import RunRow
from plait.server.carryover import what_is_left
from plait.server.graphs import Graphs
from plait.server.jobs import HttpJob
from plait.server.schema import prepare_tables
from tests.runs.cases import CASES, THREAD, set_scene, standing

MODES = ("updates", "values", "checkpoints")


class Replica:
    """Keeps a copy of its database as it would be found after a crash at each write."""

    def __init__(self, case):
        self.case, self.remains = case, []
        self.graphs = Graphs({"graph": CASES[case][0]}, ":memory:")
        self.saver, self.database = self.graphs.checkpointer, self.graphs.checkpointer.database
        self.graph = CASES[case][0].copy({"checkpointer": self.saver})

    def close(self):
        for replica in (*self.remains, self):
            replica.graphs.close()

    def copy_at_each_write(self):
        def keep_a_copy():
            self.remains.append(Replica(self.case))
            self.saver.conn.backup(self.remains[-1].saver.conn)

        write = self.saver.write
        keep_a_copy()
        self.saver.write = lambda *arguments, **options: (write(*arguments, **options), keep_a_copy())

    def enqueue(self, **options):
        prepare_tables(self.saver)
        _, spec = set_scene(self.case, self.saver, modes=MODES, subgraphs=True, **options)
        run = RunRow("r", "t", "", "graph", "pending", "enqueue", "{}", json.dumps(MODES), "", "")
        with self.database.transaction() as transaction:
            run_table.insert(run, *spec.stored(), transaction)

    def claim(self):
        with self.database.transaction() as transaction:
            return claims.next_on_thread("t", 1, ["graph"], transaction)

    def work(self):
        async def perform(claim):
            job, loop = HttpJob(self.graphs, claim), asyncio.get_running_loop()
            # A pump that writes at once, so that it comes between as many things as it can.
            journal = RunJournal(
                Fence(self.saver, claim),
                job.spec.durability,
                lambda journal: loop.call_soon_threadsafe(loop.run_in_executor, None, journal.flush),
            )
            await Attempt(journal, RejoiningExecutor(journal)).perform(job)

        if claim := self.claim():
            asyncio.run(perform(claim))
        assert run_table.find(self.database, "r").status == "success"

    def stream(self):
        """Without ids and times, which differ when a step is taken again."""
        reader, events, seen = EventReader(self.database, "r"), [], []
        while page := reader.after(len(events)):
            events += page
        for event in events:
            mode, data = event.name.partition("|")[0], json.loads(event.data)
            if mode == "checkpoints":
                data = data["values"], data["next"]
            elif "__interrupt__" in data:
                if "|" in event.name:  # a subgraph's pause is part of a step that has not committed
                    continue
                data["__interrupt__"] = [item["value"] for item in data["__interrupt__"]]
            if mode != "metadata":
                seen.append(json.dumps([mode, event.name.count("|"), data]))
        return seen

    def rows(self):
        return [
            sorted(self.database.query(f"select * from plait_{name}")) for name in ("checkpoints", "progress")
        ]


@pytest.fixture(params=CASES)
def replica(request):
    with closing(Replica(request.param)) as replica:
        yield replica


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_any_crash_leads_to_the_same_end_and_the_same_events(replica, durability):
    replica.enqueue(durability=durability)
    replica.copy_at_each_write()
    replica.work()
    assert len(replica.remains) > 1
    for remnant in replica.remains:
        remnant.work()
        assert standing(remnant.graph) == standing(replica.graph)
        if durability != "exit":  # there no step is committed until the last, so all are told again
            assert sorted(remnant.stream()) == sorted(replica.stream())


def test_a_rollback_at_any_moment_leaves_the_thread_as_it_was(replica):
    replica.enqueue(durability="async")
    before = replica.rows()
    replica.copy_at_each_write()
    replica.work()
    assert replica.rows() != before
    for remnant in replica.remains[:-1]:
        rollback = Rollback(remnant.saver, remnant.claim())
        with remnant.database.transaction() as transaction:
            rollback.apply(transaction)
        assert remnant.rows() == before


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_a_run_that_format_1_left_at_any_write_goes_on(replica, durability):
    """There a run wrote like any program, after a bookmark of its thread."""

    def call(graph, spec):
        asyncio.run(graph.ainvoke(spec.value, spec.config, **spec.options, durability=durability))

    replica.saver.setup()
    graph, spec = set_scene(replica.case, replica.saver)
    state = graph.get_state({"configurable": THREAD})
    bookmark = {
        "head": state.config["configurable"].get("checkpoint_id"),
        "commanded": int(replica.case == "second update"),
        "questions": [item.id for item in graph.get_state(spec.config).interrupts],
    }
    replica.copy_at_each_write()
    call(graph, spec)
    for remnant in replica.remains:
        if left := what_is_left(remnant.graph, spec, bookmark):
            call(remnant.graph, left)
        assert standing(remnant.graph) == standing(graph)
