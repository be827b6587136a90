"""Streams whose readers are slow, stay away, or are gone."""

import asyncio
import gc
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from plait.checkpoint import InMemorySaver, SqliteSaver
from plait.checkpoint.turns import MAX_CALLS_AT_ONCE
from plait.drivers.backlog import LIMIT
from plait.engine import holding
from plait.errors import ThreadBusyError
from tests.checkpoint.graphs import chain, on, says
from tests.graph.harness import PATIENCE

T = on("t")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(holding, "LONGEST_PATIENCE", 0.05)


@pytest.fixture(params=["sync", "async"])
def opened(request):
    """`opened(graph, ...)` gives a function that reads one more part, and raises StopIteration at the end."""
    loop, streams = asyncio.new_event_loop(), []
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def wait(awaitable):
        async def result():
            return await awaitable

        return asyncio.run_coroutine_threadsafe(result(), loop).result(PATIENCE)

    def read(stream):
        if (part := wait(anext(stream, None))) is None:
            raise StopIteration
        return part

    def open_stream(graph, *args, **options):
        if request.param == "sync":
            streams.append(stream := graph.stream(*args, **options))
            return stream.__next__
        streams.append(stream := graph.astream(*args, **options))
        return lambda: read(stream)

    yield open_stream
    for stream in streams:
        stream.close() if request.param == "sync" else wait(stream.aclose())
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def abc(saver):
    return chain(saver, a=says("a"), b=says("b"), c=says("c"))


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_a_half_read_stream_gives_way_to_another_checkpointer_and_says_so(
    reopen, opened, impatient, durability
):
    read, other = opened(abc(reopen()), {}, T, durability=durability), abc(reopen())
    read()
    assert other.invoke({"log": ["next"]}, T)["log"] == ["a", "next", "a", "b", "c"]
    with pytest.raises(ThreadBusyError, match="gave way"):
        read()
    assert other.get_state(T).values["log"] == ["a", "next", "a", "b", "c"]


def test_a_reader_that_comes_back_to_an_untouched_thread_goes_on(saver, opened, impatient):
    read = opened(abc(saver), {}, T)
    for name in "abc":
        assert list(read()) == [name]
        until(lambda: not saver.queues.by_thread)
    assert abc(saver).get_state(T).values["log"] == ["a", "b", "c"]


@pytest.mark.parametrize("how", ["stream", "astream", "astream, blocking its loop"])
def test_a_thread_can_be_edited_from_inside_its_streams_loop(impatient, how):
    async def slow(state, writer):
        writer("working")
        await asyncio.sleep(PATIENCE if "blocking" in how else 0)

    graph = chain(InMemorySaver(), a=slow, b=says("b"))

    async def edit_while_reading():
        async for _ in graph.astream({}, T, stream_mode="custom"):
            if "blocking" in how:
                graph.update_state(T, {"log": ["edit"]}, "a")
            else:
                await graph.aupdate_state(T, {"log": ["edit"]}, "a")

    with pytest.raises(ThreadBusyError, match="gave way"):
        if how == "stream":
            for _ in graph.stream({}, T):
                graph.update_state(T, {"log": ["edit"]}, "a")
        else:
            asyncio.run(edit_while_reading())
    assert graph.invoke(None, T)["log"] == ["edit", "b"]


def test_a_reader_that_keeps_reading_is_not_disturbed(opened):
    saver = InMemorySaver()
    graph = chain(saver, **{f"n{number}": says(number) for number in range(10)})
    read = opened(graph, {}, T)
    read()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(chain(saver, a=says("next")).invoke, {}, T)
        for _ in range(9):
            time.sleep(holding.LONGEST_PATIENCE / 7)
            read()
        with pytest.raises(StopIteration):
            read()
        assert waiting.result()["log"] == [*range(10), "next"]


def test_a_node_at_work_in_silence_keeps_the_thread(opened, impatient):
    saver, release = InMemorySaver(lock_timeout=0.6), threading.Event()

    def charge(state, writer):
        writer("charging")
        release.wait(PATIENCE)
        return {"log": ["charged"]}

    read = opened(chain(saver, a=charge), {}, T, stream_mode=["custom", "updates"])
    read()
    with pytest.raises(ThreadBusyError, match="still in use"):
        abc(saver).invoke({}, T)
    release.set()
    assert read() == ("updates", {"a": {"log": ["charged"]}})


def test_a_node_that_streams_to_nobody_gives_way_and_its_result_is_not_saved(opened, impatient):
    saver, stop = InMemorySaver(), threading.Event()

    def talk(state, writer):
        while not stop.wait(0.01):
            writer("token")
        return {"log": ["late"]}

    read = opened(chain(saver, a=talk), {}, T, stream_mode="custom")
    read()
    try:
        assert abc(saver).invoke({}, T)["log"] == ["a", "b", "c"]
    finally:
        stop.set()
    with pytest.raises(ThreadBusyError, match="gave way"):
        read()
    assert abc(saver).get_state(T).values["log"] == ["a", "b", "c"]


@pytest.mark.parametrize("referenced", [False, True])
@pytest.mark.filterwarnings("error")
def test_an_async_stream_left_with_its_loop_frees_its_thread(impatient, referenced):
    graph, loop = abc(InMemorySaver()), asyncio.new_event_loop()
    stream = graph.astream({}, T)
    loop.run_until_complete(anext(stream))
    loop.close()
    if not referenced:
        del stream
        gc.collect()
    assert graph.invoke(None, T)["log"] == ["a", "b", "c"]


COLLECTED_AT_EVERY_ALLOCATION = """
import faulthandler, gc, sys, weakref
from plait.checkpoint import open_saver
from tests.checkpoint.graphs import chain, on, says

graph = chain(open_saver(sys.argv[1]), a=says("a"), b=says("b"))
faulthandler.dump_traceback_later(100, exit=True)
outlived = 0
for allocations in range(1, 140, 7):
    gc.collect(0)
    gc.disable()
    cycle = [graph.stream({}, on(f"dropped {allocations}"), durability="exit")]
    cycle.append(cycle)
    next(cycle[0])
    stream = weakref.ref(cycle[0])
    del cycle
    gc.set_threshold(gc.get_count()[0] + allocations)
    gc.enable()
    assert graph.invoke({}, on(f"other {allocations}")) == {"log": ["a", "b"]}
    outlived += stream() is not None
    assert graph.invoke(None, on(f"dropped {allocations}")) == {"log": ["a", "b"]}
    # By now the threshold is past the end of the other run, so further rounds would all be the same.
    if outlived == 2:
        break
assert allocations > 50
"""


LEFT_OPEN = """
import sys
from plait.checkpoint import open_saver

saver = open_saver(sys.argv[1])
saver.setup()
saver.get_tuple({"configurable": {"thread_id": "left open"}})
"""


def test_a_saver_left_open_does_not_hold_up_the_exit(location):
    done = subprocess.run([sys.executable, "-c", LEFT_OPEN, location], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_collector_may_close_a_stream_in_the_middle_of_any_other_run(location):
    done = subprocess.run(
        [sys.executable, "-c", COLLECTED_AT_EVERY_ALLOCATION, location], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("node_is_async", [False, True])
def test_a_node_waits_for_a_slow_reader(opened, node_is_async):
    total, sent = 5 * LIMIT, []

    def blocking(state, writer):
        for number in range(total):
            sent.append(writer(number))

    async def awaiting(state, writer):
        for number in range(total):
            sent.append(writer(number))
            await asyncio.sleep(0)

    graph = chain(None, a=awaiting if node_is_async else blocking)
    read = opened(graph, {}, stream_mode="custom")
    assert read() == 0
    until(lambda: len(sent) >= LIMIT - 1)
    time.sleep(0.1)
    held_at = len(sent)
    assert [read() for _ in range(total - 1)] == list(range(1, total))
    assert held_at <= LIMIT + 2


def test_async_runs_share_a_few_threads_even_while_they_wait_for_one_turn(tmp_path):
    most = 0

    async def note(state):
        nonlocal most
        most = max(most, threading.active_count())
        await asyncio.sleep(0)

    async def main(graph):
        threads = [on(str(number)) for number in range(200)] + [T] * 100
        await asyncio.gather(*(graph.ainvoke({"log": [1]}, thread) for thread in threads))
        await asyncio.gather(*(graph.aget_state(thread) for thread in threads), note(None))
        await note(None)

    before = threading.active_count()
    with SqliteSaver(tmp_path / "threads.db") as saver:
        asyncio.run(main(graph := chain(saver, a=note)))
        assert len(graph.get_state(T).values["log"]) == 100
    assert most - before <= 2 * MAX_CALLS_AT_ONCE


def test_so_do_a_checkpointer_for_each_request_and_deletions(tmp_path):
    counts = []

    class Counting(SqliteSaver):
        def write(self, *args, **options):
            counts.append(threading.active_count())
            time.sleep(0.002)  # long enough for every other call to have asked for a thread
            super().write(*args, **options)

    async def request(thread):
        async with Counting(tmp_path / "threads.db") as saver:
            await chain(saver, a=says("a")).aupdate_state(on(thread), {"log": ["a"]}, as_node="a")

    async def main():
        await asyncio.gather(*map(request, range(160)))
        async with Counting(tmp_path / "threads.db") as saver:
            assert len(saver.thread_ids()) == 160
            await asyncio.gather(*map(saver.adelete_thread, range(160)))
            assert not saver.thread_ids()

    before = threading.active_count()
    asyncio.run(main())
    assert max(counts) - before <= 2 * MAX_CALLS_AT_ONCE
