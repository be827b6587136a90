"""Attempts made one at a time by a test, in the place of Temporal."""

import asyncio
from itertools import count
from time import time_ns
from types import SimpleNamespace

from plait.codec import decode, pack, unpack
from plait.runs import run_table
from plait.runs.claims import RunOver
from plait.runs.event_log import EventReader
from plait.runs.formats import Order
from plait.server.graphs import Graphs
from plait.server.schema import prepare_tables
from plait.temporal.attempts import LaneAttempt
from plait.temporal.jobs import store_run
from tests.temporal import graphs

NO_PUMP = SimpleNamespace(attend_to=lambda journal: None)  # so that the writes are the same each time


class ByHand:
    def __init__(self, db, folder="."):
        self.graphs = Graphs({k: v for k, v in vars(graphs).items() if hasattr(v, "plan")}, db)
        prepare_tables(self.graphs.checkpointer)
        self.database, self.tokens = self.graphs.checkpointer.database, count(time_ns() // 1000)
        self.config = {"configurable": {"thread_id": "by hand", "folder": str(folder)}}
        self.close = self.graphs.close

    def add(self, job, graph, value, wants="result", **arguments):
        arguments["stream_mode"] = "updates" if wants == "stream" else "values"
        order = Order(graph, "queue", pack(self.config), pack(arguments), wants)
        store_run(self.database, job, "by hand", order, pack(value))

    def claim(self, job, *route):
        return LaneAttempt(self.graphs, NO_PUMP, job, route, next(self.tokens))

    def attempt(self, job, *route, claimed=None):
        return list(asyncio.run((claimed or self.claim(job, *route)).advance()))

    def finish(self, job, *route, attempt=None):
        try:
            while lanes := (attempt or self.attempt)(job, *route):
                for lane in lanes:
                    self.finish(job, *route, lane, attempt=attempt)
        except RunOver:
            pass

    def outcome(self, job):
        return run_table.outcome_of(self.database, job)

    def events(self, job):
        reader, events = EventReader(self.database, job), []
        while more := reader.after(len(events)):
            events += more
        return events

    def parts(self, job):
        return [unpack(decode(event.data)) for event in self.events(job)]

    def state(self, graph):
        return getattr(graphs, graph).copy({"checkpointer": self.graphs.checkpointer}).get_state(self.config)
