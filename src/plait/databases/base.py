"""What Plait needs from a SQL database, and how it sets up and versions its tables."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeVar

from plait.errors import StorageError

T = TypeVar("T")

_LANGGRAPH_TABLES = (
    {"checkpoints", "writes"},
    {"checkpoints", "checkpoint_blobs"},
    {"store", "store_migrations"},
)


class DuplicateKeyError(StorageError):
    """A row with that key is already there."""


class LockTimeoutError(StorageError):
    """Another transaction has held a row or a table for longer than this one would wait."""


class Transaction(Protocol):
    """Statements take `?` placeholders on every database."""

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Any: ...

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> Any: ...


@dataclass(frozen=True, slots=True)
class Schema:
    """The tables of one stored format. `{blob}` in a statement is the database's type for bytes."""

    name: str
    version: int
    statements: tuple[str, ...]
    moving: str = "put the items into it that LangGraph's store returns from search(())"
    """How to bring LangGraph's data into a new database."""
    uses_returning: bool = False
    """Whether statements on these tables have `returning`, which old versions of SQLite lack."""
    migrate: Callable[[Database, Transaction], None] | None = None
    """Brings the tables of an earlier version to this one. `statements` follow, in the same transaction."""


class Database(ABC):
    """Safe to use from any thread. Every failure is a `StorageError` that names the database."""

    blob: ClassVar[str]
    skip_locked: ClassVar[str] = ""
    """Ends a `select` that locks its rows, and passes over those that another transaction has."""
    is_a_server: ClassVar[bool] = False
    """Whether it can crash, and lose what was not durable, while this process lives on."""
    label: str

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Run one statement that only reads."""

    @abstractmethod
    def transaction(
        self, *, durable: bool = True, evictable: bool = False, wait_seconds: float | None = None
    ) -> AbstractContextManager[Transaction]:
        """Write atomically. A durable transaction, and all before it, are on disk when it ends.

        Where rows are locked one by one, it waits `wait_seconds` for each, and `evict_frozen` may end it
        if it is `evictable`.
        """

    def evict_frozen(self) -> None:  # noqa: B027
        """Roll back the evictable transactions of processes that have stopped half way, if that can be done."""

    def evict_holder(self, key: int) -> None:  # noqa: B027
        """Take all its locks from the process that holds this one, if that can be done."""

    @abstractmethod
    def tables(self) -> set[str]: ...

    @abstractmethod
    def try_lock(self, key: int) -> bool:
        """Take a lock that other processes see, and that ends with this one or soon after. Keys have 62 bits."""

    @abstractmethod
    def unlock(self, key: int) -> None: ...

    def is_free(self, key: int) -> bool:
        """Whether `try_lock` would succeed now."""
        if free := self.try_lock(key):
            self.unlock(key)
        return free

    @abstractmethod
    def close(self) -> None:
        """Close the connections that Plait opened itself."""

    @abstractmethod
    def _setting_up(self) -> AbstractContextManager[Transaction]:
        """A transaction in which no other process is creating tables."""

    def repeatable(self, work: Callable[[], T], *, patient: bool = False) -> T:
        """Do work that is safe to do twice, and do it again if its connection turns out to have dropped.

        If it is `patient`, also wait a while for a server that is away.
        """
        return work()

    def stored_version(self, schema: Schema) -> int | None:
        """The version of `schema` in this database, if it is there. Reads only."""
        tables = self.tables()
        if "plait_formats" in tables:
            for (version,) in self.query("select version from plait_formats where name = ?", (schema.name,)):
                if not isinstance(version, int):
                    raise StorageError(
                        f"{self.label} is damaged: the format of its {schema.name} is {version!r}."
                    )
                if version > schema.version:
                    raise StorageError(
                        f"{self.label} holds {schema.name} in format {version}, but this version of Plait "
                        f"reads up to format {schema.version}. Upgrade Plait."
                    )
                return version
        if any(theirs <= tables for theirs in _LANGGRAPH_TABLES):
            raise StorageError(
                f"{self.label} holds LangGraph's tables, which Plait neither reads nor changes. Use a new "
                f"database, and {schema.moving}"
            )
        return None

    def prepare(self, schema: Schema) -> None:
        """Create the tables of `schema` unless they are there, or migrate those of an earlier version."""
        version = self.stored_version(schema)
        if version is not None and (version == schema.version or schema.migrate is None):
            return
        with self._setting_up() as transaction:
            transaction.execute(
                "create table if not exists plait_formats (name text primary key, version integer not null)"
            )
            # Of several processes that start together, only the first finds the version behind.
            raise_version = "update plait_formats set version = ? where name = ? and version < ?"
            if (
                schema.migrate
                and transaction.execute(raise_version, (schema.version, schema.name, schema.version)).rowcount
            ):
                schema.migrate(self, transaction)
            self.create_tables(schema.statements, transaction)
            transaction.execute(
                "insert into plait_formats values (?, ?) on conflict do nothing",
                (schema.name, schema.version),
            )

    def create_tables(self, statements: Iterable[str], transaction: Transaction) -> None:
        for statement in statements:
            transaction.execute(statement.replace("{blob}", self.blob))
