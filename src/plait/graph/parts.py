"""The parts of a compiled graph, as its users and their tests see them: its nodes and its channels."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from plait.drivers import BLOCKING, Driver, loop_driver, on_loop, run_blocking
from plait.engine.context import CURRENT, RunContext, TaskContext
from plait.engine.executor import LOCAL
from plait.engine.fields import FieldSpec
from plait.engine.plan import Program, is_async
from plait.engine.policies import call
from plait.engine.position import NEW_THREAD
from plait.graph.actions import is_runnable
from plait.graph.config import read_config
from plait.graph.markers import BinaryOperatorAggregate, EphemeralValue, LastValue, Topic, UntrackedValue
from plait.graph.specs import BuiltProgram
from plait.types import CachePolicy, Config, RetryPolicy


class CompiledNode:
    """One node of a compiled graph, to look at or to call by itself."""

    def __init__(self, graph: BuiltProgram, name: str) -> None:
        self.name = name
        self._graph, self._node = graph, graph.plan.nodes[name]
        spec = graph.builder.nodes.get(name)
        self._action = spec.action if spec else None
        self.metadata: Mapping[str, object] = self._node.metadata
        self.retry_policy: Sequence[RetryPolicy] = self._node.retry
        self.cache_policy: CachePolicy | None = self._node.cache
        self.subgraphs: list[Program] = [self._node.subgraph] if self._node.subgraph else []

    @property
    def bound(self) -> Any:
        """The runnable or graph that the node was given. For a function it is this node, which has `func`."""
        return self._action if is_runnable(self._action) else self

    @property
    def func(self) -> Callable[..., object] | None:
        return self._action if callable(self._action) and not is_async(self._action) else None

    @property
    def afunc(self) -> Callable[..., object] | None:
        return self._action if callable(self._action) and is_async(self._action) else None

    def invoke(self, input: object, config: Config | None = None) -> Any:
        """What the node returns for this state. No reducer, router, policy or checkpointer takes part."""
        if isinstance(self._action, Program):
            return self.bound.invoke(input, config)
        return run_blocking(self._call(input, config, BLOCKING))

    async def ainvoke(self, input: object, config: Config | None = None) -> Any:
        if isinstance(self._action, Program):
            return await self.bound.ainvoke(input, config)
        return await on_loop(self._call(input, config, loop_driver()))

    async def _call(self, value: object, config: Config | None, driver: Driver) -> object:
        settings, enclosing, _ = read_config(self._graph, config)
        run = RunContext(self._graph, settings, {}, driver, LOCAL, enclosing)
        position = NEW_THREAD._replace(values=dict(value) if isinstance(value, dict) else {}, step=0)
        token = CURRENT.set(TaskContext(run, self._node, position))
        try:
            return await call(self._node.action, value)
        finally:
            CURRENT.reset(token)

    def __repr__(self) -> str:
        return f"<node {self.name!r}>"


def channel_of(field: FieldSpec) -> object:
    """The marker that would declare this field."""
    if field.untracked:
        return UntrackedValue(field.annotation)
    if field.is_topic:
        return Topic(field.annotation, accumulate=not field.ephemeral)
    if field.ephemeral:
        return EphemeralValue(field.annotation)
    if field.reducer is None:
        return LastValue(field.annotation)
    if getattr(field.reducer, "is_channel", False):
        return field.reducer
    return BinaryOperatorAggregate(field.annotation, field.reducer)
