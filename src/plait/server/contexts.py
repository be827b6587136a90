"""A run's `context` and its `config.configurable`, which clients and graphs use for the same settings."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Mapping
from typing import Any, Final

from plait.errors import PlaitError
from plait.graph.models import class_of, constructor, is_pydantic
from plait.server.encoding import safe_message

_SERVER_KEYS: Final = ("thread_id", "run_id", "task_id", "assistant_id", "graph_id")
_SERVER_PREFIXES: Final = ("__", "langgraph_", "checkpoint_")


def is_reserved(key: str) -> bool:
    return key in _SERVER_KEYS or key.startswith(_SERVER_PREFIXES)


def without_reserved(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if not is_reserved(key)}


def mirrored(
    configurable: Mapping[str, Any], context: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each with the keys that only the other has."""
    return without_reserved({**context, **configurable}), {**without_reserved(configurable), **context}


def fitted(schema: object, values: Mapping[str, Any], *, is_required: bool) -> dict[str, Any] | None:
    """The context to run a graph with: those of `values` that its schema can take.

    Values that make no valid context are an error if the client gave them as one. Otherwise they were
    meant as config, and the run has no context.
    """
    if schema is None:
        return dict(values) or None
    build = constructor(schema)
    if build is None:
        return dict(values)
    names = _accepted_names(class_of(schema))
    taken = {name: value for name, value in values.items() if names is None or name in names}
    try:
        build(dict(taken))
    except (TypeError, ValueError) as error:
        if is_required:
            raise PlaitError(
                f"The context does not fit the graph's schema: {safe_message(str(error))}"
            ) from None
        return None
    return taken


def _accepted_names(cls: Any) -> set[str] | None:
    """None if the class deals with unknown keys itself."""
    if is_pydantic(cls) and not dataclasses.is_dataclass(cls):
        if cls.model_config.get("extra") != "forbid":
            return None
        return {name for key, field in cls.model_fields.items() for name in (key, field.alias or key)}
    parameters = inspect.signature(cls).parameters
    return None if any(each.kind is each.VAR_KEYWORD for each in parameters.values()) else set(parameters)
