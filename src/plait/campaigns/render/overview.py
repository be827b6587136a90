"""The tables of clients and of budgets."""

from collections.abc import Mapping, Sequence
from datetime import date

from plait.campaigns.data import Budget, ClientRow
from plait.campaigns.data.combining import NO_CLIENT
from plait.campaigns.render.tables import Cell, Table
from plait.campaigns.voice import Voice, listing, one_line, plural

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
PACINGS = {"even": "Even", "ahead": "Ahead", "asap": "ASAP"}


def portfolio_table(rows: Sequence[ClientRow], alerts: Mapping[str | None, int]) -> Table:
    """`alerts` counts those of each client."""
    return Table("portfolio", "Clients", [_client(row, alerts.get(row.client, 0)) for row in rows])


def _client(row: ClientRow, alerts: int) -> dict[str, Cell]:
    voice = Voice(row.currency)

    def money(amount: float | None) -> Cell:
        return Cell("" if amount is None else voice.money(amount, 0), amount)

    split = [f"{name} {spend:,.0f}" for name, spend in row.by_platform.items() if spend is not None]
    platforms = "\n".join(split if len(split) > 1 else row.by_platform)
    conversions = row.conversions_7_days
    behind = f"{plural(row.days_behind, 'day')} behind" if row.days_behind else ""
    if not behind and any(doubt.kind == "stale" for doubt in row.doubts):
        behind = "Not for every platform"
    return {
        "Client": _words(row.client or NO_CLIENT),
        "Last day of data": _day(row.last_date, "No dates", "warn" if behind else None),
        "Behind": _words(behind),
        "Spend that day": money(row.spend_yesterday),
        "Last 7 days": money(row.spend_7_days),
        "By platform": Cell(platforms, platforms or None),
        "Month so far": money(row.spend_month),
        "All spend": money(None if row.last_date else row.spend),
        "Conversions in 7 days": Cell("" if conversions is None else f"{conversions:,.0f}", conversions),
        "Alerts": Cell(str(alerts), alerts, "bad" if alerts else None),
    }


def doubts_of(rows: Sequence[ClientRow]) -> list[str]:
    """Each doubt once, with the clients that it is about."""
    whose: dict[str, list[str]] = {}
    for row in rows:
        for doubt in row.doubts:
            whose.setdefault(doubt.text, []).append(row.client or NO_CLIENT)
    if len(rows) == 1:
        return list(whose)
    return [f"{listing(dict.fromkeys(clients))}: {text}" for text, clients in whose.items()]


def budgets_table(budgets: Sequence[Budget]) -> Table:
    several = len({budget.account for budget in budgets}) > 1
    return Table("budgets", "Budgets", [_budget(budget, several) for budget in budgets])


def _budget(budget: Budget, names_account: bool) -> dict[str, Cell]:
    covered = "; ".join(member.name or str(member.account) for member in budget.members)
    where = f"Covers {covered}" if covered else str(budget.account) if names_account else ""
    weights = ", ".join(f"{day} {weight:g}" for day, weight in zip(WEEKDAYS, budget.weekdays, strict=False))
    amount = Voice(budget.account.currency).figure(budget.unit, budget.amount)
    unit = "a day" if budget.per_day else "in all"
    if budget.unit == "impressions":
        unit = f"impressions {unit}"
    return {
        "Name": _words(budget.name),
        "Where": _words(where),
        "Amount": Cell(amount, budget.amount),
        "Unit": _words(unit),
        "Start": _day(budget.start, "Not set"),
        "End": _day(budget.end, "No end"),
        "Plan": _words(PACINGS.get(budget.pacing or "even", "")),
        "Weights": _words(weights),
        "Source": _words(budget.source),
        "": Cell("", ""),
    }


def _words(text: str) -> Cell:
    return Cell(one_line(text), text or None)


def _day(day: date | None, otherwise: str, tone: str | None = None) -> Cell:
    return Cell(str(day or otherwise), str(day or otherwise), tone)
