"""The agency at a glance: a row for each client, in each of its currencies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from plait.campaigns.data.combining import Combined, combine
from plait.campaigns.data.model import Account, Doubt, Query, Source, platform_name


@dataclass(frozen=True, slots=True)
class ClientRow:
    """The periods end on the client's own `last_date`. A client without dates has only `spend`."""

    client: str | None
    currency: str | None
    accounts: tuple[Account, ...]
    first_date: date | None
    last_date: date | None
    days_behind: int | None
    """How far `last_date` is behind the as-of date, or else behind the most recent client."""
    spend: float | None
    """Over all of its data."""
    spend_yesterday: float | None
    spend_7_days: float | None
    spend_month: float | None
    conversions_7_days: float | None
    by_platform: Mapping[str, float | None]
    """The spend of the last 7 days, by the platform's name."""
    doubts: tuple[Doubt, ...]
    """Those about the last 7 days."""


def portfolio(source: Source, as_of: date | None = None) -> list[ClientRow]:
    """Clients in alphabetical order, then the imports that name none."""
    groups: dict[tuple[str | None, str | None], list[Account]] = {}
    for account in source.accounts():
        groups.setdefault((account.client, account.currency), []).append(account)
    reports = source.reports()
    today = as_of or max((report.last_date for report in reports if report.last_date), default=date.max)
    rows = []
    for accounts in groups.values():
        own = [report for report in reports if report.account in accounts]
        first = min((report.first_date for report in own if report.first_date), default=None)
        last = max((report.last_date for report in own if report.last_date), default=None)
        rows.append(_row(source, accounts, first, last and min(last, today), today))
    return sorted(rows, key=lambda row: (not row.client, (row.client or "").casefold(), row.currency or ""))


def _row(
    source: Source, accounts: Sequence[Account], first: date | None, last: date | None, today: date
) -> ClientRow:
    def sums(start: date | None) -> Combined:
        return combine(source, Query(accounts[0], (), {}, start, last, ("spend", "conversions")), accounts)

    nothing = Combined([], (), (), (), {})
    whole = combine(source, Query(accounts[0], measures=["spend"]), accounts)
    day = sums(last) if last else nothing
    week = sums(last - timedelta(6)) if last else nothing
    month = sums(last.replace(day=1)) if last else nothing
    return ClientRow(
        client=accounts[0].client,
        currency=accounts[0].currency,
        accounts=tuple(accounts),
        first_date=first,
        last_date=last,
        days_behind=(today - last).days if last else None,
        spend=_figure(whole, "spend"),
        spend_yesterday=_figure(day, "spend"),
        spend_7_days=_figure(week, "spend"),
        spend_month=_figure(month, "spend"),
        conversions_7_days=_figure(week, "conversions"),
        by_platform={platform_name(a.platform): result.rows[0]["spend"] for a, result in week.split.items()},
        doubts=(week if week.rows else whole).doubts,
    )


def _figure(combined: Combined, measure: str) -> float | None:
    figure: float | None = combined.rows[0][measure] if combined.rows else None
    return figure
