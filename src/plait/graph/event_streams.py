"""`stream_events` and `astream_events`: version 3 is Plait's own, and the earlier ones are langchain-core's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, cast

from plait.engine.plan import Plan
from plait.engine.screening import screened
from plait.graph.config import mark_filled_in_limits
from plait.types import Config, StreamMode

if TYPE_CHECKING:
    from plait.streams.projections.transformer import TransformerFactory


class _Streamable(Protocol):
    stream_transformers: Sequence[TransformerFactory]

    @property
    def plan(self) -> Plan: ...

    @property
    def stream(self) -> Callable[..., Any]: ...

    @property
    def astream(self) -> Callable[..., Any]: ...


def stream_events(
    graph: _Streamable, value: object, config: Config | None, options: dict[str, Any], *, is_async: bool
) -> object:
    if options.get("version") != "v3":
        from langchain_core.runnables import Runnable

        if options.pop("transformers", None):
            raise TypeError("Stream transformers need version='v3'.")
        mark_filled_in_limits()
        method = cast(
            "Callable[..., object]", Runnable.astream_events if is_async else Runnable.stream_events
        )
        # langchain-core's first event repeats the input, before the run could clean it.
        return method(graph, screened(graph.plan.layout, value), config, **options)

    from plait.streams.projections.opening import open_async_stream, open_stream

    for name in ("stream_mode", "subgraphs", "output_keys"):
        if name in options:
            raise TypeError(f"Version 3 takes no {name}: its transformers say what is streamed.")
    transformers = [*graph.stream_transformers, *(options.pop("transformers", None) or ())]
    options = {"interrupt_before": None, "interrupt_after": None, "control": None, **options}

    def start(modes: list[StreamMode]) -> Any:
        return (graph.astream if is_async else graph.stream)(value, config, stream_mode=modes, **options)

    return (open_async_stream if is_async else open_stream)(start, transformers)
