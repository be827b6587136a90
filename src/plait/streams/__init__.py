"""Views of the engine's events and positions, in the shapes that callers and tracers know.

`modes.py` turns events into stream parts and `formats.py` shapes those for versions 1 and 2. `protocol.py`
makes version 3 of them, and `projections/` sorts that for its readers. `tracing.py` turns the same events
into callback runs, and `snapshots.py` shows a stored thread. All of them leave out private fields through
`privacy.py`. A new format is one more `Observer`, and needs no change to the engine.

The names here are those that a reader of `stream_events(version="v3")` or the author of a transformer needs.
"""

from typing import TYPE_CHECKING

from plait.lazy import lazy_exports

if TYPE_CHECKING:
    from plait.streams.projections.built_in import (
        CheckpointsTransformer,
        CustomTransformer,
        DebugTransformer,
        LifecycleTransformer,
        SubagentTransformer,
        SubgraphTransformer,
        TasksTransformer,
        UpdatesTransformer,
        ValuesTransformer,
    )
    from plait.streams.projections.channel import StreamChannel
    from plait.streams.projections.messages import MessagesTransformer
    from plait.streams.projections.router import SubgraphFailedError
    from plait.streams.projections.runs import (
        AsyncGraphRunStream,
        AsyncSubgraphRunStream,
        GraphRunStream,
        SubgraphRunStream,
    )
    from plait.streams.projections.tool_calls import ToolCallStream, ToolCallTransformer
    from plait.streams.projections.transformer import StreamTransformer
    from plait.streams.protocol import LifecyclePayload, ProtocolEvent, SubgraphStatus

_HOMES = {
    "plait.streams.projections.built_in": """
        CheckpointsTransformer CustomTransformer DebugTransformer LifecycleTransformer SubagentTransformer
        SubgraphTransformer TasksTransformer UpdatesTransformer ValuesTransformer
    """,
    "plait.streams.projections.channel": "StreamChannel",
    "plait.streams.projections.messages": "MessagesTransformer",
    "plait.streams.projections.router": "SubgraphFailedError",
    "plait.streams.projections.runs": "AsyncGraphRunStream AsyncSubgraphRunStream GraphRunStream SubgraphRunStream",
    "plait.streams.projections.tool_calls": "ToolCallStream ToolCallTransformer",
    "plait.streams.projections.transformer": "StreamTransformer",
    "plait.streams.protocol": "LifecyclePayload ProtocolEvent SubgraphStatus",
}

__all__ = [
    "AsyncGraphRunStream", "AsyncSubgraphRunStream", "CheckpointsTransformer", "CustomTransformer", "DebugTransformer",
    "GraphRunStream", "LifecyclePayload", "LifecycleTransformer", "MessagesTransformer", "ProtocolEvent",
    "StreamChannel", "StreamTransformer", "SubagentTransformer", "SubgraphFailedError", "SubgraphRunStream",
    "SubgraphStatus", "SubgraphTransformer", "TasksTransformer", "ToolCallStream", "ToolCallTransformer",
    "UpdatesTransformer", "ValuesTransformer",
]  # fmt: skip

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(__name__, _HOMES)
