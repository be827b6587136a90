"""`plait dev` while its project is being edited."""

import json
import os
from contextlib import suppress

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from plait.dev.sources import files_read
from tests.inspector.harness import Dev, button, field, node
from tests.server.harness import Gate, eventually

AGENT = """
import operator, os, time
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph

GREETING = Path("greeting.txt").read_text()

class State(TypedDict, total=False):
    gate: str
    log: Annotated[list, operator.add]

def wait(state):
    if gate := state.get("gate"):
        with open(f"{gate}.arrivals", "a") as arrivals:
            arrivals.write("x")
        while not Path(gate).exists():
            time.sleep(0.01)

def greet(state):
    return {"log": [f"{GREETING} {os.environ['WHO']} v1"]}

graph = StateGraph(State).add_sequence([wait, greet]).add_edge(START, "wait").compile()
"""

AUTH = """
from langgraph_sdk import Auth

auth = Auth()

@auth.authenticate
async def who(authorization):
    if authorization != "Bearer ann's token":
        raise Auth.exceptions.HTTPException(403, "Who is that?")
    return "ann"
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "langgraph.json").write_text(
        json.dumps({"graphs": {"agent": "./agent.py:graph"}, "env": ".env"})
    )
    (tmp_path / ".env").write_text("WHO=Ann")
    (tmp_path / "greeting.txt").write_text("Hello")
    (tmp_path / "agent.py").write_text(AGENT)
    return tmp_path


@pytest.fixture
def start(project):
    servers = []

    def start():
        servers.append(Dev(project, env={"PYTHONDONTWRITEBYTECODE": ""}))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


def after_a_reload(server, change):
    def started():
        with suppress(httpx.TransportError):  # the old process closes the connections that it had
            return server.http.get("/inspector/status").json()["started"]

    before = eventually(started)
    change()
    eventually(lambda: started() not in (before, None), seconds=90)


def test_a_syntax_error_is_shown_until_it_is_mended(page, project, start):
    (project / "agent.py").write_text(AGENT.replace("def greet(state):", "def greet(state)"))
    server = start()
    page.goto(server.url)
    expect(page.locator("#broken")).to_contain_text('agent.py", line 21')
    expect(page.locator("#broken")).to_contain_text("SyntaxError: expected ':'")
    assert "SyntaxError" in server.http.post("/threads", json={}).json()["detail"]

    (project / "auth.py").write_text(AUTH)
    config = json.loads((project / "langgraph.json").read_text()) | {"auth": {"path": "./auth.py:auth"}}
    (project / "langgraph.json").write_text(json.dumps(config))
    (project / "agent.py").write_text(AGENT)
    secret = page.get_by_label("API key or token")
    secret.fill("a guess", timeout=90_000)
    secret.press("Enter")
    expect(page.locator("#sign-in")).to_contain_text("Who is that?")
    secret.fill("ann's token")
    secret.press("Enter")
    expect(page.locator("#user")).to_have_text("ann")
    expect(page.locator("#broken")).to_be_hidden()
    button(page, "Run").click()
    expect(page.locator("#state")).to_contain_text("Hello Ann v1")

    field(page, "gate").fill("half typed")
    (project / "agent.py").write_text(AGENT.replace("greet(", "welcome(").replace("greet]", "welcome]"))
    expect(node(page, "welcome")).to_be_visible(timeout=90_000)
    expect(page.locator("#state")).to_contain_text("Hello Ann v1")
    expect(field(page, "gate")).to_have_value("half typed")


def test_new_code_serves_at_once_and_a_node_at_work_is_not_run_twice(project, start):
    server, gate, agent = start(), Gate(project / "gate"), project / "agent.py"
    thread = server.run("agent", input={})
    busy = server.http.post("/threads", json={}).json()["thread_id"]
    request = {"assistant_id": "agent", "input": {"gate": str(gate.path)}}
    run = server.http.post(f"/threads/{busy}/runs", json=request).json()["run_id"]
    gate.reached()

    def edit():
        """The same size and time, which Python's own cache would take for no change."""
        before = agent.stat()
        (project / ".env").write_text("WHO=Bob")
        agent.write_text(AGENT.replace("v1", "v2"))
        os.utime(agent, ns=(before.st_atime_ns, before.st_mtime_ns))

    after_a_reload(server, edit)
    assert server.values(server.run("agent", thread, input={}))["log"] == ["Hello Ann v1", "Hello Bob v2"]
    gate.open()
    assert len(server.http.get(f"/threads/{busy}/runs/{run}/join").json()["log"]) == 1
    assert gate.arrivals == 1

    after_a_reload(server, lambda: (project / "greeting.txt").write_text("Howdy"))
    assert server.values(server.run("agent", input={}))["log"] == ["Howdy Bob v2"]


def test_a_process_that_dies_is_reported_and_none_outlives_the_command(project, start):
    (project / "agent.py").write_text("import os\nos._exit(7)")
    server = start()
    assert "exit code 7" in server.http.get("/inspector/status").json()["error"]
    children = psutil.Process(server.process.pid).children()
    server.process.kill()
    eventually(lambda: not any(each.is_running() and each.status() != "zombie" for each in children))


def test_only_the_files_that_loading_read_count(tmp_path):
    for name in ("prompt.md", "cache.json", "notes.md"):
        (tmp_path / name).write_text("{}")
    with files_read() as files:
        (tmp_path / "prompt.md").read_text()
        (tmp_path / "cache.json").write_text((tmp_path / "cache.json").read_text())
        with suppress(FileNotFoundError):
            (tmp_path / "missing.md").read_text()
    assert {file.name for file in files} == {"prompt.md", "missing.md"}
