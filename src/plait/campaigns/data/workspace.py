"""The local workspace: imported reports, and the budgets and goals set by hand."""

import difflib
import math
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import duckdb
import sqlglot
from sqlglot import exp

from plait.campaigns.data.catalogue import Catalogue, Contents, StoredTable
from plait.campaigns.data.connections import connect, interruptible
from plait.campaigns.data.model import GOAL_METRICS, Budget, DataError, Entity, Goal, Imported, ImportOptions
from plait.campaigns.data.querying.directory import spelling
from plait.campaigns.data.querying.notices import budget_count, notices
from plait.campaigns.data.querying.overlap import BUDGET_HOLDERS
from plait.campaigns.data.querying.plans import PlanT, Stated, clash
from plait.campaigns.data.querying.source import Snapshot, SqlSource
from plait.campaigns.data.querying.tables import Database, Table
from plait.campaigns.data.reading.files import parquet_scan

if TYPE_CHECKING:
    from plait.campaigns.data.reading.reader import Progress

BY_HAND = "set by hand"
_ABANDONED_SECONDS = 24 * 3600


class Workspace(SqlSource):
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
                for table in read_file(Path(path), options or ImportOptions(), scratch, progress)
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

    def set_budget(
        self,
        name: str,
        amount: float,
        start: date | None = None,
        end: date | None = None,
        *,
        unit: Literal["spend", "impressions"] = "spend",
        per_day: bool = False,
    ) -> Budget:
        """Give the entity `name` a budget segment, in place of any that shares a day with it.

        Without dates, it takes those of the entity's latest segment.
        """
        _check_positive(amount, "A budget")
        entity = self._entity(name)
        own = [
            budget for budget in self.budgets() if _belongs(budget, entity) and budget.start and budget.end
        ]
        if own and not per_day and not (start and end):
            start, end = start or own[-1].start, end or own[-1].end
        if not per_day and not (start and end):
            raise DataError(f"The budget of {entity.name!r} needs its dates. Give --start and --end.")
        if start and end and start > end:
            raise DataError(f"The budget would end ({end}) before it starts ({start}).")
        pacing = own[-1].pacing if own else None
        budget = Budget(
            entity.account, entity.level, entity.name, amount, start, end, unit, per_day, pacing, BY_HAND
        )
        with self._editing() as contents:
            contents.budgets = [*self._without(contents.budgets, entity, budget), (budget, entity.id)]
        return budget

    def set_goal(self, name: str, metric: str, value: float) -> Goal:
        """Give the entity `name` a goal. Rates are fractions."""
        if metric not in GOAL_METRICS:
            raise DataError(f"There is no goal metric {metric!r}. Choose from: {', '.join(GOAL_METRICS)}.")
        _check_positive(value, "A goal")
        entity = self._entity(name)
        goal = Goal(entity.account, entity.level, entity.name, metric, value, BY_HAND)
        with self._editing() as contents:
            contents.goals = [*self._without(contents.goals, entity, goal), (goal, entity.id)]
        return goal

    def unset(self, name: str) -> int:
        """Forget the budgets and goals set by hand for `name`, and say how many there were."""
        entity = self._entity(name)
        with self._editing() as contents:
            before = len(contents.budgets) + len(contents.goals)
            contents.budgets = self._without(contents.budgets, entity)
            contents.goals = self._without(contents.goals, entity)
        return before - len(contents.budgets) - len(contents.goals)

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

    def _entity(self, name: str) -> Entity:
        """The entity with this id, this name or this in its name. Budget holders come before their parts."""
        wanted, entities = spelling(name), self.entities()
        tests: tuple[Callable[[Entity], object], ...] = (
            lambda entity: name in (entity.id, entity.name, f"{entity.account}: {entity.name}"),
            lambda entity: any(wanted == spelling(known) for known in (entity.name, *entity.aliases)),
            lambda entity: wanted and wanted in spelling(entity.name),
        )
        for matches in tests:
            for level in BUDGET_HOLDERS:
                found = [entity for entity in entities if entity.level == level and matches(entity)]
                if len(found) == 1:
                    return found[0]
                if found:
                    several = len({entity.account for entity in found}) > 1
                    names = [
                        f"{entity.account}: {entity.name}" if several else entity.name for entity in found
                    ]
                    raise DataError(
                        f"{name!r} matches {len(found)} names. Give one: {', '.join(map(repr, names[:10]))}."
                    )
        near = difflib.get_close_matches(name, [entity.name for entity in entities], 3)
        hint = (
            f"Did you mean {' or '.join(map(repr, near))}?" if near else "Import a report that has it first."
        )
        raise DataError(f"Nothing imported is called {name!r}. {hint}")

    def _without(
        self, plans: list[tuple[PlanT, str | None]], entity: Entity, new: PlanT | None = None
    ) -> list[tuple[PlanT, str | None]]:
        """`plans` less those of `entity`, or only those that clash with `new`."""
        snapshot = self._latest[1]
        return [
            (plan, id)
            for plan, id in plans
            if snapshot.owner(Stated(plan, id)) != entity or (new and not clash(plan, new))
        ]


def _belongs(budget: Budget, entity: Entity) -> bool:
    return (budget.account, budget.level, budget.name) == (entity.account, entity.level, entity.name)


def _check_positive(value: float, what: str) -> None:
    if not (math.isfinite(value) and value > 0):
        raise DataError(f"{what} must be more than zero, not {value:g}.")
