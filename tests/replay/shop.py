"""Agents and graphs to record. Built with no script, an agent fails if its model is ever called."""

import operator
from typing import Annotated, TypedDict

from plait import END, START, Command, Send, StateGraph, create_agent, interrupt
from plait.middleware import HumanInTheLoopMiddleware
from plait.testing import ScriptedModel, tool_call

T = {"configurable": {"thread_id": "t"}}
ran = []


def stock(item: str) -> str:
    """How many are left."""
    ran.append("stock")
    return f"4 of {item}"


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    ran.append("refund")
    return f"refunded {amount}"


def agent(script=(), *middleware, tools=(stock, refund), **options):
    return create_agent(ScriptedModel(script), tools, middleware=middleware, **options)


def say(graph, *texts, config=T, **options):
    for text in texts:
        result = graph.invoke({"messages": text}, config, **options)
    return result


def decide(graph, *decisions, config=T):
    return graph.invoke(Command(resume={"decisions": list(decisions)}), config)


def approval(**options):
    return HumanInTheLoopMiddleware({"refund": True}, **options)


class Ticket(TypedDict, total=False):
    score: int
    log: Annotated[list[str], operator.add]


def triage(saver=None, *, threshold=5, state=Ticket, review="review"):
    def grade(state):
        ran.append("grade")
        return {"log": [f"graded {state['score']}"]}

    builder = StateGraph(state).add_node(grade).add_edge(START, "grade")
    builder.add_node(review, lambda state: {"log": [interrupt("Accept?")]})
    builder.add_conditional_edges("grade", lambda state: review if state["score"] > threshold else END)
    return builder.compile(checkpointer=saver)


support = agent((), approval())
unreviewed = agent()
tickets, lenient, renamed = triage(), triage(threshold=50), triage(review="second_look")


def by_name():
    return create_agent("openai:gpt-4.1", [stock, refund], middleware=[approval()])


def assert_same(report):
    assert report.verdict == "same", str(report)
    assert report.steps


def assert_says(report, verdict, *words):
    assert report.verdict == verdict, str(report)
    assert [word for word in words if word not in str(report)] == [], str(report)


def shipping(saver=None):
    """A node that names its own targets, a subgraph, and a join."""

    def plan(state):
        return Command(update={"log": ["planned"]}, goto=["pack", Send("label", "A1")])

    builder = StateGraph(Ticket).add_node(plan).add_edge(START, "plan").add_node("pack", triage())
    builder.add_node("label", lambda order: {"log": [order]}).add_node(
        "ship", lambda state: {"log": ["shipped"]}
    )
    return builder.add_edge(["pack", "label"], "ship").compile(checkpointer=saver)


def reviewed(mode="batched", script=(), saver=None):
    return agent(script, approval(interrupt_mode=mode), checkpointer=saver)


def write_threads(saver):
    """The threads of the fixtures beside this file, which were written once. Never write them again."""
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"order": "A1", "amount": 5}}}
    decisions = [{"type": "approve"}, edit, {"type": "reject", "message": "No."}]
    for mode in ("batched", "per_call"):
        calls = [tool_call("refund", order="A1", amount=amount) for amount in (10, 20, 30)]
        graph, config = reviewed(mode, [calls, "Done."], saver), {"configurable": {"thread_id": mode}}
        asked = say(graph, "Refund them", config=config)["__interrupt__"]
        answers = {each.id: decision for each, decision in zip(asked, decisions, strict=False)}
        graph.invoke(Command(resume={"decisions": decisions} if mode == "batched" else answers), config)
    shipping(saver).invoke({"score": 1}, {"configurable": {"thread_id": "shipped"}})
    config = {"configurable": {"thread_id": "accepted"}}
    triage(saver).invoke({"score": 9}, config)
    triage(saver).invoke(Command(resume="yes"), config)
