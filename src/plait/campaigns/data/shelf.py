"""The Parquet files of a workspace, as the tables and parts that the query layer reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import duckdb
import sqlglot
from duckdb import DuckDBPyConnection
from sqlglot import exp

from plait.campaigns.data.connections import interruptible, parquet_scan, shared
from plait.campaigns.data.manifest import Manifest, Placement, StoredTable
from plait.campaigns.data.model import Account, DataError
from plait.campaigns.data.querying.exploring import explore, store_cells
from plait.campaigns.data.querying.parts import Home, Part, Profile
from plait.campaigns.data.querying.tables import Database, Table


class Shelf:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self._manifest = folder, manifest
        self._database = Database("duckdb", self.fetch)
        self._profiles: dict[str, list[Profile]] = {}

    @cached_property
    def duckdb(self) -> DuckDBPyConnection:
        database = shared()
        with database.cursor() as cursor:
            cursor.execute("SET GLOBAL parquet_metadata_cache = true")
        return database

    def parts(self, tables: Sequence[StoredTable]) -> list[Part]:
        """Those of the imports that have been placed. They are new objects, so an import may change them."""
        known = self._profiles
        unread = [stored.parquet for stored in tables if stored.parquet not in known]
        known = {**known, **self._manifest.profiles(unread)}
        parts = []
        for stored in tables:
            table = self._table(stored, self.folder)
            if not stored.placements:  # Its file could not be read when the workspace was migrated.
                parts += self.explored(stored, self.folder)
            for profile, placed in zip(known.get(stored.parquet, ()), stored.placements, strict=False):
                parts.append(placed.apply_to(Part(table, profile, placed.home)))
        self._profiles = {
            stored.parquet: known[stored.parquet] for stored in tables if stored.parquet in known
        }
        return parts

    def explored(self, stored: StoredTable, folder: Path) -> list[Part]:
        """The parts of a table that has not been placed yet, in the homes that it states."""
        table = self._table(stored, folder)
        parts = [
            Part(table, profile, Home(Account(stored.platform or "table", profile.currency)))
            for profile in explore(table)
        ]
        if table.measures:
            for part in parts:
                store_cells(part)
        return parts

    def fetch(self, sql: str, parameters: Sequence[object]) -> list[tuple[Any, ...]]:
        try:
            with self.duckdb.cursor() as cursor, interruptible(cursor):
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

    def _table(self, stored: StoredTable, folder: Path) -> Table:
        extras = stored.extras
        path = (folder / stored.parquet).absolute()
        return Table(
            name=stored.summary.file,
            database=self._database,
            relation=exp.var(parquet_scan(path)),
            fields=_fields(stored.fields, tuple((column.key, name) for name, column in extras.items())),
            columns=stored.summary.columns,
            condition=_data_rows(str(stored.covered_until or "")),
            platform=stored.platform,
            currency=stored.summary.currency,
            budget_level=stored.budget_level,
            goal_level=stored.goal_level,
            covered_from=stored.covered_from,
            exported=stored.exported,
            warnings=stored.summary.warnings,
            extras=tuple(extras.values()),
            all_columns=stored.recipe is not None,
            whole=stored.whole,
            last_active=stored.last_active,
            imported_on=stored.imported_on,
            id=stored.summary.id,
            path=path,
        )


def placed(tables: Iterable[StoredTable], parts: Sequence[Part]) -> list[StoredTable]:
    """Those of `tables` that still have `parts`, with what has been decided of each."""
    by_id: dict[str, list[Part]] = {}
    for part in parts:
        by_id.setdefault(part.table.id, []).append(part)
    return [
        _with_placements(stored, by_id[stored.summary.id]) for stored in tables if stored.summary.id in by_id
    ]


def _with_placements(stored: StoredTable, parts: Sequence[Part]) -> StoredTable:
    placements = tuple(map(Placement.of, parts))
    if placements == stored.placements:
        return stored
    accounts = [part.home.account for part in parts]
    clients = tuple(sorted({account.client for account in accounts if account.client}))
    summary = replace(stored.summary, platform=accounts[0].platform, clients=clients)
    return replace(stored, summary=summary, placements=placements)


# Daily imports have the same columns, and making these objects for each would take longer than the query.
@lru_cache(maxsize=256)
def _fields(fields: tuple[str, ...], extras: tuple[tuple[str, str], ...]) -> Mapping[str, exp.Expr]:
    return {key: exp.column(name, quoted=True) for key, name in (*zip(fields, fields, strict=True), *extras)}


@lru_cache(maxsize=256)
def _data_rows(until: str) -> exp.Expr:
    return sqlglot.condition("role = 'data'" + (f" AND date <= '{until}'" if until else ""), "duckdb")
