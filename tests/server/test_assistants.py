"""Assistants with their versions, and how their settings and a run's reach a graph."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from typing import TypedDict

import pytest
from langgraph_sdk.errors import ConflictError, NotFoundError, PermissionDeniedError, UnprocessableEntityError
from pydantic import BaseModel, ConfigDict, Field

from plait import START, StateGraph
from tests.server.harness import KEYS, new_thread
from tests.server.served import Log


def colour(client, assistant, **options):
    return client.runs.wait(None, assistant, input={"log": ["x"]}, **options)["log"][-1]


def test_versions(client):
    made = client.assistants.create("memory", context={"colour": "red"}, metadata={"a": 1}, name="Painter")
    painter = made["assistant_id"]
    assert (made["version"], made["config"]) == (1, {"configurable": {"colour": "red"}})
    assert (colour(client, painter), colour(client, painter, context={"colour": "own"})) == ("red", "own")

    client.assistants.update(painter, config={"configurable": {"colour": "blue"}, "tags": ["t"]})
    third = client.assistants.update(painter, metadata={"b": 2}, description="Paints.")
    assert (third["version"], third["metadata"], third["name"]) == (3, {"a": 1, "b": 2}, "Painter")
    assert (third["created_at"], colour(client, painter)) == (made["created_at"], "blue")
    assert [each["version"] for each in client.assistants.get_versions(painter, metadata={"a": 1})] == [
        3,
        2,
        1,
    ]

    assert client.assistants.set_latest(painter, 1)["context"] == {"colour": "red"}
    assert colour(client, painter) == "red"
    assert client.assistants.update(painter, name="Sketcher")["version"] == 4
    with pytest.raises(NotFoundError, match="no version 9"):
        client.assistants.set_latest(painter, 9)
    assert [each["assistant_id"] for each in client.assistants.search(name="sketch")] == [painter]

    kept, dropped = new_thread(client), new_thread(client)
    client.runs.wait(dropped, painter, input={"log": ["x"]})
    client.assistants.delete(painter, delete_threads=True)
    assert [each["thread_id"] for each in client.threads.search(ids=[kept, dropped])] == [kept]
    with pytest.raises(NotFoundError):
        client.assistants.get_versions(painter)


def test_chosen_ids_and_mistakes(client):
    first = client.assistants.create("factory", {"configurable": {"word": "hej"}}, assistant_id="greeter")
    assert client.assistants.create("steps", assistant_id="greeter", if_exists="do_nothing") == first
    assert client.runs.wait(None, "greeter", input={"log": []}) == {"log": ["hej"]}
    for taken in ("greeter", "steps"):
        with pytest.raises(ConflictError):
            client.assistants.create("steps", assistant_id=taken)
    with pytest.raises(NotFoundError, match="Did you mean 'steps'"):
        client.assistants.create("stpes")
    with pytest.raises(UnprocessableEntityError, match="recursion_limit"):
        client.assistants.update("greeter", config={"recursion_limit": "many"})
    client.assistants.delete("greeter")


def test_an_assistant_cannot_pass_for_another_caller(keyed):
    bob = keyed.client_for(KEYS["bob"])
    forged = {"configurable": {"langgraph_auth_user_id": "ann", "__plait_user": {"identity": "ann"}}}
    assistant = bob.assistants.create("memory", forged, context=forged["configurable"])["assistant_id"]
    bob.runs.wait(None, assistant, input={"log": ["forged"]})
    assert bob.store.get_item(["notes"], "forged")["value"] == {"by": "bob"}
    bob.store.delete_item(["notes"], "forged")
    with pytest.raises(PermissionDeniedError, match="everyone's"):
        bob.assistants.update("memory", name="Mine")


@dataclass
class Defaults:
    user_id: str = "default"


@dataclass
class Required:
    user_id: str


class Forbidding(BaseModel):
    model_config = ConfigDict(extra="forbid")
    user_id: str = Field("default", alias="userId")


class Loose(TypedDict, total=False):
    user_id: str


def showing(schema):
    def show(state, config, runtime):
        return {"log": [repr(runtime.context), config["configurable"].get("user_id")]}

    return StateGraph(Log, schema).add_node(show).add_edge(START, "show")


@pytest.mark.parametrize(
    ("schema", "given", "expected"),
    [
        (Defaults, {}, ["Defaults(user_id='default')", None]),
        (Defaults, {"context": {"user_id": "ann", "unknown": 1}}, ["Defaults(user_id='ann')", "ann"]),
        (
            Defaults,
            {"config": {"configurable": {"user_id": "ann", "other": 1}}},
            ["Defaults(user_id='ann')", "ann"],
        ),
        (
            Defaults,
            {"context": {"user_id": "ann"}, "config": {"configurable": {"user_id": "bob"}}},
            ["Defaults(user_id='ann')", "bob"],
        ),
        (Forbidding, {"context": {"userId": "ann", "unknown": 1}}, ["Forbidding(user_id='ann')", None]),
        (Required, {"config": {"configurable": {"other": 1}}}, ["None", None]),
        (Loose, {}, ["{}", None]),
        (None, {"config": {"configurable": {"user_id": "ann"}}}, ["{'user_id': 'ann'}", "ann"]),
    ],
)
def test_context_and_configurable_mirror_each_other(serve, schema, given, expected):
    run = {"assistant_id": "graph", "input": {"log": []}, **given}
    assert serve({"graph": showing(schema)}).post("/runs/wait", json=run).json()["log"] == expected


def test_a_context_and_headers_stay_out_of_the_threads_history(serve, tmp_path):
    graphs = {"graph": showing(Defaults), "made": lambda: showing(Defaults)}
    http = serve(graphs, http={"configurable_headers": {"includes": ["cookie"]}})
    http.headers["Cookie"] = "not-to-be-saved"
    settings = {
        "context": {"user_id": "ann", "dsn": "not-to-be-saved"},
        "config": {"configurable": {"tone": "warm"}},
    }
    for graph in graphs:
        run = {"assistant_id": graph, "input": {"log": []}, "if_not_exists": "create", **settings}
        assert http.post(f"/threads/{graph}/runs/wait", json=run).json()["log"][1] == "ann"
        http.post(f"/threads/{graph}/state", json={"values": {"log": ["edit"]}}).raise_for_status()
        assert len(http.post(f"/threads/{graph}/history", json={"metadata": {"tone": "warm"}}).json()) == 3
    with closing(sqlite3.connect(tmp_path / "plait.db")) as connection:
        tables = [
            name for (name,) in connection.execute("select name from sqlite_master where type = 'table'")
        ]
        rows = [connection.execute(f"select * from {name}").fetchall() for name in tables]
    assert "warm" in repr(rows) and "not-to-be-saved" not in repr(rows)


def test_a_context_that_does_not_fit_is_refused_before_the_run(serve):
    run = {"assistant_id": "graph", "input": {"log": []}, "context": {"userid": "ann"}}
    reply = serve({"graph": showing(Required)}).post("/runs/wait", json=run)
    assert (reply.status_code, "user_id" in reply.text) == (422, True)


def test_a_default_assistant_can_be_changed_where_there_is_one_caller(serve):
    http = serve({"graph": showing(Defaults)})
    assert http.patch("/assistants/graph", json={"context": {"user_id": "ann"}}).json()["version"] == 2
    assert http.post("/runs/wait", json={"assistant_id": "graph", "input": {}}).json()["log"][1] == "ann"
    assert [each["version"] for each in http.post("/assistants/search").json()] == [2]
    assert http.post("/assistants/graph/latest", json={"version": 1}).json()["context"] == {}
    assert http.delete("/assistants/graph").status_code == 403


def test_a_header_cannot_set_a_key_of_the_servers_own(serve):
    http = serve({"graph": showing(Defaults)}, http={"configurable_headers": {"includes": ["*"]}})
    http.headers.update({"checkpoint_id": "none", "__plait_user": "root"})
    run = {"assistant_id": "graph", "input": {"log": []}, "context": {"user_id": "ann"}}
    assert http.post("/runs/wait", json=run).json()["log"][1] == "ann"
