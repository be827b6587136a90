"""Telling the layers inside a fallback that it has another model to try.

By default a retry turns its last error into a reply. A fallback around it would then never see a failure,
and the user would read the error while a spare model stood idle.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from plait.engine.context import CURRENT, RunContext
from plait.middleware._options import ErrorFilter, matches

# Each with its run, since an agent that a layer calls inherits the variable but not the fallback.
_waiting: ContextVar[tuple[tuple[RunContext | None, ErrorFilter], ...]] = ContextVar(
    "plait_fallbacks", default=()
)


def _current_run() -> RunContext | None:
    task = CURRENT.get()
    return task.run if task else None


@contextmanager
def falling_back_on(errors: ErrorFilter) -> Iterator[None]:
    token = _waiting.set((*_waiting.get(), (_current_run(), errors)))
    try:
        yield
    finally:
        _waiting.reset(token)


def has_fallback(error: Exception) -> bool:
    return any(run is _current_run() and matches(error, errors) for run, errors in _waiting.get())
