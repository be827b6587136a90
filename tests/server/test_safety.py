import subprocess

import httpx
import pytest
from langgraph_sdk.errors import ConflictError, RateLimitError, UnprocessableEntityError

from tests.server.harness import HERE, KEYS, PLAIT, new_thread, say
from tests.server.served import SECRET

MODES = [
    "values",
    "updates",
    "messages",
    "messages-tuple",
    "custom",
    "tasks",
    "checkpoints",
    "debug",
    "tools",
]
AS_ANN = {"X-Api-Key": KEYS["ann"]}


@pytest.fixture
def ann(keyed):
    return keyed.client_for(KEYS["ann"])


@pytest.fixture
def bob(keyed):
    return keyed.client_for(KEYS["bob"])


def every_route(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    inspector = [("get", "/inspector/threads/{thread_id}/timeline")]
    return [(method, path) for path, methods in paths.items() for method in methods] + inspector


def test_another_address_needs_keys(tmp_path):
    # Refused before any socket is opened.
    command = [*PLAIT, "serve", f"{HERE / 'served.py'}:steps", "--host", "0.0.0.0"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=60)
    assert done.returncode == 1 and "PLAIT_API_KEYS" in done.stderr and done.stderr.count("\n") == 1


def test_every_route_but_health_needs_a_key(keyed):
    for headers in ({}, {"X-Api-Key": "wrong"}, {"Authorization": f"Basic {KEYS['ann']}"}):
        answered = {
            path
            for verb, path in every_route(keyed)
            if keyed.http.request(verb, path, headers=headers).status_code != 401
        }
        assert answered == {"/ok", "/health"}
    assert keyed.http.get("/metrics", headers={"Authorization": f"Bearer {KEYS['bob']}"}).status_code == 200


def test_a_run_cannot_start_from_the_checkpoint_of_another_keys_thread(ann, bob):
    thread = new_thread(ann)
    ann.runs.wait(thread, "steps", input={"log": ["mine"]})
    with pytest.raises(UnprocessableEntityError):
        bob.runs.create(None, "steps", checkpoint=ann.threads.get_state(thread)["checkpoint"])


def test_each_key_has_its_own_store_also_inside_graphs(ann, bob):
    ann.store.put_item(["notes"], "plan", {"text": "mine"})
    assert bob.store.get_item(["notes"], "plan") is bob.store.get_item(["key:ann", "notes"], "plan") is None
    assert bob.runs.wait(None, "memory", input={"log": ["idea"]})["log"][1:3] == [["idea"], [["notes"]]]
    assert bob.store.get_item(["notes"], "idea")["value"] == {"by": "bob"}
    bob.store.delete_item(["notes"], "plan")
    assert [(item["namespace"], item["key"]) for item in ann.store.search_items([])["items"]] == [
        (["notes"], "plan")
    ]
    assert ann.store.list_namespaces(prefix=["*"], max_depth=1) == {"namespaces": [["notes"]]}
    assert ann.store.list_namespaces(suffix=["*", "notes"]) == {"namespaces": []}


@pytest.mark.parametrize(
    "key",
    ["thread_id", "run_id", "checkpoint_ns", "__plait_task", "langgraph_auth_user", "langgraph_auth_user_id"],
)
def test_internal_config_keys_cannot_be_set(bob, key):
    with pytest.raises(UnprocessableEntityError, match=key):
        bob.runs.create(None, "memory", input={"log": ["x"]}, config={"configurable": {key: "ann"}})


@pytest.mark.parametrize(
    ("graph", "given", "answer"),
    [("private", {"note": ""}, "yes"), ("agent", say("budget"), {"decisions": [{"type": "approve"}]})],
)
def test_private_fields_are_in_no_response(server, client, graph, given, answer):
    thread, seen = new_thread(client), []
    for start in ({"input": given}, {"command": {"resume": answer}}):
        seen += client.runs.stream(thread, graph, **start, stream_mode=MODES, stream_subgraphs=True)
        assert seen[-1].event == "end"
        state = client.threads.get_state(thread, subgraphs=True)
        seen += [state, client.threads.get(thread), client.threads.get_history(thread, limit=100)]
        seen += [client.runs.join(thread, client.runs.list(thread)[0]["run_id"])]
        seen += server.http.get(f"/inspector/threads/{thread}/timeline").json()
        for inner in filter(None, (task["checkpoint"] for task in state["tasks"])):
            seen += client.threads.get_history(thread, checkpoint={"checkpoint_ns": inner["checkpoint_ns"]})
            assert client.threads.get_state(thread, inner)["values"] == {"note": "scribbled"}
    assert client.threads.get(thread)["status"] == "idle"
    assert SECRET not in repr(seen)
    assert "'token'" not in repr(client.assistants.get_schemas(graph))
    assert client.threads.search(values={"token": SECRET}) == []


def test_a_validation_error_does_not_quote_private_fields(client):
    thread = new_thread(client)
    parts = list(client.runs.stream(thread, "invalid", input={"count": 1}, stream_mode=MODES))
    assert parts[-1].event == "error" and "integer" in parts[-1].data["message"]
    assert SECRET not in repr([parts, client.threads.get_history(thread)])


def test_private_fields_cannot_be_set(client):
    thread = new_thread(client)
    client.runs.wait(thread, "private", input={"note": "", "verdict": "dropped, like any other output"})
    inner = client.threads.get_state(thread)["tasks"][0]["checkpoint"]
    before = client.threads.get_history(thread)
    attempts = [
        lambda: client.runs.create(thread, "private", input={"token": "x"}),
        lambda: client.runs.create(thread, "private", input=[["token", "x"]]),
        lambda: client.runs.create(thread, "private", command={"update": {"token": "x"}}),
        lambda: client.runs.create(thread, "private", command={"update": [["token", "x"]]}),
        lambda: client.runs.create(
            thread, "private", command={"goto": [{"node": "hide", "input": {"token": "x"}}]}
        ),
        lambda: client.threads.update_state(thread, {"token": "x"}),
        lambda: client.threads.update_state(thread, {"verdict": "x"}, as_node="hide"),
        lambda: client.threads.update_state(thread, [[{"token": "x"}, "hide"]], as_node="__copy__"),
        lambda: client.threads.update_state(thread, {"scratch": "x"}, checkpoint=inner),
        lambda: client.threads.update_state(thread, {"token": "x"}, checkpoint=inner),
    ]
    for attempt in attempts:
        with pytest.raises(UnprocessableEntityError):
            attempt()
    with pytest.raises(ConflictError, match="private"):
        client.runs.create(thread, "exposing", input={"note": ""})
    assert client.threads.get_history(thread) == before


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ({"Host": "rebound.test"}, 403),
        ({"Host": "localhost.rebound.test", "Origin": "http://localhost.rebound.test"}, 403),
        ({"Host": "rebound.test@localhost"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
        ({"Origin": "https://other.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
        ({"X-Forwarded-For": "192.0.2.1"}, 403),
    ],
)
def test_hosts_and_origins(server, headers, status):
    response = server.http.get("/", headers=headers)
    assert response.status_code == status
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_named_hosts_and_origins_are_let_in(keyed):
    assert keyed.http.get("/ok", headers={"Host": "agents.test:443"}).status_code == 200
    assert keyed.http.get("/ok", headers={"Host": "other.test"}).status_code == 403
    asking = {"Origin": "https://app.test", "Access-Control-Request-Method": "POST"}
    assert (
        keyed.http.options("/threads", headers=asking).headers["Access-Control-Allow-Origin"]
        == "https://app.test"
    )


@pytest.mark.parametrize(
    ("body", "status"),
    [
        pytest.param(b" " * (2**20 + 1), 413, id="large"),
        pytest.param([b" " * 2**19] * 3, 413, id="large, in chunks"),
        pytest.param(b'{"metadata":' + b'{"a":' * 63 + b"1" + b"}" * 64, 200, id="64 levels"),
        pytest.param(b'{"metadata":' + b'{"a":' * 64 + b"1" + b"}" * 65, 413, id="65 levels"),
        pytest.param(b"[" * 500_000, 413, id="bottomless"),
        (b"{", 400),
        (b'{"metadata": {"a": "\xff"}}', 400),
        (b'{"metadata": {"a": "\\ud800"}}', 400),
        (b"[]", 422),
        (b'{"thread_id": "a\\u0000"}', 422),
        (b'{"thread_id": "a\\n"}', 422),
    ],
)
def test_bad_bodies(keyed, body, status):
    response = keyed.http.post("/threads", content=body, headers=AS_ANN)
    assert response.status_code == status
    assert ("detail" in response.json()) == (status != 200)


def test_too_many_runs_for_one_key(ann, bob, gate):
    runs = [ann.runs.create(None, "steps", input={"log": []}, config=gate.config) for _ in range(3)]
    with pytest.raises(RateLimitError) as refusal:
        ann.runs.create("overflow", "steps", input={"log": []}, if_not_exists="create")
    assert refusal.value.response.headers["Retry-After"] == "1"
    assert ann.threads.search(ids=["overflow"]) == []
    assert bob.runs.wait(None, "total", input=1) == 1
    gate.open()
    for run in runs:
        ann.runs.join(run["thread_id"], run["run_id"])
    assert ann.runs.wait(None, "total", input=1) == 1


def test_awkward_ids_stay_text(client):
    thread = new_thread(client, thread_id="50% off?'; -- é#", metadata={"'%_\\\0": '"'})
    assert list(client.runs.stream(thread, "total", input=4))[-2].data == 4
    assert [found["thread_id"] for found in client.threads.search(metadata={"'%_\\\0": '"'})] == [thread]
    with pytest.raises(httpx.HTTPStatusError, match="NUL"):
        client.threads.get("a\0b")
