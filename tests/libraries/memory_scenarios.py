"""langmem and trustcall."""

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langmem import (
    ReflectionExecutor,
    create_manage_memory_tool,
    create_memory_store_manager,
    create_search_memory_tool,
)
from langmem.short_term import SummarizationNode
from pydantic import BaseModel
from trustcall import create_extractor

from plait.testing import ScriptedModel, tool_call

ASK = {"messages": [("user", "I like tea.")]}
NAMESPACE = ("memories", "{user}")
ANN = {"configurable": {"user": "ann"}}


class Person(BaseModel):
    name: str
    age: int


def remembered(store):
    return [(item.namespace, item.value["content"]) for item in store.search(("memories",))]


def test_memory_tools_keep_each_users_memories_apart(invoke):
    recall = [tool_call("search_memory", query="drink"), "Done."]
    model = ScriptedModel([tool_call("manage_memory", content="Likes tea."), "Noted.", *recall, *recall])
    tools = [create_manage_memory_tool(NAMESPACE), create_search_memory_tool(NAMESPACE)]
    agent = create_agent(model, tools, store=InMemoryStore())
    invoke(agent, ASK, ANN)
    assert "Likes tea." in invoke(agent, ASK, ANN)["messages"][2].text
    assert invoke(agent, ASK, {"configurable": {"user": "bob"}})["messages"][2].text == "[]"


def test_a_store_manager_finds_the_store_of_the_graph_around_it(invoke):
    store = InMemoryStore()
    manager = create_memory_store_manager(
        ScriptedModel([tool_call("Memory", content="Likes tea.")]), namespace=NAMESPACE
    )
    builder = StateGraph(MessagesState).add_node("learn", manager | (lambda puts: None))
    invoke(builder.add_edge(START, "learn").compile(store=store), ASK, ANN)
    assert remembered(store) == [(("memories", "ann"), {"content": "Likes tea."})]


def test_reflection_goes_on_after_the_run_has_ended():
    store, futures = InMemoryStore(), []
    manager = create_memory_store_manager(
        ScriptedModel([tool_call("Memory", content="Likes tea.")]), namespace=NAMESPACE
    )
    with ReflectionExecutor(manager, store=store) as executor:

        @entrypoint(store=store)
        def chat(state):
            futures.append(executor.submit(state, after_seconds=0.2))

        chat.invoke(ASK, ANN)
        futures[0].result(timeout=60)
    assert remembered(store) == [(("memories", "ann"), {"content": "Likes tea."})]


def test_a_summarization_node(invoke):
    class State(MessagesState):
        summarized_messages: list
        context: dict

    node = SummarizationNode(
        model=ScriptedModel(["About tea."]),
        token_counter=len,
        max_tokens=5,
        max_tokens_before_summary=4,
        max_summary_tokens=1,
    )
    graph = StateGraph(State).add_node(node).add_edge(START, "summarization").compile()
    history = [kind(str(turn)) for turn in range(3) for kind in (HumanMessage, AIMessage)]
    state = invoke(graph, {"messages": history})
    assert state["context"]["running_summary"].summary == "About tea."
    assert len(state["summarized_messages"]) == 3 and len(state["messages"]) == 6


def patch(name, document, age):
    patches = [{"op": "replace", "path": "/age", "value": age}]
    return tool_call(name, json_doc_id=document, planned_edits="Set the age.", patches=patches)


def test_an_extractor_repairs_an_invalid_call(invoke):
    invalid = tool_call("Person", name="Ann", age="old")
    model = ScriptedModel([invalid, patch("PatchFunctionErrors", invalid["id"], 70)])
    result = invoke(create_extractor(model, tools=[Person]), ASK)
    assert result["responses"] == [Person(name="Ann", age=70)] and result["attempts"] == 2


def test_an_extractor_updates_an_existing_document(invoke):
    extractor = create_extractor(ScriptedModel([patch("PatchDoc", "Person", 71)]), tools=[Person])
    result = invoke(extractor, {**ASK, "existing": {"Person": {"name": "Ann", "age": 70}}})
    assert result["responses"] == [Person(name="Ann", age=71)]
