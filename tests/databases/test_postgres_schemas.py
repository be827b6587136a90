"""Where tables, locks and pgvector are found."""

import psycopg
import pytest

from plait.checkpoint import PostgresSaver
from plait.errors import StorageError
from plait.store import PostgresStore
from tests.checkpoint.graphs import chain, on, says

T = on("t")
INDEX = {"dims": 2, "embed": lambda texts: [[text.count("x"), text.count("y")] for text in texts]}


def with_path(url, path):
    return f"{url}?options=-csearch_path%3D{path}"


def schemas_with_tables(admin):
    sql = "select distinct schemaname from pg_tables where tablename like 'plait%'"
    return {name for (name,) in admin.execute(sql)}


@pytest.fixture
def app_role(admin):
    admin.execute("create role app login")
    yield
    admin.execute("drop owned by app cascade; drop role app")


def test_tenants_with_one_thread_id_do_not_wait_for_each_other(postgres, admin):
    admin.execute("create schema acme; create schema globex")
    with (
        PostgresSaver(postgres) as public,
        PostgresSaver(with_path(postgres, "acme,public"), lock_timeout=0) as acme,
        PostgresSaver(with_path(postgres, "globex,public"), lock_timeout=0) as globex,
    ):
        innermost = chain(globex, a=says("globex"))
        inner = chain(acme, a=lambda s: {"data": innermost.invoke({}, T)["log"]})
        assert chain(public, a=lambda s: inner.invoke({}, T)).invoke({}, T)["data"] == ["globex"]
    assert schemas_with_tables(admin) == {"public", "acme", "globex"}


def test_a_connection_that_is_pointed_elsewhere_takes_its_locks_along(postgres, admin):
    admin.execute("create schema acme")
    with (
        psycopg.connect(postgres, autocommit=True) as connection,
        PostgresSaver(connection) as saver,
        PostgresSaver(with_path(postgres, "acme")) as acme,
    ):
        assert acme.try_lock(1) and saver.try_lock(1)
        saver.unlock(1)
        connection.execute("set search_path to acme")
        assert not saver.try_lock(1)


def test_a_new_schema_named_after_the_user_hides_nothing(postgres, admin):
    with PostgresSaver(postgres) as saver:
        chain(saver, a=says("a")).invoke({}, T)
    admin.execute("create schema postgres")
    with PostgresStore(postgres, index=INDEX) as store:
        store.put(("n",), "k", {})
    with PostgresSaver(postgres) as saver:
        assert chain(saver, a=says("a")).invoke({}, T)["log"] == ["a", "a"]
    assert schemas_with_tables(admin) == {"public"}


def test_a_role_with_a_schema_and_no_rights_on_others_tables_gets_its_own(postgres, admin, app_role):
    admin.execute("create schema app authorization app; grant usage on schema public to app")
    for url in postgres, postgres.replace("postgres@", "app@"):
        with PostgresSaver(url) as saver:
            assert chain(saver, a=says("a")).invoke({}, T)["log"] == ["a"]


def test_a_role_that_can_create_nothing(url, postgres, admin, app_role):
    with PostgresSaver(postgres) as saver:
        chain(saver, a=says("a")).invoke({}, T)
    admin.execute(
        "grant usage on schema public to app;"
        "grant select, insert, update, delete on plait_formats, plait_checkpoints, plait_progress to app"
    )
    with PostgresSaver(url.replace("postgres@", "app@")) as saver:
        assert chain(saver, a=says("a")).invoke({}, T)["log"] == ["a", "a"]


@pytest.mark.parametrize("installed", [True, False])
def test_pgvector_is_found_off_the_path(postgres, admin, installed):
    admin.execute("create schema acme; create schema globex")
    if installed:
        admin.execute("create schema extensions; create extension vector schema extensions")
    for tenant in "acme", "globex":
        with PostgresStore(with_path(postgres, tenant), index=INDEX) as store:
            store.put(("n",), f"{tenant} x", {"a": "xxx"}, index=["a"])
            store.put(("n",), f"{tenant} y", {"a": "yyy"}, index=["a"])
            found = [(item.key, item.score) for item in store.search(("n",), query="x")]
            assert found == [(f"{tenant} x", 1), (f"{tenant} y", 0)]
    home = admin.execute("select extnamespace::regnamespace::text from pg_extension where extname = 'vector'")
    assert home.fetchone() == ("extensions" if installed else "public",)


def test_setup_creates_the_tables_wherever_the_connection_points_now(postgres, admin):
    admin.execute("create schema acme")
    with (
        psycopg.connect(postgres, autocommit=True) as connection,
        PostgresSaver(connection) as saver,
        PostgresStore(connection) as store,
    ):
        for path in "public", "acme, public":
            connection.execute(f"set search_path to {path}")
            saver.setup(), store.setup()
            assert chain(saver, a=says(path)).invoke({}, T) == {"log": [path]}
            store.put(("n",), path, {})
            assert [item.key for item in store.search(())] == [path]


def test_a_path_or_an_option_that_does_not_exist_is_named(postgres):
    with (
        PostgresSaver(with_path(postgres, "nowhere")) as saver,
        pytest.raises(StorageError, match="search_path"),
    ):
        saver.setup()
    with pytest.raises(StorageError, match="no option 'pgbouncer'"):
        PostgresSaver(f"{postgres}?pgbouncer=true")
