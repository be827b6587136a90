"""What a reviewer is shown about a tool call, and what they may answer."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Annotated, Any, Literal, NotRequired, TypeAlias, Union

from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool
from pydantic import Field, WithJsonSchema, WrapValidator
from typing_extensions import TypedDict

from plait.agents.history import last_exchange
from plait.agents.requests import ToolCallRequest
from plait.errors import mark_invalid_resume

DecisionType: TypeAlias = Literal["approve", "edit", "reject", "respond"]


class InterruptOnConfig(TypedDict):
    """How one tool is reviewed. `description` may be a function of the call, the state and the runtime."""

    allowed_decisions: list[DecisionType]
    description: NotRequired[str | Callable[[ToolCall, Any, Any], str]]
    args_schema: NotRequired[dict[str, Any]]
    when: NotRequired[Callable[[ToolCallRequest], bool]]


class Action(TypedDict):
    name: str
    args: dict[str, Any]


class ActionRequest(Action):
    description: NotRequired[str]


class ReviewConfig(TypedDict):
    action_name: str
    allowed_decisions: list[DecisionType]
    args_schema: NotRequired[dict[str, Any]]


class HITLRequest(TypedDict):
    action_requests: list[ActionRequest]
    review_configs: list[ReviewConfig]


class ApproveDecision(TypedDict):
    """Run the call as it is."""

    type: Literal["approve"]


class EditDecision(TypedDict):
    """Run this in place of the call."""

    type: Literal["edit"]
    edited_action: Action


class RejectDecision(TypedDict):
    """Do not run the call. The model is told, with the message as the reason."""

    type: Literal["reject"]
    message: NotRequired[str]


class RespondDecision(TypedDict):
    """Do not run the call. The message stands in for its result."""

    type: Literal["respond"]
    message: str


Decision: TypeAlias = ApproveDecision | EditDecision | RejectDecision | RespondDecision


class HITLResponse(TypedDict):
    decisions: list[Decision]


def _checked_but_unchanged(args: Any, check: Callable[[Any], Any]) -> Any:
    check(args)
    return args


def decision_schema(name: str, tool: BaseTool | None, config: InterruptOnConfig) -> Any:
    """The type of an answer about one call. An edit must keep the tool and fit its arguments."""
    schema = tool.tool_call_schema if tool else config.get("args_schema", {"type": "object"})
    args: Any = (
        Annotated[dict[str, Any], WithJsonSchema(schema)]
        if isinstance(schema, dict)
        else Annotated[schema, WrapValidator(_checked_but_unchanged)]
    )
    record: Any = TypedDict
    action = record("EditedAction", {"name": Literal[name], "args": args})
    edit = record("EditDecision", {"type": Literal["edit"], "edited_action": action})
    kinds = {"approve": ApproveDecision, "edit": edit, "reject": RejectDecision, "respond": RespondDecision}
    allowed = tuple(kinds[kind] for kind in config["allowed_decisions"])
    return Annotated[Union[allowed], Field(discriminator="type")]  # noqa: UP007


def bad_answer(message: str) -> ValueError:
    """An error that leaves the question open."""
    error = ValueError(message)
    mark_invalid_resume(error)
    return error


def decisions_in(response: object, question: HITLRequest) -> list[Decision]:
    """One for each action request of `question`."""
    decisions = response.get("decisions") if isinstance(response, dict) else None
    reviews = question["review_configs"]
    if not isinstance(decisions, list | tuple):
        raise bad_answer(f'Resume with {{"decisions": [{{"type": "approve"}}, ...]}}, not {response!r}.')
    if len(decisions) != len(reviews):
        raise bad_answer(
            f"Number of human decisions ({len(decisions)}) does not match the {len(reviews)} calls under "
            "review. Give one for each action request, in order."
        )
    for review, decision in zip(reviews, decisions, strict=True):
        if fault := _fault_in(decision, review["action_name"], review["allowed_decisions"]):
            raise bad_answer(f"Unexpected human decision: {decision}. {fault}.")
    return list(decisions)


def calls_shown(question: HITLRequest, calls: Sequence[ToolCall]) -> list[ToolCall | None]:
    """The call that each action request stands for, or None if it has been changed or removed since."""
    unmatched, found = list(calls), list[ToolCall | None]()
    for shown in question["action_requests"]:
        # By their reprs, since an argument that is not a number (NaN) does not equal itself.
        same = (
            call
            for call in unmatched
            if repr((call["name"], call["args"])) == repr((shown["name"], shown["args"]))
        )
        found.append(match := next(same, None))
        unmatched = [call for call in unmatched if call is not match]
    return found


def _fault_in(decision: object, name: str, allowed: Collection[str]) -> str | None:
    """What is wrong with one decision of a batch, if anything."""
    kind = decision.get("type") if isinstance(decision, dict) else None
    if kind not in allowed:
        return f"Decision type {kind!r} is not allowed for tool {name!r}. Expected one of {list(allowed)}"
    if kind == "respond" and isinstance(decision, dict) and "message" not in decision:
        return "It needs a 'message'"
    match decision:
        case {"edited_action": {"name": str(), "args": dict()}}:
            return None
    return "It needs an 'edited_action' with a 'name' and 'args'" if kind == "edit" else None


def edits_in(state: Mapping[str, Any]) -> dict[str, Action]:
    """What reviewers have put in place of the last reply's calls, by `edit_key`."""
    return state.get("reviewed_edits") or {}


def edit_key(call: ToolCall, state: Mapping[str, Any]) -> str:
    """Some providers use a call id again, and an old edit must not apply to the new call."""
    reply, _ = last_exchange(state["messages"])
    return f"{reply and reply.id}/{call['id']}"


def edit_of(call: ToolCall, state: Mapping[str, Any]) -> Action | None:
    edits = edits_in(state)
    return edits.get(edit_key(call, state)) if edits else None
