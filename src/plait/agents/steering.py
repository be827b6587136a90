"""Where an agent goes after each of its nodes.

An agent's nodes have no edges. Each has one function here instead, which reads the node's update: a
hook goes on to the next unless it jumps, a reply goes to its tool calls or to the end, and a tool's
result goes back to the model. `jump_to` is taken out of the update, so it can never outlive its step.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Final, TypeAlias, cast, get_args

from langchain_core.messages import AIMessage, AnyMessage

from plait.agents.history import Results, is_stuck, last_exchange
from plait.agents.models import Ending, classify
from plait.agents.models.asking import refusal_error
from plait.agents.models.endings import reasons_of
from plait.agents.notes import ANSWER_MISSING, NOTES, notes_of
from plait.agents.state import JumpTo
from plait.engine.context import current_task
from plait.engine.outcomes import Done, Values
from plait.engine.routing import checked_targets, preview, with_targets
from plait.engine.scheduler import Target
from plait.errors import InvalidUpdateError, PlaitError, PlaitWarning
from plait.types import END, Send

MODEL: Final = "model"
TOOLS: Final = "tools"
MAX_UNUSABLE_REPLIES: Final = 3
MAX_PAUSES: Final = 10

Steer: TypeAlias = Callable[[Done], Done]


def _to(node: str) -> tuple[str, ...]:
    return () if node == END else (node,)


def _messages(state: Values) -> list[AnyMessage]:
    return cast("list[AnyMessage]", state["messages"])


def _take_jump(done: Done) -> tuple[Done, object]:
    jump = None
    for name, value in done.writes:
        if name == "jump_to":
            jump = value
            done = done._replace(writes=[write for write in done.writes if write[0] != "jump_to"])
    return done, jump


@dataclass(frozen=True, slots=True)
class Steering:
    loop_entry: str  # the first before_model hook, or the model
    exit: str  # the first after_agent hook, or END
    has_tools: bool
    answer_tools: Collection[str]
    direct_tools: Collection[str]

    def after_input(self, first_node: str) -> Steer:
        """A turn starts with no answer, so that one which ends early cannot return that of the turn before."""

        def steer(done: Done) -> Done:
            is_given = any(name == "structured_response" for name, _ in done.writes)
            if not is_given and current_task().position.values.get("structured_response") is not None:
                done = done._replace(writes=[*done.writes, ("structured_response", None)])
            return with_targets(done, (first_node,))

        return steer

    def after_hook(self, hook: str, following: str | None) -> Steer:
        """`following` is None for the node that closes a model call, where the reply decides."""
        onward = None if following is None else _to(following)

        def steer(done: Done) -> Done:
            jump: object = None
            if done.writes:
                done, jump = _take_jump(done)
            if not jump and not done.goto and onward is not None:
                return with_targets(done, onward)
            state = preview(current_task(), done)
            if jump or done.goto:
                return with_targets(done, self._jump(done.node, hook, jump or done.goto, state), state)
            return with_targets(done, self._after_reply(state), state)

        return steer

    def _jump(self, node: str, hook: str, jump: object, state: Values) -> Sequence[Target]:
        if isinstance(jump, list):
            if len(jump) > 1 or jump[0] not in (END, *get_args(JumpTo)):
                return checked_targets(current_task().run.plan, node, jump)
            jump = jump[0]
        if jump in ("end", END):
            return () if hook == "after_agent" else _to(self.exit)
        if jump == MODEL:
            return (self.loop_entry,)
        if jump != TOOLS:
            raise InvalidUpdateError(f"{node!r} can jump to 'model', 'tools' or 'end', not to {jump!r}.")
        if hook.startswith("before"):
            if calls := self._tool_calls(*last_exchange(_messages(state))):
                return calls
            return (MODEL if hook == "before_model" else self.loop_entry,)
        targets = self._after_reply(state)
        return () if hook == "after_agent" and targets == _to(self.exit) else targets

    def _tool_calls(self, reply: AIMessage | None, results: Results) -> list[Target]:
        if not reply or not self.has_tools:
            return []
        calls = [{**call, "type": "tool_call"} for call in reply.tool_calls if call["id"] not in results]
        if len(calls) > 1 and all(call["name"] in self.direct_tools for call in calls):
            return [
                Send(TOOLS, calls)
            ]  # whether the run ends depends on all their results, so one task has them
        return [Send(TOOLS, [call]) for call in calls]

    def _answer_tools(self, state: Values) -> Collection[str]:
        return notes_of(state).get("answer_tools", self.answer_tools)

    def _is_answered(self, state: Values, results: Results) -> bool:
        names = self._answer_tools(state)
        return any(result.name in names and result.status != "error" for result in results.values())

    def _after_reply(self, state: Values) -> Sequence[Target]:
        reply, results = last_exchange(_messages(state))
        if calls := self._tool_calls(reply, results):
            return calls
        if reply is None or (results and self._is_answered(state, results)):
            return _to(self.exit)
        if reply.tool_calls:
            again = all(call["id"] in results for call in reply.tool_calls)
        elif reply.invalid_tool_calls:
            again = _retries_garbled_call(reply, _messages(state))
        else:
            again = self._retries_text(reply, state)
        return (self.loop_entry,) if again else _to(self.exit)

    def _retries_text(self, reply: AIMessage, state: Values) -> bool:
        messages, ending = _messages(state), classify(reply)
        if ending is Ending.PAUSED:
            if is_stuck(messages, lambda each: classify(each) is Ending.PAUSED, MAX_PAUSES + 1):
                raise paused_for_too_long()
            return True
        if state.get(ANSWER_MISSING):
            # A model that has other tools, and gives text though it was made to call one, would do so again.
            is_worth_it = not self.has_tools or notes_of(state).get("unforced")
            if is_worth_it and not is_stuck(messages, lambda each: not each.tool_calls, MAX_UNUSABLE_REPLIES):
                return True
            wanted = " or ".join(sorted(self._answer_tools(state)))
            warn_of_ending(f"plain text, without the structured response {wanted}")
        elif ending is Ending.CUT_SHORT:
            warn_of_ending(f"a reply that was cut short ({', '.join(reasons_of(reply))})")
        return False

    def after_tool(self, done: Done) -> Done:
        """Parallel tasks must agree, so unless one is alone it looks only at the state from before the step."""
        task, state = current_task(), None
        before = task.position.values
        done, _ = _take_jump(done)
        onward: Sequence[Target] = (self.loop_entry,)
        if self.answer_tools or self.direct_tools or NOTES in before:
            reply, results = last_exchange(_messages(before))
            if task.alone and self.direct_tools:
                state = preview(task, done)
            if self._is_answered(before, results) or (reply and self._returns_direct(reply, results, state)):
                onward = _to(self.exit)
        if done.goto:
            onward = [*checked_targets(task.run.plan, done.node, done.goto), *onward]
        return with_targets(done, onward, state)

    def _returns_direct(self, reply: AIMessage, earlier: Results, state: Values | None) -> bool:
        """Whether the step's calls were all to `return_direct` tools. Any failure is for the model to see."""
        results = last_exchange(_messages(state))[1] if state else earlier
        if reply.invalid_tool_calls or any(result.status == "error" for result in results.values()):
            return False
        names = []
        for call in reply.tool_calls:
            if call["id"] not in earlier:
                result = results.get(call["id"])
                names.append((result and result.name) or call["name"])  # a wrapper may have swapped the tool
        return bool(names) and all(name in self.direct_tools for name in names)


def _retries_garbled_call(reply: AIMessage, messages: list[AnyMessage]) -> bool:
    def is_garbled(each: AIMessage) -> bool:
        return bool(each.invalid_tool_calls) and not each.tool_calls

    can_be_answered = all(call["id"] is not None for call in reply.invalid_tool_calls)
    if can_be_answered and not is_stuck(messages, is_garbled, MAX_UNUSABLE_REPLIES):
        return True
    end_on_garbled_call(reply)
    return False


def end_on_garbled_call(reply: AIMessage) -> None:
    if classify(reply) is Ending.REFUSED:
        raise refusal_error(reply)
    warn_of_ending(f"a call to {reply.invalid_tool_calls[0]['name']!r} whose arguments could not be parsed")


def paused_for_too_long() -> PlaitError:
    return PlaitError(
        f"The provider has paused this turn more than {MAX_PAUSES} times in a row. "
        "Resume the thread to go on, or set `max_uses` on the tools that the provider runs."
    )


def warn_of_ending(problem: str) -> None:
    warnings.warn(f"The agent's run ends on {problem}.", PlaitWarning, stacklevel=2)
