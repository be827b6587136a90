"""`ensure_embeddings`, with which a store of somebody else's takes any `embed` that Plait's stores take."""

from __future__ import annotations

from langchain_core.embeddings import Embeddings

from plait.drivers import on_loop, run_blocking
from plait.store.embedding import Embedder


class _FromFunction(Embeddings):
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        rows: list[list[float]] = run_blocking(self._embedder.ask("embed_documents", texts))
        return rows

    async def aembed_documents(self, texts: list[str]) -> list[list[float]]:
        rows: list[list[float]] = await on_loop(self._embedder.ask("embed_documents", texts))
        return rows

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]

    async def aembed_query(self, text: str) -> list[float]:
        return (await self.aembed_documents([text]))[0]


def ensure_embeddings(embed: object) -> Embeddings:
    """`Embeddings` for an instance of it, a sync or async function of texts, or a `provider:model` string."""
    embedder = Embedder({"embed": embed})
    return embedder.model if isinstance(embedder.model, Embeddings) else _FromFunction(embedder)
