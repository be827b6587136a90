"""Replicas that freeze, rows that stay locked, and databases that lose or refuse writes."""

import asyncio
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from plait import START, Command, StateGraph
from plait.databases.postgres.eviction import LABEL
from plait.runs import holders
from plait.server import dispatcher
from tests.runs.deployments import ALL_STEPS, GRAPHS, replica
from tests.server.harness import HERE, Process, eventually
from tests.server.served import Log

RUN = {"assistant_id": "steps", "input": {"log": []}}


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, tmp_path):
    return tmp_path / "plait.db" if request.param == "sqlite" else request.getfixturevalue(request.param)


def freeze(process, db):
    """SQLite has one writer, so there nothing can go on past a process that freezes in a transaction."""
    process.send_signal(signal.SIGSTOP)
    while not isinstance(db, str):
        eventually(lambda: psutil.Process(process.pid).status() == "stopped")
        try:
            with closing(sqlite3.connect(db, timeout=0)) as connection:
                connection.execute("begin immediate")
            break
        except sqlite3.OperationalError:
            process.send_signal(signal.SIGCONT)
            process.send_signal(signal.SIGSTOP)


def test_the_runs_of_a_frozen_replica_move_and_it_writes_nothing_when_it_wakes(db, gate, monkeypatch):
    monkeypatch.setattr(holders, "LOOK_SECONDS", 0.02)
    sleeper = Process(db, graphs=[f"{HERE / 'served.py'}:steps"])
    try:
        client = sleeper.ready().client
        thread = client.threads.create()["thread_id"]
        run = client.runs.create(
            thread, "steps", input={"log": ["a"]}, config=gate.config, stream_mode="updates"
        )
        path = f"/threads/{thread}/runs/{run['run_id']}"
        gate.reached()
        freeze(sleeper.process, db)
        gate.open()
        with replica(db) as healthy:
            assert healthy.ok("GET", f"{path}/join") == {"log": ["a", *ALL_STEPS]}
            assert healthy.wait(thread, input={"log": ["b"]}) == {"log": ["a", *ALL_STEPS, "b", *ALL_STEPS]}
            history, events = healthy.history(thread), healthy.events(path)
            sleeper.process.send_signal(signal.SIGCONT)
            eventually(lambda: "plait_runs_executing 0.0" in sleeper.http.get("/metrics").text)
            assert (healthy.history(thread), healthy.events(path)) == (history, events)
            assert [next(iter(data)) for name, data in events if name == "updates"] == ALL_STEPS
        assert client.runs.wait(thread, "steps", input={"log": ["c"]})["log"][8:] == ["c", *ALL_STEPS]
    finally:
        sleeper.kill()


def test_a_replica_that_only_blocks_its_event_loop_keeps_its_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(holders, "LOOK_SECONDS", 0.01)
    monkeypatch.setattr(holders, "SILENT_LOOKS", 50)

    def beats():
        return other.database.query("select coalesce(max(beat), 0) from plait_run_holders")[0][0]

    async def blocks(state):
        eventually(lambda: beats() > 60)

    graphs = {"blocks": StateGraph(Log).add_node(blocks).add_edge(START, "blocks")}
    with replica(tmp_path / "db", graphs=graphs) as one, replica(tmp_path / "db") as other:
        assert one.wait(one.thread(), "blocks", input={"log": []}) == {"log": []}
        assert one.database.query("select attempt from plait_runs") == [(1,)]


def test_only_what_needs_a_locked_row_waits_for_it(postgres):
    import psycopg

    with replica(postgres) as http, ThreadPoolExecutor(20) as pool, psycopg.connect(postgres) as frozen:
        threads = [http.thread() for _ in range(15)]  # more than the replica has connections
        runs = [http.start(thread, input={"log": []}, after_seconds=3600) for thread in threads]
        frozen.execute("update plait_runs set token = token")
        cancels = [pool.submit(http.post, f"{run}/cancel") for run in runs]
        eventually(lambda: len(http.app._dispatcher.writer._blocked_threads) == len(runs))

        assert http.wait(http.thread(), input={"log": []}, stream_mode="updates") == {"log": ALL_STEPS}
        assert http.get("/ok").status_code == 200
        assert not any(cancel.done() for cancel in cancels)

        # Once it is known for a transaction of Plait's, it is ended.
        frozen.execute(f"set local application_name = '{LABEL}'")
        assert {cancel.result().status_code for cancel in cancels} == {204}
        with pytest.raises(psycopg.OperationalError):
            frozen.execute("select")
        frozen.close()


def test_health_is_refused_while_no_run_could_be_stored(tmp_path, monkeypatch):
    with replica(tmp_path / "db") as http, closing(sqlite3.connect(tmp_path / "db")) as frozen:
        frozen.execute("begin immediate")
        with monkeypatch.context() as patch:
            patch.setattr(dispatcher, "HEALTH_SECONDS", 0.05)
            assert http.get("/ok").status_code == 503
        frozen.rollback()
        eventually(lambda: http.get("/ok").status_code == 200)


def test_writes_that_the_database_has_lost_are_made_again(tmp_path):
    """As after a failover. Only a subgraph's step is lost, so the thread's head does not show it."""
    taken = []

    def step(name):
        def node(state):
            taken.append(name)
            with (
                closing(sqlite3.connect(tmp_path / "db")) as live,
                closing(sqlite3.connect(tmp_path / "old")) as old,
            ):
                if taken == ["a", "b"]:
                    live.backup(old)
                elif taken == ["a", "b", "c"]:
                    old.backup(live)
            return {"log": [name]}

        return name, node

    inner = StateGraph(Log).add_sequence([step(name) for name in "abc"]).add_edge(START, "a").compile()
    graph = StateGraph(Log).add_node("inner", inner).add_edge(START, "inner")
    with replica(tmp_path / "db", graphs={"graph": graph}) as http:
        run = http.start(
            http.thread(), "graph", input={"log": []}, stream_mode="updates", stream_subgraphs=True
        )
        http.ok("GET", f"{run}/join")
        assert [next(iter(data)) for name, data in http.events(run) if "updates" in name] == [*"abc", "inner"]
    assert taken == [*"abcbc"]


def test_a_node_that_swallows_its_cancellation_cannot_keep_its_run_going(tmp_path, gate):
    async def stubborn(state):
        try:
            gate.open()
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            return Command(update={"log": ["late"]}, goto="stubborn")

    graphs = {**GRAPHS, "stubborn": StateGraph(Log).add_node(stubborn).add_edge(START, "stubborn")}
    with replica(tmp_path / "db", graphs=graphs) as http:
        run = http.start(thread := http.thread(), "stubborn", input={"log": []})
        eventually(gate.path.exists)
        http.ok("POST", f"{run}/cancel?wait=1&action=rollback")
        assert http.wait(thread, input={"log": []}) == {"log": ALL_STEPS}
