"""Keywords that LangGraph lets pass. Many programs have one, such as `invoke(state, recursion_limit=50)`."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping
from typing import Any

from plait.errors import PlaitWarning, suggest


def known_keywords(
    taker: str, keywords: Mapping[str, Any], known: Collection[str], *, stacklevel: int = 3
) -> dict[str, Any]:
    """Those of `keywords` that are `known`. Each of the others gets a warning, since it does nothing."""
    for name in keywords:
        if name not in known:
            message = f"{taker} ignores {name}=, as it does in LangGraph. {suggest(name, known)}"
            warnings.warn(message, PlaitWarning, stacklevel=stacklevel)
    return {name: value for name, value in keywords.items() if name in known}
