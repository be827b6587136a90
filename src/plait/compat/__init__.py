"""LangGraph's and LangChain's import paths, served by Plait. Nothing else in Plait imports this."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from plait.compat.missing import not_offered
from plait.compat.offers import is_taken_over, offer_of, offers
from plait.compat.paths import PATHS, SHARED_NAMESPACES
from plait.errors import PlaitWarning
from plait.lazy import when_imported

__all__ = ["install"]


def install() -> None:
    """Make `langgraph.*` and `langchain.agents.*` resolve to Plait, whether or not they are installed.

    Call it before importing anything that imports them.
    """
    if _FINDER in sys.meta_path:
        return
    loaded = [name for name in sys.modules if is_taken_over(name)]
    if any(name.startswith("langgraph.") for name in loaded):
        warnings.warn(
            "LangGraph was imported before plait.compat.install(), and the names already taken from it are "
            "still LangGraph's. Call install() first, or start the program with `plait run`.",
            PlaitWarning,
            stacklevel=2,
        )
    for name in loaded:
        del sys.modules[name]
    sys.meta_path.insert(0, _FINDER)
    when_imported("plait.graph.config", _add_reserved_keys)  # a worker process may never run a graph


def _add_reserved_keys(module: ModuleType) -> None:
    import_module("plait.compat.configs").add_reserved_keys()


def _public_names(path: str) -> list[str]:
    return sorted({offer.name for offer in offers(PATHS[path]) if not offer.name.startswith("_")})


def _look_up(path: str, name: str) -> Any:
    if name == "__all__":
        return _public_names(path)
    # Tools such as `inspect` probe every module for dunders, which must not import all the sources.
    if (name == "__version__" or not name.startswith("__")) and (offer := offer_of(path, name)):
        return getattr(import_module(offer.home), offer.attribute)
    if (submodule := f"{path}.{name}") in PATHS or submodule in sys.modules:
        return import_module(submodule)
    raise AttributeError(not_offered(submodule))


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name in PATHS:
            spec = ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
            if name == "langchain" or name in SHARED_NAMESPACES:
                spec.submodule_search_locations = _folders(name, path)
            return spec
        lacks_langchain = name.rpartition(".")[0] == "langchain" and not path
        if is_taken_over(name) or lacks_langchain:
            # Every module here is a package, so `from module import missing` arrives here too.
            raise ModuleNotFoundError(not_offered(name))
        return None  # it is another package's, and `find_spec` must be able to say that it is not installed

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = module.__name__
        vars(module).update(__getattr__=partial(_look_up, path), __dir__=partial(_public_names, path))


def _folders(name: str, path: Sequence[str] | None) -> list[str]:
    """Where the modules of a package are that Plait leaves to others."""
    installed = PathFinder.find_spec(name, path)
    return list(installed.submodule_search_locations or ()) if installed else []


_FINDER = _Finder()
