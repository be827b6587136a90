"""Loading the graphs that a command names, or that a `langgraph.json` lists."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from plait import compat
from plait.cli.config_file import read_config_file
from plait.references import ProjectError, load_object, search_first
from plait.server import loopback
from plait.server.graphs import Graphs
from plait.server.settings import Settings, Webhooks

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
                search_first(root.resolve())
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
