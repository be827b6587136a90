import asyncio
import operator
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, NotRequired
from uuid import uuid4

import pytest
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.tools import tool
from pydantic import BaseModel

from plait import START, Command, MessagesState, StateGraph, interrupt
from plait import middleware as m
from plait.agents import ToolRuntime
from plait.store import InMemoryStore, SqliteStore
from plait.testing import ScriptedModel, tool_call
from tests.replay import shop
from tests.replay.shop import T, agent, approval, assert_same, assert_says, decide, refund, say, stock


def busy_day():
    both = [tool_call("stock", item="rope"), tool_call("stock", item="tent")]
    return [both, "Plenty.", tool_call("refund", order="A1", amount=250), "Done, ann@example.com.", "Bye."]


QUESTIONS = "Any rope?", "Refund bob@example.com", "Thanks"


@m.wrap_tool_call
def label(request, handler):
    result = handler(request)
    result.content = f"[tool] {result.content}!"
    return result


@m.wrap_model_call
def sign(request, handler):
    return AIMessage(f"{(reply := handler(request).result[0]).content} -- Shop", tool_calls=reply.tool_calls)


@m.wrap_tool_call
def shout(request, handler):
    result = handler(request)
    return result.model_copy(update={"content": result.content.upper()})


def capped(most):
    @m.wrap_tool_call
    def cap(request, handler):
        if request.tool_call["name"] == "refund":
            request.tool_call["args"]["amount"] = min(request.tool_call["args"]["amount"], most)
        return handler(request)

    return cap


@m.wrap_tool_call
def no_refunds(request, handler):
    if request.tool_call["name"] == "refund":
        return ToolMessage("Not allowed.", tool_call_id=request.tool_call["id"])
    return handler(request)


@m.before_model
def watch(state, runtime):
    return None


@m.after_model
def watch_replies(state, runtime):
    return None


class Stamped(m.AgentState):
    stamp: NotRequired[dict]


@m.before_agent(state_schema=Stamped)
def stamp(state, runtime):
    now = datetime.now(UTC)
    made = {"id": uuid4(), "text": f"run {uuid4()} at {now.isoformat()}", "at": now, "clock": time.time()}
    return {"stamp": made, "messages": [HumanMessage("Be brief.")]}


@m.after_agent
async def tidy(state, runtime):
    return {"messages": [RemoveMessage(each.id) for each in state["messages"] if each.content == "Be brief."]}


def summaries(script=(), trigger=5):
    return m.SummarizationMiddleware(
        ScriptedModel(script, repeat=True), trigger=("messages", trigger), keep=("messages", 2)
    )


STACKS = {
    "none": list,
    "adds to results": lambda: [label, sign],
    "rewrites results": lambda: [shout],
    "edits calls": lambda: [capped(100)],
    "answers for a tool": lambda: [no_refunds],
    "makes ids and reads the clock": lambda: [stamp, tidy],
    "pii": lambda: [m.PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True)],
    "limits": lambda: [m.ModelCallLimitMiddleware(thread_limit=4), m.ToolCallLimitMiddleware(run_limit=1)],
    "meter": lambda: [m.UsageMeterMiddleware(), watch],
    "budget": lambda: [m.UsageMeterMiddleware(thread_budget=100)],
    "retries": lambda: [
        m.ModelRetryMiddleware(),
        m.ToolRetryMiddleware(),
        m.TimeoutMiddleware(model=30, tool=30),
    ],
    "cache": lambda: [sign, m.ResponseCacheMiddleware()],
    "todos": lambda: [m.TodoListMiddleware(), m.ContextEditingMiddleware()],
}


@pytest.mark.parametrize("private", [True, False])
@pytest.mark.parametrize("stack", STACKS)
def test_an_unchanged_agent_is_the_same_and_nothing_runs(stack, private, saver, replayed):
    say(agent(busy_day(), *STACKS[stack](), checkpointer=saver), *QUESTIONS)
    shop.ran.clear()
    assert_same(replayed(agent((), *STACKS[stack]()), private=private))
    assert shop.ran == []


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ([], [label], ['- "4 of rope"', '+ "[tool] 4 of rope!"', "messages[2].content", "step 2 (tools)"]),
        ([label], [], ['- "[tool] 4 of rope!"', '+ "4 of rope"']),
        ([sign], [], ['- " -- Shop"']),
        ([shout], [], ["shout.wrap_tool_call is no longer"]),
        ([], [capped(100)], ["250", "100", "gets a call"]),
        ([capped(100)], [capped(50)], ["gets a call"]),
        ([capped(100)], [], ["gets a call"]),
        ([no_refunds], [], ["'refund' runs"]),
        ([], [no_refunds], ["Not allowed."]),
        ([], [approval()], ["It pauses, where the recording did not", "refund"]),
        ([], [m.PIIMiddleware("email")], ["[REDACTED_EMAIL]"]),
        ([], [m.PIIMiddleware("email", strategy="block")], ["It fails"]),
        ([], [m.ModelCallLimitMiddleware(thread_limit=3)], ["limit"]),
        ([], [summaries()], ["summarized"]),
        ([stamp, tidy], [stamp], ["next"]),
    ],
)
def test_a_changed_middleware_differs(before, after, words, saver, replayed):
    say(agent(busy_day(), *before, checkpointer=saver), *QUESTIONS)
    assert_says(replayed(agent((), *after), private=False), "differs", *words)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([], [watch, watch_replies]),
        ([watch, watch_replies], []),
        ([], [m.ModelCallLimitMiddleware(thread_limit=9), m.RateLimitMiddleware(model_calls=1, max_wait=0)]),
        (
            [m.ModelCallLimitMiddleware(thread_limit=9), watch],
            [watch, m.ModelCallLimitMiddleware(thread_limit=8)],
        ),
        ([m.ModelCallLimitMiddleware(thread_limit=9)], []),
        ([], [m.HumanInTheLoopMiddleware({"wire": True}), capped(1000)]),
    ],
)
def test_middleware_that_changes_nothing_may_come_and_go(before, after, saver, replayed):
    say(agent(busy_day(), *before, checkpointer=saver), *QUESTIONS)
    assert_same(replayed(agent((), *after)))


EDIT = {"type": "edit", "edited_action": {"name": "refund", "args": {"order": "A1", "amount": 5}}}
DECISIONS = [
    {"type": "approve"},
    EDIT,
    {"type": "reject", "message": "No."},
    {"type": "respond", "message": "Later."},
]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_approvals_are_answered_as_they_were(mode, saver, replayed):
    calls = [tool_call("refund", order="A1", amount=amount) for amount in range(10, 14)]
    graph = agent(
        [[*calls, tool_call("stock", item="rope")], "Done."],
        approval(interrupt_mode=mode),
        checkpointer=saver,
    )
    asked = say(graph, "Refund them")["__interrupt__"]
    today = agent((), approval(interrupt_mode=mode))
    assert_same(replayed(today))
    assert replayed(agent()).verdict == "differs"

    if mode == "batched":
        decide(graph, *DECISIONS)
    else:
        graph.invoke(
            Command(resume={each.id: answer for each, answer in zip(asked, DECISIONS, strict=True)}), T
        )
    shop.ran.clear()
    assert_same(replayed(today, private=False))
    assert shop.ran == []
    assert replayed(agent()).verdict == "differs"
    assert_says(
        replayed(agent((), m.HumanInTheLoopMiddleware({"stock": True}, interrupt_mode=mode))), "differs"
    )
    assert_says(
        replayed(agent((), approval(interrupt_mode=mode, edit_notice="Edited."))), "differs", "Edited."
    )


def test_an_approval_that_is_no_longer_asked_for_differs(saver, replayed):
    graph = agent([tool_call("refund", order="A1", amount=9), "Done."], approval(), checkpointer=saver)
    say(graph, "Refund")
    decide(graph, {"type": "approve"})
    assert_says(
        replayed(agent((), m.HumanInTheLoopMiddleware({"wire": True}))), "differs", "no longer pauses"
    )


def test_a_result_whose_original_is_gone_is_pointed_out(saver, replayed):
    say(agent(busy_day(), shout, checkpointer=saver), *QUESTIONS)
    assert_says(replayed(agent((), shout)), "same", "original is not stored")
    assert_says(
        replayed(agent((), label, shout)), "incomplete", "[tool] 4 OF ROPE!", "does not hold the original"
    )


def test_summaries_are_the_recorded_ones(saver, replayed):
    say(agent(busy_day(), summaries(["They shop.\n\nA lot."]), checkpointer=saver), *QUESTIONS)
    assert_same(replayed(agent((), summaries())))
    assert_says(replayed(agent((), summaries(trigger=50))), "differs", "They shop.")


def test_a_selector_needs_no_model(saver, replayed):
    picks = [tool_call("ToolSelectionResponse", tools=["stock"])]
    script = [tool_call("stock", item="rope"), tool_call("refund", order="A1", amount=1), "Four."]
    say(
        agent(
            script, m.LLMToolSelectorMiddleware(model=ScriptedModel(picks, repeat=True)), checkpointer=saver
        ),
        "Rope?",
    )
    assert_same(replayed(agent((), m.LLMToolSelectorMiddleware(model=ScriptedModel()))))


def test_an_emulated_tool_needs_no_model(saver, replayed):
    say(
        agent(busy_day(), m.LLMToolEmulator(model=ScriptedModel(["9"], repeat=True)), checkpointer=saver),
        *QUESTIONS,
    )
    assert_same(replayed(agent((), m.LLMToolEmulator(model=ScriptedModel()))))


class Count(BaseModel):
    left: int


class StrictCount(BaseModel):
    left: str


def test_structured_output_is_parsed_live(saver, replayed):
    script = [tool_call("Count", left="many"), tool_call("Count", left=4)]
    say(agent(script, response_format=Count, checkpointer=saver), "How many?")
    assert_same(replayed(agent(response_format=Count)))
    assert replayed(agent(response_format=StrictCount)).verdict == "differs"


class Cart(m.AgentState):
    cart: NotRequired[str]
    pin: NotRequired[Annotated[str, m.PrivateStateAttr]]


def test_tools_that_write_pause_delegate_or_end_the_run(saver, replayed):
    helper = agent(["Sub-answer."])

    @tool
    def add(item: str, runtime: ToolRuntime) -> Command:
        """Add to the cart."""
        shop.ran.append("add")
        answer = ToolMessage(interrupt("Sure?"), tool_call_id=runtime.tool_call_id)
        return Command(update={"cart": item, "pin": "1234", "messages": [answer]})

    @tool
    def delegate(question: str) -> str:
        """Ask a helper."""
        return helper.invoke({"messages": question})["messages"][-1].text

    @tool(return_direct=True)
    def finish(word: str) -> str:
        """End."""
        return word

    def build(script=(), **options):
        return agent(script, capped(1), tools=[add, delegate, finish], state_schema=Cart, **options)

    first = [tool_call("add", item="rope"), tool_call("delegate", question="Why?"), tool_call("nothing")]
    graph = build([first, [tool_call("finish", word="a"), tool_call("finish", word="b")]], checkpointer=saver)
    say(graph, "Go")
    assert_same(replayed(build()))
    graph.invoke(Command(resume="yes"), T)
    shop.ran.clear()
    assert_says(replayed(build(), private=False), "same", "inside 'tools' gave their recorded results")
    assert shop.ran == []


class Counted(m.AgentState):
    calls: Annotated[int, operator.add]
    cart: Annotated[list[str], operator.add]


def add_to_cart(item: str, runtime: ToolRuntime) -> Command:
    """Add to the cart."""
    return Command(
        update={"cart": [item], "messages": [ToolMessage("ok", tool_call_id=runtime.tool_call_id)]}
    )


def counting(step):
    @m.wrap_tool_call(state_schema=Counted)
    def count(request, handler):
        result = handler(request)
        if request.tool_call["name"] == "add_to_cart":
            return Command(update={**result.update, "calls": step + result.update.get("calls", 0)})
        return Command(update={"messages": [result], "calls": step if result.status == "success" else 0})

    return count


def test_a_wrapper_that_adds_writes_gets_what_the_tool_returned(saver, replayed):
    tools = [stock, add_to_cart]
    script = [[tool_call("stock", item="rope"), tool_call("add_to_cart", item="rope")], "In the cart."]
    assert say(agent(script, counting(1), tools=tools, checkpointer=saver), "Rope!")["calls"] == 2
    assert_same(replayed(agent((), counting(1), tools=tools)))
    assert_says(replayed(agent((), counting(5), tools=tools)), "differs", "calls", "+ 10")
    assert_says(replayed(agent(tools=tools, state_schema=Counted)), "differs", "calls", "- 2")


def test_a_wrapper_that_asks_after_the_tool_has_asked_gets_its_own_answer(saver, replayed):
    def confirm() -> str:
        """Ask the customer."""
        return interrupt("Which size?")

    @m.wrap_tool_call
    def sign_off(request, handler):
        result = handler(request)
        return result.model_copy(update={"content": f"{result.text}, signed by {interrupt('Who signs?')}"})

    graph = agent([tool_call("confirm"), "Ordered."], sign_off, tools=[confirm], checkpointer=saver)
    say(graph, "A tent")
    graph.invoke(Command(resume="large"), T)
    assert graph.invoke(Command(resume="sales"), T)["messages"][2].text == "large, signed by sales"
    assert_same(replayed(agent((), sign_off, tools=[confirm])))


def test_input_that_two_middleware_have_cleaned_is_the_same(saver, replayed):
    cleaners = m.PIIMiddleware("email"), m.PIIMiddleware("ip")
    graph = agent(["Noted."], *cleaners, checkpointer=saver)
    say(graph, "I am shop@example.com at 10.0.0.1")
    assert_same(replayed(agent((), *cleaners)))
    # A fingerprint of the half-cleaned text would let someone guess the address.
    noted = [step.values.get("pii_input_fingerprints") for step in graph.get_state_history(T)]
    assert all(each == noted[0] for each in noted if each)


def test_what_a_wrapper_made_of_a_failed_attempt_is_no_difference(saver, replayed):
    @m.wrap_model_call
    def apologise(request, handler):
        try:
            return handler(request)
        except ConnectionError:
            return AIMessage(f"Sorry for the wait. {handler(request).result[0].text}")

    say(agent([ConnectionError(), "Four."], apologise, checkpointer=saver), "Rope?")
    assert_says(replayed(agent((), apologise)), "incomplete", "made this call 2 times")


def test_a_wrapper_that_hands_off_gets_what_the_tool_returned(saver, replayed):
    @m.wrap_tool_call
    def escalate(request, handler):
        said = [request.state["messages"][-1], handler(request)]
        return Command(graph=Command.PARENT, goto="manager", update={"messages": said})

    def office(script=(), checkpointer=None):
        builder = StateGraph(MessagesState).add_node("manager", lambda state: {"messages": "Seen."})
        builder.add_node("clerk", agent(script, escalate), destinations=["manager"])
        return builder.add_edge(START, "clerk").compile(checkpointer)

    assert say(office([tool_call("stock", item="rope")], saver), "Rope?")["messages"][-1].text == "Seen."
    assert_same(replayed(office()))


def test_a_tool_that_is_gone_or_needs_more_differs(saver, replayed):
    say(agent(busy_day(), checkpointer=saver), *QUESTIONS)
    assert_says(replayed(agent(tools=[stock])), "differs", "refund is not a valid tool")

    @tool("stock")
    def by_store(item: str, store_id: int) -> str:
        """How many are left."""

    assert_says(replayed(agent(tools=[by_store, refund])), "differs", "now requires 'store_id'")


def test_failures_retries_edits_and_forks(saver, replayed):
    def flaky(item: str) -> str:
        """Fails the first time."""
        if "flaky" not in shop.ran:
            shop.ran.append("flaky")
            raise ConnectionError("down")
        return "up"

    shop.ran.clear()
    today = agent((), watch, tools=[flaky])
    script = [TimeoutError("slow"), tool_call("flaky", item="x"), "One.", "Two.", "Three."]
    graph = agent(script, watch, tools=[flaky], checkpointer=saver)
    for given, error in [({"messages": "Hi"}, TimeoutError), (None, ConnectionError)]:
        with pytest.raises(error):
            graph.invoke(given, T)
        assert_same(replayed(today))
    asyncio.run(graph.ainvoke(None, T))
    earlier = next(state for state in graph.get_state_history(T) if state.next == ("model",))
    graph.invoke(None, earlier.config)
    graph.update_state(T, {"messages": [HumanMessage("Edited in.")]}, as_node="tools")
    graph.invoke(None, T)
    assert_same(replayed(today))
    assert_same(replayed(agent(tools=[flaky])))


def judge_with(call):
    @m.after_model
    def judge(state, runtime):
        call()

    return judge


def swallowed(call):
    try:
        call()
    except BaseException:
        return


@pytest.mark.parametrize(
    "way", ["invoke", "stream", "batch", "ainvoke", "thread", "swallowed", "agent", "tool"]
)
def test_a_model_or_tool_that_a_hook_calls_never_runs(way, saver, replayed):
    model, checked = ScriptedModel(["fine"], repeat=True), tool(stock)
    with ThreadPoolExecutor(1) as pool:
        call = {
            "invoke": lambda: model.bind_tools([checked]).invoke("Safe?"),
            "stream": lambda: list(model.stream("Safe?")),
            "batch": lambda: model.batch(["Safe?", "Sure?"]),
            "ainvoke": lambda: (
                pool.submit(asyncio.run, asyncio.sleep(0)).result() or asyncio.run(model.ainvoke("Safe?"))
            ),
            "thread": lambda: pool.submit(model.invoke, "Safe?").result(),
            "swallowed": lambda: swallowed(lambda: model.invoke("Safe?")),
            "agent": lambda: pool.submit(shop.create_agent(model).invoke, {"messages": "Safe?"}).result(),
            "tool": lambda: checked.invoke({"item": "rope"}),
        }[way]
        say(agent(["Hello."], judge_with(call), checkpointer=saver), "Hi")
        calls = len(model.prompts), len(shop.ran)
        assert_says(
            replayed(agent((), judge_with(call))), "incomplete", "does not hold that", "judge.after_model"
        )
    assert (len(model.prompts), len(shop.ran)) == calls
    assert model.invoke("Afterwards?").text == "fine"


def test_live_code_cannot_connect(saver, replayed):
    with socket.create_server(("127.0.0.1", 0)) as server:
        hook = judge_with(lambda: socket.create_connection(server.getsockname()).close())
        say(agent(["Hello."], hook, checkpointer=saver), "Hi")
        server.accept()[0].close()
        assert_says(replayed(agent((), hook)), "incomplete", "connects to")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_store_is_read_but_never_written(saver, replayed, tmp_path):
    @m.after_agent
    def remember(state, runtime):
        runtime.store.put(("notes",), str(len(state["messages"])), {"seen": True})
        runtime.store.delete(("notes",), "old")
        keys = sorted(item.key for item in runtime.store.search(("notes",)))
        return {"messages": [AIMessage(f"{keys} {runtime.store.list_namespaces()}")]}

    def new_store():
        store = InMemoryStore()
        store.put(("notes",), "old", {})
        return store

    say(agent(["a", "b"], remember, checkpointer=saver, store=new_store()), "Hi", "Again")
    store = new_store()
    assert_says(replayed(agent((), remember, store=store)), "same", "read the store")
    assert [item.key for item in store.search(())] == ["old"]
    with SqliteStore(tmp_path / "store.db") as empty:
        assert_same(replayed(agent((), remember, store=empty)))
        assert empty._database.tables() == set()


@dataclass
class Caller:
    tier: str


def test_a_context_is_needed_only_if_it_is_read(saver, replayed):
    @m.before_agent
    def greet(state, runtime):
        return {"messages": [HumanMessage(f"Tier: {runtime.context.tier}")]}

    say(agent(busy_day(), checkpointer=saver, context_schema=Caller), "Hi", context=Caller("gold"))
    assert_same(replayed(agent(context_schema=Caller)))
    saver.delete_thread("t")

    say(agent(["a"], greet, checkpointer=saver, context_schema=Caller), "Hi", context=Caller("gold"))
    today = agent((), greet, context_schema=Caller)
    assert_says(replayed(today), "incomplete", "context")
    assert_same(replayed(today, context={"tier": "gold"}))
    assert_says(replayed(today, context=Caller("tin")), "differs", "Tier: tin")


def test_what_a_wrapper_redacts_is_not_stored(saver):
    def secret() -> str:
        """Look it up."""
        return "Write to eve@example.com"

    pii = m.PIIMiddleware("email", apply_to_tool_results=True, apply_to_output=True)
    say(
        agent([tool_call("secret"), "It is eve@example.com"], pii, tools=[secret], checkpointer=saver), "Who?"
    )
    assert not any(b"eve@" in row.body for row in saver.read_records("t", "", 99, 99))
