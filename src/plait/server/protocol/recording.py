"""A version 3 stream as entries in a run's log.

Where an older stream mode has the same payload, the entry is that mode's, so either kind of client can
follow the run. The others are named `protocol/` and their method.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, Final, TypeAlias

from plait.server.encoding import safe_message
from plait.streams.projections.router import Router
from plait.streams.projections.transformer import TransformerFactory
from plait.streams.protocol import Namespace, ProtocolEvent
from plait.types import INTERRUPT, StreamMode

PROTOCOL: Final = "protocol"
"""The stream mode of a run that a command has started."""
MODES: Final[list[StreamMode]] = ["values", "updates", "messages", "tools", "custom", "checkpoints", "tasks"]
_LAST_OF_A_REPLY: Final = ("message-finish", "error")

Entry: TypeAlias = tuple[Namespace, str, Any]
AddEvent: TypeAlias = Callable[[Namespace, str, object], None]


class Recorder:
    """May be called from any thread."""

    def __init__(self, record: AddEvent) -> None:
        self._record, self._lock = record, threading.Lock()
        self._held: Entry | None = None
        self._replies: dict[tuple[Namespace, object], dict[object, list[Entry]]] = {}
        self._message_ids: dict[object, object] = {}  # by model call, while its reply is arriving

    def __call__(self, event: ProtocolEvent) -> None:
        entry = _entry(event)
        with self._lock:
            # Clients want a checkpoint before its state, and the engine tells of them the other way round.
            if event["method"] == "checkpoints" and entry:
                self._record(*entry)
                entry = None
            self._release_state()
            if event["method"] == "messages" and entry:
                self._name_message(entry[2]["data"])
                self._in_turn(entry)
            elif event["method"] == "values" and not event["params"].get("interrupts"):
                self._held = entry
            elif entry:
                self._record(*entry)

    def _name_message(self, payload: dict[str, Any]) -> None:
        """The Python client drops what does not name its message, whenever two replies are arriving at once."""
        if payload["event"] == "message-start":
            self._message_ids[payload["run_id"]] = payload.get("id")
        elif payload["event"] in _LAST_OF_A_REPLY:
            payload["message_id"] = self._message_ids.pop(payload["run_id"], None)
        else:
            payload["message_id"] = self._message_ids.get(payload["run_id"])

    def _in_turn(self, entry: Entry) -> None:
        """The JavaScript client tells replies apart by namespace and node, so those that share both take turns."""
        namespace, _, params = entry
        replies = self._replies.setdefault((namespace, params["node"]), {})
        replies.setdefault(params["data"]["run_id"], []).append(entry)
        for reply, waiting in list(replies.items()):
            is_over = bool(waiting) and waiting[-1][2]["data"]["event"] in _LAST_OF_A_REPLY
            for each in waiting:
                self._record(*each)
            waiting.clear()
            if not is_over:
                return
            del replies[reply]

    def _release_state(self) -> None:
        if self._held:
            self._record(*self._held)
            self._held = None

    def flush(self) -> None:
        with self._lock:
            self._release_state()


def _entry(event: ProtocolEvent) -> Entry | None:
    method, namespace, data = event["method"], tuple(event["params"]["namespace"]), event["params"]["data"]
    if method == "values":
        state = data if isinstance(data, dict) or not hasattr(data, "__dict__") else dict(vars(data))
        if (interrupts := event["params"].get("interrupts")) and isinstance(state, dict):
            state = {**state, INTERRUPT: interrupts}
        return namespace, method, state
    if method in ("updates", "tools", "custom", "tasks"):
        return namespace, method, data
    if method == "messages":
        payload, metadata = data
        node = metadata.get("langgraph_node")
        payload = {**payload, "run_id": metadata.get("run_id")}
        if payload["event"] == "message-start":
            place = {
                "langgraph_node": node,
                "langgraph_checkpoint_ns": metadata.get("langgraph_checkpoint_ns"),
            }
            payload["metadata"] = {**(payload.get("metadata") or {}), **place}
        return namespace, "protocol/messages", {"node": node, "data": _with_safe(payload, "message")}
    if method == "lifecycle":
        status = "interrupted" if data["event"] == "drained" else data["event"]
        return (
            tuple(data["namespace"]),
            "protocol/lifecycle",
            {"data": _with_safe(data, "error") | {"event": status}},
        )
    if method == "checkpoints":
        return namespace, "protocol/checkpoints", {"data": checkpoint_summary(data)}
    if method.startswith("custom:"):
        return (
            namespace,
            "protocol/custom",
            {"data": {"name": method.removeprefix("custom:"), "payload": data}},
        )
    return None


def _with_safe(data: dict[str, Any], key: str) -> dict[str, Any]:
    return {**data, key: safe_message(data[key])} if isinstance(data.get(key), str) else data


def checkpoint_summary(described: dict[str, Any]) -> dict[str, object]:
    """Of an event of the `checkpoints` mode."""
    own, parent, metadata = described["config"], described["parent_config"], described["metadata"]
    summary = {
        "id": own["configurable"]["checkpoint_id"],
        "step": metadata["step"],
        "source": metadata["source"],
    }
    return summary | ({"parent_id": parent["configurable"]["checkpoint_id"]} if parent else {})


class _Pushed:
    """A router's source, for a run that goes ahead by itself."""

    is_async = True

    def pull(self) -> bool:
        return False

    async def apull(self) -> bool:
        return False


@asynccontextmanager
async def recording(
    record: AddEvent, transformers: Sequence[TransformerFactory]
) -> AsyncIterator[Callable[[Any], None]]:
    """Gives the function to call with each event.

    The graph's own transformers may await, so with any of those an event is recorded a moment after its step.
    """
    recorder = Recorder(record)
    own = [factory for factory in transformers if not getattr(factory, "_native", False)]
    if not own:
        try:
            yield recorder
        finally:
            recorder.flush()
        return
    loop, waiting = asyncio.get_running_loop(), asyncio.Queue[ProtocolEvent | None]()
    router = Router(own, _Pushed(), lambda subgraph: None, on_event=recorder)

    async def transform() -> None:
        while event := await waiting.get():
            await router.route(event)

    def post(event: ProtocolEvent | None) -> None:
        loop.call_soon_threadsafe(waiting.put_nowait, event)

    transforming, error = asyncio.create_task(transform()), None
    try:
        yield post
    except BaseException as stop:
        error = stop
        raise
    finally:
        post(None)
        await transforming
        await router.close(error)
        recorder.flush()
