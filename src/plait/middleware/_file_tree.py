"""The files under a root. Nothing outside it is listed or opened, wherever links point."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from plait.databases.open_files import OpenDatabases

_MOST_ALTERNATIVES = 256
_BRACES = re.compile(r"\{([^{}]+)\}")


class FileTree:
    def __init__(self, root: Path) -> None:
        self.root = root

    def locate(self, path: str) -> Path | None:
        """The place that a path names, taking "/" as the root, if it exists inside."""
        try:
            place = (self.root / path.lstrip("/")).resolve(strict=True)
        except (OSError, RuntimeError, ValueError):
            return None
        return place if place.is_relative_to(self.root) else None

    def name_of(self, path: Path) -> str:
        return os.fsencode(f"/{path.relative_to(self.root).as_posix()}").decode(errors="replace")

    def walk(self, start: Path, depth: int | None, hidden: bool) -> Iterator[Path]:
        """Regular files, down to `depth` levels. Links to folders are not entered."""
        if start.is_file():
            yield start
        for folder, folders, files in os.walk(start):
            here = Path(folder)
            deeper = depth is None or len(here.parts) - len(start.parts) + 1 < depth
            folders[:] = sorted(name for name in folders if deeper and (hidden or name[0] != "."))
            for path in (here / name for name in sorted(files) if hidden or name[0] != "."):
                if os.path.isfile(path) and (not path.is_symlink() or self._target(path)):
                    yield path

    def read(self, path: Path, most: int, databases: OpenDatabases) -> bytes | None:
        """None if the file is larger than `most` bytes. One that cannot or must not be read counts as empty."""
        try:
            if (target := self._target(path)) is None or target in databases:
                return b""
            if target.stat().st_size > most:
                return None
            with target.open("rb") as file:
                return file.read(most)
        except OSError:
            return b""

    def _target(self, path: Path) -> Path | None:
        return self.locate(path.relative_to(self.root).as_posix())


def alternatives(pattern: str) -> list[list[str]] | None:
    """The parts of each glob that braces stand for. None if the braces do not pair or give too many."""
    patterns = [pattern]
    while any(found := [_BRACES.search(item) for item in patterns]):
        patterns = [
            item[: braces.start()] + option + item[braces.end() :] if braces else item
            for item, braces in zip(patterns, found, strict=True)
            for option in (braces[1].split(",") if braces else [""])
        ]
        if len(patterns) > _MOST_ALTERNATIVES:
            return None
    if any(char in item for item in patterns for char in "{}\0\n"):
        return None
    return [[part for part in item.split("/") if part != "."] for item in patterns]


def glob_matches(glob: list[str], parts: tuple[str, ...]) -> bool:
    """`**` stands for any number of folders."""
    reached = {0}
    for piece in glob:
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {i + 1 for i in reached if i < len(parts) and fnmatchcase(parts[i], piece)}
        if not reached:
            return False
    return len(parts) in reached
