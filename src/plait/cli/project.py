"""Loading the graphs that a command names, or that a `langgraph.json` lists."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from plait import compat
from plait.cli.config_file import ProjectError, read_config_file
from plait.errors import suggest
from plait.server import loopback
from plait.server.graphs import Graphs
from plait.server.settings import Settings, Webhooks

__all__ = ["DEFAULT_CONFIG", "Project", "ProjectError", "load_object", "load_project"]

DEFAULT_CONFIG = Path("langgraph.json")


@dataclass
class Project:
    graphs: dict[str, Any] = field(default_factory=dict)  # by name: graphs, builders and factories
    descriptions: dict[str, str] = field(default_factory=dict)
    store_options: dict[str, Any] = field(default_factory=dict)  # `index` and `ttl`, for `open_store`
    auth: object = None
    settings: Settings = field(default_factory=Settings)
    folder: Path = field(default_factory=Path.cwd)

    def open(self, db: str) -> Graphs:
        """Its graphs, with a checkpointer and a store in `db`. Close them when done."""
        return Graphs(
            self.graphs, db, descriptions=self.descriptions, store_options=self.store_options, auth=self.auth
        )

    def add(self, name: str, reference: str, folder: Path) -> None:
        if name in self.graphs:
            raise ProjectError(f"Two graphs are called {name!r}. Name one yourself: NAME={reference}")
        self.graphs[name] = load_object(reference, folder)


def load_project(targets: Sequence[str] = (), config: Path | None = None) -> Project:
    """A target is `[name=]module:attribute` or `[name=]path.py:attribute`.

    With neither targets nor a config, the `langgraph.json` in the current folder is read.
    """
    compat.install()
    loopback.install()
    project = Project()
    if config is None and not targets:
        if not DEFAULT_CONFIG.exists():
            raise ProjectError(
                "Name a graph, as in agent.py:graph or my_package.agent:graph, or pass --config langgraph.json."
            )
        config = DEFAULT_CONFIG
    if config:
        _read_config(config, project)
    for target in targets:
        name, _, reference = target.rpartition("=")
        project.add(name or reference.rpartition(":")[2], reference, Path.cwd())
    if not project.graphs:
        raise ProjectError(f'{config} lists no graphs. Add one: "graphs": {{"agent": "./agent.py:graph"}}')
    return project


def _read_config(path: Path, project: Project) -> None:
    settings = read_config_file(path)
    folder = project.folder = path.resolve().parent
    for name, value in _environment(settings.env, folder).items():
        os.environ.setdefault(name, value)
    for dependency in settings.dependencies:
        for root in (folder / dependency / "src", folder / dependency):
            if dependency.startswith(".") and root.is_dir():
                _search_first(root.resolve())
    for name, entry in settings.graphs.items():
        project.add(name, entry if isinstance(entry, str) else entry.path, folder)
        if not isinstance(entry, str) and entry.description:
            project.descriptions[name] = entry.description
    index, ttl = settings.store.index, settings.store.ttl
    if index and ".py:" in str(index.embed):
        index.embed = load_object(index.embed, folder)
    if index or ttl:
        project.store_options = {"index": _given(index), "ttl": _given(ttl)}
    if settings.auth:
        project.auth = load_object(settings.auth.path, folder)
    settings.webhooks.headers = _webhook_headers(settings.webhooks)
    project.settings = Settings(
        http=settings.http,
        auth=settings.auth,
        thread_ttl=settings.checkpointer.ttl,
        webhooks=settings.webhooks,
    )


def _webhook_headers(webhooks: Webhooks) -> dict[str, str]:
    """With each `${{ env.NAME }}` filled in."""

    def variable(match: re.Match[str]) -> str:
        name = match[1]
        if not name.startswith(webhooks.env_prefix):
            raise ProjectError(
                f"A webhook header uses {name}, which does not start with {webhooks.env_prefix!r}."
            )
        if name not in os.environ:
            raise ProjectError(f"A webhook header uses {name}, which is not set.")
        return os.environ[name]

    return {
        name: re.sub(r"\$\{\{\s*env\.(\w+)\s*\}\}", variable, text) for name, text in webhooks.headers.items()
    }


def _given(section: msgspec.Struct | None) -> dict[str, Any] | None:
    if section is None:
        return None
    return {name: value for name, value in msgspec.structs.asdict(section).items() if value is not None}


def _environment(env: str | dict[str, str] | None, folder: Path) -> dict[str, str]:
    if not isinstance(env, str):
        return env or {}
    if not (folder / env).is_file():  # usual in a fresh clone, and where secrets come from the environment
        print(f"warning: the env file {folder / env} does not exist.", file=sys.stderr)
        return {}
    from dotenv import dotenv_values

    return {name: value for name, value in dotenv_values(folder / env).items() if value is not None}


def _search_first(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


def load_object(reference: str, folder: Path) -> Any:
    """Errors in the module's own code keep their traceback, which its author needs."""
    place, _, attribute = reference.rpartition(":")
    if not place or not attribute.isidentifier():
        raise ProjectError(
            f"{reference!r} does not name a graph. Write module:graph or path/to/file.py:graph."
        )
    _search_first(folder)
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
    _search_first(root)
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
