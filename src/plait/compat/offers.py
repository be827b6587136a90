"""Reading the table of paths: which modules Plait stands in for, and what it offers in each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import NamedTuple

from plait.compat.paths import PASSED_ALONG, PATHS, SHARED_NAMESPACES


class Offer(NamedTuple):
    """A name of the peers', and the module of Plait's or langchain-core's that has it."""

    name: str
    home: str
    attribute: str  # its name there


def is_taken_over(module: str) -> bool:
    """The rest of an installed `langchain` is left to it, and so is what others add to `langgraph`."""
    if module in PATHS:
        return True
    package, _, child = module.rpartition(".")
    if package in SHARED_NAMESPACES:
        return child in SHARED_NAMESPACES[package]
    return package not in ("", "langchain") and is_taken_over(package)


def offers(sources: Iterable[str]) -> Iterator[Offer]:
    """Lazy, so that finding a name imports no source after its own."""
    for source in sources:
        home, _, names = source.partition(":")
        for entry in names.split() or import_module(home).__all__:
            name, _, attribute = entry.partition("=")
            yield Offer(name, home, attribute or name)


def offer_of(module: str, name: str) -> Offer | None:
    """Where a name in one of the modules of `PATHS` comes from, or None if it is not offered."""
    sources = PATHS[module]
    if "." in module and f"{module}.{name}" not in PATHS:
        sources += PASSED_ALONG
    return next((offer for offer in offers(sources) if offer.name == name), None)
