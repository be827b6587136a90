"""The memory that reading a thread takes, and that the cache of recent states holds."""

import gc
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from langchain_core.messages import AIMessage

from plait import END, START, MessagesState, StateGraph
from plait.checkpoint import InMemorySaver, SqliteSaver, log, rebuilding
from tests.checkpoint.graphs import State, chain, on


@contextmanager
def traced():
    gc.collect()
    tracemalloc.start()
    memory = SimpleNamespace()
    try:
        yield memory
        gc.collect()
        memory.held, memory.peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


STEPS = 400
PIECE = 1000
# The first value, and the next one given a new piece of text.
GROWING = {
    "text": ("", lambda old, new: old + new),
    "text with a footer": ("The end.", lambda old, new: old[:-8] + new + old[-8:]),
    "text that grows at its start": ("", lambda old, new: new + old),
    "text in a dict": ({"draft": ""}, lambda old, new: {"draft": old["draft"] + new}),
    "text in the last item": (["a", ""], lambda old, new: ["a", old[1] + new]),
}


def grown(kind):
    (first, grow), saver, pieces = (
        GROWING[kind],
        InMemorySaver(),
        [f"{n:08}" * (PIECE // 8) for n in range(STEPS)],
    )
    builder = StateGraph(State).add_node("a", lambda state: {"data": grow(state["data"], pieces.pop())})
    graph = (
        builder.add_edge(START, "a")
        .add_conditional_edges("a", lambda _: "a" if pieces else END)
        .compile(saver)
    )
    result = graph.invoke({"data": first}, on("t"))
    saver.recent.forget("t")
    return graph, result


@pytest.mark.parametrize("kind", GROWING)
def test_a_growing_text_is_built_once(kind, monkeypatch):
    graph, result = grown(kind)
    copies, apply = [], rebuilding.apply
    monkeypatch.setattr(rebuilding, "apply", lambda *args: copies.append(1) or apply(*args))
    with traced() as memory:
        assert graph.get_state(on("t")).values == result
    assert memory.peak < 6 * STEPS * PIECE
    assert len(copies) < 10


def test_history_keeps_few_states_and_replays_each_patch_few_times(monkeypatch):
    graph, _ = grown("text")
    replayed = []
    monkeypatch.setattr(
        log, "rebuild", lambda state, steps: replayed.append(len(steps)) or rebuilding.rebuild(state, steps)
    )
    with traced() as memory:
        lengths = [len(snapshot.values.get("data", "")) for snapshot in graph.get_state_history(on("t"))]
    assert lengths[:-1] == list(range(STEPS * PIECE, -1, -PIECE))
    assert memory.peak < 14 * STEPS * PIECE
    assert sum(replayed) < 12 * STEPS


CACHED = {
    "rows": (State, lambda: {"data": [{"id": n, "ok": True} for n in range(800)]}),
    "numbers": (State, lambda: {"data": {str(n): [n / 7] for n in range(800)}}),
    "wide text": (State, lambda: {"data": "😀".ljust(50_000)}),
    "messages": (
        MessagesState,
        lambda: {"messages": [AIMessage("hi", additional_kwargs={"n": [n]}) for n in range(60)]},
    ),
}


@pytest.mark.parametrize("kind", CACHED)
def test_the_cache_holds_about_what_it_may(kind, tmp_path):
    state, make = CACHED[kind]
    with SqliteSaver(tmp_path / "threads.db") as saver:
        saver.recent.MAX_BYTES = limit = 2**20
        graph = chain(saver, state, a=lambda _: make())
        graph.invoke({}, on("warm"))
        with traced() as memory:
            for thread in range(12):
                graph.invoke({}, on(thread))
    assert limit / 2 < memory.held < limit * 1.1


def test_a_state_too_large_for_the_cache_leaves_the_others_there():
    saver = InMemorySaver()
    saver.recent.MAX_BYTES = 50_000
    graph = chain(saver, a=lambda _: None)
    for thread, size in ("small", 10), ("large", 60_000):
        graph.invoke({"data": "x" * size}, on(thread))
    cached = [
        bool(saver.recent.get(thread, "", saver.get(on(thread))["id"])) for thread in ("small", "large")
    ]
    assert cached == [True, False]
