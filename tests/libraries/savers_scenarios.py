"""Applications import several checkpointers and use one, so the others must load."""

from importlib import import_module

import pytest
from langgraph.graph import START, MessagesState, StateGraph


@pytest.mark.parametrize(("package", "name"), [("mongodb", "MongoDBSaver"), ("redis", "RedisSaver")])
def test_a_third_party_saver_loads_and_is_refused_with_the_way_out(package, name):
    saver = object.__new__(getattr(import_module(f"langgraph.checkpoint.{package}"), name))
    builder = StateGraph(MessagesState).add_node(print).add_edge(START, "print")
    with pytest.raises(TypeError, match=rf"{name}\. Use InMemorySaver, SqliteSaver or PostgresSaver"):
        builder.compile(saver)
