"""Being a langchain-core `Runnable` without importing one.

That import takes about a second, and a plain graph has no use for it. So a compiled graph registers
as a virtual subclass the first time anyone who has loaded langchain-core asks what it is, and it
borrows `batch`, `pipe`, `astream_events` and the rest when they are looked up. Those methods are
written in terms of `invoke` and `astream`, which the graph has.
"""

from __future__ import annotations

import inspect
import sys
from typing import Any

from plait.graph.config import mark_filled_in_limits

_registered: set[type] = set()


class RunnableWhenNeeded:
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` reads this before it consults the registered subclasses."""
        cls = type(self)
        if cls not in _registered and (module := sys.modules.get("langchain_core.runnables.base")):
            mark_filled_in_limits()
            module.Runnable.register(cls)
            _registered.add(cls)
        return cls

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__"):
            from langchain_core.runnables import Runnable

            mark_filled_in_limits()
            if (attribute := inspect.getattr_static(Runnable, name, None)) is not None:
                return attribute.__get__(self, type(self))
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @property
    def InputType(self) -> Any:
        return self.builder.input_schema

    @property
    def OutputType(self) -> Any:
        return self.builder.output_schema

    def __or__(self, other: Any) -> Any:
        return self.pipe(other)

    def __ror__(self, other: Any) -> Any:
        from langchain_core.runnables import RunnableSequence

        mark_filled_in_limits()
        return RunnableSequence(other, self)
