"""Reaching the running task from code that was not handed it."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from plait.engine.context import current_task
from plait.engine.events import Token
from plait.engine.pushing import push
from plait.engine.runtime import Runtime
from plait.engine.task_runtime import runtime_of
from plait.reducers import as_messages
from plait.streams.task_config import ambient_config, ambient_runtime, config_of_task
from plait.types import ContextT, StreamWriter

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage, MessageLikeRepresentation
    from langchain_core.runnables import RunnableConfig

    from plait.store import BaseStore


def get_config() -> RunnableConfig:
    """The config of the running node, hook or tool. Raises `RuntimeError` outside a run."""
    return ambient_config() or config_of_task(current_task("get_config()"))


def get_runtime(context_schema: type[ContextT] | None = None) -> Runtime[ContextT]:
    """The `Runtime` of the running node, hook or tool. The argument only tells type checkers what the context is."""
    return ambient_runtime() or runtime_of(current_task("get_runtime()"))


def get_store() -> BaseStore:
    """The graph's store, or None if it has none."""
    runtime = ambient_runtime() or runtime_of(current_task("get_store()"))
    return cast("BaseStore", runtime.store)


def get_stream_writer() -> StreamWriter:
    """A function that sends its argument to the `custom` stream. Outside a run it does nothing."""
    return (ambient_runtime() or Runtime()).stream_writer


def push_message(message: MessageLikeRepresentation, *, state_key: str | None = "messages") -> BaseMessage:
    """Stream a message now, and add it to the field `state_key` when the node ends."""
    task = current_task("push_message()")
    (whole,) = as_messages([message])
    if state_key is not None:
        push(task, [(state_key, whole)])
    if task.run.observers:
        task.emit(Token(whole, config_of_task(task)["metadata"]))
    return whole
