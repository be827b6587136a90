"""The parts of a table: the rows of one advertiser in one currency, with what is known of them short of figures.

A workspace stores each part's profile, so that opening a year of imports reads none of their rows.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

import msgspec

from plait.campaigns.data.model import Account
from plait.campaigns.data.querying.days import ALWAYS, Span
from plait.campaigns.data.querying.sql import Select
from plait.campaigns.data.querying.tables import PLAN_DATES, Key, Table


class Cells(msgspec.Struct):
    """The days on which each thing has rows. A row that covers several days is a cell of its own.

    Here and in `Sightings` the lists run in parallel, since a year of them must be read in a moment.
    """

    names: list[int]
    """Positions in `Profile.names`."""
    values: list[Key]
    """Those of further columns; empty if there are none."""
    days: list[str]
    """Hexadecimal bits, from the part's first day."""


class Sightings(msgspec.Struct):
    """Which names are seen with which budget and goal, the last seen last."""

    names: list[int] = []
    plans: list[int] = []
    """These two are positions in the lists of `Profile`."""
    first: list[int] = []
    last: list[int] = []
    """These two are the ordinals of days, or 0."""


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
    sightings: Sightings = msgspec.field(default_factory=Sightings)
    splits: tuple[str, ...] = ()
    """The columns that tell apart the rows of one item on one day."""
    cells: Cells | None = None
    """By `splits`, unless there are very many."""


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
    cells: dict[tuple[str, ...], Cells] = field(default_factory=dict)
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
        return self.members_by(self.table.name_columns)

    def members_by(self, columns: Collection[str]) -> list[dict[str, Any]]:
        """As `members`, of only some of the names."""
        profile, seen = self.profile, self.profile.sightings
        kept = [name for name in self.table.name_columns if name in columns]
        positions = [self.table.name_columns.index(name) for name in kept]
        values = [[names[position] for names in profile.names] for position in positions]
        keys = list(zip(*values, strict=True)) or [()] * len(profile.names)
        days: dict[tuple[Key, int], tuple[int, int]] = {}
        for names, plan, first, last in zip(seen.names, seen.plans, seen.first, seen.last, strict=True):
            before = days.pop((keys[names], plan), None)
            days[keys[names], plan] = (before[0] if before and before[0] < first else first, last)
        plans = [
            {
                name: date.fromisoformat(value) if value and name in PLAN_DATES else value
                for name, value in plan.items()
            }
            for plan in profile.plans
        ]
        return [
            dict(zip(kept, key, strict=True), **plans[plan], first_seen=_day(first), last_seen=_day(last))
            for (key, plan), (first, last) in days.items()
        ]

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


def _day(ordinal: int) -> date | None:
    return date.fromordinal(ordinal) if ordinal else None
