"""The newer protocol on the wire, and a thread's stream in the older modes."""

import asyncio
import json
from contextlib import contextmanager

import pytest
from httpx_sse import connect_sse
from langgraph_sdk import get_client

from plait.server.protocol.recording import Recorder
from plait.streams.protocol import protocol_event
from tests.server.harness import new_thread, say
from tests.server.served import SECRET

pytestmark = pytest.mark.filterwarnings("ignore:.*threads.stream.*:DeprecationWarning")

CHANNELS = ["values", "updates", "messages", "tools", "lifecycle", "input", "checkpoints", "tasks", "custom"]


def command(server, thread, method, **params):
    body = {"id": 1, "method": method, "params": params}
    return server.http.post(f"/threads/{thread}/commands", json=body).raise_for_status().json()


@contextmanager
def listening(server, thread, channels=CHANNELS, **options):
    """Gives a function that returns the events up to the end of the next run."""
    path = f"/threads/{thread}/stream/events"
    with connect_sse(server.http, "POST", path, json={"channels": channels, **options}) as source:
        events = (json.loads(each.data) for each in source.iter_sse() if each.data)

        def next_run():
            heard = []
            for event in events:
                heard.append(event)
                if (
                    kinds([event]) in (["completed"], ["interrupted"], ["failed"])
                    and not event["params"]["namespace"]
                ):
                    return heard
            raise AssertionError(f"the stream ended after {heard}")

        yield next_run


def kinds(events):
    return [each["params"]["data"].get("event", each["method"]) for each in events]


def of(events, method):
    return [each["params"]["data"] for each in events if each["method"] == method]


def test_a_pause_and_its_answer_to_a_listener_who_came_first(server):
    with listening(server, "listened-to") as next_run:
        command(server, "listened-to", "run.start", assistant_id="agent", input=say("budget"))
        first = next_run()
        (asked,) = of(first, "input.requested")
        assert (kinds(first)[0], kinds(first)[-2:]) == ("running", ["input.requested", "interrupted"])
        assert (
            command(server, "listened-to", "input.respond", interrupt_id="x")["error"] == "no_such_interrupt"
        )
        answer = {"interrupt_id": asked["interrupt_id"], "response": {"decisions": [{"type": "approve"}]}}
        applied = command(server, "listened-to", "input.respond", **answer)["meta"]["applied_through_seq"]
        second = next_run()
    assert first[-1]["seq"] <= applied < second[0]["seq"]
    assert of(second, "input.answered") == [{"interrupt_ids": [asked["interrupt_id"]]}]
    assert [each["event"] for each in of(second, "tools")] == ["tool-started", "tool-finished"]
    text = "".join(each["delta"]["text"] for each in of(second, "messages") if "delta" in each)
    assert (
        text
        == of(second, "values")[-1]["messages"][-1]["content"]
        == "Result: Spring sale now spends 450 a day."
    )
    last_state = max(place for place, kind in enumerate(kinds(second)) if kind == "values")
    assert (kinds(second)[last_state - 1], kinds(second)[-1]) == ("checkpoints", "completed")
    assert SECRET not in str(first + second)

    def places(events):
        return [(each["seq"], each["event_id"]) for each in events]

    assert places(first + second) == sorted(set(places(first + second)))
    with listening(server, "listened-to") as next_run:
        assert places(next_run()) == places(second)
    with listening(server, "listened-to", since=first[3]["seq"]) as next_run:
        assert places(next_run())[:3] == places(first[4:7])
        assert places(next_run()) == places(second)


def test_subgraphs_filters_and_private_fields(server):
    thread = new_thread(server.client)
    command(server, thread, "run.start", assistant_id="private", input={"note": ""})

    def heard(*channels, **options):
        with listening(server, thread, ["lifecycle", *channels], **options) as next_run:
            return next_run()

    everything = heard(*CHANNELS)
    assert SECRET not in str(everything)
    assert kinds(heard()) == ["running", "started", "interrupted", "interrupted"]
    assert [each["node"] for each in of(heard("updates"), "updates")] == ["hide", "scribble"]
    assert [each["node"] for each in of(heard("updates", depth=0), "updates")] == ["hide"]
    assert heard("updates", namespaces=[[], ["inner"]], depth=0) == heard("updates")
    assert command(server, thread, "state.get", keys=["verdict", "token"])["result"]["values"] == {
        "verdict": "fine"
    }
    assert [
        each["step"] for each in command(server, thread, "state.listCheckpoints")["result"]["checkpoints"]
    ] == [1, 0, -1]
    command(server, thread, "run.start", assistant_id="private", input="no input, so an answer")
    assert of(heard("values"), "values")[-1]["note"] == "no input, so an answer"


def test_runs_that_were_started_in_other_ways_or_that_fail(server, gate):
    thread, client = new_thread(server.client), server.client
    with listening(server, thread, ["values", "lifecycle"]) as next_run:
        client.runs.create(thread, "steps", input={"log": ["late"]}, after_seconds=3600)
        client.runs.wait(thread, "steps", input={"log": []})
        assert of(next_run(), "values") == [{"log": ["first", "second", "third"]}]
        client.runs.create(thread, "failing", input={"log": []})
        assert of(next_run(), "lifecycle")[-1]["error"] == "no such campaign"
        run = client.runs.create(thread, "steps", input={"log": []}, config=gate.config)
        gate.reached()
        client.runs.cancel(thread, run["run_id"], wait=True)
        assert kinds(next_run())[-1] == "interrupted"
    client.threads.delete(thread)


def test_mistakes_are_protocol_errors(server):
    assert command(server, "mistaken", "state.gte")["error"] == "unknown_command"
    reply = command(server, "mistaken", "run.start", assistant_id="steps", input="text")
    assert (reply["error"], "must be an object" in reply["message"]) == ("invalid_argument", True)


def with_the_python_client(server, graph, talk):
    async def main():
        async with (
            asyncio.timeout(30),
            get_client(url=server.url, api_key=None) as client,
            client.threads.stream(assistant_id=graph) as thread,
        ):
            return await talk(thread)

    return asyncio.run(main())


async def replies_in(thread):
    # The client fills a message only while its loop over the messages goes on.
    messages = [message async for message in thread.messages]
    return [str(await message.text) for message in messages]


def test_the_python_client_answers_a_pause(server):
    async def talk(thread):
        await thread.run.start(input=say("budget"))
        await replies_in(thread)
        while not thread.interrupts:
            await asyncio.sleep(0.01)
        await thread.run.respond({"decisions": [{"type": "approve"}]})
        return await replies_in(thread)

    assert with_the_python_client(server, "agent", talk) == ["Result: Spring sale now spends 450 a day."]


def test_the_python_client_tells_apart_the_replies_of_parallel_nodes(server):
    async def talk(thread):
        await thread.run.start(input={"log": []})
        return await replies_in(thread), await thread.output

    texts, output = with_the_python_client(server, "duet", talk)
    assert sorted(texts) == sorted(output["log"]) == ["high and quick", "low and slow"]


def test_replies_of_one_node_that_arrive_together_are_told_in_turn():
    told = []
    recorder = Recorder(
        lambda namespace, mode, params: told.append((params["data"]["run_id"], params["data"]["event"]))
    )
    arrivals = [
        (reply, event)
        for event in ("message-start", "content-block-delta", "message-finish")
        for reply in "ba"
    ]
    for reply, event in arrivals:
        recorder(
            protocol_event("messages", (), ({"event": event}, {"run_id": reply, "langgraph_node": "write"}))
        )
    assert told == sorted(arrivals, key=lambda arrival: arrival[0], reverse=True)


def test_a_threads_stream_in_the_older_modes(client):
    thread = new_thread(client)
    runs = [
        client.runs.create(thread, "steps", input={"log": []}, stream_mode="updates")["run_id"]
        for _ in range(2)
    ]

    def heard(**options):
        parts = []
        for part in client.threads.join_stream(thread, **options):
            parts.append(part)
            if part.data == {"status": "run_done", "run_id": runs[1]}:
                break
        return parts

    whole = [part for part in heard(last_event_id="-") if part.event]
    assert [part.event for part in whole] == ["metadata", "updates", "updates", "updates", "metadata"] * 2
    assert [part for part in heard(last_event_id=whole[2].id) if part.event] == whole[3:]
    states = heard(last_event_id="-", stream_mode=["lifecycle", "state_update"])
    assert [len(part.data["values"]["log"]) for part in states if part.event == "state_update"] == [3, 6]
