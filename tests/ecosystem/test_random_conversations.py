"""Whatever middleware and callers do to a thread, no provider refuses a request.

Each seed picks a stack of built-ins and two providers, and plays a conversation in which the model replies at
random and the user approves, edits, cancels and changes the subject. For more seeds than CI runs:

    PLAIT_SEEDS=500 pytest tests/ecosystem/test_random_conversations.py
"""

import os
import random
from contextlib import closing, suppress

import pytest
from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool

from plait import START, Command, MessagesState, StateGraph, create_agent, interrupt
from plait import middleware as built_in
from plait.agents import EmptyReplyError, ToolRuntime
from plait.checkpoint import InMemorySaver
from tests.ecosystem.providers.replies import Call, Reply
from tests.ecosystem.providers.server import MODELS

THREAD = {"configurable": {"thread_id": "1"}, "recursion_limit": 200}
CUT_SHORT = {"chat": "length", "responses": "max_output_tokens", "gemini": "MAX_TOKENS"}


@tool
def pay(amount: int) -> str:
    """Pay an amount."""
    return f"Paid {amount} to ada@example.com."


@tool
def stock(item: str) -> list[str]:
    """List the shelves that hold an item."""
    return ["A1", "B2"] if item else []


@tool
def confirm(item: str) -> str:
    """Ask the user."""
    return str(interrupt("Sure?"))


@tool
def hand_over(to: str, runtime: ToolRuntime) -> Command:
    """Pass the conversation on."""
    done = ToolMessage("Handed over.", tool_call_id=runtime.tool_call_id)
    return Command(graph=Command.PARENT, goto=to, update={"messages": [*runtime.state["messages"], done]})


ARGUMENTS = {
    "pay": [{"amount": 1000}, {"amount": "a lot"}],
    "stock": [{"item": "rope"}, {"item": ""}],
    "confirm": [{"item": "rope"}],
    "hand_over": [{"to": "second"}],
    "write_todos": [{"todos": [{"content": "Pay", "status": "pending"}]}],
    "tool_search": [{"query": "pay"}, {"query": "shelves"}],
    "call_tool": [{"name": "pay", "arguments": {"amount": 5}}],
    "ToolSelectionResponse": [{"tools": ["pay", "stock"]}],
    "no_such_tool": [{}],
}


def some_middleware(chance, model, spare):
    @built_in.dynamic_prompt
    def counting_prompt(request):
        return f"There are {len(request.messages)} messages."

    clearing = built_in.ClearToolUsesEdit(trigger=20, keep=1, clear_tool_inputs=chance.random() < 0.5)
    every = [
        counting_prompt,
        built_in.BestOfNMiddleware(2, max_concurrency=1),
        built_in.ContextEditingMiddleware(edits=[clearing]),
        built_in.HumanInTheLoopMiddleware({"pay": True}),
        built_in.LLMToolEmulator(model=model, tools=["stock"]),
        built_in.LLMToolSelectorMiddleware(on_parsing_failure="all", max_retries=0),
        built_in.ModelCallLimitMiddleware(run_limit=2),
        built_in.ModelFallbackMiddleware(spare),
        built_in.ModelRetryMiddleware(max_retries=1, initial_delay=0),
        built_in.PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True),
        built_in.ResponseCacheMiddleware(),
        built_in.SummarizationMiddleware(
            model, trigger=("messages", 5), keep=("messages", chance.randint(1, 4))
        ),
        built_in.TodoListMiddleware(),
        built_in.ToolCallLimitMiddleware(run_limit=2, exit_behavior=chance.choice(["continue", "end"])),
        built_in.ToolSearchMiddleware(searchable_tools=["pay"], loading=chance.choice(["bind", "dispatch"])),
        built_in.UsageMeterMiddleware(),
    ]
    return chance.sample(every, chance.randint(1, 6))


def two_agents(chance, server):
    first, second = (server.model(kind) for kind in chance.choices(list(MODELS), k=2))
    graph = StateGraph(MessagesState)
    for name, model, spare, tools in (
        ("first", first, second, [pay, stock, confirm, hand_over]),
        ("second", second, first, [pay, stock, confirm]),
    ):
        graph.add_node(name, create_agent(model, tools, middleware=some_middleware(chance, model, spare)))
    if (
        chance.random() < 0.5
    ):  # on its own, so that edits and cancels reach the messages of a step that is half done
        middleware = some_middleware(chance, first, second)
        return create_agent(first, [pay, stock, confirm], middleware=middleware, checkpointer=InMemorySaver())
    return graph.add_edge(START, "first").compile(InMemorySaver())


def improviser(chance, server):
    def improvise(offer):
        if offer.has_format:
            return '{"tools": ["pay", "stock"]}'
        if not offer.tools:
            return "Noted."
        if not offer.forced and chance.random() < 0.4:
            return chance.choice(["Done.", "Done.", "Write to bob@example.com.", ""])
        names = chance.choices(
            offer.tools * 3 + ["no_such_tool"] * (not offer.forced), k=chance.randint(1, 3)
        )
        names = sorted(names, key=lambda name: name == "hand_over")[
            : 1 + sum(n != "hand_over" for n in names)
        ]
        calls = [Call(name, chance.choice(ARGUMENTS[name])) for name in names]
        if not offer.forced and calls[-1].args and chance.random() < 0.1:
            return Reply(
                calls=calls, cut=True, ending=CUT_SHORT.get(api_of(server.requests[-1]), "max_tokens")
            )
        return Reply(chance.choice(["", "One moment."]), calls)

    return improvise


def api_of(request):
    if "contents" in request:
        return "gemini"
    if "input" in request:
        return "responses"
    return "claude" if "claude" in request["model"] else "chat"


def answer_to(chance, question):
    if not isinstance(question, dict):
        return "Yes."
    decisions = [
        {"type": "approve"},
        {"type": "reject"},
        {"type": "respond", "message": "Paid already."},
        {"type": "edit", "edited_action": {"name": "pay", "args": {"amount": 1}}},
    ]
    return {"decisions": chance.choices(decisions, k=len(question["action_requests"]))}


def an_edit(chance, messages):
    chosen = chance.choice(messages)
    return chance.choice(
        [
            RemoveMessage(chosen.id),
            chosen.model_copy(update={"content": ""}),
            AIMessage("A colleague has stepped in."),
            SystemMessage("Be brief."),
            ToolMessage("Late.", tool_call_id="never_made"),
        ]
    )


def play_a_turn(chance, graph):
    state = graph.get_state(THREAD)
    given = {"messages": [chance.choice(["Pay for the rope.", "And now?", "I am ada@example.com."])]}
    if state.interrupts and chance.random() < 0.7:
        given = Command(resume={asked.id: answer_to(chance, asked.value) for asked in state.interrupts})
    elif state.values.get("messages") and chance.random() < 0.4:
        speaker = "model" if "model" in graph.nodes else "second"
        graph.update_state(THREAD, {"messages": [an_edit(chance, state.values["messages"])]}, as_node=speaker)
    modes = chance.choice([["updates"], ["updates", "messages"]])
    updates_left = chance.choice([1, 2, 3, 25])
    parts = graph.stream(given, {**THREAD, "max_concurrency": 1}, stream_mode=modes, subgraphs=True)
    with closing(parts), suppress(EmptyReplyError, ModelRefusalError):
        for _, mode, _ in parts:
            updates_left -= mode == "updates"
            if not updates_left:
                break


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(int(os.environ.get("PLAIT_SEEDS", 25))))
def test_no_request_is_refused(server, seed):
    chance = random.Random(seed)
    graph = two_agents(chance, server)
    server.improvise = improviser(random.Random(seed), server)
    for _ in range(6):
        play_a_turn(chance, graph)
        assert server.refusals == []
    assert server.requests
