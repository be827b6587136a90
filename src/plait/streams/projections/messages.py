"""`run.messages`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from plait.streams.projections.built_in import OneChannel
from plait.streams.protocol import ProtocolEvent

if TYPE_CHECKING:
    from langchain_core.language_models.chat_model_stream import AsyncChatModelStream, ChatModelStream


class MessagesTransformer(OneChannel):
    """`run.messages`: a stream for each reply, with its `text`, `reasoning`, `tool_calls` and `output`.

    Every run has it. The streams are langchain-core's, as a chat model's own `stream_events` returns them.
    """

    view, required_stream_modes = "messages", ("messages",)

    def init(self) -> dict[str, Any]:
        self._open: dict[object, ChatModelStream | AsyncChatModelStream] = {}
        return super().init()

    def process(self, event: ProtocolEvent) -> bool:
        if self.is_own(event, "messages"):
            told, metadata = event["params"]["data"]
            key, stage = metadata["run_id"], told["event"]
            if stage == "message-start":
                self._open[key] = self._new_stream(metadata)
            if (stream := self._open.get(key)) is not None:
                stream.dispatch(told)
                if stage == "message-start":
                    self.channel.push(stream)
                elif stream.done:
                    del self._open[key]
        return True

    def _new_stream(self, metadata: Mapping[str, Any]) -> ChatModelStream | AsyncChatModelStream:
        from langchain_core.language_models.chat_model_stream import AsyncChatModelStream, ChatModelStream

        source, node = self.surroundings.source, metadata.get("langgraph_node")
        if source.is_async:
            awaited = AsyncChatModelStream(namespace=list(self.scope), node=node)
            awaited.set_arequest_more(source.apull)
            return awaited
        stream = ChatModelStream(namespace=list(self.scope), node=node)
        stream.bind_pump(source.pull)
        return stream

    def finalize(self) -> None:
        while self._open:
            self._open.popitem()[1].dispatch({"event": "message-finish", "finish_reason": "cancelled"})

    def fail(self, err: BaseException) -> None:
        while self._open:
            self._open.popitem()[1].fail(err)
