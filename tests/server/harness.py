"""`plait serve` as a process of its own, as users run it."""

import os
import subprocess
import sys
import time
from pathlib import Path

import httpx
from langgraph_sdk import get_sync_client

HERE = Path(__file__).parent
CLUB = HERE / "project" / "langgraph.json"
NAMES = [
    *("agent", "steps", "slow", "questions", "failing", "firehose", "private"),
    *("exposing", "invalid", "memory", "factory", "total", "duet"),
]
KEYS = {"ann": "ann-0123456789abcdef", "bob": "bob-0123456789abcdef"}
PLAIT = [sys.executable, "-c", "from plait.cli import main; main()"]


def eventually(probe, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


class Process:
    def __init__(self, db, *arguments, port=0, env=None, graphs=None):
        graphs = [f"{HERE / 'served.py'}:{name}" for name in NAMES] if graphs is None else graphs
        self.process = subprocess.Popen(
            [*PLAIT, "serve", *graphs, "--db", str(db), "--port", str(port), *arguments],
            env={**os.environ, "PLAIT_API_KEYS": "", **(env or {})},
            stdout=subprocess.PIPE,
            text=True,
        )

    def ready(self):
        line = self.process.stdout.readline()
        assert line.startswith("Serving "), f"the server said {line!r}"
        self.url = line.split()[-1]
        self.port = int(self.url.rpartition(":")[2])
        self.client = self.client_for(None)
        self.http = httpx.Client(base_url=self.url, timeout=30, trust_env=False)
        return self

    def client_for(self, key):
        return get_sync_client(url=self.url, api_key=key, timeout=30)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


class Gate:
    def __init__(self, path):
        self.path = path
        self.config = {"configurable": {"gate": str(path)}}

    @property
    def arrivals(self):
        file = Path(f"{self.path}.arrivals")
        return len(file.read_text()) if file.exists() else 0

    def reached(self, times=1):
        eventually(lambda: self.arrivals >= times)

    def open(self):
        self.path.touch()


def new_thread(client, **options):
    return client.threads.create(**options)["thread_id"]


def say(text):
    return {"messages": [{"role": "user", "content": text}]}


def as_user(name):
    return {"Authorization": f"Bearer {name}"}
