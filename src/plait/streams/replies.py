"""A model's reply as version 3 tells it: the message starts, its blocks start, grow and finish, and it finishes.

The events are made from the chunks that the model streams for any reader. Asking langchain-core for them
instead would change the form of the reply itself, so the saved thread would depend on who had been watching.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Final, TypeAlias

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

Block: TypeAlias = Mapping[str, object]
MessageEvent: TypeAlias = dict[str, object]

# For each kind of block that grows: the key that does, and the name of its deltas.
_GROWING: Final = {
    "text": ("text", "text-delta"),
    "reasoning": ("reasoning", "reasoning-delta"),
    "tool_call_chunk": ("args", "tool-call-delta"),
    "server_tool_call_chunk": ("args", "tool-call-delta"),
}
_FINISHED_AS: Final = {
    "tool_call": "tool_call_chunk",
    "invalid_tool_call": "tool_call_chunk",
    "server_tool_call": "server_tool_call_chunk",
}
_ENDING_KEYS: Final = ("finish_reason", "normalized_finish_reason", "finish_state")


@dataclass(slots=True)
class _OpenBlock:
    index: int
    kind: str
    id: object
    pieces: list[str] = field(default_factory=list)


class ReplyInProgress:
    """Each method returns the events that follow from what it is told."""

    def __init__(self) -> None:
        self._has_started = False
        self._count = 0
        self._open: dict[Hashable, _OpenBlock] = {}

    def add(self, chunk: BaseMessage) -> list[MessageEvent]:
        events = self._start(chunk)
        for block in _blocks_of(chunk):
            kind = str(block["type"])
            if kind not in _GROWING:
                continue  # it is told when the reply is whole
            key, delta = _GROWING[kind]
            piece = block.get(key)
            if kind == "text" and not piece:
                continue
            # Some providers give each call whole and without an index, so only its id tells it from the next.
            place = kind, block.get("index", None), block.get("id") if block.get("index") is None else None
            if (opened := self._open.get(place)) is None:
                opened = self._open[place] = _OpenBlock(self._next_index(), kind, block.get("id"))
                events.append(_block_event("start", opened.index, {**block, key: ""}))
            if piece and isinstance(piece, str):
                opened.pieces.append(piece)
                events.append(_delta_event(opened.index, delta, key, piece))
        return events

    def finish(self, reply: BaseMessage) -> list[MessageEvent]:
        """The whole reply decides what each block ends as. Those that were never streamed are told now."""
        events = self._start(reply)
        waiting = list(self._open.values())
        for block in _blocks_of(reply):
            opened = _take_match(waiting, block)
            if opened is None:
                events += self._whole_block(block)
            else:
                events.append(_block_event("finish", opened.index, _as_streamed(block, opened)))
        events += _finish_as_they_stand(waiting)

        details = reply.response_metadata
        ending: MessageEvent = {"event": "message-finish"}
        ending.update((key, details[key]) for key in _ENDING_KEYS if details.get(key))
        if "stop_reason" in details:
            ending.setdefault("finish_reason", details["stop_reason"])
        if usage := getattr(reply, "usage_metadata", None):
            ending["usage"] = dict(usage)
        if details:
            ending["metadata"] = dict(details)
        return [*events, ending]

    def break_off(self, finish_reason: str | None) -> list[MessageEvent]:
        """End a reply whose whole never came. A tool call among its blocks may lack arguments, so it is invalid."""
        ending: MessageEvent = {"event": "message-finish"}
        if finish_reason:
            ending["finish_reason"] = finish_reason
        return [*_finish_as_they_stand(list(self._open.values())), ending]

    def _start(self, message: BaseMessage) -> list[MessageEvent]:
        if self._has_started:
            return []
        self._has_started = True
        return [{"event": "message-start", "role": "ai", "id": message.id}]

    def _next_index(self) -> int:
        self._count += 1
        return self._count - 1

    def _whole_block(self, block: Block) -> list[MessageEvent]:
        index, kind = self._next_index(), str(block["type"])
        finish = _block_event("finish", index, block)
        if kind not in ("text", "reasoning") or not block.get(kind):
            return [_block_event("start", index, block), finish]
        key, delta = _GROWING[kind]
        start = _block_event("start", index, {**block, key: ""})
        return [start, _delta_event(index, delta, key, str(block[key])), finish]


def _blocks_of(message: BaseMessage) -> list[Block]:
    content, calls = message.content, getattr(message, "tool_call_chunks", None)
    if type(content) is str and not message.additional_kwargs and calls == []:
        return [{"type": "text", "text": content}]  # most tokens, for a tenth of the cost
    return list(message.content_blocks)


def _take_match(waiting: list[_OpenBlock], block: Block) -> _OpenBlock | None:
    """The streamed block that `block` is the whole of: the one with its id, or else the first of its kind."""
    kind = _FINISHED_AS.get(str(block["type"]), block["type"])
    alike = [opened for opened in waiting if opened.kind == kind]
    if not alike:
        return None
    found = next((opened for opened in alike if opened.id and opened.id == block.get("id")), alike[0])
    waiting.remove(found)
    return found


def _as_streamed(block: Block, opened: _OpenBlock) -> Block:
    """A client may cut a reply's text into other blocks than it streamed, and none of it may be told twice."""
    if opened.kind in ("text", "reasoning") and opened.pieces:
        return {**block, opened.kind: "".join(opened.pieces)}
    return block


def _finish_as_they_stand(blocks: list[_OpenBlock]) -> list[MessageEvent]:
    events = []
    for opened in blocks:
        text = "".join(opened.pieces)
        block: Block = {"type": opened.kind, opened.kind: text}
        if opened.kind not in ("text", "reasoning"):
            block = {"type": "invalid_tool_call", "id": opened.id, "args": text, "error": "It broke off."}
        events.append(_block_event("finish", opened.index, block))
    return events


def _block_event(stage: str, index: int, block: Block) -> MessageEvent:
    return {"event": f"content-block-{stage}", "index": index, "content": dict(block)}


def _delta_event(index: int, delta: str, key: str, piece: str) -> MessageEvent:
    return {"event": "content-block-delta", "index": index, "delta": {"type": delta, key: piece}}
