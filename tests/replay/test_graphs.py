import asyncio
import operator
from dataclasses import dataclass
from datetime import date
from random import random
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from pydantic import BaseModel, SecretStr

from plait import (
    END,
    START,
    Command,
    MessagesState,
    Send,
    StateGraph,
    add_messages,
    entrypoint,
    interrupt,
    task,
)
from plait.agents import ToolNode, tools_condition
from plait.checkpoint import InMemorySaver
from plait.errors import GraphRecursionError
from plait.middleware import PrivateStateAttr
from plait.replay.threads import UnknownNodeError
from plait.testing import ScriptedModel, tool_call
from tests.replay import shop
from tests.replay.shop import T, Ticket, agent, assert_same, assert_says, say, stock, triage


def chain(state=Ticket, saver=None, **nodes):
    builder = StateGraph(state).add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes))).compile(checkpointer=saver)


def test_routers_and_reducers_run_and_nodes_do_not(saver, replayed):
    graph = triage(saver)
    graph.invoke({"score": 9}, T)
    graph.invoke(Command(resume="yes", update={"log": ["by hand"]}), T)
    shop.ran.clear()
    assert_same(replayed(triage()))
    assert shop.ran == []
    assert_says(replayed(triage(threshold=50)), "differs", "step 1 (grade)", '- ["review"]', '+ ["__end__"]')

    class Newest(Ticket):
        log: Annotated[list[str], lambda old, new: new]

    assert_says(replayed(triage(state=Newest)), "differs", "log[0]", '- "graded 9"')
    assert_same(replayed(triage(), live=["grade", "review"]))
    assert "grade" in shop.ran
    with pytest.raises(UnknownNodeError, match="'grade'"):
        replayed(triage(), live=["grad"])


def test_a_live_node_is_compared(saver, replayed):
    chain(saver=saver, a=lambda state: {"log": ["one"], "score": random()}).invoke({}, T)
    today = chain(a=lambda state: {"log": ["one"], "score": random()})
    assert_says(replayed(today, live=["a"]), "differs", "score")
    assert_same(replayed(today, live=["a"], ignore=["score"]))
    assert_says(replayed(chain(a=lambda state: 1 / 0), live=["a"]), "differs", "ZeroDivisionError")


def test_a_router_sees_the_recorded_config(saver, replayed):
    builder = StateGraph(Ticket).add_node("a", lambda state: None)
    builder.add_conditional_edges(START, lambda state, config: config["configurable"]["way"])
    for way in ("a", END):
        builder.compile(checkpointer=saver).invoke({}, {"configurable": {"thread_id": "t", "way": way}})
    assert_same(replayed(builder.compile()))
    assert replayed(builder.compile(), config={"configurable": {"way": "a"}}).verdict == "differs"


def test_sends_and_a_nodes_own_targets(saver, replayed):
    def build(saver=None, factor=2, edge=True):
        builder = StateGraph(Ticket).add_edge(START, "plan")
        builder.add_node("plan", lambda state: Command(goto=["own", Send("work", 0), END]))
        builder.add_node("work", lambda number: {"log": [str(number)]})
        builder.add_node("own", lambda state: None).add_node("last", lambda state: None)
        builder.add_conditional_edges("plan", lambda state: [Send("work", n * factor) for n in (1, 2)])
        return (builder.add_edge("own", "last") if edge else builder).compile(checkpointer=saver)

    build(saver).invoke({}, T)
    assert_same(replayed(build()))
    assert_says(replayed(build(factor=3)), "differs", "Send('work')", "- 2", "+ 3")
    assert_says(replayed(build(edge=False)), "differs", "last")


def test_a_difference_in_a_subgraph_is_placed_there(saver, replayed):
    graph = chain(saver=saver, inner=triage())
    graph.invoke({"score": 9}, T)
    assert_says(replayed(chain(inner=triage(threshold=50))), "differs", "step 1 (grade) in inner")
    graph.invoke(Command(resume="yes"), T)
    shop.ran.clear()
    assert_same(replayed(chain(inner=triage()), live=["inner/review"]))
    assert shop.ran == []


def test_agents_that_hand_off(saver, replayed):
    def transfer() -> Command:
        """Hand over."""
        return Command(goto="second", graph=Command.PARENT, update={"messages": [AIMessage("Over.")]})

    def build(first=(), second=(), saver=None):
        builder = StateGraph(MessagesState).add_edge(START, "first")
        builder.add_node("first", agent(first, tools=[transfer, stock])).add_node(
            "second", agent(second, shop.approval())
        )
        return builder.compile(checkpointer=saver)

    calls = [tool_call("transfer"), tool_call("stock", item="x")]
    graph = build([calls], [tool_call("refund", order="A", amount=1), "Done."], saver)
    say(graph, "Hi")
    shop.decide(graph, {"type": "approve"})
    assert_same(replayed(build(), private=False))


def chatbot(script=(), saver=None, prefix=""):
    model = ScriptedModel(script)

    def chat(state):
        reply = model.bind_tools([stock]).invoke(state["messages"])
        reply.content = prefix + reply.content
        return {"messages": [reply]}

    builder = StateGraph(MessagesState).add_node(chat).add_node(ToolNode([stock])).add_edge(START, "chat")
    return (
        builder.add_conditional_edges("chat", tools_condition)
        .add_edge("tools", "chat")
        .compile(checkpointer=saver)
    )


@pytest.mark.parametrize("prefix", ["", "Bot: "])
def test_live_nodes_get_the_replies_and_results_that_they_wrote(prefix, saver, replayed):
    say(chatbot([[tool_call("stock", item="a"), tool_call("stock", item="b")], "Four."], saver, prefix), "Hi")
    shop.ran.clear()
    assert_same(replayed(chatbot(prefix=prefix), live=["chat", "tools"]))
    assert shop.ran == []
    assert_says(
        replayed(chatbot(prefix="AI: "), live=["chat"]), "incomplete", "AI: ", "does not hold the original"
    )


def test_a_live_node_whose_reply_is_not_in_the_thread(saver, replayed):
    model = ScriptedModel(["7"])
    graph = chain(saver=saver, a=lambda state: {"score": int(model.invoke("Score?").text)})
    graph.invoke({}, T)
    assert_same(replayed(graph))
    assert_says(replayed(graph, live=["a"]), "incomplete", "calls a model (ScriptedModel)")
    assert len(model.prompts) == 1


def test_an_agent_that_a_live_node_calls_is_replayed_too(saver, replayed):
    def build(inner, saver=None):
        return chain(
            saver=saver, ask=lambda state: {"log": [inner.invoke({"messages": "Rope?"})["messages"][-1].text]}
        )

    build(agent([tool_call("stock", item="rope"), "Four."]), saver).invoke({}, T)
    assert_says(replayed(build(agent())), "same", "inside 'ask'")
    assert_same(replayed(build(agent()), live=["ask"]))
    assert_says(replayed(build(agent(tools=[shop.refund])), live=["ask"]), "differs", "(tools) in ask")


def test_a_live_node_cannot_write_another_thread(saver, replayed):
    other = triage(InMemorySaver())
    graph = chain(
        saver=saver, a=lambda state: other.invoke({"score": 1}, {"configurable": {"thread_id": "o"}})
    )
    graph.invoke({}, T)
    other.checkpointer.delete_thread("o")
    assert replayed(graph, live=["a"]).verdict == "incomplete"
    assert other.checkpointer.thread_ids() == []


def test_ids_that_a_reducer_makes(saver, replayed):
    class Chat(TypedDict):
        messages: Annotated[list, lambda old, new: add_messages(old, new)]

    def build(saver=None):
        forget = lambda state: {"messages": [RemoveMessage(state["messages"][0].id)]}  # noqa: E731
        return chain(Chat, saver, reply=lambda state: {"messages": [("ai", "Hello")]}, forget=forget)

    say(build(saver), "Hi", "Again")
    assert_same(replayed(build()))
    assert_same(replayed(build(), live=["reply", "forget"]))


def test_an_id_that_is_chosen_must_be_the_same(saver, replayed):
    class Chat(MessagesState):
        pinned: str

    def build(place, saver=None):
        return chain(Chat, saver, pin=lambda state: {"pinned": state["messages"][place].id})

    build(0, saver).invoke({"messages": ["one", "two"]}, T)
    assert_says(replayed(build(1), live=["pin"]), "differs", "pinned")


def test_failures_and_error_handlers(saver, replayed):
    def build(saver=None, router=lambda state: 1 / 0):
        builder = StateGraph(Ticket).add_edge(START, "a").add_node("b", lambda state: {"log": ["b"]})
        builder.add_node("a", lambda state: 1 / 0, error_handler=lambda state: Command(goto="b"))
        builder.add_node("unused", lambda state: None).add_edge("a", "unused")
        return builder.add_conditional_edges("b", router).compile(checkpointer=saver)

    with pytest.raises(ZeroDivisionError):
        build(saver).invoke({}, T)
    assert_same(replayed(build()))
    assert_says(replayed(build(router=lambda state: END)), "differs", "no longer fails", "ZeroDivisionError")


def test_limits_and_breakpoints_hold_where_they_did(saver, replayed):
    builder = (
        StateGraph(Ticket).add_node("a", lambda state: {"score": state["score"] + 1}).add_edge(START, "a")
    )
    builder.add_conditional_edges("a", lambda state: "a" if state["score"] < 5 else END)
    graph = builder.compile(checkpointer=saver).with_config(recursion_limit=3)
    with pytest.raises(GraphRecursionError):
        graph.invoke({"score": 0}, T)
    graph.invoke(None, T)
    assert_same(replayed(graph))
    assert_says(replayed(graph.with_config(recursion_limit=2)), "differs", "GraphRecursionError")
    assert_says(replayed(builder.compile(interrupt_before=["a"])), "differs", "breakpoint")
    assert_says(replayed(builder.compile(interrupt_after=["a"])), "differs", "breakpoint")


def test_an_edit_goes_through_todays_router(saver, replayed):
    graph = triage(saver)
    graph.invoke({"score": 1}, T)
    graph.update_state(T, {"score": 9}, as_node="grade")
    assert_same(replayed(triage()))
    assert_says(replayed(triage(threshold=50)), "differs", "After this edit")


def workflow(saver=None, *, more=0, threshold=5, is_async=False):
    @task
    def double(number):
        shop.ran.append("double")
        return number * 2

    @task
    def risky():
        raise ValueError("no")

    @task
    def confirm(total):
        return interrupt(f"Send {total}?")

    def flow(numbers, previous=None):
        total = sum(future.result() for future in [double(number + more) for number in numbers]) + (
            previous or 0
        )
        try:
            risky().result()
        except ValueError as error:
            note = f"{error} {interrupt('Go on?')}"
        return entrypoint.final(value=[note, total > threshold and confirm(total).result()], save=total)

    async def aflow(numbers):
        return await asyncio.gather(*(double(number + more) for number in numbers))

    return entrypoint(checkpointer=saver)(aflow if is_async else flow)


def test_an_entrypoint_runs_and_its_tasks_do_not(saver, replayed):
    graph = workflow(saver)
    for given in ([1, 2], Command(resume="go"), Command(resume="sent"), [3], Command(resume="go")):
        graph.invoke(given, T)
        shop.ran.clear()
        assert_same(replayed(workflow(), private=False))
        assert shop.ran == []
    assert_says(replayed(workflow(threshold=50)), "differs", "no longer called", "confirm")
    assert_says(replayed(workflow(more=1)), "differs", "double(2)")
    assert_same(replayed(workflow(), live=["double"]))
    assert "double" in shop.ran


def test_an_async_entrypoint(saver, replayed):
    assert asyncio.run(workflow(saver, is_async=True).ainvoke([1, 2], T)) == [2, 4]
    assert_same(replayed(workflow(is_async=True)))
    assert replayed(workflow(is_async=True, more=1)).verdict == "differs"


def test_an_entrypoint_without_tasks_runs_only_if_named(saver, replayed):
    @entrypoint(checkpointer=saver)
    def alone(number):
        shop.ran.append("alone")
        return number + 1

    alone.invoke(1, T)
    shop.ran.clear()
    assert_says(replayed(alone), "incomplete", "Name it as live")
    assert shop.ran == []
    assert_same(replayed(alone, live=["alone"]))


def test_what_was_never_stored_is_not_the_same(saver, replayed):
    graph = triage(saver)
    graph.invoke({"score": 1}, T, durability="exit")
    assert_says(replayed(triage()), "incomplete", 'durability="exit"', "0 steps")
    saver.prune(["t"])
    graph.invoke({"score": 9}, T)
    assert_says(replayed(triage()), "incomplete", "2 steps checked")
    graph.invoke(Command(resume="yes"), T)
    saver.prune(["t"])
    graph.invoke({"score": 9}, T)
    assert_says(replayed(triage()), "incomplete", "pruned", "2 steps checked")
    assert_says(replayed(triage(threshold=50)), "differs", "pruned", "goes elsewhere")


@dataclass
class Parcel:
    due: date
    label: bytes
    weights: tuple[float, ...]


class Order(BaseModel):
    parcel: Parcel | None = None
    token: SecretStr | None = None
    risk: Annotated[int, PrivateStateAttr] = 0
    log: Annotated[list[str], operator.add] = []


def test_a_file_leaves_out_private_fields_and_secrets(saver, replayed, tmp_path):
    def build(saver=None, reads_risk=False):
        parcel = Parcel(date(2026, 1, 2), b"\xff", (float("nan"), float("inf")))
        builder = StateGraph(Order).add_node("pack", lambda state: {"parcel": parcel, "risk": 771177})
        builder.add_node("ship", lambda given: {"log": [interrupt(given)]}).add_edge(START, "pack")
        builder.add_conditional_edges(
            "pack", lambda state: END if reads_risk and not state.risk else Send("ship", dict(state))
        )
        return builder.compile(checkpointer=saver)

    build(saver).invoke({"token": SecretStr("hunter2")}, T)
    assert_same(replayed(build(), private=False))
    text = (tmp_path / "t.json").read_text()
    assert ("771177" in text, "hunter2" in text) == (False, False)
    assert_says(replayed(build(reads_risk=True), private=False), "incomplete", "'risk'", "--include-private")
    assert_same(replayed(build(reads_risk=True)))
    assert "771177" in (tmp_path / "t.json").read_text()


def test_fields_may_be_added_but_not_dropped(saver, replayed):
    class More(Ticket):
        tags: Annotated[list[str], operator.add]

    class Less(TypedDict):
        score: int

    triage(saver).invoke({"score": 1}, T)
    assert_same(replayed(triage(state=More)))
    assert_says(replayed(triage(state=Less)), "differs", "log")


def test_pruning_deletes_answers_too(saver):
    graph = chain(saver=saver, ask=lambda state: {"score": len(interrupt("Password?"))})
    graph.invoke({}, T)
    graph.invoke(Command(resume="hunter2"), T)
    saver.prune(["t"])
    assert not any(b"hunter2" in row.body for row in saver.read_records("t", "", 99, 99))


@dataclass
class Form:
    age: int = 18
    name: str = "nobody"


class FormModel(BaseModel):
    age: int = 18
    name: str = "nobody"


@pytest.mark.parametrize("state", [Form, FormModel])
def test_an_input_may_give_a_field_that_has_a_default(saver, replayed, state):
    graph = chain(state, saver, birthday=lambda form: {"age": form.age + 1})
    assert graph.invoke({"age": 30}, T) == {"age": 31, "name": "nobody"}
    assert_same(replayed(graph))


def test_a_task_that_was_cancelled_is_no_difference(saver, replayed):
    @task
    async def quote(seconds):
        await asyncio.sleep(seconds)
        return seconds

    @entrypoint(checkpointer=saver)
    async def first_quote(_):
        quick, slow = quote(0), quote(60)
        result = await quick
        slow.cancel()
        return result

    assert first_quote.invoke("go", T) == 0
    assert_says(replayed(first_quote), "incomplete", "does not hold the result of the task 'quote'")


def test_an_edit_in_place_is_repeated_or_compared(saver, replayed):
    def build(note, saver=None):
        builder = StateGraph(Ticket).add_node("a", lambda state: state["log"].append(note))
        builder.add_node("b", lambda state: {"score": 1}).add_edge(START, "a")
        return builder.add_conditional_edges("a", lambda state: "b" if state["log"] else END).compile(saver)

    build("seen", saver).invoke({"log": []}, T)
    assert_same(replayed(build("seen")))
    assert_same(replayed(build("seen"), live=["a"]))
    assert_says(replayed(build("other"), live=["a"]), "differs", "log[0]", '+ "other"')
