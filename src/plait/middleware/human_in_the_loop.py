"""Pausing for a person to review tool calls."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NotRequired, TypeAlias, get_args

from langchain_core.messages import ToolCall, ToolMessage

from plait.agents.history import last_exchange
from plait.agents.hooks import AgentMiddleware, HookResult, StateT, ToolResult
from plait.agents.injection import ToolRuntime
from plait.agents.requests import ToolCallRequest
from plait.agents.state import AgentState, ResponseT
from plait.drivers import both_modes
from plait.engine.interrupts import interrupt
from plait.engine.runtime import Runtime
from plait.errors import InvalidGraphError, mark_invalid_resume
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
    decision_schema,
    fault_in,
)
from plait.middleware._handlers import ToolHandler
from plait.middleware._options import check_choice
from plait.middleware._replies import answer, map_tool_messages, open_calls
from plait.streams.task_config import ambient_config
from plait.types import ContextT

__all__ = [
    "Action", "ActionRequest", "ApproveDecision", "Decision", "DecisionType", "EditDecision", "HITLRequest",
    "HITLResponse", "HumanInTheLoopMiddleware", "InterruptMode", "InterruptOnConfig", "RejectDecision",
    "RespondDecision", "ReviewConfig",
]  # fmt: skip

InterruptMode: TypeAlias = Literal["batched", "per_call"]

_EDIT_NOTICE = "A reviewer changed this call on purpose before it ran, so do not repeat your own version."


class _ReviewState(AgentState[Any]):
    reviewed_edits: NotRequired[Annotated[dict[str, Action], PrivateStateAttr]]


class HumanInTheLoopMiddleware(AgentMiddleware[StateT, ContextT, ResponseT]):
    """Pauses before the tools in `interrupt_on`, for someone to approve, edit, reject or respond.

    "batched" asks once per reply, and is resumed with `{"decisions": [...]}` in the order of its
    `action_requests`. "per_call" asks as each call starts, and each is resumed with one decision.
    An answer that does not fit raises, and the question stays open.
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
            name: _checked(name, config) for name, config in interrupt_on.items() if config is not False
        }

    @both_modes
    async def aafter_model(self, state: StateT, runtime: Runtime[ContextT]) -> HookResult:
        if self.interrupt_mode != "batched":
            return None
        calls = [
            call
            for call in open_calls(state["messages"])
            if call["name"] in self.interrupt_on and self._needs_review(_request_for(call, state, runtime))
        ]
        if not calls:
            return None
        actions = [self._action(call, state, runtime) for call in calls]
        reviews = [self._review(call["name"]) for call in calls]
        response = interrupt(HITLRequest(action_requests=actions, review_configs=reviews))
        messages: list[Any] = [last_exchange(state["messages"])[0]]
        others = {_edit_key(call, state) for call in messages[0].tool_calls if call not in calls}
        edits = {key: action for key, action in _edits(state).items() if key in others}
        for call, decision in zip(calls, self._decisions(response, calls), strict=True):
            if decision["type"] == "edit":
                edits[_edit_key(call, state)] = decision["edited_action"]
            elif decision["type"] != "approve":
                messages.append(_in_place_of(call, decision))
        return {"messages": messages} | ({"reviewed_edits": edits} if edits != _edits(state) else {})

    @both_modes
    async def awrap_tool_call(self, request: ToolCallRequest, handler: ToolHandler) -> ToolResult:
        call, action = request.tool_call, None
        if call["name"] not in self.interrupt_on:
            return await handler(request)
        if self.interrupt_mode == "batched":
            action = _edits(request.state).get(_edit_key(call, request.state))
        elif self._needs_review(request):
            decision = self._ask_about(request)
            if decision["type"] in ("reject", "respond"):
                return _in_place_of(call, decision)
            action = decision.get("edited_action")
        return await (self._run_edited(request, action, handler) if action else handler(request))

    def _needs_review(self, request: ToolCallRequest) -> bool:
        when = self.interrupt_on[request.tool_call["name"]].get("when")
        return when is None or when(request)

    def _action(self, call: ToolCall, state: Any, runtime: Runtime[Any]) -> ActionRequest:
        text = self.interrupt_on[call["name"]].get("description")
        if text is None:
            text = f"{self.description_prefix}\n\nTool: {call['name']}\nArgs: {call['args']}"
        elif callable(text):
            text = text(call, state, runtime)
        return ActionRequest(name=call["name"], args=call["args"], description=text)

    def _review(self, name: str) -> ReviewConfig:
        config = self.interrupt_on[name]
        review = ReviewConfig(action_name=name, allowed_decisions=config["allowed_decisions"])
        return {**review, "args_schema": config["args_schema"]} if "args_schema" in config else review

    def _decisions(self, response: Any, calls: list[ToolCall]) -> list[Any]:
        decisions = response.get("decisions") if isinstance(response, dict) else None
        if not isinstance(decisions, list | tuple):
            raise _bad_answer(f'Resume with {{"decisions": [{{"type": "approve"}}, ...]}}, not {response!r}.')
        if len(decisions) != len(calls):
            raise _bad_answer(
                f"Number of human decisions ({len(decisions)}) does not match the {len(calls)} calls under "
                "review. Give one for each action request, in order."
            )
        for call, decision in zip(calls, decisions, strict=True):
            if fault := fault_in(
                decision, call["name"], self.interrupt_on[call["name"]]["allowed_decisions"]
            ):
                raise _bad_answer(f"Unexpected human decision: {decision}. {fault}.")
        return list(decisions)

    def _ask_about(self, request: ToolCallRequest) -> Any:
        call = request.tool_call
        if call["id"] is None:
            raise ValueError(f"The call to `{call['name']}` has no ID, so no result could be matched to it.")
        action = self._action(call, request.state, get_runtime())
        schema = decision_schema(call["name"], request.tool, self.interrupt_on[call["name"]])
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
        return InterruptOnConfig(allowed_decisions=list(get_args(DecisionType)))
    if not isinstance(config, dict) or not config.get("allowed_decisions"):
        raise InvalidGraphError(
            f"interrupt_on[{name!r}] must be True, False or a dict with 'allowed_decisions', not {config!r}."
        )
    for kind in config["allowed_decisions"]:
        check_choice(f"decision for {name!r}", kind, *get_args(DecisionType))
    return config


def _edits(state: Any) -> dict[str, Action]:
    return state.get("reviewed_edits") or {}


def _edit_key(call: ToolCall, state: Any) -> str:
    """Some providers use a call id again, and an old edit must not apply to the new call."""
    reply, _ = last_exchange(state["messages"])
    return f"{reply and reply.id}/{call['id']}"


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


def _bad_answer(message: str) -> ValueError:
    error = ValueError(message)
    mark_invalid_resume(error)
    return error
