import pytest

from plait import Command
from plait.checkpoint import InMemorySaver, copying
from plait.errors import EmptyInputError, StorageError
from tests.checkpoint.graphs import asks, chain, counting, on, rows, says, side_by_side

T = on("t")


def test_only_the_latest_checkpoint_is_left(saver, call):
    graph = chain(saver, a=says("a"), inner=chain(b=says("b")))
    for thread in "t", "t", "u":
        graph.invoke({}, on(thread))
    latest, earlier, *_ = graph.get_state_history(T)
    untouched = rows(saver, "u")
    call(saver, "prune", ["t", "missing"])
    assert list(graph.get_state_history(T)) == [latest._replace(parent_config=None)]
    assert (len(rows(saver, "t")), rows(saver, "u")) == (1, untouched)
    with pytest.raises(EmptyInputError, match="pruned"):
        graph.invoke(None, earlier.config)
    assert graph.invoke({}, T)["log"] == ["a", "b"] * 3
    call(saver, "prune", ["t"], strategy="delete")
    assert saver.thread_ids() == ["u"]


def test_an_unknown_strategy_is_refused():
    with pytest.raises(ValueError, match="keep_latest"):
        InMemorySaver().prune(["t"], strategy="oldest")


SHAPES = {
    "parallel": lambda ran: side_by_side(one=ran, two=asks),
    "nested": lambda ran: chain(one=ran, deeper=chain(two=says("two"), ask=asks), three=says("three")),
    "keeping": lambda ran: counting(one=ran, ask=asks),
    "keeping inside": lambda ran: chain(one=ran, deeper=counting(ask=asks)),
    "keeping outside": lambda ran: counting(one=ran, deeper=chain(two=says("two"), ask=asks)),
}


def deepest(state):
    inner = [task.state for task in state.tasks if task.state]
    return deepest(inner[0]) if inner else state


def fork_root(graph):
    graph.invoke(None, list(graph.get_state_history(T))[-3].config)


def fork_subgraph(graph):
    graph.invoke(None, deepest(graph.get_state(T, subgraphs=True)).parent_config)


def edit_subgraph(graph):
    inner = deepest(graph.get_state(T, subgraphs=True))
    graph.update_state(inner.config, {"log": ["edited"]}, as_node=inner.next[0])


def story(saver, shape, detour, durability, *, prune):
    """Everything that a user sees of three paused runs, with or without pruning at every chance."""
    seen = []
    inner = SHAPES[shape](lambda state: seen.append("ran") or {"log": ["one"]})
    graph = chain(saver, first=says("first"), inner=inner, last=says("last"))
    for turn in range(3):
        graph.invoke({"log": [turn]}, T, durability=durability)
        if turn == 1 and detour:
            detour(graph)
        for _ in range(2):
            if prune and (turn or not detour):
                saver.prune(["t"])
            state = deepest(graph.get_state(T, subgraphs=True))
            seen.append((state.values, state.next, [item.value for item in state.interrupts]))
            if graph.get_state(T).next:
                answer = Command(resume=f"answer {turn}") if state.interrupts else None
                seen.append(graph.invoke(answer, T, durability=durability))
        if turn == 0 and not detour:
            assert seen[-2]["log"].count("one") == seen.count("ran") == 1
    return seen


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("detour", "durability"),
    [
        (None, "async"),
        (None, "exit"),
        (fork_root, "async"),
        (fork_subgraph, "async"),
        (edit_subgraph, "async"),
    ],
)
def test_pruning_changes_nothing_that_happens_next(shape, detour, durability):
    pruned, whole = InMemorySaver(), InMemorySaver()
    pruned.recent.MAX_STATES = 0
    expected = story(whole, shape, detour, durability, prune=False)
    assert story(pruned, shape, detour, durability, prune=True) == expected
    assert len(rows(pruned, "t")) == 1 + shape.startswith("keeping")


def test_a_pause_in_a_subgraph_survives_on_every_back_end(saver):
    expected = story(InMemorySaver(), "keeping outside", fork_subgraph, "sync", prune=False)
    assert story(saver, "keeping outside", fork_subgraph, "sync", prune=True) == expected


@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("prune", [False, True])
def test_a_subgraphs_memory_follows_the_branch(prune, durability):
    saver = InMemorySaver()
    graph = chain(saver, inner=counting())
    graph.invoke({}, T, durability=durability)
    first = graph.get_state(T).config
    graph.invoke({}, T, durability=durability)
    graph.update_state(first, None, as_node="__copy__")
    if prune:
        saver.prune(["t"])
    assert graph.invoke({}, T)["log"] == ["visit 1", "visit 2"]


@pytest.mark.parametrize("strategy", ["keep_latest", "delete"])
def test_a_reader_does_not_take_a_prune_for_damage(reopen, strategy, monkeypatch):
    writer, reader = reopen(), reopen()
    chain(writer, a=says("a")).invoke({}, T)
    read = reader.read_records

    def read_then_prune(*arguments):
        found = read(*arguments)
        writer.prune(["t"], strategy=strategy)
        return found

    monkeypatch.setattr(reader, "read_records", read_then_prune)
    if strategy == "delete":
        with pytest.raises(StorageError, match="deleted while it was being read"):
            reader.get(T)
    else:
        assert reader.get(T)["channel_values"] == {"log": ["a"]}


@pytest.mark.parametrize("pruned", [False, True])
def test_a_thread_is_copied_whole_however_long_or_pruned(saver, monkeypatch, pruned):
    monkeypatch.setattr(copying, "_ROWS_AT_A_TIME", 2)
    graph = chain(saver, a=says("a"), inner=chain(b=says("b"), c=asks))
    graph.invoke({}, on("t"))
    if pruned:
        saver.prune(["t"])
    copying.copy_thread(saver, "t", "copy")
    assert rows(saver, "copy") == rows(saver, "t")
    assert graph.invoke(Command(resume="yes"), on("copy"))["log"] == ["a", "b", "yes"]
