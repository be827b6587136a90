"""Pydantic state: aliases, and the values that validators make."""

from datetime import date
from itertools import count
from typing import Annotated

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)
from pydantic.alias_generators import to_camel

from plait import RemainingSteps
from tests.graph.harness import THREAD, idle, line, saved


class Order(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)
    order_id: int
    city: str = Field("", validation_alias=AliasChoices("town", "place"))
    street: str = Field("", validation_alias=AliasPath("address", "street"))
    seen: list = []


def look(state):
    return {"seen": [state.order_id, state.city, state.street]}


@pytest.mark.parametrize(
    "given",
    [
        {"orderId": 7, "place": "Oslo", "address": {"street": "High"}},
        {"order_id": 7, "city": "Oslo", "street": "High"},
        Order(orderId=7, town="Oslo", address={"street": "High"}),
    ],
)
def test_input_may_use_names_or_aliases(run, given):
    assert run(line(Order, look), given)["seen"] == [7, "Oslo", "High"]


@pytest.mark.parametrize("update", [{"order_id": 8, "city": "Rome"}, {"orderId": 8, "town": "Rome"}])
def test_a_node_reads_what_an_earlier_one_wrote_to_an_aliased_field(update):
    assert line(Order, lambda state: update, look).invoke({"orderId": 7})["seen"] == [8, "Rome", ""]


def test_an_invalid_value_for_an_aliased_field_is_not_saved():
    graph = saved(Order, lambda state: {"order_id": "seven"})
    with pytest.raises(ValidationError):
        graph.invoke({"orderId": 7}, THREAD)
    assert graph.get_state(THREAD).values["order_id"] == 7


class Item(BaseModel):
    units: int


class Signup(BaseModel):
    city: Annotated[str, AfterValidator(lambda city: city.strip().title())]
    day: date
    items: list[Item]
    left: RemainingSteps


def test_validated_values_are_saved_streamed_and_returned(run):
    graph = saved(Signup, lambda state: {"items": [{"units": "3"}]})
    given = {"city": " oslo ", "day": "2026-01-02", "items": []}
    expected = {"city": "Oslo", "day": date(2026, 1, 2), "items": [Item(units=3)]}
    assert run.stream(graph, given, THREAD, stream_mode="values")[-1] == run(graph, None, THREAD) == expected
    assert graph.checkpointer.get(THREAD)["channel_values"] == expected
    graph.update_state(THREAD, {"city": "rome"})
    assert graph.checkpointer.get(THREAD)["channel_values"]["city"] == "Rome"


def test_a_validator_that_cannot_be_repeated_is_seen_to_apply_once(run):
    class Price(BaseModel):
        cents: Annotated[int, AfterValidator(lambda euros: euros * 100)]
        tags: Annotated[list[str], BeforeValidator(lambda text: text.split(","))]

    seen = []
    graph = saved(Price, idle, lambda state: seen.append(state.cents), interrupt_before=["n2"])
    run(graph, {"cents": 2, "tags": "a,b"}, THREAD)
    expected = {"cents": 200, "tags": ["a", "b"]}
    assert (run(graph, None, THREAD), graph.get_state(THREAD).values, seen) == (expected, expected, [200])
    assert run(graph, None, THREAD, version="v2").value == Price(cents=2, tags="a,b")


def test_a_value_that_a_validator_makes_up_stays_the_same():
    numbers = count(1)

    class Ticket(BaseModel):
        number: Annotated[int, AfterValidator(lambda given: given or next(numbers))]
        seen: int = 0

    assert line(Ticket, idle, lambda s: {"seen": s.number}).invoke({"number": 0}) == {"number": 1, "seen": 1}
