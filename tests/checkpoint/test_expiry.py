"""Threads that outlive their time."""

import gc
import threading
import time
from datetime import timedelta

import pytest

from plait import Command, interrupt
from plait.checkpoint import InMemorySaver, SqliteSaver, sweeping
from plait.errors import InvalidResumeError, StorageError
from tests.checkpoint.graphs import asks, chain, counting, on, rows, says

MONTH = timedelta(days=30)


@pytest.fixture
def days_pass(monkeypatch):
    def move_on(days):
        clock = time.time_ns
        monkeypatch.setattr("time.time_ns", lambda: clock() + days * 86_400 * 10**9)

    return move_on


def fails(state):
    raise OSError("down")


def one_of_each(saver):
    chain(saver, inner=chain(a=says("a"))).invoke({}, on("finished"))
    chain(saver, inner=chain(a=asks)).invoke({}, on("paused"))
    chain(saver, a=says("a")).invoke({}, on("breakpoint"), interrupt_before=["a"])
    with pytest.raises(OSError, match="down"):
        chain(saver, a=fails).invoke({}, on("failed"))


def test_only_old_threads_that_are_over_expire(saver, call, days_pass):
    one_of_each(saver)
    graph = chain(saver, a=says("a"))
    graph.invoke({}, on("renewed"))
    days_pass(20)
    graph.invoke({}, on("renewed"))
    graph.get_state(on("finished"))
    assert call(saver, "expire", MONTH) == []
    days_pass(20)
    assert call(saver, "expire", MONTH) == ["failed", "finished"]
    assert (saver.thread_ids(), rows(saver, "finished")) == (["breakpoint", "paused", "renewed"], [])
    assert call(saver, "expire", MONTH, include_unfinished=True) == ["breakpoint", "paused"]


def test_an_answer_renews_a_thread_even_if_its_step_then_fails(saver, days_pass):
    graph = chain(saver, a=lambda state: fails(interrupt("ok?")))
    graph.invoke({}, on("t"))
    days_pass(40)
    with pytest.raises(OSError, match="down"):
        graph.invoke(Command(resume="yes"), on("t"))
    assert saver.expire(MONTH, include_unfinished=True) == []


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_a_running_thread_is_never_touched(reopen, durability):
    other, expired = reopen(), []

    def sweeps(state):
        expired.append(other.expire(timedelta(), include_unfinished=True))
        return {"log": ["a"]}

    graph = chain(reopen(), a=sweeps)
    graph.invoke({}, on("t"))
    assert graph.invoke({}, on("t"), durability=durability) == {"log": ["a", "a"]}
    assert expired == [[], []]


def test_a_thread_that_is_used_while_the_sweep_looks_at_it_stays(days_pass, monkeypatch):
    saver, turn = InMemorySaver(), sweeping.Turn
    graph = chain(saver, a=says("a"))
    graph.invoke({}, on("t"))
    days_pass(40)
    monkeypatch.setattr(sweeping, "Turn", lambda *args: graph.invoke({}, on("t")) and turn(*args))
    assert saver.expire(MONTH) == []


def test_keeping_the_latest_state(saver, days_pass):
    graph = chain(saver, a=says("a"))
    graph.invoke({}, on("t"))
    days_pass(40)
    assert [saver.expire(MONTH, strategy="keep_latest") for _ in range(2)] == [["t"], []]
    assert [state.values for state in graph.get_state_history(on("t"))] == [{"log": ["a"]}]


def test_a_damaged_thread_is_left_and_stops_no_other(sqlite, days_pass):
    with SqliteSaver(sqlite) as saver:
        for thread in "ab":
            chain(saver, a=says("a")).invoke({}, on(thread))
        with saver.database.transaction() as transaction:
            transaction.execute("update plait_checkpoints set body = substr(body, 2) where thread = 'a'")
        days_pass(40)
        with pytest.raises(StorageError, match="thread 'a' is damaged"):
            saver.expire(MONTH)
        assert saver.thread_ids() == ["a"]


def test_with_a_ttl_an_expired_thread_is_gone_before_any_sweep(reopen, call, days_pass):
    saver = reopen(ttl=MONTH)
    graph, pausing = chain(saver, inner=counting()), chain(saver, a=asks)
    for _ in range(2):
        graph.invoke({}, on("t"))
    pausing.invoke({}, on("paused"))
    days_pass(29)
    assert graph.get_state(on("t")).values == {"log": ["visit 1", "visit 2"]}
    days_pass(2)
    assert (graph.get_state(on("t")).values, saver.get(on("t")), list(saver.list(on("t")))) == ({}, None, [])
    assert list(graph.get_state_history(on("t"))) == []
    assert call(graph, "invoke", {}, on("t")) == {"log": ["visit 1"]}
    assert len(list(reopen().list(on("t", checkpoint_ns="")))) == 3
    assert pausing.invoke(Command(resume="yes"), on("paused")) == {"log": ["yes"]}


def test_a_pause_expires_if_that_is_asked_for(days_pass):
    with InMemorySaver(ttl={"default_ttl": 60, "include_unfinished": True}) as saver:
        graph = chain(saver, a=asks)
        graph.invoke({}, on("t"))
        days_pass(1)
        with pytest.raises(InvalidResumeError):
            graph.invoke(Command(resume="yes"), on("t"))


def sweepers():
    return [thread for thread in threading.enumerate() if thread.name == "plait-sweeper"]


def test_a_ttl_sweeps_by_itself_until_the_checkpointer_is_closed_or_dropped(sqlite, days_pass):
    before = sweepers()
    with SqliteSaver(sqlite, ttl={"default_ttl": 60, "sweep_interval_minutes": 0.0005}) as saver:
        one_of_each(saver)
        days_pass(1)
        while saver.thread_ids() != ["breakpoint", "paused"]:
            time.sleep(0.01)
    assert sweepers() == before

    saver = InMemorySaver(ttl=MONTH)
    (sweeper,) = set(sweepers()) - set(before)
    del saver
    gc.collect()
    sweeper.join()


@pytest.mark.parametrize(
    "ttl",
    [
        60,
        timedelta(),
        {},
        {"default_ttl": -1},
        {"default_ttl": "1"},
        {"default_ttl": 1, "strategy": "trim"},
        {"default_ttl": 1, "refresh_on_read": True},
    ],
    ids=repr,
)
def test_a_ttl_that_is_not_clear_is_refused(ttl):
    with pytest.raises(ValueError, match=r"ttl|strategy"):
        InMemorySaver(ttl=ttl)


def test_the_command(reopen, location, threads, days_pass):
    saver = reopen()
    one_of_each(saver)
    days_pass(31)
    chain(saver, a=says("a")).invoke({}, on("new"))
    prune = "prune", "--db", location, "--older-than"
    for arguments in ["30"], ["-1d"], ["30d", "--all"], ["30d", "finished"]:
        assert "--older-than" in threads(*prune, *arguments).error
    assert "--dry-run" in threads("prune", "--db", location, "--all", "--dry-run").error
    assert threads(*prune, "30d", "--dry-run").out.splitlines()[:3] == [
        "failed",
        "finished",
        "2 threads would be deleted.",
    ]
    assert threads(*prune, "5w", "--json").json["deleted"] == []
    assert threads(*prune, "30d", "--keep-latest", "--json").json["pruned"] == ["failed", "finished"]
    assert len(saver.thread_ids()) == 5
    assert threads(*prune, "720h").out.splitlines() == [
        "Deleted 2 threads.",
        "Left 2 threads paused or mid-run. --include-unfinished takes those too.",
    ]
    assert threads(*prune, "30d", "--include-unfinished", "--json").json["deleted"] == [
        "breakpoint",
        "paused",
    ]
    assert saver.thread_ids() == ["new"]
