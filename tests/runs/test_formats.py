"""What earlier formats left behind opens whole, and its runs go on. `record.py` made the fixtures."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from plait.checkpoint import open_saver
from plait.errors import StorageError
from plait.server import schema
from plait.server.schema import prepare_tables
from tests.runs.conftest import worker
from tests.runs.deployments import ALL_STEPS, replica
from tests.runs.record import LARGE

pytestmark = pytest.mark.xdist_group("runs")

HERE = Path(__file__).parent


def copy_to_postgres(path, url):
    """The two databases have the same tables, but for the store's and the name of the type for bytes."""
    import psycopg

    with closing(sqlite3.connect(path)) as source, psycopg.connect(url) as target:
        listing = (
            "select type, name, sql from sqlite_master where sql is not null and name not like 'plait_store%'"
        )
        for kind, name, sql in source.execute(listing).fetchall():
            target.execute(sql.replace(" blob", " bytea"))
            for row in source.execute(f"select * from {name}") if kind == "table" else ():
                target.execute(f"insert into {name} values ({', '.join(['%s'] * len(row))})", row)
        target.execute("delete from plait_formats where name = 'store'")
    return url


def check_scene(http, has_failure):
    def runs_of(thread):
        runs = http.ok("GET", f"/threads/{thread}/runs")
        return [f"/threads/{thread}/runs/{run['run_id']}" for run in reversed(runs)]

    def updates(run):
        return [next(iter(data)) for name, data in http.events(run) if name == "updates"]

    half_done = runs_of("half done")
    assert http.ok("GET", f"{half_done[-1]}/join")["log"] == [
        item for word in "abc" for item in (word, *ALL_STEPS)
    ]
    assert [http.status(run) for run in half_done] == ["success", "interrupted", "success", "success"]
    assert updates(half_done[0]) == updates(*runs_of("nearly done")) == ALL_STEPS
    assert http.status(*runs_of("nearly done")) == "success"

    assert http.ok("GET", f"{runs_of('answering')[1]}/join")["__interrupt__"][0]["value"] == "Size?"
    assert http.wait("answering", "questions", command={"resume": "L"})["log"] == [
        "first",
        "note",
        "red",
        "L",
    ]
    assert http.status("/threads/paused") == "interrupted"
    assert (
        http.wait("paused", "questions", command={"resume": "blue"})["__interrupt__"][0]["value"] == "Size?"
    )

    [done] = runs_of("done")
    assert [data for name, data in http.events(done) if name == "values"][-1] == {"log": [LARGE, *ALL_STEPS]}
    assert http.ok("GET", "/threads/done")["metadata"]["team"] == "search"
    again = http.start("done", input={"log": []})
    assert runs_of("done") == [done, again]
    if has_failure:
        assert http.ok("GET", f"{runs_of('failed')[0]}/join")["__error__"]["message"] == "no such campaign"


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """Gives a copy of a fixture, in a folder where its gates are open and its events have not expired."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("plait.runs.run_table.expired", lambda *_: [])
    for gate in ("gate", "last gate"):
        Path(gate).touch()
    return lambda name: shutil.copy(HERE / f"{name}.sqlite", tmp_path / "plait.db")


@pytest.mark.parametrize(
    ("name", "on_postgres", "on_workers"),
    [
        ("server-1", False, False),
        ("server-1", True, False),
        ("fleet-1", False, False),
        ("fleet-1", True, True),
        ("server-2", False, False),
        ("fleet-2", True, False),
    ],
)
def test_runs_that_were_queued_paused_and_half_done(request, opened, name, on_postgres, on_workers):
    db, options = opened(name), {}
    if on_postgres:
        db = copy_to_postgres(db, request.getfixturevalue("postgres_url"))
    with ExitStack() as stack:
        if on_workers:
            options = {"temporal": request.getfixturevalue("temporal").address, "task_queue": name}
            stack.enter_context(worker(options["temporal"], db, name))
        check_scene(stack.enter_context(replica(db, **options)), has_failure=name == "server-1")


def test_the_assistants_crons_and_delayed_runs_of_format_2(opened):
    with replica(opened("server-2")) as http:
        [assistant] = http.ok("POST", "/assistants/search", {"name": "Ours"})
        [run] = http.ok("GET", "/threads/later/runs")
        [cron] = http.ok("POST", "/runs/crons/search", {})
        assert http.database.query("select run_id from plait_server_webhooks") == [(run["run_id"],)]
    assert (run["status"], run["assistant_id"]) == ("pending", assistant["assistant_id"])
    assert (cron["timezone"], cron["payload"]["input"]) == ("Europe/Paris", {"log": ["cron"]})


def test_processes_that_start_together_migrate_once(opened, postgres_url):
    def start(db):
        with open_saver(db) as saver:
            prepare_tables(saver)
            return saver.database.query("select count(*) from plait_runs")

    path = opened("fleet-1")
    for db in (copy_to_postgres(path, postgres_url), path):
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(start, [db] * 4)) == [[(9,)]] * 4


def test_a_migration_that_is_cut_off_is_done_again(opened, monkeypatch):
    def fail(*_):
        raise StorageError("The disk is full.")

    db = opened("fleet-1")
    with monkeypatch.context() as patch, open_saver(db) as saver, pytest.raises(StorageError, match="full"):
        patch.setattr(schema, "_queue_again", fail)
        prepare_tables(saver)
    with replica(db) as http:
        check_scene(http, has_failure=False)
