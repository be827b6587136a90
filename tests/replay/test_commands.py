import json
from pathlib import Path

import pytest
from langgraph_sdk.runtime import ServerRuntime
from pydantic import BaseModel

from plait import START, Command, StateGraph
from plait.checkpoint import open_saver
from plait.checkpoint.log import LATEST
from plait.testing import replay, tool_call
from tests.replay import shop

SHOP = "tests.replay.shop"


@pytest.fixture
def sqlite(tmp_path):
    return str(tmp_path / "threads.db")


@pytest.fixture(params=["sqlite", "postgres"])
def db(request):
    return request.getfixturevalue(request.param)


def on(thread, **more):
    return {"configurable": {"thread_id": thread, **more}}


def rows(db):
    with open_saver(db) as saver:
        return saver.database.tables(), [
            (row, saver.read_progress(thread, namespace, row.seq))
            for thread in saver.thread_ids()
            for namespace in saver.namespaces(thread)
            for row in saver.read_records(thread, namespace, LATEST, 1000)
        ]


def test_replaying_a_database_changes_nothing(db, plait):
    with open_saver(db) as saver:
        for thread, score in [("low", 1), ("high", 9), ("pruned", 1)]:
            shop.triage(saver).invoke({"score": score}, on(thread))
        saver.prune(["pruned"])
    before = rows(db)

    one = plait("replay", "high", "--db", db, "--graph", f"{SHOP}:tickets")
    assert (one.code, one.out) == (0, "high: same (2 steps)\n")
    every = plait("replay", "--all", "--db", db, "--graph", f"{SHOP}:tickets", "--live", "grade")
    assert (every.code, every.out.splitlines()[-1]) == (3, "3 threads: 2 same, 1 incomplete.")
    changed = plait("replay", "--all", "--db", db, "--graph", f"{SHOP}:lenient", "--json")
    verdicts = {each["thread_id"]: each["verdict"] for each in changed.json["threads"]}
    assert (changed.code, verdicts) == (1, {"high": "differs", "low": "same", "pruned": "incomplete"})
    assert plait("threads", "check", "--db", db, "--graph", f"{SHOP}:tickets").code == 0
    assert rows(db) == before


def test_export_and_replay_the_file(db, plait):
    with open_saver(db) as saver:
        shop.write_threads(saver)
    wrote = plait("threads", "export", "batched", "cases/refund.json", "--db", db)
    assert wrote.out == "Wrote thread 'batched' to cases/refund.json, without the private reviewed_edits.\n"
    assert plait("threads", "export", "batched", "--db", db).out == Path("cases/refund.json").read_text()
    for graph in shop.support, f"{SHOP}:support", f"{shop.__file__}:support":
        assert replay("cases/refund.json", graph).verdict == "same"
    assert plait("replay", "cases/refund.json", "--graph", f"{SHOP}:unreviewed").code == 1

    def fields(*flags):
        steps = json.loads(plait("threads", "export", "batched", "--db", db, *flags).out)["steps"]
        return {name for step in steps for name in step.get("changes", ())}

    assert fields("--include-private") - fields() == {"reviewed_edits"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["replay", "--graph", f"{SHOP}:tickets"], "Either name the threads"),
        (["replay", "batchd", "--graph", f"{SHOP}:tickets"], "'batched'"),
        (["replay", "batched"], "--graph agent.py:graph"),
        (["replay", "batched", "--graph", f"{SHOP}:T"], "not a graph"),
        (
            ["replay", "batched", "--graph", f"{SHOP}:tickets", "--context", "{a"],
            "--context is not valid JSON",
        ),
        (
            ["replay", "batched", "--graph", f"{SHOP}:tickets", "--graph", f"{SHOP}:support"],
            "just one --graph",
        ),
        (["threads", "export", "batched", "threads.db"], "is not an exported thread"),
    ],
)
def test_mistakes_are_explained(arguments, words, sqlite, plait):
    with open_saver(sqlite) as saver:
        shop.write_threads(saver)
    before = rows(sqlite)
    assert words in plait(*arguments, "--db", sqlite).code
    assert rows(sqlite) == before


def test_a_damaged_thread_hides_no_other(sqlite, plait):
    with open_saver(sqlite) as saver:
        for thread in ("bad", "good\x1b[2J"):
            shop.triage(saver).invoke({"score": 9}, on(thread))
        with saver.database.transaction() as transaction:
            transaction.execute("update plait_checkpoints set body = x'00' where thread = 'bad' and seq = 2")
    replayed = plait("replay", "--all", "--db", sqlite, "--graph", f"{SHOP}:lenient")
    assert replayed.out.splitlines()[-1] == "2 threads: 1 different, 1 incomplete."
    assert ("is damaged" in replayed.out, "\x1b" in replayed.out) == (True, False)
    assert "bad  (damaged)" in plait("threads", "check", "--db", sqlite, "--graph", f"{SHOP}:tickets").out


def test_threads_that_a_server_wrote_go_to_their_graphs(db, plait):
    from starlette.testclient import TestClient

    from plait.server import create_app

    support = shop.reviewed(script=[tool_call("refund", order="A1", amount=9), "Done."])
    with TestClient(create_app({"help": support, "tickets": shop.tickets}, db), "http://localhost") as client:

        def run(graph, *bodies):
            thread = client.post("/threads", json={}).json()["thread_id"]
            for body in bodies:
                client.post(
                    f"/threads/{thread}/runs/wait", json={"assistant_id": graph, **body}
                ).raise_for_status()

        run(
            "help",
            {"input": {"messages": "Refund"}},
            {"command": {"resume": {"decisions": [{"type": "approve"}]}}},
        )
        run("tickets", {"input": {"score": 9}})
    graphs = {"help": f"{SHOP}:support", "tickets": f"{SHOP}:tickets"}
    Path("langgraph.json").write_text(json.dumps({"graphs": graphs}))
    assert plait("replay", "--all", "--db", db).out == "2 threads: 2 same.\n"
    for target in ("tickets=" + graphs["tickets"], graphs["tickets"]):
        only = plait("replay", "--all", "--db", db, "--graph", target)
        assert (only.code, only.out) == (0, "1 thread: 1 same. Left out 1 thread of help.\n")
    assert plait("threads", "check", "--db", db, "--graph", f"tickets={SHOP}:renamed").code == 1


class Rules(BaseModel):
    threshold: int = 5


def from_runtime(server: ServerRuntime[Rules]):
    return shop.triage(threshold=server.execution_runtime.context.threshold)


def from_settings(settings):
    return shop.triage(threshold=settings["configurable"]["threshold"])


def test_a_factory_is_given_what_the_server_would_give_it(sqlite, plait):
    with open_saver(sqlite) as saver:
        for threshold in (5, 50):
            shop.triage(saver, threshold=threshold).invoke({"score": 9}, on(threshold, threshold=threshold))

    def verdict(factory, *arguments):
        return plait("replay", *arguments, "--db", sqlite, "--graph", f"{__name__}:{factory}").out

    assert verdict("from_runtime", "5").startswith("5: same")
    assert verdict("from_runtime", "50").startswith("50: differs")
    assert verdict("from_runtime", "50", "--context", '{"threshold": 50}').startswith("50: same")
    assert verdict("from_settings", "--all") == "2 threads: 2 same.\n"


class Strict(BaseModel):
    score: int
    owner: str


def nested(inner, saver=None):
    return (
        StateGraph(shop.Ticket).add_node("inner", inner).add_edge(START, "inner").compile(checkpointer=saver)
    )


strict, outer, outer_renamed = shop.triage(state=Strict), nested(shop.tickets), nested(shop.renamed)
outer_keeping = nested(shop.tickets.copy({"checkpointer": True}))
without_refunds = shop.agent((), shop.approval(), tools=[shop.stock])


def test_check_names_the_threads_that_could_not_go_on(db, plait):
    def problems(graph):
        result = plait("threads", "check", "--db", db, "--graph", graph.replace("HERE", __name__), "--json")
        found = {
            each["thread_id"]: " ".join(each["problems"])
            for each in result.json["threads"]
            if each["problems"]
        }
        assert result.code == bool(found)
        return found

    with open_saver(db) as saver:
        shop.triage(saver).invoke({"score": 1}, on("finished"))
        shop.triage(saver).invoke({"score": 9, "log": []}, on("t"))
        assert problems(f"{SHOP}:tickets") == {}
        assert list(problems(f"{SHOP}:renamed")) == ["t"]
        assert "about to run 'review'" in problems(f"{SHOP}:renamed")["t"]
        assert "owner" in problems("HERE:strict")["t"]
        shop.triage(saver).invoke(Command(resume="ok"), on("t"))

        nested(shop.tickets, saver).invoke({"score": 9}, on("n"))
        assert problems("HERE:outer") == {}
        assert problems("HERE:outer_renamed")["n"].startswith("In inner: ")
        assert "would start again" in problems("HERE:outer_keeping")["n"]
        saver.delete_thread("n")

        shop.say(shop.reviewed(script=[tool_call("refund", order="A", amount=1)], saver=saver), "Refund")
        assert problems(f"{SHOP}:support") == {}
        assert "after_model" in problems(f"{SHOP}:unreviewed")["t"]
        assert "the tool 'refund'" in problems("HERE:without_refunds")["t"]
