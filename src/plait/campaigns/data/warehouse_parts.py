"""Sorting a warehouse's tables into accounts. Their figures are not compared: the mapping is trusted."""

from collections.abc import Sequence
from dataclasses import replace

from plait.campaigns.data.model import Account
from plait.campaigns.data.querying.days import intersection
from plait.campaigns.data.querying.directory import spelling
from plait.campaigns.data.querying.exploring import explore
from plait.campaigns.data.querying.overlap import BUDGET_HOLDERS
from plait.campaigns.data.querying.parts import Home, Part
from plait.campaigns.data.querying.tables import Table


def parts_of(tables: Sequence[Table], clients: Sequence[str | None]) -> list[Part]:
    """`clients` has the one that the mapping gives each table."""
    # Were one table split by advertiser and another not, their delivery would count twice.
    columns = {
        table.advertiser_column
        for table, client in zip(tables, clients, strict=True)
        if table.measures and not client
    }
    split = len(columns) == 1 and None not in columns
    parts = []
    for mapped, client in zip(tables, clients, strict=True):
        table = replace(mapped, by_advertiser=split and not client)
        for profile in explore(table):
            account = Account(table.platform or "table", profile.currency, client or profile.advertiser)
            parts.append(Part(table, profile, Home(account)))
    delivery = [part for part in parts if part.table.measures]
    if len({part.home for part in delivery}) > 1:
        names = {part: _holders(part) for part in delivery}
        accounts = {part: _completed(part, names) for part in delivery}
        for part, account in accounts.items():
            part.home = Home(account)
    return parts


def _completed(part: Part, names: dict[Part, set[tuple[str, str]]]) -> Account:
    """A table that does not say its platform, currency or client takes them from those with the same entities."""
    own = part.home.account
    kin = [
        other.home.account
        for other in names
        if other.table is not part.table
        and part.table.platform in (None, other.home.account.platform)
        and len({own.currency, other.currency} - {None}) < 2
        and own.client in (None, other.client)
        and 2 * len(names[part] & names[other]) > min(len(names[part]), len(names[other]))
        # Names such as "Brand" recur on every platform, so that needs more than names.
        and (
            own.platform == other.home.account.platform
            or (part.dated and intersection(part.spans, other.spans))
        )
    ]
    platforms = {account.platform for account in kin} - {"table"}
    currencies = {account.currency for account in kin} - {None}
    clients = {account.client for account in kin} - {None}
    return Account(
        platforms.pop() if len(platforms) == 1 else own.platform,
        currencies.pop() if len(currencies) == 1 and "currency" not in part.table.fields else own.currency,
        clients.pop() if len(clients) == 1 else own.client,
    )


def _holders(part: Part) -> set[tuple[str, str]]:
    columns = [column for level in BUDGET_HOLDERS[:3] for column in (level, f"{level}_id")]
    return {(column, spelling(value)) for column in columns for value in part.written(column) if value}
