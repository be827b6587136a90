"""Wrappers folded into one call, once for each mode.

Each layer runs in the form that fits the mode if it has one, and otherwise in the form it has.
A crossing is put only between layers of different kinds, so neighbouring sync wrappers share a
thread, and neighbouring async ones a loop.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeAlias

from plait.agents.hooks import Forms, as_coroutine_function
from plait.drivers import block_on, both_modes, finish, loop_driver, runs_in_both_modes
from plait.engine.context import CURRENT
from plait.errors import ParentCommand
from plait.streams.spans import Span
from plait.streams.task_config import ambient_config, langchain_config_var
from plait.streams.tracing import traces_middleware
from plait.types import TracePolicy

# A result travels outwards together with the state updates that layers have attached to it.
Answer: TypeAlias = tuple[Any, tuple[Any, ...]]
Settle: TypeAlias = Callable[[str, Any, list[Answer]], Answer]


class Layer(NamedTuple):
    name: str
    forms: Forms
    trace_policy: Callable[[], TracePolicy | None] = lambda: None


class Chain:
    """`core` must run in both modes. `settle` checks a layer's result, given what its handler returned."""

    def __init__(
        self, layers: Sequence[Layer], core: Callable[[Any], Awaitable[Answer]], settle: Settle
    ) -> None:
        self._layers, self._core, self._settle = layers, core, settle
        self._blocking = self._fold(on_loop=False)
        self._awaiting = self._fold(on_loop=True)

    async def __call__(self, request: Any, is_async: bool) -> Answer:
        if not self._layers:
            return await self._core(request)
        task = CURRENT.get()
        chain = self._traced if task and task.run.observers and traces_middleware(task.run) else self
        return await chain._awaiting(request) if is_async else chain._blocking(request)  # type: ignore[no-any-return]

    @cached_property
    def _traced(self) -> Chain:
        layers = [item for layer in self._layers for item in (_span_around(layer), layer)]
        return Chain(layers, self._core, self._settle)

    def _fold(self, *, on_loop: bool) -> Callable[[Any], Any]:
        core = self._core
        inner: Callable[[Any], Any] = core if on_loop else lambda request: finish(core(request))  # type: ignore[arg-type]
        inner_awaits = on_loop
        for name, (blocking, awaiting), _ in reversed(self._layers):
            if not on_loop and blocking is None and runs_in_both_modes(awaiting):
                blocking = partial(_without_a_loop, awaiting)
            awaits = blocking is None or (on_loop and awaiting is not None)
            inner = _crossing(inner, inner_awaits, awaits)
            wrap = _awaiting_layer if awaits else _blocking_layer
            inner, inner_awaits = wrap(name, awaiting if awaits else blocking, inner, self._settle), awaits
        return _crossing(inner, inner_awaits, on_loop)


def _crossing(inner: Callable[[Any], Any], inner_awaits: bool, outer_awaits: bool) -> Callable[[Any], Any]:
    if inner_awaits == outer_awaits:
        return inner
    if inner_awaits:
        return lambda request: block_on(inner(request))
    return lambda request: loop_driver().call(inner, request)


def _without_a_loop(wrapper: Any, request: Any, handler: Callable[[Any], Any]) -> Any:
    return finish(wrapper(request, as_coroutine_function(handler)))


def _blocking_layer(
    name: str, wrapper: Any, inner: Callable[[Any], Any], settle: Settle
) -> Callable[[Any], Any]:
    def call(request: Any) -> Answer:
        answers: list[Answer] = []

        def handler(request: Any) -> Any:
            answers.append(answer := inner(request))
            return answer[0]

        return settle(name, wrapper(request, handler), answers)

    return call


def _awaiting_layer(
    name: str, wrapper: Any, inner: Callable[[Any], Any], settle: Settle
) -> Callable[[Any], Any]:
    async def call(request: Any) -> Answer:
        answers: list[Answer] = []

        async def handler(request: Any) -> Any:
            answers.append(answer := await inner(request))
            return answer[0]

        return settle(name, await wrapper(request, handler), answers)

    return call


def _span_around(layer: Layer) -> Layer:
    """For callback handlers that have a `traces_middleware` attribute, each layer is a run of its own."""

    @both_modes
    async def span_around(request: Any, handler: Any) -> Any:
        var, config = langchain_config_var(), ambient_config()
        assert var
        span = await Span.open_under(config, layer.name, {}, layer.trace_policy(), "middleware")
        token = var.set({**config, "callbacks": span.children})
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
