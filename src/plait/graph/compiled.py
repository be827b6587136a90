"""A compiled graph: the methods that callers use to run it and to look into its threads."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing
from copy import copy
from dataclasses import Field
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Generic,
    Literal,
    Protocol,
    Self,
    TypedDict,
    Unpack,
    cast,
    overload,
)

from typing_extensions import TypeVar

from plait.drivers import BLOCKING, Driver, iterate, loop_driver, on_loop, run_blocking
from plait.engine.layout import RootLayout
from plait.engine.settings import RunOptions
from plait.graph.config import merge_configs, read_config
from plait.graph.event_streams import stream_events
from plait.graph.requests import InvokeOptions, Request, RunArguments
from plait.graph.runnable import RunnableWhenNeeded
from plait.graph.specs import Blueprint, BuiltProgram
from plait.types import (
    START,
    Command,
    Config,
    ContextT,
    GraphOutput,
    StateSnapshot,
    StateT,
    StateUpdate,
    StreamMode,
)

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig
    from langchain_core.runnables.schema import StreamEvent
    from pydantic import BaseModel

    from plait.graph.drawing import Drawing
    from plait.graph.parts import CompiledNode
    from plait.streams.projections.runs import AsyncGraphRunStream, GraphRunStream
    from plait.streams.projections.transformer import TransformerFactory
    from plait.streams.snapshots import ThreadView


class _DataClass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]


T = TypeVar("T")
InputT = TypeVar("InputT", default=StateT, contravariant=True)
OutputT = TypeVar("OutputT", default=StateT)
InstanceT = TypeVar("InstanceT", bound="BaseModel | _DataClass")
"""A state class whose instances nodes get. Callers may give a dict for it, and get a dict back."""


class _HistoryOptions(TypedDict, total=False):
    filter: Mapping[str, object] | None
    before: Config | None
    limit: int | None


class _SubgraphOptions(TypedDict, total=False):
    namespace: str | None
    recurse: bool


class CompiledStateGraph(BuiltProgram, RunnableWhenNeeded, Generic[StateT, ContextT, InputT, OutputT]):
    """A graph that is ready to run, as `StateGraph.compile` returns it.

    It holds no state of its own, so one graph can serve many threads at once. It also works wherever
    langchain-core expects a `Runnable`.
    """

    builder: Blueprint
    stream_transformers: Sequence[TransformerFactory] = ()

    @overload
    def invoke(
        self: CompiledStateGraph[Any, ContextT, InputT, InstanceT],
        input: InputT | Command[Any] | None,
        config: Config | None = None,
        *,
        version: Literal["v1"] = "v1",
        **arguments: Unpack[InvokeOptions[ContextT]],
    ) -> dict[str, Any]: ...
    @overload
    def invoke(
        self,
        input: InputT | Command[Any] | None,
        config: Config | None = None,
        *,
        version: Literal["v1"] = "v1",
        **arguments: Unpack[InvokeOptions[ContextT]],
    ) -> OutputT: ...
    @overload
    def invoke(
        self,
        input: InputT | Command[Any] | None,
        config: Config | None = None,
        *,
        version: Literal["v2"],
        **arguments: Unpack[InvokeOptions[ContextT]],
    ) -> GraphOutput[OutputT]: ...
    @overload
    def invoke(
        self,
        input: InputT | Command[Any] | None,
        config: Config | None = None,
        *,
        stream_mode: StreamMode | Sequence[StreamMode],
        version: Literal["v1", "v2"] = "v1",
        output_keys: str | Sequence[str] | None = None,
        **arguments: Unpack[InvokeOptions[ContextT]],
    ) -> Any: ...
    def invoke(self, input: object, config: Config | None = None, **arguments: Any) -> object:
        """Run to the end or to a pause, and return the output.

        New input starts a run on the state that the thread has. `Command(resume=...)` answers a pause, and None
        goes on from the last checkpoint. If the run pauses, the output has its questions under `"__interrupt__"`.
        With a checkpointer, `config["configurable"]["thread_id"]` names the thread.
        """
        request = self._request(input, config, arguments, "values")
        if request.wants_parts:
            return list(iterate(request.stream))
        return run_blocking(request.result(BLOCKING))

    def _request(
        self, input: object, config: Config | None, arguments: Mapping[str, object], mode: StreamMode
    ) -> Request:
        return Request(self, input, config, cast(RunArguments, arguments), mode)

    @overload
    async def ainvoke(
        self: CompiledStateGraph[Any, ContextT, InputT, InstanceT],
        input: InputT | Command[Any] | None,
        config: Config | None = None,
        *,
        version: Literal["v1"] = "v1",
        **arguments: Unpack[InvokeOptions[ContextT]],
    ) -> dict[str, Any]: ...
    @overload
    async def ainvoke(
        self,
        input: InputT | Command[Any] | None,
        config: Config | None = None,
        *,
        version: Literal["v1"] = "v1",
        **arguments: Unpack[InvokeOptions[ContextT]],
    ) -> OutputT: ...
    @overload
    async def ainvoke(
        self,
        input: InputT | Command[Any] | None,
        config: Config | None = None,
        *,
        version: Literal["v2"],
        **arguments: Unpack[InvokeOptions[ContextT]],
    ) -> GraphOutput[OutputT]: ...
    @overload
    async def ainvoke(
        self,
        input: InputT | Command[Any] | None,
        config: Config | None = None,
        *,
        stream_mode: StreamMode | Sequence[StreamMode],
        version: Literal["v1", "v2"] = "v1",
        output_keys: str | Sequence[str] | None = None,
        **arguments: Unpack[InvokeOptions[ContextT]],
    ) -> Any: ...
    async def ainvoke(self, input: Any, config: Config | None = None, **arguments: Any) -> object:
        """`invoke`, for async code."""
        request = self._request(input, config, arguments, "values")
        if request.wants_parts:
            return [part async for part in self.astream(input, config, **arguments)]
        return await on_loop(request.result(loop_driver()))

    def stream(
        self,
        input: InputT | Command[Any] | None,
        config: Config | None = None,
        **arguments: Unpack[RunArguments[ContextT]],
    ) -> Iterator[Any]:
        """Run, yielding what `stream_mode` asks for. Closing the iterator cancels the run.

        With a list of modes, each item is a pair of the mode and its data.

        >>> from plait import START, StateGraph
        >>> builder = StateGraph(dict).add_node("greet", lambda state: {"text": "Hello"})
        >>> list(builder.add_edge(START, "greet").compile().stream({}, stream_mode="updates"))
        [{'greet': {'text': 'Hello'}}]
        """
        yield from iterate(self._request(input, config, arguments, self.stream_mode).stream)

    async def astream(
        self,
        input: InputT | Command[Any] | None,
        config: Config | None = None,
        **arguments: Unpack[RunArguments[ContextT]],
    ) -> AsyncIterator[Any]:
        """`stream`, for async code."""
        from plait.drivers.loop import aiterate

        request = self._request(input, config, arguments, self.stream_mode)
        async with aclosing(aiterate(lambda driver: on_loop(request.stream(driver)))) as parts:
            async for part in parts:
                yield part

    @overload
    def stream_events(
        self,
        input: InputT | Command[Any] | None,
        config: Config | None = None,
        *,
        version: Literal["v3"],
        transformers: Sequence[TransformerFactory] | None = None,
        **arguments: Unpack[RunOptions[ContextT]],
    ) -> GraphRunStream: ...
    @overload
    def stream_events(
        self,
        input: object,
        config: Config | None = None,
        *,
        version: Literal["v1", "v2"] = "v2",
        **options: Any,
    ) -> Iterator[StreamEvent]: ...
    def stream_events(self, input: Any, config: Config | None = None, **options: Any) -> object:
        """With `version="v3"`, a run to read by kind: its `messages`, `values`, `subgraphs` and `output`.

        >>> from plait import create_agent
        >>> from plait.testing import ScriptedModel
        >>> run = create_agent(ScriptedModel(["Hello there."])).stream_events({"messages": "Hi"}, version="v3")
        >>> ["".join(message.text) for message in run.messages]
        ['Hello there.']
        """
        return stream_events(self, input, config, options, is_async=False)

    @overload
    def astream_events(
        self,
        input: InputT | Command[Any] | None,
        config: Config | None = None,
        *,
        version: Literal["v3"],
        transformers: Sequence[TransformerFactory] | None = None,
        **arguments: Unpack[RunOptions[ContextT]],
    ) -> Awaitable[AsyncGraphRunStream]: ...
    @overload
    def astream_events(
        self,
        input: object,
        config: Config | None = None,
        *,
        version: Literal["v1", "v2"] = "v2",
        **options: Any,
    ) -> AsyncIterator[StreamEvent]: ...
    def astream_events(self, input: Any, config: Config | None = None, **options: Any) -> object:
        """langchain-core's events for every runnable in the run. With `version="v3"`, await it for the run."""
        return stream_events(self, input, config, options, is_async=True)

    def get_state(self, config: Config, *, subgraphs: bool = False) -> StateSnapshot:
        """The thread's latest checkpoint, or the one that the config names. Private fields are included."""
        thread, checkpoint_id = self._thread(config)
        return thread.state(config, checkpoint_id, subgraphs=subgraphs)

    def _thread(self, config: Config) -> tuple[ThreadView, str | None]:
        """The thread and the checkpoint that a config names."""
        from plait.checkpoint.log import Log
        from plait.engine.loading import storage_of
        from plait.streams.snapshots import ThreadView

        settings, enclosing, _ = read_config(self, config)
        log = Log(storage_of(self, enclosing), settings.require_thread())
        return ThreadView(self, log, settings.checkpoint_ns), settings.checkpoint_id

    async def aget_state(self, config: Config, *, subgraphs: bool = False) -> StateSnapshot:
        """`get_state`, for async code."""
        return await self._read(config, lambda: self.get_state(config, subgraphs=subgraphs))

    async def _read(self, config: Config, read: Callable[[], T]) -> T:
        threads = self._thread(config)[0].log.storage.queues.calls
        return await loop_driver().call_on(threads, read)

    def get_state_history(
        self,
        config: Config,
        *,
        filter: Mapping[str, object] | None = None,
        before: Config | None = None,
        limit: int | None = None,
    ) -> Iterator[StateSnapshot]:
        """The thread's checkpoints on all its branches, newest first. `filter` matches their metadata."""
        thread, checkpoint_id = self._thread(config)
        return thread.history(checkpoint_id, filter, before, limit)

    async def aget_state_history(
        self, config: Config, **options: Unpack[_HistoryOptions]
    ) -> AsyncIterator[StateSnapshot]:
        """`get_state_history`, for async code."""
        history = self.get_state_history(config, **options)
        while snapshot := await self._read(config, lambda: next(history, None)):
            yield snapshot

    def update_state(
        self, config: Config, values: object, as_node: str | None = None, task_id: str | None = None
    ) -> RunnableConfig:
        """Add a checkpoint as if `as_node`, by default the node that ran last, had returned `values`.

        The values go through their reducers. If `config` names an earlier checkpoint, this starts a new branch
        there, and the old one stays. Returns the config of the new checkpoint.
        """
        return self.bulk_update_state(config, [[StateUpdate(values, as_node, task_id)]])

    async def aupdate_state(
        self, config: Config, values: object, as_node: str | None = None, task_id: str | None = None
    ) -> RunnableConfig:
        """`update_state`, for async code."""
        return await self.abulk_update_state(config, [[StateUpdate(values, as_node, task_id)]])

    def bulk_update_state(
        self, config: Config, supersteps: Sequence[Sequence[StateUpdate]]
    ) -> RunnableConfig:
        """Add one checkpoint for each list of updates."""
        return run_blocking(self._edit(config, supersteps, BLOCKING))

    async def abulk_update_state(
        self, config: Config, supersteps: Sequence[Sequence[StateUpdate]]
    ) -> RunnableConfig:
        """`bulk_update_state`, for async code."""
        return await on_loop(self._edit(config, supersteps, loop_driver()))

    async def _edit(
        self, config: Config, steps: Sequence[Sequence[StateUpdate]], driver: Driver
    ) -> RunnableConfig:
        from plait.checkpoint.base import config_of
        from plait.engine.editing import edit

        settings, enclosing, _ = read_config(self, config)
        record = await edit(self, settings, enclosing, driver, steps)
        return config_of(settings.require_thread(), settings.checkpoint_ns, record.id, record.parents)

    def copy(self, update: Mapping[str, object] | None = None) -> Self:
        """The same graph with some attributes changed, such as its `checkpointer`."""
        twin = copy(self)
        vars(twin).update(update or {})
        return twin

    def with_config(self, config: Config | None = None, **values: object) -> Self:
        """A copy of the graph that has this config by default. The config of a call wins over it."""
        return self.copy({"config": merge_configs(self.config, config, values)})

    def clear_cache(self, nodes: Sequence[str] | None = None) -> None:
        """Forget the cached results of these nodes, or of all of them."""
        if self.cache is None:
            raise ValueError("No cache is set for this graph. Compile it with one.")
        self.cache.clear([self.plan.nodes[name].cache_namespace for name in nodes or self.plan.nodes])

    async def aclear_cache(self, nodes: Sequence[str] | None = None) -> None:
        """`clear_cache`, for async code."""
        await loop_driver().call(self.clear_cache, nodes)

    @property
    def nodes(self) -> Mapping[str, CompiledNode]:
        """By name, START included. `nodes[name].invoke(state)` calls one node by itself, as a test may."""
        from plait.graph.parts import CompiledNode

        return {name: CompiledNode(self, name) for name in (START, *self.builder.nodes)}

    @property
    def channels(self) -> dict[str, Any]:
        """For each field, the marker that says how it takes its writes, such as `LastValue`."""
        from plait.graph.parts import channel_of

        return {name: channel_of(field) for name, field in self.plan.layout.specs.items()}

    @property
    def stream_channels(self) -> list[str]:
        """The names of all the fields, as `get_state` has them."""
        return list(self.plan.layout.fields)

    @property
    def output_channels(self) -> list[str]:
        """The names of the fields in a result."""
        return list(self.plan.layout.outputs)

    @property
    def context_schema(self) -> Any:
        """The class of a run's context, or None if the graph declares none."""
        return self.builder.context_schema

    def get_name(self, suffix: str | None = None, *, name: str | None = None) -> str:
        """The name by which traces know the graph."""
        return (name or self.name) + (suffix or "")

    def get_subgraphs(
        self, *, namespace: str | None = None, recurse: bool = False
    ) -> Iterator[tuple[str, CompiledStateGraph]]:
        """Each node that is a graph, with its name. `recurse` adds those inside, named as "outer|inner"."""
        for name, node in self.plan.nodes.items():
            if isinstance(node.subgraph, CompiledStateGraph):
                inner = node.subgraph.get_subgraphs(recurse=True) if recurse else ()
                found = [(name, node.subgraph), *((f"{name}|{path}", graph) for path, graph in inner)]
                yield from (item for item in found if namespace in (None, item[0]))

    async def aget_subgraphs(
        self, **options: Unpack[_SubgraphOptions]
    ) -> AsyncIterator[tuple[str, CompiledStateGraph]]:
        """`get_subgraphs`, for async code."""
        for item in self.get_subgraphs(**options):
            yield item

    def get_graph(self, config: Config | None = None, *, xray: int | bool = False) -> Drawing:
        """The graph for drawing: `.draw_mermaid()`, `.draw_ascii()`, `.to_json()`. `xray` opens subgraphs."""
        from plait.graph.drawing import draw

        return draw(self, xray)

    async def aget_graph(self, config: Config | None = None, *, xray: int | bool = False) -> Drawing:
        """`get_graph`, for async code."""
        return self.get_graph(xray=xray)

    def get_input_schema(self, config: Config | None = None) -> type[BaseModel]:
        """A Pydantic model of the input."""
        return self._model("input")

    def get_output_schema(self, config: Config | None = None) -> type[BaseModel]:
        """A Pydantic model of the output, without the private fields."""
        return self._model("output")

    def get_input_jsonschema(self, config: Config | None = None) -> dict[str, Any]:
        """The JSON Schema of the input."""
        return self._model("input").model_json_schema()

    def get_output_jsonschema(self, config: Config | None = None) -> dict[str, Any]:
        """The JSON Schema of the output, without the private fields."""
        return self._model("output").model_json_schema()

    def get_context_jsonschema(self) -> dict[str, Any] | None:
        """The JSON Schema of the context, or None if the graph declares none."""
        return self._model("context").model_json_schema() if self.builder.context_schema else None

    def _model(self, role: Literal["input", "output", "context"]) -> type[BaseModel]:
        from plait.graph.json_schema import model_for

        layout = self.plan.layout
        names = {"input": layout.inputs, "output": layout.outputs, "context": None}[role]
        if isinstance(layout, RootLayout):  # the state is one value, whatever fields its class has
            names = None
        return model_for(getattr(self.builder, f"{role}_schema"), names)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: {', '.join(name for name in self.plan.nodes if name != START)}>"
