"""Stored instances, when the program that reads them has made its classes anew."""

import dataclasses
import enum
import subprocess
import sys
import types
from typing import Annotated, Generic, TypedDict, TypeVar

import pydantic
import pytest

from plait import create_agent
from plait.checkpoint import InMemorySaver
from plait.codec import encode, pack, unpack
from plait.codec.lookup import declared_in
from plait.errors import PlaitWarning, SerializationError
from plait.testing import ScriptedModel, tool_call
from tests.checkpoint.graphs import chain, on

T = TypeVar("T")


class Page(pydantic.BaseModel, Generic[T]):
    items: list[T]


PROGRAM = """
import collections, dataclasses, enum, sys, warnings
from typing import Any, Generic, List, Literal, Optional, TypedDict, TypeVar
import pydantic
from plait import START, StateGraph, create_agent
from plait.checkpoint import SqliteSaver
from plait.testing import ScriptedModel, tool_call

warnings.simplefilter("error")
T = TypeVar("T")
class Item(pydantic.BaseModel):
    name: str
class Page(pydantic.BaseModel, Generic[T]):
    items: list[T]
class State(TypedDict):
    value: Any

def generic():
    return [
        Page[int](items=[1]),
        Page[Page[Item]](items=[{"items": [{"name": "rope"}]}]),
        Page[dict[str, tuple[Item | None, ...]]](items=[]),
        Page[int | None](items=[None]),
        Page[Optional[List[str]]](items=[None]),
        Page[Literal["a", 1]](items=["a"]),
    ]

def made_in_a_function():
    @dataclasses.dataclass(slots=True)
    class Point:
        x: int
    class Stage(enum.Enum):
        DRAFT = 1
    class Box(pydantic.BaseModel, Generic[T]):
        content: T
    first, second = pydantic.create_model("Item", a=(int, 1)), pydantic.create_model("Item", b=(int, 2))
    return [Point(1), Stage.DRAFT, Box[int](content=1), first(), second(), collections.namedtuple("Row", "a")(1)]

def answering(saver):
    class Count(pydantic.BaseModel):
        units: int
    return Count, create_agent(ScriptedModel([tool_call("Count", units=4)]), response_format=Count, checkpointer=saver)

saver, config = SqliteSaver(sys.argv[1]), {"configurable": {"thread_id": "1"}}
chat = {"configurable": {"thread_id": "chat"}}
graph = StateGraph(State).add_node("a", lambda state: None).add_edge(START, "a").compile(saver)
local, (Count, agent) = made_in_a_function(), answering(saver)
if stored := graph.get_state(config).values.get("value"):
    assert stored == generic() + local, stored
    assert list(map(type, stored)) == list(map(type, generic() + local))
    assert agent.get_state(chat).values["structured_response"] == Count(units=4)
    print("read")
graph.invoke({"value": generic() + local}, config)
agent.invoke({"messages": "How many?"}, chat)
"""


def test_generic_and_local_classes_are_found_after_a_restart(tmp_path):
    command = [sys.executable, "-c", PROGRAM, tmp_path / "threads.db"]
    assert [subprocess.check_output(command, text=True) for _ in range(2)] == ["", "read\n"]


def test_a_generic_model_whose_arguments_cannot_be_stored_keeps_its_fields():
    exact = Page[Annotated[int, pydantic.Field(gt=0)]](items=[1])
    assert type(unpack(pack(exact))) is type(exact)
    data = [{"items": [1]}, ["items"], None, None]
    as_in_format_1 = {"$": "model", "class": f"{__name__}:Page[bytearray]", "v": data}
    argument_is_gone = {"$": "model", "class": f"{__name__}:Page", "v": data, "of": ["gone:Item"]}
    assert [unpack(as_in_format_1), unpack(argument_is_gone)] == [Page(items=[1])] * 2


def test_stored_arguments_call_nothing():
    calls = []

    class Eager:
        __class_getitem__ = calls.append

    name = f"{Eager.__module__}:{Eager.__qualname__}"
    for argument in [name, "builtins:int"], "print(1)", ["builtins:list", "print(1)"]:
        assert type(unpack({**pack(Page[int](items=[1])), "of": [argument]})) is Page
    assert calls == []


def test_a_class_that_has_not_been_made_yet_has_a_stand_in():
    def made_by_a_node():
        class Verdict(pydantic.BaseModel, frozen=True):
            score: int

        @dataclasses.dataclass
        class Point:
            x: int

        class Stage(enum.StrEnum):
            DRAFT = "draft"

        class Refusal(Exception):
            pass

        return [{Verdict(score=3)}, Point(1), Stage.DRAFT, Refusal("no")]

    def as_from_another_process(tree):
        if isinstance(tree, dict):
            return {
                key: "unmade" + item if key == "class" else as_from_another_process(item)
                for key, item in tree.items()
            }
        return list(map(as_from_another_process, tree)) if isinstance(tree, list) else tree

    tree = as_from_another_process(pack(made_by_a_node()))
    with pytest.warns(PlaitWarning, match="without its methods"):
        (verdict,), point, stage, refusal = back = unpack(tree)
    assert (verdict.model_dump(), point.x, stage, stage.name, str(refusal)) == (
        {"score": 3},
        1,
        "draft",
        "DRAFT",
        "no",
    )
    assert encode(pack(back)) == encode(tree)


CELL = """
import enum
from typing import Any
from langchain_core.messages import AIMessage
from pydantic import BaseModel

class Item(BaseModel):
    name: str
    {more}

class Stage(enum.Enum):
    DRAFT = "draft"

class Note(AIMessage):
    pass

class Cart(BaseModel):
    item: Item | None = None
    anything: Any = None
    notes: list = []
"""


@pytest.fixture
def run_cell(monkeypatch):
    def run(more="", into=None):
        module = into or types.ModuleType("cell")
        monkeypatch.setitem(sys.modules, "cell", module)
        exec(CELL.format(more=more), vars(module))
        return module

    return run


def filled_cart(cell, saver):
    update = {"item": cell.Item(name="rope"), "anything": cell.Stage.DRAFT, "notes": [cell.Note("hi")]}
    chain(saver, cell.Cart, fill=lambda state: update).invoke({}, on("t"))


@pytest.mark.parametrize("same_module", [True, False], ids=["notebook", "streamlit"])
def test_a_class_that_is_defined_again_takes_over(run_cell, same_module):
    saver, old = InMemorySaver(), run_cell()
    filled_cart(old, saver)
    new = run_cell("units: int = 1", into=old if same_module else None)
    result = chain(saver, new.Cart, look=lambda state: None).invoke({}, on("t"))
    assert result["item"] == new.Item(name="rope", units=1)
    assert result["anything"] is new.Stage.DRAFT
    assert type(result["notes"][0]) is new.Note


def test_a_graph_that_outlives_its_module_keeps_the_classes_that_it_declares(run_cell):
    saver, old = InMemorySaver(), run_cell()
    filled_cart(old, saver)
    cached = chain(saver, old.Cart, look=lambda state: None)
    run_cell()
    assert type(cached.invoke({}, on("t"))["item"]) is old.Item


def test_graphs_from_one_factory_each_read_their_own_class():
    def build(saver):
        class Item(pydantic.BaseModel):
            name: str

        class State(TypedDict):
            items: list[Item]

        return Item, chain(saver, State, fill=lambda state: {"items": [Item(name="rope")]})

    saver = InMemorySaver()
    built = [build(saver), build(saver)]
    built[0][1].invoke({}, on("t"))
    for item, graph in built:
        assert graph.get_state(on("t")).values == {"items": [item(name="rope")]}


def test_a_declared_class_is_found_after_its_module_is_renamed():
    """As when `python app.py` becomes `uvicorn app:app`."""
    tree = {**pack(Page(items=[1])), "class": "script:Page"}
    assert unpack(tree, declared=declared_in([list[Page]])) == Page(items=[1])


def test_agents_from_one_factory_each_read_their_own_response_format():
    saver = InMemorySaver()

    def answering():
        class Count(pydantic.BaseModel):
            units: int

        model = ScriptedModel([tool_call("Count", units=4)])
        return Count, create_agent(model, response_format=Count, checkpointer=saver)

    made = [answering() for _ in range(3)]
    made[1][1].invoke({"messages": "How many?"}, on("t"))
    for cls, agent in made:
        assert type(agent.get_state(on("t")).values["structured_response"]) is cls


@pytest.mark.parametrize(
    ("stored_in", "now_in"), [("__main__", "shop"), ("__mp_main__", "shop"), ("shop", "__main__")]
)
def test_a_script_may_become_a_module_and_back(monkeypatch, tmp_path, stored_in, now_in):
    name = f"Basket{stored_in}"

    def load(module_name, file):
        module = types.ModuleType(module_name)
        module.__file__ = str(tmp_path / file)
        monkeypatch.setitem(sys.modules, module_name, module)
        exec(f"import dataclasses\n@dataclasses.dataclass\nclass {name}:\n    n: int", vars(module))
        return getattr(module, name)

    tree = {"$": "dataclass", "class": f"{stored_in}:{name}", "v": {"n": 1}}
    library = load("baskets", "site-packages/baskets.py")
    with pytest.raises(SerializationError, match="has not loaded"):
        unpack(tree)
    own = load(now_in, "shop.py")
    assert unpack(tree) == own(1) != library(1)
    if now_in == "shop":
        load("other", "other.py")
        with pytest.raises(SerializationError, match="register_type"):
            unpack(tree)
