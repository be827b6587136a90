"""Tool arguments that come from the run, and never from the model."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Generic, get_args, get_origin

from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId
from langchain_core.tools.base import _DirectlyInjectedToolArg, get_all_basemodel_annotations
from pydantic_core import core_schema
from typing_extensions import get_type_hints

from plait.engine.context import CURRENT
from plait.engine.events import ToolOutput
from plait.errors import InvalidGraphError
from plait.types import ContextT, StateT

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

    from plait.agents.requests import ToolCallRequest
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

    def emit_output_delta(self, delta: Any) -> None:
        """Send part of the tool's output to the `tools` stream."""
        if task := CURRENT.get():
            task.report(ToolOutput(self.tool_call_id, delta))

    if not TYPE_CHECKING:

        def __class_getitem__(cls, parameters):
            return cls  # Pydantic would take a subscripted one apart, and ignore the method below

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        # Otherwise each call would validate and dump the whole state along with its arguments.
        return core_schema.any_schema(
            serialization=core_schema.plain_serializer_function_ser_schema(lambda _: None)
        )


def _parts(hint: Any) -> Iterator[Any]:
    yield get_origin(hint) or hint
    for argument in get_args(hint):
        yield from _parts(argument)


def _is(part: Any, cls: type) -> bool:
    return isinstance(part, cls) or (isinstance(part, type) and issubclass(part, cls))


class Injections:
    """Worked out once for a tool."""

    def __init__(self, tool: BaseTool) -> None:
        hints: dict[str, Any] = {}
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
        self.sources: dict[str, Any] = {}
        self.reserved: set[str] = set()
        for name, hint in hints.items():
            parts = list(_parts(hint))
            if name == "runtime" and (hint is Any or any(InjectedToolArg in (p, type(p)) for p in parts)):
                parts = [ToolRuntime]
            if source := next((p for p in parts if _is(p, ToolRuntime) or _is(p, InjectedToolArg)), None):
                self.reserved.add(name)
                if not _is(source, InjectedToolCallId):
                    self.sources[name] = source

    def without_reserved(self, args: dict[str, Any]) -> dict[str, Any]:
        """A model must not be able to supply what the run is trusted to supply."""
        return {name: value for name, value in args.items() if name not in self.reserved}

    def arguments(self, request: ToolCallRequest, messages_key: str) -> dict[str, Any]:
        args, state = dict(request.tool_call["args"]), request.state
        for name, source in self.sources.items():
            if _is(source, ToolRuntime):
                runtime = request.runtime
                args[name] = runtime if runtime.state is state else replace(runtime, state=state)
            elif _is(source, InjectedStore):
                if request.runtime.store is None:
                    raise InvalidGraphError(
                        f"Cannot inject store into tool {request.tool_call['name']!r}: compile the graph with a store."
                    )
                args[name] = request.runtime.store
            elif _is(source, InjectedState):
                self._inject_state(args, name, getattr(source, "field", None), state, messages_key)
        return args

    def _inject_state(
        self, args: dict[str, Any], name: str, key: str | None, state: Any, messages_key: str
    ) -> None:
        if isinstance(state, list):
            if key not in (None, messages_key):
                raise ValueError(f"A tool needs the state field {key!r}, but ToolNode was given only a list.")
            state = {messages_key: state}
        try:
            args[name] = (
                state if key is None else state[key] if isinstance(state, dict) else getattr(state, key)
            )
        except (AttributeError, KeyError):
            if name not in self.optional:
                raise
