"""Databases that fill up, drop connections, rot, or belong to someone else."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import psycopg
import pytest

from plait import Command
from plait.checkpoint import InMemorySaver, PostgresSaver, SqliteSaver
from plait.errors import StorageError
from tests.checkpoint.graphs import asks, chain, on, says
from tests.services import free_port

T = on("t")


def run_sql(saver, sql):
    with saver.database.transaction() as transaction:
        transaction.execute(sql)


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_a_full_disk(sqlite, call, durability):
    with SqliteSaver(sqlite) as saver:
        graph = chain(saver, a=lambda s: {"log": ["x" * s["data"]]}, b=says("b"))
        graph.invoke({"data": 1}, T)
        saver.conn.execute("pragma max_page_count = 40")  # SQLite then reports just what a full disk makes it
        with pytest.raises(StorageError, match=r"threads\.db.*disk is full"):
            call(graph, "invoke", {"data": 10**6}, T, durability=durability)
        assert graph.get_state(T).values["log"] == ["x", "b"]
        saver.conn.execute("pragma max_page_count = 100000")
        again = {"data": 10**6} if durability == "exit" else None
        assert graph.invoke(again, T)["log"] == ["x", "b", "x" * 10**6, "b"]


def test_a_failed_write_that_a_node_catches_still_fails_the_run(monkeypatch, call):
    saver = InMemorySaver()

    def full(*_, **__):
        raise StorageError("full")

    def careless(state):
        with monkeypatch.context() as patch, suppress(Exception):
            patch.setattr(saver, "write", full)
            chain(a=says("a"), b=says("b")).invoke({})
        return {"log": ["done"]}

    with pytest.raises(StorageError, match="full"):
        call(chain(saver, node=careless), "invoke", {}, T)


def test_sqlite_asks_macos_to_flush_the_drive(tmp_path):
    with SqliteSaver(tmp_path / "threads.db") as saver:
        chain(saver, a=says("a")).invoke({}, T)
        assert saver.database.query("pragma fullfsync") == [(1,)]


def test_a_server_that_is_down_is_named_without_the_password():
    saver = PostgresSaver(f"postgresql://ada:secret@127.0.0.1:{free_port()}/db")
    with pytest.raises(StorageError, match=r"'db' on 127\.0\.0\.1: the connection failed") as caught:
        chain(saver, a=says("a")).invoke({}, T)
    assert "secret" not in str(caught.value)


def test_a_full_postgres_disk_is_not_called_a_lost_connection(postgres):
    with PostgresSaver(postgres) as saver, psycopg.connect(postgres, autocommit=True) as connection:
        saver.setup()
        connection.execute(
            "create function no_room() returns trigger language plpgsql as $$ begin raise disk_full; end $$;"
            "create trigger no_room before insert on plait_checkpoints execute function no_room()"
        )
        with pytest.raises(StorageError, match=r"on 127\.0\.0\.1: disk_full"):
            chain(saver, a=says("a")).invoke({}, T)


DAMAGE = {
    "the latest is cut short": "update plait_checkpoints set body = substr(body, 1, 50) where seq = 2",
    "an earlier one is empty": "update plait_checkpoints set body = substr(body, 1, 0) where seq = 1",
    "an earlier one is missing": "delete from plait_checkpoints where seq = 1",
    "one is in another's row": "update plait_checkpoints set seq = 7 where seq = 1",
    "progress is cut short": "update plait_progress set body = substr(body, 2)",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_reported_and_the_thread_can_be_deleted(reopen, damage):
    chain(reopen(), a=says("a"), b=asks).invoke({}, T)
    saver = reopen()
    run_sql(saver, DAMAGE[damage])
    graph = chain(saver, a=says("a"), b=asks)
    for use in graph.get_state, lambda t: graph.invoke(Command(resume=1), t), lambda _: saver.prune(["t"]):
        with pytest.raises(StorageError, match="of thread 't' is damaged"):
            use(T)
    saver.delete_thread("t")
    assert graph.invoke({}, T)["log"] == ["a"]


def test_every_flipped_byte_is_noticed():
    saver = InMemorySaver()
    chain(saver, a=says("a")).invoke({}, T)
    row = saver.read_records("t", "", 9, 1)[0]
    for place in range(len(row.body)):
        body = bytearray(row.body)
        body[place] ^= 1
        saver.read_records = lambda *_, body=body: [row._replace(body=bytes(body))]
        with pytest.raises(StorageError, match="checksum"):
            saver.get(T)


def test_a_newer_format_is_neither_read_nor_written(reopen):
    chain(reopen(), a=says("a")).invoke({}, T)
    run_sql(reopen(), "update plait_formats set version = 3")
    graph = chain(reopen(), a=says("a"))
    for use in graph.get_state, lambda config: graph.invoke({}, config):
        with pytest.raises(StorageError, match=r"format 3.*Upgrade Plait"):
            use(T)


@pytest.mark.parametrize(("content", "reason"), [("text", "not a database"), ("tables", "threads import")])
def test_someone_elses_file_is_left_as_it_is(sqlite, content, reason):
    path = Path(sqlite)
    if content == "text":
        path.write_text("not a database " * 20)
    else:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript("create table checkpoints (a); create table writes (a)")
    before = path.read_bytes()
    with SqliteSaver(path) as saver:
        graph = chain(saver, a=says("a"))
        for use in graph.get_state, lambda config: graph.invoke({}, config), saver.delete_thread:
            with pytest.raises(StorageError, match=reason):
                use(T)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: before}
