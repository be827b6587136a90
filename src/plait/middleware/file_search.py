"""Tools that find files and search their text, under one folder."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Literal, TypeVar

from langchain_core.tools import StructuredTool
from pydantic_core import SchemaError, SchemaValidator, core_schema

from plait.agents.hooks import AgentMiddleware, StateT
from plait.agents.state import ResponseT
from plait.databases.open_files import OpenDatabases
from plait.errors import InvalidGraphError
from plait.middleware._file_tree import FileTree, alternatives, glob_matches
from plait.middleware._options import check_positive
from plait.types import ContextT

__all__ = ["FilesystemFileSearchMiddleware"]

T = TypeVar("T")

MAX_PATTERN_LENGTH = 1000
MAX_RESULTS = 1000
MAX_LINE_LENGTH = 500
MAX_SECONDS = 10.0


class FilesystemFileSearchMiddleware(AgentMiddleware[StateT, ContextT, ResponseT]):
    """Adds `glob_search` and `grep_search`. The model sees `root_path` as "/", and nothing outside it.

    Patterns have ripgrep's syntax and take linear time. No program is started: `use_ripgrep` only
    makes `grep_search` pass over hidden files, as ripgrep does.
    """

    def __init__(
        self, *, root_path: str | Path, use_ripgrep: bool = True, max_file_size_mb: float = 10
    ) -> None:
        check_positive(max_file_size_mb=max_file_size_mb)
        self.root_path, self.use_ripgrep = Path(root_path).resolve(), use_ripgrep
        if self.root_path.is_file():
            raise InvalidGraphError(f"root_path must be a folder, and {str(root_path)!r} is a file.")
        self.max_file_size_bytes = int(max_file_size_mb * 2**20)
        self._tree = FileTree(self.root_path)
        self.glob_search = StructuredTool.from_function(self._glob, name="glob_search")
        self.grep_search = StructuredTool.from_function(self._grep, name="grep_search")
        self.tools = [self.glob_search, self.grep_search]

    def _glob(self, pattern: str, path: str = "/") -> str:
        """List the files under `path` that match a glob such as "**/*.py", the newest first."""
        globs = alternatives(pattern) if len(pattern) <= MAX_PATTERN_LENGTH else None
        if not globs:
            return "Invalid glob pattern"
        if not (start := self._tree.locate(path)):
            return "No files found"
        depth = None if any("**" in glob for glob in globs) else max(map(len, globs))
        report = _Report()
        found = [
            file
            for file in report.in_time(self._tree.walk(start, depth, hidden=True))
            if any(glob_matches(glob, file.relative_to(start).parts) for glob in globs)
        ]
        found.sort(key=_age)
        return report.of(map(self._tree.name_of, found), "No files found")

    def _grep(
        self,
        pattern: str,
        path: str = "/",
        include: str | None = None,
        output_mode: Literal["files_with_matches", "content", "count"] = "files_with_matches",
    ) -> str:
        """Search the text files under `path` for a regular expression (no look-around or back-references).

        `include` is a glob for file names, such as "*.{ts,tsx}". `output_mode` gives the matching files,
        each matching line as file:number:text, or the number of matching lines in each file.
        """
        if max(len(pattern), len(include or "")) > MAX_PATTERN_LENGTH:
            return f"Invalid regex pattern or include: longer than {MAX_PATTERN_LENGTH} characters"
        try:
            # Pydantic's Rust engine never backtracks, so no pattern from the model can hang the run.
            search = SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
        except (SchemaError, ValueError) as error:
            return f"Invalid regex pattern: {str(error).splitlines()[-1].strip()}"
        if (globs := alternatives(include or "*")) is None:
            return "Invalid include pattern"
        report, start = _Report(), self._tree.locate(path)
        files = (
            file
            for file in report.in_time(self._tree.walk(start, None, not self.use_ripgrep) if start else ())
            if any(glob_matches(["**", *glob], file.relative_to(self.root_path).parts) for glob in globs)
        )
        matches, databases = search.isinstance_python, OpenDatabases()
        rows = (row for file in files for row in self._rows(file, matches, output_mode, report, databases))
        return report.of(rows, "No matches found")

    def _rows(
        self, file: Path, matches: Callable[[str], bool], mode: str, report: _Report, databases: OpenDatabases
    ) -> Iterator[str]:
        data, name = self._tree.read(file, self.max_file_size_bytes, databases), self._tree.name_of(file)
        if data is None:
            report.notes.add(f"Files over {self.max_file_size_bytes / 2**20:g} MB were not searched.")
        if not data or b"\0" in data:
            return
        lines = (
            data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").removesuffix("\n").split("\n")
        )
        hits = ((number, line) for number, line in enumerate(report.in_time(lines), 1) if matches(line))
        if mode == "content":
            for number, line in hits:
                more = "..." if len(line) > MAX_LINE_LENGTH else ""
                yield f"{name}:{number}:{line[:MAX_LINE_LENGTH]}{more}"
        elif next(hits, None):
            yield f"{name}:{1 + sum(1 for _ in hits)}" if mode == "count" else name


def _age(file: Path) -> float:
    try:
        return -file.stat().st_mtime
    except OSError:  # deleted since it was listed
        return 0


class _Report:
    """One search's limits. A result that was cut short says so."""

    def __init__(self) -> None:
        self.deadline = time.monotonic() + MAX_SECONDS
        self.notes: set[str] = set()

    def in_time(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            if time.monotonic() > self.deadline:
                self.notes.add(f"Stopped after {MAX_SECONDS:g} seconds. Narrow the search.")
                return
            yield item

    def of(self, rows: Iterable[str], nothing: str) -> str:
        shown = list(islice(rows, MAX_RESULTS + 1))
        if len(shown) > MAX_RESULTS:
            self.notes.add(f"Only the first {MAX_RESULTS} results are shown. Narrow the search.")
        return "\n".join([*(shown[:MAX_RESULTS] or [nothing]), *(f"({note})" for note in sorted(self.notes))])
