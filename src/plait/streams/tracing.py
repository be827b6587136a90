"""A run's events as langchain-core callback runs: one for the run, and one under it for each task."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from inspect import isawaitable
from uuid import UUID, uuid4

from langchain_core.callbacks import CallbackManager

from plait.engine import events
from plait.engine.context import RunContext, TaskContext
from plait.engine.outcomes import Done, Failed, Outcome, Paused, Stopped, ToParent
from plait.engine.position import Position
from plait.engine.screening import screened
from plait.errors import GraphInterrupt, ParentCommand
from plait.streams.privacy import visible, visible_argument, visible_result
from plait.streams.spans import Manager, Span, configure, is_event_stream
from plait.streams.task_config import config_of_task, merge_callbacks, place_of
from plait.streams.tasks import visible_input, visible_update
from plait.types import Command, Interrupt

_PLAITS_OWN_HANDLERS = ("plait.streams.", "plait.middleware.", "plait.dev.")


@dataclass(frozen=True, slots=True)
class GraphResumeEvent:
    """A run goes on from the checkpoint `checkpoint_id`. `run_id` is that of its callback run."""

    run_id: UUID | None
    status: str
    checkpoint_id: str
    checkpoint_ns: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class GraphInterruptEvent(GraphResumeEvent):
    """A run has paused at the checkpoint `checkpoint_id`, and waits for answers to `interrupts`."""

    interrupts: tuple[Interrupt, ...]


@cache
def _nobody() -> CallbackManager:
    """No handlers, but a parent run: without one, `dispatch_custom_event` raises."""
    return CallbackManager([], parent_run_id=uuid4())


def tracer_for(run: RunContext) -> Tracer | None:
    """None if no handler would hear it."""
    given = None if run.callbacks is _nobody() else run.callbacks
    manager = configure(run.is_async, given, run.settings.tags, run.settings.metadata)
    if not all(type(handler).__module__.startswith(_PLAITS_OWN_HANDLERS) for handler in manager.handlers):
        return Tracer(manager)
    if not run.callbacks:
        run.callbacks = _nobody()
    elif isinstance(run.callbacks, list):
        run.callbacks = merge_callbacks(_nobody(), run.callbacks)
    return None


def traces_middleware(run: RunContext) -> bool:
    """Whether a handler has asked to see each wrapper as a run of its own."""
    tracers = [observer for observer in run.observers if isinstance(observer, Tracer)]
    return any(hasattr(handler, "traces_middleware") for tracer in tracers for handler in tracer.handlers)


def as_output(commands: Sequence[Command[str]], run: RunContext) -> object:
    """A handoff is a result like any other."""
    return visible_result(commands[0] if len(commands) == 1 else list(commands), run.hidden)


class Tracer:
    _span: Span  # of the run

    def __init__(self, manager: Manager) -> None:
        self._manager, self.handlers = manager, manager.handlers
        self._event_streams = [handler for handler in self.handlers if is_event_stream(handler)]
        for handler in self._event_streams:
            handler.run_inline = True  # it only queues what it hears, so a task for each token would be waste
        self._task_spans: dict[TaskContext, Span] = {}

    async def on_run(self, run: RunContext, event: events.RunEvent) -> None:
        match event:
            case events.RunStarted(value):
                name = run.settings.run_name or run.program.name
                was_sent = run.parent is not None and run.parent.send is not None
                inputs = (visible_argument if was_sent else visible_result)(_screened(run, value), run.hidden)
                serialized: dict[str, object] = {"name": name, "plait": run.program.kind}
                self._span = Span.of(self._manager, run.settings.run_id)
                await self._span.start(name, inputs, None, serialized)
                run.callbacks = self._span.callbacks
            case events.RunResumed(start) if not start.rejoined:
                checkpoint = _checkpoint_id(start.position)
                resumed = GraphResumeEvent(self._span.run_id, "pending", checkpoint, run.namespace)
                await self._tell_graph_handlers(run, "on_resume", resumed)
            case events.RunEnded(position, ending):
                await self._end_run(run, position, ending)

    async def _end_run(self, run: RunContext, position: Position, ending: BaseException | None) -> None:
        if isinstance(ending, GraphInterrupt):
            checkpoint = _checkpoint_id(position)
            paused = GraphInterruptEvent(
                self._span.run_id, "pending", checkpoint, run.namespace, ending.interrupts
            )
            await self._tell_graph_handlers(run, "on_interrupt", paused)
        if ending is None or (isinstance(ending, GraphInterrupt) and run.parent is None):
            await self._span.end(visible(run.layout.output(run.layout.as_seen(position.values)), run.hidden))
        elif isinstance(ending, ParentCommand) and run.parent:
            await self._span.end(as_output(ending.args, run))
        else:
            await self._span.fail(ending)

    async def on_task(self, task: TaskContext, event: events.TaskEvent) -> None:
        if type(event) is events.TaskStarted:
            node, inputs = task.node, visible_input(task, event.input)
            policy = node.trace_policy() if node.trace_policy else None
            tag = f"graph:step:{task.step}"
            if task.caller:  # its caller may have switched on handlers, or opened runs, of its own
                span = Span.under(config_of_task(task), tag)
            else:
                span = self._span.child(tag, place_of(task))
            await span.start(node.name, inputs, policy)
            self._task_spans[task] = task.span = span
            task.callbacks = task.config = None
        elif type(event) is events.TaskEnded and task in self._task_spans:
            await self._end_task(task, self._task_spans.pop(task), event.outcome)

    async def _end_task(self, task: TaskContext, span: Span, outcome: Outcome) -> None:
        match outcome:
            case Done():
                update = visible_update(task, outcome)
                for handler in self._event_streams:
                    if update is not None and hasattr(handler, "tap_output_iter"):
                        list(handler.tap_output_iter(span.run_id, iter([update])))  # makes on_chain_stream
                await span.end(update)
            case ToParent(commands):
                await span.end(as_output(commands, task.run))
            case Paused(interrupts):
                await span.fail(GraphInterrupt(interrupts))
            case Failed(error) | Stopped(error):
                await span.fail(error)

    def on_output(self, task: TaskContext, event: events.Output) -> None:
        """Handlers hear of these from the models and tools themselves."""

    async def _tell_graph_handlers(self, run: RunContext, method: str, event: GraphResumeEvent) -> None:
        for handler in self.handlers:
            if getattr(handler, "handles_graph_events", False):
                try:
                    if isawaitable(result := getattr(handler, method)(event)):
                        await run.driver.wait(result)
                except Exception:
                    if handler.raise_error:
                        raise
                    logging.getLogger("plait").exception("Error in %s.%s", type(handler).__name__, method)


def _screened(run: RunContext, value: object) -> object:
    try:
        return screened(run.layout, value)
    except Exception:  # the run is about to refuse this input, and the tracer hears of that
        return {}


def _checkpoint_id(position: Position) -> str:
    return position.checkpoint.id if position.checkpoint else ""
