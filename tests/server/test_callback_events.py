"""The `events` stream mode is recorded by a handler of Plait's, which must say what `astream_events` says."""

import asyncio
import json
import re

import pytest
from langchain_core.callbacks import dispatch_custom_event
from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever

from plait import START, MessagesState, StateGraph, create_agent
from plait.middleware import ToolErrorMiddleware
from plait.server.callback_events import EventRecorder
from plait.testing import ScriptedModel, tool_call


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document(f"4 of {query}")]


def stock(item: str) -> str:
    """Count the units of an item."""
    dispatch_custom_event("counting", {"item": item})
    return Shelf().invoke(item)[0].page_content if item else 1 / 0


def with_an_agent():
    script = [tool_call("stock", item="rope"), tool_call("stock", item=""), "Four are left."]
    agent = create_agent(ScriptedModel(script), [stock], middleware=[ToolErrorMiddleware(lambda *_: "No.")])
    return StateGraph(MessagesState).add_node("clerk", agent).add_edge(START, "clerk").compile()


def with_a_pipe():
    pipe = ChatPromptTemplate(["Greet {who}."]) | ScriptedModel(["Hello to you."]) | StrOutputParser()

    async def greet(state):
        return {"messages": "".join([word async for word in pipe.astream({"who": "them"})])}

    return StateGraph(MessagesState).add_node(greet).add_edge(START, "greet").compile()


def below_the_root(events):
    """`astream_events` treats the events of the runnable that it was called on in a way of its own."""
    inner = [event for event in events if event["parent_ids"]]
    texts = [json.dumps(event, default=repr, sort_keys=True) for event in inner]
    return [re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}|call_\w+", "ID", text) for text in texts]


@pytest.mark.parametrize("build", [with_an_agent, with_a_pipe])
def test_the_recorded_events_are_those_of_astream_events(build):
    async def both():
        recorded = []
        await build().ainvoke({"messages": "Go."}, {"callbacks": [EventRecorder(recorded.append)]})
        return recorded, [event async for event in build().astream_events({"messages": "Go."})]

    recorded, streamed = asyncio.run(both())
    assert below_the_root(recorded) == below_the_root(streamed)
    assert [recorded[0]["event"], recorded[-1]["event"]] == ["on_chain_start", "on_chain_end"]
    assert sum(event["event"] == "on_chat_model_stream" for event in recorded) >= 3
