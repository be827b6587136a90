"""A run's log as the events of the newer protocol, and which of them a listener has asked for."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Annotated, Any, Final, NamedTuple

import msgspec

from plait.runs.rows import Event, RunRow
from plait.server.bodies import Body
from plait.server.encoding import to_json
from plait.server.protocol.recording import checkpoint_summary
from plait.server.replies import ThreadState
from plait.server.tables import from_text
from plait.types import INTERRUPT

# An event's `seq` is its run's place in the thread, times RUN, plus its own place in the run. So it is
# the same on every replica, and nothing has to count across runs.
RUN: Final = 1 << 32
ENDING: Final = RUN - (1 << 20)  # from here on, what is told when the run is over

Channel = Annotated[
    str,
    msgspec.Meta(pattern="^(values|updates|messages|tools|lifecycle|input|checkpoints|tasks|custom(:.+)?)$"),
]


class WireEvent(NamedTuple):
    place: int  # within its run
    method: str
    namespace: Sequence[str]
    params: dict[str, Any]


class Subscription(Body):
    channels: Annotated[list[Channel], msgspec.Meta(min_length=1, max_length=1000)]
    namespaces: Annotated[list[list[str]], msgspec.Meta(max_length=1000)] = []  # noqa: RUF012
    depth: Annotated[int, msgspec.Meta(ge=0)] | None = None
    since: Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None = None

    def may_want(self, method: str, namespace: Sequence[str]) -> bool:
        channel = method.partition(".")[0]
        if not any(each.partition(":")[0] == channel for each in self.channels):
            return False
        return any(self._is_below(prefix, namespace) for prefix in self.namespaces or [[]])

    def wants(self, event: WireEvent) -> bool:
        if event.method == "custom" and "custom" not in self.channels:
            name = event.params["data"].get("name")
            return f"custom:{name}" in self.channels and self.may_want(event.method, event.namespace)
        return self.may_want(event.method, event.namespace)

    def _is_below(self, prefix: Sequence[str], namespace: Sequence[str]) -> bool:
        """A part of the prefix without an id stands for every task of that node."""
        below = len(namespace) - len(prefix)
        if below < 0 or (self.depth is not None and below > self.depth):
            return False
        return all(
            wanted in (part, part.partition(":")[0]) for wanted, part in zip(prefix, namespace, strict=False)
        )


def from_log(event: Event, subscription: Subscription) -> WireEvent | None:
    """None if the listener has no use for it, which is decided before it is decoded wherever possible."""
    name, *namespace = event.name.split("|")
    method = name.removeprefix("protocol/")
    if name.startswith("messages") or not subscription.may_want(method, namespace):
        return None  # the older modes tell a message in another way, and `values` has it too
    data = msgspec.json.decode(event.data)
    if name.startswith("protocol/"):
        return WireEvent(event.id, method, namespace, data)
    if method == "values" and isinstance(data, dict):
        data.pop(INTERRUPT, None)
    elif method == "updates":
        node = next(iter(data), INTERRUPT)
        if node == INTERRUPT:
            return None
        data = {"node": node, "values": data[node] or {}}
    elif method == "checkpoints":
        data = checkpoint_summary(data)
    elif method == "custom" and not (isinstance(data, dict) and data.keys() == {"name", "payload"}):
        data = {"payload": data}
    return WireEvent(event.id, method, namespace, {"data": data})


def beginning(run: RunRow) -> WireEvent:
    return WireEvent(0, "lifecycle", (), {"data": {"event": "running", "graph_name": run.graph_id}})


def ending(run: RunRow, state: ThreadState | None, *, with_values: bool) -> Iterator[WireEvent]:
    """`state` is where the run has left the thread, if it has left it anywhere."""
    status = {"event": "completed", "graph_name": run.graph_id}
    if state and with_values:
        yield WireEvent(ENDING, "values", (), {"data": state.values})
    for number, asked in enumerate(state.interrupts if state else (), 1):
        request = {"interrupt_id": asked["id"], "payload": asked["value"]}
        yield WireEvent(ENDING + number, "input.requested", (), {"data": request})
    if run.error:
        status |= {"event": "failed", "error": from_text(run.error)["message"]}
    elif run.status != "success" or (state and state.next):
        status["event"] = "interrupted"
    yield WireEvent(RUN - 2, "lifecycle", (), {"data": status})


def frame(run: RunRow, event: WireEvent) -> bytes:
    seq = run.place * RUN + event.place
    moment = datetime.fromisoformat(run.updated_at).timestamp() if run.finished else time.time()
    body = {
        "type": "event",
        # The JavaScript client finds out from an id of this form which run an event is about.
        "event_id": f"synth:{run.run_id}:{event.place}",
        "seq": seq,
        "method": event.method,
        "params": {"namespace": event.namespace, "timestamp": int(moment * 1000) + 1, **event.params},
    }
    return b"event: %b\ndata: %b\nid: %d\n\n" % (event.method.encode(), to_json(body), seq)
