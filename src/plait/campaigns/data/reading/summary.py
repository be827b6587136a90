"""Describing a converted table: its fields, currency, period and totals, and what to beware of."""

from collections.abc import Collection, Sequence
from datetime import date
from itertools import pairwise
from pathlib import Path
from typing import Any

import duckdb

from plait.campaigns.data.manifest import StoredTable
from plait.campaigns.data.model import LEVELS, MEASURES, DataError, Imported, ImportOptions
from plait.campaigns.data.querying.tables import BUDGET_AMOUNTS, FIELDS, GOAL_VALUES
from plait.campaigns.data.reading.checks import greater_total, reconcile
from plait.campaigns.data.reading.files import Grid, NotAReportError
from plait.campaigns.data.reading.layout import CONVERSION_PARTS, Layout
from plait.campaigns.data.reading.numbers import currency_of
from plait.campaigns.data.reading.recipes import recipe_of
from plait.campaigns.data.reading.survey import Survey
from plait.campaigns.data.vocabulary import header_currency, plain


def summarise(
    connection: duckdb.DuckDBPyConnection,
    grid: Grid,
    layout: Layout,
    options: ImportOptions,
    written: Sequence[str],
    survey: Survey,
    parquet: Path,
) -> StoredTable:
    facts = _facts(connection, [*written, *(extra.stored_as for extra in survey.extras)])
    if not facts["rows"]:
        raise NotAReportError(
            f"{grid.name} has a header but no rows of data. Check the report's dates and filters."
        )
    fields = [name for name in written if facts[f"filled {name}"]]
    sums = {name: facts[f"sum {name}"] for name in MEASURES if name in fields and name != "reach"}
    # The file's total of results counts those of every type.
    totalled = {
        name: value for name, value in sums.items() if not (name == "conversions" and layout.counts_results)
    }
    reconciled, warnings = reconcile(connection, totalled, facts["rows"])
    whole = None if reconciled is None else greater_total(connection, totalled, facts["rows"])
    if whole and reconciled and "spend" in whole:
        warnings.append(f"The rows are part of an account that spent {whole['spend']:,.2f}.")
    if survey.no_conversions:
        warnings.append(f"Results of type {', '.join(map(repr, survey.no_conversions))} are not conversions.")
    # A pacing sheet lists the days still to come. They are not days without delivery.
    until = facts.get("last with figures") if facts.get("last with figures") != facts.get("last") else None
    if until:
        facts["last"] = until
        warnings.append(f"The rows after {until} have no figures, so the data ends there.")
    if layout.exported and facts.get("longest") == 0 and (facts["last"] - layout.exported).days > 1:
        layout.exported = None  # The note is from an earlier version of the sheet.
    if not layout.exported and facts.get("last") == date.today():
        layout.exported = date.today()
    warnings += _gaps(facts, fields, layout)

    currencies = _currencies(facts.get("currencies") or [], layout, options, survey.signs, fields, warnings)
    if len(currencies) > 1:
        sums.pop("spend", None)
    if len(kinds := facts.get("result types") or []) > 1:
        del sums["conversions"]
        warnings.append(
            f"Results are of {len(kinds)} types ({', '.join(sorted(kinds))}), which are never added up."
        )
    elif kinds:
        warnings.append(f"Conversions are the results of type {kinds[0]!r}.")

    daily = "date" in fields and not facts["longest"]
    unused = {"date_end" if daily else "", "currency" if len(currencies) < 2 else ""}
    stated = layout.period if daily and reconciled else None
    return StoredTable(
        summary=Imported(
            id=grid.id,
            file=grid.name,
            platform=layout.platform or "table",
            rows=grid.source_rows or facts["rows"],
            impressions=_rounded(sums.get("impressions")),
            clicks=_rounded(sums.get("clicks")),
            spend=_rounded(sums.get("spend")),
            conversions=_rounded(sums.get("conversions")),
            first_date=facts["first"] if daily else None,
            last_date=facts["last"] if daily else None,
            currency=currencies[0] if len(currencies) == 1 else None,
            warnings=tuple(warnings),
            columns=_columns_taken(layout, fields),
            reconciled=reconciled,
            budgets=0,
        ),
        parquet=parquet.name,
        fields=tuple(name for name in FIELDS if name in fields and name not in unused),
        platform=layout.platform,
        budget_level=_level_named(layout, BUDGET_AMOUNTS),
        goal_level=_level_named(layout, GOAL_VALUES),
        covered_from=stated[0] if stated and stated[0] < facts["first"] else None,
        covered_until=until,
        last_active=facts["last active"] if daily and facts["last active"] != facts["last"] else None,
        exported=layout.exported,
        whole=whole,
        recipe=recipe_of(layout, survey, options),
        extras={
            extra.stored_as: extra.column for extra in survey.extras if facts[f"filled {extra.stored_as}"]
        },
    )


def _facts(connection: duckdb.DuckDBPyConnection, fields: Sequence[str]) -> dict[str, Any]:
    wanted = {"rows": "count(*)"} | {f"filled {name}": f'count("{name}")' for name in fields}
    wanted |= {f"sum {name}": f"fsum({name})" for name in MEASURES if name in fields}
    if "date" in fields:
        delivered = " OR ".join(f"{name} IS NOT NULL" for name in MEASURES if name in fields) or "false"
        wanted |= {"first": "min(date)", "last": "max(date)", "longest": "max(date_end - date)"}
        wanted |= {"last with figures": f"max(date) FILTER ({delivered})", "days": "list(DISTINCT date)"}
        active = " OR ".join(f"{name} <> 0" for name in MEASURES if name in fields) or "false"
        wanted["last active"] = f"max(date) FILTER ({active})"
    if "currency" in fields:
        wanted["currencies"] = "list(DISTINCT currency) FILTER (currency IS NOT NULL)"
    if "result_type" in fields:
        wanted["result types"] = (
            "list(DISTINCT result_type) FILTER (conversions > 0 AND result_type IS NOT NULL)"
        )
    (row,) = connection.execute(
        f"SELECT {', '.join(wanted.values())} FROM converted WHERE role = 'data'"
    ).fetchall()
    return dict(zip(wanted, row, strict=True))


def _gaps(facts: dict[str, Any], fields: Sequence[str], layout: Layout) -> list[str]:
    if not set(MEASURES).intersection(fields):
        return []
    warnings = []
    if "spend" not in fields:
        warnings.append("There is no spend. If a column holds it, give --map spend=COLUMN.")
    if "date" not in fields:
        if not {"date", "month"} & layout.columns.keys():
            warnings.append("There are no dates, so no trends or pacing. Export by day to get them.")
    elif facts["longest"]:
        warnings.append(
            "Rows cover several days each, so there are no daily trends. Export by day to get them."
        )
    elif step := _step(sorted(facts["days"])):
        warnings.append(f"The dates are a {step} apart. If each row is a {step}, give --map {step}=COLUMN.")
    elif layout.exported and layout.exported <= facts["last"]:
        warnings.append(f"The report was made on {layout.exported}, so its last day is incomplete.")
    if facts.get("sum impressions") and not facts["sum impressions"].is_integer():
        warnings.append("Impressions are not whole numbers. Check the decimal mark, which --decimal sets.")
    for name in (*LEVELS, "spend", "impressions"):
        if name in fields and (blank := facts["rows"] - facts[f"filled {name}"]):
            warnings.append(
                f"{name.replace('_', ' ').capitalize()} is blank in {blank:,} of {facts['rows']:,} rows."
            )
    return warnings


def _step(days: Sequence[date]) -> str | None:
    gaps = {(later - earlier).days for earlier, later in pairwise(days)} if len(days) > 2 else {1}
    return "week" if gaps == {7} else "month" if gaps <= {28, 29, 30, 31} else None


def _currencies(
    listed: list[str],
    layout: Layout,
    options: ImportOptions,
    signs: Collection[str],
    fields: list[str],
    warnings: list[str],
) -> list[str]:
    """The currencies of the spend. Budgets and goals that are in another one are dropped from `fields`."""
    money = layout.columns.get("spend") or layout.columns.get("budget")
    header = money.header if money else ""
    in_header = header_currency(header)
    # The currency column may be the advertiser's while the spend is in dollars or in the partner's currency.
    partners = [
        "partner" in plain(column.header) for column in (money, layout.columns.get("currency")) if column
    ]
    if listed and ((in_header and listed != [in_header]) or len(set(partners)) == 2):
        listed = []
        if dropped := {"budget", "daily_budget", *GOAL_VALUES}.intersection(fields):
            fields[:] = [name for name in fields if name not in dropped]
            warnings.append(f"Budgets and goals were left out: they are not in the currency of {header!r}.")
    if len(listed) > 1:
        warnings.append(f"Spend is in {', '.join(sorted(listed))}. Each is kept apart, so there is no total.")
        return listed
    if not listed and len({currency_of(sign) or sign for sign in signs}) > 1:
        raise DataError(f"column {header!r} mixes {' and '.join(sorted(signs))}. Add a Currency column.")
    stated = next(filter(None, (in_header, *listed, *map(currency_of, signs))), None)
    if stated and options.currency and stated != options.currency:
        warnings.append(
            f"The file says that its currency is {stated}, so --currency {options.currency} was not used."
        )
    if not stated and not options.currency and "spend" in fields:
        warnings.append("The file does not name its currency. Give --currency to name it.")
    return list(filter(None, [stated or options.currency]))


def _columns_taken(layout: Layout, fields: Collection[str]) -> dict[str, str]:
    parts_of = {"date": ("date", "week", "month", "year"), "conversions": ("conversions", *CONVERSION_PARTS)}
    taken = {
        name: " + ".join(
            layout.columns[part].header for part in parts_of.get(name, [name]) if part in layout.columns
        )
        for name in FIELDS
        if name in fields
    }
    return {name: header for name, header in taken.items() if header}


def _level_named(layout: Layout, names: Sequence[str]) -> str | None:
    return next((layout.columns[name].meaning.level for name in names if name in layout.columns), None)


def _rounded(value: float | None) -> float | None:
    if value is None:
        return None
    return int(cents) if (cents := round(value, 2)).is_integer() else cents
