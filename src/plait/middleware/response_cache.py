"""Answering a repeated model request from a cache."""

from __future__ import annotations

import json
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import count
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary, finalize

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import RunnableBinding
from langchain_core.runnables.configurable import DynamicRunnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from plait.agents.hooks import AgentMiddleware, StateT
from plait.agents.models import resolved
from plait.agents.originals import watcher
from plait.agents.requests import ModelCallResult, ModelRequest, ModelResponse
from plait.agents.state import ResponseT
from plait.agents.structured import as_strategy
from plait.cache import BaseCache, InMemoryCache
from plait.codec import decode, encode, pack, unpack
from plait.drivers import both_modes, current_driver
from plait.engine.context import CURRENT, RunContext
from plait.errors import PlaitWarning, SerializationError
from plait.middleware._calls import replaying
from plait.middleware._handlers import ModelHandler
from plait.middleware._options import check_positive
from plait.middleware._replies import cleaned_for_keeping, is_usable
from plait.store.parts import current_part
from plait.streams.task_config import ambient_config
from plait.types import ContextT

__all__ = ["ResponseCacheMiddleware"]

_NAMESPACE = ("plait", "responses")
_SENT_FIELDS = (
    "type",
    "role",
    "name",
    "content",
    "tool_calls",
    "tool_call_id",
    "status",
    "additional_kwargs",
)
_nameless: dict[int, str] = {}


class ResponseCacheMiddleware(AgentMiddleware[StateT, ContextT, ResponseT]):
    """Repeats the reply to a request with the same model, settings, prompt, tools and response format.

    Entries last `ttl` seconds. Requests for which `scope(request)` differs never share one. A repeated
    reply reports no token usage, and has `response_metadata["cache_hit"]`. Wherever it is listed, the cache
    runs inside all other wrappers: only there is the request known as it will be sent.

    >>> from plait import create_agent
    >>> from plait.middleware import ResponseCacheMiddleware
    >>> from plait.testing import ScriptedModel
    >>> agent = create_agent(ScriptedModel(["First.", "Second."]), middleware=[ResponseCacheMiddleware()])
    >>> [agent.invoke({"messages": text})["messages"][-1].text for text in ("Hi", "Hi", "Bye")]
    ['First.', 'First.', 'Second.']
    """

    wraps_innermost = True

    def __init__(
        self,
        cache: BaseCache | None = None,
        *,
        ttl: float | None = None,
        scope: Callable[[ModelRequest[ContextT]], Any] | None = None,
    ) -> None:
        check_positive(ttl=ttl)
        self.cache, self.ttl, self.scope = InMemoryCache() if cache is None else cache, ttl, scope
        self._counters: WeakKeyDictionary[RunContext, dict[tuple[int, str], Iterator[int]]] = (
            WeakKeyDictionary()
        )

    @both_modes
    async def awrap_model_call(
        self, request: ModelRequest[ContextT], handler: ModelHandler
    ) -> ModelCallResult[ResponseT]:
        if replaying():
            return await handler(request)
        fingerprint = _fingerprint(request, self.scope and self.scope(request))
        key = _NAMESPACE, f"{fingerprint}/{self._repeats_of(fingerprint)}"
        if stored := (await self._use(self.cache.get, [key])).get(key):
            with suppress(SerializationError):  # the class of its structured response has changed
                messages, structured = unpack(decode(stored))
                if originals := watcher():  # to the wrappers further out, it is the model's reply
                    originals.gave(messages)
                return ModelResponse([_repeated(message) for message in messages], structured)
        response = await handler(request)
        if is_usable(response):
            kept = cleaned_for_keeping(response)
            try:
                entry = encode(pack([kept.result, kept.structured_response], "The model's response"))
            except SerializationError as error:
                warnings.warn(f"{self.name} could not keep a response. {error}", PlaitWarning, 1)
            else:
                await self._use(self.cache.set, {key: (entry, self.ttl)})
        return response

    def _repeats_of(self, fingerprint: str) -> int:
        """How often this step has sent the request before. A vote or a retry wants another reply, not the same."""
        if (task := CURRENT.get()) is None:
            return 0
        counters = self._counters.setdefault(task.run, {})
        return next(counters.setdefault((task.step, fingerprint), count()))

    async def _use(self, method: Callable[[Any], Any], argument: Any) -> Any:
        return await current_driver().call(method, argument) if self.cache.blocks else method(argument)


def _repeated(message: BaseMessage) -> BaseMessage:
    message.id = None
    if isinstance(message, AIMessage):
        message.usage_metadata, message.response_metadata["cache_hit"] = None, True
    return message


def _fingerprint(request: ModelRequest[Any], scope: Any) -> str:
    messages = request.system_message, *request.messages
    strategy: Any = request.response_format
    owner = current_part.get()  # on a server, even a hit would tell one user what another has asked
    parts = [
        scope if owner is None else [owner, scope],
        _identity(resolved(request.model)),
        request.model_settings,
        request.tool_choice,
        [[convert_to_openai_tool(t), t.extras] if isinstance(t, BaseTool) else t for t in request.tools],
        strategy and [type(strategy).__name__, _schemas(strategy)],
        [[getattr(message, field, None) for field in _SENT_FIELDS] for message in messages],
    ]
    return sha256(json.dumps(parts, default=repr).encode()).hexdigest()


def _schemas(strategy: Any) -> Any:
    strategy = as_strategy(strategy)
    strategy = getattr(strategy, "by_tool", strategy)
    specs = getattr(strategy, "schema_specs", None) or [strategy.schema_spec]
    return [[repr(spec.schema), spec.json_schema] for spec in specs]


def _identity(model: Any) -> Any:
    if isinstance(model, RunnableBinding):
        return [_identity(model.bound), model.kwargs, model.config.get("configurable")]
    if isinstance(model, DynamicRunnable):  # which model it is depends on the run's config
        return _identity(model.prepare(ambient_config())[0])
    if isinstance(model, BaseChatModel) and (traced := model._get_ls_params()).get("ls_model_name"):
        return [type(model).__qualname__, traced, model._get_llm_string()]
    # A model that does not say what it is shares replies with no other object.
    if id(model) not in _nameless:
        _nameless[id(model)] = uuid4().hex
        finalize(model, _nameless.pop, id(model), None)
    return _nameless[id(model)]
