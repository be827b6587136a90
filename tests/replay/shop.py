"""Agents and graphs to record. Built with no script, an agent fails if its model is ever called."""

import operator
from typing import Annotated, TypedDict

from plait import END, START, Command, StateGraph, create_agent, interrupt
from plait.middleware import HumanInTheLoopMiddleware
from plait.testing import ScriptedModel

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
