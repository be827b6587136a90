"""Servers that die, drain, and share a database."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server.harness import Gate, eventually, new_thread

ALL_STEPS = ["first", "second", "third"]


@pytest.fixture(params=["sqlite", "postgres_url", "pooled"])
def db(request, tmp_path):
    return tmp_path / "plait.db" if request.param == "sqlite" else request.getfixturevalue(request.param)


def test_two_replicas_and_kill_9(start, db, gate, tmp_path):
    one, two = [process.ready() for process in [start(db), start(db)]]

    # They take runs for one thread, and lose no update.
    shared = new_thread(one.client)
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda n: (one, two)[n % 2].client.runs.wait(shared, "steps", input={"log": [n]}), range(24)
            )
        )
    log = two.client.threads.get_state(shared)["values"]["log"]
    assert sorted(log[::4]) == list(range(24)) and log[1::4] == ["first"] * 24

    # Either follows, and cancels, what the other is running.
    for runner, other in ((one, two), (two, one)):
        stuck, thread = Gate(tmp_path / str(runner.port)), new_thread(runner.client)
        run = runner.client.runs.create(thread, "steps", input={"log": []}, config=stuck.config)["run_id"]
        for part in other.client.runs.join_stream(thread, run):
            if part.data == {"log": ["first"]}:
                other.client.runs.cancel(thread, run, wait=True)
        assert runner.client.runs.get(thread, run)["status"] == "interrupted"

    # The survivor takes over. While it is stopped, the run is sure to start on the other.
    two.client.store.put_item(["a"], "b", {"text": "\0"})
    eventually(lambda: "plait_runs_unfinished 0.0" in two.http.get("/metrics").text)
    two.process.send_signal(signal.SIGSTOP)
    thread = new_thread(one.client, metadata={"text": "%'\0"})
    run = one.client.runs.create(thread, "steps", input={"log": ["a"]}, config=gate.config)["run_id"]
    gate.reached()
    two.process.send_signal(signal.SIGCONT)
    one.kill()
    gate.reached(2)
    gate.open()
    assert two.client.runs.join(thread, run) == {"log": ["a", *ALL_STEPS]}
    assert [found["status"] for found in two.client.threads.search(metadata={"text": "%'\0"})] == ["idle"]
    two.client.threads.delete(thread)
    assert two.client.threads.count(status="idle") == 1


def test_accepted_runs_carry_on_after_kill_9_and_a_restart(start, gate, tmp_path):
    server = start(tmp_path / "plait.db").ready()
    client = server.client
    streamed, asked = new_thread(client), new_thread(client)
    stream = client.runs.stream(
        streamed, "steps", input={"log": ["a"]}, config=gate.config, stream_mode="updates"
    )
    parts = [next(stream), next(stream)]
    queued = client.runs.create(streamed, "steps", input={"log": ["b"]})["run_id"]
    client.runs.wait(asked, "questions", input={"log": []})
    command = {"resume": "red", "update": {"log": ["note"]}}
    resumed = client.runs.create(asked, "questions", command=command, config=gate.config)["run_id"]
    gate.reached(2)
    server.kill()

    start(tmp_path / "plait.db", port=server.port).ready()
    gate.open()
    parts += stream  # the client reconnects by itself
    assert [next(iter(part.data)) for part in parts if part.event == "updates"] == ALL_STEPS
    assert client.runs.join(streamed, queued)["log"] == ["a", *ALL_STEPS, "b", *ALL_STEPS]
    assert client.runs.join(asked, resumed)["__interrupt__"][0]["value"] == "Size?"
    assert client.runs.wait(asked, "questions", command={"resume": "L"})["log"] == [
        "first",
        "note",
        "red",
        "L",
    ]


@pytest.mark.filterwarnings("ignore:Request failed, attempting reconnect")
def test_sigterm_finishes_the_step_and_leaves_the_rest(start, gate, tmp_path):
    server = start(tmp_path / "plait.db").ready()
    thread = new_thread(server.client)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(server.client.runs.wait, thread, "slow", input={"log": []}, config=gate.config)
        gate.reached()
        server.process.terminate()
        eventually(lambda: server.http.get("/ok").status_code == 503)
        assert server.http.post("/runs", json={"assistant_id": "steps"}).status_code == 503
        assert server.process.wait(30) == 0
        start(tmp_path / "plait.db", port=server.port).ready()
        assert waiting.result() == {"log": ["drained", "third"]}
    assert gate.arrivals == 1
