"""A schema for structured output, in any of the four forms that people write one."""

from __future__ import annotations

import re
import typing
from collections.abc import Iterator
from functools import cached_property
from types import UnionType
from typing import Any, Union, get_args, get_origin

import typing_extensions
from langchain_core.tools import StructuredTool
from pydantic import PydanticUserError, TypeAdapter

from plait.agents.models.options import JsonSchema
from plait.errors import InvalidGraphError, PlaitError
from plait.graph.schema import has_fields


class SchemaSpec:
    """A Pydantic model, a data class, a TypedDict or a JSON Schema."""

    json_schema: JsonSchema
    _adapter: TypeAdapter[object] | None = None

    def __init__(self, schema: object) -> None:
        self.schema = schema
        if isinstance(schema, dict):
            name = str(schema.get("title") or schema.get("name") or "response_format")
            self.json_schema = schema
        else:
            try:
                if not isinstance(schema, type) or not (
                    has_fields(schema) or hasattr(schema, "model_fields")
                ):
                    raise TypeError("it has no fields")
                self._adapter = TypeAdapter(_acceptable_to_pydantic(schema))
                name, self.json_schema = schema.__name__, self._adapter.json_schema()
            except (PydanticUserError, TypeError) as error:
                raise InvalidGraphError(
                    f"Unsupported schema type {schema!r} ({error}). Use a Pydantic model, a data class, "
                    "a TypedDict or a JSON Schema."
                ) from None
        self.name = re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64]  # what providers allow a tool or a format
        self.description = str(self.json_schema.get("description", ""))

    @cached_property
    def tool(self) -> StructuredTool:
        return StructuredTool(name=self.name, description=self.description, args_schema=self.json_schema)

    def parse(self, data: object) -> object:
        """Raises `ValueError` if `data` does not fit."""
        if self._adapter:
            return self._adapter.validate_python(data)
        if problems := _misfits(data, self.json_schema, self.name):
            raise ValueError("\n".join(problems))
        return data


def _misfits(data: Any, schema: JsonSchema, name: str) -> list[str]:
    """A fault of the schema itself is no `ValueError`, since the model could do nothing about it."""
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    dialect = validators.validator_for(schema, default=Draft202012Validator)
    try:
        dialect.check_schema(schema)
        validator = dialect(schema, registry=Registry())  # with a registry of its own it fetches no `$ref`
        return [f"{error.json_path}: {error.message}" for error in validator.iter_errors(data)]
    except SchemaError as error:
        raise PlaitError(f"Correct the JSON Schema {name!r} at {error.json_path}: {error.message}") from None
    except Unresolvable as error:
        raise PlaitError(f"The JSON Schema {name!r} must hold all that it refers to: {error.ref}") from None


def _acceptable_to_pydantic(schema: type) -> type:
    """Before Python 3.12, Pydantic refuses `typing.TypedDict`, which is the one that people import."""
    if not typing.is_typeddict(schema):
        return schema
    hints = typing_extensions.get_type_hints(schema, include_extras=True)
    twin: type = typing_extensions.TypedDict(schema.__name__, hints, total=vars(schema)["__total__"])  # type: ignore[misc]
    twin.__doc__ = schema.__doc__
    return twin


def variants(schema: object) -> Iterator[object]:
    """The members of a union, or else the schema itself."""
    if isinstance(schema, dict) and "oneOf" in schema:
        shared = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
        for variant in schema["oneOf"]:
            yield from variants({**shared, **variant})
    elif get_origin(schema) in (Union, UnionType):
        for variant in get_args(schema):
            yield from variants(variant)
    else:
        yield schema
