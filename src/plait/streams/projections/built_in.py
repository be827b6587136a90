"""The transformers that pass on one kind of event as it is, and those that announce subgraphs."""

from __future__ import annotations

from typing import Any, ClassVar

from plait.streams.projections.channel import KEPT_ITEMS, KEPT_STATES, StreamChannel
from plait.streams.projections.transformer import StreamTransformer
from plait.streams.protocol import LifecyclePayload, ProtocolEvent


class OneChannel(StreamTransformer):
    """A transformer with one view, which is an attribute of the run."""

    _native = True
    view: ClassVar[str]
    items_kept: ClassVar[int] = KEPT_ITEMS

    def init(self) -> dict[str, Any]:
        self.channel: StreamChannel[object] = StreamChannel(maxlen=self.items_kept)
        return {self.view: self.channel}


class _OfMode(OneChannel):
    def process(self, event: ProtocolEvent) -> bool:
        if self.is_own(event, self.view):
            self.channel.push(event["params"]["data"])
        return True


class ValuesTransformer(_OfMode):
    """`run.values`: the state after each step. Every run has it."""

    view, required_stream_modes, items_kept = "values", ("values",), KEPT_STATES


class UpdatesTransformer(_OfMode):
    """Adds `run.updates`: what each node returned, under its name."""

    view, required_stream_modes = "updates", ("updates",)


class CustomTransformer(_OfMode):
    """Adds `run.custom`: what nodes give to their stream writer."""

    view, required_stream_modes = "custom", ("custom",)


class CheckpointsTransformer(_OfMode):
    """Adds `run.checkpoints`: each checkpoint as it is saved."""

    view, required_stream_modes, items_kept = "checkpoints", ("checkpoints",), KEPT_STATES


class TasksTransformer(_OfMode):
    """Adds `run.tasks`: the start and the result of each task."""

    view, required_stream_modes, items_kept = "tasks", ("tasks",), KEPT_STATES


class DebugTransformer(_OfMode):
    """Adds `run.debug`: checkpoints and tasks together, each with its step and time."""

    view, required_stream_modes, items_kept = "debug", ("debug",), KEPT_STATES


class LifecycleTransformer(OneChannel):
    """`run.lifecycle`: the start and the end of each subgraph, at any depth. Every run has it."""

    view = "lifecycle"

    def process(self, event: ProtocolEvent) -> bool:
        if event["method"] == "lifecycle":
            self.channel.push(event["params"]["data"])
        return True


class SubgraphTransformer(OneChannel):
    """`run.subgraphs`: a stream for each call of a subgraph directly below. Every run has it."""

    view = "subgraphs"

    def wants(self, started: LifecyclePayload) -> bool:
        return True

    def process(self, event: ProtocolEvent) -> bool:
        if event["method"] == "lifecycle":
            change: LifecyclePayload = event["params"]["data"]
            if change["event"] == "started" and self.wants(change):
                stream = self.surroundings.stream_of_subgraph(tuple(change["namespace"]))
                if stream is not None:
                    self.channel.push(stream)
        return True


class SubagentTransformer(SubgraphTransformer):
    """`run.subagents`: those of `run.subgraphs` that are, or belong to, an agent with a name. Agents have it."""

    view = "subagents"

    def wants(self, started: LifecyclePayload) -> bool:
        return "agent_name" in started
