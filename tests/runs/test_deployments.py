"""What runs can do, across two replicas, on SQLite, PostgreSQL, PgBouncer and Temporal."""

import json

import pytest

from plait.runs.rows import timestamp
from tests.runs.deployments import ALL_STEPS
from tests.server.harness import eventually, say
from tests.server.served import SECRET

pytestmark = pytest.mark.xdist_group("runs")

START = {"log": ["a"]}


def make_due(http, table, column, key, value):
    with http.database.transaction() as transaction:
        transaction.execute(f"update {table} set {column} = ? where {key} = ?", (timestamp(-1), value))


def test_a_rollback_takes_back_the_run_before_the_next_begins(replicas, gate):
    one, two = replicas
    thread = one.thread()
    one.wait(thread, input=START)
    before = one.history(thread)
    doomed = one.start(thread, input={"log": ["doomed"]}, config=gate.config)
    queued = one.start(thread, input={"log": ["queued"]})
    gate.reached()
    result = two.wait(thread, input={"log": ["b"]}, multitask_strategy="rollback")
    assert result == {"log": ["a", *ALL_STEPS, "b", *ALL_STEPS]}
    assert [one.get(run).status_code for run in (doomed, queued)] == [404, 404]
    history = one.history(thread)
    assert history[-len(before) :] == before and "doomed" not in json.dumps(history)


def test_a_rollback_of_an_answer_leaves_the_question_open(replicas, gate):
    one, two = replicas
    thread = one.thread()
    one.wait(thread, "questions", input=START)
    before = one.ok("GET", f"/threads/{thread}/state")
    run = one.start(
        thread, "questions", command={"resume": "red", "update": {"log": ["u"]}}, config=gate.config
    )
    gate.reached()
    two.ok("POST", f"{run}/cancel?action=rollback&wait=1")
    assert one.ok("GET", f"/threads/{thread}/state") == before
    assert one.status(f"/threads/{thread}") == "interrupted"
    assert one.wait(thread, "questions", command={"resume": "blue"})["__interrupt__"][0]["value"] == "Size?"


def test_a_delayed_run_waits_for_its_time_and_holds_up_no_other(replicas):
    one, two = replicas
    thread = one.thread()
    later = one.start(thread, input={"log": ["later"]}, after_seconds=3600)
    assert two.wait(thread, input=START) == {"log": ["a", *ALL_STEPS]}
    assert two.status(later) == "pending"
    make_due(one, "plait_runs", "due_at", "run_id", later.rpartition("/")[2])
    assert two.ok("GET", f"{later}/join") == {"log": ["a", *ALL_STEPS, "later", *ALL_STEPS]}

    # This is how a client puts work off until its user has stopped typing.
    put_off = one.start(thread, input=START, after_seconds=3600)
    last = two.start(thread, input={"log": ["last"]}, after_seconds=0.05, multitask_strategy="interrupt")
    assert one.status(put_off) == "interrupted"
    assert one.ok("GET", f"{last}/join")["log"][8:] == ["last", *ALL_STEPS]


def test_a_batch_starts_all_or_none_and_a_bulk_cancel_stops_those_it_names(replicas, gate):
    one, two = replicas
    thread, run = one.thread(), {"assistant_id": "steps", "input": START, "config": gate.config}
    on_thread = {**run, "thread_id": thread}
    refused = one.post("/runs/batch", json=[on_thread, {**on_thread, "multitask_strategy": "reject"}])
    assert (refused.status_code, one.ok("GET", f"/threads/{thread}/runs")) == (409, [])
    assert "index 1" in one.post("/runs/batch", json=[on_thread, {"assistant_id": "stesp"}]).text

    made = one.ok("POST", "/runs/batch", [run, run, on_thread, on_thread])
    paths = [f"/threads/{each['thread_id']}/runs/{each['run_id']}" for each in made]
    gate.reached(3)

    def after_cancel(**which):
        two.ok("POST", "/runs/cancel?wait=1", which)
        return [one.status(path) for path in paths]

    assert two.post("/runs/cancel", json={"run_ids": [made[0]["run_id"], "unknown"]}).status_code == 404
    assert after_cancel(status="pending") == ["running", "running", "running", "interrupted"]
    assert after_cancel(run_ids=[made[0]["run_id"]]) == ["interrupted", "running", "running", "interrupted"]
    assert after_cancel(thread_id=thread, status="all") == ["interrupted", "running", *["interrupted"] * 2]
    gate.open()
    assert two.ok("GET", f"{paths[1]}/join") == {"log": ["a", *ALL_STEPS]}


@pytest.mark.parametrize(
    ("mode", "asked", "query", "kept"),
    [
        ("messages-tuple", {}, "", []),
        ("messages-tuple", {}, "&keep_partial=true", ["Spend is "]),
        ("messages", {"keep_partial": True}, "", ["Spend is "]),
    ],
)
def test_a_cancelled_run_can_keep_the_reply_that_was_seen(replicas, mode, asked, query, kept):
    one, two = replicas
    thread = one.thread()
    run = one.start(thread, "hesitant", input=say("How is it?"), stream_mode=mode, **asked)
    eventually(lambda: b'is "' in two.stored(run))
    two.ok("POST", f"{run}/cancel?wait=1{query}")
    assert one.status(run) == "interrupted"
    messages = one.wait(thread, "hesitant", input=say("finish"), stream_mode=mode)["messages"]
    assert [each["content"] for each in messages] == ["How is it?", *kept, "finish", "Spend is flat."]
    assert all(each["id"].encode() in two.stored(run) for each in messages[1:-2])


def test_a_run_of_the_newer_protocol_can_keep_it_too(replicas):
    one, two = replicas
    thread, params = one.thread(), {"assistant_id": "hesitant", "input": say("How is it?")}
    started = one.ok(
        "POST", f"/threads/{thread}/commands", {"id": 1, "method": "run.start", "params": params}
    )
    run = f"/threads/{thread}/runs/{started['result']['run_id']}"
    eventually(lambda: b'is "' in two.stored(run))
    two.ok("POST", f"{run}/cancel?wait=1&keep_partial=true")
    assert one.ok("GET", f"/threads/{thread}")["values"]["messages"][-1]["content"] == "Spend is "


def test_the_events_mode_reports_models_and_nodes_but_no_private_field(replicas):
    one, two = replicas
    events = two.events(one.start(one.thread(), "agent", input=say("Hi"), stream_mode=["events", "updates"]))
    reported = [data for name, data in events if name == "events"]
    tokens = [
        each["data"]["chunk"]["content"] for each in reported if each["event"] == "on_chat_model_stream"
    ]
    assert "".join(tokens) == "Hello there, trader."
    assert [(each["event"], each["parent_ids"]) for each in (reported[0], reported[-1])] == [
        ("on_chain_start", []),
        ("on_chain_end", []),
    ]
    assert any("model" in data for name, data in events if name == "updates")
    for graph in ("passing_on", "private"):
        events += two.events(one.start(one.thread(), graph, input={"note": ""}, stream_mode="events"))
    assert '"name": "count"' in json.dumps(events) and '"name": "scribble"' in json.dumps(events)
    assert SECRET not in json.dumps(events)


def test_a_cron_fires_once_for_each_time_and_its_webhook_is_told(replicas, receiver):
    one, two = replicas
    thread = one.thread()
    body = {"assistant_id": "steps", "input": START, "schedule": "0 0 29 2 *", "webhook": receiver.url}
    cron = one.ok("POST", f"/threads/{thread}/runs/crons", {**body, "metadata": {"team": "search"}})
    for times in (1, 2):
        make_due(one, "plait_server_crons", "next_run_at", "cron_id", cron["cron_id"])
        eventually(lambda times=times: len(receiver.received) == times)
    assert two.ok("GET", f"/runs/crons/{cron['cron_id']}")["next_run_date"] == cron["next_run_date"]
    runs = two.ok("GET", f"/threads/{thread}/runs")
    assert [run["metadata"] for run in runs] == [{"team": "search", "cron_id": cron["cron_id"]}] * 2
    _, headers, told = receiver.received[1]
    assert (told["run_id"], headers["Webhook-Id"], told["status"]) == (*[runs[0]["run_id"]] * 2, "success")
    assert told["values"] == {"log": ["a", *ALL_STEPS] * 2}
    one.ok("DELETE", f"/threads/{thread}")
    assert two.ok("POST", "/runs/crons/count", {}) == 0


def test_a_webhook_hears_of_a_failure_and_of_a_cancel(replicas, receiver):
    one, two = replicas
    one.ok("POST", "/runs", {"assistant_id": "failing", "input": START, "webhook": receiver.url})
    two.ok("POST", one.start(one.thread(), input=START, after_seconds=3600, webhook=receiver.url) + "/cancel")
    eventually(lambda: len(receiver.received) == 2)
    assert {body["status"]: body["error"] for _, _, body in receiver.received} == {
        "error": {"error": "ValueError", "message": "no such campaign"},
        "interrupted": None,
    }


def test_a_run_is_stored_once(replicas):
    one, two = replicas
    thread = one.thread()
    run = one.start(thread, input=START, stream_mode="updates")
    assert [next(iter(data)) for name, data in two.events(run) if name == "updates"] == ALL_STEPS
    assert one.database.query("select request, input from plait_runs where thread_id = ?", (thread,)) == [
        (None, None)
    ]
    assert one.stored(run).count(b'{"second":') == 1
