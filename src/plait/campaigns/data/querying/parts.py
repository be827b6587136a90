"""The parts of a table: the rows of one advertiser in one currency, with what is known of them short of figures.

A workspace stores each part's profile, so that opening a year of imports reads none of their rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

import msgspec

from plait.campaigns.data.model import Account
from plait.campaigns.data.querying.days import ALWAYS, Span
from plait.campaigns.data.querying.sql import Select
from plait.campaigns.data.querying.tables import PLAN_DATES, Key, Table

Cell = tuple[int, Key, str]
"""A position in `Profile.names`, the values of further columns, and the days on which such rows exist.

The days are hexadecimal bits from the part's first day. A row that covers several days is a cell of its own.
"""


class Profile(msgspec.Struct):
    """One part of a table."""

    currency: str | None
    advertiser: str | None
    rows: int = 0
    blank_costs: int = 0
    spans: list[Span] = []
    names: list[Key] = []
    """Each combination of names and ids, the last seen last."""
    plans: list[dict[str, Any]] = []
    sightings: list[tuple[int, int, date | None, date | None]] = []
    """Positions in `names` and `plans`, with the first and last day on which they are seen together."""
    splits: tuple[str, ...] = ()
    """The columns that tell apart the rows of one item on one day."""
    cells: list[Cell] | None = None
    """By `splits`, unless there are very many."""

    def members(self, name_columns: Sequence[str]) -> list[dict[str, Any]]:
        names = [dict(zip(name_columns, each, strict=True)) for each in self.names]
        plans = [
            {
                key: date.fromisoformat(value) if value and key in PLAN_DATES else value
                for key, value in plan.items()
            }
            for plan in self.plans
        ]
        return [
            {**names[name], **plans[plan], "first_seen": first, "last_seen": last}
            for name, plan, first, last in self.sightings
        ]


@dataclass(frozen=True, slots=True)
class Home:
    """Where a part counts. Two parts can hold the same delivery only if they have the same home."""

    account: Account
    advertiser: str | None = None
    """Tells apart a client's ad accounts on one platform."""
    segment: str | None = None
    """Tells apart exports that are filtered by something that they do not show, and so add up."""


@dataclass(eq=False)
class Part:
    """The rows of a table that are one advertiser's, in one currency."""

    table: Table
    profile: Profile
    home: Home
    yields_to: frozenset[str] = frozenset()
    """The ids of the tables that count before it, wherever both hold the same delivery."""
    blurred: frozenset[str] = frozenset()
    """Columns whose values other reports write differently, so that rows cannot be matched by them."""
    disputes: tuple[str, ...] = ()
    """The ids of the tables that disagree with it, where nobody has said which is right."""
    former_accounts: tuple[Account, ...] = ()
    ends_with_part_day: bool = False
    """Another report has shown that its last day is incomplete."""
    cells: dict[tuple[str, ...], Sequence[Cell]] = field(default_factory=dict)
    """What `exploring.cells_of` has fetched, by the columns asked for."""

    @property
    def currency(self) -> str | None:
        return self.profile.currency

    @property
    def client(self) -> str | None:
        return self.home.account.client

    @property
    def spans(self) -> list[Span]:
        """The runs of days that it has rows for."""
        return self.profile.spans

    @property
    def dated(self) -> bool:
        return self.spans != [ALWAYS]

    @property
    def first_day(self) -> date:
        return self.spans[0][0]

    @property
    def last_day(self) -> date:
        return self.spans[-1][1]

    @property
    def last_active(self) -> date:
        """The day on which its data ends, not counting rows of zeros."""
        return min(self.table.last_active or date.max, self.last_day)

    @cached_property
    def members(self) -> list[dict[str, Any]]:
        """Each combination of names, ids, budget and goal in it, the last seen last."""
        return self.profile.members(self.table.name_columns)

    def written(self, column: str) -> set[str | None]:
        """The values of a column of names or ids."""
        if column not in self.table.name_columns:
            return set()
        position = self.table.name_columns.index(column)
        return {names[position] for names in self.profile.names}

    def select(self, table: Table | None = None) -> Select:
        """A query of its rows. `table` is its own with further fields."""
        select = Select(table or self.table)
        if "currency" in self.table.fields:
            select.conditions.append(select.among(["currency"], [(self.currency,)]))
        if self.table.advertiser_column:
            select.conditions.append(
                select.among([self.table.advertiser_column], [(self.profile.advertiser,)])
            )
        return select
