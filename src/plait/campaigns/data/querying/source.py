"""The `Source` that the workspace and warehouses share: they differ only in where their tables are."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property

from plait.campaigns.data.combining import combine
from plait.campaigns.data.model import Account, Budget, Entity, Goal, Query, Report, Result
from plait.campaigns.data.querying.ledger import Ledger, check_query
from plait.campaigns.data.querying.parts import Home, Part
from plait.campaigns.data.querying.plan_book import PlanBook
from plait.campaigns.data.querying.plans import Stated
from plait.campaigns.data.querying.renames import StoredRename


class Snapshot:
    """A fixed set of parts, sorted into accounts."""

    def __init__(
        self, parts: Sequence[Part], by_hand: Sequence[Stated] = (), renames: Sequence[StoredRename] = ()
    ) -> None:
        self.parts, self.renames, self._by_hand = parts, renames, by_hand
        self.accounts = {part: part.home.account for part in oldest_first(parts) if part.table.measures}
        grouped: dict[Account, list[Part]] = {
            part.home.account: [] for part in parts if part in self.accounts
        }
        for part, account in self.accounts.items():
            grouped[account].append(part)
        own_renames: dict[Account, list[StoredRename]] = defaultdict(list)
        for rename in renames:
            own_renames[rename.account].append(rename)
        self.ledgers = {
            account: Ledger(account, own, own_renames[account]) for account, own in grouped.items()
        }

    @cached_property
    def plans(self) -> PlanBook:
        return PlanBook(list(map(self.as_planned, self.parts)), self.accounts, self.ledgers, self._by_hand)

    def as_planned(self, part: Part) -> Part:
        """A media plan may name an advertiser that no report does. Its budgets then go by the names alone."""
        is_known = any(account.client == part.client for account in self.ledgers)
        if part.table.measures or not part.profile.advertiser or is_known:
            return part
        return replace(part, home=Home(replace(part.home.account, client=None)))

    @cached_property
    def extras(self) -> set[str]:
        return {column.key for part in self.accounts for column in part.table.extras}


def oldest_first(parts: Iterable[Part]) -> list[Part]:
    """By the day on which their data ends, then by when they were made. Those without dates come first."""
    return sorted(
        parts,
        key=lambda part: (part.last_active if part.dated else date.min, part.table.exported or date.min),
    )


class SqlSource(ABC):
    @abstractmethod
    def _snapshot(self) -> Snapshot:
        """The tables as they are now."""

    def accounts(self) -> list[Account]:
        return list(self._snapshot().ledgers)

    def reports(self) -> list[Report]:
        snapshot = self._snapshot()
        return [snapshot.ledgers[account].reports[part] for part, account in snapshot.accounts.items()]

    def entities(self) -> list[Entity]:
        return [
            entity for ledger in self._snapshot().ledgers.values() for entity in ledger.directory.entities
        ]

    def budgets(self) -> list[Budget]:
        return list(self._snapshot().plans.budgets)

    def goals(self) -> list[Goal]:
        return list(self._snapshot().plans.goals)

    def aggregate(self, query: Query) -> Result:
        snapshot = self._snapshot()
        check_query(query, snapshot.extras)
        if ledger := snapshot.ledgers.get(query.account):
            return ledger.aggregate(query)
        # An account that names no client stands for all of them.
        accounts = [account for account in snapshot.ledgers if replace(account, client=None) == query.account]
        total = combine(self, query, accounts)
        return Result(
            total.rows, total.reports, total.missing, tuple(each.text for each in total.doubts), total.doubts
        )
