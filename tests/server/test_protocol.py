"""The API, through the unmodified langgraph-sdk client."""

import asyncio
import uuid

import httpx
import pytest
from langgraph_sdk import get_client
from langgraph_sdk.errors import ConflictError, NotFoundError, UnprocessableEntityError

from tests.server.harness import NAMES, eventually, new_thread, say

ALL_STEPS = ["first", "second", "third"]


def test_assistants(client):
    defaults = {"metadata": {"created_by": "system"}}  # other tests add assistants to this server
    found = client.assistants.search(**defaults, limit=100)
    assert [each["graph_id"] for each in found] == NAMES
    assert client.assistants.get(found[1]["assistant_id"]) == client.assistants.get("steps") == found[1]
    assert client.assistants.search(**defaults, graph_id="steps", select=["name"]) == [{"name": "steps"}]
    assert client.assistants.search(limit=2, response_format="object")["next"] == "2"
    assert client.assistants.count(**defaults, name="FAIL") == 1
    with pytest.raises(NotFoundError, match="Did you mean 'steps'"):
        client.assistants.get("stepz")


def test_drawings_and_schemas(client):
    assert [node["id"] for node in client.assistants.get_graph("steps")["nodes"]][1:-1] == ALL_STEPS
    assert "inner:confirm" in {
        node["id"] for node in client.assistants.get_graph("private", xray=True)["nodes"]
    }
    assert list(client.assistants.get_subgraphs("private")) == ["inner"]
    schemas = {name: client.assistants.get_schemas(name) for name in NAMES}
    assert list(schemas["memory"]["context_schema"]["properties"]) == ["colour"]
    assert list(schemas["agent"]["input_schema"]["properties"]) == ["messages"]


def test_threads(client):
    tag = str(uuid.uuid4())
    old, new = (new_thread(client, metadata={"tag": tag, "deep": {"n": n, "m": 0}}) for n in (1, 2))
    client.runs.wait(new, "steps", input={"log": []})

    def ids(**wanted):
        return [t["thread_id"] for t in client.threads.search(**{"metadata": {"tag": tag}, **wanted})]

    assert ids() == [new, old]
    assert ids(sort_by="created_at", sort_order="asc", limit=1) == ids(offset=1) == ids(ids=[old]) == [old]
    assert ids(metadata={"tag": tag, "deep": {"n": 2}}) == ids(values={"log": ALL_STEPS}) == [new]
    assert ids(metadata={"tag": tag, "deep": {"n": True}}) == ids(status="busy") == []
    assert client.threads.count(metadata={"tag": tag}) == 2
    assert client.threads.update(old, metadata={"more": 1})["metadata"].keys() == {"tag", "deep", "more"}
    assert client.threads.get_state(old)["values"] == {} and client.threads.get_history(old) == []

    with pytest.raises(ConflictError):
        client.threads.create(thread_id=new)
    assert client.threads.create(thread_id=new, if_exists="do_nothing")["values"] == {"log": ALL_STEPS}
    client.threads.delete(new)
    assert ids() == [old]
    assert client.runs.wait(new, "steps", input={"log": []}, if_not_exists="create") == {"log": ALL_STEPS}


def test_history_editing_and_forking(client):
    thread = new_thread(client)
    client.runs.wait(thread, "steps", input={"log": ["a"]}, metadata={"who": "me"})
    history = client.threads.get_history(thread)
    assert [state["next"] for state in history] == [[], ["third"], ["second"], ["first"], ["__start__"]]
    middle = history[2]["checkpoint"]
    assert history[1]["parent_checkpoint"] == middle
    assert history[1]["parent_checkpoint_id"] == history[2]["checkpoint_id"] == middle["checkpoint_id"]
    assert client.threads.get_history(thread, before=middle, metadata={"who": "me"}) == history[3:]
    assert client.threads.get_history(thread, before=middle["checkpoint_id"], limit=1) == history[3:4]
    assert client.threads.get_state(thread, middle) == history[2]
    assert client.threads.get_state(thread, checkpoint_id=middle["checkpoint_id"]) == history[2]
    with pytest.raises(NotFoundError):
        client.threads.get_state(thread, checkpoint_id="nowhere")

    fork = client.threads.update_state(thread, {"log": ["edit"]}, checkpoint=middle)["checkpoint"]
    assert client.threads.get(thread)["status"] == "interrupted"
    assert client.runs.wait(thread, "steps", checkpoint=fork)["log"] == [
        "a",
        "first",
        "edit",
        "second",
        "third",
    ]
    assert client.runs.wait(thread, "steps", checkpoint=middle)["log"] == ["a", *ALL_STEPS]
    with pytest.raises(UnprocessableEntityError, match="TypeError"):
        client.threads.update_state(thread, {"log": 7})


def test_a_new_thread_can_be_given_state(client):
    thread = new_thread(client, graph_id="steps")
    client.threads.update_state(thread, {"log": ["given"]}, as_node="second")
    assert client.runs.wait(thread, "steps") == {"log": ["given", "third"]}


def test_background_runs_keep_their_own_results(client):
    thread = new_thread(client)
    runs = [client.runs.create(thread, "steps", input={"log": [n]}, metadata={"n": n}) for n in range(3)]
    assert len(client.runs.join(thread, runs[2]["run_id"])["log"]) == 12
    assert client.runs.join(thread, runs[0]["run_id"]) == {"log": [0, *ALL_STEPS]}
    assert [run["metadata"]["n"] for run in client.runs.list(thread, status="success")] == [2, 1, 0]
    client.runs.delete(thread, runs[1]["run_id"])
    assert client.runs.list(thread, offset=1, select=["run_id"]) == [{"run_id": runs[0]["run_id"]}]


def test_runs_without_a_thread(client):
    run = client.runs.create(None, "steps", input={"log": []})
    assert client.runs.join(run["thread_id"], run["run_id"]) == {"log": ALL_STEPS}
    assert client.threads.search(ids=[run["thread_id"]]) == []
    created = []
    client.runs.wait(None, "steps", input={"log": []}, on_completion="keep", on_run_created=created.append)
    assert client.threads.get(created[0]["thread_id"])["values"] == {"log": ALL_STEPS}


def test_factories_functions_and_context(client):
    config = {"configurable": {"word": "hej"}}
    assert client.runs.wait(None, "factory", input={"log": []}, config=config) == {"log": ["hej"]}
    assert (
        client.runs.wait(None, "memory", input={"log": ["k"]}, context={"colour": "red"})["log"][-1] == "red"
    )
    thread = new_thread(client)
    assert [client.runs.wait(thread, "total", input=n) for n in (2, 3)] == [2, 5]


def test_pausing_and_commands(client):
    thread = new_thread(client)
    (question,) = client.runs.wait(thread, "questions", input={"log": []})["__interrupt__"]
    assert question.keys() == {"id", "value"} and question["value"] == "Colour?"
    paused = client.threads.get(thread)
    assert paused["status"] == "interrupted" and list(paused["interrupts"].values()) == [[question]]

    with pytest.raises(Exception, match="No pending interrupt"):
        client.runs.wait(thread, "questions", command={"resume": {"0" * 32: "red"}})
    assert client.threads.get(thread)["status"] == "interrupted"

    client.runs.wait(thread, "questions", command={"resume": "red", "update": [["log", ["note"]]]})
    assert client.runs.wait(thread, "questions", command={"resume": False})["log"] == [
        "first",
        "note",
        "red",
        False,
    ]
    sent = client.runs.wait(None, "steps", command={"goto": {"node": "third", "input": {"log": []}}})
    assert sent["log"].count("third") == 2


def test_breakpoints(client):
    thread = new_thread(client)
    assert client.runs.wait(thread, "steps", input={"log": []}, interrupt_before=["second"]) == {
        "log": ["first"]
    }
    assert client.threads.get_state(thread)["next"] == ["second"]
    assert client.runs.wait(thread, "steps") == {"log": ALL_STEPS}


def test_reject_enqueue_and_cancel(client, gate):
    thread = new_thread(client)
    running = client.runs.create(thread, "steps", input={"log": ["a"]}, config=gate.config)["run_id"]
    gate.reached()
    assert (client.threads.get(thread)["status"], client.runs.get(thread, running)["status"]) == (
        "busy",
        "running",
    )
    with pytest.raises(ConflictError, match=running):
        client.runs.create(thread, "steps", input={"log": ["no"]}, multitask_strategy="reject")
    with pytest.raises(ConflictError):
        client.threads.update_state(thread, {"log": ["no"]})
    dropped, kept = (client.runs.create(thread, "steps", input={"log": [word]})["run_id"] for word in "bc")
    client.runs.cancel(thread, dropped)
    client.runs.cancel(thread, running, wait=True)
    assert [client.runs.get(thread, run)["status"] for run in (running, dropped)] == ["interrupted"] * 2
    assert client.runs.join(thread, kept)["log"] == ["a", "first", "c", *ALL_STEPS]


def test_the_interrupt_strategy(client, gate):
    thread = new_thread(client)
    old = client.runs.create(thread, "steps", input={"log": ["a"]}, config=gate.config)["run_id"]
    gate.reached()
    result = client.runs.wait(thread, "steps", input={"log": ["b"]}, multitask_strategy="interrupt")
    assert result["log"] == ["a", "first", "b", *ALL_STEPS]
    assert "interrupted it" in client.runs.get(thread, old)["cancel_reason"]


def test_deleting_a_thread_stops_its_run(client, gate):
    thread = new_thread(client)
    client.runs.create(thread, "steps", input={"log": []}, config=gate.config)
    gate.reached()
    client.threads.delete(thread)
    assert client.threads.get_history(new_thread(client, thread_id=thread)) == client.runs.list(thread) == []


@pytest.mark.parametrize(
    ("word", "expected"), [("x", "ValueError: no such campaign"), ("exit", "SystemExit: 3")]
)
def test_a_failure_reaches_the_caller(client, word, expected):
    thread = new_thread(client)
    with pytest.raises(Exception, match=expected):
        client.runs.wait(thread, "failing", input={"log": [word]})
    assert client.threads.get(thread)["status"] == client.runs.list(thread)[0]["status"] == "error"
    last = list(client.runs.stream(None, "failing", input={"log": [word]}))[-1]
    assert (last.event, "{error}: {message}".format_map(last.data)) == ("error", expected)


def test_store(client):
    store, home = client.store, ["users", str(uuid.uuid4())]
    store.put_item(home, "a", {"n": 1}, ttl=5)
    store.put_item([*home, "old"], "b", {"n": 2})
    assert store.get_item(home, "a")["value"] == {"n": 1}
    assert [item["key"] for item in store.search_items(home, filter={"n": {"$gt": 1}})["items"]] == ["b"]
    assert store.list_namespaces(prefix=home, suffix=["old"]) == {"namespaces": [[*home, "old"]]}
    store.delete_item(home, "a")
    assert store.get_item(home, "a") is None


def run(**options):
    return lambda client, thread: client.runs.create(thread, "steps", **options)


@pytest.mark.parametrize(
    ("attempt", "culprit"),
    [
        (run(webhook="/hook"), "webhook"),
        (run(after_seconds=-5), "after_seconds"),
        (run(multitask_strategy="overtake"), "overtake"),
        (run(stream_mode=["values", "event"]), "event"),
        (run(interrupt_before=["secnod"]), "Did you mean 'second'"),
        (run(command={"goto": "thrid"}), "Did you mean 'third'"),
        (run(command={"update": {"lgo": []}}), "Did you mean 'log'"),
        (run(input={"log": []}, command={"resume": 1}), "either"),
        (run(input="text"), "must be an object"),
        (run(config={"callbacks": ["x"]}), "callbacks"),
        (run(on_completion="delete"), "without a thread"),
        (lambda client, thread: client.runs.cancel(thread, "r", action="undo"), "undo"),
        (lambda client, thread: client.http.post("/runs/batch", json=[]), "length >= 1"),
        (lambda client, thread: client.http.post("/runs/batch", json=[{}] * 1001), "length <= 1000"),
        (lambda client, thread: client.threads.create(ttl=-5), "ttl"),
        (lambda client, thread: client.threads.search(select=["valeus"]), "Did you mean 'values'"),
        (lambda client, thread: client.threads.search(limit=10**6), "limit"),
        (lambda client, thread: client.http.post("/cronjobs", json={}), "does not support POST"),
        (lambda client, thread: client.store.search_items(["a"], query="cats"), "store.index"),
        (lambda client, thread: client.store.search_items(["a"], filter={"n": {"$near": 1}}), "near"),
        (lambda client, thread: client.store.put_item([], "k", {}), "namespace"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(client, attempt, culprit):
    thread = new_thread(client)
    with pytest.raises(httpx.HTTPStatusError, match=culprit) as refusal:
        attempt(client, thread)
    assert 400 <= refusal.value.response.status_code < 500
    assert client.runs.list(thread) == []


def test_the_async_client_with_many_runs_on_one_thread(server):
    async def main():
        async with get_client(url=server.url, api_key=None) as client:
            thread = (await client.threads.create())["thread_id"]
            await asyncio.gather(*(client.runs.wait(thread, "agent", input=say(str(n))) for n in range(10)))
            return (await client.threads.get_state(thread))["values"]["messages"]

    messages = asyncio.run(main())
    assert sorted(message["content"] for message in messages[::2]) == list("0123456789")
    assert {message["type"] for message in messages[1::2]} == {"ai"}


def test_health_metrics_and_openapi(server):
    server.client.runs.wait(None, "total", input=1)
    assert server.http.get("/ok").json() == {"ok": True}
    eventually(lambda: 'plait_runs_total{graph="total",status="success"}' in server.http.get("/metrics").text)
    response = server.http.get("/openapi.json")
    document = response.json()
    assert document["paths"]["/store/items"].keys() == {"get", "put", "delete"}
    assert "multitask_strategy" in document["components"]["schemas"]["RunCreate"]["properties"]
    references = {part.partition('"')[0] for part in response.text.split("#/components/schemas/")[1:]}
    assert references <= document["components"]["schemas"].keys()
