"""Connections that drop, and servers that go away."""

import asyncio
import os
import signal
import threading
import time
from contextlib import suppress

import psycopg
import pytest

from plait import Command
from plait.checkpoint import PostgresSaver
from plait.databases.postgres import database, sessions
from plait.errors import StorageError
from plait.store import PostgresStore
from tests.checkpoint.graphs import asks, chain, on, says
from tests.databases.sources import KINDS, OTHERS, source
from tests.services import end_sessions, running_postgres

T = on("t")


@pytest.fixture
def drop(admin):
    return lambda: end_sessions(admin, OTHERS)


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


def test_steps_that_a_crash_has_lost_are_written_again():
    with running_postgres() as server:
        url, lost = f"{server}/postgres", []
        with psycopg.connect(url, autocommit=True) as admin:
            admin.execute("alter system set wal_writer_delay = '10s'")
            admin.execute("select pg_reload_conf()")

        def count_rows():
            while True:
                with suppress(psycopg.OperationalError), psycopg.connect(url) as connection:
                    return connection.execute("select count(*) from plait_checkpoints").fetchone()[0]
                time.sleep(0.05)

        def crashes(state):
            before = count_rows()
            with psycopg.connect(url) as witness, psycopg.connect(url) as victim:
                os.kill(victim.info.backend_pid, signal.SIGKILL)
                with pytest.raises(psycopg.OperationalError):
                    witness.execute("select pg_sleep(60)")
                victim.close()
            lost.append(before - count_rows())
            return {"log": ["paid for"]}

        with PostgresSaver(url) as saver:
            graph = chain(saver, a=says("a"), b=says("b"), c=crashes)
            for turn in range(1, 6):  # the server may have flushed its log just in time
                assert graph.invoke({}, T)["log"] == ["a", "b", "paid for"] * turn
                if lost[-1]:
                    break
        with PostgresSaver(url) as saver:
            assert lost[-1] and saver.get(T)["channel_values"]["log"] == ["a", "b", "paid for"] * turn


LOSERS = {
    "before a step": lambda saver, lose: chain(saver, a=says("a"), b=says("b"), c=lose, d=asks),
    "before a pause": lambda saver, lose: chain(
        saver, a=says("a"), b=says("b"), c=lambda s: lose(s) or asks(s)
    ),
    "in a subgraph": lambda saver, lose: chain(saver, a=says("a"), inner=chain(b=says("b"), c=lose, d=asks)),
}


@pytest.mark.parametrize("writes_lost", [1, 2])
@pytest.mark.parametrize("when", LOSERS)
def test_so_is_any_end_of_what_was_not_synced(postgres, admin, when, writes_lost):
    written = []

    class Noting(PostgresSaver):
        def write(self, thread, batch, **options):
            written.append(batch)
            super().write(thread, batch, **options)

    def lose(state):
        while written and len(lost) < writes_lost:
            lost.append(batch := written.pop())
            for row in batch.records:
                admin.execute("delete from plait_checkpoints where namespace = %s and seq = %s", row[:2])

    lost = []
    with Noting(postgres) as saver:
        LOSERS[when](saver, lose).invoke({"log": ["first"]}, T)
    assert len(lost) == writes_lost and all(batch.records for batch in lost)
    with PostgresSaver(postgres) as saver:
        resumed = LOSERS[when](saver, lambda _: None).invoke(Command(resume="yes"), T)
        assert resumed["log"] == ["first", "a", "b", "yes"]
