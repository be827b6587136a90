"""Tool arguments that come from the run, and never from the model."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Generic, get_args, get_origin

from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId
from langchain_core.tools.base import _DirectlyInjectedToolArg, get_all_basemodel_annotations
from pydantic import BaseModel, Field, PlainSerializer, create_model
from pydantic_core import core_schema
from typing_extensions import get_type_hints

from plait.engine.context import CURRENT
from plait.engine.events import ToolOutput
from plait.errors import InvalidGraphError
from plait.types import ContextT, StateT

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

    from plait.engine.runtime import ExecutionInfo, ServerInfo
    from plait.store import BaseStore
    from plait.types import StreamWriter


class InjectedState(InjectedToolArg):
    """`Annotated[dict, InjectedState]` is the whole state, and `InjectedState("name")` one field."""

    def __init__(self, field: str | None = None) -> None:
        self.field = field


class InjectedStore(InjectedToolArg):
    """`Annotated[BaseStore, InjectedStore]` is the graph's store."""


@dataclass
class ToolRuntime(_DirectlyInjectedToolArg, Generic[ContextT, StateT]):
    """A tool gets this if it has a parameter of this type. The model does not see that parameter."""

    state: StateT
    context: ContextT
    config: RunnableConfig
    stream_writer: StreamWriter
    tool_call_id: str | None
    store: BaseStore | None
    tools: list[BaseTool] = field(default_factory=list)
    execution_info: ExecutionInfo | None = None
    server_info: ServerInfo | None = None

    def emit_output_delta(self, delta: object) -> None:
        """Send part of the tool's output to the `tools` stream."""
        if task := CURRENT.get():
            task.report(ToolOutput(self.tool_call_id, delta))

    if not TYPE_CHECKING:

        def __class_getitem__(cls, parameters):
            return cls  # Pydantic would take a subscripted one apart, and ignore the method below

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> core_schema.CoreSchema:
        # Otherwise each call would validate and dump the whole state along with its arguments.
        return core_schema.any_schema(
            serialization=core_schema.plain_serializer_function_ser_schema(lambda _: None)
        )


def _parts(hint: object) -> Iterator[object]:
    yield get_origin(hint) or hint
    for argument in get_args(hint):
        yield from _parts(argument)


def _is(part: object, cls: type) -> bool:
    """A marker may be written as its class or as an instance."""
    return isinstance(part, cls) or (isinstance(part, type) and issubclass(part, cls))


def _marker_in(name: str, hint: object) -> object:
    parts = list(_parts(hint))
    if name == "runtime" and (hint is Any or any(InjectedToolArg in (part, type(part)) for part in parts)):
        return ToolRuntime
    return next((part for part in parts if _is(part, ToolRuntime) or _is(part, InjectedToolArg)), None)


class Injections:
    """Worked out once for a tool."""

    def __init__(self, tool: BaseTool) -> None:
        hints: dict[str, object] = {}
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
        with suppress(Exception):  # names that cannot be resolved are in the tool's schema, if they matter
            hints = get_type_hints(function, include_extras=True)
        if not isinstance(tool.args_schema, dict):
            hints = {**get_all_basemodel_annotations(tool.get_input_schema()), **hints}
        hints.pop("return", None)
        schema_fields = getattr(tool.args_schema, "model_fields", {})
        parameters = inspect.signature(function).parameters
        self.optional = {name for name, item in parameters.items() if item.default is not item.empty}
        self.optional |= {name for name, item in schema_fields.items() if not item.is_required()}

        markers = {name: marker for name, hint in hints.items() if (marker := _marker_in(name, hint))}
        self.reserved = set(markers)
        self.sources = {
            name: marker for name, marker in markers.items() if not _is(marker, InjectedToolCallId)
        }
        self.wider_schema = _schema_with_room(tool.args_schema, self.sources.keys() - schema_fields.keys())

    def without_reserved(self, call: ToolCall) -> ToolCall:
        """A model must not be able to supply what the run is trusted to supply."""
        return {
            **call,
            "args": {name: value for name, value in call["args"].items() if name not in self.reserved},
        }

    def arguments(
        self, call: ToolCall, state: object, runtime: ToolRuntime[object, object], messages_key: str
    ) -> dict[str, object]:
        args = dict(call["args"])
        for name, source in self.sources.items():
            if _is(source, ToolRuntime):
                args[name] = runtime if runtime.state is state else replace(runtime, state=state)
            elif _is(source, InjectedStore):
                if runtime.store is None:
                    raise InvalidGraphError(
                        f"Cannot inject store into tool {call['name']!r}: compile the graph with a store."
                    )
                args[name] = runtime.store
            elif _is(source, InjectedState):
                try:
                    args[name] = _part_of(state, getattr(source, "field", None), messages_key)
                except (AttributeError, KeyError):
                    if name not in self.optional:
                        raise
        return args


def _part_of(state: object, key: str | None, messages_key: str) -> object:
    if isinstance(state, list):
        if key not in (None, messages_key):
            raise ValueError(f"A tool needs the state field {key!r}, but ToolNode was given only a list.")
        state = {messages_key: state}
    if key is None:
        return state
    return state[key] if isinstance(state, dict) else getattr(state, key)


def _schema_with_room(schema: object, names: set[str]) -> type[BaseModel] | None:
    """A schema that lets injected arguments through, if the tool's own would not.

    langchain-core validates them along with the model's. A strict schema then refuses them, and one with
    no fields has the function called with nothing.
    """
    if not names or not isinstance(schema, type) or not issubclass(schema, BaseModel):
        return None
    if schema.model_fields and schema.model_config.get("extra") != "forbid":
        return None
    never_dumped = Annotated[object, InjectedToolArg, PlainSerializer(lambda value: None)]
    fields: dict[str, Any] = {name: (never_dumped, Field(None, alias=name)) for name in names}
    return create_model(schema.__name__, __base__=schema, **fields)
