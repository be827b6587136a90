"""Replay a database of conversations.

    python benchmarks/replay.py [--threads 1000] [--turns 10] [--db PATH_OR_URL]

The agent has approval, a call limit and a wrapper. In each turn its scripted model calls two tools at once and
then replies, and one turn of each thread pauses for approval. Only as many threads are recorded as there
are turns, and the rest are copies of their rows. The replay is timed as the command that a user runs, imports
included, and must find every thread the same.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from langchain_core.messages import BaseMessage, ToolMessage

from plait import Command, create_agent
from plait.checkpoint import Batch, open_saver
from plait.checkpoint.log import LATEST
from plait.middleware import (
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ToolCallRequest,
    wrap_tool_call,
)
from plait.testing import ScriptedModel, tool_call


def stock(item: str) -> str:
    """How many are left."""
    return f"There are 4 of {item} in the north warehouse, and 12 more are due on Friday."


def refund(order: str) -> str:
    """Refund an order."""
    return f"Order {order} has been refunded."


@wrap_tool_call
def label(request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolMessage]) -> ToolMessage:
    result = handler(request)
    return result.model_copy(update={"content": f"[{result.name}] {result.content}"})


def respond(prompt: list[BaseMessage]) -> object:
    model.prompts.clear()  # or it would keep every prompt of every thread
    if prompt[-1].type == "tool":
        return "Here is what I found, with enough words for a reply of a usual length. " * 3
    second = (
        tool_call("refund", order="A17") if "refund" in prompt[-1].text else tool_call("stock", item="tent")
    )
    return [tool_call("stock", item="rope"), second]


model = ScriptedModel([respond], repeat=True)
middleware = [HumanInTheLoopMiddleware({"refund": True}), ModelCallLimitMiddleware(run_limit=5), label]
agent = create_agent(model, [stock, refund], middleware=middleware)


def record(db: str, threads: int, turns: int) -> None:
    with open_saver(db) as saver:
        saved = agent.copy({"checkpointer": saver})
        for thread in range(min(threads, turns)):
            config = {"configurable": {"thread_id": f"thread-{thread}"}}
            for turn in range(turns):
                question = (
                    "Please refund my order." if turn == thread % turns else f"Question {turn}: any rope?"
                )
                if "__interrupt__" in saved.invoke({"messages": question}, config):
                    saved.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
        for thread in range(turns, threads):
            rows = saver.read_records(f"thread-{thread % turns}", "", LATEST, LATEST)
            saver.write(f"thread-{thread}", Batch(records=rows[::-1]), durable=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1000)
    parser.add_argument("--turns", type=int, default=10)
    parser.add_argument("--db", help="An empty database. By default, a SQLite file in a temporary folder.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        db = arguments.db or str(Path(folder, "threads.db"))
        record(db, arguments.threads, arguments.turns)
        recorded = time.perf_counter()
        command = [sys.executable, "-c", "from plait.cli import main; main()", "replay", "--all"]
        subprocess.run([*command, "--db", db, "--graph", f"{__file__}:agent"], check=True)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        print(
            f"Replay: {time.perf_counter() - recorded:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU)"
        )


if __name__ == "__main__":
    main()
