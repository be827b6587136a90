"""Records the fixtures of a new format: python -m tests.temporal.record NUMBER. Never replace old ones."""

import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from temporalio.client import WorkflowHistory

from plait import Command
from plait.drivers import block_on
from tests.temporal import graphs
from tests.temporal.cluster import HERE, Temporal, running, until, workflow_of


def without_identities(message):
    """Workers and clients name themselves after their machine, and stack traces hold its paths."""
    for field, value in message.ListFields():
        if field.name in ("identity", "worker_instance_key") or (field.name == "name" and "@" in str(value)):
            setattr(message, field.name, "worker")
        elif field.name == "stack_trace":
            message.ClearField(field.name)
        elif hasattr(value, "ListFields"):
            without_identities(value)
    return message


def record(number, temporal):
    config = {"configurable": {"thread_id": "recorded", "folder": os.getcwd()}}
    trail = graphs.Trail(config)
    with running(temporal, Path("fleet.db").resolve(), Path.cwd()) as own:
        own.workers(1, "--config", str(HERE / "langgraph.json"))
        hanging = own.fleet.graph("hanging", graphs.hanging).submit({}, config)
        own.fleet.graph("nested", graphs.nested).submit({}, config)
        own.fleet.graph("flaky", graphs.flaky).submit({"n": 2}, config)
        last = own.fleet.graph("inner_rounds", graphs.inner_rounds).submit({"n": 8}, config)
        first_run = block_on(workflow_of(own.fleet, config).describe()).run_id
        until(lambda: trail.visits("hangs"))
        own.fleet.cancel(hanging)
        own.fleet.join(last)
        workflow = own.fleet._workflows.client.get_workflow_handle(
            workflow_of(own.fleet, config).id, run_id=first_run
        )
        events = list(map(without_identities, block_on(workflow.fetch_history()).events))
        (HERE / f"history-{number}.json").write_text(WorkflowHistory("recorded", events).to_json() + "\n")


def stop_half_way(number):
    """Leaves a job that has given one of two answers and has its lanes still to run."""
    from tests.temporal.by_hand import ByHand

    with closing(ByHand("half-way.db")) as fleet:
        fleet.add("asked", "pauses", {"log": ["in"]})
        fleet.finish("asked")
        asked = {item.value: item.id for item in fleet.outcome("asked").value()["__interrupt__"]}
        fleet.add(
            "half-way", "pauses", Command(resume={asked["x"]: "yes"}, update={"log": ["edit"]}), "stream"
        )
        assert fleet.attempt("half-way") == [0, 1]
        fleet.attempt("half-way", 1)
    with closing(sqlite3.connect("half-way.db")) as connection:
        connection.execute("pragma page_size = 512")
        connection.execute("vacuum into 'small.db'")
    shutil.copy("small.db", HERE / f"format-{number}.sqlite")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        server = Temporal(Path(folder), "limit.historyCount.suggestContinueAsNew=200")
        try:
            record(sys.argv[1], server)
        finally:
            server.kill()
        stop_half_way(sys.argv[1])
