"""The ASGI app in this process: mounted in another, and on databases with a past."""

import shutil
import sqlite3
from collections import namedtuple
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, SystemMessage, ToolMessage
from pydantic import BaseModel, Field
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from plait import START, CachePolicy, StateGraph
from plait.cache import InMemoryCache
from plait.checkpoint import open_saver
from plait.errors import PlaitError, StorageError
from plait.server import Limits, create_app
from plait.server.attempts import LocalAttempt
from plait.server.encoding import to_json
from plait.server.keys import parse_keys
from plait.store import InMemoryStore
from tests.server.harness import HERE, KEYS, eventually
from tests.server.served import Log, agent, private, questions, steps

RUN = {"assistant_id": "steps", "input": {"log": []}}
ALL_STEPS = ["first", "second", "third"]


@pytest.fixture
def db(tmp_path):
    return tmp_path / "plait.db"


def local(app, **options):
    return TestClient(app, base_url="http://localhost", **options)


def count(db, table):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute(f"select count(*) from {table}").fetchone()[0]


@pytest.mark.parametrize("with_lifespan", [True, False])
def test_mounted_in_another_app(db, with_lifespan):
    app = create_app({"steps": steps}, db)
    with local(
        Starlette(routes=[Mount("/agents", app)], lifespan=app.lifespan if with_lifespan else None)
    ) as http:
        response = http.post("/agents/runs/wait", json=RUN)
        assert (
            response.json() == http.get(f"/agents{response.headers['Location']}").json() == {"log": ALL_STEPS}
        )
        assert http.get("/agents/openapi.json").json()["servers"] == [{"url": "/agents"}]
        assert "static/inspector/main.js" in http.get("/agents").text
        assert http.get("/agents/static/inspector/main.js").status_code == 200


def test_without_keys_other_machines_are_refused(db):
    with local(create_app({"steps": steps}, db), client=("192.0.2.1", 1)) as http:
        assert http.get("/ok").status_code == 403


def test_events_and_threadless_runs_are_swept_away(db):
    with local(create_app({"steps": steps}, db, limits=Limits(keep_events_seconds=0.2))) as http:
        http.post("/runs", json=RUN)
        kept = http.post("/runs/stream", json={**RUN, "on_completion": "keep"}).headers["Location"]
        eventually(lambda: count(db, "plait_run_events") == 0 and count(db, "plait_server_threads") == 1)
        assert (count(db, "plait_runs"), count(db, "plait_checkpoints")) == (1, 5)
        assert 'event: gap\ndata: {"reason":"expired"}' in http.get(kept, headers={"Last-Event-ID": "2"}).text


def test_threads_from_a_program_are_served_but_never_to_a_key(db):
    with open_saver(db) as saver:
        questions.copy({"checkpointer": saver}).invoke({"log": []}, {"configurable": {"thread_id": "t"}})
    graphs, resume = (
        {"steps": steps, "questions": questions},
        {"assistant_id": "questions", "command": {"resume": 1}},
    )
    with local(create_app(graphs, db, api_keys=KEYS), headers={"X-Api-Key": KEYS["ann"]}) as http:
        assert http.post("/threads", json={"thread_id": "t"}).status_code == 409
        assert http.post("/threads/t/runs", json={**resume, "if_not_exists": "create"}).status_code == 404
    with local(create_app(graphs, db)) as http:
        assert http.get("/threads/t").json()["status"] == "interrupted"
        assert http.post("/threads/t/runs/wait", json=resume).json()["__interrupt__"][0]["value"] == "Size?"


def inside(graph):
    return StateGraph(Log).add_node("inner", graph).add_edge(START, "inner").compile()


def called_by_a_node(graph):
    return inside(lambda state: graph.invoke({"log": []}, {"configurable": {"thread_id": "its own"}}))


@pytest.mark.parametrize("place", [lambda graph: graph, inside, called_by_a_node])
def test_keys_do_not_share_cached_results(db, place):
    calls = []

    def whose(state, runtime):
        calls.append(runtime.server_info.user["identity"])
        return {"log": calls[-1:]}

    builder = StateGraph(Log).add_node(whose, cache_policy=CachePolicy()).add_edge(START, "whose")
    graph = place(builder.compile(cache=InMemoryCache()))
    with local(create_app({"steps": graph}, db, api_keys=KEYS)) as http:
        for name in ("ann", "bob", "ann"):
            assert http.post("/runs/wait", json=RUN, headers={"X-Api-Key": KEYS[name]}).json() == {
                "log": [name]
            }
    assert calls == ["ann", "bob"]


@pytest.mark.parametrize("place", [inside, called_by_a_node, lambda graph: inside(inside(graph))])
def test_keys_do_not_share_an_inner_graphs_own_store(db, place):
    def sign(state, runtime):
        runtime.store.put(("visitors",), runtime.server_info.user.identity, {})
        return {"log": [item.key for item in runtime.store.search(())]}

    store = InMemoryStore()
    graph = place(StateGraph(Log).add_node(sign).add_edge(START, "sign").compile(store=store))
    with local(create_app({"steps": graph}, db, api_keys=KEYS)) as http:
        for name in ("ann", "bob"):
            response = http.post("/runs/wait", json=RUN, headers={"X-Api-Key": KEYS[name]})
            assert response.json() == {"log": [name]}
    assert store.list_namespaces() == [("key:ann", "visitors"), ("key:bob", "visitors")]


def test_a_graph_built_on_the_runs_store_sees_its_keys_items(db):
    def read(state, runtime):
        return {"log": [item.key for item in runtime.store.search(())]}

    builder = StateGraph(Log).add_node(read).add_edge(START, "read")
    graph = inside(lambda state, store: builder.compile(store=store).invoke(state))
    app = create_app({"steps": graph}, db, api_keys=KEYS)
    with local(app, headers={"X-Api-Key": KEYS["ann"]}) as http:
        http.put("/store/items", json={"namespace": ["notes"], "key": "plan", "value": {}})
        assert http.post("/runs/wait", json=RUN).json() == {"log": ["plan"]}


def test_a_fault_shows_no_traceback_and_a_full_server_says_429(db):
    def broken():
        raise RuntimeError("internal detail")

    with local(create_app({"steps": broken}, db, limits=Limits(followers=0))) as http:
        response = http.post("/runs", json=RUN)
        assert (response.status_code, response.json()) == (
            500,
            {"detail": "The server failed. Its log says why."},
        )
        assert http.post("/runs/stream", json=RUN).status_code == 429


def test_a_step_that_outlasts_the_drain_runs_again(db, gate):
    with local(create_app({"steps": steps}, db, limits=Limits(drain_seconds=0.05))) as http:
        run = http.post("/runs", json={**RUN, "config": gate.config}).headers["Content-Location"]
        gate.reached()
    with local(create_app({"private": private}, db)) as http:  # another graph's server leaves it alone
        assert http.get(run).json()["status"] == "pending"
    gate.open()
    with local(create_app({"steps": steps}, db)) as http:
        assert http.get(f"{run}/join").json() == {"log": ALL_STEPS}


def test_an_attempt_that_was_taken_over_writes_nothing_more(db, gate, monkeypatch):
    monkeypatch.setattr(LocalAttempt, "stop", lambda *_, **__: None)  # it does not hear of it in time
    with local(create_app({"steps": steps}, db)) as http:
        run = http.post("/runs", json={**RUN, "config": gate.config}).headers["Content-Location"]
        gate.reached()
        with closing(sqlite3.connect(db)) as connection, connection:
            connection.execute("update plait_runs set token = token + 1")
        gate.open()
        assert http.get(f"{run}/join").json() == {"log": ALL_STEPS}
    assert gate.arrivals == 2  # the first attempt's result was dropped


def test_a_run_outlives_its_connections(postgres_url, gate):
    import psycopg

    with local(create_app({"steps": steps}, postgres_url)) as http:
        run = http.post("/runs", json={**RUN, "config": gate.config}).headers["Content-Location"]
        gate.reached()
        with psycopg.connect(postgres_url) as connection:
            others = "pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
            connection.execute(f"select pg_terminate_backend(pid) from {others}")
        gate.open()
        eventually(lambda: http.get(run).json().get("status") == "success")
        assert http.get(f"{run}/join").json() == {"log": ALL_STEPS}


@pytest.fixture
def format_1(db):
    """Left by kill -9: on thread "t", a finished run, one in its second step, and one queued."""
    return shutil.copy(HERE / "format-1.sqlite", db)


def test_format_1_opens_and_its_runs_carry_on(format_1):
    with local(create_app({"steps": steps}, format_1)) as http:
        queued, cut_off, finished = (
            f"/threads/t/runs/{run['run_id']}" for run in http.get("/threads/t/runs").json()
        )
        assert http.get(f"{finished}/join").json()["log"] == ["a", *ALL_STEPS]
        assert http.get(f"{queued}/join").json()["log"] == [
            item for word in "abc" for item in (word, *ALL_STEPS)
        ]
        assert http.get(f"{cut_off}/stream").text.count("event: updates") == 3
        assert http.get("/threads/t").json()["metadata"]["team"] == "search"


def test_a_run_that_keeps_killing_its_server_is_given_up(format_1):
    with closing(sqlite3.connect(format_1)) as connection, connection:
        connection.execute("update plait_server_runs set crashes = 4 where status = 'running'")
    with local(create_app({"steps": steps}, format_1)) as http:
        run = http.get("/threads/t/runs").json()[1]["run_id"]
        assert "died 5 times" in http.get(f"/threads/t/runs/{run}/join").json()["__error__"]["message"]


def test_a_newer_format_is_refused(format_1):
    with closing(sqlite3.connect(format_1)) as connection, connection:
        connection.execute("update plait_formats set version = 3 where name = 'server'")
    with pytest.raises(StorageError, match="Upgrade Plait"), local(create_app({"steps": steps}, format_1)):
        pass


@pytest.mark.parametrize("text", ["no-name-0123456789", "a:short", "a b:0123456789abcdef", "a:x,a:y"])
def test_bad_keys_are_refused_without_being_shown(db, text):
    with pytest.raises(PlaitError) as refusal:
        create_app({"steps": steps}, db, api_keys=parse_keys(text))
    assert "0123456789" not in str(refusal.value)


def test_the_values_and_messages_of_a_whole_request_are_limited(serve):
    http = serve({"agent": agent}, limits=Limits(values=100, messages=4))
    run, three = {"assistant_id": "agent", "if_not_exists": "create"}, {"messages": ["Hi"] * 3}
    five = {"messages": ["Hi"] * 5}
    assert http.post("/threads/t/runs/wait", json={**run, "input": three}).status_code == 200
    for path, body, words in [
        ("/runs", {**run, "input": {"messages": [[0] * 100]}}, "100 values"),
        ("/runs", {**run, "input": five}, "4 messages"),
        ("/runs", {**run, "command": {"update": [["messages", ["Hi"] * 3]] * 2}}, "4 messages"),
        ("/runs/batch", [{**run, "input": three}] * 2, "4 messages"),
        ("/threads/t/state", {"values": five}, "4 messages"),
        ("/threads", {"supersteps": [{"updates": [{"values": three}]}] * 2}, "4 messages"),
    ]:
        reply = http.post(path, json=body)
        assert (reply.status_code, words in reply.text) == (413, True), body
    assert http.post("/threads/count").json() == 1


def test_any_value_becomes_json():
    class Client:
        def __repr__(self):
            return "Client(password='x')"

    loop = []
    loop.append(loop)
    odd = {(1, 2): "\ud800", "loop": loop, "client": Client(), "path": Path("a"), "nan": float("nan")}
    assert msgspec.json.decode(to_json([odd, namedtuple("Pair", "a b")(1, {2})])) == [
        {"(1, 2)": "?", "loop": ["..."], "client": "<Client>", "path": "a", "nan": None},
        [1, [2]],
    ]


def test_messages_become_the_json_of_their_own_dump():
    class Row(BaseModel):
        spend: float = 1.5

    class Signed(AIMessage):
        pin: str = Field("1234", exclude=True)

    call = {"name": "spend", "args": {"row": Row()}, "id": "1"}
    messages = [
        SystemMessage("Be brief", name="rules"),
        HumanMessage([{"type": "text", "text": "Hi"}], id="1", channel="web"),
        AIMessage("", tool_calls=[call], additional_kwargs={"parsed": Row()}),
        AIMessageChunk("a", tool_call_chunks=[{"name": "spend", "args": "{", "id": "1", "index": 0}]),
        ToolMessage("done", tool_call_id="1", artifact=(Row(), {2})),
        Signed("mine"),
    ]
    assert to_json(messages) == to_json([message.model_dump() for message in messages])
