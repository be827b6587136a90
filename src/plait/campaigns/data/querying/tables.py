"""Tables as the query layer sees them, wherever they are stored."""

import uuid
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlglot import exp

from plait.campaigns.data.model import DIMENSIONS, LEVELS, MEASURES, Column, DataError

Key = tuple[str | None, ...]

NAME_FIELDS = (*LEVELS, *(f"{level}_id" for level in LEVELS))
BUDGET_AMOUNTS = ("budget", "daily_budget", "impression_budget")
TARGETS = ("target_cpa", "target_cpc", "target_cpm", "target_ctr", "target_roas")
GOAL_VALUES = ("goal_value", *TARGETS)
PLAN_NUMBERS = (*BUDGET_AMOUNTS, *GOAL_VALUES)
PLAN_DATES = ("budget_start", "budget_end")
PLAN_WORDS = ("budget_type", "budget_name", "pacing", "goal_type")
PLAN_FIELDS = (*PLAN_NUMBERS, *PLAN_DATES, *PLAN_WORDS)
FIELDS = tuple(
    dict.fromkeys(("date", "date_end", "currency", *NAME_FIELDS, *DIMENSIONS, *MEASURES, *PLAN_FIELDS))
)


@dataclass(frozen=True)
class Database:
    dialect: str
    fetch: Callable[[str, Sequence[object]], Sequence[Sequence[Any]]]


@dataclass(frozen=True, eq=False)
class Table:
    """Delivery, budgets or both. With `date_end`, a row covers `date` to `date_end` instead of one day."""

    name: str
    database: Database
    relation: exp.Expr
    fields: Mapping[str, exp.Expr]
    columns: Mapping[str, str]
    condition: exp.Expr | None = None
    platform: str | None = None
    currency: str | None = None
    budget_level: str | None = None
    goal_level: str | None = None
    covered_from: date | None = None
    """Days from here to the first row are known to have had no delivery."""
    exported: date | None = None
    warnings: tuple[str, ...] = ()
    extras: tuple[Column, ...] = ()
    all_columns: bool = True
    by_advertiser: bool = True
    """Whether each advertiser's rows are a part of their own."""
    whole: Mapping[str, float] | None = None
    """The account's totals, if the table says that its rows are only some of them."""
    last_active: date | None = None
    """Set if only rows of zeros follow it. Those may be days that had not come when the file was made."""
    imported_on: date | None = None
    id: str = ""
    path: Path | None = None
    """Its Parquet file. A table without one is in a warehouse, and has not been compared with others."""

    def has(self, dimension: str) -> bool:
        return dimension in self.fields or (dimension in LEVELS and f"{dimension}_id" in self.fields)

    @cached_property
    def daily(self) -> bool:
        return "date" in self.fields and "date_end" not in self.fields

    @cached_property
    def levels(self) -> list[str]:
        return [level for level in LEVELS if self.has(level)]

    @cached_property
    def name_columns(self) -> tuple[str, ...]:
        return tuple(name for name in NAME_FIELDS if name in self.fields)

    @cached_property
    def layout(self) -> tuple[tuple[str, str], ...]:
        """Each field with the column that it is stored in."""
        return tuple((name, column.name) for name, column in self.fields.items())

    @cached_property
    def measures(self) -> frozenset[str]:
        return frozenset(MEASURES).intersection(self.fields)

    @cached_property
    def figures(self) -> frozenset[str]:
        """Its measures, and the other columns that hold numbers."""
        return self.measures | {column.key for column in self.extras if column.kind != "text"}

    @cached_property
    def rates(self) -> frozenset[str]:
        return frozenset(column.key for column in self.extras if column.kind == "rate")

    @cached_property
    def advertiser_column(self) -> str | None:
        """The column that its parts are told apart by."""
        columns = [name for name in ("advertiser", "advertiser_id") if name in self.fields]
        return columns[0] if columns and self.by_advertiser else None


def new_relation(purpose: str) -> str:
    """A name for a table in DuckDB's memory."""
    return f"{purpose}_{uuid.uuid4().hex}"


def held_in_memory(origin: Table, relation: str, fields: Mapping[str, exp.Expr]) -> Table:
    """The rows that were drawn from `origin` into `relation`, which is dropped when the result is out of use."""
    table = replace(origin, relation=exp.table_(relation), fields=fields, condition=None)
    weakref.finalize(table, _drop, origin.database, relation).atexit = False
    return table


def _drop(database: Database, relation: str) -> None:
    with suppress(DataError):
        database.fetch(f"DROP TABLE {relation}", [])
