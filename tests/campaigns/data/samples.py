"""The invented exports beside this file, and shorthands for asking about them."""

from pathlib import Path

from plait.campaigns.data import Query, combine

EXPORTS = Path(__file__).parent / "exports"
PUBLIC_EXPORTS = Path(__file__).parents[4] / "shared" / "exports"
PLAIN = (EXPORTS / "plain.csv").read_text(encoding="utf-8")


def totals(imported):
    return imported.rows, imported.impressions, imported.clicks, imported.spend, imported.conversions


def sums(source, *by, measure="spend", **query):
    """One measure of all the accounts: by key, or the total without `by`."""
    accounts = source.accounts()
    rows = combine(source, Query(accounts[0], by, measures=[measure], **query), accounts).rows
    if not by:
        return rows[0][measure]
    return {row[by[0]] if len(by) == 1 else tuple(row[name] for name in by): row[measure] for row in rows}


def warned(imported, text):
    return any(text in warning for warning in imported.warnings)


def noted(imported, text):
    return any(text in note for note in imported.notes)


def export(first, last, header="Campaign", **costs):
    """A Google Ads report for some days of April 2025. A name's cost is a number, or a function of the day."""
    lines = [f"Day,{header},Currency code,Impr.,Cost"]
    for day in range(first, last + 1):
        for name, cost in costs.items():
            spend = cost(day) if callable(cost) else cost
            lines.append(f"2025-04-{day:02},{name},USD,{100 * spend},{spend}")
    return "\n".join(lines) + "\n"
