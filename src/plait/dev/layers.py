"""Following a request inwards through an agent's model wrappers.

The trail is a context variable. So it reaches the model's callbacks through any threads, and each of a
layer's several calls, whether retries or side by side, has a trail of its own.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, cast

from msgspec import Struct

from plait.agents.chains import Layer
from plait.agents.hooks import Forms
from plait.agents.requests import ModelRequest
from plait.dev.notebook import Notebook
from plait.dev.requests import Request, as_passed_on
from plait.drivers import both_modes, runs_in_both_modes
from plait.engine.context import CURRENT, TaskContext

_HOOK = ".wrap_model_call"

log = logging.getLogger("plait.dev")


class Stage(Struct):
    layer: str | None  # that passed the request on; None for the agent, which made it
    request: Request
    seconds: float  # that the layer had held it


class Trail(NamedTuple):
    task: TaskContext | None
    stages: tuple[Stage, ...] = ()
    inside: str | None = None  # the layer whose own code is running; None once it has called its handler


_trail: ContextVar[Trail | None] = ContextVar("plait_dev_trail", default=None)


def current_trail() -> Trail:
    """A graph that a layer calls inherits the variable, but its requests have not come that way."""
    trail, task = _trail.get(), CURRENT.get()
    return trail if trail and trail.task is task else Trail(task)


@contextmanager
def _on(trail: Trail) -> Iterator[None]:
    token = _trail.set(trail)
    try:
        yield
    finally:
        _trail.reset(token)


class _Visit:
    """One request's time in one layer."""

    def __init__(self, layer: str, request: object, notebook: Notebook) -> None:
        self._layer, self._notebook = layer, notebook
        self.started, self.has_passed_on = time.monotonic(), False
        trail = current_trail()
        if trail.inside or not trail.stages:
            trail = Trail(trail.task, self._stage(None, request))
        self.trail = trail._replace(inside=layer)

    def passing_on(self, request: object) -> Trail:
        self.has_passed_on = True
        return Trail(self.trail.task, self.trail.stages + self._stage(self._layer, request))

    def _stage(self, layer: str | None, request: object) -> tuple[Stage, ...]:
        seconds = time.monotonic() - self.started
        try:
            return (
                Stage(layer, as_passed_on(cast("ModelRequest[object]", request), self._notebook), seconds),
            )
        except Exception as error:  # the run must go as it would unwatched, even with a broken request
            log.warning("The request in %s could not be recorded: %r", self._layer, error)
            return ()


def watched(layer: Layer, notebook: Notebook, on_stand_in: Callable[[Trail, object, float], None]) -> Layer:
    """`layer`, leaving a trail. `on_stand_in` hears if it answers without calling its handler."""
    if not layer.name.endswith(_HOOK):
        return layer
    name, (blocking, awaiting) = layer.name.removesuffix(_HOOK), layer.forms

    def leave(visit: _Visit, result: object) -> object:
        if not visit.has_passed_on:
            on_stand_in(visit.trail, result, time.monotonic() - visit.started)
        return result

    def call_blocking(request: object, handler: Callable[[object], object]) -> object:
        def pass_on(request: object) -> object:
            with _on(visit.passing_on(request)):
                return handler(request)

        assert blocking
        visit = _Visit(name, request, notebook)
        with _on(visit.trail):
            return leave(visit, blocking(request, pass_on))

    async def call_awaiting(request: object, handler: Callable[[object], Awaitable[object]]) -> object:
        async def pass_on(request: object) -> object:
            with _on(visit.passing_on(request)):
                return await handler(request)

        assert awaiting
        visit = _Visit(name, request, notebook)
        with _on(visit.trail):
            return leave(visit, await awaiting(request, pass_on))

    if runs_in_both_modes(awaiting):
        both_modes(call_awaiting)
    return layer._replace(forms=Forms(blocking and call_blocking, awaiting and call_awaiting))
