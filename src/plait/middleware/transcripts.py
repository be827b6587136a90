"""Reading back the messages that summaries have replaced."""

from __future__ import annotations

from typing import Any, Final

from langchain_core.messages import AnyMessage

from plait.graph.compiled import CompiledStateGraph
from plait.types import Config

__all__ = ["full_transcript"]

SUMMARY_SOURCE: Final = "summarization"


def is_summary(message: AnyMessage) -> bool:
    return message.type == "human" and message.additional_kwargs.get("lc_source") == SUMMARY_SOURCE


def full_transcript(agent: CompiledStateGraph[Any, Any, Any, Any], config: Config) -> list[AnyMessage]:
    """A thread's conversation with the messages that were summarized in place of their summaries.

    It is read from the thread's history, along the branch that `config` names or else the latest. A message
    that was edited appears as it last stood, and one that was removed by other means than a summary is left out.
    """
    found: list[AnyMessage] = []
    newer: list[AnyMessage] | None = None
    snapshot = agent.get_state(config)
    while True:
        messages: list[AnyMessage] = snapshot.values.get("messages", [])
        ids = {message.id for message in messages}
        if newer is None:
            found = messages
        elif any(is_summary(message) and message.id not in ids for message in newer):
            latest = {message.id: message for message in found}
            kept = {message.id for message in newer}
            earlier = [latest.get(m.id, m) for m in messages if m.id in latest or m.id not in kept]
            found = earlier + [message for message in found if message.id not in ids]
        newer = messages
        if not any(map(is_summary, messages)):
            return [message for message in found if not is_summary(message)]
        if (
            snapshot.parent_config is None
            or (snapshot := agent.get_state(snapshot.parent_config)).metadata is None
        ):
            # The history has been pruned, so the earliest summary is all that is left of its start.
            return [message for message in found if message.id in ids or not is_summary(message)]
