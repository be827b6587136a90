"""What programs written for LangGraph do with a builder and with a compiled graph."""

import dataclasses
from typing import TypedDict
from unittest.mock import MagicMock, patch

import pytest
from langchain_core.runnables import Runnable
from pydantic import BaseModel

import plait
from plait import START, Runtime
from plait.checkpoint import InMemorySaver
from plait.compat.agents import create_agent
from plait.compat.compiled import CompiledStateGraph
from plait.compat.graphs import StateGraph, entrypoint
from plait.compat.missing import NotOfferedError
from plait.errors import InvalidGraphError, PlaitWarning
from plait.testing import ScriptedModel
from tests.graph.harness import THREAD, Log


def single(node=lambda state: {"log": ["ran"]}, **options):
    return StateGraph(Log).add_node("only", node).add_edge(START, "only").compile(**options)


@pytest.mark.parametrize("kind", [CompiledStateGraph, plait.CompiledStateGraph[Log]])
def test_a_model_or_a_data_class_holds_a_graph_whole(kind):
    class Service(BaseModel, arbitrary_types_allowed=True):
        graph: kind
        runtime: Runtime | None = None

    graph = single()
    assert Service(graph=graph, runtime=Runtime()).model_dump()["graph"] is graph
    holder = dataclasses.make_dataclass("Holder", ["graph"])(graph)
    assert dataclasses.asdict(holder)["graph"].invoke({}) == {"log": ["ran"]}


def test_a_subclass_wraps_a_graph_and_is_called_when_it_is_a_node(run):
    class Wrapper(CompiledStateGraph):
        def __init__(self, graph):
            self.graph = graph
            for name in ("name", "nodes", "channels", "input_channels", "output_channels", "input_schema"):
                setattr(self, name, getattr(graph, name))

        def __getattr__(self, name):
            return getattr(self.graph, name)

        def invoke(self, input, config=None):
            return {"log": [self.graph.invoke(input, config)["log"]]}

        async def ainvoke(self, input, config=None):
            return self.invoke(input, config)

    wrapper = Wrapper(single())
    assert list(wrapper.nodes) == [START, "only"] and list(wrapper.stream({})) == [{"only": {"log": ["ran"]}}]
    assert run(single(wrapper), {}) == {"log": [["ran"]]}
    with pytest.raises(NotOfferedError, match="output_keys"):
        single().stream_channels = []


def test_a_patch_of_the_class_reaches_every_kind_of_graph():
    graphs = [single(), create_agent(ScriptedModel([])), entrypoint()(lambda value: value)]
    with patch.object(CompiledStateGraph, "invoke", return_value="patched"):
        assert [graph.invoke({}) for graph in graphs] == ["patched"] * 3
    assert issubclass(CompiledStateGraph, Runnable) and isinstance(
        MagicMock(spec=CompiledStateGraph), Runnable
    )


def test_a_keyword_that_langgraph_ignores_gets_a_warning(run):
    with pytest.warns(PlaitWarning, match="ignores recursion_limit="):
        assert run(single(), {}, recursion_limit=5) == {"log": ["ran"]}
    with pytest.warns(PlaitWarning, match="ignores retry_polcy=.*Did you mean 'retry_policy'"):
        StateGraph(Log).add_node(print, retry_polcy=None)
    with pytest.warns(PlaitWarning, match="ignores name="):
        StateGraph(Log, name="a")


@pytest.mark.parametrize(("during", "checkpoints"), [(True, 3), (False, 1)])
def test_checkpoint_during_chooses_the_durability(run, during, checkpoints):
    graph = single(checkpointer=InMemorySaver())
    run(graph, {}, THREAD, checkpoint_during=during)
    assert len(list(graph.get_state_history(THREAD))) == checkpoints


def test_a_generators_last_dict_is_its_update(run):
    def blocking(state):
        yield {"log": ["first"]}
        yield {"log": ["last"]}

    async def awaiting(state):
        for chunk in blocking(state):
            yield chunk

    assert run(single(awaiting if run.is_async else blocking), {}) == {"log": ["last"]}


def test_validate_and_the_schema_of_a_config():
    builder = StateGraph(Log, TypedDict("Context", {"model": str})).add_node(print)
    with pytest.raises(InvalidGraphError, match="entrypoint"):
        builder.validate()
    schema = builder.add_edge(START, "print").validate().compile().validate().get_config_jsonschema()
    assert list(schema["$defs"]["Context"]["properties"]) == ["model"]
