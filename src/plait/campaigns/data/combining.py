"""Adding up several accounts of one currency: a client's platforms, or an agency's clients."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

from plait.campaigns.data.model import (
    COSTED,
    LEVELS,
    Account,
    DataError,
    Doubt,
    Query,
    Report,
    Result,
    Source,
    in_words,
    platform_name,
)

NO_CLIENT = "No client named"
CONVERTED = ("conversions", "conversion_value")
_AD_SERVER = "cm360"
STALE_FOR = timedelta(31)
"""Data that ended longer than this before a period has more likely closed than been forgotten."""


@dataclass(frozen=True, slots=True)
class Combined:
    """A `Result` for several accounts."""

    rows: list[dict[str, Any]]
    reports: tuple[Report, ...]
    missing: tuple[str, ...]
    """What none of the accounts has. What only some lack is a doubt."""
    doubts: tuple[Doubt, ...]
    split: Mapping[Account, Result]
    """What each account put into the rows."""


def by_currency(accounts: Iterable[Account]) -> list[list[Account]]:
    """The groups of accounts whose figures can be added up."""
    groups: dict[str | None, list[Account]] = {}
    for account in accounts:
        groups.setdefault(account.currency, []).append(account)
    return list(groups.values())


def combine(source: Source, query: Query, accounts: Sequence[Account]) -> Combined:
    """Run `query` on each of `accounts`, and add up the rows. It may also group by "client" and "platform".

    An account that has orders and no campaigns gives its orders as its campaigns.
    """
    if len(by_currency(accounts)) > 1:
        currencies = " and ".join(sorted({account.currency or "an unnamed currency" for account in accounts}))
        raise DataError(f"Figures in {currencies} cannot be added up. Ask for one currency at a time.")
    own_keys = [name for name in query.by if name not in ("client", "platform")]
    results = {account: _of_one(source, replace(query, account=account, by=own_keys)) for account in accounts}
    split = {account: result for account, result in results.items() if result.rows}
    doubts = [] if "platform" in query.by else _leave_out_ad_servers(split)
    doubts += [doubt for result in (split or results).values() for doubt in result.doubts]
    doubts += _about_gaps(query, results, split)
    doubts += _about_stale_accounts(source.reports(), query, accounts)
    if "platform" not in query.by:
        doubts += _about_conversions(split)
    doubts += _about_unnamed_currencies(query, split)

    reports = tuple(report for result in split.values() for report in result.reports)
    lacking = [result.missing for result in (split or results).values() if split or result.missing]
    missing = tuple(name for name in (lacking[0] if lacking else ()) if all(name in each for each in lacking))
    rates = {column.key for report in reports for column in report.extras if column.kind == "rate"}
    rows = _added(query, split, rates | {"reach"})
    return Combined(rows, reports, missing, tuple(dict.fromkeys(doubts)), split)


def _of_one(source: Source, query: Query) -> Result:
    """Platforms have different levels, and an account is not to drop out of a sum for lacking one."""
    held = {
        name for report in source.reports() if report.account == query.account for name in report.dimensions
    }
    # An item that is left out is not in an account without its level. A device that is left out may be.
    without = {name: values for name, values in query.without.items() if name in held or name not in LEVELS}
    query = replace(query, without=without)
    if "campaign" not in query.by or "campaign" in held or "order" not in held:
        return source.aggregate(query)
    by = dict.fromkeys("order" if name == "campaign" else name for name in query.by)
    result = source.aggregate(replace(query, by=list(by)))
    return replace(result, rows=[row | {"campaign": row["order"]} for row in result.rows])


def _added(query: Query, split: Mapping[Account, Result], unaddable: set[str]) -> list[dict[str, Any]]:
    groups: dict[tuple[object, ...], list[dict[str, Any]]] = {}
    for account, result in split.items():
        whose = {"client": account.client or NO_CLIENT, "platform": platform_name(account.platform)}
        for row in result.rows:
            key = tuple(whose[name] if name in whose else row[name] for name in query.by)
            groups.setdefault(key, []).append(row)
    rows = []
    for key in sorted(groups, key=lambda key: [(value is None, value) for value in key]):
        group = groups[key]
        row = dict(zip(query.by, key, strict=True))
        for name in query.measures:
            values = [each[name] for each in group]
            # A sum of only some accounts would pass for the whole, and make every ratio wrong.
            unknown = None in values or (name in unaddable and len(values) > 1)
            row[name] = None if unknown else round(sum(values), 6)
            if not unknown and any(COSTED + name in each for each in group):
                row[COSTED + name] = sum(each.get(COSTED + name, each[name]) or 0 for each in group)
        rows.append(row)
    return rows


def _leave_out_ad_servers(split: dict[Account, Result]) -> list[Doubt]:
    """Campaign Manager counts again what the client's buying platforms delivered on the same days."""
    doubts = []
    for server in [account for account in split if account.platform == _AD_SERVER]:
        buyers = [
            account
            for account in split
            if account.platform in ("dv360", "ttd")
            and (account.client == server.client or None in (account.client, server.client))
            and _share_days(split[server].reports, split[account].reports)
        ]
        if buyers:
            del split[server]
            doubts.append(
                Doubt("recounted", f"{server} is left out: it counts the delivery of {buyers[0]} again.")
            )
    return doubts


def _share_days(these: Sequence[Report], those: Sequence[Report]) -> bool:
    return any(
        (this.first_date or date.min) <= (that.last_date or date.max)
        and (that.first_date or date.min) <= (this.last_date or date.max)
        for this in these
        for that in those
    )


def _about_gaps(
    query: Query, results: Mapping[Account, Result], split: Mapping[Account, Result]
) -> list[Doubt]:
    doubts = []
    for account, result in results.items():
        columns = [name for name in result.missing if name not in query.measures]
        is_of_other_items = any(name in LEVELS and name in query.where for name in columns)
        if split and columns and not (result.rows or is_of_other_items):
            lacks = "daily rows" if columns[0] == "date" else f"{in_words(columns[0])} column"
            doubts.append(Doubt("missing_column", f"{account} has no {lacks}, so it is left out."))
    for name in query.measures:
        lacking = [str(account) for account, result in split.items() if name in result.missing]
        if 0 < len(lacking) < len(split):
            text = f"There is no {in_words(name)} column for {' or '.join(lacking)}, so that is not added up."
            doubts.append(Doubt("missing_column", text, (name,)))
    return doubts


def _about_stale_accounts(
    reports: Sequence[Report], query: Query, accounts: Sequence[Account]
) -> list[Doubt]:
    last_days: dict[Account, date] = {}
    for report in reports:
        if report.account in accounts and report.last_date:
            last_days[report.account] = max(report.last_date, last_days.get(report.account, date.min))
    end = min(max(last_days.values(), default=date.min), query.end or date.max)
    return [
        Doubt("stale", f"The data of {account} ends on {last}, so its days up to {end} are missing.")
        for account, last in last_days.items()
        if last < end and (not query.start or query.start - last <= STALE_FOR)
    ]


def _about_unnamed_currencies(query: Query, split: Mapping[Account, Result]) -> list[Doubt]:
    unnamed = [str(account) for account in split if account.currency is None]
    text = (
        f"The reports of {' and of '.join(unnamed)} name no currency, and are taken to share one. "
        "If they do not, import them again with their currencies."
    )
    doubt = Doubt("unnamed_currency", text, ("spend", "conversion_value"))
    return [doubt] if len(unnamed) > 1 and doubt.bears_on(query.measures) else []


def _about_conversions(split: Mapping[Account, Result]) -> list[Doubt]:
    platforms: dict[str | None, set[str]] = {}
    for account, result in split.items():
        if any(row.get(name) for row in result.rows for name in CONVERTED):
            platforms.setdefault(account.client, set()).add(platform_name(account.platform))
    unassigned = platforms.get(None, set())
    claimants = {name for own in platforms.values() if len(own | unassigned) > 1 for name in own | unassigned}
    if not claimants:
        return []
    text = (
        f"{' and '.join(sorted(claimants))} can each claim the same conversion, under attribution rules of "
        "their own, so the sum may be more than really happened."
    )
    return [Doubt("shared_conversions", text, CONVERTED)]
