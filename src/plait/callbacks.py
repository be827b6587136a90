"""Callbacks for a graph's own events."""

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from plait.streams.tracing import GraphInterruptEvent, GraphResumeEvent

__all__ = ["GraphCallbackHandler", "GraphInterruptEvent", "GraphResumeEvent"]


class GraphCallbackHandler(BaseCallbackHandler):
    """A callback handler that also hears of pauses. Pass one in `config["callbacks"]`. Its methods may be async."""

    handles_graph_events = True

    def on_interrupt(self, event: GraphInterruptEvent) -> Any:
        """The run has paused."""

    def on_resume(self, event: GraphResumeEvent) -> Any:
        """The run goes on from a checkpoint."""
