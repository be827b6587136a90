import operator
import threading
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, RemoveMessage

from plait import END, MessagesState, Overwrite
from plait.checkpoint import InMemorySaver
from plait.errors import InvalidUpdateError, PlaitWarning
from plait.reducers import REMOVE_ALL_MESSAGES, add_messages, append_to_list, merge_dicts
from tests.graph.harness import PATIENCE, THREAD, Log, Pair, fan, line, logs, saved, say, single, texts


class Both(Log, Pair):
    pass


def log_with(reducer, kind=list):
    class State(TypedDict):
        log: Annotated[kind, reducer]

    return State


def test_parallel_tasks_see_one_state_and_merge_by_name_whoever_ends_first(run):
    z_reported = threading.Event()

    def a(state):
        assert z_reported.wait(PATIENCE)
        return {"log": [("a", len(state["log"]))]}

    graph = fan(Log, z=logs("z"), a=a).compile()
    parts = run.stream(
        graph,
        {"log": [0]},
        stream_mode=["updates", "values"],
        each=lambda p: "z" in p[1] and z_reported.set(),
    )
    assert parts[-1] == ("values", {"log": [0, ("a", 1), "z"]})


def test_clash_on_a_plain_field_names_both_nodes_and_commits_nothing(run):
    builder = fan(Both, left=lambda state: {"x": 1, "log": ["l"]}, right=lambda state: {"x": 2})
    graph = builder.compile(InMemorySaver())
    with pytest.raises(InvalidUpdateError, match=r"(?s)'left' and 'right'.*'x'.*Annotated\["):
        run(graph, {"x": 0}, THREAD)
    assert next(graph.get_state_history(THREAD)).values == {"x": 0, "log": []}


def test_failing_reducer_names_node_and_field_and_leaves_the_value_alone(run):
    def extend(current, update):
        current.extend(update)
        return current

    graph = fan(log_with(extend), good=logs(1), wrong=lambda state: {"log": 5}).compile(InMemorySaver())
    with pytest.raises(TypeError, match="'wrong' into field 'log'"):
        run(graph, {"log": [0]}, THREAD)
    assert next(graph.get_state_history(THREAD)).values == {"log": [0]}


def test_reducer_runs_once_per_update_however_it_is_watched(run):
    updates = []

    def extend(current, update):
        updates.append(update)
        current.extend(update)
        return current

    builder = single(log_with(extend), logs("a")).add_conditional_edges("work", lambda state: END)
    graph = builder.compile(InMemorySaver())
    values = run.stream(graph, {"log": ["in"]}, THREAD, stream_mode="values")
    assert len(list(graph.get_state_history(THREAD))) == 3
    assert (values, updates) == ([{"log": ["in"]}, {"log": ["in", "a"]}], [["in"], ["a"]])


def test_nested_edit_by_a_reducer_lands_once_beside_parallel_routers(run):
    def gather(current, update):
        current.setdefault("items", []).append(update)
        return current

    builder = fan(log_with(gather, dict), a=lambda state: {"log": "a"}, b=lambda state: {"log": "b"})
    for name in "ab":
        builder.add_conditional_edges(name, lambda state: END)
    assert run(builder.compile(), {"log": "in"}) == {"log": {"items": ["in", "a", "b"]}}


@pytest.mark.parametrize("reset", [Overwrite(["new"]), {"__overwrite__": ["new"]}])
@pytest.mark.parametrize("start", [{}, {"log": ["old"]}])
def test_overwrite_goes_past_the_reducer(run, reset, start):
    graph = line(log_with(operator.add, list | None), lambda state: {"log": reset}, logs("next"))
    assert run(graph, start) == {"log": ["new", "next"]}


def test_overwrite_beats_parallel_updates_and_clashes_with_another(run):
    def reset(state):
        return {"log": Overwrite(["new"])}

    assert run(fan(Log, a=logs("a"), m=reset, z=logs("z")).compile(), {}) == {"log": ["new"]}
    with pytest.raises(InvalidUpdateError, match=r"'a' and 'b'.*one Overwrite"):
        run(fan(Log, a=reset, b=reset).compile(), {})


@pytest.mark.parametrize("reducer", [operator.add, append_to_list, lambda old, new: [*old, *new]])
@pytest.mark.parametrize(
    ("node", "added"), [(lambda state: state, [1]), (lambda state: {"log": [*state["log"], 2]}, [1, 2])]
)
def test_whole_list_returned_is_doubled_with_one_warning(run, reducer, node, added):
    graph = line(log_with(reducer), node)
    with pytest.warns(PlaitWarning, match="'n1' returned the whole of 'log'.*only the new") as caught:
        assert run(graph, {"log": [1]}) == run(graph, {"log": [1]}) == {"log": [1, *added]}
    assert len(caught) == 1


def test_honest_updates_get_no_warning(run):
    assert run(fan(Log, a=logs("fig"), b=logs("fig")).compile(), {"log": ["fig"]}) == {"log": ["fig"] * 3}
    unique = log_with(lambda old, new: list(dict.fromkeys(old + new)))
    assert run(line(unique, lambda state: {"log": [*state["log"], 2, 3]}), {"log": [1]}) == {"log": [1, 2, 3]}
    chat = line(MessagesState, lambda state: {"messages": [*state["messages"], AIMessage("hi")]})
    assert texts(run(chat, say())) == ["hello", "hi"]


def message(identity, text=None):
    return HumanMessage(text or identity, id=identity)


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        (message("c"), "abc"),
        ("c", "abc"),
        (("ai", "c"), "abc"),
        ([{"role": "user", "content": "c"}, AIMessageChunk("d")], "abcd"),
        ([message("c"), message("a", "A")], "Abc"),
        ([RemoveMessage("a")], "b"),
        ([message("c"), RemoveMessage("c")], "ab"),
        ([RemoveMessage("a"), message("a", "A")], "Ab"),
        ([message("c"), RemoveMessage(REMOVE_ALL_MESSAGES), message("x"), message("x", "X")], "X"),
        ([], "ab"),
    ],
)
def test_add_messages(update, expected):
    history = [message("a"), message("b")]
    merged = add_messages(history, update)
    assert "".join(texts(merged)) == expected
    assert all(item.id and not isinstance(item, AIMessageChunk) for item in merged)
    assert texts(history) == ["a", "b"]


def test_removing_an_unknown_message_names_its_id():
    with pytest.raises(ValueError, match="'ghost'"):
        add_messages([message("a")], RemoveMessage("ghost"))


def test_message_has_one_id_in_stream_result_and_checkpoint(run):
    graph = saved(MessagesState, lambda state: {"messages": [AIMessage("hi")]})
    (update,) = run.stream(graph, say(), THREAD)
    assert update["n1"]["messages"][0].id == graph.get_state(THREAD).values["messages"][1].id is not None


def test_append_to_list_and_merge_dicts():
    items, table = [1], {"a": {"deep": 1}, "b": 1}
    assert [append_to_list(items, update) for update in ([2, 3], "ab", None)] == [[1, 2, 3], [1, "ab"], [1]]
    assert merge_dicts(table, {"a": {"other": 2}}) == {"a": {"other": 2}, "b": 1}
    assert (append_to_list(None, 1), merge_dicts(None, None)) == ([1], {})
    assert (items, table) == ([1], {"a": {"deep": 1}, "b": 1})


def test_parallel_nodes_may_each_return_the_whole_history(run):
    def reply(state):
        return {"messages": [*state["messages"], AIMessage("hi")]}

    assert texts(run(fan(MessagesState, a=reply, b=reply).compile(), say())) == ["hello", "hi", "hi"]


def test_an_unknown_removal_is_no_error_where_everything_is_removed():
    update = [RemoveMessage("gone"), RemoveMessage(REMOVE_ALL_MESSAGES), RemoveMessage("old"), "new"]
    assert [message.text for message in add_messages([HumanMessage("old", id="old")], update)] == ["new"]
