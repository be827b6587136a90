"""A SQLite file, and what else a process may do while it has one open."""

import os
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from plait.checkpoint import SqliteSaver, open_saver
from plait.errors import StorageError
from plait.runs import tables as jobs
from plait.server import schema as server
from plait.store import SqliteStore
from tests.checkpoint.graphs import chain, on, says

T = on("t")
SOURCES = {"path": "location", "connection": "sqlite3.connect(location, check_same_thread=False)"}
# The last to close a database deletes its log.
VISIT = """subprocess.run([sys.executable, "-c", f"import sqlite3; c = sqlite3.connect({location!r}); \
c.execute('select * from plait_formats'); c.close()"], check=True)"""


@pytest.fixture
def db(tmp_path):
    return tmp_path / "threads.db"


def log_of(db):
    with SqliteSaver(db) as saver:
        return saver.get(T)["channel_values"]["log"]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("childs", ["saver", "SqliteSaver(location)"])
def test_a_forked_child_keeps_its_runs_after_the_parent_has_closed(db, program, source, childs):
    text = f"""
        saver = SqliteSaver({SOURCES[source]})
        chain(saver, a=says("parent")).invoke({{}}, on("t"))
        closed, tell = os.pipe()
        if not os.fork():
            if os.fork():  # twice, as a daemon does
                os._exit(0)
            os.read(closed, 1)
            graph = chain({childs}, a=says("child"))
            graph.invoke({{}}, on("t"))
            {VISIT}
            graph.invoke({{}}, on("t"))
            os._exit(0)
        os.wait()
        saver.close()
        saver.conn.close()
        os.write(tell, b"x")
    """
    program(text, db)
    assert log_of(db) == ["parent", "child", "child"]


def test_forks_while_another_thread_writes_to_a_store(db, program):
    text = """
        import threading
        from plait.store import SqliteStore
        store, stop = SqliteStore(location), threading.Event()

        def write():
            while not stop.wait(0.001):
                store.put(("parent",), "k", {})

        (writer := threading.Thread(target=write)).start()
        for n in range(10):
            if not os.fork():
                store.put(("child",), str(n), {})
                os._exit(0)
            os.wait()
        stop.set()
        writer.join()
    """
    program(text, db)
    with SqliteStore(db) as store:
        assert len(store.search(("child",), limit=99)) == 10


def after_reading(program, db, source, read):
    text = f"""
        import shutil
        graph = chain(SqliteSaver({source}), a=says("a"))
        graph.invoke({{}}, on("t"))
        folder = os.path.dirname(location)
        {read}
        {VISIT}
        graph.invoke({{}}, on("t"))
        os._exit(0)
    """
    return program(text, db)


def test_grep_search_passes_over_open_databases_by_any_name(db, program):
    db.with_name("notes").write_text("hello")
    db.with_name("notes-wal").write_text("hello")
    read = """
        from plait.middleware import FilesystemFileSearchMiddleware
        os.link(location, f"{folder}/hard"), os.symlink(location, f"{folder}/soft")
        log = open(f"{folder}/log", "w+")
        print("hello", file=log, flush=True)
        search = FilesystemFileSearchMiddleware(root_path=folder).grep_search
        print(search.invoke({"pattern": "hello"}), flush=True)"""
    assert after_reading(program, db, SOURCES["connection"], read) == ["/log", "/notes", "/notes-wal"]
    assert log_of(db) == ["a", "a"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has locks that belong to a descriptor")
def test_the_users_own_code_may_read_the_files(db, program):
    after_reading(program, db, "location", 'shutil.copytree(folder, f"{folder}-copy")')
    assert log_of(db) == ["a", "a"]


def test_closing_leaves_one_complete_file_and_no_descriptors(db):
    before = len(os.listdir("/dev/fd"))
    with SqliteSaver(db) as first:
        first.setup()
        for _ in range(20):
            with SqliteSaver(db) as saver:
                chain(saver, a=says("a")).invoke({}, T)
        assert len(os.listdir("/dev/fd")) <= before + 10
    assert len(os.listdir("/dev/fd")) <= before
    assert log_of(shutil.copy(db, db.with_name("copy.db"))) == ["a"] * 20


def test_so_does_ending_without_closing(db, program):
    program('saver = SqliteSaver(location); chain(saver, a=says("a")).invoke({}, on("t"))', db)
    assert log_of(shutil.copy(db, db.with_name("copy.db"))) == ["a"]


def test_an_old_sqlite_is_refused_for_what_it_cannot_do(db, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    for kind in SqliteSaver, SqliteStore:
        with pytest.raises(StorageError, match=r"SQLite 3\.24 or later, and this Python has 3\.22\.0"):
            kind(db)
    assert not db.exists()
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with SqliteSaver(db) as saver:
        saver.setup()
        for schema in server.SCHEMA, jobs.SCHEMA:
            with pytest.raises(StorageError, match=r"SQLite 3\.35 or later"):
                saver.database.prepare(schema)


def test_a_backup_of_a_database_in_use_is_whole(db, threads):
    copy = db.with_name("copy.db")
    with SqliteSaver(db) as saver, SqliteStore(db) as store:
        chain(saver, a=says("a")).invoke({}, T)
        store.put(("n",), "k", {})
        db.chmod(0o600)
        with saver.database.transaction() as transaction:
            transaction.execute("delete from plait_checkpoints")
            assert threads("backup", copy, "--db", db, "--json").json["bytes"] == copy.stat().st_size
    assert sorted(path.name for path in db.parent.iterdir()) == ["copy.db", db.name, f"{db.name}-locks"]
    assert copy.stat().st_mode & 0o777 == 0o600
    assert log_of(copy) == ["a"]
    with SqliteStore(copy) as store, closing(sqlite3.connect(copy)) as connection:
        assert store.get(("n",), "k")
        assert connection.execute("pragma journal_mode").fetchone() == ("wal",)


def test_a_backup_destroys_nothing(db, threads):
    with SqliteSaver(db) as saver:
        chain(saver, a=says("a")).invoke({}, T)
    (old := db.with_name("old.db")).write_text("precious")
    assert "--overwrite" in threads("backup", old, "--db", db).error
    assert old.read_text() == "precious"
    assert "own files" in threads("backup", db, "--db", db, "--overwrite").error
    assert "is a folder" in threads("backup", db.parent, "--db", db).error
    assert "No such file" in threads("backup", db.parent / "no" / "x.db", "--db", db).error
    assert not threads("backup", old, "--db", db, "--overwrite").error
    with SqliteSaver(old) as saver:
        assert saver.get(T)
        assert "in use" in threads("backup", old, "--db", db, "--overwrite").error


def test_postgres_is_sent_to_pg_dump(postgres, threads, db):
    with open_saver(postgres) as saver:
        saver.setup()
    assert "pg_dump" in threads("backup", db, "--db", postgres).error


def test_a_worker_that_was_forked_during_a_run_can_use_that_thread_after_it(db, program):
    text = """
        saver, (ended, tell) = SqliteSaver(location, lock_timeout=5), os.pipe()

        def forks(state):
            if not os.fork():
                os.read(ended, 1)
                try:
                    print(*chain(saver, a=says("child")).invoke({}, on("t"))["log"], flush=True)
                finally:
                    os._exit(0)
            return {"log": ["parent"]}

        chain(saver, a=forks).invoke({}, on("t"))
        os.write(tell, b"x")
        os.wait()
    """
    assert program(text, db) == ["parent", "child"]
