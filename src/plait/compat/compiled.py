"""A compiled graph under LangGraph's names, with the attributes and keywords that only its programs use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

import plait
from plait.compat.adapters import Adapter, overridden
from plait.compat.channels import with_value
from plait.compat.keywords import known_keywords
from plait.compat.missing import NotOfferedError
from plait.engine.context import current_task
from plait.engine.plan import Action
from plait.graph.compiled import InputT, OutputT
from plait.graph.parts import channel_of
from plait.graph.requests import Request, RunArguments
from plait.streams.task_config import config_of_task
from plait.types import START, Config, ContextT, StateT, StreamMode

if TYPE_CHECKING:
    from pydantic import BaseModel

RUN_KEYWORDS = frozenset({*RunArguments.__optional_keys__, "checkpoint_during"})
_WAYS_TO_RUN = ("invoke", "ainvoke", "stream", "astream")


class _Derived:
    """An attribute that follows from a graph's plan. Only a wrapper, which has no plan, may set it."""

    def __init__(self, read: Callable[[Any], object]) -> None:
        self._read = read

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, graph: object, owner: type) -> Any:
        if graph is None:
            return self
        return vars(graph)[self._name] if self._name in vars(graph) else self._read(graph)

    def __set__(self, graph: object, value: object) -> None:
        if "plan" in vars(graph):
            raise NotOfferedError(
                f"Setting {self._name} would have no effect on a compiled graph. Change the builder and "
                "compile again, or choose a run's fields with output_keys=."
            )
        vars(graph)[self._name] = value


def _channels_of(graph: CompiledStateGraph[Any, Any, Any, Any]) -> dict[str, object]:
    fields = graph.plan.layout.specs
    return {name: with_value(channel_of(field), field.annotation) for name, field in fields.items()}


def _inherited(name: str) -> Any:
    return _Derived(vars(plait.CompiledStateGraph)[name].fget)


class CompiledStateGraph(plait.CompiledStateGraph[StateT, ContextT, InputT, OutputT], metaclass=Adapter):
    """Also known as `Pregel`. A subclass may wrap another graph, and copy its attributes."""

    _adapts = plait.CompiledStateGraph

    channels = _Derived(_channels_of)
    context_schema = _inherited("context_schema")
    nodes = _inherited("nodes")
    output_channels = _inherited("output_channels")
    stream_channels = _inherited("stream_channels")
    stream_channels_asis = _inherited("stream_channels")
    stream_channels_list = _inherited("stream_channels")
    input_channels = START

    @classmethod
    def viewing(cls, graph: plait.CompiledStateGraph[Any, Any, Any, Any]) -> Self:
        """The same graph, with this class's attributes."""
        view = object.__new__(cls)
        view.__dict__ = vars(graph)
        return view

    def validate(self) -> Self:
        """Return the graph, which `compile` has checked already."""
        return self

    def config_schema(self, *, include: object = None) -> type[BaseModel]:
        """A model of a config, whose `configurable` has the fields of the context."""
        from pydantic import create_model

        fields: dict[str, Any] = {}
        if self.context_schema:
            fields["configurable"] = (self._model("context"), None)
        return create_model(self.get_name("Config"), **fields)

    def get_config_jsonschema(self, *, include: object = None) -> dict[str, Any]:
        """The JSON Schema of `config_schema`."""
        return self.config_schema().model_json_schema()

    def as_plait_call(self) -> Action | None:
        """As a node, a subclass that has its own way to run is called, and not opened as a subgraph."""
        if not overridden(self, CompiledStateGraph, _WAYS_TO_RUN):
            return None
        graph: Any = self
        return Action(
            lambda value: graph.invoke(value, config_of_task(current_task())),
            lambda value: graph.ainvoke(value, config_of_task(current_task())),
        )

    def _request(
        self, input: object, config: Config | None, arguments: Mapping[str, object], mode: StreamMode
    ) -> Request:
        known = known_keywords("A run", arguments, RUN_KEYWORDS, stacklevel=4)
        if (is_each_step_saved := known.pop("checkpoint_during", None)) is not None:
            if known.get("durability"):
                raise ValueError("Pass durability= or checkpoint_during=, and not both.")
            known["durability"] = "async" if is_each_step_saved else "exit"
        return super()._request(input, config, known, mode)
