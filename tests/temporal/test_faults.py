"""Workers and Temporal itself are killed, frozen and restarted under running work."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from plait import Command
from tests.services import end_sessions
from tests.temporal import graphs
from tests.temporal.cluster import EXACT_TIMERS, Temporal, named, running, until

pytestmark = pytest.mark.xdist_group("temporal-faults")

GATED = named("gated", "gated_branch", "gated_inside")


def graph_on(processes, name):
    return processes.fleet.graph(name, getattr(graphs, name))


def moved(trail, tasks=1):
    """The visits that a second worker has paid to the held tasks."""
    return until(lambda: len(visits := trail.visits("held")) == 2 * tasks and visits[tasks:])


def test_kill_9_inside_a_node(own, new_thread):
    (victim,) = own.workers(1, *GATED)
    lone, branch, inside, edited = map(new_thread, ("lone", "branch", "inside", "edited"))
    gated = graph_on(own, "gated")
    gated.invoke({"log": ["in"]}, edited[0], interrupt_before=["held"])
    with ThreadPoolExecutor() as pool:
        stream = pool.submit(list, gated.stream({"log": ["in"]}, lone[0]))
        runs = [
            graph_on(own, "gated_branch").submit({"log": ["in"]}, branch[0]),
            graph_on(own, "gated_inside").submit({"log": ["in"], "n": 2}, inside[0]),
            gated.submit(Command(update={"log": ["edit"]}), edited[0], interrupt_before=["held"]),
        ]
        held = [(lone[1], 1), (branch[1], 1), (inside[1], 2), (edited[1], 1)]
        try:
            until(lambda: all(len(trail.visits("held")) == tasks for trail, tasks in held))
            (heir,) = own.workers(1, *GATED)
            victim.kill()
            killed = time.time()
            for trail, tasks in held:
                again = moved(trail, tasks)
                assert max(visit.time for visit in again) - killed < 20
                assert {visit.key for visit in again} == {visit.key for visit in trail.visits("held")[:tasks]}
        finally:
            for trail, _ in held:
                trail.open("all")
    done = f"held by {heir.pid}"
    assert stream.result() == [
        {"a": {"log": ["a"]}},
        {"quiet": None},
        {"held": {"log": [done]}},
        {"z": {"log": ["z"]}},
    ]
    assert [own.fleet.join(run)["log"] for run in runs] == [
        ["in", "a", "c", done, "z"],
        ["in", done, done],
        ["in", "a", "edit", done, "z"],
    ]
    assert branch[1].names() == ["a", "c", "held", "held", "passed", "z"]


def test_a_frozen_worker_loses_its_tasks_and_cannot_commit(own, new_thread):
    """One run is frozen in its node, and one in the middle of its commit, with its row locked."""
    (sleeper,) = own.workers(1, *GATED)
    threads = (_, in_node), (_, in_commit) = new_thread("node"), new_thread("commit")
    runs = [graph_on(own, "gated").submit({}, config) for config, _ in threads]
    until(lambda: in_node.visits("held") and in_commit.visits("held"))
    (heir,) = own.workers(1, *GATED)
    with psycopg.connect(own.db) as blocker:
        blocker.execute("lock table plait_checkpoints in share mode")
        in_commit.open(sleeper.pid)
        until(lambda: blocker.execute("select 1 from pg_locks where not granted and relation > 0").fetchall())
        sleeper.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, sleeper.pid, os.WSTOPPED)  # or it may commit before the signal lands
    for trail in (in_node, in_commit):
        (visit,) = moved(trail)
        assert visit.pid == heir.pid

    # It wakes and ends its node while the heir is still in it, so only the fence is in its way.
    in_node.open(sleeper.pid)
    sleeper.send_signal(signal.SIGCONT)
    until(lambda: in_node.visits("passed"))
    time.sleep(1)
    for run, (config, trail) in zip(runs, threads, strict=True):
        assert graph_on(own, "gated").get_state(config).next == ("held",)
        trail.open(heir.pid)
        assert own.fleet.join(run)["log"] == ["a", f"held by {heir.pid}", "z"]
        assert len(trail.visits("z")) == 1


def test_a_restart_of_temporal(postgres_url, tmp_path, config, trail):
    temporal = Temporal(tmp_path, EXACT_TIMERS)
    try:
        with running(temporal, postgres_url, tmp_path) as own:
            (worker,) = own.workers(1, *GATED)
            run = graph_on(own, "gated_branch").submit({"log": ["in"]}, config)
            until(lambda: trail.visits("held") and trail.visits("c"))
            temporal.kill()
            trail.open("all")
            until(lambda: trail.visits("passed"))
            temporal.start()
            assert own.fleet.join(run)["log"] == ["in", "a", "c", f"held by {worker.pid}", "z"]
            assert trail.names() == ["a", "c", "held", "passed", "z"]
    finally:
        temporal.kill()


def test_sigterm_lets_the_node_end_and_hands_the_run_on(temporal, tmp_path, config, trail):
    """On SQLite, which a fleet on one machine may use."""
    with running(temporal, tmp_path / "fleet.db", tmp_path) as own:
        (leaver,) = own.workers(1, *GATED)
        run = graph_on(own, "gated").submit({}, config)
        until(lambda: trail.visits("held"))
        leaver.terminate()
        (heir,) = own.workers(1, *GATED)
        trail.open("all")
        assert own.fleet.join(run)["log"] == ["a", f"held by {leaver.pid}", "z"]
        assert [visit.pid for visit in trail.visits("z")] == [heir.pid]
        assert leaver.wait(30) == 0
        assert "Traceback" not in leaver.log.read_text()


def test_a_lost_database_connection_is_not_the_nodes_failure(own, config, trail):
    (worker,) = own.workers(1, *GATED)
    run = graph_on(own, "gated").submit({"log": ["in"]}, config)
    until(lambda: trail.visits("held"))
    with psycopg.connect(own.db, autocommit=True) as connection:
        others = "from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
        assert end_sessions(connection, others)
    trail.open("all")
    assert own.fleet.join(run)["log"] == ["in", "a", f"held by {worker.pid}", "z"]
