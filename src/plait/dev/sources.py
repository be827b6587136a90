"""Which files a project is made of, and noticing when they change.

Code counts wherever it is in the project, since a node may import it later. Any other file counts only
if the project read it while it loaded, as it does a prompt. So the database, and the notes that an agent
writes, cause no reload.
"""

from __future__ import annotations

import os
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import watchfiles

_PLAIT = Path(__file__).parents[1]


def is_code(path: Path) -> bool:
    """Also what may be missing at first, and so cannot have been read."""
    return path.suffix == ".py" or path.name in ("langgraph.json", ".env")


def is_installed(path: Path) -> bool:
    """Whether a file is Python's, Plait's or a library's, and so not the project's own."""
    folders = [str(_PLAIT), sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(path.is_relative_to(folder) for folder in folders)


def changes_under(folder: Path, stop: threading.Event, *, recursive: bool) -> Iterator[set[Path]]:
    # Only below the folder: the project itself may well lie in one that has an ignored name.
    ignored = {*watchfiles.DefaultFilter.ignore_dirs, "site-packages"}

    def counts(_: watchfiles.Change, path: str) -> bool:
        return ignored.isdisjoint(Path(path).relative_to(folder).parts) and "/.#" not in path

    changes = watchfiles.watch(
        folder, watch_filter=counts, stop_event=stop, recursive=recursive, ignore_permission_denied=True
    )
    for batch in changes:
        yield {Path(path) for _, path in batch}


@contextmanager
def files_read() -> Iterator[set[Path]]:
    """On exit, the set holds the project's files that the block imported, or opened only to read."""
    read: set[str] = set()
    written: set[str] = set()
    listening = True

    def note(event: str, arguments: tuple[object, ...]) -> None:
        if listening and event == "open":
            path, _, flags = arguments
            if isinstance(path, str | os.PathLike) and isinstance(flags, int):
                (written if flags & (os.O_WRONLY | os.O_RDWR) else read).add(os.fsdecode(path))

    files: set[Path] = set()
    known = set(sys.modules)
    sys.addaudithook(note)  # a hook cannot be removed, only made to do nothing
    try:
        yield files
    finally:
        listening = False
        modules = [module for name, module in sys.modules.copy().items() if name not in known]
        read.update(filter(None, (getattr(module, "__dict__", {}).get("__file__") for module in modules)))
        paths = (Path(name).resolve() for name in read - written if not name.endswith(".pyc"))
        files.update(path for path in paths if not is_installed(path) and not _is_the_systems(path))


def _is_the_systems(path: Path) -> bool:
    return path.parts[1:2] in (("proc",), ("sys",), ("dev",), ("etc",))
