"""Runs that begin in every way that a run can."""

import asyncio

from plait import START, Command, StateGraph, interrupt, task
from plait.server.specs import RunSpec
from tests.server.served import Log, first, questions, steps, third

THREAD = {"thread_id": "t"}
START_INPUT = {"log": ["in"]}


def ask_once(state):
    return {"log": [interrupt("One?")]}


def around(inner):
    return StateGraph(Log).add_sequence([("inner", inner), third]).add_edge(START, "inner").compile()


asks_twice = (
    StateGraph(Log).add_sequence([ask_once, ("again", ask_once)]).add_edge(START, "ask_once").compile()
)
gated = (
    StateGraph(Log).add_sequence([first, third]).add_edge(START, "first").compile(interrupt_before=["third"])
)


def calls_gated(state):
    return {"log": gated.invoke({"log": []})["log"]}


@task
def double(number):
    return 2 * number


async def hands_out(state):
    return {"log": [await double(1), await double(2)]}


async def later(state):
    await asyncio.sleep(0)
    return {"log": ["later"]}


side_by_side = StateGraph(Log).add_node(first).add_node(later).add_node(third)
side_by_side.add_edge(START, "first").add_edge(START, "later").add_edge(["first", "later"], "third")


def command(**given):
    return {"command": {"update": None, "resume": None, "goto": [], **given}}


# The graph, what was run before, how many checkpoints to go back, and the run.
CASES = {
    "input": (steps, [], 0, {"input": START_INPUT}),
    "second input": (steps, [START_INPUT], 0, {"input": {"log": ["more"]}}),
    "breakpoint before": (steps, [], 0, {"input": START_INPUT, "interrupt_before": ["third"]}),
    "breakpoint after": (steps, [], 0, {"input": START_INPUT, "interrupt_after": ["first"]}),
    "breakpoint in a subgraph": (around(gated), [], 0, {"input": START_INPUT}),
    "breakpoint in a called graph": (around(calls_gated), [], 0, {"input": START_INPUT}),
    "parallel tasks": (side_by_side.compile(), [], 0, {"input": START_INPUT}),
    "subtasks": (around(hands_out), [], 0, {"input": START_INPUT}),
    "past a breakpoint": (around(gated), [START_INPUT], 0, {}),
    "answer, then another question": (
        questions,
        [START_INPUT],
        0,
        command(resume="red", update={"log": ["u"]}),
    ),
    "second update": (
        questions,
        [START_INPUT, Command(resume="red", update={"log": ["u"]})],
        0,
        command(resume="L", update={"log": ["u"]}),
    ),
    "answer in a subgraph": (around(asks_twice), [START_INPUT], 0, command(resume="red")),
    "goto": (steps, [START_INPUT], 0, command(goto=["second"], update={"log": ["u"]})),
    "command on a new thread": (steps, [], 0, command(update={"log": ["u"]})),
    "fork": (steps, [START_INPUT], 2, {}),
    "fork with input": (steps, [START_INPUT], 2, {"input": {"log": ["more"]}}),
    "fork with an update": (steps, [START_INPUT], 2, command(update={"log": ["u"]})),
    "fork with an answer": (asks_twice, [START_INPUT, Command(resume="a")], 1, command(resume="b")),
}


def set_scene(case, saver, **options):
    """Runs what comes before, and returns the graph and the run."""
    source, earlier, back, run = CASES[case]
    graph, address = source.copy({"checkpointer": saver}), THREAD
    for value in earlier:
        graph.invoke(value, {"configurable": THREAD})
    if back:
        address = list(graph.get_state_history({"configurable": THREAD}))[back].config["configurable"]
    return graph, RunSpec("r", "t", "graph", {"configurable": {**address, "run_id": "r"}}, **run, **options)


def standing(graph):
    state = graph.get_state({"configurable": THREAD})
    return state.values, state.next, [item.value for item in state.interrupts]
