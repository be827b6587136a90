"""One run on the server: what to ask for, and what its events mean to the caller.

A remote graph that is given a node's config is a subgraph. Its pause is its caller's too, and the caller's
answers go back to it, since the node notes which questions the server's thread is waiting on.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, cast

from plait.compat.remote.wire import Json, as_interrupts, checkpoint_json, command_json, config_json
from plait.engine.context import TaskContext
from plait.errors import GraphInterrupt, ParentCommand, PlaitError
from plait.streams.modes import Part, Stream
from plait.streams.task_config import TASK_KEY
from plait.types import INTERRUPT, Command, Interrupt

if TYPE_CHECKING:
    from langgraph_sdk.schema import StreamPart


class RemoteException(PlaitError):
    """The run failed on the server. The argument is what the server said."""


class RemoteRun:
    """Send its `request`, pass each of the server's events to `parts`, and then call `finish`."""

    def __init__(
        self, config: Json, stream_mode: str | Sequence[str] | None, subgraphs: bool, version: str
    ) -> None:
        self.config, self.subgraphs, self.typed = config, subgraphs, version == "v2"
        stream_mode = stream_mode or "updates"
        self.has_one_mode = isinstance(stream_mode, str)
        modes = [stream_mode] if isinstance(stream_mode, str) else stream_mode
        self.modes = {mode.removesuffix("-tuple") for mode in modes}

        configurable = config["configurable"]
        self.task: TaskContext | None = configurable.get(TASK_KEY)
        self.namespace = tuple(filter(None, (configurable.get("checkpoint_ns") or "").split("|")))
        self.outer_streams: list[Stream] = []
        if self.task:
            self.namespace = self.task.next_subgraph_namespace(keeps_state=False)
            observers = self.task.run.observers
            self.outer_streams = [each for each in observers if isinstance(each, Stream) and each.subgraphs]
        self.note_key = "remote " + "|".join(self.namespace)
        self.questions: list[Interrupt] | None = None  # None unless it has paused

    def request(self, value: object) -> dict[str, Any]:
        """The arguments for the client's `runs.stream`."""
        value = self._input(value)
        # Only the updates tell of every kind of pause.
        modes = self.modes.union(["updates"], *(stream.modes for stream in self.outer_streams))
        return {
            "thread_id": self.config["configurable"].get("thread_id"),
            "input": None if isinstance(value, Command) else value,
            "command": command_json(value) if isinstance(value, Command) else None,
            "config": config_json(self.config),
            "checkpoint": None if self.namespace else checkpoint_json(self.config),
            "stream_mode": sorted("messages-tuple" if mode == "messages" else mode for mode in modes),
            "stream_subgraphs": self.subgraphs or bool(self.outer_streams),
            "if_not_exists": "create",
        }

    def _input(self, value: object) -> object:
        """A node that runs again after a pause must resume the server's run, and not start another."""
        pending = cast("list[str] | None", self.task.noted(self.note_key)) if self.task else None
        if self.task is None or pending is None:
            return value
        given = self.task.run.answers.by_id if self.task.run.answers else {}
        answers = {question: given[question] for question in pending if question in given}
        return Command(resume=answers) if answers else None

    def parts(self, event: StreamPart) -> Iterator[object]:
        """What the caller gets for one event."""
        mode, *inner = event.event.split("|")
        data, namespace = event.data, (*self.namespace, *inner)
        if mode == "error":
            raise RemoteException(data)
        if mode == "command" and data.get("graph") == Command.PARENT:
            raise ParentCommand(Command(**data))
        if mode == "updates" and not inner and INTERRUPT in data:
            self.questions = [*(self.questions or ()), *as_interrupts(data[INTERRUPT])]
        shown: object = tuple(data) if mode == "messages" else data
        self._pass_outwards(namespace, mode, shown)
        if mode not in self.modes or (inner and not self.subgraphs and mode != "messages"):
            return
        if self.typed:
            yield _version_2(namespace, mode, shown)
        elif self.subgraphs:
            yield (namespace, shown) if self.has_one_mode else (namespace, mode, shown)
        else:
            yield shown if self.has_one_mode else event._replace(data=cast(dict[str, Any], shown))

    def _pass_outwards(self, namespace: tuple[str, ...], mode: str, data: object) -> None:
        for stream in self.outer_streams:
            if self.task and mode in stream.modes:
                source = copy(self.task.run)
                source.namespace = namespace
                stream.deliver(Part(source, mode, data))

    def finish(self) -> None:
        """Pause the caller too, if this is a subgraph that has paused."""
        if self.questions is None or not self.namespace:
            return
        if self.task:
            self.task.note(self.note_key, [question.id for question in self.questions])
        raise GraphInterrupt(self.questions)


def _version_2(namespace: tuple[str, ...], mode: str, data: object) -> dict[str, object]:
    part: dict[str, object] = {"type": mode, "ns": namespace, "data": data}
    if mode == "values" and isinstance(data, dict):
        part["data"] = {name: value for name, value in data.items() if name != INTERRUPT}
        part["interrupts"] = as_interrupts(data.get(INTERRUPT))
    return part
