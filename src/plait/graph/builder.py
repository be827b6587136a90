"""`StateGraph`: collecting nodes and edges."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Literal,
    Self,
    TypeAlias,
    TypedDict,
    Unpack,
    get_args,
    get_origin,
    overload,
)

from typing_extensions import TypeVar

from plait.engine.plan import Action, Program
from plait.engine.timeouts import as_timeout
from plait.errors import InvalidGraphError, PlaitWarning
from plait.graph.actions import hints_of, name_of_callable
from plait.graph.compiled import CompiledStateGraph, InstanceT
from plait.graph.config import mark_filled_in_limits
from plait.graph.planning import make_plan
from plait.graph.schema import read_fields
from plait.graph.specs import Blueprint, NodeSpec, RouterSpec
from plait.types import (
    END,
    START,
    CachePolicy,
    Command,
    ContextT,
    RetryPolicy,
    StateT,
    TimeoutPolicy,
    TracePolicy,
)

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable

    from plait.cache import BaseCache
    from plait.checkpoint import BaseCheckpointSaver
    from plait.store import BaseStore
    from plait.streams.projections.transformer import TransformerFactory

InputT = TypeVar("InputT", default=StateT)
OutputT = TypeVar("OutputT", default=StateT)
NodeLike: TypeAlias = "Callable[..., object] | Runnable[Any, Any] | Program | Action"


class _CompileOptions(TypedDict, total=False):
    cache: BaseCache | None
    store: BaseStore | None
    interrupt_before: Collection[str] | Literal["*"] | None
    interrupt_after: Collection[str] | Literal["*"] | None
    debug: bool
    name: str | None
    transformers: Sequence[TransformerFactory] | None


class StateGraph(Blueprint, Generic[StateT, ContextT, InputT, OutputT]):
    """Nodes that read a shared state and return updates to it.

    The state is a `TypedDict`, a data class or a Pydantic model. A field annotated with a reducer merges its
    updates, and any other is replaced. The nodes that are due in one step run side by side on the same state.
    `input_schema` and `output_schema` narrow what callers give and get.

    >>> import operator
    >>> from typing import Annotated, TypedDict
    >>> from plait import START, StateGraph
    >>> class Quotes(TypedDict):
    ...     prices: Annotated[list[int], operator.add]
    >>> builder = StateGraph(Quotes)
    >>> builder = builder.add_node("north", lambda state: {"prices": [12]}).add_edge(START, "north")
    >>> builder = builder.add_node("south", lambda state: {"prices": [9]}).add_edge(START, "south")
    >>> builder.compile().invoke({"prices": []})
    {'prices': [12, 9]}
    """

    def __init__(
        self,
        state_schema: type[StateT],
        context_schema: type[ContextT] | None = None,
        *,
        input_schema: type[InputT] | None = None,
        output_schema: type[OutputT] | None = None,
    ) -> None:
        super().__init__(
            state_schema, context_schema, input_schema or state_schema, output_schema or state_schema
        )
        for schema in (self.state_schema, self.input_schema, self.output_schema):
            self._add_schema(schema)

    def _add_schema(self, schema: object) -> None:
        if schema in self.schemas:
            return
        self.schemas[schema] = read_fields(schema)
        for name, field in self.schemas[schema].items():
            known = self.fields.setdefault(name, field)
            known.in_input &= field.in_input
            known.in_output &= field.in_output
            known.ephemeral |= field.ephemeral
            known.untracked |= field.untracked
            known.per_run |= field.per_run
            # Two lambdas or partials may well be the same reducer, and nothing can tell.
            is_named = getattr(field.reducer, "__name__", "<lambda>") != "<lambda>"
            if field.reducer and not known.reducer:
                known.reducer, known.empty = field.reducer, field.empty
                known.holds_messages, known.is_topic = field.holds_messages, field.is_topic
                known.prepare_write = field.prepare_write
            elif is_named and field.reducer != known.reducer:
                owner = getattr(schema, "__name__", schema)
                raise InvalidGraphError(
                    f"Field {name!r} already exists with a different reducer than {owner} gives it."
                )

    def add_node(
        self,
        node: str | NodeLike,
        action: NodeLike | None = None,
        *,
        defer: bool = False,
        metadata: Mapping[str, object] | None = None,
        input_schema: type[Any] | None = None,
        retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None,
        cache_policy: CachePolicy | None = None,
        error_handler: Callable[..., object] | None = None,
        destinations: Mapping[str, str] | Sequence[str] | None = None,
        timeout: float | timedelta | TimeoutPolicy | None = None,
        trace_policy: TracePolicy | None = None,
    ) -> Self:
        """Add a function, a runnable or a compiled graph, as `add_node(name, action)` or `add_node(action)`.

        A function takes the state, and may also ask for `runtime`, `config`, `writer` and `store`.
        `defer` holds the node back until nothing else is left to run. `destinations` says where
        its commands may go, for drawings and for the check on unreachable nodes.
        """
        if not isinstance(node, str):
            action, node = node, name_of_callable(node) or ""
        if not node or action is None:
            raise InvalidGraphError(
                f"add_node needs a function or a runnable, with or without a name: {node or action!r}"
            )
        node = str.__str__(node)
        if node in self.nodes:
            raise InvalidGraphError(f"Node `{node}` already present.")
        if node in (START, END):
            raise InvalidGraphError(f"Node `{node}` is reserved.")
        for character in "|:":
            if character in node:
                raise InvalidGraphError(
                    f"'{character}' is a reserved character and is not allowed in {node!r}."
                )
        parameter, result = hints_of(action)
        schema = input_schema or parameter or self.state_schema
        self._add_schema(schema)
        if destinations is None:
            commands = [hint for hint in (result, *get_args(result)) if get_origin(hint) is Command]
            destinations = _literals(get_args(commands[0])[0]) if commands else None
        if destinations is not None and not isinstance(destinations, Mapping):
            labelled: Mapping[str, str | None] | None = dict.fromkeys(destinations)
        else:
            labelled = destinations
        self.nodes[node] = NodeSpec(
            action=action,
            input_schema=schema,
            defer=defer,
            metadata=metadata,
            retry_policy=retry_policy,
            cache_policy=cache_policy,
            error_handler=error_handler,
            destinations=labelled,
            timeout=as_timeout(timeout),
            trace_policy=(lambda: trace_policy) if trace_policy else None,
        )
        return self

    def set_node_defaults(
        self,
        *,
        retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None,
        cache_policy: CachePolicy | None = None,
        error_handler: Callable[..., object] | None = None,
        timeout: float | timedelta | TimeoutPolicy | None = None,
    ) -> Self:
        """Policies for every node that has none of its own."""
        given = {"retry_policy": retry_policy, "cache_policy": cache_policy, "error_handler": error_handler}
        self.defaults |= {
            key: value for key, value in {**given, "timeout": as_timeout(timeout)}.items() if value
        }
        return self

    def add_edge(self, start_key: str | Sequence[str], end_key: str) -> Self:
        """Run `end_key` after `start_key`; given several, after all of them."""
        sources = [start_key] if isinstance(start_key, str) else list(start_key)
        if END in sources:
            raise InvalidGraphError("END cannot be a start node.")
        if end_key == START:
            raise InvalidGraphError("START cannot be an end node.")
        if isinstance(start_key, str):
            self.edges[start_key, end_key] = None
        else:
            self.waiting_edges[tuple(dict.fromkeys(sources)), end_key] = None
        return self

    def add_conditional_edges(
        self, source: str, path: NodeLike, path_map: Mapping[Any, str] | Sequence[str] | None = None
    ) -> Self:
        """After `source`, go wherever `path(state)` says: a name, a `Send`, END, or a list of them."""
        parameter, result = hints_of(path)
        if parameter:
            self._add_schema(parameter)
        hinted = path_map is None
        if path_map is None:
            path_map = _literals(result)
        destinations: dict[Hashable, str] | None = None
        if path_map is not None:
            destinations = (
                dict(path_map) if isinstance(path_map, Mapping) else {name: name for name in path_map}
            )
        spec = RouterSpec(name_of_callable(path) or "condition", path, parameter, destinations, hinted)
        self.branches.setdefault(source, []).append(spec)
        return self

    def add_sequence(self, nodes: Sequence[NodeLike | tuple[str, NodeLike]]) -> Self:
        """Add nodes, each an action or a (name, action) pair, with an edge from each to the next."""
        if not nodes:
            raise InvalidGraphError("Sequence requires at least one node.")
        previous = None
        for node in nodes:
            if isinstance(node, tuple) and not isinstance(node, Action):
                name, action = node
            else:
                name, action = name_of_callable(node) or "", node
            if name in self.nodes:
                raise InvalidGraphError(
                    f"Node names must be unique: {name!r} is taken. Pass a (name, action) pair."
                )
            self.add_node(name, action)
            if previous is not None:
                self.add_edge(previous, name)
            previous = name
        return self

    def set_entry_point(self, key: str) -> Self:
        """The same as `add_edge(START, key)`."""
        return self.add_edge(START, key)

    def set_conditional_entry_point(
        self, path: NodeLike, path_map: Mapping[Any, str] | Sequence[str] | None = None
    ) -> Self:
        """The same as `add_conditional_edges(START, path, path_map)`."""
        return self.add_conditional_edges(START, path, path_map)

    def set_finish_point(self, key: str) -> Self:
        """The same as `add_edge(key, END)`."""
        return self.add_edge(key, END)

    @overload
    def compile(  # type: ignore[overload-overlap]
        self: StateGraph[StateT, ContextT, InstanceT, OutputT],
        checkpointer: BaseCheckpointSaver | bool | None = None,
        **options: Unpack[_CompileOptions],
    ) -> CompiledStateGraph[StateT, ContextT, InstanceT | Mapping[str, object], OutputT]: ...
    @overload
    def compile(
        self, checkpointer: BaseCheckpointSaver | bool | None = None, **options: Unpack[_CompileOptions]
    ) -> CompiledStateGraph[StateT, ContextT, InputT, OutputT]: ...
    def compile(
        self,
        checkpointer: BaseCheckpointSaver | bool | None = None,
        *,
        cache: BaseCache | None = None,
        store: BaseStore | None = None,
        interrupt_before: Collection[str] | Literal["*"] | None = None,
        interrupt_after: Collection[str] | Literal["*"] | None = None,
        debug: bool = False,
        name: str | None = None,
        transformers: Sequence[TransformerFactory] | None = None,
    ) -> CompiledStateGraph[StateT, ContextT, Any, OutputT]:
        """Check the graph and plan its runs.

        A subgraph uses its parent's checkpointer, and starts afresh on each call. Compiled with
        `checkpointer=True` it keeps its state between calls, and with `False` it saves nothing.
        """
        if checkpointer is not None:
            from plait.engine.loading import check_checkpointer

            check_checkpointer(checkpointer)
            for method in filter(
                partial(hasattr, checkpointer), ("put", "aput", "put_writes", "aput_writes")
            ):
                message = (
                    f"Plait never calls {type(checkpointer).__name__}.{method}. "
                    "To see or change what is stored, override write(thread, batch, durable=...)."
                )
                warnings.warn(message, PlaitWarning, stacklevel=2)
        mark_filled_in_limits()
        plan = make_plan(self)
        graph: CompiledStateGraph[StateT, ContextT, Any, OutputT]
        graph = CompiledStateGraph(plan=plan, name=name or "StateGraph", store=store)
        graph.builder, graph.checkpointer, graph.cache, graph.debug = self, checkpointer, cache, debug
        graph.interrupt_before_nodes = plan.breakpoints(interrupt_before)
        graph.interrupt_after_nodes = plan.breakpoints(interrupt_after)
        graph.stream_transformers = tuple(transformers or ())
        return graph


def _literals(hint: object) -> list[str] | None:
    return list(get_args(hint)) if get_origin(hint) is Literal else None
