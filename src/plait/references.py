"""Finding a user's object from a reference such as `module:graph` or `path/to/file.py:graph`."""

from __future__ import annotations

import sys
from hashlib import blake2b
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from plait.errors import PlaitError, suggest


class ProjectError(PlaitError):
    """A graph or a `langgraph.json` cannot be loaded."""


def search_first(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def load_object(reference: str, folder: Path) -> Any:
    """Errors in the module's own code keep their traceback, which its author needs."""
    place, _, attribute = reference.rpartition(":")
    if not place or not attribute.isidentifier():
        raise ProjectError(
            f"{reference!r} does not name a graph. Write module:graph or path/to/file.py:graph."
        )
    search_first(folder)
    if place.endswith(".py"):
        module = _import_file((folder / place).resolve(), place)
    elif not all(part.isidentifier() for part in place.split(".")):
        raise ProjectError(f"{place!r} is neither a Python module nor a .py file.")
    else:
        try:
            module = import_module(place)
        except ModuleNotFoundError as error:
            if not f"{place}.".startswith(f"{error.name}."):
                raise
            raise ProjectError(f"There is no module {place!r} in {folder} or among installed ones.") from None
    if not hasattr(module, attribute):
        names = (name for name in vars(module) if not name.startswith("_"))
        raise ProjectError(f"{place} has no {attribute!r}. {suggest(attribute, names)}")
    return getattr(module, attribute)


def _import_file(path: Path, as_written: str) -> ModuleType:
    """Under the name that `import` would give it, since stored classes are known by their module."""
    if not path.is_file():
        raise ProjectError(f"There is no file {path}.")
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").exists():
        root, parts = root.parent, [root.name, *parts]
    search_first(root)
    name = ".".join(parts)
    try:
        found = find_spec(name)
    except (ImportError, ValueError):
        found = None
    if found and found.origin and Path(found.origin).resolve() == path:
        return import_module(name)
    name = f"{path.stem}_{blake2b(as_written.encode(), digest_size=4).hexdigest()}"  # its own name is taken
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]
