"""Whether a model is still called the way langchain-core wrote it, which every shortcut depends on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Final

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AnyMessage
from langchain_core.prompt_values import ChatPromptValue

_WORTH_A_PROMPT: Final = 16  # messages


def has_stock_methods(model: object, names: Iterable[str]) -> bool:
    """Monitoring libraries and mocks replace methods, on the class or the object, and expect their calls."""
    for name in names:
        method = getattr(model, name, None)
        if hasattr(method, "__wrapped__") or getattr(method, "__module__", None) != BaseChatModel.__module__:
            return False
    return True


def as_input(model: object, messages: Sequence[AnyMessage]) -> LanguageModelInput:
    """langchain-core makes a prompt of a list in two walks, which find nothing to do if its messages are whole."""
    if len(messages) >= _WORTH_A_PROMPT and has_stock_methods(model, ("invoke", "ainvoke", "_convert_input")):
        return ChatPromptValue.model_construct(messages=messages)
    return messages
