"""Whatever a request holds, the answer is never a server error."""

import random
import re

from tests.server.harness import new_thread

ODD = [
    *(
        None,
        True,
        0,
        -1,
        1.5,
        2**63,
        10**30,
        "",
        "*",
        "\0",
        "a.b",
        "é\n",
        "inner",
        "inner:1|2",
        "__start__",
        "__end__",
    ),
    *("__input__", "__copy__", "x" * 3000, [], [""], ["\0"], ["*"], [[]], [["log", 1]], [None], {}, {"": {}}),
    *(
        {"$gt": []},
        {"a": {"$in": 1}},
        {"log": 10**30},
        {"configurable": 1},
        {"graph_id": []},
        {"goto": "__end__"},
    ),
    *(
        {"checkpoint_ns": "inner"},
        {"checkpoint_ns": "7"},
        {"checkpoint_id": "f" * 36},
        {"checkpoint_map": {"": "x"}},
    ),
]
TRIES = 5  # for each field
USUAL = {"schedule": "0 0 1 1 *", "assistant_id": "private", "namespace": ["a"], "key": "k", "value": {}}
USUAL |= {"graph_id": "steps", "version": 1, "thread_ids": [], "jsonrpc": "2.0", "id": 1, "method": "ping"}


def test_odd_values_in_every_field(server):
    chance, document = random.Random(0), server.http.get("/openapi.json").json()
    thread = new_thread(server.client)
    server.client.runs.wait(thread, "private", input={"note": ""})
    ids = {
        "thread_id": thread,
        "run_id": server.client.runs.list(thread)[0]["run_id"],
        "assistant_id": server.client.assistants.create("private")["assistant_id"],
    }
    faults = []
    for path, methods in document["paths"].items():
        url = re.sub(r"{(\w+)}", lambda name: ids.get(name[1], "inner"), path)
        for method, operation in methods.items():
            if (
                "/runs/stream" in path
                or "{thread_id}/stream" in path
                or (path.endswith(("/runs", "/runs/batch")) and method == "post")
                or ("{" in path and method == "delete")
            ):
                continue  # these take what /runs/wait takes, never end, or would remove the thread
            requests = [
                {"params": {each["name"]: str(value)}}
                for each in operation["parameters"]
                if each["in"] == "query"
                for value in chance.sample(ODD, TRIES)
            ]
            if content := operation.get("requestBody"):
                name = content["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
                schema = document["components"]["schemas"][name]
                usual = {field: USUAL[field] for field in schema["required"]}
                requests += [
                    {"json": {**usual, field: value}}
                    for field in schema["properties"]
                    for value in chance.sample(ODD, TRIES)
                ]
            faults += [
                (url, each)
                for each in requests
                if server.http.request(method, url, **each).status_code >= 500
            ]
    assert faults == []


def test_a_batch_makes_no_thread_that_no_path_could_name(server):
    run = {"assistant_id": "steps", "input": {"log": []}, "if_not_exists": "create"}
    for thread_id in ("", "a/b"):
        reply = server.http.post("/runs/batch", json=[{**run, "thread_id": thread_id}])
        assert reply.status_code == 422 and "A thread's id" in reply.text
