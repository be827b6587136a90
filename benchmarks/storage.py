"""Prints the table "What stays bounded" of docs/performance.md: each workload at one size and at ten times that.

    python -m benchmarks.storage

Each measurement is a new process on a SQLite file, whose memory is capped at 1 GiB.
"""

import asyncio
import hashlib
import multiprocessing
import operator
import resource
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, RemoveMessage

from plait import END, START, Command, MessagesState, Send, StateGraph, get_stream_writer
from plait.checkpoint import SqliteSaver
from plait.reducers import REMOVE_ALL_MESSAGES

CAP = 2**30
THREAD = {"configurable": {"thread_id": "1"}, "recursion_limit": 10**6}


def longer(state: MessagesState) -> list[object]:
    return [*state["messages"], AIMessage("noted")]


def handoff() -> StateGraph:
    leave = StateGraph(MessagesState).add_edge(START, "leave")
    leave.add_node(
        "leave", lambda state: Command(graph=Command.PARENT, goto="b", update={"messages": longer(state)})
    )
    builder = StateGraph(MessagesState).add_node("a", leave.compile(), destinations=["b"])
    return builder.add_node("b", lambda state: None).add_edge(START, "a")


def send() -> StateGraph:
    builder = StateGraph(MessagesState).add_node("a", lambda state: {"messages": AIMessage("done")})
    return builder.add_conditional_edges(START, lambda state: [Send("a", {"messages": longer(state)})])


def rewrite() -> StateGraph:
    builder = StateGraph(MessagesState).add_edge(START, "a")
    return builder.add_node(
        "a", lambda state: {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *longer(state)]}
    )


def disk(path: Path, build: Callable[[], StateGraph], turns: int) -> str:
    with SqliteSaver(path) as saver:
        graph = build().compile(checkpointer=saver)
        for turn in range(turns):
            graph.invoke({"messages": hashlib.shake_128(b"%d" % turn).hexdigest(300)}, THREAD)
    return f"{path.stat().st_size / 1e6:.2f} MB"


class Draft(TypedDict):
    text: Annotated[str, operator.add]


def drafting(size: int) -> StateGraph:
    piece = "x" * (size // 1000)
    builder = StateGraph(Draft).add_node("write", lambda state: {"text": piece}).add_edge(START, "write")
    return builder.add_conditional_edges("write", lambda state: "write" if len(state["text"]) < size else END)


def write_text(path: Path, size: int) -> None:
    with SqliteSaver(path) as saver:
        drafting(size).compile(checkpointer=saver).invoke({"text": ""}, THREAD)


def peak_megabytes() -> float:
    """Linux's high-water mark of this process. `ru_maxrss` would start from that of its parent."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def load_text(path: Path, size: int) -> str:
    with SqliteSaver(path) as saver:
        graph = drafting(size).compile(checkpointer=saver)
        graph.get_state({"configurable": {"thread_id": "unused"}})  # for its imports
        before, started = peak_megabytes(), time.process_time()
        assert len(graph.get_state(THREAD).values["text"]) == size
        return f"{peak_megabytes() - before:.0f} MiB, {time.process_time() - started:.2f} s"


class Table(TypedDict):
    rows: list[dict[str, object]]


def cache(path: Path, threads: int) -> str:
    builder = StateGraph(Table).add_edge(START, "query")
    builder.add_node("query", lambda state: {"rows": [{"id": n, "ok": True} for n in range(15_000)]})
    with SqliteSaver(path) as saver:
        graph, before = builder.compile(checkpointer=saver), peak_megabytes()
        for thread in range(threads):
            graph.invoke({"rows": []}, {"configurable": {"thread_id": str(thread)}})
        return f"{peak_megabytes() - before:.0f} MiB"


def crowd(path: Path, runs: int) -> str:
    most = 0

    async def think(state: Draft) -> Draft:
        nonlocal most
        await asyncio.sleep(0.2)
        most = max(most, threading.active_count())
        return {"text": "x"}

    async def main() -> None:
        async with SqliteSaver(path) as saver:
            graph = StateGraph(Draft).add_node(think).add_edge(START, "think").compile(checkpointer=saver)
            threads = [{"configurable": {"thread_id": str(run)}} for run in range(runs)]
            results = await asyncio.gather(*(graph.ainvoke({"text": ""}, thread) for thread in threads))
            assert results == [{"text": "x"}] * runs

    asyncio.run(main())
    return f"{most} threads"


def slow_reader(chunks: int) -> str:
    def talk(state: Draft) -> None:
        write = get_stream_writer()
        for number in range(chunks):
            write(f"{number:1000}")

    graph = StateGraph(Draft).add_node(talk).add_edge(START, "talk").compile()
    before, parts = peak_megabytes(), graph.stream({"text": ""}, stream_mode="custom")
    next(parts)
    time.sleep(1)
    assert 1 + sum(1 for _ in parts) == chunks
    return f"{peak_megabytes() - before:.0f} MiB"


def capped(function: Callable[..., object], *arguments: object) -> object:
    limit = resource.RLIMIT_DATA, (CAP, CAP)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), resource.setrlimit, limit) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    def row(title: str, *cells: object) -> None:
        print("|", " | ".join(map(str, [title, *cells])), "|", flush=True)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        row("Workload", "At that size", "At ten times")
        row("---", "---", "---")
        for title, build in (
            ("a handoff that carries the history", handoff),
            ("a `Send` of the history and one message", send),
            ("removing all messages and writing them again", rewrite),
        ):
            sizes = [capped(disk, folder / f"{build.__name__}{turns}", build, turns) for turns in (100, 1000)]
            row(f"File after 100 turns of {title}", *sizes)
        loads = []
        for size in 4_000_000, 40_000_000:
            capped(write_text, folder / f"text{size}", size)
            loads.append(capped(load_text, folder / f"text{size}", size))
        row("Loading a text that grew to 4 MB in 1,000 steps", *loads)
        peaks = [capped(cache, folder / f"cache{threads}", threads) for threads in (60, 600)]
        row("Memory after 60 threads of 15,000 rows each", *peaks)
        crowds = [capped(crowd, folder / f"crowd{runs}", runs) for runs in (3000, 30_000)]
        row("3,000 `ainvoke` at once", *crowds)
        queues = [capped(slow_reader, chunks) for chunks in (50_000, 500_000)]
        row("Memory while a node streams 50 MB to a reader that stalls", *queues)


if __name__ == "__main__":
    main()
