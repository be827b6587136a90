"""Ranking tools against a query, by keywords or by meaning."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import util
from typing import TYPE_CHECKING, Any, Protocol
from uuid import NAMESPACE_OID, uuid5

from langchain_core.tools import BaseTool

from plait.drivers import loop_driver
from plait.errors import InvalidGraphError
from plait.extras import MissingExtraError
from plait.middleware._options import check_positive

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings
    from langchain_core.vectorstores import VectorStore

_SATURATION, _LENGTH_WEIGHT = 1.5, 0.75  # BM25's k1 and b


@dataclass(frozen=True)
class SearchHit:
    tool: BaseTool
    score: float | None = None


class ToolRetriever(Protocol):
    """It may also have an `aretrieve`, which async runs then use."""

    def retrieve(self, query: str, tools: Sequence[BaseTool], runtime: Any) -> list[SearchHit]:
        """The tools to load, the best first."""


def _words(text: str) -> list[str]:
    """Splits snake_case and camelCase, and folds simple plurals."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", text).casefold())
    return [word.removesuffix("s") if len(word) > 3 else word for word in words]


@lru_cache(maxsize=8192)
def _word_counts(text: str) -> Counter[str]:
    return Counter(_words(text))


def _keywords(tool: BaseTool) -> Counter[str]:
    server = ((tool.metadata or {}).get("mcp") or {}).get("server") or {}
    return _word_counts(" ".join([tool.name, tool.description, *tool.args, server.get("name") or ""]))


class BM25ToolRetriever:
    """The best `k` tools by the words in their names, descriptions, arguments and MCP server names.

    A query that is exactly a tool's name puts that tool first.
    """

    def __init__(self, *, k: int = 5) -> None:
        check_positive(k=k)
        self.k = k

    def retrieve(self, query: str, tools: Sequence[BaseTool], runtime: Any) -> list[SearchHit]:
        """Up to `k` of `tools`, the best first."""
        documents, scores = [_keywords(tool) for tool in tools], [0.0] * len(tools)
        lengths = [document.total() for document in documents]
        average = sum(lengths) / (len(tools) or 1)
        for word in dict.fromkeys(_words(query)):
            counts = {place: document[word] for place, document in enumerate(documents) if word in document}
            rarity = math.log(1 + (len(tools) - len(counts) + 0.5) / (len(counts) + 0.5))
            for place, count in counts.items():
                damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths[place] / average)
                scores[place] += rarity * count * (_SATURATION + 1) / (count + damping)
        name = query.strip().casefold()
        ranked = sorted(
            zip(tools, scores, strict=True), key=lambda hit: (hit[0].name.casefold() != name, -hit[1])
        )
        return [SearchHit(tool, score) for tool, score in ranked[: self.k] if score]


class EmbeddingToolRetriever:
    """The `k` tools nearest in meaning. Each text is embedded once, and agents may share a `vectorstore`."""

    def __init__(
        self,
        embeddings: Embeddings | None = None,
        *,
        vectorstore: VectorStore | None = None,
        k: int = 5,
        score_threshold: float | None = None,
    ) -> None:
        check_positive(k=k)
        if embeddings is not None and vectorstore is None:
            if util.find_spec("numpy") is None:
                raise MissingExtraError("Searching embeddings in memory needs numpy. Run: pip install numpy")
            from langchain_core.vectorstores import InMemoryVectorStore

            vectorstore = InMemoryVectorStore(embeddings)
        elif embeddings is not None or vectorstore is None:
            raise InvalidGraphError("Give EmbeddingToolRetriever exactly one of embeddings and vectorstore.")
        self.vectorstore, self.k, self.score_threshold = vectorstore, k, score_threshold

    def retrieve(self, query: str, tools: Sequence[BaseTool], runtime: Any) -> list[SearchHit]:
        """Up to `k` of `tools`, the best first."""
        by_text = {f"{tool.name.replace('_', ' ')} ({tool.name}): {tool.description}": tool for tool in tools}
        if not by_text:
            return []
        self._index(by_text)
        floor = -math.inf if self.score_threshold is None else self.score_threshold
        wanted = self.k
        while True:  # the store may hold other agents' tools, which crowd these out
            near = self.vectorstore.similarity_search_with_score(query, k=wanted)
            good = [(document.page_content, score) for document, score in near if score >= floor]
            hits = [SearchHit(by_text[text], score) for text, score in good if text in by_text]
            if len(hits) >= min(self.k, len(by_text)) or len(good) < wanted:
                return hits[: self.k]
            wanted *= 4

    async def aretrieve(self, query: str, tools: Sequence[BaseTool], runtime: Any) -> list[SearchHit]:
        """`retrieve`, for async code."""
        return await loop_driver().call(self.retrieve, query, tools, runtime)

    def _index(self, by_text: dict[str, BaseTool]) -> None:
        new = {str(uuid5(NAMESPACE_OID, text)): text for text in by_text}
        for document in self.vectorstore.get_by_ids(list(new)):
            new.pop(document.id or "", None)
        if texts := list(new.values()):
            self.vectorstore.add_texts(texts, [{"name": by_text[text].name} for text in texts], ids=list(new))
