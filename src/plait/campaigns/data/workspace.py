"""The local workspace: imported reports, and what has been set by hand."""

import shutil
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from plait.campaigns.data.budgeting import Budgeting
from plait.campaigns.data.importing import checked, find_import, take_in
from plait.campaigns.data.manifest import Contents, Manifest, StoredTable
from plait.campaigns.data.migration import migrate
from plait.campaigns.data.model import DataError, Imported, ImportOptions
from plait.campaigns.data.querying.plans import Stated
from plait.campaigns.data.querying.source import Snapshot
from plait.campaigns.data.renaming import Renaming
from plait.campaigns.data.shelf import Shelf

if TYPE_CHECKING:
    from plait.campaigns.data.reading.reader import Progress

_ABANDONED_SECONDS = 24 * 3600


class Workspace(Budgeting, Renaming):
    """The imports in one folder, as a `Source`. Threads and processes may read and change it at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._manifest = Manifest(folder / "catalogue.sqlite")
        self._shelf = Shelf(folder, self._manifest)
        self._lock = threading.Lock()
        self._latest = ("", Snapshot([]))

    def import_files(
        self,
        paths: Iterable[str | Path],
        options: ImportOptions | None = None,
        progress: "Progress | None" = None,
    ) -> list[Imported]:
        """Import all of the files or, on any error, none. A file that was imported before replaces itself.

        There is one result for each table: an archive or a workbook may hold several. Where a file can be taken
        in more than one way, it raises an `ImportQuestion`.
        """
        from plait.campaigns.data.reading.reader import read_file

        known = self._read()
        options = checked(options or ImportOptions(), known)
        with self._scratch() as scratch:
            new: list[StoredTable] = []
            for path in paths:
                new += read_file(Path(path), options, [*known.tables, *new], scratch, progress)
            distinct = {table.summary.id: table for table in new}.values()
            arriving = [(table, self._shelf.explored(table, scratch)) for table in distinct]
            with self._editing() as contents:
                told = take_in(arriving, options, contents, self._shelf)
                for table in distinct:
                    (scratch / table.parquet).rename(self.folder / table.parquet)
        return [replace(told[table.summary.id], file=table.summary.file) for table in new]

    def imports(self) -> list[Imported]:
        """What has been imported, oldest first."""
        return [table.summary for table in self._read().tables]

    def remove(self, which: str) -> Imported:
        """Remove the import with this id or file name. Whatever it had replaced counts again."""
        with self._editing() as contents:
            found = find_import(contents, which)
            contents.tables.remove(found)
        return found.summary

    def _snapshot(self) -> Snapshot:
        with self._lock:
            revision = self._manifest.revision()
            if revision != self._latest[0]:
                contents = self._read()
                by_hand = [Stated(*pair) for pair in contents.budgets] + [
                    Stated(*pair) for pair in contents.goals
                ]
                self._latest = (
                    revision,
                    Snapshot(self._shelf.parts(contents.tables), by_hand, contents.renames),
                )
            return self._latest[1]

    def _read(self) -> Contents:
        if self._manifest.is_outdated():
            with self._manifest.editing() as contents:
                if self._manifest.is_outdated():  # Another process may have been first.
                    migrate(contents, self._shelf)
        return self._manifest.read()

    @contextmanager
    def _editing(self) -> Iterator[Contents]:
        self._make_folder()
        if self._manifest.is_outdated():
            self._read()
        with self._manifest.editing() as contents:
            yield contents
        # Under the lock again, so that another process's import is either listed or not yet moved in.
        with self._manifest.locked() as listed:
            for path in self.folder.glob("*.parquet"):
                if path.name not in listed:
                    with suppress(OSError):  # Windows refuses while a reader has it open.
                        path.unlink()

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        self._make_folder()
        for left_over in self.folder.glob("importing-*"):
            with suppress(OSError):
                if time.time() - left_over.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(left_over)
        with tempfile.TemporaryDirectory(
            prefix="importing-", dir=self.folder, ignore_cleanup_errors=True
        ) as scratch:
            yield Path(scratch)

    def _make_folder(self) -> None:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise DataError(
                f"Cannot create {self.folder}: {error.strerror}. Set PLAIT_HOME to another folder."
            ) from error
