"""One langchain-core callback run, in either mode, under a trace policy."""

from __future__ import annotations

import logging
from asyncio import shield
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import NamedTuple, TypeAlias
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackManager, BaseCallbackHandler, CallbackManager
from langchain_core.callbacks.manager import ahandle_event, handle_event
from langchain_core.runnables import RunnableConfig
from langchain_core.utils.uuid import uuid7

from plait.drivers import current_driver
from plait.engine.outcomes import quickly
from plait.engine.settings import Callbacks
from plait.types import TracePolicy

Manager: TypeAlias = CallbackManager | AsyncCallbackManager

_AS_IT_IS = TracePolicy()


def configure(
    is_async: bool, callbacks: Callbacks, tags: list[str], metadata: Mapping[str, object]
) -> Manager:
    kind = AsyncCallbackManager if is_async else CallbackManager
    return kind.configure(callbacks, inheritable_tags=tags, inheritable_metadata=dict(metadata))


def is_event_stream(handler: object) -> bool:
    """Whether it is what stands behind `astream_events`, `astream_log` or a server's `events` mode."""
    return hasattr(handler, "is_event_stream") or type(handler).__module__ in (
        "langchain_core.tracers.event_stream",
        "langchain_core.tracers.log_stream",
    )


def _is_tracer(handler: object) -> bool:
    from langchain_core.tracers.base import AsyncBaseTracer, BaseTracer

    # Event streams are tracers too, but what they get is the caller's own stream.
    return isinstance(handler, BaseTracer | AsyncBaseTracer) and not is_event_stream(handler)


def _processed(process: Callable[[object], object] | None, payload: object) -> object:
    try:
        return process(payload) if process else payload
    except Exception:
        logging.getLogger("plait").exception("A TracePolicy failed, so the payload is traced as it is.")
        return payload


class Heritage(NamedTuple):
    """What a callback run passes down to the runs under it."""

    is_async: bool
    run_id: UUID | None
    handlers: list[BaseCallbackHandler]
    tags: list[str]
    metadata: dict[str, object]

    def as_manager(self) -> Manager:
        kind = AsyncCallbackManager if self.is_async else CallbackManager
        return kind(
            self.handlers.copy(),
            self.handlers.copy(),
            self.run_id,
            tags=self.tags.copy(),
            inheritable_tags=self.tags.copy(),
            metadata=self.metadata.copy(),
            inheritable_metadata=self.metadata.copy(),
        )


class Span:
    """It tells the handlers itself. Most spans are hooks that call nothing, and so need no callback manager."""

    def __init__(
        self,
        above: Heritage,
        handlers: list[BaseCallbackHandler],
        tags: list[str],
        metadata: dict[str, object],
        run_id: UUID | None = None,
    ) -> None:
        """`handlers`, `tags` and `metadata` are its own, with what it has inherited from `above`."""
        self.run_id = run_id or uuid7()
        self._above, self._tags, self._metadata = above, tags, metadata
        self._audiences = [(handlers, _AS_IT_IS)]

    @staticmethod
    def of(manager: Manager, run_id: UUID | None = None) -> Span:
        above = Heritage(
            manager.is_async,
            manager.parent_run_id,
            manager.inheritable_handlers,
            manager.inheritable_tags,
            manager.inheritable_metadata,
        )
        return Span(above, manager.handlers, manager.tags, manager.metadata, run_id)

    @staticmethod
    def under(config: RunnableConfig, tag: str) -> Span:
        is_async = current_driver().is_async
        manager = configure(is_async, config["callbacks"], config["tags"], config["metadata"])
        manager.add_tags([tag], inherit=False)
        return Span.of(manager)

    def child(self, tag: str, added: Mapping[str, object]) -> Span:
        """The runs under the child inherit the `added` metadata, but not its `tag`."""
        is_async, _, handlers, tags, metadata = self._above
        metadata = {**metadata, **added}
        above = quickly(Heritage, (is_async, self.run_id, handlers, tags, metadata))
        return Span(above, handlers, tags.copy() if tag in tags else [*tags, tag], metadata.copy())

    @cached_property
    def callbacks(self) -> Manager:
        """For the runnables that are called inside it."""
        return self._above._replace(run_id=self.run_id).as_manager()

    async def start(
        self,
        name: str,
        inputs: object,
        policy: TracePolicy | None,
        serialized: dict[str, object] | None = None,
    ) -> None:
        if policy:  # which is for tracers alone
            handlers = self._audiences[0][0]
            self._audiences = [
                ([handler for handler in handlers if not _is_tracer(handler)], _AS_IT_IS),
                ([handler for handler in handlers if _is_tracer(handler)], policy),
            ]
        for handlers, rule in self._audiences:
            payload = _processed(rule.process_inputs, inputs)
            if telling := self._tell(
                handlers, "on_chain_start", serialized, payload, metadata=self._metadata, name=name
            ):
                await telling

    async def end(self, outputs: object) -> None:
        for handlers, rule in self._audiences:
            if telling := self._tell(handlers, "on_chain_end", _processed(rule.process_outputs, outputs)):
                await shield(telling)  # a cancelled run must not leave its trace open

    async def fail(self, error: BaseException) -> None:
        for handlers, _ in self._audiences:
            if telling := self._tell(handlers, "on_chain_error", error):
                await shield(telling)

    def _tell(
        self, handlers: list[BaseCallbackHandler], method: str, *arguments: object, **details: object
    ) -> Awaitable[None] | None:
        """In a blocking run the handlers have heard once this returns, and there is nothing to await."""
        handle = ahandle_event if self._above.is_async else handle_event
        return handle(
            handlers,
            method,
            "ignore_chain",
            *arguments,
            run_id=self.run_id,
            parent_run_id=self._above.run_id,
            tags=self._tags,
            **details,
        )
