"""Structured output: asking a model for an answer that fits a schema, and reading that answer."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from types import UnionType
from typing import Any, Generic, TypeAlias, cast

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from typing_extensions import TypeVar

from plait.agents.history import is_stuck
from plait.agents.models.facts import facts_of
from plait.agents.models.options import JsonSchema
from plait.agents.schemas import SchemaSpec, variants
from plait.errors import PlaitError

SchemaT = TypeVar("SchemaT", default=Any)
_ErrorRule: TypeAlias = (
    bool | str | type[Exception] | tuple[type[Exception], ...] | Callable[[Exception], str]
)


class StructuredOutputError(PlaitError):
    """The model did not give one valid structured response. `ai_message` is what it gave."""

    ai_message: AIMessage


class MultipleStructuredOutputsError(StructuredOutputError):
    """One reply called several of the tools that give a structured response."""

    def __init__(self, tool_names: list[str], ai_message: AIMessage) -> None:
        super().__init__(
            f"The model gave multiple structured responses ({', '.join(tool_names)}); one is expected."
        )
        self.tool_names, self.ai_message = tool_names, ai_message


class StructuredOutputValidationError(StructuredOutputError):
    """A structured response does not fit its schema. `source` is the validator's error."""

    def __init__(self, tool_name: str, source: Exception, ai_message: AIMessage) -> None:
        super().__init__(f"Failed to parse structured output for {tool_name!r}: {source}")
        self.tool_name, self.source, self.ai_message = tool_name, source, ai_message


class ToolStrategy(Generic[SchemaT]):
    """The model answers by calling a tool made from the schema, or from one member of a union.

    `handle_errors` says which invalid answers the model is told about, so that it can try again:
    all (True), none (False) or those of some exception types. A string or a function of the error
    replaces the message. After `max_retries` more invalid answers in a row, the error is raised.
    """

    def __init__(
        self,
        schema: type[SchemaT] | UnionType | JsonSchema,
        *,
        tool_message_content: str | None = None,
        handle_errors: _ErrorRule = True,
        max_retries: int = 5,
    ) -> None:
        self.schema, self.tool_message_content = schema, tool_message_content
        self.handle_errors, self.max_retries = handle_errors, max_retries
        self.schema_specs = [SchemaSpec(variant) for variant in variants(schema)]

    def read(self, reply: AIMessage, history: Sequence[AnyMessage]) -> tuple[list[ToolMessage], object]:
        """The results of the reply's calls to the answer tools, and its answer if it has a valid one."""
        specs = {spec.name: spec for spec in self.schema_specs}
        calls = [call for call in reply.tool_calls if call["name"] in specs]
        if not calls:
            return [], None
        if len(calls) > 1:
            names = [call["name"] for call in calls]
            return self._send_back(calls, MultipleStructuredOutputsError(names, reply), history), None
        name = calls[0]["name"]
        try:
            answer = specs[name].parse(calls[0]["args"])
        except (TypeError, ValueError) as invalid:
            return self._send_back(
                calls, StructuredOutputValidationError(name, invalid, reply), history
            ), None
        content = self.tool_message_content or f"Returning structured response: {answer}"
        return [ToolMessage(content, tool_call_id=calls[0]["id"], name=name)], answer

    def _send_back(
        self, calls: list[ToolCall], error: StructuredOutputError, history: Sequence[AnyMessage]
    ) -> list[ToolMessage]:
        feedback = self._feedback(error)
        if feedback is None:
            raise error
        names = answer_tool_names(self)
        rejected = {
            message.tool_call_id
            for message in history
            if message.type == "tool" and message.name in names and message.status == "error"
        }
        if is_stuck(
            history, lambda reply: rejected & {call["id"] for call in reply.tool_calls}, self.max_retries
        ):
            error.add_note(
                f"The model has now failed {self.max_retries + 1} times. ToolStrategy(max_retries=) sets this."
            )
            raise error
        return [
            ToolMessage(feedback, tool_call_id=call["id"], name=call["name"], status="error")
            for call in calls
        ]

    def _feedback(self, error: Exception) -> str | None:
        rule = self.handle_errors
        if isinstance(rule, type | tuple):
            rule = isinstance(error, rule)
        if rule is False:
            return None
        if rule is True:
            return f"Error: {error}\nCall the tool once more, with arguments that fit its schema."
        return rule if isinstance(rule, str) else rule(error)


class ProviderStrategy(Generic[SchemaT]):
    """The provider holds the model's final answer to the schema."""

    def __init__(self, schema: type[SchemaT] | JsonSchema, *, strict: bool | None = None) -> None:
        self.schema, self.strict, self.schema_spec = schema, strict, SchemaSpec(schema)

    def to_model_kwargs(self) -> dict[str, JsonSchema]:
        described: JsonSchema = {"name": self.schema_spec.name, "schema": self.schema_spec.json_schema}
        if self.strict:
            described["strict"] = True
        return {"response_format": {"type": "json_schema", "json_schema": described}}

    def read(self, reply: AIMessage) -> object:
        try:
            return self.schema_spec.parse(json.loads(reply.text))
        except (TypeError, ValueError) as invalid:
            raise StructuredOutputValidationError(self.schema_spec.name, invalid, reply) from invalid


class AutoStrategy(Generic[SchemaT]):
    """`ProviderStrategy` where the model supports it, else `ToolStrategy`. A bare schema means this."""

    def __init__(self, schema: type[SchemaT] | JsonSchema) -> None:
        self.schema = schema
        self.by_tool: ToolStrategy[SchemaT] = ToolStrategy(schema)

    @cached_property
    def _by_provider(self) -> ProviderStrategy[SchemaT]:
        return ProviderStrategy(self.schema)

    def choose(self, model: object, has_tools: bool) -> ToolStrategy[SchemaT] | ProviderStrategy[SchemaT]:
        facts = facts_of(model)
        is_union = len(self.by_tool.schema_specs) > 1
        if is_union or not facts.native_format or (has_tools and not facts.native_format_with_tools):
            return self.by_tool
        return self._by_provider


ResponseFormat: TypeAlias = ToolStrategy[SchemaT] | ProviderStrategy[SchemaT] | AutoStrategy[SchemaT]
"""One of the three ways in which an agent can get a structured response."""


def as_strategy(response_format: object) -> ResponseFormat[object] | None:
    if response_format is None or isinstance(response_format, ToolStrategy | ProviderStrategy | AutoStrategy):
        return response_format
    return AutoStrategy(cast("type[object]", response_format))  # SchemaSpec refuses whatever is no schema


def answer_tool_names(strategy: ResponseFormat[SchemaT] | None) -> frozenset[str]:
    if isinstance(strategy, AutoStrategy):
        strategy = strategy.by_tool
    if isinstance(strategy, ToolStrategy):
        return frozenset(spec.name for spec in strategy.schema_specs)
    return frozenset()
