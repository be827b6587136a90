"""State classes as Pydantic models, for JSON schemas."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, RootModel, TypeAdapter, create_model

from plait.engine.fields import FieldSpec
from plait.engine.layout import ROOT
from plait.graph.models import class_of, is_pydantic
from plait.graph.schema import default_of, read_fields


def model_for(schema: object, names: Collection[str] | None) -> type[BaseModel]:
    """A model with the fields of `schema`, or just those in `names`."""
    fields, cls = read_fields(schema), class_of(schema)
    if ROOT in fields:
        return RootModel[_describable(fields[ROOT].annotation)]  # type: ignore[misc,return-value]
    if issubclass(cls, BaseModel) and (names is None or fields.keys() == set(names)):
        model: type[BaseModel] = cls
        return model
    definitions: dict[str, Any] = {
        name: (_describable(field.annotation), _default(cls, field))
        for name, field in fields.items()
        if (names is None or name in names) and not name.startswith("_")
    }
    return create_model(cls.__name__, __config__=ConfigDict(protected_namespaces=()), **definitions)


def _default(cls: type[Any], field: FieldSpec) -> object:
    """As `create_model` takes it, where `...` means that the field is required."""
    if is_pydantic(cls):
        return cls.__pydantic_fields__[field.name]
    default: object
    if make := field.default or default_of(cls, field.name):
        default = make()
    else:
        default = ... if field.name in getattr(cls, "__required_keys__", [field.name]) else None
    declared = getattr(cls, "__dataclass_fields__", {}).get(field.name)
    if declared and (description := declared.metadata.get("description")):
        return Field(default, description=description)
    return default


def _describable(annotation: Any) -> object:
    try:
        TypeAdapter(annotation).json_schema()
    except PydanticUserError:
        return Any
    return annotation
