"""A stream: a run's events as the parts of the stream modes that its reader asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple, get_args

from plait.engine import events
from plait.engine.context import RunContext, TaskContext
from plait.engine.outcomes import Done, Failed, Outcome, Paused, Stopped, ToParent, Values, quickly
from plait.engine.position import Position
from plait.engine.settings import InvalidConfigError
from plait.errors import GraphInterrupt
from plait.reducers import as_messages
from plait.streams.known_messages import KnownMessages, messages_in
from plait.streams.privacy import visible, visible_result
from plait.streams.task_config import config_of_task, triggers_of
from plait.streams.tasks import task_result, visible_input, visible_update
from plait.types import INTERRUPT, START, Interrupt, StreamMode

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_MIDWAY_MODES = frozenset({"custom", "messages", "tools"})


class Part(NamedTuple):
    run: RunContext  # the run or the subgraph that it comes from
    mode: StreamMode
    data: object
    interrupts: tuple[Interrupt, ...] = ()


class Stream:
    """`deliver` may be called from any thread. A `typed` stream has states as instances of their class."""

    def __init__(
        self,
        modes: StreamMode | Iterable[StreamMode],
        deliver: Callable[[Part], None],
        *,
        subgraphs: bool = False,
        typed: bool = False,
    ) -> None:
        self.modes = frozenset([modes] if isinstance(modes, str) else modes)
        if unknown := self.modes.difference(get_args(StreamMode)):
            raise InvalidConfigError(
                f"Unknown stream_mode {min(unknown)!r}. Choose from {', '.join(get_args(StreamMode))}."
            )
        self.deliver, self.subgraphs, self.typed = deliver, subgraphs, typed
        self.hears_midway = subgraphs or not self.modes.isdisjoint(_MIDWAY_MODES)
        self._wants_tasks = not self.modes.isdisjoint(("tasks", "debug"))
        self._known = KnownMessages()

    def _send(self, run: RunContext, mode: StreamMode, data: object) -> None:
        if mode in self.modes:
            self.deliver(Part(run, mode, data))

    def _send_detail(self, run: RunContext, mode: StreamMode, kind: str, step: int, payload: object) -> None:
        self._send(run, mode, payload)
        if "debug" in self.modes:
            now = datetime.now(UTC).isoformat()
            self._send(run, "debug", {"step": step, "timestamp": now, "type": kind, "payload": payload})

    async def on_run(self, run: RunContext, event: events.RunEvent) -> None:
        match event:
            case events.StepCommitted(position):
                written = (name for update in position.updates for name, _ in update.writes)
                if "values" in self.modes and not run.hidden.issuperset(written):
                    self._values(run, position.values)
                self._checkpoint(run, position)
            case events.InputTaken(position):
                self._checkpoint(run, position)
            case events.StepStarted(position) if "messages" in self.modes:
                self._known.note_state(position.values)
            case events.RunResumed(start) if not start.rejoined:
                self._values(run, start.position.values)
            case events.StepPaused(position):
                self._values(run, position.values)
            case events.RunEnded(position, ending, questions):
                self._known.let_go_of_state()
                if isinstance(ending, GraphInterrupt):
                    self._paused(run, position, ending.interrupts, questions)

    async def on_task(self, task: TaskContext, event: events.TaskEvent) -> None:
        if task.node.name == START:
            return
        match event:
            case events.TaskStarted(value, again):
                if task.send or task.caller:
                    self._skip_messages(value)
                if self._wants_tasks and not again:
                    payload = {
                        "id": task.id,
                        "name": task.node.name,
                        "input": visible_input(task, value),
                        "triggers": triggers_of(task),
                    }
                    self._send_detail(task.run, "tasks", "task", task.step, payload)
            case events.TaskKept(done):
                self._new_messages(task, done)
                self._update(task, done, cached=task.from_cache)
                self._task_result(task, done)
            case events.TaskReplayed(done):
                self._skip_messages(dict(done.writes))
                self._update(task, done, cached=True)
            case events.TaskEnded(Failed() | Paused() | ToParent() | Stopped(Exception()) as outcome):
                if task.caller is None and not task.run.closed:
                    self._task_result(task, outcome)

    def on_output(self, task: TaskContext, event: events.Output) -> None:
        run = task.run
        if type(event) is events.Token:  # there are thousands, so they take the shortest way
            if "messages" in self.modes:
                self._known.ids.add(event.message.id)
                self.deliver(quickly(Part, (run, "messages", event[:2], ())))
            return
        match event:
            case events.Reply(message, metadata):
                self._message_once(run, message, metadata)
            case events.Custom(data):
                self._send(run, "custom", data)
            case events.ToolStarted(call_id, name, arguments):
                self._tool(run, "tool-started", call_id, tool_name=name, input=arguments)
            case events.ToolOutput(call_id, delta):
                self._tool(run, "tool-output-delta", call_id, delta=delta)
            case events.ToolFinished(call_id, output):
                self._tool(run, "tool-finished", call_id, output=visible_result(output, run.hidden))
            case events.ToolFailed(call_id, error):
                text = str(error) if isinstance(error, Exception) else type(error).__name__
                self._tool(run, "tool-error", call_id, message=text)

    def _tool(self, run: RunContext, event: str, call_id: str | None, **details: object) -> None:
        self._send(run, "tools", {"event": event, "tool_call_id": call_id, **details})

    def _state(self, run: RunContext, values: Values) -> object:
        layout, make = run.layout, run.plan.make_state
        if self.typed and make and (instance := typed(make, visible(layout.state(values), run.hidden))):
            return instance
        return visible(layout.state(layout.as_seen(values)), run.hidden)

    def _values(self, run: RunContext, values: Values, interrupts: tuple[Interrupt, ...] = ()) -> None:
        if "values" in self.modes and (state := self._state(run, values)) is not None:
            self.deliver(Part(run, "values", state, interrupts))

    def _checkpoint(self, run: RunContext, position: Position) -> None:
        if run.cursor and not self.modes.isdisjoint(("checkpoints", "debug")):
            from plait.streams.snapshots import describe_checkpoint

            run.cursor.journal.due = not run.cursor.at_exit  # the reader may look it up straight away
            payload = describe_checkpoint(run, run.cursor, position, self._state(run, position.values))
            self._send_detail(run, "checkpoints", "checkpoint", position.step, payload)

    def _paused(
        self,
        run: RunContext,
        position: Position,
        interrupts: tuple[Interrupt, ...],
        by_task: Sequence[tuple[Interrupt, ...]],
    ) -> None:
        if interrupts:
            for asked in by_task or [interrupts]:
                self._send(run, "updates", {INTERRUPT: asked})
            self._values(run, position.values, interrupts)
        elif run.parent is None:  # a breakpoint
            self._send(run, "updates", {INTERRUPT: ()})

    def _update(self, task: TaskContext, done: Done, *, cached: bool) -> None:
        if "updates" in self.modes:
            update = {done.node: visible_update(task, done)}
            if cached:
                update["__metadata__"] = {"cached": True}
            self._send(task.run, "updates", update)

    def _task_result(self, task: TaskContext, outcome: Outcome) -> None:
        if not self._wants_tasks:
            return
        result: object = {}
        if isinstance(outcome, Done) and task.caller:
            result = visible_update(task, outcome)
        elif isinstance(outcome, Done):
            result = visible(task_result(outcome.raw), task.run.hidden)
        asked = outcome.interrupts if isinstance(outcome, Paused) else ()
        payload = {
            "id": task.id,
            "name": task.node.name,
            "error": outcome.error if isinstance(outcome, Failed) else None,
            "result": result,
            "interrupts": [
                {"value": i.value, "id": i.id, "response_schema": i.response_schema} for i in asked
            ],
        }
        self._send_detail(task.run, "tasks", "task_result", task.step, payload)

    def _skip_messages(self, state: object) -> None:
        if "messages" in self.modes:
            self._known.note(state)

    def _new_messages(self, task: TaskContext, done: Done) -> None:
        if "messages" not in self.modes:
            return
        written = [value for name, value in done.raw if name not in task.run.hidden]
        for message in messages_in(written, 3):
            whole = message if message.id else as_messages(message)[0]
            self._message_once(task.run, whole, config_of_task(task)["metadata"])

    def _message_once(self, run: RunContext, message: BaseMessage, metadata: Mapping[str, object]) -> None:
        if message.id not in self._known.ids:
            self._known.ids.add(message.id)
            self._send_message(run, message, metadata)

    def _send_message(self, run: RunContext, message: BaseMessage, metadata: Mapping[str, object]) -> None:
        self._send(run, "messages", (message, metadata))


def streams_of(run: RunContext) -> list[Stream]:
    return [observer for observer in run.observers if isinstance(observer, Stream)]


def is_streamed(run: RunContext, mode: StreamMode) -> bool:
    return any(mode in stream.modes for stream in streams_of(run))


def typed(make: Callable[[Values], object], state: object) -> object | None:
    """`state` as an instance of its class. None if it is not one yet: required fields may come later."""
    try:
        return make(state) if isinstance(state, dict) else None
    except (TypeError, ValueError):
        return None
