"""Who watches a run: its own streams, those of the runs around it, and callback handlers."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence

from plait.engine.context import Observer, RunContext
from plait.streams.modes import Stream, streams_of

_TRACING_SWITCHES = ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2")

EVERY_RUN: list[Callable[[RunContext], Observer]] = []
"""Each makes an observer for every run in this process, and may add to its callbacks. `plait dev` has one."""


def watch(run: RunContext, own: Sequence[Stream]) -> None:
    """Give a run that has not started its observers. One that nobody watches gets none, and pays nothing."""
    streams = list(own)
    if run.enclosing:
        streams += [stream for stream in streams_of(run.enclosing.run) if stream.subgraphs]
    run.streams_midway = any(stream.hears_midway or run.plan.reports_midway for stream in own)
    observers: list[Observer] = [*streams]
    for observer_for in EVERY_RUN:
        observers.append(observer_for(run))

    modes = {mode for stream in streams for mode in stream.modes}
    if "messages" in modes or "tools" in modes:
        from plait.streams.relays import with_relays

        run.callbacks = with_relays(run.callbacks, modes)
    # Handlers can also be switched on by a context manager or the environment, as only langchain-core knows.
    may_have_handlers = "langchain_core.callbacks.manager" in sys.modules or any(
        os.environ.get(name) == "true" for name in _TRACING_SWITCHES
    )
    if run.callbacks or may_have_handlers:
        from plait.streams.tracing import tracer_for

        if tracer := tracer_for(run):
            run.is_only_traced = not observers
            observers.append(tracer)
    run.observers = observers
