"""The installed packages that a project imports, found by their files and metadata alone."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib.metadata import distributions
from pathlib import Path

# Plait replaces the first two, and runs on the others as they are.
_NOT_READ = {"langchain", "langgraph", "langchain_core", "langgraph_sdk", "langsmith", "plait"}
_IMPORT = re.compile(rb"^[ \t]*(?:from|import)[ \t]+(\w+)", re.MULTILINE)
_MENTION = re.compile(rb"langgraph|langchain[. \r\n]|checkpoint_(?:blobs|writes)")


class Environment:
    """The project's own `.venv` or `venv` if it has one, and otherwise the one that Plait runs in."""

    def __init__(self, project: Path) -> None:
        root = project if project.is_dir() else project.parent
        patterns = [f"{name}/{lib}/site-packages" for name in (".venv", "venv") for lib in ("lib/*", "Lib")]
        own = [folder for pattern in patterns for folder in root.glob(pattern)]
        self.folders = own or [Path(entry) for entry in sys.path if entry]

    def find(self, module: str) -> Path | None:
        """The folder or the file of a module."""
        for folder in self.folders:
            path = folder.joinpath(*module.split("."))
            if path.is_dir():
                return path
            if path.with_suffix(".py").is_file():
                return path.with_suffix(".py")
        return None

    def reached_from(self, imported: Iterable[str]) -> Iterator[tuple[str, list[Path]]]:
        """Each package that mentions the peers, with the files that do.

        A package's own imports are followed only to those that declare that they build on the peers.
        """
        seen = {*_NOT_READ, *sys.stdlib_module_names}
        queue = sorted(imported)
        for package in queue:
            if package in seen or not (path := self.find(package)):
                continue
            seen.add(package)
            mentioning = []
            for file in sorted(path.rglob("*.py")) if path.is_dir() else [path]:
                content = file.read_bytes() if file.is_file() else b""
                queue += sorted(
                    self._built_on_peers.intersection(map(bytes.decode, _IMPORT.findall(content)))
                )
                if _MENTION.search(content):
                    mentioning.append(file)
            if mentioning:
                yield package, mentioning

    @cached_property
    def _built_on_peers(self) -> set[str]:
        packages: set[str] = set()
        for distribution in distributions(path=[str(folder) for folder in self.folders]):
            required = [line for line in distribution.requires or () if "extra ==" not in line]
            if any(line.lower().startswith(("langchain", "langgraph")) for line in required):
                packages.update(file.parts[0].removesuffix(".py") for file in distribution.files or ())
        return packages
