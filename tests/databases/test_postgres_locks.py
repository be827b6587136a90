"""Advisory locks and leases: whom they keep out, how they end, and what happens when one is lost."""

import time

import psycopg
import pytest

from plait.checkpoint import PostgresSaver
from plait.databases.postgres import claims, locks
from plait.errors import StorageError, ThreadBusyError
from plait.store import PostgresStore
from tests.checkpoint.graphs import chain, on, says

T = on("t")
ADVISORY = (
    "from pg_locks where locktype = 'advisory' "
    "and database = (select oid from pg_database where datname = current_database())"
)


@pytest.mark.parametrize("first", ["postgres", "pooled"])
def test_direct_and_pooled_processes_keep_each_other_out(first, url, request):
    with PostgresSaver(request.getfixturevalue(first)) as holder, PostgresSaver(url) as rival:
        assert holder.try_lock(1)
        assert not rival.try_lock(1) and not rival.database.is_free(1) and not holder.try_lock(1)
        assert rival.try_lock(2)
        holder.unlock(1)
        assert rival.database.is_free(1) and rival.try_lock(1)
        rival.close()
        assert holder.try_lock(1) and holder.try_lock(2)


def test_a_slow_node_keeps_its_lease(pooled, monkeypatch):
    monkeypatch.setattr(claims, "LEASE_SECONDS", 2)
    monkeypatch.setattr(locks, "RENEW_SECONDS", 0.1)
    with PostgresSaver(pooled) as holder, PostgresSaver(pooled, lock_timeout=2.5) as rival:

        def slow(state):
            with pytest.raises(ThreadBusyError, match="still in use"):
                rival.delete_thread("t")
            return {"log": ["done"]}

        assert chain(holder, a=slow).invoke({}, T) == {"log": ["done"]}


def test_a_slow_node_outlasts_the_servers_idle_session_timeout(postgres, admin):
    def slow(state):
        time.sleep(0.6)
        return {"log": list(admin.execute(f"select count(*) {ADVISORY}").fetchone())}

    with PostgresSaver(f"{postgres}?options=-cidle_session_timeout%3D300") as saver:
        assert chain(saver, a=slow).invoke({}, T)["log"] == [1]


def lose_locks(admin):
    admin.execute(f"select pg_terminate_backend(pid, 10000) {ADVISORY}")
    admin.execute("delete from plait_progress where namespace = '|lock'")


def test_a_lost_lock_is_taken_again(url, admin, monkeypatch):
    monkeypatch.setattr(locks, "RENEW_SECONDS", 0.05)
    with PostgresSaver(url) as holder, PostgresSaver(url) as rival:
        assert holder.try_lock(1)
        lose_locks(admin)
        deadline = time.monotonic() + 20
        while rival.database.is_free(1):
            assert time.monotonic() < deadline
            time.sleep(0.02)


@pytest.mark.parametrize("then", ["nothing", "prune", "delete_thread"])
def test_a_writer_that_lost_its_lock_cannot_overwrite_the_next(url, admin, monkeypatch, then):
    monkeypatch.setattr(locks, "RENEW_SECONDS", 600)
    with PostgresSaver(url) as saver, PostgresSaver(url) as rival:

        def overtaken(state):
            lose_locks(admin)
            for _ in range(2):
                chain(rival, a=says("rival")).invoke({}, T)
            if then != "nothing":
                getattr(rival, then)("t")
            return {"log": ["late"]}

        with pytest.raises(ThreadBusyError, match="Another writer changed thread 't'"):
            chain(saver, a=overtaken).invoke({}, T)
        found = saver.get(T)
        assert found is None if then == "delete_thread" else found["channel_values"] == {"log": ["rival"] * 2}


@pytest.mark.parametrize("kind", ["postgres", "sqlite"])
def test_a_forked_child_does_not_keep_its_dead_parents_lock(kind, request, tmp_path, program):
    text = """
        saver = open_saver(location)
        assert saver.try_lock(1)
        if not os.fork():
            deadline = time.monotonic() + 20
            while not (free := saver.try_lock(1)) and time.monotonic() < deadline:
                time.sleep(0.01)
            print(free, flush=True)
            os._exit(0)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    location = tmp_path / "t.db" if kind == "sqlite" else request.getfixturevalue(kind)
    assert program(text, location, ends_with=-9) == ["True"]


def test_no_statement_waits_for_ever(url, postgres, monkeypatch):
    monkeypatch.setattr("plait.databases.postgres.database._SHORTEST_WAIT", 0.1)
    monkeypatch.setattr("plait.databases.postgres.database._LONGEST_WAIT", 0.1)
    with PostgresSaver(url, lock_timeout=0) as saver, PostgresStore(url) as store:
        graph = chain(saver, a=says("a"))
        graph.invoke({}, T)
        store.put(("n",), "k", {})
        with psycopg.connect(postgres) as other:
            other.execute("select from plait_store for update; select from plait_checkpoints for update")
            for use in lambda: store.put(("n",), "k", {}), lambda: saver.delete_thread("t"):
                with pytest.raises(StorageError, match=r"another session.*pg_blocking_pids"):
                    use()
            other.execute("lock plait_store, plait_checkpoints, plait_progress")
            for use in lambda: store.get(("n",), "k"), lambda: graph.get_state(T):
                with pytest.raises(StorageError, match="another session"):
                    use()
            with pytest.raises(ThreadBusyError):
                graph.invoke({}, T)
        with PostgresSaver(url, lock_timeout=0) as rival:  # the attempt that failed has kept no lock
            assert chain(rival, a=says("a")).invoke({}, T)["log"] == ["a", "a"]


def test_the_users_own_time_limit_and_isolation_level(postgres):
    options = "-clock_timeout%3D1234%20-cdefault_transaction_isolation%3Dserializable"
    with PostgresSaver(f"{postgres}?options={options}") as saver, saver.database.transaction() as transaction:
        sql = "select current_setting('lock_timeout'), current_setting('transaction_isolation')"
        assert transaction.execute(sql).fetchall() == [("1234ms", "read committed")]
