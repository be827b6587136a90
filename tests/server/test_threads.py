"""Copying, pruning and seeding threads, and reading large or damaged ones."""

import json
import sqlite3
from contextlib import closing, suppress
from typing import TypedDict

import pytest
from langgraph_sdk.errors import ConflictError, UnprocessableEntityError

from plait import START, StateGraph, interrupt
from plait.checkpoint import SqliteSaver
from plait.runs.rows import timestamp
from plait.server import Limits
from tests.server.harness import eventually, new_thread
from tests.server.served import steps

RUN = {"assistant_id": "steps", "input": {"log": []}, "if_not_exists": "create"}


def test_a_copy_has_the_history_and_the_pause_and_goes_its_own_way(client):
    thread = new_thread(client, metadata={"topic": "colours"})
    client.runs.wait(thread, "private", input={"note": ""})
    copy = client.threads.copy(thread)
    assert (copy["status"], copy["metadata"]["topic"]) == ("interrupted", "colours")
    histories = [
        client.threads.get_history(each, select=["values", "next"]) for each in (thread, copy["thread_id"])
    ]
    assert histories[0] == histories[1]
    for each, answer in ((copy["thread_id"], "copied"), (thread, "original")):
        assert client.runs.wait(each, "private", command={"resume": answer})["note"] == answer
    client.threads.delete(thread)
    assert client.threads.get(copy["thread_id"])["values"]["note"] == "copied"


def test_pruning(client, gate):
    paused, other, busy = (new_thread(client) for _ in range(3))
    client.runs.wait(paused, "questions", input={"log": []})
    assert client.threads.prune([paused, "unknown"], strategy="keep_latest") == {"pruned_count": 1}
    assert len(client.threads.get_history(paused)) == 1
    assert (
        client.runs.wait(paused, "questions", command={"resume": "red"})["__interrupt__"][0]["value"]
        == "Size?"
    )
    client.runs.create(busy, "steps", input={"log": []}, config=gate.config)
    with pytest.raises(ConflictError, match="unfinished run"):
        client.threads.prune([busy], strategy="keep_latest")
    assert client.threads.prune([other, busy]) == {"pruned_count": 2}
    assert client.threads.search(ids=[other, busy]) == []


def test_supersteps(client):
    def after(*nodes):
        return [{"updates": [{"values": {"log": [f"given {node}"]}, "as_node": node}]} for node in nodes]

    thread = client.threads.create(graph_id="steps", supersteps=after("first", "second"))
    assert (thread["status"], thread["values"]) == ("interrupted", {"log": ["given first", "given second"]})
    assert client.runs.wait(thread["thread_id"], "steps")["log"] == ["given first", "given second", "third"]
    with pytest.raises(UnprocessableEntityError, match="secnod"):
        client.threads.create(thread_id="half-made", graph_id="steps", supersteps=after("first", "secnod"))
    assert client.threads.search(ids=["half-made"]) == []


def test_select_and_extract(client):
    thread = new_thread(client, metadata={"topic": "notes"})
    client.runs.wait(thread, "private", input={"note": ""})
    selection = client.threads.get_state(thread, select=["values.verdict", "values.token", "next"])
    assert selection == {"values": {"verdict": "fine"}, "next": ["inner"]}
    client.runs.wait(thread := new_thread(client), "steps", input={"log": []})
    paths = {"last": "values.log[-1]", "graph": "metadata.graph_id", "none": "values.log[7].a"}
    assert client.threads.search(ids=[thread], select=["status"], extract=paths) == [
        {"status": "idle", "extracted": {"last": "third", "graph": "steps", "none": None}}
    ]


def test_what_front_ends_send_beside_a_command_or_an_input(client):
    thread = new_thread(client)
    client.runs.wait(thread, "questions", input={"log": []}, command={"resume": None})
    parts = list(client.runs.stream(thread, "questions", input={}, command={"resume": "red"}))
    assert parts[-2].data["__interrupt__"][0]["value"] == "Size?"
    run = client.runs.create(thread, "questions", command={"resume": "L"}, stream_mode="updates")
    joined = client.runs.join_stream(thread, run["run_id"], stream_mode=["messages-tuple", "updates"])
    assert [part.data for part in joined if part.event == "updates"] == [{"ask": {"log": ["red", "L"]}}]


def test_one_unreadable_thread_hides_no_other(serve, tmp_path):
    http = serve({"steps": steps})
    for thread in ("whole", "damaged"):
        http.post(f"/threads/{thread}/runs/wait", json=RUN)
    with closing(sqlite3.connect(tmp_path / "plait.db")) as database, database:
        database.execute("update plait_checkpoints set body = x'00' where thread = 'damaged'")
    damaged, whole = http.post("/threads/search").json()
    assert (whole["values"], whole["error"]) == ({"log": ["first", "second", "third"]}, None)
    assert damaged["values"] is None
    assert "damaged" in damaged["error"]["message"]
    assert http.delete("/threads/damaged").status_code == 204


def test_a_long_history_is_streamed(server):
    thread = new_thread(server.client)
    server.client.runs.wait(thread, "steps", input={"log": ["x" * 600_000]})
    reply = server.http.post(f"/threads/{thread}/history")
    assert reply.headers["transfer-encoding"] == "chunked"
    assert [len(state["values"].get("log", ())) for state in reply.json()] == [4, 3, 2, 1, 0]


@pytest.mark.parametrize(
    ("value", "status"),
    [
        ([[]] * 30, 413),
        (list(range(50)), 413),
        ([","] * 50, 413),
        (list(range(20)), 200),
        ('[{,"\\' * 100, 200),
        ([[[[{"a": "]]]]"}]]]], 413),
        ([[[{"a": "[[[["}]]], 200),
    ],
)
def test_the_shape_of_json_is_limited_but_not_what_strings_hold(serve, value, status):
    http = serve({"steps": steps}, limits=Limits(values=40, nesting=6))
    assert http.post("/threads", content=json.dumps({"metadata": {"value": value}})).status_code == status


def test_a_time_to_live_counts_from_the_last_change(serve, tmp_path):
    http = serve({"steps": steps}, thread_ttl={"default_ttl": 60, "sweep_interval_minutes": 0.001})
    http.post("/threads", json={"thread_id": "pruned", "ttl": {"strategy": "keep_latest"}})
    http.post("/threads", json={"thread_id": "longer"})
    assert http.patch("/threads/longer", json={"ttl": {"ttl": 600}}).json()["ttl"]["ttl_minutes"] == 600
    for thread in ("deleted", "pruned", "longer", "used", "busy"):
        http.post(f"/threads/{thread}/runs/wait", json=RUN)
    http.post("/threads/busy/runs", json={**RUN, "after_seconds": 3600})
    with closing(sqlite3.connect(tmp_path / "plait.db")) as database, database:
        then = timestamp(-2 * 3600)
        database.execute("update plait_server_threads set updated_at = ? where thread_id != 'used'", (then,))
        database.execute("update plait_server_threads set ttl_due = ?", (then,))
        database.commit()
        due = "select count(*) from plait_server_threads where ttl_due = ?"
        eventually(lambda: database.execute(due, (then,)).fetchall() == [(0,)])
    eventually(lambda: len(http.post("/threads/pruned/history").json()) == 1)
    left = {each["thread_id"]: each["values"] for each in http.post("/threads/search").json()}
    assert left == {
        name: {"log": ["first", "second", "third"]} for name in ("pruned", "longer", "used", "busy")
    }


class Answer(TypedDict):
    answer: str


class Working(Answer):
    draft: str


def drafting(**options):
    def write(state):
        if state["draft"] == "fail":
            raise ValueError
        return {"answer": interrupt("Well?") if state["draft"] == "ask" else "done"}

    return (
        StateGraph(Working, output_schema=Answer).add_node(write).add_edge(START, "write").compile(**options)
    )


def test_a_runs_result_has_the_fields_that_invoke_returns(serve):
    http, run = serve({"steps": drafting()}), {**RUN, "input": {"draft": "rough"}}
    reply = http.post("/threads/t/runs/wait", json=run)
    assert reply.json() == drafting().invoke(run["input"]) == {"answer": "done"}
    paused = http.post("/threads/t/runs/wait", json={**run, "input": {"draft": "ask"}})
    assert paused.json().keys() == {"answer", "__interrupt__"}
    assert http.get(reply.headers["Location"]).json() == {"answer": "done"}
    assert http.get("/threads/t/state").json()["values"]["draft"] == "ask"


def test_threads_that_a_program_wrote_get_the_status_of_their_last_run(serve, tmp_path):
    with SqliteSaver(tmp_path / "plait.db") as saver:
        for draft in ("rough", "ask", "fail"):
            with suppress(ValueError):
                drafting(checkpointer=saver).invoke({"draft": draft}, {"configurable": {"thread_id": draft}})
    threads = serve({"steps": drafting()}).post("/threads/search", json={}).json()
    statuses = {thread["thread_id"]: thread["status"] for thread in threads}
    assert statuses == {"rough": "idle", "ask": "interrupted", "fail": "error"}
