"""Retrying a failed model call."""

from __future__ import annotations

from langchain_core.messages import AIMessage

from plait.agents.hooks import StateT
from plait.agents.requests import ModelCallResult, ModelRequest, ModelResponse
from plait.agents.state import ResponseT
from plait.drivers import both_modes
from plait.middleware._handlers import ModelHandler
from plait.middleware._retrying import Retrying
from plait.types import ContextT

__all__ = ["ModelRetryMiddleware"]


class ModelRetryMiddleware(Retrying[StateT, ContextT, ResponseT]):
    """Retries the errors that `retry_on` accepts, and raises any other at once.

    Retry n waits `initial_delay * backoff_factor ** n` seconds, at most `max_delay`, give or take a
    quarter with `jitter`. After the last one, `on_failure` makes the error the model's reply
    ("continue"), raises it ("error"), or is a function that words the reply. A
    `ModelFallbackMiddleware` that is listed earlier gets to try its models first.

    >>> from plait import create_agent
    >>> from plait.middleware import ModelRetryMiddleware
    >>> from plait.testing import ScriptedModel
    >>> flaky = ScriptedModel([ConnectionError(), "Hello."])
    >>> agent = create_agent(flaky, middleware=[ModelRetryMiddleware(initial_delay=0.01)])
    >>> agent.invoke({"messages": "Hi"})["messages"][-1].text
    'Hello.'
    """

    @both_modes
    async def awrap_model_call(
        self, request: ModelRequest[ContextT], handler: ModelHandler
    ) -> ModelCallResult[ResponseT]:
        return await self._retry(
            handler, request, "Model call", lambda text: ModelResponse([AIMessage(text)])
        )
