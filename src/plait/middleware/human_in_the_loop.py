"""Pausing for a person to review tool calls.

Days may pass before the answer comes, and the rules may change meanwhile. So an answer is read against
the question that was shown, never against the one that today's rules would ask. Whatever those rules
want reviewed besides gets a question of its own.
"""

import json
from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Annotated, Any, Literal, NotRequired, TypeAlias, cast, get_args

from langchain_core.messages import AnyMessage, ToolCall, ToolMessage

from plait.agents.history import last_exchange
from plait.agents.hooks import AgentMiddleware, HookResult, StateT, ToolResult
from plait.agents.injection import ToolRuntime
from plait.agents.requests import ToolCallRequest
from plait.agents.state import AgentState, ResponseT
from plait.drivers import both_modes
from plait.engine.interrupts import interrupt, question_as_shown
from plait.engine.runtime import Runtime
from plait.errors import InvalidGraphError
from plait.graph.context import get_runtime
from plait.graph.markers import PrivateStateAttr
from plait.middleware._decisions import (
    Action,
    ActionRequest,
    ApproveDecision,
    Decision,
    DecisionType,
    EditDecision,
    HITLRequest,
    HITLResponse,
    InterruptOnConfig,
    RejectDecision,
    RespondDecision,
    ReviewConfig,
    bad_answer,
    calls_shown,
    decision_schema,
    decisions_in,
    edit_key,
    edit_of,
    edits_in,
)
from plait.middleware._handlers import ToolHandler
from plait.middleware._options import check_choice, check_spelling, tool_names
from plait.middleware._replies import answer, map_tool_messages, open_calls
from plait.streams.task_config import ambient_config
from plait.types import ContextT

__all__ = [
    "Action", "ActionRequest", "ApproveDecision", "Decision", "DecisionType", "EditDecision", "HITLRequest",
    "HITLResponse", "HumanInTheLoopMiddleware", "InterruptMode", "InterruptOnConfig", "RejectDecision",
    "RespondDecision", "ReviewConfig",
]  # fmt: skip

InterruptMode: TypeAlias = Literal["batched", "per_call"]

_ANY_DECISION = InterruptOnConfig(allowed_decisions=list(get_args(DecisionType)))
_EDIT_NOTICE = "A reviewer changed this call on purpose before it ran, so do not repeat your own version."


class _ReviewState(AgentState[Any]):
    reviewed_edits: NotRequired[Annotated[dict[str, Action], PrivateStateAttr]]


class HumanInTheLoopMiddleware(AgentMiddleware[StateT, ContextT, ResponseT]):
    """Pauses before the tools in `interrupt_on`, for someone to approve, edit, reject or respond.

    "batched" asks once per reply, and is resumed with `{"decisions": [...]}` in the order of its
    `action_requests`. "per_call" asks as each call starts, and each is resumed with one decision.
    An answer that does not fit raises, and the question stays open.

    >>> from plait import Command, create_agent
    >>> from plait.checkpoint import InMemorySaver
    >>> from plait.middleware import HumanInTheLoopMiddleware
    >>> from plait.testing import ScriptedModel, tool_call
    >>> def refund(amount: int) -> None:
    ...     "Pay money back."
    ...     print("refunded", amount)
    >>> model, review = ScriptedModel([tool_call("refund", amount=20), "Done."]), {"refund": True}
    >>> middleware, thread = [HumanInTheLoopMiddleware(review)], {"configurable": {"thread_id": "1"}}
    >>> agent = create_agent(model, [refund], middleware=middleware, checkpointer=InMemorySaver())
    >>> agent.invoke({"messages": "Refund me."}, thread)["__interrupt__"][0].value["action_requests"][0]["args"]
    {'amount': 20}
    >>> _ = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread)
    refunded 20
    """

    state_schema = _ReviewState  # type: ignore[assignment]

    def __init__(
        self,
        interrupt_on: Mapping[str, bool | InterruptOnConfig],
        *,
        description_prefix: str = "Tool execution requires approval",
        edit_notice: str | None = _EDIT_NOTICE,
        interrupt_mode: InterruptMode = "batched",
    ) -> None:
        check_choice("interrupt_mode", interrupt_mode, "batched", "per_call")
        self.description_prefix, self.edit_notice = description_prefix, edit_notice
        self.interrupt_mode = interrupt_mode
        self.interrupt_on = {
            name: _checked(name, config)
            for name, config in zip(tool_names(interrupt_on), interrupt_on.values(), strict=True)
            if config is not False
        }
        self._named = tool_names(interrupt_on)

    def _check_tool_names(self, tools: Collection[str]) -> None:
        undecided = [name for name in tools if name in self.interrupt_on or name not in self._named]
        check_spelling(self.interrupt_on, undecided, "map that one to False in `interrupt_on`")

    @both_modes
    async def aafter_model(self, state: StateT, runtime: Runtime[ContextT]) -> HookResult:
        undecided, to_review = open_calls(state["messages"]), []
        if self.interrupt_mode == "batched":
            to_review = [call for call in undecided if self._needs_review(_request_for(call, state, runtime))]
        decided: list[tuple[ToolCall, Decision]] = []
        while (shown := question_as_shown()) or to_review:
            question = cast(HITLRequest, shown) or HITLRequest(
                action_requests=[self._action(call, state, runtime) for call in to_review],
                review_configs=[self._review(call["name"]) for call in to_review],
            )
            decisions = decisions_in(interrupt(question), question)
            asked = to_review if shown is None else calls_shown(question, undecided)
            for call, decision in zip(asked, decisions, strict=True):
                if call is not None:
                    self._check_edit(call, decision, state, runtime)
                    decided.append((call, decision))
            undecided = [call for call in undecided if not any(call is each for each in asked)]
            to_review = [call for call in to_review if not any(call is each for each in asked)]
        return self._update(state, decided) if decided else None

    def _check_edit(
        self, call: ToolCall, decision: Decision, state: StateT, runtime: Runtime[ContextT]
    ) -> None:
        """An edit into another tool is an edit of a call to that tool, which its own rules may forbid."""
        if decision["type"] != "edit" or (name := decision["edited_action"]["name"]) == call["name"]:
            return
        edited: ToolCall = {**call, "name": name, "args": decision["edited_action"]["args"]}
        if self._needs_review(_request_for(edited, state, runtime)):
            allowed = self.interrupt_on[name]["allowed_decisions"]
            if "edit" not in allowed:
                raise bad_answer(
                    f"The call to {call['name']!r} cannot be edited into {name!r}, whose calls may not be edited: "
                    f"it allows only {allowed}. Reject the call instead, and say what the model should do."
                )

    def _update(self, state: StateT, decided: list[tuple[ToolCall, Decision]]) -> HookResult:
        reply, _ = last_exchange(state["messages"])
        assert reply
        messages: list[AnyMessage] = [reply]
        others = {edit_key(call, state) for call in reply.tool_calls}
        others -= {edit_key(call, state) for call, _ in decided}
        edits = {key: action for key, action in edits_in(state).items() if key in others}
        for call, decision in decided:
            if decision["type"] == "edit":
                edits[edit_key(call, state)] = decision["edited_action"]
            elif decision["type"] != "approve":
                messages.append(_in_place_of(call, decision))
        return {"messages": messages} | ({"reviewed_edits": edits} if edits != edits_in(state) else {})

    @both_modes
    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        call = request.tool_call
        action = edit_of(call, request.state)
        if _was_asked_about(call) or (
            self.interrupt_mode == "per_call" and not action and self._needs_review(request)
        ):
            decision = self._ask_about(request)
            if decision["type"] in ("reject", "respond"):
                return _in_place_of(call, decision)
            action = decision.get("edited_action")
        return await (self._run_edited(request, action, handler) if action else handler(request))

    def _needs_review(self, request: ToolCallRequest) -> bool:
        if (config := self.interrupt_on.get(request.tool_call["name"])) is None:
            return False
        return (when := config.get("when")) is None or when(request)

    def _action(self, call: ToolCall, state: Any, runtime: Runtime[Any]) -> ActionRequest:
        text = self.interrupt_on.get(call["name"], _ANY_DECISION).get("description")
        if text is None:
            text = f"{self.description_prefix}\n\nTool: {call['name']}\nArgs: {call['args']}"
        elif callable(text):
            text = text(call, state, runtime)
        return ActionRequest(name=call["name"], args=call["args"], description=text)

    def _review(self, name: str) -> ReviewConfig:
        config = self.interrupt_on[name]
        review = ReviewConfig(action_name=name, allowed_decisions=config["allowed_decisions"])
        return {**review, "args_schema": config["args_schema"]} if "args_schema" in config else review

    def _ask_about(self, request: ToolCallRequest) -> Any:
        call = request.tool_call
        if call["id"] is None:
            raise ValueError(f"The call to `{call['name']}` has no ID, so no result could be matched to it.")
        action = self._action(call, request.state, get_runtime())
        schema = decision_schema(
            call["name"], request.tool, self.interrupt_on.get(call["name"], _ANY_DECISION)
        )
        question = {"type": "tool_approval", "tool_call_id": call["id"], **action}
        return interrupt(question, response_schema=schema)

    async def _run_edited(self, request: ToolCallRequest, action: Action, handler: ToolHandler) -> Any:
        """The history keeps the model's own call, so the result says what ran."""
        name, args = action["name"], action["args"]
        if name != request.tool_call["name"]:
            request = request.override(tool=next((t for t in request.runtime.tools if t.name == name), None))
        result = await handler(request.override(tool_call={**request.tool_call, "name": name, "args": args}))
        shown = json.dumps(args, default=str, ensure_ascii=False)
        notice = f"{self.edit_notice} Executed instead: {name} with arguments {shown}."

        def with_notice(message: ToolMessage) -> ToolMessage:
            if message.tool_call_id != request.tool_call["id"]:
                return message
            old = message.content
            new = f"{notice}\n\n{old}" if isinstance(old, str) else [{"type": "text", "text": notice}, *old]
            return message.model_copy(update={"content": new})

        return map_tool_messages(result, with_notice) if self.edit_notice else result


def _checked(name: str, config: bool | InterruptOnConfig) -> InterruptOnConfig:
    if config is True:
        return deepcopy(_ANY_DECISION)
    if not isinstance(config, dict) or not config.get("allowed_decisions"):
        raise InvalidGraphError(
            f"interrupt_on[{name!r}] must be True, False or a dict with 'allowed_decisions', not {config!r}."
        )
    for kind in config["allowed_decisions"]:
        check_choice(f"decision for {name!r}", kind, *get_args(DecisionType))
    return config


def _request_for(call: ToolCall, state: Any, outer: Runtime[Any]) -> ToolCallRequest:
    config: Any = ambient_config()
    runtime: ToolRuntime[Any, Any] = ToolRuntime(
        state, outer.context, config, outer.stream_writer, call["id"], outer.store, [],
        outer.execution_info, outer.server_info,
    )  # fmt: skip
    return ToolCallRequest(call, None, state, runtime)


def _in_place_of(call: ToolCall, decision: Any) -> ToolMessage:
    origin = {"lc_source": "hitl_interrupt_decision", "lc_data": {"decision": decision["type"]}}
    message = decision.get("message")
    if decision["type"] == "respond":
        return answer(call, message, additional_kwargs=origin)
    why = f" with reason: {message}" if message else ". The tool was not executed. Ask before retrying."
    text = f"User rejected the tool call for `{call['name']}`{why}"
    return answer(call, text, status="error", additional_kwargs=origin)


def _was_asked_about(call: ToolCall) -> bool:
    shown = question_as_shown()
    if not isinstance(shown, dict):
        return False
    return shown.get("type") == "tool_approval" and shown.get("tool_call_id") == call["id"]
