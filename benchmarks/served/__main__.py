"""The CPU time that a server spends on a run of 100 streamed tokens, on PostgreSQL.

    python -m benchmarks.served postgresql://postgres@127.0.0.1:5432 [--aegra PYTHON]

The role must be able to create databases: each server gets a new one, which is dropped afterwards.
`--aegra` is the Python of an environment that has aegra-api and langchain. Fifty clients each make a
thread and stream a run on it, again and again. The servers take turns, so both meet the same machine.
"""

import argparse
import asyncio
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import psycopg

TOKENS, AT_ONCE = 100, 50
AGENT = f"{Path(__file__).with_name('talker.py').resolve()}:agent"
RUN = {"assistant_id": "agent", "input": {"messages": ["Hello"]}, "stream_mode": ["messages-tuple"]}


class Server(NamedTuple):
    port: int
    process: psutil.Process


class Round(NamedTuple):
    cpu_ms: float  # for each run
    runs_a_second: float
    broken: int  # streams that did not hold every token once


@contextmanager
def new_database(postgres):
    name = f"bench_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute(f"create database {name}")
        try:
            yield f"{postgres}/{name}"
        finally:
            connection.execute(f"drop database {name} with (force)")


@contextmanager
def serving(command, folder, **variables):
    """Runs `command` with a free port as its last argument."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = {"cwd": folder, "env": os.environ | variables, "stdout": subprocess.DEVNULL}
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], **options) as process:
        try:
            while not accepts(port):
                if process.poll() is not None:
                    sys.exit(f"{command[0]} stopped before it served anything.")
                time.sleep(0.2)
            yield Server(port, psutil.Process(process.pid))
        finally:
            process.terminate()


def accepts(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def plait(db, folder):
    return serving(
        [sys.executable, "-c", "from plait.cli import main; main()", "serve", AGENT, "--db", db], folder
    )


def aegra(python, db, folder):
    """With its defaults, except that it logs no requests, as Plait does not."""
    Path(folder, "aegra.json").write_text(json.dumps({"graphs": {"agent": AGENT}}))
    command = [os.path.abspath(python), "-m", "uvicorn", "aegra_api.main:app", "--no-access-log"]
    return serving(command, folder, DATABASE_URL=db, LOG_LEVEL="WARNING")


async def post(port, path, body):
    """A bare socket, to leave the cores to the server."""
    text = json.dumps(body)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json\r\n"
    )
    writer.write(f"{head}Content-Length: {len(text)}\r\n\r\n{text}".encode())
    reply = await reader.read()
    writer.close()
    return reply.decode().partition("\r\n\r\n")[2]


async def measure(server, runs):
    left, token_counts = iter(range(runs)), []

    async def client():
        for _ in left:
            thread = json.loads(await post(server.port, "/threads", {}))["thread_id"]
            token_counts.append(
                (await post(server.port, f"/threads/{thread}/runs/stream", RUN)).count('"word "')
            )

    began, spent = time.monotonic(), sum(server.process.cpu_times()[:2])
    await asyncio.gather(*(client() for _ in range(AT_ONCE)))
    cpu_ms = 1000 * (sum(server.process.cpu_times()[:2]) - spent) / runs
    return Round(cpu_ms, runs / (time.monotonic() - began), runs - token_counts.count(TOKENS))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("postgres", help="a postgresql:// URL without a database name")
    parser.add_argument("--aegra", metavar="PYTHON", help="the Python that has aegra-api installed")
    parser.add_argument("--runs", type=int, default=400, help="in each round")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with ExitStack() as stack:
        enter = stack.enter_context
        folder = enter(tempfile.TemporaryDirectory())
        servers = {"Plait": enter(plait(enter(new_database(arguments.postgres)), folder))}
        if arguments.aegra:
            servers["Aegra"] = enter(aegra(arguments.aegra, enter(new_database(arguments.postgres)), folder))
        rounds = {name: [] for name in servers}
        for server in servers.values():
            asyncio.run(measure(server, AT_ONCE))  # to warm up
        for _ in range(arguments.rounds):
            for name, server in servers.items():
                rounds[name].append(result := asyncio.run(measure(server, arguments.runs)))
                print(
                    f"{name}: {result.cpu_ms:5.1f} ms of server CPU a run, {result.runs_a_second:5.1f} runs/s, "
                    f"{result.broken} broken streams",
                    flush=True,
                )
    if arguments.aegra:
        ours, theirs = (statistics.median(each.cpu_ms for each in rounds[name]) for name in servers)
        print(
            f"By the medians, a run costs Plait {ours:.1f} ms and Aegra {theirs:.1f} ms: {theirs / ours:.1f}x"
        )
    return any(each.broken for each in rounds["Plait"])


if __name__ == "__main__":
    sys.exit(main())
