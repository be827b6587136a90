"""A shortcut past langchain-core's callbacks, for a reply whose tokens only Plait's own stream wants.

`ainvoke` reports each token to each handler through several coroutines, which costs a third as much as making
the token. When the only handlers are Plait's relays, the shortcut reads `astream` and tells the task itself.

It must not be possible to tell the difference, so any doubt means `ainvoke`: another handler, a cache, or a
model that has changed how it is invoked. tests/ecosystem/test_providers.py compares the two on real clients.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Final, NamedTuple, cast

from langchain_core.callbacks import CallbackManager
from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, AnyMessage, message_chunk_to_message
from langchain_core.messages.ai import add_ai_message_chunks
from langchain_core.runnables import ensure_config
from langchain_core.utils.uuid import uuid7

from plait.agents.models.stock import has_stock_methods
from plait.engine.context import CURRENT, TaskContext
from plait.engine.events import Reply, Token
from plait.engine.outcomes import quickly
from plait.streams.relays import TokenRelay, ToolRelay, token_audience

_ENTRY_POINTS: Final = ("ainvoke", "agenerate_prompt", "agenerate", "_agenerate_with_cache", "astream")


class DirectStream(NamedTuple):
    model: BaseChatModel
    arguments: Mapping[str, Any]
    task: TaskContext
    metadata: Mapping[str, object]

    @staticmethod
    def of(model: object, arguments: Mapping[str, Any]) -> DirectStream | None:
        """None unless the shortcut applies to this call."""
        task = CURRENT.get()
        if not (task and task.run.observers and task.run.is_async and isinstance(model, BaseChatModel)):
            return None
        if "config" in arguments or "stream" in arguments or not _is_plain(model):
            return None
        config = ensure_config()
        described = {**model._get_ls_params(**arguments), "ls_integration": "langchain_chat_model"}
        manager = CallbackManager.configure(
            config.get("callbacks"),
            model.callbacks,
            model.verbose,
            config.get("tags"),
            model.tags,
            {**config.get("metadata", {}), **described},
            model.metadata,
        )
        if set(map(type, manager.handlers)) - {ToolRelay} != {TokenRelay}:
            return None
        audience = token_audience({"tags": manager.tags, "metadata": manager.metadata})
        return DirectStream(model, arguments, *audience) if audience else None

    async def ask(self, messages: Sequence[AnyMessage]) -> AIMessage:
        model, arguments, task, metadata = self
        call, chunks = uuid7(), []
        async for chunk in model.astream(list(messages), {"callbacks": [], "run_id": call}, **arguments):
            chunks.append(chunk)
            if type(chunk) is not AIMessage:  # as it is from a model that cannot stream
                task.emit(quickly(Token, (chunk, metadata, call)))
        reply: AIMessage = chunks[0]
        if isinstance(reply, AIMessageChunk):
            reply = cast(AIMessage, message_chunk_to_message(add_ai_message_chunks(*chunks)))
        task.emit(Reply(reply, metadata, call))
        return reply


def _is_plain(model: BaseChatModel) -> bool:
    has_cache = get_llm_cache() is not None if model.cache is None else model.cache is not False
    return not has_cache and model.output_version != "v1" and has_stock_methods(model, _ENTRY_POINTS)
