import uuid

import psycopg
import pytest

from tests.temporal.cluster import HERE, running
from tests.temporal.graphs import Trail


@pytest.fixture(scope="session")
def shared(temporal, postgres_server, tmp_path_factory):
    """Two workers with every graph, for tests that do them no harm."""
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute("create database shared_fleet")
    with running(temporal, f"{postgres_server}/shared_fleet", tmp_path_factory.mktemp("fleet")) as processes:
        processes.workers(2, "--config", str(HERE / "langgraph.json"))
        yield processes


@pytest.fixture
def own(temporal, postgres_url, tmp_path):
    """A database and a task queue with no processes yet."""
    with running(temporal, postgres_url, tmp_path) as processes:
        yield processes


@pytest.fixture
def on_fleet(shared):
    from tests.temporal import agent, graphs

    return lambda name: shared.fleet.graph(name, getattr(agent if name == "agent" else graphs, name))


@pytest.fixture
def config(tmp_path):
    """For a new thread, whose nodes leave their trail in `tmp_path`."""
    return {"configurable": {"thread_id": str(uuid.uuid4()), "folder": str(tmp_path)}}


@pytest.fixture
def trail(config):
    return Trail(config)


@pytest.fixture
def new_thread(tmp_path):
    """Makes the config and the trail of one of several threads."""

    def make(name):
        (tmp_path / name).mkdir()
        config = {"configurable": {"thread_id": f"{name}-{uuid.uuid4()}", "folder": str(tmp_path / name)}}
        return config, Trail(config)

    return make
