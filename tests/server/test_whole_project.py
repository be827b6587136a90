"""A project with `auth`, its own app and a factory, served from its langgraph.json to real clients."""

import asyncio

import httpx
import pytest
from langgraph_sdk import get_sync_client
from mcp import ClientSession, McpError
from mcp.client.streamable_http import streamable_http_client

from tests.server.harness import as_user

ANN = ["ann@club.test", "badge of ann", ["member"]]


@pytest.fixture
def ann(club):
    with get_sync_client(url=club.url, api_key=None, headers=as_user("ann")) as client:
        yield client


def test_a_graph_knows_its_user_and_the_chosen_headers(ann):
    headers = {"X-Club-Branch": "north", "X-Club-Secret": "s", "X-Other": "o"}
    config = {"configurable": {"x-club-branch": "forged"}}
    seen = ann.runs.wait(None, "notes", input={"log": ["a"]}, config=config, headers=headers)["log"][-1]
    assert (seen["user"], seen["config"]) == (ANN, "ann@club.test")
    assert seen["headers"] == {"x-club-branch": "north"}


def test_a_users_credentials_are_in_no_reply(club, ann):
    thread = ann.threads.create()["thread_id"]
    modes = ["values", "updates", "messages-tuple", "tasks", "checkpoints", "debug"]
    parts = list(ann.runs.stream(thread, "chat", input={"messages": ["hi"]}, stream_mode=modes))
    replies = str([parts, ann.threads.get(thread), ann.threads.get_history(thread), ann.runs.list(thread)])
    assert "You said hi" in replies
    assert "badge of" not in replies


def test_a_graph_calls_its_own_server_as_its_user(ann):
    assert ann.runs.wait(None, "delegating", input={"log": []})["log"][-1]["user"] == ANN


def test_a_factory_gets_the_user_and_a_typed_context(ann):
    result = ann.runs.wait(None, "tailored", input={"log": []}, context={"tone": "warm", "other": 1})
    assert result == {"log": ["warm for ann@club.test"]}
    assert ann.assistants.get_schemas("tailored")["graph_id"] == "tailored"


def test_the_projects_own_app(club):
    assert club.http.post("/welcome", json={}).status_code == 401
    reply = club.http.post("/welcome", json={"topic": "pacing"}, headers=as_user("bob"))
    assert reply.json() == {
        "motto": "Spend wisely",
        "user": "bob@club.test",
        "metadata": {"topic": "pacing", "owner": "bob@club.test"},
    }
    assert "content-security-policy" not in reply.headers
    built_in = club.http.get("/ok")
    assert built_in.headers["x-club"] == "yes"
    assert "default-src 'none'" in built_in.headers["content-security-policy"]
    assert {"/welcome", "/threads"} <= club.http.get("/openapi.json").json()["paths"].keys()


def test_cors_from_the_file(club):
    asking = {"Origin": "https://app.club.test", "Access-Control-Request-Method": "POST"}
    allowed = club.http.options("/threads", headers=asking).headers
    assert allowed["access-control-allow-origin"] == "https://app.club.test"
    assert allowed["access-control-allow-credentials"] == "true"
    refused = club.http.post(
        "/threads", headers={"Origin": "https://app.club.test.evil.test", **as_user("ann")}
    )
    assert refused.status_code == 403


def test_the_official_mcp_client(club, ann):
    made = ann.assistants.create("notes", name="Warm notes", context={"tone": "warm"})
    twin = ann.assistants.create("notes", name="chat")

    async def session():
        async with (
            httpx.AsyncClient(headers=as_user("ann"), trust_env=False, timeout=60) as http,
            streamable_http_client(f"{club.url}/mcp", http_client=http) as (read, write, _),
            ClientSession(read, write) as mcp,
        ):
            await mcp.initialize()
            with pytest.raises(McpError, match="Did you mean 'chat'"):
                await mcp.call_tool("caht", {})
            calls = [("chat", {"messages": "hello"}), ("Warm_notes", {"log": ["a"]})]
            calls += [("notes", {"log": ["fail"]}), ("notes", {"log": ["pause here"]})]
            return (await mcp.list_tools()).tools, [await mcp.call_tool(*call) for call in calls]

    listed, (said, noted, failed, paused) = asyncio.run(session())
    tools = {tool.name: tool for tool in listed}
    assert {"chat", "notes", "Warm_notes", f"chat_{twin['assistant_id']}"} <= tools.keys()
    assert tools["chat"].description == "Talks about budgets."
    assert len(str(tools["chat"].inputSchema)) < 1000
    assert (said.content[0].text, said.isError) == ("You said hello", False)
    assert noted.structuredContent["log"][-1]["tone"] == "warm"
    assert (failed.content[0].text, failed.isError) == ("ValueError: no such campaign", True)
    assert paused.isError
    assert "pause here" in paused.content[0].text
    for assistant in (made, twin):
        ann.assistants.delete(assistant["assistant_id"])
