"""The user's own connections and pools are the ones that are used, directly and behind PgBouncer."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from contextvars import ContextVar

import psycopg
import pytest
from psycopg_pool import AsyncConnectionPool

from plait.checkpoint import PostgresSaver
from plait.databases.postgres import loops
from plait.errors import StorageError
from plait.store import PostgresStore
from tests.checkpoint.graphs import chain, on, says, side_by_side
from tests.databases.sources import GIVEN, KINDS, OTHERS, USUAL, source
from tests.databases.test_postgres_locks import ADVISORY
from tests.services import end_sessions

T = on("t")
INDEX = {"dims": 2, "embed": lambda texts: [[text.count("x"), 1] for text in texts]}


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_left_on_a_poolers_sessions(kind, pooled, admin):
    async def main():
        async with (
            source(kind, pooled) as conn,
            PostgresSaver(conn) as saver,
            PostgresStore(conn, index=INDEX) as store,
        ):
            graph = side_by_side(saver, a=says("a"), b=says("b"))
            await asyncio.gather(*(graph.ainvoke({}, on(n % 4)) for n in range(12)))
            await asyncio.gather(*(store.aput(("n",), str(n), {"text": "x" * n}) for n in range(8)))
            assert graph.get_state(on(0)).values["log"] == ["a", "b"] * 3
            assert len(await store.asearch(("n",), query="x")) == 8

    asyncio.run(main())
    with psycopg.connect(pooled) as one, psycopg.connect(pooled) as two:
        for connection in one, two:  # each is left in a transaction, so they have a session each
            assert not connection.execute("select name from pg_prepared_statements").fetchall()
            changed = "select name from pg_settings where source = 'session' and setting <> boot_val"
            assert not connection.execute(changed).fetchall()
    assert not admin.execute(f"select {ADVISORY}").fetchall()
    assert not admin.execute("select from plait_progress").fetchall()


@pytest.mark.parametrize("kind", ["pool", "async pool"])
def test_a_saver_for_each_request_adds_one_connection_in_all(kind, postgres, admin, monkeypatch):
    monkeypatch.setattr(loops, "PATIENCE", 30)  # or on a slow machine the spare would be opened too
    counts = []

    async def main():
        everyone = asyncio.Barrier(20)

        async def node(state):
            await everyone.wait()
            counts.append(admin.execute(f"select count(*) {OTHERS}").fetchone()[0])

        async def request(pool, n):
            async with PostgresSaver(pool) as saver:
                await chain(saver, a=node).ainvoke({}, on(n))

        end_sessions(admin, OTHERS)
        async with source(kind, postgres) as pool:
            await asyncio.gather(*(request(pool, n) for n in range(20)))
            assert pool.get_stats()["requests_num"] > 60

    asyncio.run(main())
    assert max(counts) <= 2 + 1


@pytest.mark.parametrize("kind", GIVEN)
def test_tenants_stay_apart_also_when_the_loop_is_blocked(kind, postgres, admin):
    admin.execute("create schema acme; create schema globex")

    async def turn(tenant):
        async with (
            source(kind, postgres, f"set search_path to {tenant}") as conn,
            PostgresSaver(conn) as saver,
            PostgresStore(conn) as store,
        ):
            graph = chain(saver, a=says(tenant))
            graph.invoke({}, T)
            await graph.ainvoke({}, T)
            await store.aput(("n",), tenant, {})
            return graph.get_state(T).values["log"], [item.key for item in store.search(())]

    for tenant in "acme", "globex":
        assert asyncio.run(turn(tenant)) == ([tenant] * 2, [tenant])
    assert not admin.execute("select from pg_tables where schemaname = 'public'").fetchall()


def test_a_pool_that_chooses_the_tenant_as_it_lends_is_never_bypassed(postgres, admin):
    tenant = ContextVar("tenant")

    class TenantPool(AsyncConnectionPool):
        @asynccontextmanager
        async def connection(self, timeout=None):
            async with super().connection(timeout) as connection:
                await connection.execute(f"set search_path to {tenant.get()}")
                yield connection

    async def main():
        async with TenantPool(postgres, min_size=1, kwargs=USUAL, open=False) as pool:
            for name in "acme", "globex":
                admin.execute(f"create schema {name}")
                tenant.set(name)
                async with PostgresSaver(pool) as saver:
                    graph = chain(saver, a=says(name))
                    assert await graph.ainvoke({}, T) == {"log": [name]}
                    with pytest.raises(StorageError, match="aget_state"):
                        graph.get_state(T)

    asyncio.run(main())


def test_an_async_pool_that_cannot_lend_does_not_stop_reads(postgres):
    async def main():
        async with source("async pool", postgres, size=1) as pool, PostgresSaver(pool) as saver:
            await chain(saver, a=says("a")).ainvoke({}, T)
            async with pool.connection():  # its only one
                assert await saver.aget(T)
            with ThreadPoolExecutor(1) as thread:  # blocks the loop in a way that Plait cannot see
                assert thread.submit(saver.get, T).result()
            async with pool.connection(timeout=5):  # the loans that came too late were given back
                pass

    asyncio.run(main())


def test_a_caller_that_holds_the_pools_last_connection_is_kept_waiting_once(postgres, admin):
    admin.execute("create schema acme")

    async def main():
        async with source("pool", postgres, "set search_path to acme", size=1) as pool:
            with PostgresSaver(pool) as saver, pool.connection():
                assert chain(saver, a=says("a")).invoke({}, T) == {"log": ["a"]}
            assert pool.get_stats()["requests_errors"] == 1

    asyncio.run(main())
    assert admin.execute("select from acme.plait_checkpoints").fetchall()


def test_an_async_connection_is_shared_with_its_owners_statements(postgres):
    async def main():
        async with source("async connection", postgres) as conn, PostgresSaver(conn) as saver:

            async def own(n):
                return (await (await conn.execute("select %s from pg_sleep(0.002)", (n,))).fetchone())[0]

            graph = chain(saver, a=says("a"))
            runs = asyncio.gather(*(graph.ainvoke({}, on(n)) for n in range(5)))
            assert [await own(n) for n in range(50)] == list(range(50))
            assert await runs == [{"log": ["a"]}] * 5

    asyncio.run(main())


def test_a_connection_in_pipeline_mode(postgres):
    with (
        psycopg.connect(postgres, **USUAL) as conn,
        conn.pipeline() as pipe,
        PostgresSaver(conn, pipe) as saver,
    ):
        assert chain(saver, a=says("a")).invoke({}, T) == {"log": ["a"]}
        assert conn.execute("select 1").fetchone() == (1,)


@pytest.mark.parametrize("kind", ["connection", "pool"])
def test_a_forked_child_leaves_the_parents_connections_alone(kind, postgres, admin, program):
    admin.execute("create schema acme")
    text = f"""
        import asyncio
        from tests.databases.sources import source

        async def main():
            async with source({kind!r}, location, "set search_path to acme") as conn:
                graph = chain(PostgresSaver(conn), a=says("a"))
                graph.invoke({{}}, on("t"))
                child = os.fork()
                for _ in range(10):
                    graph.invoke({{}}, on("t"))
                if not child:
                    os._exit(0)
                os.wait()
                print(len(graph.get_state(on("t")).values["log"]))

        asyncio.run(main())
    """
    assert program(text, postgres) == ["21"]
