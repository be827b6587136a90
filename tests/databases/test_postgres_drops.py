"""Connections that drop, and servers that go away."""

import asyncio
import threading

import psycopg
import pytest

from plait.checkpoint import PostgresSaver
from plait.databases.postgres import database, sessions
from plait.errors import StorageError
from plait.store import PostgresStore
from tests.checkpoint.graphs import chain, on, says
from tests.databases.sources import KINDS, OTHERS, source

T = on("t")


@pytest.fixture
def drop(admin):
    return lambda: admin.execute(f"select pg_terminate_backend(pid, 10000) {OTHERS}")


@pytest.mark.parametrize("kind", KINDS)
def test_a_drop_costs_nothing_during_a_node_or_between_uses(kind, url, drop):
    calls = []

    def paid_for(state):
        calls.append(drop())
        return {"log": ["b"]}

    async def main():
        async with source(kind, url) as conn, PostgresSaver(conn) as saver, PostgresStore(conn) as store:
            await store.aput(("n",), "k", {"n": 1})
            await chain(saver, a=says("a"), b=paid_for).ainvoke({}, T)
            drop()
            await store.aput(("n",), "k", {"n": 2})
            assert (await store.aget(("n",), "k")).value == {"n": 2}
            assert await chain(saver, a=says("c")).ainvoke({}, T) == {"log": ["a", "b", "c"]}

    asyncio.run(main())
    assert len(calls) == 1


@pytest.fixture
def outage(admin, drop, postgres_server):
    """`outage(True)` drops the database's connections and refuses new ones, until `outage(False)`."""
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as outside:

        def switch(away):
            outside.execute(f"alter database shared allow_connections {not away}")
            if away:
                drop()

        yield switch
        switch(False)


def test_a_result_waits_for_a_server_that_is_away(postgres, outage):
    def node(state):
        outage(True)
        threading.Timer(0.5, outage, (False,)).start()
        return {"log": ["paid for"]}

    with PostgresSaver(postgres) as saver:
        assert chain(saver, a=node).invoke({}, T) == {"log": ["paid for"]}


def test_but_not_for_ever(postgres, outage, monkeypatch):
    monkeypatch.setattr(database, "OUTAGE_SECONDS", 0.3)
    with PostgresSaver(postgres) as saver:
        with pytest.raises(StorageError, match=r"PostgreSQL database 'shared'.*the connection failed"):
            chain(saver, a=says("a"), b=lambda state: outage(True)).invoke({}, T)
        outage(False)
        monkeypatch.undo()
        assert chain(saver, a=says("a"), b=says("b")).invoke(None, T)["log"] == ["a", "b"]


@pytest.mark.parametrize("committed", [True, False])
def test_a_drop_during_each_commit_stores_each_step_once(postgres, monkeypatch, committed):
    commit, fails = sessions.Session.commit, [False]

    def every_other_one_drops(session):
        if session.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
            return
        fails[0] = not fails[0]
        if committed or not fails[0]:
            commit(session)
        if fails[0]:
            fails[0] = not committed  # the next attempt finds its rows there, and commits nothing
            session.execute("select pg_terminate_backend(pg_backend_pid())")

    with PostgresSaver(postgres) as saver:
        saver.setup()
        graph = chain(saver, a=says("a"), b=says("b"))
        with monkeypatch.context() as patch:
            patch.setattr(sessions.Session, "commit", every_other_one_drops)
            assert graph.invoke({}, T, durability="sync") == {"log": ["a", "b"]}
        assert [state.values.get("log") for state in graph.get_state_history(T)][:2] == [["a", "b"], ["a"]]


def test_a_connection_is_replaced_with_its_path_unless_that_changes(postgres, admin, drop):
    admin.execute("create schema acme; create schema globex")
    with psycopg.connect(postgres, autocommit=True) as connection, PostgresStore(connection) as store:
        connection.execute("set search_path to acme")
        store.put(("n",), "k", {"n": 1})
        drop()
        assert store.get(("n",), "k").value == {"n": 1}
    with psycopg.connect(postgres, autocommit=True) as connection, PostgresSaver(connection) as saver:
        for tenant in "acme", "globex":
            connection.execute(f"set search_path to {tenant}")
            saver.get(T)
        drop()
        with pytest.raises(StorageError, match="search_path and role are not known"):
            saver.get(T)
