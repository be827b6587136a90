"""Version 3 of the stream: a run's events as protocol events.

Most are the parts of a stream mode in another envelope. Two kinds are new. `messages` tells a reply
block by block (`replies.py`), and `lifecycle` tells when each subgraph starts and how it ends.
A namespace here starts from the run that is being streamed, and no two running subgraphs share one.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NotRequired, TypeAlias, TypedDict

from plait.engine import events
from plait.engine.context import RunContext, TaskContext
from plait.engine.outcomes import Done, Failed
from plait.errors import GraphDrained, GraphInterrupt, ParentCommand
from plait.streams.modes import Part, Stream
from plait.streams.replies import MessageEvent, ReplyInProgress
from plait.types import Interrupt, StreamMode

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

Namespace: TypeAlias = tuple[str, ...]
SubgraphStatus: TypeAlias = Literal["started", "completed", "failed", "interrupted", "drained"]
"""How far one call of a subgraph has got."""


class EventParams(TypedDict):
    namespace: list[str]
    timestamp: int  # in milliseconds
    data: Any  # its shape follows from the event's method
    interrupts: NotRequired[tuple[Interrupt, ...]]


class ProtocolEvent(TypedDict):
    """One event of a version 3 stream. `method` is a stream mode, "lifecycle", or "custom:" and a channel's name."""

    type: Literal["event"]
    method: str
    params: EventParams
    seq: NotRequired[int]


class LifecyclePayload(TypedDict):
    """A subgraph has started or ended. `cause` names the tool call that started it, if one did."""

    event: SubgraphStatus
    namespace: list[str]
    graph_name: NotRequired[str]
    agent_name: NotRequired[str]
    trigger_call_id: NotRequired[str]
    cause: NotRequired[dict[str, str]]
    error: NotRequired[str]


def protocol_event(method: str, namespace: Namespace, data: object) -> ProtocolEvent:
    params: EventParams = {"namespace": list(namespace), "timestamp": time.time_ns() // 10**6, "data": data}
    return {"type": "event", "method": method, "params": params}


class _OpenReply(NamedTuple):
    task: TaskContext  # the node's own, since observers are not told when each of its subtasks ends
    metadata: Mapping[str, object]
    reply: ReplyInProgress | None  # None if the model makes the events itself


class ProtocolStream(Stream):
    def __init__(
        self,
        modes: StreamMode | Iterable[StreamMode],
        emit: Callable[[ProtocolEvent], None],
        root: RunContext,
    ) -> None:
        super().__init__(modes, self._deliver, subgraphs=True, typed=True)
        self._emit, self._root = emit, root
        self._namespaces: dict[RunContext, Namespace] = {root: ()}
        self._holders: dict[Namespace, RunContext] = {}
        self._replies: dict[Hashable, _OpenReply] = {}
        self._tool_calls: dict[TaskContext, str] = {}

    def _deliver(self, part: Part) -> None:
        if (namespace := self._namespaces.get(part.run)) is not None:
            event = protocol_event(part.mode, namespace, part.data)
            if part.mode == "values":
                event["params"]["interrupts"] = part.interrupts
            self._emit(event)

    async def on_run(self, run: RunContext, event: events.RunEvent) -> None:
        if isinstance(event, events.RunStarted) and run.enclosing and run is not self._root:
            self._subgraph_started(run, run.enclosing)
        await super().on_run(run, event)
        if isinstance(event, events.RunEnded) and run is not self._root and run in self._namespaces:
            self._subgraph_ended(self._namespaces.pop(run), event.ending)

    def _subgraph_started(self, run: RunContext, caller: TaskContext) -> None:
        above = self._namespaces.get(caller.run)
        if above is None:
            return  # it has outlived the graph that called it
        own = run.namespace[len(caller.run.namespace) :] if run.parent else caller.namespace[-1:]
        namespace, number = (*above, *own), 0
        while self._holders.setdefault(namespace, run) is not run:  # as with a subgraph that keeps its state
            number += 1
            namespace = (*above, own[0], str(number))
        self._namespaces[run] = namespace

        started = LifecyclePayload(
            event="started", namespace=list(namespace), graph_name=caller.node.name, trigger_call_id=caller.id
        )
        if isinstance(agent := run.settings.metadata.get("lc_agent_name"), str):
            started["graph_name"] = started["agent_name"] = agent
        if call_id := self._tool_calls.get(caller):
            started["cause"] = {"type": "toolCall", "tool_call_id": call_id}
        self._emit(protocol_event("lifecycle", (), started))

    def _subgraph_ended(self, namespace: Namespace, ending: BaseException | None) -> None:
        ended = LifecyclePayload(event=status_after(ending), namespace=list(namespace))
        if ended["event"] == "failed":
            ended["error"] = str(ending) or type(ending).__name__
        self._emit(protocol_event("lifecycle", (), ended))
        del self._holders[namespace]

    async def on_task(self, task: TaskContext, event: events.TaskEvent) -> None:
        if self._replies and isinstance(event, events.TaskEnded):
            self._end_open_replies(task, event)
        await super().on_task(task, event)

    def _end_open_replies(self, task: TaskContext, ended: events.TaskEnded) -> None:
        """A reply that broke off is an error for its reader only if the task did not get over it, as by a retry."""
        for key, opened in self._replies.copy().items():
            if opened.task is not task:
                continue
            del self._replies[key]
            if isinstance(ended.outcome, Failed):
                told: list[MessageEvent] = [{"event": "error", "message": str(ended.outcome.error)}]
            else:
                was_pushed = isinstance(key, str) and isinstance(ended.outcome, Done)
                told = (opened.reply or ReplyInProgress()).break_off(None if was_pushed else "error")
            self._tell(task.run, told, opened.metadata)

    def on_output(self, task: TaskContext, event: events.Output) -> None:
        if type(event) is events.Token:
            if "messages" in self.modes:
                self._token(task, *event)
            return
        match event:
            case events.ReplyEvent(told, metadata, call) if "messages" in self.modes:
                opened = self._replies.get(call) or self._open(task, call, metadata, None)
                if (
                    opened.reply is None
                ):  # a model may report its tokens as well, and whichever came first counts
                    self._tell(task.run, [dict(told)], opened.metadata)
            case events.Reply(message, _, call) if call in self._replies:
                self._known.ids.add(message.id)
                opened = self._replies.pop(call)
                self._tell(task.run, opened.reply.finish(message) if opened.reply else [], opened.metadata)
            case _:
                self._follow_tool_calls(task, event)
                super().on_output(task, event)

    def _follow_tool_calls(self, task: TaskContext, event: events.Output) -> None:
        match event:
            case events.ToolStarted(call_id):
                self._tool_calls.setdefault(task, call_id)
            case events.ToolFinished(call_id) | events.ToolFailed(call_id):
                if self._tool_calls.get(task) == call_id:
                    del self._tool_calls[task]

    def _token(
        self, task: TaskContext, message: BaseMessage, metadata: Mapping[str, object], call: Hashable
    ) -> None:
        if not message.type.endswith("Chunk"):
            self._message_once(task.run, message, metadata)
        elif _is_reply(message):
            self._known.ids.add(message.id)
            key = call or str(message.id)
            opened = self._replies.get(key) or self._open(task, key, metadata, ReplyInProgress())
            self._tell(task.run, opened.reply.add(message) if opened.reply else [], opened.metadata)

    def _open(
        self, task: TaskContext, key: Hashable, metadata: Mapping[str, object], reply: ReplyInProgress | None
    ) -> _OpenReply:
        while task.caller:
            task = task.caller
        opened = self._replies[key] = _OpenReply(task, {**metadata, "run_id": str(key)}, reply)
        return opened

    def _send_message(self, run: RunContext, message: BaseMessage, metadata: Mapping[str, object]) -> None:
        if _is_reply(message) and "messages" in self.modes:
            self._tell(run, ReplyInProgress().finish(message), {**metadata, "run_id": str(message.id)})

    def _tell(self, run: RunContext, told: Iterable[MessageEvent], metadata: Mapping[str, object]) -> None:
        if (namespace := self._namespaces.get(run)) is not None:
            for each in told:
                self._emit(protocol_event("messages", namespace, (each, metadata)))


def status_after(ending: BaseException | None) -> SubgraphStatus:
    if ending is None or isinstance(ending, ParentCommand):
        return "completed"
    if isinstance(ending, GraphInterrupt):
        return "interrupted"
    return "drained" if isinstance(ending, GraphDrained) else "failed"


def _is_reply(message: BaseMessage) -> bool:
    return message.type in ("ai", "AIMessageChunk") or getattr(message, "role", None) in ("ai", "assistant")
