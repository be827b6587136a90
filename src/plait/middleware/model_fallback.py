"""Trying other models when one fails."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from langchain_core.tools import BaseTool

from plait.agents.hooks import AgentMiddleware, StateT
from plait.agents.providers import as_model
from plait.agents.requests import ModelCallResult, ModelRequest
from plait.agents.state import ResponseT
from plait.drivers import both_modes
from plait.middleware._fallbacks import falling_back_on
from plait.middleware._handlers import ModelHandler
from plait.middleware._options import ErrorFilter, matches
from plait.middleware._providers import is_made_by
from plait.types import ContextT

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

__all__ = ["ModelFallbackMiddleware"]


class ModelFallbackMiddleware(AgentMiddleware[StateT, ContextT, ResponseT]):
    """After an error that `fallback_on` accepts, tries each of the models in turn.

    Prompt-caching marks that the next model's provider would reject are left out of its request.

    >>> from plait import create_agent
    >>> from plait.middleware import ModelFallbackMiddleware
    >>> from plait.testing import ScriptedModel
    >>> broken, spare = ScriptedModel([ConnectionError()]), ScriptedModel(["Hello."])
    >>> agent = create_agent(broken, middleware=[ModelFallbackMiddleware(spare)])
    >>> agent.invoke({"messages": "Hi"})["messages"][-1].text
    'Hello.'
    """

    def __init__(
        self,
        first_model: str | BaseChatModel,
        *additional_models: str | BaseChatModel,
        fallback_on: ErrorFilter = (Exception,),
    ) -> None:
        self.models = [as_model(model) for model in (first_model, *additional_models)]
        self.fallback_on = fallback_on

    @both_modes
    async def awrap_model_call(
        self, request: ModelRequest[ContextT], handler: ModelHandler
    ) -> ModelCallResult[ResponseT]:
        attempt = request
        for model in self.models:
            try:
                with falling_back_on(self.fallback_on):
                    return await handler(attempt)
            except Exception as error:
                if not matches(error, self.fallback_on):
                    raise
            attempt = _addressed_to(model, request)
        return await handler(attempt)


def _addressed_to(model: BaseChatModel, request: ModelRequest[Any]) -> ModelRequest[Any]:
    settings = dict(request.model_settings)
    if not is_made_by(model, "fireworks", "openai"):
        settings.pop("prompt_cache_key", None)
    if not is_made_by(model, "fireworks") and (headers := settings.pop("extra_headers", None)):
        kept = {name: value for name, value in headers.items() if name.lower() != "x-session-affinity"}
        settings |= {"extra_headers": kept} if kept else {}
    request = request.override(model=model, model_settings=settings)
    if is_made_by(model, "anthropic"):
        return request
    parts = "model_settings", "system_message", "messages", "tools"
    return request.override(**{part: _unmarked(getattr(request, part)) for part in parts})


def _unmarked(value: Any) -> Any:
    """A copy without Anthropic's `cache_control`. Arguments and schemas may use that name freely."""
    if isinstance(value, list):
        return [_unmarked(item) for item in value]
    if isinstance(value, dict):
        return {
            key: _unmarked(item) if key in ("extras", "metadata", "content") else item
            for key, item in value.items()
            if key != "cache_control"
        }
    field = "extras" if isinstance(value, BaseTool) else "content"
    old = getattr(value, field, None)
    if isinstance(old, list | dict) and (new := _unmarked(old)) != old:
        return value.model_copy(update={field: new})
    return value
