"""One langchain-core callback run, in either mode, under a trace policy."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from typing import TypeAlias
from uuid import UUID

from langchain_core.callbacks import (
    AsyncCallbackManager,
    AsyncCallbackManagerForChainRun,
    CallbackManager,
    CallbackManagerForChainRun,
)
from langchain_core.runnables import RunnableConfig

from plait.drivers import current_driver
from plait.engine.settings import Callbacks
from plait.types import TracePolicy

Manager: TypeAlias = CallbackManager | AsyncCallbackManager
_ChainRun: TypeAlias = CallbackManagerForChainRun | AsyncCallbackManagerForChainRun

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


def _inheriting(
    kind: type[Manager],
    parent: Manager | _ChainRun,
    run_id: UUID,
    tags: list[str],
    added: Mapping[str, object],
) -> Manager:
    """What `get_child` and `configure` would make, without looking through the environment for handlers again."""
    metadata = {**parent.inheritable_metadata, **added}
    return kind(
        parent.inheritable_handlers.copy(),
        parent.inheritable_handlers.copy(),
        run_id,
        tags=list(dict.fromkeys([*parent.inheritable_tags, *tags])),
        inheritable_tags=parent.inheritable_tags.copy(),
        metadata=metadata,
        inheritable_metadata=metadata.copy(),
    )


class Span:
    """Under a trace policy, tracers and other handlers get different payloads, so it has two parts."""

    def __init__(self, parts: list[tuple[_ChainRun, TracePolicy]]) -> None:
        self._parts = parts
        run = parts[0][0]
        self.run_id = run.run_id
        kind = AsyncCallbackManager if isinstance(run, AsyncCallbackManagerForChainRun) else CallbackManager
        self.children = _inheriting(kind, run, run.run_id, [], {})

    def for_child(self, tag: str, metadata: Mapping[str, object]) -> Manager:
        """The manager with which to open a span under this one. Its children inherit `metadata`, but not `tag`."""
        return _inheriting(type(self.children), self.children, self.run_id, [tag], metadata)

    @staticmethod
    async def open(
        manager: Manager,
        name: str,
        inputs: object,
        policy: TracePolicy | None,
        run_id: UUID | None = None,
        serialized: dict[str, object] | None = None,
    ) -> Span:
        audiences = [(manager, _AS_IT_IS)]
        if policy:
            tracers = manager.copy()
            tracers.handlers = [handler for handler in manager.handlers if _is_tracer(handler)]
            manager.handlers = [handler for handler in manager.handlers if not _is_tracer(handler)]
            audiences.append((tracers, policy))
        parts: list[tuple[_ChainRun, TracePolicy]] = []
        for audience, rule in audiences:
            payload = _processed(rule.process_inputs, inputs)
            part: _ChainRun
            if isinstance(audience, AsyncCallbackManager):
                part = await audience.on_chain_start(serialized, payload, run_id, name=name)
            else:
                part = audience.on_chain_start(serialized, payload, run_id, name=name)
            parts.append((part, rule))
            run_id = part.run_id
        return Span(parts)

    @staticmethod
    async def open_under(
        config: RunnableConfig, name: str, inputs: object, policy: TracePolicy | None, tag: str
    ) -> Span:
        manager = configure(
            current_driver().is_async, config["callbacks"], config["tags"], config["metadata"]
        )
        manager.add_tags([tag], inherit=False)
        return await Span.open(manager, name, inputs, policy)

    async def end(self, outputs: object) -> None:
        for part, rule in self._parts:
            if ending := part.on_chain_end(_processed(rule.process_outputs, outputs)):
                await ending  # a blocking manager's has already run

    async def fail(self, error: BaseException) -> None:
        for part, _ in self._parts:
            if ending := part.on_chain_error(error):
                await ending
