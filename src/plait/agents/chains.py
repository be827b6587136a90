"""Wrappers folded into one call, once for each mode.

Each layer runs in the form that fits the mode if it has one, and otherwise in the form it has.
A crossing is put only between layers of different kinds, so neighbouring sync wrappers share a
thread, and neighbouring async ones a loop.

A wrapper sees only results, but more than that travels outwards, such as the state updates of the
layers inside it. So each layer notes what its handler returned, and a `Check` joins that with whatever
the wrapper made of it.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property, partial
from typing import Generic, NamedTuple, Protocol, TypeAlias, TypeVar, cast

from plait.agents.hooks import AsyncHook, Forms, Hook, as_coroutine_function
from plait.drivers import block_on, both_modes, finish, loop_driver, runs_in_both_modes
from plait.drivers.base import Steps
from plait.engine.context import CURRENT, RunContext
from plait.errors import ParentCommand
from plait.streams.spans import Span
from plait.streams.task_config import ambient_config, langchain_config_var
from plait.streams.tracing import traces_middleware
from plait.types import TracePolicy


class Attempt(Protocol):
    """One call of a handler."""

    @property
    def result(self) -> object: ...


RequestT = TypeVar("RequestT")
AttemptT = TypeVar("AttemptT", bound=Attempt)
Check: TypeAlias = Callable[[str, RequestT, object, list[AttemptT]], AttemptT]
"""Takes a layer's name, its request, what it returned, and the attempts that it made."""


class Layer(NamedTuple):
    name: str
    forms: Forms
    trace_policy: Callable[[], TracePolicy | None] = lambda: None


class _Entry(NamedTuple, Generic[RequestT, AttemptT]):
    """Two ways into a layer. One is the layer itself, and the other crosses over to it."""

    blocking: Callable[[RequestT], AttemptT]
    awaiting: Callable[[RequestT], Awaitable[AttemptT]]


class Chain(Generic[RequestT, AttemptT]):
    """`core` must run in both modes."""

    def __init__(
        self,
        layers: Sequence[Layer],
        core: Callable[[RequestT], Steps[AttemptT]],
        check: Check[RequestT, AttemptT],
    ) -> None:
        self._layers, self._core, self._check = layers, core, check
        self._blocking = self._fold(on_loop=False).blocking
        self._awaiting = self._fold(on_loop=True).awaiting

    async def __call__(self, request: RequestT, is_async: bool) -> AttemptT:
        if not self._layers:
            return await self._core(request)
        task, chain = CURRENT.get(), self
        if task and task.run.observers:
            chain = self._as_watched(task.run)
        if is_async:
            return await chain._awaiting(request)
        return chain._blocking(request)

    def _as_watched(self, run: RunContext) -> Chain[RequestT, AttemptT]:
        chain = self
        for observer in run.observers:
            # An observer with this method sees what each layer is given, and what it passes on.
            if watch_layer := getattr(observer, "watch_layer", None):
                chain = Chain(list(map(watch_layer, chain._layers)), self._core, self._check)
        return chain._traced if traces_middleware(run) else chain

    @cached_property
    def _traced(self) -> Chain[RequestT, AttemptT]:
        layers = [item for layer in self._layers for item in (_span_around(layer), layer)]
        return Chain(layers, self._core, self._check)

    def _fold(self, *, on_loop: bool) -> _Entry[RequestT, AttemptT]:
        core = self._core
        inner = _from_awaiting(core) if on_loop else _from_blocking(lambda request: finish(core(request)))
        for name, (blocking, awaiting), _ in reversed(self._layers):
            if awaiting and not blocking and not on_loop and runs_in_both_modes(awaiting):
                blocking = partial(_without_a_loop, awaiting)
            if awaiting and (on_loop or not blocking):
                inner = _from_awaiting(_awaiting_layer(name, awaiting, inner.awaiting, self._check))
            elif blocking:
                inner = _from_blocking(_blocking_layer(name, blocking, inner.blocking, self._check))
        return inner


def _from_blocking(call: Callable[[RequestT], AttemptT]) -> _Entry[RequestT, AttemptT]:
    return _Entry(call, lambda request: loop_driver().call(call, request))


def _from_awaiting(call: Callable[[RequestT], Awaitable[AttemptT]]) -> _Entry[RequestT, AttemptT]:
    return _Entry(lambda request: block_on(call(request)), call)


def _without_a_loop(wrapper: AsyncHook, request: object, handler: Callable[[object], object]) -> object:
    return finish(cast("Steps[object]", wrapper(request, as_coroutine_function(handler))))


def _blocking_layer(
    name: str, wrapper: Hook, inner: Callable[[RequestT], AttemptT], check: Check[RequestT, AttemptT]
) -> Callable[[RequestT], AttemptT]:
    def call(request: RequestT) -> AttemptT:
        attempts: list[AttemptT] = []

        def handler(request: RequestT) -> object:
            attempt = inner(request)
            attempts.append(attempt)
            return attempt.result

        return check(name, request, wrapper(request, handler), attempts)

    return call


def _awaiting_layer(
    name: str,
    wrapper: AsyncHook,
    inner: Callable[[RequestT], Awaitable[AttemptT]],
    check: Check[RequestT, AttemptT],
) -> Callable[[RequestT], Awaitable[AttemptT]]:
    async def call(request: RequestT) -> AttemptT:
        attempts: list[AttemptT] = []

        async def handler(request: RequestT) -> object:
            attempt = await inner(request)
            attempts.append(attempt)
            return attempt.result

        return check(name, request, await wrapper(request, handler), attempts)

    return call


def _span_around(layer: Layer) -> Layer:
    """For callback handlers that have a `traces_middleware` attribute, each layer is a run of its own."""

    @both_modes
    async def span_around(request: object, handler: Callable[[object], Awaitable[object]]) -> object:
        var, config = langchain_config_var(), ambient_config()
        assert var
        span = Span.under(config, "middleware")
        await span.start(layer.name, {}, layer.trace_policy())
        token = var.set({**config, "callbacks": span.callbacks})
        try:
            result = await handler(request)
        except ParentCommand:  # a handoff is no failure
            await span.end({})
            raise
        except BaseException as error:
            await span.fail(error)
            raise
        finally:
            var.reset(token)
        await span.end({})
        return result

    return Layer(layer.name, Forms(None, span_around))
