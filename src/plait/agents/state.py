"""An agent's state, and how the schemas of its middleware and its caller merge into one."""

from collections.abc import Iterable
from typing import Annotated, Any, Generic, Literal, NamedTuple, NotRequired, Required, TypeAlias

from langchain_core.messages import AnyMessage
from typing_extensions import TypedDict, TypeVar

from plait.engine.fields import FieldSpec
from plait.errors import InvalidGraphError
from plait.graph.markers import EphemeralValue, OmitFromInput, PrivateStateAttr
from plait.graph.schema import has_fields, read_fields, schema_with
from plait.reducers import add_messages

JumpTo: TypeAlias = Literal["tools", "model", "end"]
ANSWER_MISSING = "_answer_missing"
"""Set from a model call to the end of its hooks, if it was asked for a structured response and gave text."""
CALLER = "create_agent"
ResponseT = TypeVar("ResponseT", default=Any)


class AgentState(TypedDict, Generic[ResponseT]):
    """Subclass it to add fields. A value written in the class body is the field's default."""

    messages: Required[Annotated[list[AnyMessage], add_messages]]
    jump_to: NotRequired[Annotated[JumpTo | None, EphemeralValue, PrivateStateAttr]]
    structured_response: NotRequired[Annotated[ResponseT, OmitFromInput]]


class InputAgentState(TypedDict):
    messages: Required[Annotated[list[AnyMessage | dict[str, Any]], add_messages]]


class OutputAgentState(TypedDict, Generic[ResponseT]):
    messages: Required[Annotated[list[AnyMessage], add_messages]]
    structured_response: NotRequired[ResponseT]


class MergedState(NamedTuple):
    schema: type[Any]
    owners: dict[str, str]


def merge_schemas(schemas: Iterable[tuple[str, Any]], callers: Any, *, structured: bool) -> MergedState:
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
    if structured:
        fields[ANSWER_MISSING] = FieldSpec(
            name=ANSWER_MISSING, ephemeral=True, in_input=False, in_output=False
        )
        owners[ANSWER_MISSING] = CALLER
    fields["messages"].holds_messages = True
    return MergedState(schema_with("AgentState", fields, required=["messages"]), owners)
