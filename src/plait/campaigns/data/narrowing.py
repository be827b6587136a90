"""Clients: which there are, one client's view of a source, and following what was stored under older names."""

import difflib
from collections.abc import Collection, Container
from dataclasses import dataclass

from plait.campaigns.data.model import Account, Budget, DataError, Entity, Goal, Query, Report, Result, Source


@dataclass(frozen=True, slots=True)
class OnlyAccounts:
    """A `Source` that shows only the `kept` accounts of another."""

    source: Source
    kept: Container[Account]

    def accounts(self) -> list[Account]:
        """Those of the kept accounts that have delivery."""
        return [account for account in self.source.accounts() if account in self.kept]

    def reports(self) -> list[Report]:
        """The reports of the kept accounts, in the order of the source."""
        return [report for report in self.source.reports() if report.account in self.kept]

    def entities(self) -> list[Entity]:
        """The entities of the kept accounts."""
        return [entity for entity in self.source.entities() if entity.account in self.kept]

    def budgets(self) -> list[Budget]:
        """The budget segments in force in the kept accounts."""
        return [budget for budget in self.source.budgets() if budget.account in self.kept]

    def goals(self) -> list[Goal]:
        """The goals in force in the kept accounts."""
        return [goal for goal in self.source.goals() if goal.account in self.kept]

    def aggregate(self, query: Query) -> Result:
        """The source's sums, or no rows if the query is of an account that is not kept."""
        return self.source.aggregate(query) if query.account in self.kept else Result([])


def clients(source: Source) -> list[str]:
    """The named clients, in alphabetical order."""
    return sorted({account.client for account in source.accounts() if account.client}, key=str.casefold)


def find_client(names: Collection[str], name: str) -> str:
    """The client with this name, in any case, or the only one whose name begins so."""
    wanted = name.strip().casefold()
    found = [each for each in names if each.casefold() == wanted]
    found = found or [each for each in names if each.casefold().startswith(f"{wanted} ")]
    if len(found) == 1:
        return found[0]
    if not names:
        raise DataError(f"There is no client {name!r}: no import names its client yet.")
    near = found or difflib.get_close_matches(name, names, 3) or sorted(names)[:20]
    raise DataError(f"There is no client {name!r}. Did you mean {' or '.join(map(repr, near))}?")


def for_client(source: Source, name: str) -> Source:
    """What `source` holds of one client, now and later. An empty name stands for the imports without one."""
    return OnlyAccounts(source, _AccountsOf(find_client(clients(source), name) if name else None))


@dataclass(frozen=True, slots=True)
class _AccountsOf:
    client: str | None

    def __contains__(self, account: object) -> bool:
        return isinstance(account, Account) and account.client == self.client


def current_accounts(source: Source, account: Account) -> list[Account]:
    """What has become of an account that was stored some time ago. Its client may have been named since."""
    if account in source.accounts():
        return [account]
    heirs = [report.account for report in source.reports() if account in report.former_accounts]
    return list(dict.fromkeys(heirs))


def current_item(source: Source, account: Account, level: str, name: str) -> Entity | None:
    """What has become of an item that was stored some time ago, through renames of it and of its client."""
    accounts = current_accounts(source, account)
    peers = [entity for entity in source.entities() if entity.level == level and entity.account in accounts]
    found = [entity for entity in peers if entity.name == name]
    found = found or [entity for entity in peers if name in entity.aliases]
    return found[0] if len(found) == 1 else None
