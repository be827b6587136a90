import asyncio
import socket
import threading
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
import requests
from langchain_core.messages import AIMessage, RemoveMessage

from plait import (
    START,
    CachePolicy,
    Command,
    MessagesState,
    RetryPolicy,
    Send,
    StateGraph,
    TimeoutPolicy,
    interrupt,
    task,
)
from plait.cache import InMemoryCache
from plait.checkpoint import InMemorySaver
from plait.engine.policies import backoff
from plait.errors import NodeTimeoutError
from tests.graph.harness import PATIENCE, THREAD, Log, Pair, counted, failing, line, logs, say, single, texts

AT_ONCE = RetryPolicy(initial_interval=0)


def http_error(status):
    error = OSError(status)
    error.response = SimpleNamespace(status_code=status)
    return error


@pytest.mark.parametrize(
    ("error", "policy", "attempts"),
    [
        (ConnectionError(), AT_ONCE, 3),
        (TimeoutError(), AT_ONCE, 3),
        (FileNotFoundError(), AT_ONCE, 1),
        (http_error(503), AT_ONCE, 3),
        (http_error(429), AT_ONCE, 3),
        (http_error(404), AT_ONCE, 1),
        (HTTPError("", 503, "", {}, None), AT_ONCE, 3),
        (HTTPError("", 404, "", {}, None), AT_ONCE, 1),
        (KeyError(), AT_ONCE, 1),
        (KeyError(), AT_ONCE._replace(retry_on=KeyError, max_attempts=4), 4),
        (KeyError(1), AT_ONCE._replace(retry_on=lambda error: error.args == (2,)), 1),
        (KeyError(), [AT_ONCE, AT_ONCE._replace(retry_on=[KeyError], max_attempts=2)], 2),
    ],
)
def test_what_is_retried_and_how_often(run, error, policy, attempts):
    node = counted(failing(*[error] * 9))
    with pytest.raises(type(error)):
        run(single(Log, node, retry_policy=policy).compile(), {})
    assert len(node.calls) == attempts


@pytest.mark.parametrize("get", [requests.get, urlopen])
def test_a_refused_connection_is_retried_whichever_client_reports_it(run, get):
    with socket.socket() as closed:  # bound, so that nobody else has the port, but not listening
        closed.bind(("127.0.0.1", 0))
        node = counted(lambda state: get(f"http://127.0.0.1:{closed.getsockname()[1]}"))
        with pytest.raises(OSError, match="refused"):
            run(single(Log, node, retry_policy=AT_ONCE).compile(), {})
    assert len(node.calls) == 3


def test_attempts_share_an_idempotency_key_and_only_the_last_one_writes(run):
    keys = set()

    def node(state, runtime):
        keys.add(runtime.execution_info.idempotency_key)
        if runtime.execution_info.node_attempt < 3:
            raise ConnectionError
        return {"log": ["third"]}

    graph = single(Log, node).set_node_defaults(retry_policy=AT_ONCE).compile()
    assert run(graph, {}) == run(graph, {}) == {"log": ["third"]}
    assert len(keys) == 2


def test_backoff_grows_to_its_cap():
    policy = RetryPolicy(initial_interval=1, backoff_factor=3, max_interval=10, jitter=False)
    assert [backoff(policy, attempt) for attempt in (1, 2, 3, 4, 5000)] == [1, 3, 9, 10, 10]


def test_error_handler_runs_after_the_last_attempt_in_place_of_the_edges(run):
    def handler(state, error):
        return Command(update={"log": [(error.node, str(error.error))]}, goto="refund")

    node = failing(*map(ConnectionError, "123"))
    builder = single(Log, node, retry_policy=AT_ONCE, error_handler=handler).add_edge("work", "ship")
    graph = builder.add_node("ship", logs("ship")).add_node("refund", logs("refund")).compile()
    assert run(graph, {})["log"] == [("work", "3"), "refund"]


async def forever(state):
    await asyncio.sleep(PATIENCE)


@pytest.mark.parametrize(("timeout", "kind"), [(0.01, "run"), (TimeoutPolicy(idle_timeout=0.01), "idle")])
def test_timeout_names_the_node(run, timeout, kind):
    with pytest.raises(NodeTimeoutError, match=f"'work' exceeded its {kind} timeout of 0.01s"):
        run(single(Log, forever, timeout=timeout).compile(), {})


def test_send_has_its_own_timeout(run):
    builder = StateGraph(Log).add_node(forever)
    with pytest.raises(NodeTimeoutError):
        run(builder.add_conditional_edges(START, lambda s: Send("forever", {}, timeout=0.01)).compile(), {})


@pytest.mark.parametrize("sign", ["heartbeat", "stream_writer"])
def test_signs_of_life_put_off_the_idle_timeout_but_not_the_run_timeout(sign):
    # On the run's own loop, so a busy machine delays the node and its watch alike.
    async def node(state, runtime):
        while True:
            runtime.heartbeat() if sign == "heartbeat" else runtime.stream_writer(1)
            await asyncio.sleep(0)

    graph = single(Log, node, timeout=TimeoutPolicy(run_timeout=0.6, idle_timeout=0.5)).compile()
    with pytest.raises(NodeTimeoutError) as caught:
        asyncio.run(graph.ainvoke({}))
    assert caught.value.kind == "run"


def test_thread_that_outlives_its_timeout_changes_nothing(run):
    released, over = threading.Event(), threading.Event()

    def slow(state, writer):
        released.wait(PATIENCE)
        writer("late")
        over.set()
        return {"log": ["late"]}

    def handler(state):
        released.set()
        return {"log": [over.wait(PATIENCE)]}

    graph = single(Log, slow, timeout=0.01, error_handler=handler).compile()
    assert run.stream(graph, {}, stream_mode=["custom", "values"]) == [("values", {"log": [True]})]


def test_cache_is_keyed_by_input_whatever_the_order_of_its_keys(run):
    node = counted(lambda state: {"y": [1]})
    graph = single(Pair, node, cache_policy=CachePolicy()).compile(cache=InMemoryCache())
    run(graph, {"x": {"a": 1, "b": 2}})["y"].append("edited by the caller")
    assert run.stream(graph, {"x": {"b": 2, "a": 1}}) == [
        {"work": {"y": [1]}, "__metadata__": {"cached": True}}
    ]
    for other in (1, True, "1"):
        run(graph, {"x": other})
    assert len(node.calls) == 4
    run.method(graph, "clear_cache")
    run(graph, {"x": 1})
    assert len(node.calls) == 5


@pytest.mark.parametrize(("ttl", "calls"), [(None, 1), (0, 2)])
def test_cache_with_a_key_function_and_a_lifetime(run, ttl, calls):
    node = counted(lambda state: Command(goto="next"))
    policy = CachePolicy(key_func=lambda state: "same", ttl=ttl)
    builder = single(Pair, node, cache_policy=policy, destinations=["next"])
    graph = builder.add_node("next", lambda state: {"y": 1}).compile(cache=InMemoryCache())
    assert [run(graph, {"x": x})["y"] for x in "ab"] == [1, 1]
    assert len(node.calls) == calls


def test_failure_is_not_cached(run):
    builder = single(Pair, failing(OSError(), then={"x": "ok"}), cache_policy=CachePolicy())
    graph = builder.compile(cache=InMemoryCache())
    with pytest.raises(OSError):
        run(graph, {})
    assert run(graph, {}) == {"x": "ok"}


def cached(schema, node, **options):
    return single(schema, node, cache_policy=CachePolicy()).compile(cache=InMemoryCache(), **options)


def ask(state):
    return {"log": [interrupt("approve?")]}


@pytest.mark.parametrize("where", ["node", "subgraph", "task"])
def test_an_answer_is_never_served_to_another_thread(run, where):
    inner, asking_task = line(Log, ask), task(ask)
    node = {"node": ask, "subgraph": inner, "task": lambda state: asking_task(state).result()}[where]
    graph = cached(Log, node, checkpointer=InMemorySaver())
    run(graph, {}, THREAD)
    assert run(graph, Command(resume="yes"), THREAD) == {"log": ["yes"]}
    assert "__interrupt__" in run(graph, {}, {"configurable": {"thread_id": "other"}})


def test_the_same_chat_hits_the_cache_and_its_result_applies_to_this_runs_messages(run):
    node = counted(lambda state: {"messages": [RemoveMessage(state["messages"][0].id), AIMessage("hi")]})
    graph = cached(MessagesState, node)
    assert [texts(run(graph, say(text))) for text in ("a", "a", "b")] == [["hi"]] * 3
    assert len(node.calls) == 2


def test_neither_a_retry_nor_a_handler_sees_what_a_failed_attempt_edited(run):
    seen = []

    def spoil(state):
        seen.append((len(state["x"]["items"]), state["y"].content))
        state["x"]["items"].append(1)
        state["y"].content += "!"
        raise ConnectionError

    def handler(state):
        seen.append((len(state["x"]["items"]), state["y"].content))

    policy = RetryPolicy(initial_interval=0, max_attempts=2, jitter=False)
    graph = single(Pair, spoil, retry_policy=policy, error_handler=handler).compile()
    assert run(graph, {"x": {"items": []}, "y": AIMessage("hi")})["x"] == {"items": []}
    assert seen == [(0, "hi")] * 3
