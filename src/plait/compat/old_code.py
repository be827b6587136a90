"""The user's own code, for what LangGraph's data refers to: classes, and the reducers of delta channels.

Only what the user names is imported. Left to itself, LangGraph would import whatever the data names.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from plait.codec.classes import kind_of
from plait.codec.lookup import ClassFinder
from plait.codec.standard import FORMS
from plait.errors import PlaitError, SerializationError

_LEFT_TO_LANGGRAPH = {*sys.stdlib_module_names, "langgraph", "numpy", "pydantic"}


class OldCode:
    """The modules or `.py` files that the user has named. Making one imports them."""

    def __init__(self, locations: Sequence[str]) -> None:
        self._modules = [_load(location) for location in locations]

    def vouches_for(self, module: str, name: str) -> bool:
        """Whether this is a class to rebuild. If not, LangGraph's own list of safe types decides."""
        if module == "__main__":
            self._adopt(name)
        elif module.startswith("langchain_core."):
            with suppress(ImportError):
                import_module(module)
        try:
            cls = ClassFinder().named(f"{module}:{name}")
        except SerializationError:
            if module.partition(".")[0] in _LEFT_TO_LANGGRAPH:
                return False
            where = "the script that defines it" if module == "__main__" else module
            raise PlaitError(f"It holds an instance of {module}.{name}. Pass {where} as --code.") from None
        return cls in FORMS or kind_of(cls) is not None

    def _adopt(self, name: str) -> None:
        """A script's classes must stay `__main__`'s, or it would not find them when it next runs.

        That goes for all of them, since LangGraph does not name those inside a Pydantic model.
        """
        for module in self._modules:
            own = {
                key: item
                for key, item in vars(module).items()
                if isinstance(item, type) and item.__module__ == module.__name__ and kind_of(item)
            }
            if name.partition(".")[0] not in own:
                continue
            for key, cls in own.items():
                cls.__module__ = "__main__"
                setattr(sys.modules["__main__"], key, cls)

    def delta_channel(self, field: str) -> tuple[Any, Any]:
        """The reducer of a `DeltaChannel` field, LangGraph's or Plait's, and the type that it starts from."""
        found = dict(self._delta_channels(field))
        if len(found) != 1:
            raise PlaitError(
                f"Field {field!r} is a DeltaChannel, so its value takes its reducer. Pass as --code a module "
                f"or file with the one state class that declares it ({len(found)} reducers were found)."
            )
        return found.popitem()

    def _delta_channels(self, field: str) -> Iterator[tuple[Any, Any]]:
        for cls in [item for module in self._modules for item in vars(module).values()]:
            try:
                hint = get_type_hints(cls, include_extras=True)[field] if isinstance(cls, type) else None
            except (KeyError, NameError, TypeError):
                continue
            while get_args(hint) and get_origin(hint) is not Annotated:  # NotRequired[...] and the like
                hint = get_args(hint)[0]
            for marker in get_args(hint)[1:]:
                if type(marker).__name__ == "DeltaChannel":
                    yield marker.reducer, get_origin(get_args(hint)[0]) or get_args(hint)[0]


def _load(location: str) -> ModuleType:
    is_file = location.endswith(".py")
    folder, name = os.path.split(os.path.abspath(location[:-3])) if is_file else (os.getcwd(), location)
    sys.path.insert(0, folder)
    try:
        return import_module(name)
    except Exception as error:
        raise PlaitError(f"--code {location} could not be imported: {error!r}") from error
