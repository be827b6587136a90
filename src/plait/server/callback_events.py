"""The `events` stream mode: what `astream_events` would yield, for a run that is not started through it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.event_stream import _AstreamEventsCallbackHandler


def event_recorder(record: Callable[[Mapping[str, Any]], None]) -> BaseCallbackHandler:
    """`astream_events` passes its events through a queue, from which they could arrive after their step's write."""
    handler = _AstreamEventsCallbackHandler()
    handler._send = lambda event, event_type: record(event)  # type: ignore[method-assign]
    return handler
