"""Retries, fallbacks, refusals and tool errors."""

import pytest
from langchain_core.exceptions import ModelAuthenticationError, ModelRefusalError
from langchain_core.messages import AIMessage, SystemMessage
from pydantic import ValidationError

from plait import Command
from plait.middleware import (
    ModelFallbackMiddleware,
    ModelRefusalMiddleware,
    ModelRetryMiddleware,
    TimeoutMiddleware,
    ToolErrorMiddleware,
    ToolRetryMiddleware,
)
from plait.testing import ScriptedModel, tool_call
from tests.middleware.shop import agent_of, results, texts


@pytest.mark.parametrize(("factor", "waits"), [(3, [1, 3, 5]), (0, [1, 1, 1])])
def test_backoff_grows_up_to_its_cap(run, sleeps, factor, waits):
    retry = ModelRetryMiddleware(max_retries=3, backoff_factor=factor, max_delay=5, jitter=False)
    assert texts(run(agent_of([OSError()] * 3 + ["ok"], retry))) == ["hello", "ok"]
    assert sleeps == waits


def test_jitter_stays_within_a_quarter(run, sleeps):
    run(agent_of([OSError()] * 9, ModelRetryMiddleware(max_retries=8, backoff_factor=1)))
    assert len(set(sleeps)) == 8 and all(0.75 <= wait <= 1.25 for wait in sleeps)


def test_what_happens_after_the_last_retry(run, sleeps):
    def last_words(on_failure):
        return texts(run(agent_of([OSError("down")] * 3, ModelRetryMiddleware(on_failure=on_failure))))[-1]

    assert last_words("continue") == "Model call failed after 3 attempts with OSError: down"
    assert last_words(lambda error: f"sorry, {error}") == "sorry, down"
    with pytest.raises(OSError, match="down"):
        last_words("error")


@pytest.mark.parametrize(
    ("error", "options"),
    [
        (ModelAuthenticationError("key"), {}),
        (KeyError(), {"retry_on": (OSError,)}),
        (KeyError(), {"retry_on": OSError}),
        (KeyError(), {"retry_on": lambda error: False}),
    ],
)
def test_other_errors_are_raised_at_once(run, error, options):
    with pytest.raises(type(error)):
        run(agent_of([error, "unreached"], ModelRetryMiddleware(**options)))


def test_tool_retry_keeps_to_its_tools(run, sleeps):
    script = [tool_call("broken"), "ok"]
    [result] = results(run(agent_of(script, ToolRetryMiddleware(tools=["broken"]))))
    assert result.status == "error" and "3 attempts" in result.text
    with pytest.raises(ConnectionError):
        run(agent_of(script, ToolRetryMiddleware(tools=["stock"])))


@pytest.mark.parametrize(
    "guard", [ToolRetryMiddleware(), ToolErrorMiddleware(lambda *_: "oops"), TimeoutMiddleware(tool=30)]
)
def test_pauses_and_bad_answers_pass_through(run, guard):
    agent = agent_of([tool_call("confirm"), "ok"], guard)
    assert run(agent)["__interrupt__"][0].value == "how many?"
    with pytest.raises(ValidationError):
        run(agent, Command(resume="many"))
    assert texts(results(run(agent, Command(resume=3)))) == ["got 3"]


async def _explain(error, request):
    return f"{request.tool_call['name']}: {error}"


@pytest.mark.parametrize("options", [{"aon_error": _explain}, {"on_error": lambda e, r: f"broken: {e}"}])
def test_either_error_handler_serves_both_modes(run, options):
    [result] = results(run(agent_of([tool_call("broken"), "ok"], ToolErrorMiddleware(**options))))
    assert (result.text, result.status) == ("broken: no line", "error")


def test_an_error_that_the_handler_declines_fails_the_run(run):
    with pytest.raises(ConnectionError):
        run(agent_of([tool_call("broken")], ToolErrorMiddleware(lambda *_: None)))


def test_fallbacks_are_tried_in_order(run):
    spares = ScriptedModel([OSError()]), ScriptedModel(["third"]), ScriptedModel(["fourth"])
    assert texts(run(agent_of([OSError()], ModelFallbackMiddleware(*spares))))[-1] == "third"
    with pytest.raises(KeyError):
        run(agent_of([KeyError()], ModelFallbackMiddleware(spares[2], fallback_on=(OSError,))))


def test_a_retry_leaves_its_last_error_to_a_fallback_that_has_a_model_left(run, sleeps):
    def answer(spare, **options):
        stack = ModelFallbackMiddleware(ScriptedModel(spare), **options), TimeoutMiddleware(model=60)
        return texts(run(agent_of([OSError("first")] * 2, *stack, ModelRetryMiddleware(max_retries=1))))[-1]

    assert answer([OSError(), "spare"]) == "spare"
    assert answer([OSError("spare")] * 2) == "Model call failed after 2 attempts with OSError: spare"
    assert answer(["spare"], fallback_on=KeyError) == "Model call failed after 2 attempts with OSError: first"


def test_a_fallback_is_not_sent_another_providers_cache_marks(run):
    system = SystemMessage([{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}])
    spare = ScriptedModel(["ok"])
    run(agent_of([OSError()], ModelFallbackMiddleware(spare), system_prompt=system))
    assert spare.prompts[0][0].content == [{"type": "text", "text": "Be brief."}]
    assert "cache_control" in system.content[0]


def test_a_refusal_is_not_retried_but_falls_back(run):
    no = AIMessage(content_blocks=[{"type": "refusal", "refusal": "not that"}])
    with pytest.raises(ModelRefusalError, match="not that"):
        run(agent_of([no, "unreached"], ModelRetryMiddleware(), ModelRefusalMiddleware()))
    stack = ModelFallbackMiddleware(ScriptedModel(["I cannot say."])), ModelRefusalMiddleware()
    assert texts(run(agent_of([no], *stack)))[-1] == "I cannot say."
