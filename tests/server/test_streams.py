import json
import socket

import psutil
import pytest

from tests.server.harness import eventually, new_thread, say


def test_modes_and_ids(client):
    parts = list(client.runs.stream(None, "steps", input={"log": []}, stream_mode=["values", "updates"]))
    assert [part.event for part in parts] == ["metadata", "values", *["updates", "values"] * 3, "end"]
    assert [part.id for part in parts[:-1]] == [str(n) for n in range(8)]
    assert parts[2].data == {"first": {"log": ["first"]}}


def test_subgraphs_and_interrupts_in_version_2(client):
    parts = list(client.runs.stream(None, "private", input={"note": ""}, stream_subgraphs=True, version="v2"))
    assert {part["ns"][0].partition(":")[0] for part in parts if part["ns"]} == {"inner"}
    assert [item["value"] for item in parts[-1]["interrupts"]] == ["Sure?"]


def test_tokens_arrive_while_the_model_is_still_writing(client, gate):
    words = []
    for part in client.runs.stream(
        None, "agent", input=say(f"gate={gate.path}"), stream_mode="messages-tuple"
    ):
        if part.event == "messages":
            words.append(part.data[0]["content"])
            assert part.data[1]["langgraph_node"] == "model"
        if len(words) == 2:
            gate.open()
    assert words == ["Hello", " there,", " trader."]


def test_the_messages_mode_accumulates(client):
    parts = list(client.runs.stream(None, "agent", input=say("hi"), stream_mode="messages"))[1:-1]
    assert [part.event for part in parts] == ["messages/metadata", *["messages/partial"] * 3]
    assert parts[-1].data[0]["content"] == "Hello there, trader."
    assert parts[-1].data[0]["id"] in parts[0].data


def test_resuming_from_any_event(client):
    thread = new_thread(client)
    parts = list(client.runs.stream(thread, "steps", input={"log": []}, stream_mode=["values", "updates"]))
    run = parts[0].data["run_id"]

    def replay(**options):
        return [part[:2] for part in client.runs.join_stream(thread, run, **options)]

    whole = [part[:2] for part in parts]
    assert replay() == replay(last_event_id="-1") == whole
    for place, part in enumerate(parts):
        assert replay(last_event_id=part.id) == whole[place + 1 :]
    assert replay(stream_mode="updates") == [part for part in whole if part[0] != "values"]
    assert replay(last_event_id="999") == [whole[0], ("gap", {"reason": "unknown_id"}), *whole[1:]]
    assert replay(stream_mode=["debug", "updates"]) == replay(stream_mode="updates")


@pytest.mark.parametrize(("on_disconnect", "status"), [("continue", "success"), ("cancel", "interrupted")])
def test_a_client_that_vanishes(server, gate, on_disconnect, status):
    thread = new_thread(server.client)
    body = {
        "assistant_id": "steps",
        "input": {"log": []},
        "config": gate.config,
        "on_disconnect": on_disconnect,
    }
    with server.http.stream("POST", f"/threads/{thread}/runs/stream", json=body):
        gate.reached()
    eventually(lambda: "plait_followers 0.0" in server.http.get("/metrics").text)
    if on_disconnect == "continue":
        gate.open()
    eventually(lambda: server.client.runs.list(thread)[0]["status"] == status)


def test_a_client_that_stops_reading_holds_up_nothing_and_misses_nothing(server):
    thread, count = new_thread(server.client), 1200
    config = {"configurable": {"count": count, "size": 100_000}}
    body = json.dumps(
        {"assistant_id": "firehose", "input": {"log": []}, "config": config, "stream_mode": "custom"}
    )
    memory = psutil.Process(server.process.pid).memory_info
    before = memory().rss
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        head = f"POST /threads/{thread}/runs/stream HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        eventually(lambda: server.client.runs.list(thread, status="success"), 60)
        assert memory().rss - before < 60e6  # of the 120 MB that the client has yet to read
        ids = [line[4:-1].decode() for line in connection.makefile("rb") if line.startswith(b"id: ")]
    assert ids == [*map(str, range(count + 1)), "end"]
