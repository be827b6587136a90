"""What `plait serve` adds to a streaming agent run whose model takes 200 ms, and its memory over many runs.

    python benchmarks/server.py [--runs 10000] [--db URL]

Each run gets a new thread. It counts as whole only if every token arrived in order, with consecutive
event ids, and afterwards its thread holds the reply. The client is a bare socket, to leave the cores
to the server.
"""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
import uuid

import psutil
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from plait import create_agent
from plait.checkpoint import open_saver
from plait.server.listening import collect_garbage_rarely

MODEL_SECONDS, CONCURRENT = 0.2, 200
TOKENS = [f"word{n} " for n in range(10)]
INPUT = {"messages": [{"role": "user", "content": "Hello"}]}


class SlowModel(BaseChatModel):
    @property
    def _llm_type(self):
        return "slow"

    def _generate(self, *_, **__):
        raise NotImplementedError("It only streams.")

    async def _astream(self, *_, **__):
        start = time.monotonic()
        for place, token in enumerate(TOKENS, 1):
            await asyncio.sleep(start + MODEL_SECONDS * place / len(TOKENS) - time.monotonic())
            last = "last" if place == len(TOKENS) else None
            yield ChatGenerationChunk(message=AIMessageChunk(token, chunk_position=last))


agent = create_agent(SlowModel(), [])


async def through_server(port, thread):
    options = {"stream_mode": ["messages-tuple", "updates"], "if_not_exists": "create"}
    body = json.dumps({"assistant_id": "agent", "input": INPUT, **options})
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST /threads/{thread}/runs/stream HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
    lines = (await reader.read()).decode().splitlines()
    writer.close()
    tokens = [json.loads(line[6:])[0]["content"] for line in lines if line.startswith("data: [")]
    ids = [line[4:] for line in lines if line.startswith("id: ")]
    return tokens == TOKENS and ids == [*map(str, range(len(TOKENS) + 2)), "end"] and "event: end" in lines


async def in_process(graph, thread):
    parts = graph.astream(INPUT, {"configurable": {"thread_id": thread}}, stream_mode=["messages", "updates"])
    return [data[0].content async for mode, data in parts if mode == "messages"] == TOKENS


class Load:
    def __init__(self, run):
        self.run, self.threads, self.broken = run, [], 0

    async def measure(self, runs, concurrent):
        """Each client starts its next run as soon as its last has ended."""
        added, left, start = [], iter(range(runs)), time.monotonic()

        async def client():
            for _ in left:
                self.threads.append(thread := str(uuid.uuid4()))
                began = time.monotonic()
                whole = await self.run(thread)
                self.broken += not whole
                added.append(1000 * (time.monotonic() - began - MODEL_SECONDS))

        await asyncio.gather(*(client() for _ in range(concurrent)))
        cuts = statistics.quantiles(added, n=100, method="inclusive")
        return cuts[49], cuts[98], runs / (time.monotonic() - start)


async def compare(port, server, db, runs):
    with open_saver(db) as saver:
        graph = agent.copy({"checkpointer": saver})
        direct, served = (
            Load(lambda thread: in_process(graph, thread)),
            Load(lambda thread: through_server(port, thread)),
        )
        print("at once   runs  path        added p50   added p99    runs/s")
        for load in (direct, served):
            await load.measure(20, 10)
        collect_garbage_rarely()  # as the server does
        for concurrent, count in ((1, 20), (20, 200), (CONCURRENT, CONCURRENT), (CONCURRENT, 1000)):
            rates = []
            for name, load in (("in process", direct), ("server", served)):
                p50, p99, rate = await load.measure(count, concurrent)
                rates.append(rate)
                print(
                    f"{concurrent:7}  {count:5}  {name:10} {p50:7.0f} ms  {p99:7.0f} ms  {rate:8.1f}",
                    flush=True,
                )
        print(
            f"At {CONCURRENT}, the server does {rates[1] / rates[0]:.2f} of the runs/s of the graph in process."
        )

        print("\n   runs  server memory")
        spent = sum(server.cpu_times()[:2])
        for tenth in range(1, 11):
            await served.measure(runs // 10, CONCURRENT)
            print(f"{tenth * runs // 10:7}  {server.memory_info().rss / 2**20:7.1f} MiB", flush=True)
        print(f"\nServer CPU for one run: {1000 * (sum(server.cpu_times()[:2]) - spent) / runs:.1f} ms")

        states = (
            graph.get_state({"configurable": {"thread_id": thread}}).values for thread in served.threads
        )
        lost = sum(
            [message.text for message in state["messages"]] != ["Hello", "".join(TOKENS)] for state in states
        )
        print(
            f"{len(served.threads)} runs: {served.broken} broken streams, {lost} threads without their reply."
        )
        return served.broken + direct.broken + lost


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=10_000, help="how many runs to watch memory over")
    parser.add_argument("--db", help="a postgresql:// URL, in place of a temporary SQLite file")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        db = arguments.db or f"{folder}/plait.db"
        plait = [sys.executable, "-c", "from plait.cli import main; main()"]
        command = [*plait, "serve", f"{__file__}:agent", "--db", db, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                port = int(server.stdout.readline().rpartition(":")[2])
                return bool(asyncio.run(compare(port, psutil.Process(server.pid), db, arguments.runs)))
            finally:
                server.terminate()


if __name__ == "__main__":
    sys.exit(main())
