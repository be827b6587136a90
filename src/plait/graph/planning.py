"""Checking a blueprint, and compiling it into a plan."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from plait.engine.layout import ROOT, Layout, RootLayout
from plait.engine.plan import Action, Node, Plan, Program, ReadState, Router
from plait.engine.runtime import NO_CONTEXT
from plait.engine.scheduler import Join, Wiring
from plait.errors import InvalidGraphError, PlaitWarning, suggest
from plait.graph.actions import as_action, name_of_callable, own_action, state_reader
from plait.graph.models import PydanticState, constructor, is_pydantic
from plait.graph.references import find_subgraph, may_steer
from plait.graph.specs import Blueprint, NodeSpec, RouterSpec
from plait.graph.subgraphs import SubgraphNode
from plait.types import END, START, RetryPolicy


def make_plan(graph: Blueprint) -> Plan:
    _check(graph)
    layout = _layout(graph)
    specs = {name: _with_defaults(spec, graph.defaults) for name, spec in graph.nodes.items()}
    specs[START] = NodeSpec(action=Action.of(lambda value: None), input_schema=graph.state_schema)
    # `str.__str__` makes plain text of a name that is a member of a string enum.
    joins = [
        Join(tuple(sorted(map(str.__str__, sources))), str.__str__(target))
        for sources, target in graph.waiting_edges
        if target != END
    ]
    wiring = Wiring.of(joins, [name for name, spec in specs.items() if spec.defer])

    successors: dict[str, list[str]] = {name: [] for name in specs}
    for source, target in graph.edges:
        if target != END:
            successors[source].append(str.__str__(target))
    for arrival, (_, source) in wiring.arrivals.items():
        successors[source].append(arrival)
    by_name: dict[Hashable, tuple[str, ...]] = {END: (), **{name: (name,) for name in graph.nodes}}
    return Plan(
        layout,
        {
            name: _node(graph, layout, name, spec, tuple(successors[name]), by_name)
            for name, spec in specs.items()
        },
        wiring,
        _context_maker(graph.context_schema),
        constructor(graph.state_schema),
        constructor(graph.output_schema),
        has_subgraph_nodes=any(isinstance(spec.action, Program) for spec in specs.values()),
    )


def _layout(graph: Blueprint) -> Layout:
    schemas = graph.schemas
    models = {schema: PydanticState(schema, schemas[schema]) for schema in schemas if is_pydantic(schema)}
    kind = RootLayout if ROOT in schemas[graph.state_schema] else Layout
    inputs, outputs = schemas[graph.input_schema], schemas[graph.output_schema]
    return kind(graph.fields, inputs, outputs, list(models.values()), models.get(graph.state_schema))


def _with_defaults(spec: NodeSpec, defaults: dict[str, Any]) -> NodeSpec:
    return replace(spec, **{key: value for key, value in defaults.items() if getattr(spec, key) is None})


def _context_maker(schema: object) -> Callable[[object], object]:
    if schema is None:
        return lambda context: NO_CONTEXT if context is None else context
    build = constructor(schema)
    return lambda context: build(context) if build and isinstance(context, dict) else context


def cache_namespace(action: object, name: str) -> tuple[str, ...]:
    qualified = getattr(action, "__qualname__", None) or name_of_callable(action)
    return f"{getattr(action, '__module__', '')}.{qualified}", name


def as_retries(policy: RetryPolicy | Sequence[RetryPolicy] | None) -> tuple[RetryPolicy, ...]:
    return (policy,) if isinstance(policy, RetryPolicy) else tuple(policy or ())


def _node(
    graph: Blueprint,
    layout: Layout,
    name: str,
    spec: NodeSpec,
    successors: tuple[str, ...],
    by_name: Mapping[Hashable, tuple[str, ...]],
) -> Node:
    """`by_name` has the targets that each node's name, or END, stands for."""

    def reader(schema: object, *, build: bool = True) -> ReadState:
        return state_reader(schema, graph.schemas[schema], graph.fields, build=build)

    def as_subgraph(action: object) -> SubgraphNode | None:
        return (
            SubgraphNode(action, layout) if isinstance(action, Program) and not own_action(action) else None
        )

    routers = []
    for router in graph.branches.get(name, ()):
        destinations = _destinations(router)
        shortcuts = by_name
        if destinations is not None:
            shortcuts = {choice: by_name[node] for choice, node in destinations.items()}
        action, read = as_action(router.action, router.name), reader(router.input_schema or spec.input_schema)
        routers.append(Router(router.name, action, read, destinations, shortcuts))
    subgraph, handling_graph = as_subgraph(spec.action), as_subgraph(spec.error_handler)
    handler = handling_graph.run if handling_graph else spec.error_handler
    return Node(
        name=name,
        action=Action.of(subgraph.run) if subgraph else as_action(spec.action, name),
        read=reader(spec.input_schema, build=subgraph is None),
        successors=successors,
        routers=tuple(routers),
        steer=spec.steer,
        retry=as_retries(spec.retry_policy),
        timeout=spec.timeout,
        cache=spec.cache_policy,
        cache_namespace=cache_namespace(spec.action, name) if spec.cache_policy else (),
        on_error=as_action(handler, name) if handler else None,
        trace_policy=spec.trace_policy,
        metadata=spec.metadata or {},
        subgraph=find_subgraph(spec.action),
        on_send=subgraph.on_send if subgraph else None,
        keeps_ephemeral=spec.keeps_ephemeral,
        may_edit_state=name != START or bool(routers),
    )


def _destinations(router: RouterSpec) -> Mapping[Hashable, str] | None:
    """Those that only a return annotation names are for drawings, and do not bind the router."""
    if router.hinted or router.destinations is None:
        return None
    return {choice: str.__str__(name) for choice, name in router.destinations.items()}


def _check(graph: Blueprint) -> None:
    onward: dict[str, list[str]] = {source: [] for source in graph.branches}
    for source, target, *_ in graph.links():
        onward.setdefault(source, []).append(target)
    for source in onward:
        if source != START and source not in graph.nodes:
            raise InvalidGraphError(
                f"Found edge starting at unknown node {source!r}. {suggest(source, graph.nodes)}"
            )
    if START not in onward:
        raise InvalidGraphError("Graph must have an entrypoint: add an edge from START to its first node.")
    for source, targets in onward.items():
        for target in targets:
            if target != END and target not in graph.nodes:
                raise InvalidGraphError(
                    f"Found edge ending at unknown node `{target}`, from {source!r}. {suggest(target, graph.nodes)}"
                )
    reached, stack = {START}, [START]
    while stack:
        new = set(onward.get(stack.pop(), ())) - reached
        reached |= new
        stack += new
    unreached = [name for name in graph.nodes if name not in reached]
    if unreached and not any(_may_go_anywhere(graph, name) for name in reached - {END}):
        warnings.warn(
            f"Nothing leads to {', '.join(map(repr, unreached))}, which is therefore unreachable. Add an edge, "
            "or name it in the `destinations` of the node whose Command goes there.",
            PlaitWarning,
            stacklevel=4,
        )


def _may_go_anywhere(graph: Blueprint, name: str) -> bool:
    """Whether a node chooses at run time, among destinations that it has not declared."""
    actions = [router.action for router in graph.branches.get(name, ())]
    if any(router.destinations is None for router in graph.branches.get(name, ())):
        return True
    if spec := graph.nodes.get(name):
        actions.append(spec.error_handler or graph.defaults.get("error_handler"))
        if spec.destinations is None:
            actions.append(spec.action)
    return any(may_steer(action) for action in actions if action)
