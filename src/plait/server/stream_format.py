"""The engine's stream parts as the protocol's named events."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote

from msgspec import Raw

from plait.engine.plan import Program
from plait.server.encoding import describe_error, describe_interrupt, to_json
from plait.server.privacy import StateAccess
from plait.types import INTERRUPT

_STATE_KEYS = ("input", "result", "values")


def engine_mode(mode: str) -> Any:
    return "messages" if mode == "messages-tuple" else mode


def mode_of(event_name: str) -> str:
    """The `stream_mode` that asks for an event."""
    name = event_name.partition("|")[0]
    return "messages-tuple" if name == "messages" else name.partition("/")[0]


class StreamFormat:
    def __init__(self, modes: Collection[str]) -> None:
        self._modes = modes
        self.has_plain_tokens = "messages-tuple" in modes and "messages" not in modes
        self._partial: dict[str, Any] = {}  # the messages that are arriving, by id
        self._latest_metadata: tuple[object, Raw] = None, Raw(b"null")

    def hide_fields_of(self, graph: Program) -> None:
        self._access = lru_cache(32)(partial(StateAccess, graph))

    def token(self, data: Any) -> bytes:
        """The payload of a `messages-tuple` event."""
        return to_json((data[0], self._encoded(data[1])))

    def events(self, namespace: tuple[str, ...], mode: str, data: Any) -> Iterator[tuple[str, Any]]:
        # A node's name may hold a line break, which would end the event's name.
        suffix = "".join([f"|{part if part.isprintable() else quote(part, ':')}" for part in namespace])
        if mode == "events":
            access = self._access(data.get("metadata", {}).get("langgraph_checkpoint_ns", ""))
            yield mode, {**data, "data": _visible_payload(access, data)}
            return
        if mode != "messages":
            yield mode + suffix, _visible(self._access("|".join(namespace)), mode, data)
            return
        if "messages-tuple" in self._modes:
            yield f"messages{suffix}", Raw(self.token(data))
        if "messages" in self._modes:
            yield from ((f"messages/{kind}{suffix}", item) for kind, item in self._accumulated(*data))

    def _encoded(self, metadata: object) -> Raw:
        """All the tokens of a reply carry one object, which is larger than they are."""
        latest, encoded = self._latest_metadata
        if metadata is not latest:
            encoded = Raw(to_json(metadata))
            self._latest_metadata = metadata, encoded
        return encoded

    def _accumulated(self, message: Any, metadata: Any) -> Iterator[tuple[str, Any]]:
        earlier = self._partial.pop(message.id, None)
        if earlier is None:
            yield "metadata", {message.id: {"metadata": metadata}}
        if not message.type.endswith("Chunk"):
            yield "complete", [message]
            return
        from langchain_core.messages import message_chunk_to_message

        whole = message if earlier is None else earlier + message
        if getattr(message, "chunk_position", None) != "last":
            self._partial[message.id] = whole
        yield "partial", [message_chunk_to_message(whole)]


def _visible_payload(access: StateAccess, event: Mapping[str, Any]) -> Any:
    """Any runnable that a node calls reports its input and its output, and may have been given the state."""
    if event["event"] == "on_custom_event":  # a node chose to send it
        return event["data"]
    return {key: access.visible_anywhere(item) for key, item in event["data"].items()}


def _visible(access: StateAccess, mode: str, data: Any) -> Any:
    if mode == "debug":
        return {**data, "payload": _visible(access, "tasks", data["payload"])}
    if mode in ("tasks", "checkpoints"):
        shown = {key: access.visible(item) if key in _STATE_KEYS else item for key, item in data.items()}
        if isinstance(error := data.get("error"), BaseException):
            shown["error"] = "{error}: {message}".format_map(describe_error(error))
        return shown
    if mode == "values":
        data = access.visible(data)
    elif mode == "updates":
        data = {node: item if node == INTERRUPT else access.visible(item) for node, item in data.items()}
    if mode in ("values", "updates") and isinstance(data, dict) and INTERRUPT in data:
        return {**data, INTERRUPT: [describe_interrupt(item) for item in data[INTERRUPT]]}
    return data
