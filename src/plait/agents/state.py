"""An agent's state, and how the schemas of its middleware and its caller merge into one."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, Generic, Literal, NamedTuple, NotRequired, Required, TypeAlias

from langchain_core.messages import AnyMessage
from typing_extensions import TypedDict, TypeVar

from plait.agents.notes import ANSWER_MISSING, NOTES
from plait.engine.fields import FieldSpec
from plait.errors import InvalidGraphError
from plait.graph.markers import EphemeralValue, OmitFromInput, PrivateStateAttr
from plait.graph.schema import has_fields, read_fields, schema_with
from plait.reducers import add_messages

JumpTo: TypeAlias = Literal["tools", "model", "end"]
CALLER = "create_agent"
ResponseT = TypeVar("ResponseT", default=Any)


class AgentState(TypedDict, Generic[ResponseT]):
    """An agent's state. Subclass it to add fields. A value written in the class body is the field's default."""

    messages: Required[Annotated[list[AnyMessage], add_messages]]
    jump_to: NotRequired[Annotated[JumpTo | None, EphemeralValue, PrivateStateAttr]]
    structured_response: NotRequired[Annotated[ResponseT, OmitFromInput]]


class InputAgentState(TypedDict):
    """What an agent takes: the messages to add to its thread."""

    messages: Required[Annotated[list[AnyMessage | dict[str, Any]], add_messages]]


class OutputAgentState(TypedDict, Generic[ResponseT]):
    """What an agent returns: the thread's messages, and with a `response_format` this turn's answer."""

    messages: Required[Annotated[list[AnyMessage], add_messages]]
    structured_response: NotRequired[ResponseT]


class MergedState(NamedTuple):
    schema: type
    owners: dict[str, str]  # of every field but those that the loop keeps for itself


def merge_schemas(
    schemas: Iterable[tuple[str, type]], callers: type | None, *, with_notes: bool, answer_type: object = None
) -> MergedState:
    """Takes the middleware's (name, schema) pairs, and the caller's schema or None.

    Where two declare a field differently, the later one wins and the caller's comes last. Only the
    caller can expose a field that a middleware has hidden.
    """
    base = read_fields(AgentState)
    fields: dict[str, FieldSpec] = dict(base)
    owners = dict.fromkeys(base, "AgentState")
    for owner, schema in [*schemas, (CALLER, callers or AgentState)]:
        if not has_fields(schema):
            raise InvalidGraphError(
                f"The state_schema of {owner} must be a class with fields, not {schema!r}."
            )
        for name, field in read_fields(schema).items():
            if field != base.get(name) and field != fields.get(name):  # not merely inherited
                if owner is not CALLER and name in fields:
                    field.in_input &= fields[name].in_input
                    field.in_output &= fields[name].in_output
                fields[name], owners[name] = field, owner
    if with_notes:
        for name in (ANSWER_MISSING, NOTES):
            fields[name] = FieldSpec(name=name, ephemeral=name != NOTES, in_input=False, in_output=False)
    fields["messages"].holds_messages = True
    fields["structured_response"] = replace(fields["structured_response"], also_holds=answer_type)
    return MergedState(schema_with("AgentState", fields, required=["messages"]), owners)
