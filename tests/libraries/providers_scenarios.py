"""The middleware of langchain-anthropic and langchain-openai, with their clients on loopback."""

from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langchain_anthropic.middleware import (
    AnthropicPromptCachingMiddleware,
    StateClaudeTextEditorMiddleware,
    StateFileSearchMiddleware,
)
from langchain_openai.middleware import OpenAIModerationMiddleware
from openai.types import ModerationCreateResponse

from tests.ecosystem.providers.replies import call
from tests.ecosystem.providers.server import serving

ASK = {"messages": [("user", "Go.")]}


@pytest.fixture(scope="module")
def providers():
    with serving() as server:
        yield server


@pytest.fixture
def server(providers):
    providers.reset()
    return providers


def test_claude_edits_and_searches_files_in_the_state(server):
    create = call("str_replace_based_edit_tool", command="create", path="/a.txt", file_text="4 rope")
    server.script = [create, call("grep_search", pattern="rope"), "Done."]
    middleware = [
        StateClaudeTextEditorMiddleware(),
        StateFileSearchMiddleware(),
        AnthropicPromptCachingMiddleware(),
    ]
    state = create_agent(server.model("claude"), middleware=middleware, system_prompt="Work.").invoke(ASK)
    assert list(state["text_editor_files"]) == ["/a.txt"] and state["messages"][-2].text == "/a.txt"
    assert all("cache_control" in str(request) for request in server.requests) and not server.refusals


def test_moderation_ends_the_run_before_the_model_is_called(server):
    class Moderations:
        def create(self, model, input):
            verdict = {"flagged": "dynamite" in input, "categories": {"illicit": True}, "category_scores": {}}
            return ModerationCreateResponse.construct(results=[verdict])

    server.script = ["Four."]
    guard = OpenAIModerationMiddleware(
        client=SimpleNamespace(moderations=Moderations()), violation_message="No."
    )
    agent = create_agent(server.model("chat"), middleware=[guard])
    answers = [
        agent.invoke({"messages": question})["messages"][-1].text for question in ("Rope?", "Any dynamite?")
    ]
    assert answers == ["Four.", "No."] and len(server.requests) == 1
