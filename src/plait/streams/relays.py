"""Callback handlers that turn what models and tools report into a task's events. Loaded only when wanted."""

from __future__ import annotations

from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.outputs import ChatGeneration, LLMResult

from plait.engine.context import CURRENT, TaskContext
from plait.engine.events import Reply, ReplyEvent, Token, ToolFailed, ToolFinished, ToolStarted
from plait.engine.settings import Callbacks
from plait.errors import GraphBubbleUp, ParentCommand
from plait.streams.modes import is_streamed
from plait.streams.task_config import WATCHED_TASKS, config_of_task, merge_callbacks
from plait.types import TAG_NOSTREAM, StreamMode

T = TypeVar("T")


def _task_streaming(mode: StreamMode, details: Mapping[str, Any]) -> TaskContext | None:
    namespace = (details.get("metadata") or {}).get("langgraph_checkpoint_ns", "")
    task = CURRENT.get() or WATCHED_TASKS.get(namespace)
    if task and is_streamed(task.run, mode) and TAG_NOSTREAM not in (details.get("tags") or ()):
        return task
    return None


def token_audience(details: Mapping[str, Any]) -> tuple[TaskContext, dict[str, object]] | None:
    """For a model call with these `tags` and `metadata`: the task that streams it, and what each token carries."""
    task = _task_streaming("messages", details)
    if task is None:
        return None
    metadata = {**config_of_task(task)["metadata"], **(details.get("metadata") or {})}
    if tags := [tag for tag in details.get("tags") or () if not tag.startswith("seq:step")]:
        metadata["tags"] = tags
    return task, metadata


class TokenRelay(BaseCallbackHandler):
    run_inline = True
    ignore_chain = ignore_retriever = True

    def __init__(self) -> None:
        self._calls: dict[UUID, tuple[TaskContext, dict[str, object]]] = {}

    # Having these two is how a handler asks a chat model to stream.

    def tap_output_iter(self, run_id: UUID, output: Iterator[T]) -> Iterator[T]:
        return output

    def tap_output_aiter(self, run_id: UUID, output: AsyncIterator[T]) -> AsyncIterator[T]:
        return output

    def on_chat_model_start(self, *_: object, run_id: UUID, **details: Any) -> None:
        if audience := token_audience(details):
            self._calls[run_id] = audience

    def on_llm_new_token(self, token: object, *, run_id: UUID, chunk: object = None, **_: object) -> None:
        if run_id in self._calls and isinstance(chunk, ChatGeneration):
            task, metadata = self._calls[run_id]
            task.emit(Token(chunk.message, metadata, run_id))

    def on_stream_event(self, event: Mapping[str, object], *, run_id: UUID, **_: object) -> None:
        if run_id in self._calls:
            task, metadata = self._calls[run_id]
            task.emit(ReplyEvent(event, metadata, run_id))

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: object) -> None:
        if (call := self._calls.pop(run_id, None)) and response.generations and response.generations[0]:
            (task, metadata), reply = call, response.generations[0][0]
            if isinstance(reply, ChatGeneration):
                task.emit(Reply(reply.message, metadata, run_id))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: object) -> None:
        self._calls.pop(run_id, None)


class ToolRelay(BaseCallbackHandler):
    run_inline = True
    ignore_chain = ignore_retriever = ignore_llm = ignore_chat_model = True

    def __init__(self) -> None:
        self._calls: dict[UUID, tuple[TaskContext, str]] = {}

    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **details: Any
    ) -> None:
        if task := _task_streaming("tools", details):
            call_id = details.get("tool_call_id") or str(run_id)
            self._calls[run_id] = task, call_id
            task.report(ToolStarted(call_id, serialized.get("name"), details.get("inputs")))

    def on_tool_end(self, output: object, *, run_id: UUID, **_: object) -> None:
        if call := self._calls.pop(run_id, None):
            task, call_id = call
            task.report(ToolFinished(call_id, output))

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: object) -> None:
        if call := self._calls.pop(run_id, None):
            task, call_id = call
            if isinstance(error, ParentCommand):  # a graph that the tool called has handed off
                task.report(ToolFinished(call_id, list(error.args)))
            elif not isinstance(error, GraphBubbleUp):  # a paused or drained call is not over
                task.report(ToolFailed(call_id, error))


def with_relays(callbacks: Callbacks, modes: Collection[StreamMode]) -> Callbacks:
    """A subgraph's callbacks have its parent's relays already, and those serve both."""
    handlers = callbacks.handlers if isinstance(callbacks, BaseCallbackManager) else callbacks or []
    present = set(map(type, handlers))
    for mode, relay in (("messages", TokenRelay), ("tools", ToolRelay)):
        if mode in modes and relay not in present:
            callbacks = merge_callbacks(callbacks, [relay()])
    return callbacks
