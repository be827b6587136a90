"""The manifest: a workspace's list of contents, in SQLite. The rows themselves are in Parquet files that never change.

DuckDB lets only one process open a database for writing, so it holds nothing here. Any number of processes
can read the files, and an import becomes visible in one short SQLite transaction.
"""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, fields, replace
from datetime import date
from pathlib import Path

import msgspec

from plait.campaigns.data.model import (
    Account,
    Budget,
    Column,
    DataError,
    DateOrder,
    DecimalMark,
    Goal,
    Imported,
    ImportOptions,
)
from plait.campaigns.data.querying.parts import Home, Part, Profile
from plait.campaigns.data.querying.renames import StoredRename

FORMAT_VERSION = 2
_WAIT_SECONDS = 30


@dataclass(frozen=True)
class Recipe:
    """How a file was read, so that the next one of its kind can be read the same way."""

    headers: tuple[str, ...]
    names: tuple[str, ...]
    """Some of its campaigns or orders."""
    options: ImportOptions
    """What the user said of it."""
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None


@dataclass(frozen=True)
class Placement:
    """What was decided of one part of a table. `Part` explains the fields."""

    home: Home
    yields_to: frozenset[str] = frozenset()
    blurred: frozenset[str] = frozenset()
    disputes: tuple[str, ...] = ()
    former_accounts: tuple[Account, ...] = ()
    ends_with_part_day: bool = False

    @classmethod
    def of(cls, part: Part) -> "Placement":
        return cls(*(getattr(part, each.name) for each in fields(cls)))

    def apply_to(self, part: Part) -> Part:
        vars(part).update(vars(self))
        return part


@dataclass(frozen=True)
class StoredTable:
    summary: Imported
    parquet: str
    fields: tuple[str, ...]
    platform: str | None = None
    budget_level: str | None = None
    goal_level: str | None = None
    covered_from: date | None = None
    covered_until: date | None = None
    exported: date | None = None
    extras: Mapping[str, Column] = field(default_factory=dict)
    """The columns that no field took, by their name in the Parquet file."""
    whole: Mapping[str, float] | None = None
    """The file's own total for the account, where its rows are only a part of that."""
    recipe: Recipe | None = None
    """None if it was imported in format 1, which also left out the columns that no field took."""
    last_active: date | None = None
    imported_on: date | None = None
    placements: tuple[Placement, ...] = ()
    """In the order of its profiles."""

    def warned(self, warnings: Sequence[str]) -> "StoredTable":
        """The same table with `warnings` in front of its own."""
        return replace(self, summary=replace(self.summary, warnings=(*warnings, *self.summary.warnings)))


@dataclass
class Contents:
    """Everything is oldest first. What was set by hand is kept with its entity's id, if it has one."""

    tables: list[StoredTable] = field(default_factory=list)
    budgets: list[tuple[Budget, str | None]] = field(default_factory=list)
    goals: list[tuple[Goal, str | None]] = field(default_factory=list)
    renames: list[StoredRename] = field(default_factory=list)
    corrected: dict[str, str] = field(default_factory=dict)
    """The ids of the imports that corrections have replaced, each with the id of its correction."""
    new_profiles: dict[str, list[Profile]] = field(default_factory=dict)
    """By Parquet file. They are saved apart, since they are big and never change."""


class Manifest:
    def __init__(self, path: Path) -> None:
        self._path = path

    def revision(self) -> str:
        """Changes whenever the contents do."""
        if not self._path.exists():
            return ""
        with self._transaction("DEFERRED") as connection:
            return "".join(value for (value,) in self._select(connection, "revision"))

    def read(self) -> Contents:
        if not self._path.exists():
            return Contents()
        with self._transaction("DEFERRED") as connection:
            return self._contents(connection)

    def is_outdated(self) -> bool:
        if not self._path.exists():
            return False
        with self._transaction("DEFERRED") as connection:
            return 0 < _version(connection) < FORMAT_VERSION

    def profiles(self, parquets: Sequence[str]) -> dict[str, list[Profile]]:
        if not parquets:
            return {}
        with self._transaction("DEFERRED") as connection:
            rows = connection.execute(
                "SELECT parquet, profiles FROM plait_profiles WHERE parquet IN (SELECT value FROM json_each(?))",
                [msgspec.json.encode(parquets).decode()],
            )
            return {parquet: msgspec.msgpack.decode(blob, type=list[Profile]) for parquet, blob in rows}

    @contextmanager
    def editing(self) -> Iterator[Contents]:
        """The contents, saved when the block ends without an error. Other editors wait their turn."""
        with self._transaction("IMMEDIATE") as connection:
            contents = self._contents(connection)
            yield contents
            connection.execute("CREATE TABLE IF NOT EXISTS plait_campaigns (revision TEXT, contents BLOB)")
            connection.execute(
                "CREATE TABLE IF NOT EXISTS plait_profiles (parquet TEXT PRIMARY KEY, profiles BLOB)"
            )
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            connection.execute("DELETE FROM plait_campaigns")
            connection.execute(
                "INSERT INTO plait_campaigns VALUES (hex(randomblob(8)), ?)",
                [msgspec.json.encode(replace(contents, new_profiles={}))],
            )
            connection.executemany(
                "INSERT OR REPLACE INTO plait_profiles VALUES (?, ?)",
                [(parquet, msgspec.msgpack.encode(each)) for parquet, each in contents.new_profiles.items()],
            )
            connection.execute(
                "DELETE FROM plait_profiles WHERE parquet NOT IN (SELECT value FROM json_each(?))",
                [msgspec.json.encode([table.parquet for table in contents.tables]).decode()],
            )

    @contextmanager
    def locked(self) -> Iterator[set[str]]:
        """The Parquet files in use, which no editor changes until the block ends."""
        with self._transaction("IMMEDIATE") as connection:
            yield {table.parquet for table in self._contents(connection).tables}

    def _contents(self, connection: sqlite3.Connection) -> Contents:
        rows = self._select(connection, "contents")
        return msgspec.json.decode(rows[0][0], type=Contents) if rows else Contents()

    def _select(self, connection: sqlite3.Connection, column: str) -> list[tuple[str]]:
        version = _version(connection)
        if version > FORMAT_VERSION:
            raise DataError(
                f"{self._path.parent} was written by a newer Plait (format {version}). Upgrade Plait."
            )
        return connection.execute(f"SELECT {column} FROM plait_campaigns").fetchall() if version else []

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(
                sqlite3.connect(self._path, timeout=_WAIT_SECONDS, isolation_level=None)
            ) as connection:
                connection.execute(f"BEGIN {mode}")
                yield connection
                connection.execute("COMMIT")
        except (sqlite3.Error, msgspec.DecodeError) as error:
            raise DataError(
                f"The list of imports {self._path} cannot be used ({error}). Set PLAIT_HOME to use another folder."
            ) from error


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])
