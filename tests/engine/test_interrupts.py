import asyncio
from contextlib import suppress

import pytest
from pydantic import BaseModel, ValidationError

from plait import START, Command, RetryPolicy, Send, StateGraph, interrupt
from plait.checkpoint import InMemorySaver
from plait.errors import InvalidResumeError
from tests.graph.harness import THREAD, Log, Pair, counted, fan, line, logs, questions, saved, single


def asks(*topics):
    return lambda state: {"log": [interrupt(topic) for topic in topics]}


@pytest.mark.parametrize("answer", ["yes", None, False, 0, "", {}, [], {"ok": True}])
def test_any_value_is_an_answer(run, answer):
    graph = saved(Log, logs("first"), asks("sure?"))
    paused = run(graph, {}, THREAD)
    assert (paused["log"], questions(paused)) == (["first"], ["sure?"])
    assert run(graph, Command(resume=answer), THREAD) == {"log": ["first", answer]}


def test_several_questions_in_one_node(run):
    graph = saved(Log, asks("size?", "colour?"))
    run(graph, {}, THREAD)
    paused = run(graph, Command(resume="large"), THREAD)
    snapshot = graph.get_state(THREAD)
    assert (questions(paused), snapshot.next) == (["colour?"], ("n1",))
    assert list(snapshot.interrupts) == paused["__interrupt__"] == run(graph, None, THREAD)["__interrupt__"]
    assert run(graph, Command(resume="red"), THREAD) == {"log": ["large", "red"]}


def test_answer_is_not_used_again_by_a_later_node(run):
    graph = saved(Log, asks("one?"), asks("two?"))
    run(graph, {}, THREAD)
    assert questions(run(graph, Command(resume=1), THREAD)) == ["two?"]


def test_parallel_questions_are_answered_by_id_in_any_order(run):
    work = counted(lambda topic: {"log": [f"{topic}={interrupt(topic)}"]})
    builder = StateGraph(Log).add_node("work", work)
    graph = builder.add_conditional_edges(START, lambda s: [Send("work", t) for t in "ab"]).compile(
        InMemorySaver()
    )
    a, b = run(graph, {}, THREAD)["__interrupt__"]
    assert run(graph, Command(resume={b.id: 2}), THREAD)["__interrupt__"] == [a]
    assert run(graph, Command(resume={a.id: 1}), THREAD) == {"log": ["a=1", "b=2"]}
    assert work.calls.count("b") == 2


@pytest.mark.parametrize(("answer", "message"), [("yes", "say which"), ({"5a" * 16: "yes"}, "5a" * 16)])
def test_answer_that_fits_no_question_changes_nothing(run, answer, message):
    graph = fan(Log, a=asks("a"), b=asks("b")).compile(InMemorySaver())
    pending = run(graph, {}, THREAD)["__interrupt__"]
    with pytest.raises(InvalidResumeError, match=f"{message}.*{pending[0].id}"):
        run(graph, Command(resume=answer, update={"log": ["lost"]}), THREAD)
    assert run(graph, Command(resume={item.id: item.value for item in pending}), THREAD) == {
        "log": ["a", "b"]
    }


def test_resume_with_nothing_to_resume(run):
    with pytest.raises(InvalidResumeError, match="without checkpointer"):
        run(line(Log, asks("?")), Command(resume=1))
    with pytest.raises(InvalidResumeError, match="'main' has no run to resume"):
        run(saved(Log, asks("?")), Command(resume=1), THREAD)


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_finished_sibling_of_a_paused_task_never_runs_again(run, durability):
    charge = counted(logs("charged"))
    builder = fan(Log, approve=asks("ship?"), charge=charge).add_node("receipt", logs("receipt"))
    graph = builder.add_edge("charge", "receipt").compile(InMemorySaver())
    assert run(graph, {}, THREAD, durability=durability)["log"] == ["charged"]
    assert graph.get_state(THREAD).next == ("approve",)
    assert run(graph, Command(resume="yes"), THREAD, durability=durability)["log"] == [
        "yes",
        "charged",
        "receipt",
    ]
    assert len(charge.calls) == 1


def test_join_remembers_its_arrivals_across_a_pause(run):
    builder = fan(Log, a=logs("a"), b=logs("b")).add_node("b2", asks("?")).add_node("z", logs("z"))
    graph = builder.add_edge("b", "b2").add_edge(["a", "b2"], "z").compile(InMemorySaver())
    run(graph, {}, THREAD)
    assert run(graph, Command(resume="b2"), THREAD)["log"] == ["a", "b", "b2", "z"]


def catches_everything(state):
    with suppress(Exception):
        return {"x": interrupt("sure?")}
    return {"x": "swallowed"}


async def asks_in_a_task_group(state):
    async def ask():
        return interrupt("sure?")

    async with asyncio.TaskGroup() as group:
        answer = group.create_task(ask())
    return {"x": answer.result()}


@pytest.mark.parametrize("node", [catches_everything, asks_in_a_task_group])
@pytest.mark.parametrize(
    "policies", [{}, {"retry_policy": RetryPolicy(retry_on=Exception), "timeout": 60, "error_handler": dict}]
)
def test_a_pause_is_not_an_error(run, node, policies):
    graph = single(Pair, node, **policies).compile(InMemorySaver())
    assert questions(run(graph, {}, THREAD)) == ["sure?"]
    assert run(graph, Command(resume="yes"), THREAD) == {"x": "yes"}


def test_answer_that_made_its_node_fail_can_be_corrected(run):
    graph = saved(Pair, lambda state: {"x": 1 / interrupt("divisor?")})
    run(graph, {}, THREAD)
    with pytest.raises(ZeroDivisionError):
        run(graph, Command(resume=0), THREAD)
    assert [item.value for item in graph.get_state(THREAD).interrupts] == ["divisor?"]
    assert run(graph, Command(resume=2), THREAD) == {"x": 0.5}


def test_answer_survives_a_failure_after_it(run):
    outages = [OSError()]

    def node(state):
        answer = interrupt("sure?")
        if outages:
            raise outages.pop()
        return {"x": answer}

    graph = saved(Pair, node)
    run(graph, {}, THREAD)
    with pytest.raises(OSError):
        run(graph, Command(resume="yes"), THREAD)
    assert run(graph, None, THREAD) == {"x": "yes"}


def test_answer_that_breaks_the_schema_leaves_the_question_open(run):
    class Age(BaseModel):
        years: int

    graph = saved(Pair, lambda state: {"x": interrupt("age?", response_schema=Age).years})
    assert run(graph, {}, THREAD)["__interrupt__"][0].response_schema["required"] == ["years"]
    with pytest.raises(ValidationError):
        run(graph, Command(resume={"years": "old"}), THREAD)
    assert run(graph, Command(resume={"years": 30}), THREAD) == {"x": 30}


def test_update_given_with_an_answer_lands_once(run):
    graph = saved(Log, asks("one?", "two?"))
    run(graph, {}, THREAD)
    run(graph, Command(resume=1, update={"log": ["note"]}), THREAD)
    assert run(graph, Command(resume=2), THREAD) == {"log": ["note", 1, 2]}


def test_new_input_drops_the_question(run):
    graph = saved(Log, logs("start"), asks("?"))
    (old,) = run(graph, {}, THREAD)["__interrupt__"]
    again = run(graph, {"log": ["new"]}, THREAD)
    assert again["log"] == ["start", "new", "start"]
    assert again["__interrupt__"][0].id != old.id


@pytest.mark.parametrize(
    ("breakpoints", "stops"),
    [
        ({"interrupt_before": ["n2"]}, [[1], [1, 2, 3]]),
        ({"interrupt_after": ["n2"]}, [[1, 2], [1, 2, 3]]),
        ({"interrupt_before": "*"}, [[], [1], [1, 2], [1, 2, 3]]),
    ],
)
@pytest.mark.parametrize("when_compiling", [True, False])
def test_breakpoints(run, breakpoints, stops, when_compiling):
    graph = saved(Log, logs(1), logs(2), logs(3), **(breakpoints if when_compiling else {}))
    inputs = [{}] + [None] * (len(stops) - 1)
    assert [
        run(graph, value, THREAD, **({} if when_compiling else breakpoints))["log"] for value in inputs
    ] == stops


def test_router_does_not_get_the_answer_meant_for_its_node(run):
    builder = single(Log, asks("what?")).add_node("ship", logs("shipped"))
    graph = builder.add_conditional_edges("work", lambda state: interrupt("where?")).compile(InMemorySaver())
    run(graph, {}, THREAD)
    assert questions(run(graph, Command(resume="rope"), THREAD)) == ["where?"]
    assert run(graph, Command(resume="ship"), THREAD) == {"log": ["rope", "shipped"]}


def test_error_handler_does_not_get_the_answer_meant_for_its_node(run):
    builder = single(Log, lambda state: 1 / interrupt("by what?"), error_handler=asks("instead?"))
    graph = builder.compile(InMemorySaver())
    run(graph, {}, THREAD)
    assert questions(run(graph, Command(resume=0), THREAD)) == ["instead?"]
    assert run(graph, Command(resume="skip"), THREAD) == {"log": ["skip"]}
