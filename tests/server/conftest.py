import subprocess
from contextlib import ExitStack

import msgspec
import pytest
from starlette.testclient import TestClient

from plait.server import Limits
from plait.server.app import Server
from plait.server.graphs import Graphs
from plait.server.settings import Settings
from tests.runs.conftest import new_database
from tests.server.harness import CLUB, KEYS, PLAIT, Gate, Process


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    process = Process(tmp_path_factory.mktemp("server") / "plait.db")
    yield process.ready()
    process.kill()


@pytest.fixture(scope="session")
def keyed(tmp_path_factory):
    """A server with two API keys and tight limits."""
    process = Process(
        tmp_path_factory.mktemp("keyed") / "plait.db",
        *("--max-runs", "3", "--max-body-mb", "1"),
        *("--allow-host", "agents.test", "--allow-origin", "https://app.test"),
        env={"PLAIT_API_KEYS": ",".join(f"{name}:{secret}" for name, secret in KEYS.items())},
    )
    yield process.ready()
    process.kill()


@pytest.fixture
def client(server):
    return server.client


@pytest.fixture
def start():
    """Starts servers, and kills those that are left. Call `.ready()` on each."""
    processes = []

    def start(*arguments, **options):
        processes.append(Process(*arguments, **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path / "gate")
    yield gate
    gate.open()


@pytest.fixture(scope="session")
def club(tmp_path_factory):
    """A whole project from its langgraph.json, with `auth` and an app of its own."""
    process = Process(tmp_path_factory.mktemp("club") / "plait.db", "--config", str(CLUB), graphs=[])
    yield process.ready()
    process.kill()


@pytest.fixture
def serve(tmp_path):
    """Serves graphs in this process, and returns an HTTP client."""
    with ExitStack() as stack:

        def serve(graphs, *, auth=None, api_keys=None, limits=None, cached=None, **settings):
            if cached:
                settings["auth"] = {"path": "unused", "cache": {"cache_keys": cached}}
            server = Server(
                Graphs(graphs, tmp_path / "plait.db", auth=auth),
                api_keys=api_keys or {},
                allowed_hosts=(),
                allowed_origins=(),
                limits=limits or Limits(),
                settings=msgspec.convert(settings, Settings),
            )
            return stack.enter_context(TestClient(server, base_url="http://localhost"))

        yield serve


@pytest.fixture(scope="session")
def club_fleet(temporal, postgres_server):
    """The same project on two replicas with PostgreSQL, whose runs go to a Temporal worker."""
    db = f"{postgres_server}/{new_database(postgres_server)}"
    options = ("--config", str(CLUB), "--temporal", temporal.address, "--task-queue", "club")
    with ExitStack() as stack:
        worker = subprocess.Popen([*PLAIT, "worker", "--db", db, *options])
        stack.callback(worker.wait)
        stack.callback(worker.kill)
        replicas = [Process(db, *options, graphs=[]) for _ in range(2)]
        for replica in replicas:
            stack.callback(replica.kill)
        yield [replica.ready() for replica in replicas]
