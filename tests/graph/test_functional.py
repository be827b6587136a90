import asyncio
import threading

import pytest

from plait import CachePolicy, Command, RetryPolicy, entrypoint, interrupt, task
from plait.cache import InMemoryCache
from plait.checkpoint import InMemorySaver
from tests.graph.harness import PATIENCE, THREAD, Pair, counted, failing, questions, saved


@task
def double(n):
    return n * 2


@task
async def negate(n):
    await asyncio.sleep(0)
    return -n


def durable(function):
    return entrypoint(checkpointer=InMemorySaver())(function)


def test_either_kind_of_task_in_either_kind_of_entrypoint(run):
    async def awaiting(n):
        return await negate(await double(n))

    assert run(entrypoint()(awaiting), 2) == -4
    assert run(entrypoint()(lambda n: negate(double(n).result()).result()), 2) == -4


@pytest.mark.parametrize("value", [None, 0, [], {"a": 1}])
def test_any_value_is_a_result(run, value):
    assert run(durable(lambda _: value), 1, THREAD) == value


def test_tasks_run_side_by_side(run):
    meeting = threading.Barrier(5)
    meet = task(lambda: meeting.wait(PATIENCE))
    assert run(entrypoint()(lambda n: sorted(f.result() for f in [meet() for _ in range(n)])), 5) == [
        0,
        1,
        2,
        3,
        4,
    ]


def test_tasks_respect_max_concurrency():
    running, crowds = set(), []

    @task
    async def fetch(page):
        running.add(page)
        await asyncio.sleep(0)
        crowds.append(len(running))
        running.remove(page)

    async def workflow(pages):
        await asyncio.gather(*map(fetch, range(pages)))

    asyncio.run(entrypoint()(workflow).ainvoke(6, {"max_concurrency": 2}))
    assert (len(crowds), max(crowds)) == (6, 2)


def test_nested_tasks_finish_under_max_concurrency_one(run):
    outer = task(lambda n: double(n).result())
    assert run(entrypoint()(lambda n: outer(n).result()), 2, {"max_concurrency": 1}) == 4


def test_previous_and_final(run):
    @durable
    def total(n, *, previous):
        return entrypoint.final(value=previous, save=(previous or 0) + n)

    assert [run(total, n, THREAD) for n in (1, 2, 3)] == [None, 1, 3]


def test_finished_task_is_not_run_again_after_a_pause_or_a_failure(run):
    work, flaky = counted(lambda n: [n]), failing(OSError())

    @durable
    def workflow(n):
        items = task(work)(n).result()
        items.append(interrupt("more?"))
        flaky(n)
        return items

    assert questions(run(workflow, 1, THREAD)) == ["more?"]
    with pytest.raises(OSError):
        run(workflow, Command(resume=2), THREAD)
    assert (run(workflow, None, THREAD), work.calls) == ([1, 2], [1])


def test_task_never_gets_the_saved_result_of_another(run):
    order = [negate, double]

    @durable
    def workflow(n):
        result = order.pop(0)(n).result()
        interrupt("go?")
        return result

    run(workflow, 5, THREAD)
    assert run(workflow, Command(resume=True), THREAD) == 10


def test_task_still_running_when_its_caller_fails_keeps_its_result(run):
    started, failed, flaky = threading.Event(), threading.Event(), failing(OSError())
    slow = counted(lambda n: started.set() or failed.wait(PATIENCE))

    @durable
    def workflow(n):
        future = task(slow)(n)
        started.wait(PATIENCE)
        try:
            flaky(n)
        finally:
            failed.set()
        return future.result()

    with pytest.raises(OSError):
        run(workflow, 1, THREAD)
    assert (run(workflow, None, THREAD), slow.calls) == (True, [1])


def test_parallel_tasks_ask_their_questions_together(run):
    ask = task(lambda topic: interrupt(topic))
    workflow = durable(lambda topics: [future.result() for future in [ask(topic) for topic in topics]])
    pending = run(workflow, "ab", THREAD)["__interrupt__"]
    assert run(workflow, Command(resume={item.id: item.value.upper() for item in pending}), THREAD) == [
        "A",
        "B",
    ]


def test_task_policies(run):
    work = counted(failing(ConnectionError(), then="ok"))
    fetch = task(retry_policy=RetryPolicy(initial_interval=0), cache_policy=CachePolicy())(work)
    workflow = entrypoint(cache=InMemoryCache())(lambda pages: [fetch(page).result() for page in pages])
    assert (run(workflow, "aab"), work.calls) == (["ok"] * 3, ["a", "a", "b"])


def test_updates_name_tasks_and_arrive_while_the_entrypoint_runs(run):
    heard = threading.Event()

    @entrypoint()
    def workflow(n):
        double(n).result()
        return heard.wait(PATIENCE)

    assert run.stream(workflow, 2, each=lambda part: heard.set()) == [{"double": 4}, {"workflow": True}]


@pytest.mark.parametrize("pauses", [False, True])
def test_async_tasks_that_nobody_awaits_are_seen_out(run, pauses):
    finished = []

    @task
    async def slow(n):
        await asyncio.sleep(0.02)
        finished.append(n)

    @entrypoint(checkpointer=InMemorySaver())
    async def workflow(n):
        slow(n)
        return interrupt("Go on?") if pauses else "done"

    result = run(workflow, 1, THREAD)
    if pauses:
        result = run(workflow, Command(resume="done"), THREAD)
    assert (result, finished) == ("done", [1])


def test_task_in_a_graph_node(run):
    work = counted(lambda n: n)
    graph = saved(Pair, lambda state: {"x": task(work)(1).result(), "y": interrupt("y?")})
    run(graph, {}, THREAD)
    assert (run(graph, Command(resume=2), THREAD), work.calls) == ({"x": 1, "y": 2}, [1])


def test_misuse_is_explained():
    with pytest.raises(RuntimeError, match="'double' was called outside"):
        double(1)
    with pytest.raises(ValueError, match="at least one parameter"):
        entrypoint()(lambda: None)
    with pytest.raises(NotImplementedError, match="`writer`"):
        entrypoint()(lambda n: (yield n))
