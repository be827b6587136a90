"""One call to a model, from the request as it was written to a reply that can be acted on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from langchain_core.exceptions import ModelError, ModelRefusalError
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from plait.agents.models.binding import Bindings
from plait.agents.models.configurable import resolved
from plait.agents.models.direct_stream import DirectStream
from plait.agents.models.endings import Ending, classify, reasons_of, with_runnable_calls
from plait.agents.models.facts import facts_of
from plait.agents.models.requests import ModelCall, bound_tools, make_acceptable
from plait.agents.models.stock import as_input
from plait.agents.models.thinking import is_about_a_signature, stamped, thinks, without_thinking
from plait.drivers import current_driver
from plait.errors import PlaitError

MAX_EMPTY_REPLIES: Final = 3
_WAS_EMPTY: Final = (
    "Your last reply was empty or malformed. Please reply again, and repeat no call that has succeeded."
)


class EmptyReplyError(PlaitError, ModelError):
    """The model gave nothing that could be used, several times in a row."""

    def __init__(self, ai_message: AIMessage) -> None:
        reasons = ", ".join(reasons_of(ai_message)) or "no reason given"
        super().__init__(
            f"The model's reply was empty or malformed {MAX_EMPTY_REPLIES} times in a row ({reasons}). "
            "If it was cut short, raise its token limit. To accept silence, catch this in a "
            "wrap_model_call hook and return error.ai_message."
        )
        self.ai_message = ai_message


async def ask(call: ModelCall, bindings: Bindings | None = None) -> AIMessage:
    """A reply that is complete, cut short or paused. A refusal is raised, and an empty reply asked for again.

    A reply with tool calls is always returned, so that the model can be told which of them did not run.
    """
    call = call._replace(model=resolved(call.model))
    attempt, silence = call, None
    for _ in range(MAX_EMPTY_REPLIES):
        reply = await _send(attempt, bindings or Bindings())
        if silence and _repeats_the_last_calls(reply, call.messages):
            continue  # being asked again must not make a refund happen twice, or without end
        ending = classify(reply)
        if reply.tool_calls or reply.invalid_tool_calls:
            return with_runnable_calls(reply, ending)
        if ending is Ending.REFUSED:
            raise refusal_error(reply)
        if ending is not Ending.EMPTY:
            return reply
        # The same prompt would likely get the same silence.
        attempt, silence = call._replace(messages=[*call.messages, HumanMessage(_WAS_EMPTY)]), reply
    raise EmptyReplyError(silence or reply)


def _repeats_the_last_calls(reply: AIMessage, history: Sequence[AnyMessage]) -> bool:
    """Whether it asks for a call that has just succeeded."""
    succeeded = set()
    for message in reversed(history):
        if isinstance(message, AIMessage):
            made = [(call["name"], call["args"]) for call in message.tool_calls if call["id"] in succeeded]
            return any((call["name"], call["args"]) in made for call in reply.tool_calls)
        if not isinstance(message, ToolMessage):
            break
        if message.status != "error":
            succeeded.add(message.tool_call_id)
    return False


async def _send(call: ModelCall, bindings: Bindings) -> AIMessage:
    facts = facts_of(call.model, call.tools, call.settings)
    sent = make_acceptable(call, facts)
    model, arguments = bindings.bind(sent.model, sent.tools, sent.settings)
    if sent.config:
        arguments = {**arguments, "config": sent.config}
    try:
        if direct := DirectStream.of(model, arguments):
            reply = await direct.ask(sent.messages)
        else:
            reply = await current_driver().invoke(model, as_input(model, sent.messages), **arguments)
    except Exception as error:
        # The table cannot know a model that is newer than it, or one behind a gateway's own name.
        if not is_about_a_signature(error) or not any(map(thinks, sent.messages)):
            raise
        return await _send(call._replace(messages=list(map(without_thinking, call.messages))), bindings)
    return stamped(reply, sent.messages, bound_tools(sent)) if facts.binds_thinking else reply


def refusal_error(reply: AIMessage) -> ModelRefusalError:
    for block in reply.content_blocks:
        if block["type"] == "refusal":
            return ModelRefusalError.from_refusal(block, raw_message=reply)
    reasons = (
        reply.additional_kwargs.get("refusal") or ", ".join(reasons_of(reply)) or "the prompt was blocked"
    )
    return ModelRefusalError(f"The model refused to reply: {reasons}", raw_message=reply)
