"""Channel objects in annotations, JSON schemas, and the names by which a node may steer."""

import operator
from dataclasses import dataclass, field
from typing import Annotated, TypedDict

import pytest
from langgraph import channels as theirs
from pydantic import BaseModel

import plait
from plait import Command as Go
from plait import StateGraph, entrypoint
from plait.errors import InvalidGraphError
from plait.graph import markers as ours
from tests.graph.harness import Log, fan, idle, line, logs, single


@pytest.mark.parametrize("channels", [ours, theirs])
def test_channels_are_honoured(run, channels):
    class State(TypedDict):
        total: Annotated[int, channels.BinaryOperatorAggregate(int, operator.add)]
        last: Annotated[int, channels.LastValue(int)]
        news: Annotated[list, channels.Topic(str)]
        everything: Annotated[list, channels.Topic(str, accumulate=True)]
        once: Annotated[int, channels.EphemeralValue]

    def write(item):
        return lambda state: {"total": 1, "news": item, "everything": item}

    given = {"total": 10, "last": 1, "news": "in", "everything": "in", "once": 1}
    assert run(fan(State, a=write("a"), b=write(["b", "c"])).compile(), given) == {
        "total": 12,
        "last": 1,
        "news": ["a", "b", "c"],
        "everything": ["in", "a", "b", "c"],
    }
    assert "news" not in run(line(State, write("a"), idle), given)


class Doubling(theirs.LastValue):
    pass


@pytest.mark.parametrize(
    "channel", [theirs.AnyValue(int), theirs.NamedBarrierValue, Doubling(int), ours.BinaryOperatorAggregate]
)
def test_any_other_channel_is_refused_by_name(channel):
    name = getattr(channel, "__name__", type(channel).__name__)
    with pytest.raises(InvalidGraphError, match=f"'x' is annotated with .*{name}"):
        StateGraph(TypedDict("State", {"x": Annotated[int, channel]}))


def test_a_field_with_any_default_is_not_required():
    @dataclass
    class State:
        name: str
        note: str | None = None
        tags: list[str] = field(default_factory=list)

    assert line(State, idle).get_input_jsonschema()["required"] == ["name"]


class Question(BaseModel):
    text: str


def test_an_entrypoint_has_the_schemas_of_its_annotations():
    @entrypoint()
    def measure(question: Question) -> entrypoint.final[int, str]: ...

    @entrypoint()
    def bare(anything): ...

    assert measure.get_input_jsonschema()["required"] == ["text"]
    assert measure.get_output_jsonschema()["type"] == "integer"
    assert "type" not in bare.get_input_jsonschema()


ONWARD = Go(goto="next")


@pytest.mark.parametrize(
    "node",
    [
        lambda state: Go(goto="next"),
        lambda state: plait.Command(goto="next"),
        lambda state: [Go(goto=name) for name in ["next"]],
        lambda state: ONWARD,
    ],
)
def test_a_command_by_any_name_may_lead_anywhere(node):
    assert single(Log, node).add_node("next", logs("next")).compile().invoke({}) == {"log": ["next"]}


def test_a_data_class_field_keeps_its_description():
    @dataclass
    class Settings:
        model: str = field(default="small", metadata={"description": "Which model answers."})

    graph = StateGraph(dict, Settings).add_node("a", lambda state: state).set_entry_point("a").compile()
    described = graph.get_context_jsonschema()["properties"]["model"]
    assert (described["default"], described["description"]) == ("small", "Which model answers.")
