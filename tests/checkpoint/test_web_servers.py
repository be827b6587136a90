"""Streams served by real Starlette and Flask servers, to clients that hang up."""

import socket
import threading
import time
from contextlib import contextmanager

import flask
import httpx
import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route
from werkzeug.serving import make_server

from plait import create_agent
from plait.checkpoint import open_saver
from plait.testing import ScriptedModel, tool_call
from tests.checkpoint.graphs import on

CLIENTS = 16


def stock() -> str:
    """Count."""
    time.sleep(0.05)
    return "4"


def reply(prompt):
    return tool_call("stock") if prompt[-1].text == "long" else "Some words, one by one."


def tokens(agent, thread, text):
    for message, _ in agent.stream({"messages": text}, on(thread), stream_mode="messages"):
        yield message.text + "\n"


async def async_tokens(agent, thread, text):
    async for message, _ in agent.astream({"messages": text}, on(thread), stream_mode="messages"):
        yield message.text + "\n"


@contextmanager
def starlette_server(agent, stream):
    async def chat(request):
        return StreamingResponse(stream(agent, **request.path_params))

    server = uvicorn.Server(
        uvicorn.Config(Starlette(routes=[Route("/{thread}/{text}", chat)]), log_level="error")
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield listener.getsockname()[1]
        server.should_exit = True
        thread.join()


@contextmanager
def flask_server(agent, stream):
    app = flask.Flask(__name__)
    app.add_url_rule("/<thread>/<text>", "chat", lambda thread, text: stream(agent, thread, text))
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server.port
    server.shutdown()


@pytest.mark.parametrize(
    ("serving", "stream"),
    [(starlette_server, tokens), (starlette_server, async_tokens), (flask_server, tokens)],
)
def test_every_thread_takes_its_next_message_after_its_client_hung_up(location, serving, stream):
    with open_saver(location, lock_timeout=30) as saver:
        agent = create_agent(ScriptedModel([reply], repeat=True), [stock], checkpointer=saver)
        with (
            serving(agent, stream) as port,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client,
        ):
            for thread in range(CLIENTS):
                with client.stream("GET", f"/{thread}/long") as response:
                    next(response.iter_lines())
            for thread in range(CLIENTS):
                assert "one." in client.get(f"/{thread}/short").text
                asked = [
                    m.text for m in agent.get_state(on(str(thread))).values["messages"] if m.type == "human"
                ]
                assert asked == ["long", "short"]
