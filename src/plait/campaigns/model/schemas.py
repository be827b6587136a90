"""The read-only tools, as a model or an MCP client is told of them. Most are the steps of a plan."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Literal, cast

from langchain_core.utils.json_schema import dereference_refs
from pydantic import ConfigDict, JsonValue, TypeAdapter, ValidationError

from plait.campaigns.plan.steps import STEP_TYPES, Analysis, Query, Remember
from plait.campaigns.running.faults import faults_of
from plait.campaigns.wording.budget import STATUS
from plait.errors import PlaitError

Schema = dict[str, JsonValue]


@dataclass(frozen=True, slots=True)
class DescribeData:
    """The clients, platforms, days, columns and metrics that can be asked about."""

    kind: Literal["describe_data"] = "describe_data"


@dataclass(frozen=True, slots=True)
class ColumnValues:
    """The values of a column, for use in a filter."""

    column: str
    containing: str = ""
    """Only those that hold this text, in any case."""
    kind: Literal["column_values"] = "column_values"


Call = DescribeData | ColumnValues | Query | Analysis
TOOLS: dict[str, type[Call]] = {
    "describe_data": DescribeData,
    "column_values": ColumnValues,
    **{name: cast(type[Call], step) for name, step in STEP_TYPES.items() if step is not Remember},
}
CONVENTIONS = (
    "A column is a key from describe_data. `by` also takes date, week, month, weekday and day_type "
    "(weekday or weekend). A metric is a key from describe_data, or two measures joined by ' / ' or ' - '. "
    "Rates are fractions, so 2% is 0.02. Dates are YYYY-MM-DD, and 'yesterday' is the last day of data. "
    "Currencies are never added together."
)


def description_of(tool: str) -> str:
    return inspect.cleandoc(TOOLS[tool].__doc__ or "")


@cache
def schema_of(tool: str) -> Schema:
    """The tool's arguments as JSON Schema, with no references, which some providers refuse."""
    (schema,) = dereference_refs(_adapter(tool).json_schema())["prefixItems"]
    del schema["properties"]["kind"], schema["description"]
    if side := schema["properties"].get("sides", {}).get("items"):
        del side["properties"]["label"], side["required"]
    if statuses := schema["properties"].get("statuses"):
        statuses["items"]["enum"] = list(STATUS)
    return cast(Schema, _trimmed(schema))


def read_call(tool: str, arguments: Mapping[str, object]) -> Call:
    """An argument that the tool does not have is refused: left out, it would change the question unseen."""
    if tool not in TOOLS:
        raise PlaitError(f"There is no tool {tool!r}. Choose from: {', '.join(TOOLS)}.")
    given = {name: _without_nulls(value) for name, value in arguments.items() if value is not None}
    if isinstance(sides := given.get("sides"), list):  # Code names each side, so that no name can belie it.
        given["sides"] = [side | {"label": ""} if isinstance(side, dict) else side for side in sides]
    try:
        (call,) = _adapter(tool).validate_python([given])
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, each['loc'][1:]))}: {each['msg']}" for each in error.errors()[:5]]
    else:
        faults = list(faults_of(call)) if isinstance(call, Query | Analysis) else []
    if faults:
        raise PlaitError(f"{tool} cannot take these arguments. {'; '.join(faults)}.")
    return call


@cache
def _adapter(tool: str) -> TypeAdapter[tuple[Call]]:
    # Pydantic takes settings for a plain data class only from something that holds it, here a tuple.
    settings = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)
    return TypeAdapter(tuple[TOOLS[tool]], config=settings)  # type: ignore[valid-type, arg-type]


def _without_nulls(value: object) -> object:
    """Models often write null for an argument that they do not use."""
    if isinstance(value, Mapping):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _trimmed(schema: JsonValue) -> JsonValue:
    """Without titles, empty defaults and null alternatives, which cost tokens and say nothing."""
    if isinstance(schema, list):
        return [_trimmed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: _trimmed(value) for key, value in schema.items() if key != "title"}
    if not isinstance(kept.get("default"), str | float) or not kept["default"]:
        kept.pop("default", None)
    options = kept.get("anyOf")
    if isinstance(options, list) and options[1:] == [{"type": "null"}] and isinstance(options[0], dict):
        del kept["anyOf"]
        return options[0] | kept
    return kept
