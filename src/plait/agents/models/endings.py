"""How a reply ended. Providers report all of these as a success, each in words of its own."""

from __future__ import annotations

import json
from enum import Enum
from typing import Final
from uuid import uuid4

from langchain_core.messages import AIMessage
from langchain_core.messages.tool import invalid_tool_call

from plait.agents.models.call_blocks import call_id_of, parsed, raw_arguments_of, with_call_ids
from plait.agents.models.content import says_nothing


class Ending(Enum):
    COMPLETE = "complete"
    CUT_SHORT = "cut short"  # what it has is a beginning, and its last tool call may lack arguments
    PAUSED = "paused"  # the provider wants it sent back, to go on with the turn
    REFUSED = "refused"
    EMPTY = "empty"  # it has nothing in it, or nothing that may be used


# In lower case. Sources: `stop_reason` in anthropic 2.25, `finish_reason` and `status` in openai 3.76,
# `FinishReason` in google-genai 3.12, and what their LangChain clients put in `normalized_finish_reason`.
_REASONS: Final = {
    **dict.fromkeys(("pause_turn", "suspended"), Ending.PAUSED),
    **dict.fromkeys(
        (
            "context_exceeded",
            "incomplete",
            "length",
            "max_output_tokens",
            "max_tokens",
            "model_context_window_exceeded",
            "model_length",
        ),
        Ending.CUT_SHORT,
    ),
    **dict.fromkeys(
        (
            "blocklist",
            "content_filter",
            "content_filtered",
            "guardrail_intervened",
            "image_safety",
            "prohibited_content",
            "recitation",
            "refusal",
            "safety",
            "spii",
        ),
        Ending.REFUSED,
    ),
    **dict.fromkeys(
        (
            "error",
            "failed",
            "malformed_function_call",
            "malformed_response",
            "schema_enforcement_failed",
            "unexpected_tool_call",
        ),
        Ending.EMPTY,
    ),
}
_REASON_KEYS: Final = (
    "normalized_finish_reason",
    "finish_reason",
    "stop_reason",
    "stopReason",  # Bedrock
    "done_reason",  # Ollama
    "status",
    "finish_state",
)


def reasons_of(reply: AIMessage) -> list[str]:
    """What the provider said about the end of the reply, the most telling first."""
    details = reply.response_metadata
    if not details:
        return []
    given = [details.get(key) for key in _REASON_KEYS]
    if isinstance(incomplete := details.get("incomplete_details"), dict):
        given.insert(0, incomplete.get("reason"))
    return list(dict.fromkeys(reason.lower() for reason in given if isinstance(reason, str)))


def _stated_ending(reply: AIMessage) -> Ending:
    feedback = reply.response_metadata.get("prompt_feedback")
    if reply.additional_kwargs.get("refusal") or (
        isinstance(feedback, dict) and feedback.get("block_reason")
    ):
        return Ending.REFUSED
    if isinstance(reply.content, list):
        for block in reply.content:
            if isinstance(block, dict) and block.get("type") == "refusal":
                return Ending.REFUSED
    for reason in reasons_of(reply):
        if reason in _REASONS:
            return _REASONS[reason]
    return Ending.COMPLETE


def classify(reply: AIMessage) -> Ending:
    stated = _stated_ending(reply)
    if stated in (Ending.COMPLETE, Ending.CUT_SHORT) and says_nothing(reply):
        return Ending.EMPTY
    return stated


def with_runnable_calls(reply: AIMessage, ending: Ending) -> AIMessage:
    """Each call gets an id of its own, and one that may be incomplete becomes an invalid call.

    Clients close the brackets of a stream that broke off, so `{"amount": 10` parses though 1000 was meant.
    """
    ids = [call["id"] for call in reply.tool_calls]
    if not all(ids) or len(set(ids)) < len(ids):
        ids = [
            old if old and old not in ids[:place] else f"call_{uuid4().hex}" for place, old in enumerate(ids)
        ]
        reply = with_call_ids(reply, ids)

    doubtful: set[str | None] = set()
    if ending is Ending.CUT_SHORT:
        doubtful.update(ids[-1:])
    elif ending in (Ending.REFUSED, Ending.EMPTY):
        doubtful.update(ids)
    for block in reply.content if isinstance(reply.content, list) else ():
        if isinstance(block, dict) and call_id_of(block) and parsed(raw_arguments_of(block)) is None:
            doubtful.add(call_id_of(block))
    if doubtful.isdisjoint(ids):
        return reply

    error = f"The reply ended before this call was known to be whole: {', '.join(reasons_of(reply))}"
    invalid = [
        invalid_tool_call(
            name=call["name"], args=json.dumps(call["args"], default=str), id=call["id"], error=error
        )
        for call in reply.tool_calls
        if call["id"] in doubtful
    ]
    whole = [call for call in reply.tool_calls if call["id"] not in doubtful]
    return reply.model_copy(
        update={"tool_calls": whole, "invalid_tool_calls": reply.invalid_tool_calls + invalid}
    )
