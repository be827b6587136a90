import operator
from typing import Annotated, Literal, TypedDict

import pytest

from plait import END, START, Command, StateGraph
from plait.errors import EmptyInputError, InvalidGraphError, InvalidUpdateError, PlaitWarning
from tests.graph.harness import Log, Pair, idle, line, saved, single


class Highest(TypedDict):
    log: Annotated[list, max]


class OneArgument(TypedDict):
    total: Annotated[int, operator.neg]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b: b.add_edge("work", "wrok"), "`wrok`.*Did you mean 'work'"),
        (lambda b: b.add_edge("wrok", END), "'wrok'.*Did you mean 'work'"),
        (lambda b: b.add_edge(["work", "ghost"], END), "'ghost'"),
        (lambda b: b.add_conditional_edges("ghost", idle), "'ghost'"),
        (lambda b: b.add_conditional_edges("work", idle, {1: "ghost"}), "`ghost`, from 'work'"),
        (lambda b: b.add_node("other", idle, destinations=["ghost"]), "`ghost`, from 'other'"),
        (lambda b: b.add_node("work", idle), "`work` already"),
        (lambda b: b.add_node(END, idle), "reserved"),
        (lambda b: b.add_node("a|b", idle), r"reserved.*'a\|b'"),
        (lambda b: b.add_node("lonely"), "needs a function.*'lonely'"),
        (lambda b: b.add_node("five", 5).add_edge(START, "five"), "'five' must be a function"),
        (
            lambda b: b.add_node("raw", StateGraph(Log)).add_edge(START, "raw"),
            "'raw' must be.*compiled graph",
        ),
        (lambda b: b.add_node("slow", idle, timeout=0), "greater than 0"),
        (lambda b: b.add_node("other", idle, input_schema=Highest), "'log'.*different reducer.*Highest"),
        (lambda b: b.add_edge(END, "work"), "END cannot"),
        (lambda b: b.add_edge("work", START), "START cannot"),
        (lambda b: b.compile(interrupt_before=["wrok"]), "`wrok`.*Did you mean 'work'"),
        (lambda b: StateGraph(Log).add_node(idle), "add an edge from START"),
        (lambda b: StateGraph(OneArgument), r"'total'.*\(current, update\)"),
    ],
)
def test_broken_graph_is_refused_with_the_culprit_named(mistake, message):
    with pytest.raises(InvalidGraphError, match=message):
        mistake(single(Log, idle)).compile()


def test_unreachable_nodes_get_one_warning_at_the_callers_line():
    builder = single(Log, idle).add_node("island", idle).add_node("shore", idle).add_edge("island", "shore")
    with pytest.warns(PlaitWarning, match="'island', 'shore'.*Add an edge") as caught:
        builder.compile()
    assert [warning.filename for warning in caught] == [__file__]


def annotated(state) -> Command[Literal["next"]]:
    return Command(goto="next")


def go(name):
    return Command(goto=name)


@pytest.mark.parametrize("node", [annotated, lambda state: Command(goto="next"), lambda state: go("next")])
def test_node_reached_by_a_command_is_not_called_unreachable(node):
    assert single(Pair, node).add_node("next", lambda state: {"x": 1}).compile().invoke({}) == {"x": 1}


def test_compiled_graph_is_unaffected_by_later_building():
    builder = single(Pair, lambda state: {"x": 1})
    graph = builder.compile()
    builder.add_node("later", lambda state: {"x": 2}).add_edge("work", "later")
    assert (graph.invoke({}), builder.compile().invoke({})) == ({"x": 1}, {"x": 2})


@pytest.mark.parametrize(
    ("value", "arguments", "error", "message"),
    [
        (None, {}, EmptyInputError, "no input"),
        ("text", {}, InvalidUpdateError, "Expected dict, got 'text'"),
        ({}, {"config": "main"}, ValueError, "config must be a dict"),
        ({}, {"config": {"recursion_limit": 0}}, ValueError, "recursion_limit must be at least 1"),
        ({}, {"config": {"max_concurrency": "2"}}, ValueError, "max_concurrency"),
        ({}, {"stream_mode": "update"}, ValueError, "'update'.*updates"),
        ({}, {"stream_mod": "values"}, TypeError, "Did you mean 'stream_mode'"),
        ({}, {"durability": "never"}, ValueError, "'exit', not 'never'"),
        ({}, {"version": "v9"}, ValueError, "'v3', not 'v9'"),
    ],
)
def test_bad_call_is_refused(run, value, arguments, error, message):
    with pytest.raises(error, match=message):
        run(line(Pair, idle), value, **arguments)


def test_checkpointer_without_a_thread_shows_the_config_to_pass(run):
    with pytest.raises(ValueError, match='"thread_id": '):
        run(saved(Pair, idle), {})


def test_text_drawing():
    def choose(state) -> Literal["work", "__end__"]: ...

    builder = single(Log, idle).add_node("check", idle).add_edge("work", "check")
    assert builder.add_conditional_edges("check", choose).compile().get_graph().draw_ascii().splitlines() == [
        "__start__",
        "  --> work",
        "work",
        "  --> check",
        "check",
        "  ..> __end__",
        "  ..> work",
    ]


def test_mermaid_drawing_labels_choices_and_opens_subgraphs():
    builder = single(Log, line(Log, idle, idle)).add_conditional_edges(
        "work", idle, {"again": "work", "done": END}
    )
    closed, opened = (builder.compile().get_graph(xray=xray).draw_mermaid() for xray in (False, True))
    assert "__start__ --> work;" in closed and "work -. &nbsp;done&nbsp; .-> __end__;" in closed
    assert "subgraph work" in opened and "subgraph" not in closed
