"""Watching every run of this process, for its failures and its model calls."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from msgspec import Struct

from plait.agents.chains import Layer
from plait.dev.layers import Stage, Trail, current_trail, watched
from plait.dev.notebook import Notebook, Place
from plait.dev.requests import Request, as_sent
from plait.dev.tracebacks import traceback_of
from plait.engine import events
from plait.engine.context import RunContext, TaskContext
from plait.engine.outcomes import Failed
from plait.streams.task_config import merge_callbacks
from plait.streams.watching import EVERY_RUN


class Summary(Struct):
    """What a step shows of a model call before it is opened."""

    model: str | None  # None if a layer answered in the model's place
    caller: str | None  # the layer that made this call for its own ends, or that answered
    seconds: float = 0.0
    first_token_seconds: float | None = None
    usage: object = None
    error: str | None = None


class Detail(Struct):
    stages: list[Stage]
    sent: Request | None
    reply: str | None = None  # a digest


def record_every_run(notebook: Notebook) -> None:
    EVERY_RUN.append(lambda run: _Recorder(run, notebook))


def _place_of(task: TaskContext | None) -> Place | None:
    """The nearest task that has a step in a timeline. A subtask has none, nor does an unsaved graph's task."""
    while task:
        if task.caller is None and task.run.cursor:
            return Place(task.run.cursor.journal.thread, task.checkpoint_id, task.id)
        task = task.caller or task.run.enclosing
    return None


class _Recorder:
    def __init__(self, run: RunContext, notebook: Notebook) -> None:
        self._notebook = notebook
        given = run.callbacks
        handlers = given.handlers if isinstance(given, BaseCallbackManager) else given or []
        if _ModelCalls not in map(type, handlers):  # a subgraph has its parent's
            run.callbacks = merge_callbacks(given, [_ModelCalls(notebook)])

    async def on_run(self, run: RunContext, event: events.RunEvent) -> None:
        match event:
            case events.RunEnded(position, Exception() as error) if run.cursor and position.checkpoint:
                place = Place(run.cursor.journal.thread, position.checkpoint.id, "")
                self._notebook.add(place, "traceback", traceback_of(error))

    async def on_task(self, task: TaskContext, event: events.TaskEvent) -> None:
        match event:
            case events.TaskEnded(Failed(error)) if task.caller is None and task.run.cursor:
                place = Place(task.run.cursor.journal.thread, task.checkpoint_id, task.id)
                self._notebook.add(place, "traceback", traceback_of(error))

    def on_output(self, task: TaskContext, event: events.Output) -> None:
        pass

    def watch_layer(self, layer: Layer) -> Layer:
        return watched(layer, self._notebook, self._note_stand_in)

    def _note_stand_in(self, trail: Trail, result: object, seconds: float) -> None:
        if place := _place_of(trail.task):
            response = getattr(result, "model_response", result)
            messages = getattr(response, "result", [response])
            detail = Detail(list(trail.stages), None, self._notebook.keep(messages[0]) if messages else None)
            self._notebook.add(place, "model_call", Summary(None, trail.inside, seconds), detail)


@dataclass
class _OpenCall:
    place: Place
    summary: Summary
    detail: Detail
    started: float


class _ModelCalls(BaseCallbackHandler):
    """Hears of every chat model that a run calls, in an agent or from a node's own code."""

    run_inline = True
    ignore_chain = ignore_retriever = True

    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._calls: dict[UUID, _OpenCall] = {}

    def on_chat_model_start(
        self,
        serialized: Mapping[str, object],
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        **details: object,
    ) -> None:
        trail = current_trail()
        if place := _place_of(trail.task):
            metadata = cast("Mapping[str, object]", details.get("metadata") or {})
            parameters = cast("Mapping[str, object]", details.get("invocation_params") or {})
            model = str(metadata.get("ls_model_name") or serialized.get("name") or "model")
            stages = [] if trail.inside else list(trail.stages)
            detail = Detail(stages, as_sent(model, messages[0], parameters, self._notebook))
            self._calls[run_id] = _OpenCall(place, Summary(model, trail.inside), detail, time.monotonic())

    def on_llm_new_token(self, token: object, *, run_id: UUID, **_: object) -> None:
        if (call := self._calls.get(run_id)) and call.summary.first_token_seconds is None:
            call.summary.first_token_seconds = time.monotonic() - call.started

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: object) -> None:
        if call := self._calls.pop(run_id, None):
            replies = [each for batch in response.generations for each in batch]
            if replies and isinstance(replies[0], ChatGeneration):
                call.summary.usage = getattr(replies[0].message, "usage_metadata", None)
                call.detail.reply = self._notebook.keep(replies[0].message)
            self._close(call)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: object) -> None:
        if call := self._calls.pop(run_id, None):
            call.summary.error = f"{type(error).__name__}: {error}".removesuffix(": ")
            self._close(call)

    def _close(self, call: _OpenCall) -> None:
        call.summary.seconds = time.monotonic() - call.started
        self._notebook.add(call.place, "model_call", call.summary, call.detail)
