"""Forms of middleware arguments that LangChain's current release still takes, with its warnings."""

from __future__ import annotations

import warnings
from typing import Any

from plait import middleware
from plait.agents import init_chat_model
from plait.agents.hooks import StateT
from plait.agents.state import ResponseT
from plait.compat.adapters import Adapter
from plait.types import ContextT

_ON_FAILURE = {"raise": "error", "return_message": "continue"}


class ToolRetryMiddleware(middleware.ToolRetryMiddleware[StateT, ContextT, ResponseT], metaclass=Adapter):
    """Also takes `on_failure="raise"` and `"return_message"`."""

    _adapts = middleware.ToolRetryMiddleware

    def __init__(self, *, on_failure: Any = "continue", **options: Any) -> None:
        if isinstance(on_failure, str) and (new := _ON_FAILURE.get(on_failure)):
            warnings.warn(f"on_failure={on_failure!r} is deprecated. Use {new!r}.", DeprecationWarning, 2)
            on_failure = new
        super().__init__(on_failure=on_failure, **options)


class LLMToolEmulator(middleware.LLMToolEmulator[StateT, ContextT, ResponseT], metaclass=Adapter):
    """Without a `model`, it uses LangChain's default, which is one of Anthropic's."""

    _adapts = middleware.LLMToolEmulator

    def __init__(self, *, model: Any = None, **options: Any) -> None:
        if model is None:
            warnings.warn(
                "LLMToolEmulator's default model is deprecated. Pass model=.", DeprecationWarning, 2
            )
            model = init_chat_model("anthropic:claude-sonnet-4-6", temperature=1)
        super().__init__(model=model, **options)


class ToolCallRequest(middleware.ToolCallRequest, metaclass=Adapter):
    """Warns when an attribute is set."""

    _adapts = middleware.ToolCallRequest

    def __setattr__(self, name: str, value: object) -> None:
        message = f"Setting attribute {name!r} on ToolCallRequest is deprecated. Use its override method."
        warnings.warn(message, DeprecationWarning, stacklevel=2)
        super().__setattr__(name, value)
