import pytest
from langchain_core.messages import AIMessage
from pydantic import BaseModel

from plait import cache, create_agent
from plait.agents.models.configurable import ConfigurableModel
from plait.errors import PlaitWarning
from plait.middleware import (
    BestOfNMiddleware,
    PIIMiddleware,
    ResponseCacheMiddleware,
    dynamic_prompt,
    wrap_model_call,
)
from plait.testing import ScriptedModel, tool_call
from tests.middleware.shop import ask_stock, refund, stock, texts


class Named(ScriptedModel):
    model: str = "small"
    temperature: float = 0.0


class Count(BaseModel):
    left: int


def test_a_whole_tool_loop_is_repeated_from_the_cache(run):
    agent = create_agent(
        ScriptedModel([ask_stock("a"), "Four."]), [stock], middleware=[ResponseCacheMiddleware()]
    )
    first = run(agent)
    said, first["messages"][-1].content = texts(first), "edited by the caller"
    second = run(agent)
    assert texts(second) == said and second["messages"][-1].response_metadata["cache_hit"]
    assert second["messages"][-1].id != first["messages"][-1].id
    assert run.spoken(agent) == "Four."


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, "old"),
        ({"model": {"model": "large"}}, "new"),
        ({"model": {"temperature": 1}}, "new"),
        ({"agent": {"tools": [refund]}}, "new"),
        ({"agent": {"system_prompt": "Be brief."}}, "new"),
        ({"agent": {"response_format": Count}}, "new"),
        ({"run": {"given": "goodbye"}}, "new"),
        ({"run": {"context": {"user": "b"}}}, "new"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*without the structured response")
def test_what_tells_requests_apart(run, change, expected):
    shared = ResponseCacheMiddleware(scope=lambda request: request.runtime.context["user"])

    def ask(reply, change):
        model = Named([reply], **change.get("model", {}))
        agent = create_agent(model, middleware=[shared], **{"tools": [stock], **change.get("agent", {})})
        return texts(run(agent, **{"context": {"user": "a"}, **change.get("run", {})}))[-1]

    assert (ask("old", {}), ask("new", change)) == ("old", expected)


def test_models_without_a_name_share_nothing(run):
    shared = ResponseCacheMiddleware()
    assert [texts(run(create_agent(ScriptedModel([r]), middleware=[shared])))[-1] for r in "ab"] == ["a", "b"]


def test_entries_expire(run, monkeypatch):
    class Clock:
        now = 0
        monotonic = classmethod(lambda cls: cls.now)

    monkeypatch.setattr(cache, "time", Clock)
    agent = create_agent(ScriptedModel(["a", "b"]), middleware=[ResponseCacheMiddleware(ttl=10)])
    replies = []
    for now in (0, 9, 11):
        Clock.now = now
        replies.append(texts(run(agent))[-1])
    assert replies == ["a", "a", "b"]


def test_only_a_valid_structured_response_is_kept(run):
    model = ScriptedModel([tool_call("Count", left=left) for left in ("some", 4, 5)])
    agent = create_agent(model, middleware=[ResponseCacheMiddleware()], response_format=Count)
    assert [run(agent)["structured_response"].left for _ in range(3)] == [4, 5, 5]


def test_a_response_that_cannot_be_stored_is_still_returned(run):
    model = ScriptedModel([AIMessage("a", response_metadata={"connection": object()})])
    with pytest.warns(PlaitWarning, match="could not keep"):
        assert texts(run(create_agent(model, middleware=[ResponseCacheMiddleware()])))[-1] == "a"


def test_a_reply_that_was_cut_short_is_not_kept(run):
    model = ScriptedModel([AIMessage("The to", response_metadata={"finish_reason": "length"}), "The total."])
    agent = create_agent(model, middleware=[ResponseCacheMiddleware()])
    with pytest.warns(PlaitWarning, match="cut short"):
        run(agent)
    assert [texts(run(agent))[-1] for _ in range(2)] == ["The total."] * 2


def test_models_that_runs_choose_share_no_replies():
    chosen = ConfigurableModel(lambda model: ScriptedModel([f"From {model}."]), {}, ["model"], "")
    agent = create_agent(chosen, middleware=[ResponseCacheMiddleware()])
    replies = [
        texts(agent.invoke({"messages": "Hi"}, {"configurable": {"model": name}}))[-1] for name in "aba"
    ]
    assert replies == ["From a.", "From b.", "From a."]


def test_listed_first_it_still_keys_on_what_is_sent_and_keeps_what_came_back(run):
    @dynamic_prompt
    def personal(request):
        return f"balance of {request.runtime.context['user']}"

    @wrap_model_call
    def sign(request, handler):
        (reply,) = handler(request).result
        return reply.model_copy(update={"content": f"{reply.text} on {request.runtime.context['device']}"})

    model = ScriptedModel([lambda prompt: prompt[0].text], repeat=True)
    agent = create_agent(model, middleware=[ResponseCacheMiddleware(), personal, sign])
    callers = [("ada", "phone"), ("bob", "phone"), ("ada", "desk")]
    replies = [texts(run(agent, context={"user": user, "device": device}))[-1] for user, device in callers]
    assert replies == [f"balance of {user} on {device}" for user, device in callers]
    assert len(model.prompts) == 2


def test_each_vote_has_an_entry_of_its_own(run):
    model = ScriptedModel(["No", "Yes", "Yes"])
    agent = create_agent(
        model, middleware=[ResponseCacheMiddleware(), BestOfNMiddleware(3, max_concurrency=1)]
    )
    assert [texts(run(agent))[-1] for _ in range(2)] == ["Yes", "Yes"]


def test_it_keeps_no_personal_data_that_is_cleaned_from_replies(run):
    caching, cleaning = ResponseCacheMiddleware(), PIIMiddleware("email", apply_to_output=True)
    agent = create_agent(ScriptedModel(["Ask nobody@example.com"]), middleware=[caching, cleaning])
    assert [texts(run(agent))[-1] for _ in range(2)] == ["Ask [REDACTED_EMAIL]"] * 2
    assert "example.com" not in repr(vars(caching.cache))
