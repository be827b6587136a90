"""Workloads in the configurations that products run: streaming, traced, and on long threads."""

import asyncio
import os
import sqlite3
import uuid
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import StructuredTool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langchain_core.utils.function_calling import convert_to_openai_tool

from benchmarks.runtime.workloads import Job, expect, full_middleware

ROUNDS, TOKENS = 10, 1000
QUESTION = {"messages": [{"role": "user", "content": "go"}]}


class Researcher(BaseChatModel):
    """Calls a tool `rounds` times after each question, and then answers with 300 characters that do not compress."""

    rounds: int = ROUNDS

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **settings: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(self, messages: Any, stop: Any = None, run_manager: Any = None, **_: Any) -> ChatResult:
        done = 0
        for message in reversed(messages):
            if isinstance(message, HumanMessage):
                break
            done += isinstance(message, ToolMessage)
        call = {"name": "lookup0", "args": {"key": "k", "limit": done}, "id": f"c{len(messages)}"}
        reply = AIMessage(os.urandom(150).hex()) if done == self.rounds else AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])

    async def _agenerate(
        self, messages: Any, stop: Any = None, run_manager: Any = None, **_: Any
    ) -> ChatResult:
        return self._generate(messages)


class Talker(Researcher):
    def _stream(self, *_: Any, **__: Any) -> Any:
        for _ in range(TOKENS):
            yield ChatGenerationChunk(message=AIMessageChunk("word "))

    async def _astream(self, *_: Any, **__: Any) -> Any:
        for chunk in self._stream():
            yield chunk


def lookup(key: str, limit: int = 5) -> str:
    """Look a key up."""
    return os.urandom(250).hex()


async def alookup(key: str, limit: int = 5) -> str:
    return lookup(key, limit)


TOOLS = [StructuredTool.from_function(lookup, alookup, name=f"lookup{number}") for number in range(8)]


def _reading(read: Any) -> Job:
    return lambda: expect("".join(asyncio.run(read())), "word " * TOKENS)


def tokens_floor() -> Job:
    model = Talker()

    async def read() -> list[Any]:
        return [chunk.content async for chunk in model.astream("go")]

    return _reading(read)


def tokens(library: Any) -> Job:
    agent = library.create_agent(Talker(), TOOLS)

    async def read() -> list[str]:
        return [chunk.content async for chunk, _ in agent.astream(QUESTION, stream_mode="messages")]

    return _reading(read)


def events(library: Any) -> Job:
    agent = library.create_agent(Talker(), TOOLS)

    async def read() -> list[str]:
        told = agent.astream_events(QUESTION, version="v2")
        return [
            each["data"]["chunk"].content async for each in told if each["event"] == "on_chat_model_stream"
        ]

    return _reading(read)


def version_3(library: Any) -> Job:
    agent = library.create_agent(Talker(), TOOLS)

    async def read() -> list[str]:
        run = await agent.astream_events(QUESTION, version="v3")
        return [token async for message in run.messages async for token in message.text]

    return _reading(read)


def _with_middleware(library: Any) -> Any:
    layers = [full_middleware(library, number, [0]) for number in range(8)]
    return library.create_agent(Researcher(), TOOLS, middleware=layers)


def building(library: Any) -> Job:
    return lambda: expect("model" in _with_middleware(library).nodes, True)


def _calls_in(run: Any) -> int:
    return (run.run_type in ("llm", "tool")) + sum(map(_calls_in, run.child_runs))


def traced(library: Any) -> Job:
    agent = _with_middleware(library)

    def job() -> None:
        tracer = RunCollectorCallbackHandler()
        expect(len(agent.invoke(QUESTION, {"callbacks": [tracer]})["messages"]), 2 * ROUNDS + 2)
        expect(sum(map(_calls_in, tracer.traced_runs)), 2 * ROUNDS + 1)

    return job


def traced_floor() -> Job:
    model = Researcher().bind_tools(TOOLS)

    def job() -> None:
        messages: list[Any] = [HumanMessage("go")]
        config: Any = {"callbacks": [RunCollectorCallbackHandler()]}
        while (reply := model.invoke(messages, config)).tool_calls:
            messages += [reply, TOOLS[0].invoke(reply.tool_calls[0], config)]
        expect(len(messages), 2 * ROUNDS + 1)

    return job


def _saver(library: Any, path: Path) -> Any:
    return library.SqliteSaver(sqlite3.connect(path, check_same_thread=False))


def long_thread(library: Any, folder: Path, turns: int = 100) -> Job:
    """A new database, `turns` turns that each call a tool, and reading it back. The job returns the file's size."""

    def job() -> int:
        path, thread = folder / f"{uuid.uuid4()}.db", {"configurable": {"thread_id": "long"}}
        agent = library.create_agent(Researcher(rounds=1), TOOLS, checkpointer=_saver(library, path))
        for _ in range(turns):
            agent.invoke(QUESTION, thread)
        stored = library.create_agent(Researcher(), TOOLS, checkpointer=_saver(library, path)).get_state(
            thread
        )
        expect(len(stored.values["messages"]), 4 * turns)
        sqlite3.connect(path).execute("pragma wal_checkpoint(truncate)")
        return path.stat().st_size

    return job


def late_turn(library: Any, folder: Path, *, cold: bool = False) -> Job:
    """One more turn on a thread of 2,000 messages. `cold` takes a new saver, as a replica that has not seen it."""
    path, thread = folder / f"{uuid.uuid4()}.db", {"configurable": {"thread_id": "late"}}
    agent = library.create_agent(Researcher(rounds=1), TOOLS, checkpointer=_saver(library, path))
    for _ in range(20):
        past = [kind(os.urandom(150).hex()) for _ in range(48) for kind in (HumanMessage, AIMessage)]
        agent.invoke({"messages": [*past, HumanMessage("go")]}, thread)

    def job() -> None:
        if cold:
            agent.checkpointer = _saver(library, path)
        expect(len(agent.invoke(QUESTION, thread)["messages"]) > 2000, True)

    return job
