"""The local workspace: imported reports, and the budgets and goals set by hand."""

import shutil
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import sqlglot
from sqlglot import exp

from plait.campaigns.data.catalogue import Catalogue, Contents, StoredTable
from plait.campaigns.data.connections import connect, interruptible
from plait.campaigns.data.model import DataError, Imported, ImportOptions
from plait.campaigns.data.planning import Planning
from plait.campaigns.data.querying.notices import budget_count, notices
from plait.campaigns.data.querying.plans import Stated
from plait.campaigns.data.querying.source import Snapshot
from plait.campaigns.data.querying.tables import Database, Table
from plait.campaigns.data.reading.files import parquet_scan

if TYPE_CHECKING:
    from plait.campaigns.data.reading.reader import Progress

_ABANDONED_SECONDS = 24 * 3600


class Workspace(Planning):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._catalogue = Catalogue(folder / "catalogue.sqlite")
        self._duckdb = connect()
        self._duckdb.execute("SET GLOBAL parquet_metadata_cache = true")
        self._database = Database("duckdb", self._fetch)
        self._lock = threading.Lock()
        self._tables: dict[str, Table] = {}
        self._latest = ("", Snapshot([]))

    def import_files(
        self,
        paths: Iterable[str | Path],
        options: ImportOptions | None = None,
        progress: "Progress | None" = None,
    ) -> list[Imported]:
        """Import all of the files or, on any error, none. A file that was imported before replaces itself.

        There is one result for each table: an archive or a workbook may hold several.
        """
        from plait.campaigns.data.reading.reader import read_file

        with self._scratch() as scratch:
            new = [
                table
                for path in paths
                for table in read_file(
                    Path(path), options or ImportOptions(), self._catalogue.read().tables, scratch, progress
                )
            ]
            # Of two exports given together, the one that runs later is the newer.
            arriving = sorted(
                {table.summary.id: table for table in new}.values(),
                key=lambda t: t.summary.last_date or date.max,
            )
            described = self._describe(arriving, scratch)
            with self._editing() as contents:
                for table in described.values():
                    (scratch / table.parquet).rename(self.folder / table.parquet)
                contents.tables = [table for table in contents.tables if table.summary.id not in described]
                contents.tables += described.values()
        return [replace(described[table.summary.id].summary, file=table.summary.file) for table in new]

    def imports(self) -> list[Imported]:
        """What has been imported, oldest first."""
        return [table.summary for table in self._catalogue.read().tables]

    def remove(self, which: str) -> Imported:
        """Remove the import with this id or file name. Whatever it had replaced counts again."""
        with self._editing() as contents:
            found = [table for table in contents.tables if which == table.summary.id] or [
                table for table in contents.tables if table.summary.file in (which, Path(which).name)
            ]
            if not found:
                raise DataError(f"There is no import {which!r}. See them with: plait campaigns imports")
            if len(found) > 1:
                ids = ", ".join(table.summary.id for table in found)
                raise DataError(f"{len(found)} imports are called {which!r}. Give one of their ids: {ids}.")
            contents.tables.remove(found[0])
        return found[0].summary

    def _snapshot(self) -> Snapshot:
        with self._lock:
            revision = self._catalogue.revision()
            if revision != self._latest[0]:
                self._latest = (revision, self._snapshot_of(self._catalogue.read()))
            return self._latest[1]

    def _snapshot_of(self, contents: Contents, arriving: Sequence[Table] = ()) -> Snapshot:
        self._tables = {
            stored.parquet: self._tables.get(stored.parquet) or self._table(stored, self.folder)
            for stored in contents.tables
        }
        by_hand = [Stated(*pair) for pair in contents.budgets] + [Stated(*pair) for pair in contents.goals]
        return Snapshot([*self._tables.values(), *arriving], by_hand)

    def _table(self, stored: StoredTable, folder: Path) -> Table:
        wanted = "role = 'data'" + (f" AND date <= '{stored.covered_until}'" if stored.covered_until else "")
        return Table(
            name=stored.summary.file,
            database=self._database,
            relation=sqlglot.parse_one(parquet_scan(folder / stored.parquet), dialect="duckdb"),
            fields={name: exp.column(name, quoted=True) for name in stored.fields}
            | {column.key: exp.column(name) for name, column in (stored.extras or {}).items()},
            extras=tuple((stored.extras or {}).values()),
            all_columns=stored.extras is not None,
            columns=stored.summary.columns,
            condition=sqlglot.condition(wanted, "duckdb"),
            platform=stored.platform,
            currency=stored.summary.currency,
            budget_level=stored.budget_level,
            goal_level=stored.goal_level,
            covered_from=stored.covered_from,
            exported=stored.exported,
            warnings=stored.summary.warnings,
        )

    def _fetch(self, sql: str, parameters: Sequence[object]) -> list[tuple[Any, ...]]:
        try:
            with self._duckdb.cursor() as cursor, interruptible(cursor):
                return cursor.execute(sql, parameters).fetchall()
        except duckdb.OutOfMemoryException as error:
            raise DataError(
                "There is not enough memory to answer. Close other programs, or remove some imports."
            ) from error
        except duckdb.Error as error:
            # Damage inside a Parquet file is reported with the base class itself.
            if type(error) not in (duckdb.Error, duckdb.IOException, duckdb.InvalidInputException):
                raise
            raise DataError(
                f"A file of the workspace is missing or damaged ({str(error).splitlines()[0]}). "
                "Ask again; if that fails, remove its import and import the file anew."
            ) from error

    def _describe(self, arriving: Sequence[StoredTable], scratch: Path) -> dict[str, StoredTable]:
        """The arriving tables by id, with what each will mean for the rest."""
        ids = {stored.summary.id for stored in arriving}
        contents = self._catalogue.read()
        contents.tables = [stored for stored in contents.tables if stored.summary.id not in ids]
        tables = [self._table(stored, scratch) for stored in arriving]
        with self._lock:
            snapshot = self._snapshot_of(contents, tables)
        described = {}
        for stored, table in zip(arriving, tables, strict=True):
            warnings = (*stored.summary.warnings, *notices(snapshot, table))
            summary = replace(stored.summary, warnings=warnings, budgets=budget_count(table))
            described[summary.id] = replace(stored, summary=summary)
        return described

    @contextmanager
    def _editing(self) -> Iterator[Contents]:
        self._make_folder()
        with self._catalogue.editing() as contents:
            yield contents
        # Under the lock again, so that another process's import is either listed or not yet moved in.
        with self._catalogue.editing() as contents:
            listed = {stored.parquet for stored in contents.tables}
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
