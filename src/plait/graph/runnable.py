"""Being a langchain-core `Runnable` without importing one.

That import takes about a second, and a plain graph has no use for it. So a compiled graph becomes a
virtual subclass at the moment when somebody else loads `Runnable`, and it borrows `batch`, `pipe` and
the rest when they are looked up. Those methods are written in terms of `invoke` and `astream`, which
the graph has.
"""

from __future__ import annotations

import inspect
from types import ModuleType
from typing import Any

from plait.graph.config import mark_filled_in_limits
from plait.lazy import when_imported

_PUBLIC_METHODS = """
    abatch abatch_as_completed as_tool assign astream_events astream_log atransform batch batch_as_completed bind
    config_specs get_prompts input_schema map output_schema pick pipe stream_events transform with_alisteners
    with_fallbacks with_listeners with_retry with_types
"""


def _borrow(name: str, instance: object, owner: type) -> Any:
    from langchain_core.runnables import Runnable

    attribute = inspect.getattr_static(Runnable, name, None)
    if attribute is None:
        raise AttributeError(f"{owner.__name__!r} object has no attribute {name!r}")
    return attribute.__get__(instance, owner)


class _Borrowed:
    """Makes a borrowed method part of the class, where `dir` and a mock's `spec` find it."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type) -> Any:
        return _borrow(self.name, instance, owner)


class RunnableWhenNeeded:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return _borrow(name, self, type(self))

    @property
    def InputType(self) -> Any:
        """The class of the input."""
        return self.builder.input_schema

    @property
    def OutputType(self) -> Any:
        """The class of the output."""
        return self.builder.output_schema

    def __or__(self, other: Any) -> Any:
        return self.pipe(other)

    def __ror__(self, other: Any) -> Any:
        from langchain_core.runnables import RunnableSequence

        return RunnableSequence(other, self)


def _register(module: ModuleType) -> None:
    mark_filled_in_limits()
    module.Runnable.register(RunnableWhenNeeded)


for _name in _PUBLIC_METHODS.split():
    setattr(RunnableWhenNeeded, _name, _Borrowed(_name))
when_imported("langchain_core.runnables.base", _register)
