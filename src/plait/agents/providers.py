"""Chat models from strings such as "openai:gpt-4"."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from importlib import import_module
from typing import Final, Literal, NamedTuple, cast

from langchain_core.language_models import BaseChatModel

from plait.agents.models.configurable import ConfigurableModel
from plait.errors import InvalidGraphError, suggest
from plait.extras import MissingExtraError


def _langsmith_gateway() -> dict[str, object]:
    address = os.environ.get("LANGSMITH_GATEWAY", "")
    if "://" not in address:  # the variable may be just a switch
        address = "https://gateway.smith.langchain.com"
    # The key is never left out, or the client would send the gateway the one for OpenAI.
    key = os.environ.get("LANGSMITH_GATEWAY_API_KEY") or os.environ.get("LANGSMITH_API_KEY") or "missing"
    return {"base_url": f"{address.rstrip('/')}/v1", "api_key": key, "use_responses_api": True}


class _Provider(NamedTuple):
    module: str
    constructor: str
    model_argument: str = "model"
    defaults: Callable[[], dict[str, object]] = dict


_PROVIDERS: Final = {
    "anthropic": _Provider("langchain_anthropic", "ChatAnthropic"),
    "anthropic_bedrock": _Provider("langchain_aws", "ChatAnthropicBedrock"),
    "azure_ai": _Provider("langchain_azure_ai.chat_models", "AzureAIOpenAIApiChatModel"),
    "azure_openai": _Provider("langchain_openai", "AzureChatOpenAI"),
    "baseten": _Provider("langchain_baseten", "ChatBaseten"),
    "bedrock": _Provider("langchain_aws", "ChatBedrock"),
    "bedrock_converse": _Provider("langchain_aws", "ChatBedrockConverse"),
    "bedrock_mantle_anthropic": _Provider("langchain_aws", "ChatAnthropicMantle"),
    "bedrock_mantle_openai": _Provider("langchain_aws", "ChatOpenAIMantle"),
    "cohere": _Provider("langchain_cohere", "ChatCohere"),
    "deepseek": _Provider("langchain_deepseek", "ChatDeepSeek"),
    "fireworks": _Provider("langchain_fireworks", "ChatFireworks"),
    "google_anthropic_vertex": _Provider("langchain_google_vertexai.model_garden", "ChatAnthropicVertex"),
    "google_genai": _Provider("langchain_google_genai", "ChatGoogleGenerativeAI"),
    "google_vertexai": _Provider("langchain_google_vertexai", "ChatVertexAI"),
    "groq": _Provider("langchain_groq", "ChatGroq"),
    "huggingface": _Provider("langchain_huggingface", "ChatHuggingFace.from_model_id", "model_id"),
    "ibm": _Provider("langchain_ibm", "ChatWatsonx", "model_id"),
    "langsmith": _Provider("langchain_openai", "ChatOpenAI", defaults=_langsmith_gateway),
    "litellm": _Provider("langchain_litellm", "ChatLiteLLM"),
    "meta": _Provider("langchain_meta", "ChatMetaModel"),
    "mistralai": _Provider("langchain_mistralai", "ChatMistralAI"),
    "nvidia": _Provider("langchain_nvidia_ai_endpoints", "ChatNVIDIA"),
    "ollama": _Provider("langchain_ollama", "ChatOllama"),
    "openai": _Provider("langchain_openai", "ChatOpenAI"),
    "openrouter": _Provider("langchain_openrouter", "ChatOpenRouter"),
    "perplexity": _Provider("langchain_perplexity", "ChatPerplexity"),
    "together": _Provider("langchain_together", "ChatTogether"),
    "upstage": _Provider("langchain_upstage", "ChatUpstage"),
    "xai": _Provider("langchain_xai", "ChatXAI"),
}
_BY_PREFIX: Final = {
    ("gpt-", "chatgpt", "o1", "o3", "o4", "text-davinci"): "openai",
    ("claude",): "anthropic",
    ("gemini",): "google_vertexai",
    ("command",): "cohere",
    ("accounts/fireworks",): "fireworks",
    ("mistral", "mixtral"): "mistralai",
    ("deepseek",): "deepseek",
    ("grok",): "xai",
    ("sonar",): "perplexity",
    ("solar",): "upstage",
    ("amazon.", "anthropic.", "meta."): "bedrock",
}


def init_chat_model(
    model: str | None = None,
    *,
    model_provider: str | None = None,
    configurable_fields: Collection[str] | Literal["any"] | None = None,
    config_prefix: str | None = None,
    **settings: object,
) -> BaseChatModel:
    """The model named "provider:model". `settings` go to its constructor.

    A run can set the `configurable_fields` in `config["configurable"]`, as `{config_prefix}_{field}` if
    there is a prefix. With no `model` they are "model" and "model_provider". "any" includes `api_key`
    and `base_url`, so keep it for configs that you write yourself.
    """
    if model and not configurable_fields:
        return _make_model(model, model_provider, **settings)
    fields = configurable_fields or ("model", "model_provider")
    if isinstance(fields, str) and fields != "any":
        fields = (fields,)
    prefix = f"{config_prefix.removesuffix('_')}_" if config_prefix else ""
    defaults = {"model": model, "model_provider": model_provider, **settings}
    # It has a chat model's methods, and goes wherever one does.
    return cast("BaseChatModel", ConfigurableModel(_make_model, defaults, fields, prefix))


def _make_model(model: str, model_provider: str | None, **settings: object) -> BaseChatModel:
    provider, name = _provider_and_name(model, model_provider)
    package = provider.module.partition(".")[0]
    try:
        found: object = import_module(provider.module)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        command = f"pip install {package.replace('_', '-')}"
        raise MissingExtraError(
            f"The model {model!r} needs a package that is not installed. Run: {command}"
        ) from None
    for part in provider.constructor.split("."):
        found = getattr(found, part)
    construct = cast("Callable[..., BaseChatModel]", found)
    return construct(**{**provider.defaults(), provider.model_argument: name, **settings})


def _provider_and_name(model: str, model_provider: str | None) -> tuple[_Provider, str]:
    prefix, colon, rest = model.partition(":")
    if not model_provider and colon and _spelled(prefix) in _PROVIDERS:
        return _PROVIDERS[_spelled(prefix)], rest
    guess = next((name for starts, name in _BY_PREFIX.items() if model.lower().startswith(starts)), None)
    provider = _spelled(model_provider or guess or prefix)
    if provider in _PROVIDERS and (model_provider or guess):
        return _PROVIDERS[provider], model
    if model_provider or colon:
        problem = f"Unsupported provider {provider!r} for {model!r}. {suggest(provider, _PROVIDERS)}"
    else:
        problem = f'Unable to infer model provider for {model!r}. Write it as "provider:model".'
    raise InvalidGraphError(f"{problem} Or pass a chat model. The providers are {', '.join(_PROVIDERS)}.")


def _spelled(provider: str) -> str:
    return provider.replace("-", "_").lower()


def as_model(model: str | BaseChatModel) -> BaseChatModel:
    return init_chat_model(model) if isinstance(model, str) else model
