"""Turning `--model` into a chat model."""

import os
from typing import Any

from langchain_core.language_models import BaseChatModel

from plait.agents import init_chat_model
from plait.campaigns.voice import one_line
from plait.errors import PlaitError

_TIMEOUT_SECONDS = 60
_LOCAL_MAX_TOKENS = 400


def load_model(name: str, base_url: str | None = None) -> BaseChatModel:
    """A provider string such as "openai:gpt-4o", or a model of the OpenAI-compatible `base_url`."""
    settings: dict[str, Any] = {}
    if base_url:
        name = f"openai:{name.removeprefix('openai:')}"
        settings = {"base_url": base_url, "temperature": 0, "max_tokens": _LOCAL_MAX_TOKENS, "max_retries": 0}
        # The key for OpenAI itself is never sent to another server.
        settings |= {"api_key": os.environ.get("PLAIT_MODEL_API_KEY", "none"), "timeout": _TIMEOUT_SECONDS}
    try:
        return init_chat_model(name, **settings)
    except PlaitError:
        raise
    except Exception as error:  # Each provider has its own error for a missing key.
        raise PlaitError(f"Cannot set up the model '{name}': {one_line(str(error))}") from error
