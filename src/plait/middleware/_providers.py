"""Which provider serves a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from plait.streams.task_config import ambient_config

_BY_CLASS = {"ChatAnthropic": "anthropic", "ChatOpenAI": "openai"}
_BY_PREFIX = {("claude",): "anthropic", ("gpt-", "chatgpt", "o1", "o3", "o4"): "openai"}


def provider_of(model: Any, runtime: Any = None) -> str | None:
    chosen = None
    if hasattr(model, "_model_params"):  # LangChain's configurable model names one only when it is called
        config = getattr(runtime, "config", None) or ambient_config()
        chosen = model._model_params(config if isinstance(config, Mapping) and config else None)
    if isinstance(chosen, Mapping):
        settings = {**getattr(model, "_default_config", {}), **chosen}
        found = settings.get("model_provider") or _from_name(str(settings.get("model")).lower())
    else:
        found = model._get_ls_params().get("ls_provider") if hasattr(model, "_get_ls_params") else None
    found = found or _BY_CLASS.get(type(model).__name__)
    return provider_name(found) if found else None


def provider_name(spelling: str) -> str:
    return spelling.lower().replace("-", "_")


def _from_name(name: str) -> str | None:
    if ":" in name:
        return name.partition(":")[0]
    return next((provider for starts, provider in _BY_PREFIX.items() if name.startswith(starts)), None)


def is_made_by(model: Any, *makers: str) -> bool:
    """True also where one company's model is hosted by another."""
    kind = getattr(model, "_llm_type", None)
    return isinstance(kind, str) and any(maker in kind for maker in makers)
