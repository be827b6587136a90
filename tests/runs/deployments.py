"""Replicas in this process, the graphs that they serve, and a receiver of webhooks on loopback."""

import asyncio
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import RunnableLambda
from starlette.testclient import TestClient

from plait import create_agent
from plait.runs.event_log import EventReader
from plait.server import Limits
from plait.server.app import Server
from plait.server.graphs import Graphs
from tests.server import served

ALL_STEPS = ["first", "second", "third"]


class Hesitant(BaseChatModel):
    """Says two words, and the third only if it is told to finish."""

    @property
    def _llm_type(self):
        return "hesitant"

    def _generate(self, *_, **__):
        raise NotImplementedError

    async def _astream(self, messages, *_, **__):
        for word in ("Spend ", "is ", "flat."):
            if word == "flat." and messages[-1].text != "finish":
                await asyncio.Event().wait()
            yield ChatGenerationChunk(message=AIMessageChunk(word))


def pass_on(state):
    return RunnableLambda(lambda given: {"note": f"{len(given)} fields"}, name="count").invoke(state)


GRAPHS = {
    **{name: getattr(served, name) for name in ("steps", "questions", "failing", "agent", "private")},
    "hesitant": create_agent(Hesitant(), []),
    "passing_on": served.chain(served.hide, pass_on, state=served.Guarded),
}


class Replica(TestClient):
    def ok(self, method, path, body=None, **options):
        response = self.request(method, path, json=body, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def thread(self):
        return self.ok("POST", "/threads", {})["thread_id"]

    def start(self, thread, graph="steps", **body):
        """Returns the run's path."""
        run = self.ok("POST", f"/threads/{thread}/runs", {"assistant_id": graph, **body})
        return f"/threads/{thread}/runs/{run['run_id']}"

    def wait(self, thread, graph="steps", **body):
        return self.ok("GET", f"{self.start(thread, graph, **body)}/join")

    def status(self, path):
        return self.ok("GET", path)["status"]

    def history(self, thread):
        return self.ok("POST", f"/threads/{thread}/history", {"limit": 100})

    def events(self, run):
        """Of a run that has ended, as names and data."""
        frames = [
            dict(line.split(": ", 1) for line in frame.splitlines())
            for frame in self.get(f"{run}/stream").text.split("\n\n")
        ]
        return [(frame["event"], json.loads(frame["data"])) for frame in frames if "event" in frame]

    def stored(self, run):
        """The first events, of a run that need not have ended."""
        return b"".join(event.data for event in EventReader(self.database, run.rpartition("/")[2]).after(0))


@contextmanager
def replica(db, *, graphs=GRAPHS, temporal=None, task_queue=None, api_keys=None, limits=None, **options):
    opened, workers = Graphs(graphs, db), None
    if temporal:
        from plait.temporal.for_server import TemporalWorkers

        workers = TemporalWorkers(temporal, opened, task_queue)
    server = Server(
        opened,
        workers=workers,
        api_keys=api_keys or {},
        allowed_hosts=(),
        allowed_origins=(),
        limits=limits or Limits(drain_seconds=1),
        **{"webhook_hosts": ["127.0.0.1"], **options},
    )
    with Replica(server, base_url="http://localhost") as http:
        http.database = opened.checkpointer.database
        yield http


class Receiver:
    """Answers with each of `statuses` in turn, and then with 200."""

    def __init__(self):
        self.statuses, self.received, receiver = [], [], self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(receiver.statuses.pop(0) if receiver.statuses else 200)
                self.send_header("Location", "/elsewhere")
                self.send_header("Set-Cookie", "session=1")
                self.end_headers()
                receiver.received.append((self.path, self.headers, body))

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hook"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
