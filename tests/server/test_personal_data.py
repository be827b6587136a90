"""What `PIIMiddleware` hides is nowhere in a server's database, and in none of its streams."""

import pytest

from plait import create_agent
from plait.middleware import PIIMiddleware
from plait.reducers import input_message_id
from plait.testing import ScriptedModel

ADDRESS = "ann.private@example.com"
TEXT = f"Write to {ADDRESS}"


@pytest.fixture
def served(serve, tmp_path):
    def served(**options):
        model = ScriptedModel(["Noted."], repeat=True)
        return serve({"agent": create_agent(model, middleware=[PIIMiddleware("email", **options)])})

    yield served
    files = list(tmp_path.glob("plait.db*"))
    assert files and not any(ADDRESS.encode() in file.read_bytes() for file in files if file.is_file())


@pytest.mark.parametrize(
    "given",
    [
        {"input": {"messages": TEXT}},
        {"input": {"messages": [{"role": "user", "content": [{"type": "text", "text": TEXT}]}]}},
        {"input": {"messages": {"__overwrite__": [["user", TEXT]]}}},
        {"command": {"update": {"messages": [TEXT]}, "goto": "model"}},
        {"command": {"update": [["messages", [TEXT]]], "goto": "model"}},
    ],
)
def test_a_run_is_stored_and_streamed_clean(served, given):
    body = {"assistant_id": "agent", "stream_mode": ["values", "events", "debug"], **given}
    streamed = served().post("/runs/stream", json=body).text
    assert "Write to [REDACTED_EMAIL]" in streamed and "Noted." in streamed and ADDRESS not in streamed


def test_a_cleaned_message_keeps_its_other_parts_and_gets_the_usual_id(served):
    first = {"role": "user", "content": TEXT, "id": "mine", "name": "ann", "mood": "calm"}
    reply = served().post("/runs/wait", json={"assistant_id": "agent", "input": {"messages": [first, TEXT]}})
    first, second, _ = reply.json()["messages"]
    assert (first["id"], first["name"], first["additional_kwargs"]) == ("mine", "ann", {"mood": "calm"})
    run_id = reply.headers["Content-Location"].rpartition("/")[2]
    assert second["id"] == input_message_id(run_id, "messages", 1)


def test_blocked_input_and_what_is_no_message_are_refused_before_they_are_stored(served):
    http = served(strategy="block")
    for message, why in (TEXT, "email, which is blocked"), ({"text": TEXT}, "not a message"):
        reply = http.post("/runs", json={"assistant_id": "agent", "input": {"messages": [message]}})
        assert reply.status_code == 422 and why in reply.text and ADDRESS not in reply.text


def test_a_cron_keeps_its_input_clean(served):
    http, clean = served(), {"messages": [{"type": "human", "content": "Write to [REDACTED_EMAIL]"}]}
    body = {"assistant_id": "agent", "schedule": "@yearly", "input": {"messages": TEXT}}
    cron = http.post("/runs/crons", json=body).json()
    changed = http.patch(f"/runs/crons/{cron['cron_id']}", json={"input": {"messages": [TEXT]}}).json()
    assert cron["payload"]["input"] == changed["payload"]["input"] == clean
