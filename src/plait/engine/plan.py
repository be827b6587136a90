"""A graph after compilation. Everything that can be worked out once is in here, so a step only calls.

The functions in a plan take just a value. One that needs more, such as the `runtime` that a node
asks for, finds it on the running task.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

from plait.drivers import block_on, finish, loop_driver, runs_in_both_modes
from plait.engine.layout import Layout
from plait.engine.outcomes import Done, Values
from plait.engine.scheduler import Wiring
from plait.errors import InvalidGraphError, suggest
from plait.types import START, CachePolicy, Config, RetryPolicy, Send, StreamMode, TimeoutPolicy, TracePolicy

if TYPE_CHECKING:
    from plait.cache import BaseCache
    from plait.checkpoint import BaseCheckpointSaver
    from plait.store import BaseStore

ReadState: TypeAlias = Callable[[Values], object]
Confine: TypeAlias = (
    "Callable[[BaseStore | None, BaseCache | None], tuple[BaseStore | None, BaseCache | None]]"
)


class Action(NamedTuple):
    """Someone's function, ready to call in either mode."""

    blocking: Callable[[object], object]
    awaiting: Callable[[object], Awaitable[object]]

    @staticmethod
    def of(body: Callable[[Any], Any], like: object = None) -> Action:
        """`body` must be sync, async or `both_modes` just as `like` is, which by default is itself."""
        like = body if like is None else like
        if runs_in_both_modes(like):
            return Action(lambda value: finish(body(value)), body)
        if is_async(like):
            return Action(lambda value: block_on(body(value)), body)
        return Action(body, lambda value: loop_driver().call(body, value))


def is_async(function: object) -> bool:
    return iscoroutinefunction(function) or iscoroutinefunction(type(function).__call__)


class Router(NamedTuple):
    name: str
    action: Action
    read: ReadState
    destinations: Mapping[Hashable, str] | None  # by choice; None if it names the nodes itself
    shortcuts: Mapping[Hashable, tuple[str, ...]]  # the targets of each choice that is known to be valid


@dataclass(slots=True, kw_only=True)
class Node:
    name: str
    action: Action
    read: ReadState = dict.copy
    successors: tuple[str, ...] = ()
    routers: tuple[Router, ...] = ()
    steer: Callable[[Done], Done] | None = None  # chooses the targets alone, in place of edges and routers
    retry: Sequence[RetryPolicy] = ()
    timeout: TimeoutPolicy | None = None
    cache: CachePolicy | None = None
    cache_namespace: tuple[str, ...] = ()
    on_error: Action | None = None
    trace_policy: Callable[[], TracePolicy | None] | None = None
    metadata: Mapping[str, object] = field(default_factory=dict)
    subgraph: Program | None = None
    on_send: Callable[[Send, Sequence[Values]], Send] | None = None  # gets the states that the sender saw
    keeps_ephemeral: bool = False  # it belongs with the node after it, so no field expires between them
    may_edit_state: bool = True  # it gives the state to code that could change a value in place
    has_policies: bool = field(init=False)

    def __post_init__(self) -> None:
        self.has_policies = bool(self.retry or self.timeout or self.cache or self.on_error)


@dataclass(frozen=True, slots=True)
class Plan:
    layout: Layout
    nodes: Mapping[str, Node]  # START is one of them
    wiring: Wiring
    make_context: Callable[[object], object] = lambda context: context
    make_state: ReadState | None = None  # these two build the typed values of version 2
    make_output: ReadState | None = None
    has_subgraph_nodes: bool = False
    reports_midway: bool = False  # its nodes have updates to stream while they run

    def breakpoints(self, names: Collection[str] | None) -> Collection[str]:
        """The nodes that `interrupt_before` or `interrupt_after` names."""
        if names == "*":
            return self.nodes.keys() - {START}
        names = [names] if isinstance(names, str) else names or ()
        for name in names:
            if name not in self.nodes:
                raise InvalidGraphError(f"Interrupt node `{name}` not found. {self.nearest_node(name)}")
        return names

    def nearest_node(self, name: object) -> str:
        """A sentence for an error about `name`."""
        return suggest(name, self.nodes.keys() - {START})


class Program:
    """A plan, and what it runs with.

    It is no data class, since Pydantic and `asdict` would take apart a graph that somebody's object holds.
    """

    kind: ClassVar[str] = "graph"

    name: str = "Graph"
    checkpointer: BaseCheckpointSaver | bool | None = None
    store: BaseStore | None = None
    cache: BaseCache | None = None
    confine: Confine | None = None  # narrows the store and cache of this graph and of all that it calls
    interrupt_before_nodes: Collection[str] = ()
    interrupt_after_nodes: Collection[str] = ()
    step_timeout: float | None = None
    stream_mode: StreamMode = "updates"
    debug: bool = False
    config: Config | None = None

    def __init__(self, *, plan: Plan, name: str, store: BaseStore | None = None) -> None:
        self.plan, self.name, self.store = plan, name, store


def program_at(program: Program, namespace: str) -> Program | None:
    """The subgraph that a namespace belongs to, if the graph declares it."""
    for part in filter(None, namespace.split("|")):
        node = program.plan.nodes.get(part.partition(":")[0])
        if node and node.subgraph:
            program = node.subgraph
        elif not part.isdigit():
            return None
    return program
