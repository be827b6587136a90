"""Records the fixtures of a new format: python -m tests.runs.record NUMBER. Never replace old ones.

Each is what `kill -9` leaves of a server, without Temporal and with it. Only commands and HTTP are used,
so the `plait` on the path may be that of any release.
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from tests.server.harness import HERE as SERVED
from tests.server.harness import PLAIT, Gate, Process, eventually
from tests.temporal.cluster import Temporal

HERE = Path(__file__).parent
GRAPHS = [f"{SERVED / 'served.py'}:{name}" for name in ("steps", "questions", "failing")]
LARGE = "0123456789" * 500


def set_scene(client, number, on_workers):
    """Returns the gate of a run that may end after its server has."""
    gate, last_gate, modes = Gate(Path("gate")), Gate(Path("last gate")), ["updates", "values"]

    def start(thread, graph, **options):
        client.threads.create(thread_id=thread, metadata={"team": "search"}, if_exists="do_nothing")
        return thread, client.runs.create(thread, graph, stream_mode=modes, **options)["run_id"]

    client.runs.join(*start("done", "steps", input={"log": [LARGE]}))
    if number == 1 and not on_workers:  # the others store a traceback, with this machine's paths
        client.http.get("/threads/{}/runs/{}/join".format(*start("failed", "failing", input={"log": []})))
    for thread in ("paused", "answering"):
        client.runs.join(*start(thread, "questions", input={"log": []}))
    start(
        "answering", "questions", command={"resume": "red", "update": {"log": ["note"]}}, config=gate.config
    )
    start("half done", "steps", input={"log": ["a"]}, config=gate.config)
    client.runs.cancel(*start("half done", "steps", input={"log": ["cancelled"]}))
    for word in "bc":
        start("half done", "steps", input={"log": [word]})
    start("nearly done", "steps", input={"log": ["a"]}, config=last_gate.config)
    if number >= 2:
        assistant = client.assistants.create(
            "steps", name="Ours", assistant_id="7" * 8 + "-7777" * 3 + "-" + "7" * 12
        )
        start(
            "later",
            assistant["assistant_id"],
            input={"log": []},
            after_seconds=10**9,
            webhook="http://localhost:9/",
        )
        client.crons.create("steps", schedule="0 9 29 2 *", timezone="Europe/Paris", input={"log": ["cron"]})
    gate.reached(2)
    last_gate.reached()
    return last_gate


def record(number, name, *options):
    with ExitStack() as stack:
        if options:
            worker = subprocess.Popen([*PLAIT, "worker", *GRAPHS, "--db", "plait.db", *options])
            stack.callback(lambda: (worker.kill(), worker.wait()))
        webhooks = ("--allow-webhook", "localhost") if number >= 2 else ()
        with ExitStack() as serving:
            server = Process("plait.db", *options, *webhooks, graphs=GRAPHS)
            serving.callback(server.kill)
            last_gate = set_scene(server.ready().client, number, bool(options))
        if options:
            last_gate.open()
            with closing(sqlite3.connect("plait.db")) as connection:
                steps = "select count(*) from plait_checkpoints where thread = 'nearly done'"
                eventually(lambda: connection.execute(steps).fetchone() == (5,))
    with closing(sqlite3.connect("plait.db")) as connection:
        connection.execute("pragma page_size = 512")
        connection.execute("vacuum into ?", (str(HERE / name),))


if __name__ == "__main__":
    number = int(sys.argv[1])
    with tempfile.TemporaryDirectory() as alone, tempfile.TemporaryDirectory() as fleet:
        os.chdir(alone)
        record(number, f"server-{number}.sqlite")
        os.chdir(fleet)
        temporal = Temporal(Path(fleet))
        try:
            record(number, f"fleet-{number}.sqlite", "--temporal", temporal.address)
        finally:
            temporal.kill()
