"""Subclasses of Plait's classes that add what only programs written for the peers ask of them."""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Iterable


class Adapter(ABCMeta):
    """An instance of the class that `_adapts` names passes `isinstance` for the adapter too.

    Plait makes some objects itself, such as an agent's `ToolNode`, and libraries test what they are.
    """

    def __subclasscheck__(cls, subclass: type) -> bool:
        return vars(cls).get("_adapts") in subclass.__mro__ or super().__subclasscheck__(subclass)


def overridden(instance: object, adapter: type, names: Iterable[str]) -> list[str]:
    """Those of `names` that the instance's class defines differently than the adapter does, if it does."""
    cls = type(instance)
    return [name for name in names if getattr(cls, name, None) is not getattr(adapter, name, None)]
