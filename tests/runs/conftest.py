"""Two replicas in this process, on each kind of deployment."""

import asyncio
import threading
import uuid
from contextlib import ExitStack, closing, contextmanager

import pytest

from tests.runs.deployments import GRAPHS, Receiver, replica
from tests.server.harness import Gate
from tests.services import running_pgbouncer


def new_database(server):
    import psycopg

    name = f"runs_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"create database {name}")
    return name


@contextmanager
def worker(address, db, task_queue):
    from plait.server.graphs import Graphs
    from plait.temporal.connection import connect
    from plait.temporal.worker import work

    loop, stop = asyncio.new_event_loop(), asyncio.Event()

    async def main():
        with closing(Graphs(GRAPHS, db)) as graphs:
            await work(graphs, await connect(address), stop, task_queue=task_queue, concurrency=20, grace=0)

    thread = threading.Thread(target=loop.run_until_complete, args=(main(),), daemon=True)
    thread.start()
    yield
    loop.call_soon_threadsafe(stop.set)
    thread.join(30)


@pytest.fixture(scope="module", params=["sqlite", "postgres", "pgbouncer", "temporal"])
def replicas(request, tmp_path_factory):
    with ExitStack() as stack:
        db, options = tmp_path_factory.mktemp("runs") / "plait.db", {}
        if request.param != "sqlite":
            server = request.getfixturevalue("postgres_server")
            name = new_database(server)
            if request.param == "pgbouncer":
                server = stack.enter_context(running_pgbouncer(server, pool_size=5))
            db = f"{server}/{name}"
        if request.param == "temporal":
            options = {"temporal": request.getfixturevalue("temporal").address, "task_queue": name}
            stack.enter_context(worker(options["temporal"], db, name))
        yield [stack.enter_context(replica(db, **options)) for _ in range(2)]


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path / "gate")
    yield gate
    gate.open()


@pytest.fixture
def receiver():
    with closing(Receiver()) as receiver:
        yield receiver
