"""Names that are imported on first use, so that nobody pays for what they do not use."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from importlib.abc import Loader
    from importlib.machinery import ModuleSpec


def lazy_exports(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A module `__getattr__`. `homes` maps each module to the names it provides, separated by spaces."""
    home_of = {name: module for module, names in homes.items() for name in names.split()}

    def get(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(home_of[name]), name)
        setattr(sys.modules[package], name, value)
        return value

    return get


def when_imported(name: str, callback: Callable[[ModuleType], None]) -> None:
    """Call back with a module once somebody else has imported it, or now if they already have."""
    sys.meta_path.insert(0, _Watcher(name, callback))
    if name in sys.modules:
        callback(import_module(name))  # which waits, if another thread is still running it


class _Watcher:
    """Finds nothing itself. It stays in place, since removing it could disturb another thread's import."""

    def __init__(self, name: str, callback: Callable[[ModuleType], None]) -> None:
        self.name, self.callback = name, callback

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self.name:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                spec.loader = cast("Loader", _ReportingLoader(cast("Loader", spec.loader), self.callback))
                return spec
        return None


class _ReportingLoader:
    def __init__(self, loader: Loader, callback: Callable[[ModuleType], None]) -> None:
        self.loader, self.callback = loader, callback

    def __getattr__(self, name: str) -> object:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self.loader.exec_module(module)
        self.callback(module)
