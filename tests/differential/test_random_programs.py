"""Plait against the real LangGraph. For a long run: python -m tests.differential.comparing 1000"""

from pathlib import Path

import pytest

from tests.differential.building import Builder
from tests.differential.comparing import LANGGRAPH, PLAIT, compare, explain
from tests.differential.generating import generate
from tests.differential.playing import Player
from tests.differential.programs import (
    START,
    Edge,
    Edit,
    Finish,
    Graph,
    Node,
    Proceed,
    Program,
    Resume,
    Route,
    Sent,
    Steer,
    Turn,
)
from tests.differential.rules import Rule

SEEDS = range(80)
LOG = ("log",)


def test_the_peer_is_the_real_one():
    assert LANGGRAPH.StateGraph.__module__.startswith("langgraph.")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_does_the_same_in_both(seed):
    program = generate(seed)
    if compare(program):
        pytest.fail(explain(program), pytrace=False)


def side_by_side(*nodes, **options):
    return Graph(nodes, tuple(Edge((START,), node.name) for node in nodes), **options)


def in_a_row(*nodes, **options):
    names = [START, *(node.name for node in nodes)]
    return Graph(nodes, tuple(Edge((names[index],), name) for index, name in enumerate(names[1:])), **options)


def once(graph, *actions, **options):
    return Program(graph, (Turn(), *actions), **options)


HALF_DONE = side_by_side(Node("a", writes=LOG), Node("b", asks=1))
EXAMPLES = {
    Rule.UNDECLARED_IS_DROPPED: once(
        in_a_row(
            Node("a", calls=Graph((Node("aa"),), (Route(START, ((Sent("aa"),),)),))), reduced=("log", "total")
        )
    ),
    Rule.NO_WRITES: once(in_a_row(Node("a", calls=in_a_row(Node("aa"), reduced=("total",))))),
    Rule.DEFERRED_WAITS: once(
        Graph(
            (Node("a", goto=(Sent("b"), "c")), Node("b", writes=LOG), Node("c", defer=True)),
            (Edge((START,), "a"),),
        )
    ),
    Rule.NEXT_IN_ORDER_OF_UPDATES: once(
        Graph((Node("a", asks=1), Node("b", asks=1)), (Route(START, ((Sent("a"), "b"),)),))
    ),
    Rule.FAILED_STEP_STREAMS_LESS: once(
        side_by_side(Node("a", fails=True), Node("b", asks=1)), is_async=True, streams=True
    ),
    Rule.SUBGRAPH_WRITES: once(in_a_row(Node("a", subgraph=in_a_row(Node("aa", writes=LOG))))),
    Rule.HANDOFF_SIBLINGS: once(
        in_a_row(Node("a", subgraph=side_by_side(Node("aa", to_parent=True), Node("ab", writes=LOG))))
    ),
    Rule.CONFLICT_BEFORE_PAUSE: once(
        in_a_row(
            Node(
                "a",
                calls=side_by_side(
                    Node("aa", writes=("note",)),
                    Node("ab", writes=("note",)),
                    Node("ac", asks=1),
                    plain=("note",),
                ),
            )
        )
    ),
    Rule.ANSWER_IS_USED_ONCE: once(in_a_row(Node("a", asks=2)), Resume(), Proceed()),
    Rule.ANSWERED_IS_NOT_PENDING: once(
        in_a_row(Node("a", subgraph=in_a_row(Node("aa", asks=1, pause_after=True)))), Resume()
    ),
    Rule.NEW_ANSWER_REPLACES: once(
        in_a_row(Node("a", calls=side_by_side(Node("aa", asks=1, fails=True), Node("ab", asks=2)))),
        Finish(),
        is_async=True,
    ),
    Rule.TURN_KEEPS_FINISHED: once(HALF_DONE, Turn()),
    Rule.TURN_DROPS_WAITING: once(
        Graph(
            (Node("a", defer=True, goto=("b", "c")), Node("b", defer=True), Node("c", pause_before=True)),
            (Edge((START,), "a"),),
        ),
        Turn(),
    ),
    Rule.OVERWRITE_NEEDS_NO_REDUCER: once(
        in_a_row(Node("a", writes=LOG, overwrites=True), reduced=(), plain=LOG)
    ),
    Rule.COMMAND_JOINS_THE_STEP: once(
        Graph((Node("a"), Node("b", asks=1)), (Edge((START,), "a"),)), Steer(goto=("b",))
    ),
    Rule.EDIT_KEEPS_FINISHED: once(HALF_DONE, Edit(LOG), Finish()),
    Rule.EDIT_COMPLETES_ONE_NODE: once(side_by_side(Node("a", asks=1), Node("b", asks=1)), Edit(LOG, "a")),
    Rule.EDIT_AS_LAST_WRITER: once(Graph((Node("a"),), (Route(START, ((Sent("a"),),)),)), Edit(LOG)),
}


@pytest.mark.parametrize("rule", Rule)
def test_each_rule_is_a_real_difference_and_is_documented(rule):
    assert compare(EXAMPLES[rule]) is None
    assert compare(EXAMPLES[rule], rules=set(Rule) - {rule})
    assert f"\n| {rule.value} |" in (Path(__file__).parents[2] / "docs/migrating.md").read_text()


# Each of these has shown a fault that only a few seeds reach.
FOUND = {
    "a command names a node twice": once(in_a_row(Node("a")), Steer(goto=("a", "a"))),
    "a command's nodes are reduced by name": once(
        Graph((Node("a", writes=LOG), Node("b", writes=LOG, pause_before=True)), (Edge((START,), "b"),)),
        Steer(goto=("a",)),
    ),
    "a command's deferred node waits": once(
        Graph((Node("a", defer=True), Node("b", writes=LOG, pause_before=True)), (Edge((START,), "b"),)),
        Steer(goto=("a",)),
    ),
    "new input keeps the update of a command that has restarted the thread": once(
        Graph((Node("a"), Node("b", asks=1)), (Edge((START,), "a"),)), Steer(LOG, goto=("b",)), Turn()
    ),
    "a finished task that is alone in its step is streamed once": once(
        Graph(
            (Node("a"), Node("b"), Node("c", asks=1)),
            (Edge((START,), "a"), Edge((START,), "c"), Edge(("b",), "a")),
        ),
        Edit(as_node="b"),
        Resume(),
        streams=True,
    ),
    "a state that is sent on comes back once": once(
        Graph(
            (
                Node("a", writes=LOG, goto=(Sent("b", whole=True),)),
                Node("b", goto=(Sent("c", whole=True),)),
                Node("c", subgraph=in_a_row(Node("ca", writes=LOG))),
            ),
            (Edge((START,), "a"),),
        )
    ),
}


@pytest.mark.parametrize("name", FOUND)
def test_a_program_that_once_differed(name):
    assert compare(FOUND[name]) is None


# LangGraph cannot be made to do what Plait does in these two, so the generator leaves them out.


def seen_in_plait(program):
    return [seen for _, seen in Player(program, Builder(PLAIT, is_async=False)).play()]


def test_the_later_of_two_commands_in_one_step_wins():
    graph = in_a_row(Node("a", asks=1), plain=("note",))
    _, first, second, _ = seen_in_plait(once(graph, Steer(("note",)), Steer(("note",))))
    assert (first["values"]["note"], second["values"]["note"]) == ("command2;", "command3;")


def test_a_subgraph_that_keeps_its_state_runs_again_after_a_resume():
    nodes = (
        Node("a", goto=("b",), pause_after=True),
        Node("b", subgraph=in_a_row(Node("ba", writes=LOG), checkpointer=True)),
    )
    paused, resumed, _ = seen_in_plait(once(side_by_side(*nodes), Resume()))
    assert (len(paused["values"]["log"]), len(resumed["values"]["log"])) == (2, 3)
