"""Summaries, clearing of tool results, and the to-do list."""

import pytest
from langchain_core.exceptions import ContextOverflowError, ModelRefusalError
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.runnables import RunnableLambda

from plait import create_agent
from plait.checkpoint import InMemorySaver
from plait.errors import PlaitError
from plait.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    SummarizationMiddleware,
    TodoListMiddleware,
    full_transcript,
)
from plait.testing import ScriptedModel, tool_call
from tests.middleware.shop import agent_of, ask_stock, every_call_has_one_result, refund, results, texts


def history():
    return [
        HumanMessage("code is 58"),
        AIMessage("noted"),
        HumanMessage("go on"),
        AIMessage("yes"),
        HumanMessage("and?"),
    ]


def summaries(*script, **options):
    model = ScriptedModel(script, profile={"max_input_tokens": 100})
    return SummarizationMiddleware(model, **{"trigger": ("messages", 4), "keep": ("messages", 1), **options})


def test_the_summary_replaces_old_messages_and_is_not_spoken(run):
    summary = summaries("recap")
    agent = agent_of(["ok"], summary)
    assert run.spoken(agent, history()) == "ok"
    note, *rest = texts(agent.get_state(run.config).values)
    assert note.endswith("recap") and rest == ["and?", "ok"]
    assert "code is 58" in summary.model.prompts[0][0].text


@pytest.mark.parametrize(
    ("trigger", "keep", "kept"),
    [
        (("tokens", 50), ("tokens", 25), 2),
        (("tokens", 51), ("tokens", 25), None),
        (("fraction", 0.5), ("fraction", 0.3), 3),
        ({"tokens": 50, "messages": 6}, ("messages", 1), None),
        ([("messages", 6), {"tokens": 50, "messages": 5}], ("tokens", 1), 1),
        (None, ("messages", 1), None),
    ],
)
def test_triggers_and_what_is_kept(trigger, keep, kept):
    summary = summaries(
        "recap", trigger=trigger, keep=keep, token_counter=lambda messages: 10 * len(messages)
    )
    update = summary.before_model({"messages": history()}, None)
    assert (update and len(update["messages"]) - 2) == kept


def test_the_providers_own_count_can_trigger_a_summary():
    usage = {"input_tokens": 900, "output_tokens": 100, "total_tokens": 1000}
    for provider, expected in (("scriptedmodel", True), ("another", False)):
        reply = AIMessage("a", usage_metadata=usage, response_metadata={"model_provider": provider})
        state = {"messages": [HumanMessage("q"), reply]}
        assert bool(summaries("recap", trigger=("tokens", 1000)).before_model(state, None)) is expected


def test_a_result_is_kept_with_its_call(run):
    model = ScriptedModel([ask_stock("a", "b"), "ok"])
    run(agent_of(model, summaries("recap")))
    assert [message.type for message in model.prompts[1]] == ["human", "ai", "tool", "tool"]
    assert model.prompts[1][0].text.endswith("recap")


@pytest.mark.parametrize(("step", "error"), [(ConnectionError(), ConnectionError), (" ", PlaitError)])
def test_a_failed_summary_does_not_cost_the_history(run, sleeps, step, error):
    agent = agent_of(["ok"], summaries(step, step, step))
    with pytest.raises(error):
        run(agent, history())
    assert texts(agent.get_state(run.config).values) == texts(history())


def test_a_summary_is_retried_and_read_in_parts_to_fit(run, sleeps):
    summary = summaries(ConnectionError(), ContextOverflowError(), "first notes", "recap")
    assert texts(run(agent_of(["ok"], summary), history()))[0].endswith("recap")
    failed, too_long, start, rest = (prompt[0].text for prompt in summary.model.prompts)
    assert failed == too_long and len(start) < len(too_long) and "first notes" in rest


@pytest.mark.parametrize("window", [None, 3000])
def test_a_summary_sees_all_that_it_replaces(window):
    model = ScriptedModel(["notes"], repeat=True, profile=window and {"max_input_tokens": window})
    long = [f"{'word ' * 200} fact{number:02}" for number in range(40)]
    document = AIMessage([{"type": "text-plain", "mime_type": "text/plain", "text": "x" * 900 + " last"}])
    summary = SummarizationMiddleware(model, trigger=("messages", 5), keep=("messages", 1))
    create_agent(ScriptedModel(["ok"]), middleware=[summary]).invoke({"messages": [*long, document, "now?"]})
    read = [prompt[0].text for prompt in model.prompts]
    whole = "".join(text.rpartition("<messages>\n")[2].rpartition("\n</messages>")[0] for text in read)
    assert [
        text for text in [*long, "x last"] if text not in whole.replace("<notes>\nnotes\n</notes>\n", "")
    ] == []
    assert max(map(len, read)) < 4 * window if window else len(read) == 1


def test_system_messages_and_the_thinking_that_opened_the_turn_outlast_summaries(run):
    thinking = [{"type": "thinking", "thinking": "count", "signature": "s"}]
    script = [AIMessage(thinking, tool_calls=ask_stock("a")), ask_stock("b"), ask_stock("c"), "done"]
    summary = SummarizationMiddleware(
        ScriptedModel(["so far"], repeat=True), trigger=("messages", 5), keep=("messages", 2)
    )
    messages = run(agent_of(script, summary), [("system", "Be brief."), "count"])["messages"]
    assert [message.type for message in messages] == ["system", "human", "ai", "tool", "ai", "tool", "ai"]
    assert (messages[0].text, messages[2].content, messages[5].text) == ("Be brief.", thinking, "4 x c")


def test_the_full_transcript_can_be_read_after_many_summaries(run):
    summary = SummarizationMiddleware(
        ScriptedModel(["so far"], repeat=True), trigger=("messages", 4), keep=("messages", 1)
    )
    agent = agent_of([f"a{turn}" for turn in range(7)], summary)
    said = ["rules", *(f"{who}{turn}" for turn in range(6) for who in "qa")]
    for turn in range(6):
        last = run(agent, [("system", "rules"), "q0"] if turn == 0 else f"q{turn}")["messages"]
    assert len(last) < 6 and texts(full_transcript(agent, run.config)) == said
    agent.update_state(run.config, {"messages": [RemoveMessage(last[-1].id)]})
    assert texts(full_transcript(agent, run.config)) == said[:-1]
    agent.checkpointer.prune(["1"])
    assert full_transcript(agent, run.config) == last[:-1]


def test_trimming_keeps_the_task_and_the_latest_work():
    seen = []
    summary = summaries(trim_tokens_to_summarize=100, summarizer=lambda old: seen.extend(old) or "recap")
    messages = [
        HumanMessage("the task"),
        *(AIMessage(f"{n} " * 2000) for n in range(3)),
        HumanMessage("and?"),
    ]
    summary.before_model({"messages": messages}, None)
    assert (
        seen[0].text == "the task" and seen[-1].text.startswith("2 2") and summary.token_counter(seen) < 110
    )


async def _count(messages):
    return f"{len(messages)} messages"


@pytest.mark.parametrize(
    "writer",
    [_count, RunnableLambda(lambda old: f"{len(old)} messages"), ScriptedModel(["4 messages"], repeat=True)],
)
def test_any_summarizer_serves_both_modes(run, writer):
    assert texts(run(agent_of(["ok"], summaries(summarizer=writer)), history()))[0].endswith("4 messages")


@pytest.mark.parametrize("excluded", [["refund"], [refund], "refund"])
def test_old_results_are_cleared_from_the_request_only(run, excluded):
    model = ScriptedModel([tool_call("refund", order=1), ask_stock("a"), ask_stock("b"), "ok"])
    edit = ClearToolUsesEdit(trigger=1, keep=1, exclude_tools=excluded, clear_tool_inputs=True)
    state = run(agent_of(model, ContextEditingMiddleware(edits=[edit])))
    sent = model.prompts[-1]
    assert texts(sent[2::2]) == ["refunded 1", "[cleared]", "4 x b"]
    assert [reply.tool_calls[0]["args"] for reply in sent[1::2]] == [{"order": 1}, {}, {"item": "b"}]
    assert texts(results(state)) == ["refunded 1", "4 x a", "4 x b"]


@pytest.mark.parametrize(("trigger", "at_least", "cleared"), [(300, 0, 0), (299, 0, 3), (299, 150, 2)])
def test_how_much_is_cleared(trigger, at_least, cleared):
    calls = ask_stock(*"abc")
    messages = [
        AIMessage("", tool_calls=calls),
        *(ToolMessage("x" * 100, tool_call_id=c["id"]) for c in calls),
    ]
    ClearToolUsesEdit(trigger, at_least, keep=0).apply(
        messages, count_tokens=lambda m: len("".join(texts(m)))
    )
    assert texts(messages).count("[cleared]") == cleared


def test_the_todo_list_takes_one_write_per_reply(run):
    def write(status):
        return tool_call("write_todos", todos=[{"content": "count rope", "status": status}])

    model = ScriptedModel([write("pending"), [write("in_progress"), write("completed")], "ok"])
    state = run(agent_of(model, TodoListMiddleware(system_prompt="Plan."), system_prompt="Be brief."))
    assert state["todos"] == [{"content": "count rope", "status": "pending"}]
    assert [result.status for result in results(state)] == ["success", "error", "error"]
    assert every_call_has_one_result(state["messages"]) and model.prompts[0][0].text == "Be brief.\n\nPlan."


def test_a_refusal_never_stands_in_for_the_history():
    refusal = AIMessage("I cannot help with that.", response_metadata={"stop_reason": "refusal"})
    summaries = SummarizationMiddleware(
        ScriptedModel([refusal], repeat=True), trigger=("messages", 3), keep=("messages", 1)
    )
    agent = create_agent(ScriptedModel(["ok"]), middleware=[summaries], checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    with pytest.raises(ModelRefusalError):
        agent.invoke({"messages": ["a", ("ai", "b"), "c"]}, thread)
    assert texts(agent.get_state(thread).values) == ["a", "b", "c"]
