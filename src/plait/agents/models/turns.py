"""The order of roles: where a system message may stand, and who speaks first and last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage

from plait.agents.models.endings import Ending, classify
from plait.agents.models.facts import Facts

_GO_ON: Final = "Continue."


def with_system_first(messages: Sequence[AnyMessage], facts: Facts) -> list[AnyMessage]:
    """A prompt that is given again with each turn's input is sent once."""
    leading: list[AnyMessage] = []
    rest: list[AnyMessage] = []
    for place, message in enumerate(messages):
        if message.type != "system":
            rest.append(message)
            continue
        following = next((later.type for later in messages[place:] if later.type != "system"), "ai")
        if facts.system_before_reply and rest and rest[-1].type != "ai" and following == "ai":
            rest.append(message)
        elif all(message.content != earlier.content for earlier in leading):
            leading.append(message)
    return leading + rest


def with_user_turns(messages: Sequence[AnyMessage], facts: Facts) -> list[AnyMessage]:
    """A handoff or a retry leaves a reply where the provider wants the user, who then just says to go on."""
    sent: list[AnyMessage] = []
    previous: AnyMessage | None = None
    for message in messages:
        if message.type == "ai" and facts.alternates and _is_users_turn(previous):
            sent.append(HumanMessage(_GO_ON))
        if message.type != "system":
            previous = message
        sent.append(message)
    if previous is None or (not facts.takes_prefill and _is_users_turn(previous)):
        sent.append(HumanMessage(_GO_ON))
    return sent


def _is_users_turn(previous: AnyMessage | None) -> bool:
    if isinstance(previous, AIMessage):
        return classify(previous) is not Ending.PAUSED
    return previous is None
