"""Where an agent goes after each of its nodes.

An agent's nodes have no edges. Each has one function here instead, which reads the node's update: a
hook goes on to the next unless it jumps, a reply goes to its tool calls or to the end, and a tool's
result goes back to the model. `jump_to` is taken out of the update, so it can never outlive its step.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Final, TypeAlias, cast, get_args

from langchain_core.messages import AIMessage, AnyMessage, ToolMessage

from plait.agents.history import is_stuck, last_exchange
from plait.agents.state import ANSWER_MISSING, JumpTo
from plait.engine.context import current_task
from plait.engine.outcomes import Done, Values
from plait.engine.routing import checked_targets, preview, with_targets
from plait.engine.scheduler import Target
from plait.errors import InvalidUpdateError, PlaitWarning
from plait.types import END, Send

MODEL: Final = "model"
TOOLS: Final = "tools"
MAX_UNUSABLE_REPLIES: Final = 3

Steer: TypeAlias = Callable[[Done], Done]
_Results: TypeAlias = Mapping[str | None, ToolMessage]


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

    def _tool_calls(self, reply: AIMessage | None, results: _Results) -> list[Target]:
        calls = reply.tool_calls if reply and self.has_tools else ()
        return [Send(TOOLS, [{**call, "type": "tool_call"}]) for call in calls if call["id"] not in results]

    def _is_answered(self, results: _Results) -> bool:
        return any(
            result.name in self.answer_tools and result.status != "error" for result in results.values()
        )

    def _after_reply(self, state: Values) -> Sequence[Target]:
        messages = _messages(state)
        reply, results = last_exchange(messages)
        if calls := self._tool_calls(reply, results):
            return calls
        if reply is None or self._is_answered(results):
            return _to(self.exit)
        again = False
        if reply.tool_calls:
            again = all(call["id"] in results for call in reply.tool_calls)
        elif garbled := reply.invalid_tool_calls:
            problem = f"a call to {garbled[0]['name']!r} whose arguments could not be parsed"
            stuck = is_stuck(
                messages, lambda m: m.invalid_tool_calls and not m.tool_calls, MAX_UNUSABLE_REPLIES
            )
            again = _may_try_again(not stuck and all(call["id"] is not None for call in garbled), problem)
        elif self.answer_tools and state.get(ANSWER_MISSING):
            problem = f"plain text, without the structured response {' or '.join(sorted(self.answer_tools))}"
            stuck = is_stuck(messages, lambda m: not m.tool_calls, MAX_UNUSABLE_REPLIES)
            again = _may_try_again(not stuck and not self.has_tools, problem)
        return (self.loop_entry,) if again else _to(self.exit)

    def after_tool(self, done: Done) -> Done:
        """Parallel calls must agree, so each looks only at the state from before the step."""
        task, state = current_task(), None
        done, _ = _take_jump(done)
        onward: Sequence[Target] = (self.loop_entry,)
        if self.answer_tools or self.direct_tools:
            reply, results = last_exchange(_messages(task.position.values))
            calls = reply.tool_calls if reply else []
            names = [call["name"] for call in calls if call["id"] not in results]
            if (
                task.alone and names
            ):  # a wrapper may have swapped the tool, and a failure is for the model to see
                state = preview(task, done)
                ran = [
                    result for key, result in last_exchange(_messages(state))[1].items() if key not in results
                ]
                names = [
                    "" if result.status == "error" else result.name or names[0] for result in ran
                ] or names
            if self._is_answered(results) or (names and all(name in self.direct_tools for name in names)):
                onward = _to(self.exit)
        if done.goto:
            onward = [*checked_targets(task.run.plan, done.node, done.goto), *onward]
        return with_targets(done, onward, state)


def _may_try_again(worth_trying: bool, problem: str) -> bool:
    """After a reply that cannot be used, the model gets another go, a few times."""
    if worth_trying:
        return True
    warnings.warn(f"The agent's run ends on {problem}.", PlaitWarning, stacklevel=2)
    return False
