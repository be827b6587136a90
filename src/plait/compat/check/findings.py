"""What a check finds."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

Kind: TypeAlias = Literal["lacks", "differs", "unread"]
"""It fails or does nothing under Plait; it runs, but not quite as before; or the file could not be parsed."""


class Problem(NamedTuple):
    """What a rule reports about one line."""

    line: int
    kind: Kind
    what: str
    way_out: str


class Finding(NamedTuple):
    """A problem, and the file that it is in."""

    file: Path
    cell: int  # in a notebook, counting from 1; otherwise 0
    line: int
    kind: Kind
    what: str
    way_out: str
    package: str = ""  # the installed package that holds the file, if it is not the project's own
