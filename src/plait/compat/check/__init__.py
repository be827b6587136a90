"""`plait check`: where a project, or a package that it imports, uses what Plait lacks or treats differently.

Nothing of the project's is imported or run. `sources` reads its files, `dependencies` finds the installed
packages that it reaches, and `names`, `storage` and `behaviour` each look at one file's syntax.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from plait.compat.check import behaviour, names, storage
from plait.compat.check.dependencies import Environment
from plait.compat.check.findings import Finding
from plait.compat.check.sources import Source, Unreadable, imported_packages, project_files, read
from plait.errors import PlaitError

_IF_UNREAD = "If it needs a newer Python, run `plait check` with that. Otherwise look through it by hand."
_RULES = (names.problems, storage.problems, behaviour.problems)


class Report(NamedTuple):
    """What was found, and how much was read to find it."""

    findings: list[Finding]
    files: int
    packages: list[str]  # the installed ones that were read


def check(path: Path) -> Report:
    """Read a project's folder or one file, and the installed packages that it reaches."""
    if not path.exists():
        raise PlaitError(f"{path} does not exist. Give the folder of a project, or one of its files.")
    environment, files = Environment(path), list(project_files(path))
    findings: list[Finding] = []
    imported: set[str] = set()
    for file in files:
        findings += _findings(file, environment, imported)
    own = {part.removesuffix(".py") for file in files for part in file.relative_to(path).parts}
    packages = []
    for package, its_files in environment.reached_from(imported - own):
        packages.append(package)
        for file in its_files:
            findings += (each._replace(package=package) for each in _findings(file, environment, set()))
    return Report(findings, len(files), packages)


def _findings(file: Path, environment: Environment, imported: set[str]) -> Iterator[Finding]:
    """Adds the packages that the file imports to `imported`."""
    for source in read(file):
        if isinstance(source, Unreadable):
            yield Finding(file, source.cell, source.line, "unread", source.reason, _IF_UNREAD)
        else:
            imported.update(imported_packages(source.tree))
            yield from _in_order(source, environment)


def _in_order(source: Source, environment: Environment) -> Iterable[Finding]:
    found = {
        Finding(source.file, source.cell, *problem)
        for rule in _RULES
        for problem in rule(source, environment)
    }
    return sorted(found)
