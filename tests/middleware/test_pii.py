import asyncio
from contextlib import suppress
from dataclasses import dataclass

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage
from pydantic import BaseModel

from plait import START, Command, MessagesState, StateGraph, create_agent
from plait.checkpoint import InMemorySaver
from plait.middleware import PIIDetectionError, PIIMiddleware, wrap_model_call
from plait.testing import ScriptedModel, tool_call
from tests.middleware.shop import agent_of, ask_stock, results, texts

MAIL = "nobody@example.com"
MODES = ["messages", "updates", "values", "tools", "debug"]


def cleaned(guard, text):
    update = guard.before_model({"messages": [HumanMessage(text)]}, None)
    return update["messages"][0].text if "messages" in update else text


@pytest.mark.parametrize(
    ("kind", "text", "found"),
    [
        ("email", "to a.b+c@mail.example.org.", ["a.b+c@mail.example.org"]),
        ("email", "请联系josé@example.com谢谢 or me@home", ["josé@example.com"]),
        ("credit_card", "in 2031 4111 1111 1111 1111, not 4111111111111112", ["4111 1111 1111 1111"]),
        ("credit_card", "3782 822463 10005 at 1700000000004", ["3782 822463 10005"]),
        ("credit_card", "4111\xa01111\u202f1111\u20131111", ["4111\xa01111\u202f1111\u20131111"]),
        ("ip", "10.0.0.1:80, [2001:db8::7], 300.1.1.1, 1.2.3.4.5", ["10.0.0.1", "2001:db8::7"]),
        ("ip", "std::vector at 10:20:30", []),
        ("mac_address", "02:00:5E:10:00:01 or 02:00:5E", ["02:00:5E:10:00:01"]),
        (
            "url",
            "(https://example.com/a?b=1). example.org/x, main.py",
            ["https://example.com/a?b=1", "example.org/x"],
        ),
    ],
)
def test_detectors(kind, text, found):
    matches = PIIMiddleware(kind).detector(text)
    assert [text[match["start"] : match["end"]] for match in matches] == found


@pytest.mark.timeout(20)
@pytest.mark.parametrize("kind", ["email", "credit_card", "ip", "mac_address", "url"])
def test_long_near_misses_do_not_hang_a_detector(kind):
    for unit in ("a", "a.", "a@", "a-", "1", ":fg"):
        assert PIIMiddleware(kind).detector(unit * 100_000) == []


@pytest.mark.parametrize(
    ("kind", "strategy", "text", "expected"),
    [
        ("email", "redact", f"to {MAIL}!", "to [REDACTED_EMAIL]!"),
        ("email", "mask", MAIL, "nobody@****.com"),
        ("credit_card", "mask", "4111-1111-1111-1111", "****-****-****-1111"),
        ("ip", "mask", "10.0.0.7", "*.*.*.7"),
        ("mac_address", "hash", "aa:bb:cc:dd:ee:ff", "<mac_address_hash:c1582e87>"),
    ],
)
def test_strategies(kind, strategy, text, expected):
    assert cleaned(PIIMiddleware(kind, strategy=strategy), text) == expected


def test_overlapping_matches_leave_nothing_behind():
    guard = PIIMiddleware("pin", detector=lambda _: [{"start": 4, "end": 8}, {"start": 2, "end": 6}])
    assert cleaned(guard, "a 123456 b") == "a [REDACTED_PIN] b"


def test_a_replacement_is_not_replaced_again():
    guard = PIIMiddleware("code", detector=r"\d+", strategy="hash")
    assert cleaned(guard, once := cleaned(guard, "code 77")) == once != "code 77"


def test_earlier_input_messages_are_covered(run):
    model = ScriptedModel(["ok"])
    history = [HumanMessage([{"type": "text", "text": MAIL}]), AIMessage("will do"), HumanMessage("thanks")]
    run(agent_of(model, PIIMiddleware("email")), history)
    assert texts(model.prompts[0]) == ["[REDACTED_EMAIL]", "will do", "thanks"]


def test_each_input_is_scanned_once(run):
    scanned = []
    agent = agent_of(["a", "b"], PIIMiddleware("x", detector=lambda text: scanned.append(text) or []))
    run(agent, "one")
    run(agent, "two")
    assert scanned == ["one", "two"]


def test_blocking_does_not_repeat_the_value(run):
    with pytest.raises(PIIDetectionError) as caught:
        run(agent_of([], PIIMiddleware("email", strategy="block")), MAIL)
    assert caught.value.matches[0]["value"] == MAIL and MAIL not in f"{caught.value} {caught.value!r}"


def test_output_reaches_no_stream_or_checkpoint(run):
    model = ScriptedModel([ask_stock(MAIL), f"Write to {MAIL} now"]).with_config(tags=["own"])
    agent = agent_of(model, PIIMiddleware("email", apply_to_output=True))
    parts = repr(run.stream(agent, mode=MODES))
    assert "Write to [REDACTED_EMAIL] now" in parts and "4 x [REDACTED_EMAIL]" in parts
    assert MAIL not in parts + repr(list(agent.get_state_history(run.config)))


def test_tool_results_reach_no_stream_or_checkpoint(run):
    def owner() -> str:
        """Who owns the shop."""
        return MAIL

    agent = agent_of(
        [tool_call("owner"), "ok"], PIIMiddleware("email", apply_to_tool_results=True), tools=[owner]
    )
    assert MAIL not in repr(run.stream(agent, mode=MODES)) + repr(list(agent.get_state_history(run.config)))
    assert texts(results(agent.get_state(run.config).values)) == ["[REDACTED_EMAIL]"]


def test_providers_copies_of_arguments_are_covered(run):
    reply = AIMessage(
        [{"type": "tool_use", "input": {"to": [MAIL]}}],
        additional_kwargs={"function_call": {"arguments": f'{{"to": "\\n{MAIL}"}}'}},
    )
    canned = wrap_model_call(name="canned")(lambda request, handler: reply)
    last = run(agent_of([], canned, PIIMiddleware("email", apply_to_output=True)))["messages"][-1]
    assert last.content[0]["input"] == {"to": ["[REDACTED_EMAIL]"]}
    assert last.additional_kwargs["function_call"]["arguments"] == '{"to": "\\n[REDACTED_EMAIL]"}'


class Contact(BaseModel):
    address: str


@dataclass(frozen=True)
class Card:
    address: str


@pytest.mark.parametrize("schema", [Contact, Card])
def test_structured_responses_are_covered(run, schema):
    guard = PIIMiddleware("email", apply_to_output=True)
    state = run(agent_of([tool_call(schema.__name__, address=MAIL)], guard, response_format=schema))
    assert state["structured_response"] == schema(address="[REDACTED_EMAIL]") and MAIL not in repr(state)


def stored(agent):
    return repr(list(agent.checkpointer.list(None)) + list(agent.get_state_history({"thread_id": "1"})))


def test_raw_input_reaches_no_checkpoint_and_no_stream_by_any_door(run):
    agent = agent_of([tool_call("confirm"), "ok", "ok"], PIIMiddleware("email"), PIIMiddleware("ip"))
    modes = [*MODES, "checkpoints", "tasks"]
    parts = run.stream(agent, f"I am {MAIL} at 10.0.0.1", modes)
    parts += run.stream(agent, Command(update={"messages": [f"Or {MAIL}"]}, resume=3), modes)
    agent.update_state(run.config, {"messages": [f"Yes, {MAIL}"]})
    assert MAIL not in repr(parts) + stored(agent) and "10.0.0.1" not in stored(agent)
    assert texts(agent.get_state(run.config).values)[0] == "I am [REDACTED_EMAIL] at [REDACTED_IP]"


def test_input_is_masked_once(run):
    agent = agent_of(["ok", "ok"], PIIMiddleware("pin", detector=r"\d{4,}", strategy="mask"))
    assert texts(run(agent, "pin 12345678"))[0] == texts(run(agent, "more"))[0] == "pin ****5678"


@pytest.mark.parametrize("as_subgraph", [False, True])
def test_a_blocked_message_does_not_end_the_conversation(run, as_subgraph):
    model = ScriptedModel(["ok"])
    agent = create_agent(
        model, middleware=[PIIMiddleware("email", strategy="block")], checkpointer=InMemorySaver()
    )
    if as_subgraph:
        agent = (
            StateGraph(MessagesState)
            .add_node("agent", agent)
            .add_edge(START, "agent")
            .compile(InMemorySaver())
        )
    with pytest.raises(PIIDetectionError):
        run(agent, f"I am {MAIL}")
    assert as_subgraph or MAIL not in stored(agent)
    result = run(agent, "Never mind.")
    assert texts(result)[-1] == "ok" and MAIL not in repr([result, model.prompts])


@pytest.mark.parametrize("strategy", ["redact", "block"])
def test_a_tracer_does_not_hear_the_raw_input(strategy):
    heard = []

    class Listener(BaseCallbackHandler):
        def on_chain_start(self, serialized, inputs, **run):
            heard.append(repr(inputs))

    agent = create_agent(ScriptedModel(["ok"]), middleware=[PIIMiddleware("email", strategy=strategy)])
    with suppress(PIIDetectionError):
        agent.invoke({"messages": f"I am {MAIL}"}, {"callbacks": [Listener()]})
    assert heard and MAIL not in "".join(heard)


def events_of(guard, given):
    async def read():
        agent = create_agent(ScriptedModel(["Noted."]), middleware=[guard])
        return [event async for event in agent.astream_events({"messages": given})]

    return asyncio.run(read())


@pytest.mark.parametrize("strategy", ["redact", "mask", "hash"])
@pytest.mark.parametrize("given", [f"to {MAIL}", [HumanMessage(f"to {MAIL}")], [("user", f"to {MAIL}")]])
def test_no_event_repeats_the_input_as_it_was_passed(strategy, given):
    guard = PIIMiddleware("email", strategy=strategy)
    events = events_of(guard, given)
    assert MAIL not in repr(events)
    assert texts(events[-1]["data"]["output"]) == [cleaned(guard, f"to {MAIL}"), "Noted."]


def test_blocked_input_is_refused_by_the_event_stream():
    with pytest.raises(PIIDetectionError):
        events_of(PIIMiddleware("email", strategy="block"), MAIL)
