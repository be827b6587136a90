"""The `Source` that the workspace and warehouses share: they differ only in where their tables are."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from plait.campaigns.data.model import Account, Budget, Entity, Goal, Query, Report, Result
from plait.campaigns.data.querying.directory import spelling
from plait.campaigns.data.querying.ledger import Ledger, check_query
from plait.campaigns.data.querying.overlap import BUDGET_HOLDERS, intersection
from plait.campaigns.data.querying.plan_book import PlanBook
from plait.campaigns.data.querying.plans import Stated
from plait.campaigns.data.querying.tables import Part, Table


class Snapshot:
    """A fixed set of tables, oldest first, sorted into accounts."""

    def __init__(self, tables: Sequence[Table], by_hand: Sequence[Stated] = ()) -> None:
        self._parts = [part for table in tables for part in table.parts]
        self._by_hand = by_hand
        self.accounts = _accounts([part for part in self._parts if part.table.measures])
        grouped: dict[Account, list[Part]] = defaultdict(list)
        for part, account in self.accounts.items():
            grouped[account].append(part)
        self.ledgers = {account: Ledger(account, parts) for account, parts in grouped.items()}

    @cached_property
    def plans(self) -> PlanBook:
        return PlanBook(self._parts, self.accounts, self.ledgers, self._by_hand)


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
        check_query(query, {column.key for part in snapshot.accounts for column in part.table.extras})
        ledger = snapshot.ledgers.get(query.account)
        return ledger.aggregate(query) if ledger else Result([])


def _compatible(vague: Account, known: Account) -> bool:
    currencies = {vague.currency, known.currency} - {None}
    return len(currencies) < 2 and (
        vague.platform == known.platform or "table" in (vague.platform, known.platform)
    )


def _accounts(parts: Sequence[Part]) -> dict[Part, Account]:
    """A report that does not say its platform or currency takes them from those with the same entities."""
    stated = {part: Account(part.table.platform or "table", part.currency) for part in parts}
    if len(set(stated.values())) < 2:
        return stated
    names = {part: _holders(part) for part in parts}
    accounts = {}
    for part, own in stated.items():
        kin = {
            account
            for other, account in stated.items()
            if part.table.platform in (None, account.platform)
            and _compatible(own, account)
            and 2 * len(names[part] & names[other]) > min(len(names[part]), len(names[other]))
            # Names such as "Brand" recur on every platform, so that needs more than names.
            and (own.platform == account.platform or _same_days(part, other))
        }
        platforms = {account.platform for account in kin} - {"table"}
        currencies = {account.currency for account in kin} - {None}
        accounts[part] = Account(
            platforms.pop() if len(platforms) == 1 else own.platform,
            currencies.pop() if len(currencies) == 1 and len(part.table.parts) == 1 else own.currency,
        )
    return accounts


def _same_days(one: Part, other: Part) -> bool:
    return one.dated and other.dated and bool(intersection(one.spans, other.spans))


def _holders(part: Part) -> set[tuple[str, str]]:
    columns = [column for level in BUDGET_HOLDERS[:3] for column in (level, f"{level}_id")]
    found = {(column, member[column]) for member in part.members for column in columns if member.get(column)}
    return {(column, spelling(value)) for column, value in found}
