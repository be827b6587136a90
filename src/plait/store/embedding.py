"""From texts to vectors, through whichever kind of model an `IndexConfig` names."""

from __future__ import annotations

from collections.abc import Awaitable, Sequence
from importlib import import_module
from typing import Any

from plait.drivers import current_driver
from plait.errors import suggest
from plait.store import vectors
from plait.store.base import IndexConfig
from plait.store.fields import texts_at

# The package, its class, and the parameter that takes the model's name.
_PROVIDERS = {
    "azure_openai": ("langchain_openai", "AzureOpenAIEmbeddings", "model"),
    "bedrock": ("langchain_aws", "BedrockEmbeddings", "model_id"),
    "cohere": ("langchain_cohere", "CohereEmbeddings", "model"),
    "google_genai": ("langchain_google_genai", "GoogleGenerativeAIEmbeddings", "model"),
    "google_vertexai": ("langchain_google_vertexai", "VertexAIEmbeddings", "model"),
    "huggingface": ("langchain_huggingface", "HuggingFaceEmbeddings", "model_name"),
    "mistralai": ("langchain_mistralai", "MistralAIEmbeddings", "model"),
    "ollama": ("langchain_ollama", "OllamaEmbeddings", "model"),
    "openai": ("langchain_openai", "OpenAIEmbeddings", "model"),
}


def _named_model(name: str) -> Any:
    provider, _, model = name.partition(":")
    if provider not in _PROVIDERS or not model:
        raise ValueError(f"embed={name!r} is not 'provider:model'. {suggest(provider, _PROVIDERS)}")
    package, class_name, parameter = _PROVIDERS[provider]
    try:
        module = import_module(package)
    except ImportError as error:
        raise ImportError(
            f"embed={name!r} needs a package: pip install {package.replace('_', '-')}"
        ) from error
    return getattr(module, class_name)(**{parameter: model})


class Embedder:
    def __init__(self, config: IndexConfig) -> None:
        embed = config.get("embed")
        self.model: Any = _named_model(embed) if isinstance(embed, str) else embed
        self.dims = config.get("dims")
        self.fields = config.get("fields") or ["$"]
        self._is_function = not hasattr(self.model, "embed_documents")
        if self._is_function and not callable(self.model):
            raise ValueError(
                "The index needs `embed`: an Embeddings object, a function from a list of texts to a list "
                f"of vectors, or 'provider:model'. It got {embed!r}."
            )
        if (distance := config.get("distance_type", "cosine")) != "cosine":
            raise ValueError(f"Stores rank by cosine similarity only. Leave out distance_type={distance!r}.")
        texts_at({}, self.fields)  # refuse a faulty path now, not at the first put

    async def documents(self, texts: list[str]) -> dict[str, bytes]:
        rows = await self.ask("embed_documents", texts) if texts else []
        return dict(zip(texts, self._vectors(rows, len(texts)), strict=True))

    async def query(self, text: str) -> bytes:
        if self._is_function:
            return (await self.documents([text]))[text]
        return self._vectors([await self.ask("embed_query", text)], 1)[0]

    async def ask(self, method: str, argument: object) -> Any:
        driver = current_driver()
        if driver.is_async and hasattr(self.model, f"a{method}"):
            answer = getattr(self.model, f"a{method}")(argument)
        else:
            answer = await driver.call(
                self.model if self._is_function else getattr(self.model, method), argument
            )
        return await driver.wait(answer) if isinstance(answer, Awaitable) else answer

    def _vectors(self, rows: Sequence[Sequence[float]], expected: int) -> list[bytes]:
        if len(rows) != expected:
            raise ValueError(f"The index's `embed` returned {len(rows)} vectors for {expected} texts.")
        for row in rows:
            if len(row) != (self.dims or len(rows[0])) or not len(row):
                raise ValueError(
                    f"The index's `embed` returned a vector of {len(row)} numbers, but dims is {self.dims}. "
                    "Set dims to the length of the model's vectors."
                )
        return [vectors.to_bytes(row) for row in rows]
