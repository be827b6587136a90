"""The quick check of a request passes nothing that the repairs would change."""

import random

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from plait.agents.models import requests
from plait.agents.models.facts import Facts, _from_table
from plait.agents.models.sendable import is_sendable

PROVIDERS = {
    "unknown": Facts(),
    "anthropic": _from_table("anthropic-chat", "claude-sonnet-4-6"),
    "openai": _from_table("openai-chat", "gpt-5"),
    "responses": _from_table("openai-chat/responses", "gpt-5"),
    "google": _from_table("chat-google-generative-ai", "gemini-3"),
}
TEXT = {"type": "text", "text": "well"}


def exchange(chance, number):
    def usually(usual, *odd):
        return chance.choice(odd) if chance.random() < 0.06 else usual

    call = {"name": "look", "args": {"n": 1}, "id": usually(f"c{number}", "c0", "c" * 70)}
    block = chance.choice(
        [
            {"type": "tool_use", "id": call["id"], "name": "look", "input": usually({"n": 1}, {"n": 2})},
            {
                "type": "function_call",
                "id": usually(f"fc{number}", "fc0"),
                "call_id": call["id"],
                "name": "look",
                "arguments": usually('{"n": 1}', "{"),
            },
        ]
    )
    odd_blocks = [
        [],
        ["bare"],
        [{"type": "text", "text": " "}],
        [TEXT, {"type": "image", "url": "data:,"}],
        [TEXT, {"type": "reasoning", "id": "rs_1"}],
        [TEXT, {"type": "server_tool_use", "id": "s"}],
        [TEXT, {"type": "tool_result", "tool_use_id": "c0"}],
        [TEXT, {"type": "tool_use", "id": "gone", "name": "look", "input": {}}],
        [{"row": 1}],
    ]

    def content():
        return usually(chance.choice(["well", [TEXT]]), "", " ", *odd_blocks)

    author = {"model_provider": chance.choice([None, usually(None, "anthropic", "openai")])}
    return [
        usually(HumanMessage, SystemMessage)(content(), name=usually("ann", "ann lee")),
        AIMessage(chance.choice([content(), [TEXT, block]]), tool_calls=[call], response_metadata=author),
        ToolMessage(content(), tool_call_id=usually(call["id"], "c0"), name="look"),
        AIMessage(content(), response_metadata=author),
    ]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_request_that_passes_needs_no_repair(provider, monkeypatch):
    facts, chance = PROVIDERS[provider], random.Random(provider)
    histories = [[*exchange(chance, 0), *exchange(chance, 1)] for _ in range(400)]
    passed = [requests.ModelCall(None, history) for history in histories if is_sendable(history, facts)]
    quickly = [list(requests.make_acceptable(call, facts).messages) for call in passed]
    monkeypatch.setattr(requests, "is_sendable", lambda *_: False)
    assert quickly == [list(requests.make_acceptable(call, facts).messages) for call in passed]
    assert 5 <= len(passed) < len(histories)
