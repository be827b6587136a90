"""A graph as its builder has collected it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from plait.engine.fields import FieldSpec
from plait.engine.outcomes import Done
from plait.engine.plan import Program
from plait.types import CachePolicy, RetryPolicy, TimeoutPolicy, TracePolicy


@dataclass(slots=True, kw_only=True)
class NodeSpec:
    action: object
    input_schema: object
    defer: bool = False
    metadata: Mapping[str, object] | None = None
    retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None
    cache_policy: CachePolicy | None = None
    error_handler: Callable[..., object] | None = None
    destinations: Mapping[str, str | None] | None = None  # each with its label; None if nobody said
    timeout: TimeoutPolicy | None = None
    trace_policy: Callable[[], TracePolicy | None] | None = None
    steer: Callable[[Done], Done] | None = None
    keeps_ephemeral: bool = False


class RouterSpec(NamedTuple):
    name: str
    action: object
    input_schema: object
    destinations: dict[Hashable, str] | None
    hinted: bool  # the destinations come from a return annotation


class Link(NamedTuple):
    source: str
    target: str
    label: str | None = None
    conditional: bool = False


class Blueprint:
    def __init__(
        self, state_schema: object, context_schema: object, input_schema: object, output_schema: object
    ) -> None:
        self.state_schema, self.context_schema = state_schema, context_schema
        self.input_schema, self.output_schema = input_schema, output_schema
        self.schemas: dict[object, dict[str, FieldSpec]] = {}
        self.fields: dict[str, FieldSpec] = {}
        self.nodes: dict[str, NodeSpec] = {}
        self.edges: dict[tuple[str, str], None] = {}
        self.waiting_edges: dict[tuple[tuple[str, ...], str], None] = {}
        self.branches: dict[str, list[RouterSpec]] = {}
        self.defaults: dict[str, Any] = {}

    def links(self) -> Iterator[Link]:
        """Every edge that is known before the graph runs."""
        yield from (Link(*edge) for edge in self.edges)
        yield from (Link(source, target) for sources, target in self.waiting_edges for source in sources)
        for source, routers in self.branches.items():
            for router in routers:
                for choice, target in (router.destinations or {}).items():
                    yield Link(source, target, None if choice == target else str(choice), True)
        for source, spec in self.nodes.items():
            yield from (
                Link(source, target, label, True) for target, label in (spec.destinations or {}).items()
            )


class BuiltProgram(Program):
    """A program that knows the blueprint that it was compiled from."""

    builder: Blueprint
