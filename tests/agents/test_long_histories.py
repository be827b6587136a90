"""A turn does not walk a long thread more than it must, and that changes no request and no result."""

import random

import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from plait import create_agent, histories
from plait.agents.history import with_every_call_answered
from plait.agents.models import sendable
from plait.checkpoint import InMemorySaver
from plait.middleware import before_model
from plait.testing import tool_call

THREAD = {"configurable": {"thread_id": "t"}}


@pytest.mark.parametrize("followed_by", ["results", "notes"])
def test_the_last_replys_open_call_is_closed_however_much_follows_it(followed_by):
    lost, *others = [tool_call("stock", item=str(n)) for n in range(81 if followed_by == "results" else 1)]
    after = [ToolMessage("4", tool_call_id=call["id"]) for call in others] or [HumanMessage("Well?")] * 80
    repaired = with_every_call_answered(
        [HumanMessage("Go."), AIMessage("", tool_calls=[lost, *others]), *after]
    )
    assert [each.tool_call_id for each in repaired if each.type == "tool" and each.status == "error"] == [
        lost["id"]
    ]


def look() -> str:
    """Look."""
    return "seen"


def outline(messages):
    return [
        (each.type, each.content, getattr(each, "tool_call_id", None), getattr(each, "tool_calls", None))
        for each in messages
    ]


class Model(BaseChatModel):
    """Calls a tool after each question. It keeps no message, so that the next run can take them over."""

    prompts: list = []
    reply_id: str | None = None
    call_id: str | None = None

    @property
    def _llm_type(self):
        return "openai-chat"  # whose call ids must be unique in a request

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, prompt, stop=None, run_manager=None, **options):
        self.prompts.append(repr(outline(prompt)))
        call = {"name": "look", "args": {}, "id": self.call_id or f"call {len(self.prompts)}"}
        reply = AIMessage("well", tool_calls=[call] * (prompt[-1].type == "human"), id=self.reply_id)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def long_chat(**options):
    model = Model()
    agent = create_agent(model, [look], checkpointer=InMemorySaver(), **options)
    agent.invoke({"messages": [HumanMessage("past", id=f"old {n}") for n in range(200)]}, THREAD)
    return agent, model


def odd_input(chance, turn):
    old, call = (
        f"old {chance.randrange(100)}",
        {"name": "look", "args": {}, "id": f"call {chance.randrange(9)}"},
    )
    return chance.choice(
        [
            [HumanMessage("edited", id=old)],
            [AIMessage("", id=old)],
            [AIMessage("", id=old, tool_calls=[call])],
            [RemoveMessage(f"old {100 + turn}")],
            [AIMessage("", tool_calls=[call])],
            [AIMessage("", tool_calls=[call]), ToolMessage("again", tool_call_id=call["id"])],
            [ToolMessage("late", tool_call_id=call["id"])],
            [SystemMessage("Be brief."), AIMessage(" ")],
        ]
    )


def conversation(seed):
    chance = random.Random(seed)
    agent, model = long_chat(system_prompt=chance.choice([None, "Help."]))
    results, checkpoints = [], []
    for turn in range(12):
        model.reply_id = f"old {turn}" if chance.random() < 0.1 else None
        model.call_id = "call 1" if chance.random() < 0.1 else None
        odd = odd_input(chance, turn) if chance.random() < 0.2 else []
        config = chance.choice(checkpoints) if checkpoints and chance.random() < 0.1 else THREAD
        if chance.random() < 0.1:
            agent.checkpointer.recent.forget("t")
        durability = chance.choice(["async", "exit"])
        result = agent.invoke({"messages": [*odd, HumanMessage("go")]}, config, durability=durability)
        results.append(repr(outline(result.pop("messages"))))
        checkpoints.append(agent.get_state(THREAD).config)
    return model.prompts, results


@pytest.mark.parametrize("seed", range(20))
def test_what_is_known_of_a_history_changes_no_request_and_no_result(seed, monkeypatch):
    with_findings = conversation(seed)
    monkeypatch.setattr(histories, "SHORTEST_PAST", 10**9)
    assert with_findings == conversation(seed)


@pytest.fixture
def walked(monkeypatch):
    """How many messages each check of a request looks at."""
    lengths, passes = [], sendable._passes
    monkeypatch.setattr(
        sendable,
        "_passes",
        lambda messages, *rest: lengths.append(len(messages)) or passes(messages, *rest),
    )
    return lengths


@pytest.mark.parametrize("system_prompt", [None, "Help."])
def test_a_late_turn_checks_only_what_is_new(system_prompt, walked):
    agent, _ = long_chat(system_prompt=system_prompt)
    for _ in range(3):
        walked.clear()
        agent.invoke({"messages": "go"}, THREAD)
    assert 0 < sum(walked) <= 10


def test_a_hook_that_spoils_an_old_message_in_place_still_has_the_request_repaired():
    plain, model = long_chat()
    for _ in range(2):
        plain.invoke({"messages": "go"}, THREAD)

    @before_model
    def lose_a_result(state, runtime):
        state["messages"][201].tool_call_id = "lost"

    create_agent(model, [look], middleware=[lose_a_result], checkpointer=plain.checkpointer).invoke(
        {"messages": "go"}, THREAD
    )
    assert "lost" not in model.prompts[-1] and "cancelled" in model.prompts[-1]


def test_a_model_with_its_own_invoke_gets_a_list():
    given = []

    class Logged(Model):
        def invoke(self, input, *args, **kwargs):
            given.append(type(input))
            return super().invoke(input, *args, **kwargs)

    create_agent(Logged(), [look]).invoke({"messages": ["hi"] * 30})
    assert given == [list, list]
