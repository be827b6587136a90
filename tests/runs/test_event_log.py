"""Stored streams: what goes in comes out, from any id, and a state that hardly changes costs little."""

import json
import random

import pytest

from plait import END, START, StateGraph
from plait.checkpoint import open_saver
from plait.runs import event_log
from plait.runs.event_log import EventReader, Packer
from plait.server.schema import prepare_tables
from tests.runs.deployments import replica
from tests.server.served import Log


@pytest.mark.parametrize("seed", range(5))
def test_any_events_of_any_lanes_come_back_from_any_id(seed, monkeypatch):
    monkeypatch.setattr(event_log, "_PAGE_BYTES", 20_000)
    chance, written = random.Random(seed), []
    text, packers = chance.randbytes(8000), {}
    with open_saver(":memory:") as saver:
        prepare_tables(saver)
        for _ in range(60):
            lane = chance.choice(["", "0", "1"])
            if lane not in packers or chance.random() < 0.1:  # a new attempt
                packers[lane] = Packer(lane)
            row = []
            for _ in range(chance.randint(1, 4)):
                cut = chance.randrange(len(text))
                text = text[:cut] + chance.randbytes(chance.randrange(50)) + text[cut + 20 :]
                written.append(
                    (chance.choice(["values", "values|inner", "debug"]), chance.choice([text, b"1"]))
                )
                row.append(packers[lane].pack(*written[-1]))
            with saver.database.transaction() as transaction:
                assert event_log.append("run", row, transaction) == len(written)
        reader, after = EventReader(saver.database, "run"), 0
        while page := reader.after(after):
            assert [event[1:] for event in page] == written[after : after + len(page)]
            assert page[0].id == after + 1 and sum(len(event.data) for event in page[:-1]) < 20_000
            after = page[-1].id + chance.choice([0, 0, 9])  # a follower gets some from memory
        assert after >= len(written)


@pytest.mark.parametrize("mode", [None, "debug"])
def test_a_run_does_not_store_its_whole_state_at_every_step(tmp_path, mode):
    graph = (
        StateGraph(Log).add_node("count", lambda state: {"log": [len(state["log"])]}).add_edge(START, "count")
    )
    graph.add_conditional_edges("count", lambda state: "count" if len(state["log"]) <= 40 else END)
    large = random.Random(0).randbytes(100_000).hex()
    with replica(tmp_path / "db", graphs={"graph": graph}) as http:
        events = http.events(http.start(http.thread(), "graph", input={"log": [large]}, stream_mode=mode))
        assert json.dumps(events).count(large) > 40
        [(stored,)] = http.database.query("select sum(length(events)) from plait_run_events")
    assert stored < 2 * len(large)
