"""A graph gives one result however it is run, and wherever it is stopped on the way."""

import asyncio
from contextlib import suppress
from itertools import count
from zlib import crc32

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plait import START, Command, Send, StateGraph, interrupt
from plait.checkpoint import InMemorySaver
from plait.errors import GraphRecursionError, StorageError
from tests.checkpoint.graphs import State, on
from tests.codec.samples import seeded

# The warning says that a list has been added to itself.
pytestmark = pytest.mark.filterwarnings("error::plait.errors.PlaitWarning")

T = on("t")
INPUT = {"log": ["in"]}


@st.composite
def plans(draw, depth=2):
    """For each node: the earlier nodes that lead to it, how they do, if it is deferred, and its subgraph."""
    plan = []
    for index in range(draw(st.integers(1, 3 + depth))):
        sources = draw(st.lists(st.integers(-1, index - 1), min_size=1, max_size=2, unique=True))
        how = draw(st.sampled_from(["edges", "join", "sends"]))
        inner = draw(plans(depth - 1)) if depth and draw(st.integers(0, 4)) == 0 else None
        plan.append((sources, how, draw(st.integers(0, 4)) == 0, inner))
    return plan


def build(plan, before_work, saver=None, prefix="n"):
    def work(name):
        def node(state):
            before_work()
            return {"log": [f"{name} saw {crc32(repr([state['log'], state.get('data')]).encode())}"]}

        return node

    builder = StateGraph(State)
    for index, (sources, how, defer, inner) in enumerate(plan):
        name = f"{prefix}{index}"
        builder.add_node(
            name, build(inner, before_work, None, f"{name}_") if inner else work(name), defer=defer
        )
        names = [START if source < 0 else f"{prefix}{source}" for source in sources]
        if how == "join" and len(names) > 1 and START not in names:
            builder.add_edge(names, name)
            continue
        for source in names:
            if how == "sends":

                def send(state, name=name):
                    return [Send(name, {"log": state["log"][-1:]}), Send(name, state)]

                send.__name__ = f"to_{name}"
                builder.add_conditional_edges(source, send)
            else:
                builder.add_edge(source, name)
    return builder.compile(checkpointer=saver)


def forgetful():
    saver = InMemorySaver()
    saver.recent.MAX_STATES = 0
    return saver


def expected(plan):
    return build(plan, lambda: None).invoke(INPUT)


quick = settings(seeded, max_examples=25)
durabilities = st.sampled_from(["sync", "async", "exit"])


@quick
@given(plans(), durabilities)
def test_sync_and_async_agree(plan, durability):
    graph = build(plan, lambda: None, forgetful())
    assert graph.invoke(INPUT, on("a"), durability=durability) == expected(plan)
    assert asyncio.run(graph.ainvoke(INPUT, T, durability=durability)) == expected(plan)
    assert graph.get_state(T).values == expected(plan)


@quick
@given(plans(), durabilities, st.booleans())
def test_stopping_after_every_step(plan, durability, prune):
    saver = forgetful()
    graph, given_input = build(plan, lambda: None, saver), INPUT
    while given_input or graph.get_state(T).next:
        with suppress(GraphRecursionError):
            graph.invoke(given_input, T, durability=durability, interrupt_after="*")
        given_input = None
        saver.prune(["t"] if prune else [])
    assert graph.get_state(T).values == expected(plan)


@quick
@given(plans(), durabilities, st.booleans())
def test_pausing_in_every_task_and_answering_one_at_a_time(plan, durability, prune):
    saver, answers = forgetful(), []
    graph = build(plan, lambda: answers.append(interrupt("go?")), saver)
    result, turns = graph.invoke(INPUT, T, durability=durability), count()
    while asked := result.get("__interrupt__"):
        saver.prune(["t"] if prune else [])
        result = graph.invoke(Command(resume={asked[-1].id: next(turns)}), T, durability=durability)
    assert result == expected(plan)
    assert answers == list(range(next(turns)))  # no finished task ran again


@quick
@given(plans(), st.sampled_from(["sync", "async"]), st.integers(1, 4), st.booleans())
def test_losing_everything_after_any_write(plan, durability, writes_a_life, use_async):
    saver = forgetful()
    graph, write = build(plan, lambda: None, saver), saver.write
    for life in range(500):
        left = count(writes_a_life + life // 10, -1)

        def dying(*arguments, left=left, **options):
            if next(left) <= 0:
                raise StorageError("the process is gone")
            write(*arguments, **options)

        saver.write = dying
        with suppress(StorageError):
            arguments = (None if life else INPUT, T)
            run = (graph.ainvoke if use_async else graph.invoke)(*arguments, durability=durability)
            assert (asyncio.run(run) if use_async else run) == expected(plan)
            return
    pytest.fail("the run never got to its end")


@quick
@given(plans(), st.data())
def test_replaying_from_any_checkpoint(plan, data):
    graph = build(plan, lambda: None, forgetful())
    graph.invoke(INPUT, T)
    history = list(graph.get_state_history(T))
    for index in data.draw(st.lists(st.integers(0, len(history) - 1), min_size=1, max_size=3)):
        assert graph.invoke(None, history[index].config) == expected(plan)
