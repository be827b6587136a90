"""`run.tool_calls`."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from typing import Any

from plait.reducers import is_message
from plait.streams.projections.built_in import OneChannel
from plait.streams.projections.channel import StreamChannel
from plait.streams.protocol import ProtocolEvent


@dataclass(eq=False)
class ToolCallStream:
    """One call of a tool. Reading `output_deltas` to its end waits for the call.

    Then it is `completed`, with an `output` or an `error`, unless it has paused for an answer.
    """

    tool_call_id: str
    tool_name: str
    input: dict[str, Any] | None
    output_deltas: StreamChannel[Any] = field(default_factory=StreamChannel, repr=False)
    output: Any = None
    error: str | None = None
    completed: bool = False

    def __iter__(self) -> Iterator[Any]:
        return iter(self.output_deltas)

    def __aiter__(self) -> AsyncIterator[Any]:
        return aiter(self.output_deltas)


class ToolCallTransformer(OneChannel):
    """Adds `run.tool_calls`: a `ToolCallStream` for each call of a tool. Agents have it."""

    view, required_stream_modes = "tool_calls", ("tools",)

    def init(self) -> dict[str, Any]:
        self._running: dict[str, ToolCallStream] = {}
        return super().init()

    def process(self, event: ProtocolEvent) -> bool:
        if not self.is_own(event, "tools"):
            return True
        told = event["params"]["data"]
        stage, call_id = told["event"], told["tool_call_id"]
        if stage == "tool-started":
            call = self._running[call_id] = ToolCallStream(call_id, told["tool_name"], told["input"])
            call.output_deltas.connect(self.surroundings.source)
            self.channel.push(call)
        elif call_id in self._running and stage == "tool-output-delta":
            self._running[call_id].output_deltas.push(told["delta"])
        elif call_id in self._running:
            call, output = self._running.pop(call_id), told.get("output")
            call.output = output.content if is_message(output) else output
            call.error, call.completed = told.get("message"), True
            call.output_deltas.close()
        return True

    def finalize(self) -> None:
        while self._running:
            self._running.popitem()[1].output_deltas.close()

    def fail(self, err: BaseException) -> None:
        while self._running:
            self._running.popitem()[1].output_deltas.fail(err)
