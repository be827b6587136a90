"""What the page is told, where a browser would add nothing."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import partial

import msgspec
import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool, tool
from pydantic import BaseModel, Field, SecretStr

from plait import create_agent
from plait.agents import ToolNode
from plait.server.encoding import to_json
from plait.server.inspection.discovery import graphs_called_by
from plait.server.inspection.edits import edited
from plait.testing import ScriptedModel
from tests.graph.harness import Log, logs
from tests.inspector.harness import SECRET
from tests.server.served import chain


def everything_shown(server, thread, **address):
    """The text of a timeline, of those inside it, and of the state after each of their steps."""
    base = f"/inspector/threads/{thread}"
    reply = server.http.get(f"{base}/timeline", params=address).raise_for_status()
    page, text = reply.json()["page"], reply.text
    for step in page["steps"]:
        at = {"namespace": address.get("namespace"), "checkpoint": step["id"]}
        text += server.http.get(f"{base}/state", params=at).raise_for_status().text
    for task in [*(task for step in page["steps"] for task in step["tasks"]), *page["pending"]]:
        for call in task["calls"]:
            text += everything_shown(server, thread, namespace=call["namespace"], tip=call["tip"])
    return text


def test_a_graph_that_is_made_as_it_runs_shows_only_its_messages(dev):
    text = everything_shown(dev, dev.run("improvising", input={"messages": ["Hi"]}))
    assert "sign_in.before_agent" in text and '"is_known":false' in text
    assert SECRET not in text


def test_a_subgraphs_private_fields_are_neither_shown_nor_set(dev):
    thread = dev.run("crawler", input={"sites": ["up", "down"]})
    text = everything_shown(dev, thread)
    assert "connect" in text and SECRET not in text

    pending = dev.http.get(f"/inspector/threads/{thread}/timeline").json()["page"]["pending"]
    (call,) = pending[1]["calls"]
    at = {"namespace": call["namespace"], "checkpoint": call["tip"]}
    assert "token" not in dev.http.get(f"/inspector/threads/{thread}/fork", params=at).json()["fields"]
    fork = {**at, "values": {"token": "mine"}, "run": {"assistant_id": "crawler"}}
    assert dev.http.post(f"/inspector/threads/{thread}/fork", json=fork).status_code == 422


def test_a_failure_stays_in_the_timeline_after_new_input(dev):
    thread = dev.run("crawler", input={"sites": ["down"]})
    dev.run("crawler", thread, input={"sites": ["up"]})
    steps = dev.http.get(f"/inspector/threads/{thread}/timeline").json()["page"]["steps"]
    assert [task["error"] for step in steps for task in step["abandoned"]] == [
        'ConnectionError("down isn\'t answering")'
    ]


def test_a_branch_keeps_its_number_when_it_is_carried_on(dev):
    thread = dev.run("loans", input={"score": 90})

    def timeline():
        return dev.http.get(f"/inspector/threads/{thread}/timeline").json()

    first = timeline()
    dev.run("loans", thread, checkpoint_id=first["page"]["steps"][1]["id"])
    dev.run("loans", thread, checkpoint_id=first["tip"], input={"score": 1})
    assert [(each["number"], each["is_newest"]) for each in timeline()["branches"]] == [(1, True), (2, False)]


def noop(state):
    return None


INNER = chain(noop, state=Log)


class Holder:
    def __init__(self):
        self.inner, self.unused = INNER, chain(noop)

    def node(self, state):
        return self.helper(state)

    def helper(self, state):
        return self.inner.invoke(state)


class Delegate(BaseTool):
    name: str = "delegate"
    description: str = "Delegates."

    def _run(self):
        return INNER.invoke({})


def by_name(graphs):
    @tool
    def task(name: str):
        """Hand work on."""
        return graphs[name].invoke({})

    return task


@pytest.mark.parametrize(
    ("action", "tool_name"),
    [
        (INNER, None),
        (lambda state: INNER.invoke(state), None),
        (partial(lambda state, graph: graph.invoke(state), graph=INNER), None),
        (Holder().node, None),
        (RunnableLambda(logs("x")) | INNER, None),
        (ToolNode([Delegate()]), "delegate"),
        (ToolNode([by_name({"inner": INNER})]), "task"),
    ],
)
def test_the_graphs_that_a_node_calls_are_found(action, tool_name):
    assert graphs_called_by(action) == [(INNER, tool_name)]


def test_a_node_that_only_offers_a_tool_does_not_call_its_graph():
    tools, model = [Delegate()], ScriptedModel([])
    assert graphs_called_by(lambda state: model.bind_tools(tools).invoke(state)) == []
    assert graphs_called_by(create_agent(model, tools).builder.nodes["model"].action) == []


class Size(Enum):
    SMALL, LARGE = "s", "l"


@dataclass
class Item:
    size: Size
    price: Decimal


class Basket(BaseModel):
    items: list[Item]
    key: SecretStr
    internal: str = Field(exclude=True)


def change(value, old, new):
    return edited(value, msgspec.json.decode(to_json(value).replace(old.encode(), new.encode())))


@pytest.mark.parametrize(
    ("value", "old", "new", "expected"),
    [
        ({1: (date(2030, 1, 1), 2)}, "2]", "3]", {1: (date(2030, 1, 1), 3)}),
        ([Item(Size.SMALL, Decimal("1.10"))], '"s"', '"l"', [Item(Size.LARGE, Decimal("1.10"))]),
        ([date(2030, 1, 1)], "]", ',"2031-01-01"]', [date(2030, 1, 1), date(2031, 1, 1)]),
        ({"a", "b"}, '"a"', '"c"', {"b", "c"}),
        ({"ratio": float("inf"), "n": 1}, "1", "2", {"ratio": float("inf"), "n": 2}),
        (
            Basket(items=[Item(Size.SMALL, Decimal(1))], key="k", internal="kept"),
            '"1"',
            '"2"',
            Basket(items=[Item(Size.SMALL, Decimal(2))], key="k", internal="kept"),
        ),
    ],
)
def test_an_edit_keeps_the_types_that_json_has_lost(value, old, new, expected):
    assert change(value, old, new) == expected


def test_an_edited_reply_is_a_new_message_and_the_others_are_untouched():
    asked, replied = HumanMessage("Hi", id="1"), AIMessage("Hello", id="2")
    first, second = change([asked, replied], "Hello", "Go away")
    assert first is asked
    assert (type(second), second.text) == (AIMessage, "Go away") and second.id not in (None, "2")
