"""What a store written for LangGraph imports. Unlike a checkpointer, such a store works as it is."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Sequence
from types import EllipsisType
from typing import Any, Final, Literal, TypeAlias

from plait.store import BaseStore, Item, SearchItem, TTLConfig
from plait.store.fields import texts_at

NOT_PROVIDED: Final = ...
NotProvided = EllipsisType
NamespaceMatchType: TypeAlias = Literal["prefix", "suffix"]
NamespacePath: TypeAlias = tuple[str, ...]
Result: TypeAlias = Item | list[Item] | list[SearchItem] | list[tuple[str, ...]] | None
EmbeddingsFunc: TypeAlias = Callable[[Sequence[str]], list[list[float]]]
AEmbeddingsFunc: TypeAlias = Callable[[Sequence[str]], Awaitable[list[list[float]]]]
PoolConfig: TypeAlias = dict[str, Any]


def _ensure_ttl(config: TTLConfig | None, ttl: float | EllipsisType | None = ...) -> float | None:
    return (config or {}).get("default_ttl") if isinstance(ttl, EllipsisType) else ttl


def tokenize_path(path: str) -> list[str]:
    """The steps of a path. A dot inside braces does not end one."""
    return re.findall(r"(?:\{[^}]*\}|[^.{])+", path)


def get_text_at_path(obj: object, path: str | list[str]) -> list[str]:
    """The texts that a store would embed for this path of an index's `fields`."""
    return texts_at(obj, [path if isinstance(path, str) else ".".join(path)])


class AsyncBatchedBaseStore(BaseStore):
    """A base for stores that implement only `abatch`, which Plait's `BaseStore` allows for already."""
