"""Checking a converted table: cells that could not be read, and the file's own totals."""

from collections.abc import Mapping
from itertools import islice

import duckdb

from plait.campaigns.data.model import DataError
from plait.campaigns.data.reading.files import Grid
from plait.campaigns.data.reading.layout import Layout


def check_cells(connection: duckdb.DuckDBPyConnection, grid: Grid, layout: Layout) -> list[str]:
    """Refuse a table with a cell that cannot be read, and warn of figures that the file does not know."""
    warnings = []
    for problem, count in connection.execute(
        "SELECT min(problem), count(*) FROM converted WHERE problem IS NOT NULL "
        "GROUP BY split_part(problem, ':', 1), split_part(problem, ':', 2) ORDER BY 1"
    ).fetchall():
        kind, name, text = problem.split(":", 2)
        if kind == "overflow":
            row = _find_row(grid, layout, slice(len(layout.headers), None), text)
            raise DataError(
                f"{row} has more cells than the header. Quote the cell that holds {grid.delimiter!r}."
            )
        if name.isdecimal():  # A column that no field took.
            index = int(name)
        else:
            index = (layout.columns.get(name) or layout.columns.get("week") or layout.columns["month"]).index
        where = f"{_find_row(grid, layout, slice(index, index + 1), text)}, column {layout.headers[index]!r}"
        more = f" ({count:,} such rows)" if count > 1 else ""
        if kind == "unknown":
            warnings.append(f"In {where}, {text.strip()!r} is not a figure and counts as blank{more}.")
        elif kind == "number":
            raise DataError(
                f"{where}: {text.strip()[:60]!r} is not a number{more}. Correct it, or give --decimal."
            )
        elif kind == "early":
            raise DataError(
                f"{where}: {text} is before the start date{more}. Correct it, or give --date-order."
            )
        elif text.strip():
            raise DataError(
                f"{where}: {text[:60]!r} is not a date{more}. Correct it, or give --date-order or --map."
            )
        else:
            raise DataError(f"{where}: there are figures but no date{more}. Fill it in or delete the row.")
    return warnings


def _find_row(grid: Grid, layout: Layout, cells: slice, text: str) -> str:
    for number, row in islice(enumerate(grid.rows(), 1), layout.header_row + 1, None):
        if "".join(row[cells]).strip() == text.strip() and sum(bool(cell.strip()) for cell in row) > 1:
            return f"row {number}"
    return "a row"


def greater_total(
    connection: duckdb.DuckDBPyConnection, sums: Mapping[str, float], rows: int
) -> dict[str, float] | None:
    """The file's own figures for the whole account, if they are more than its rows add up to."""
    leading = next((name for name in ("spend", "impressions", "clicks", "conversions") if name in sums), None)
    if not leading:
        return None
    # Google Ads may total each day, with or without a row for all of them.
    dated = "coalesce(date = date_end, false)" if "date" in connection.table("converted").columns else "1 = 0"
    figures = ", ".join(f"if({dated}, sum({name}), max({name}))" for name in sums)
    totals = connection.execute(
        f"SELECT {figures} FROM converted WHERE role = 'total' AND {leading} IS NOT NULL GROUP BY caption, {dated}"
    ).fetchall()
    stated = [
        {name: value for name, value in zip(sums, row, strict=True) if value is not None} for row in totals
    ]
    greatest = max(stated, key=lambda total: total[leading], default=None)
    return greatest if greatest and greatest[leading] > sums[leading] + 0.011 + 0.01 * rows**0.5 else None


def reconcile(
    connection: duckdb.DuckDBPyConnection, sums: Mapping[str, float], rows: int
) -> tuple[bool | None, list[str]]:
    """Whether one of the file's totals equals `sums`, with a warning if it has totals and none does.

    A file may total several things (these rows, the whole account, each day), so each reading is tried.
    """
    if not sums:
        return None, []
    candidates = []
    for total, grouping in (("max", "GROUP BY caption"), ("sum", "GROUP BY caption"), ("sum", "")):
        figures = ", ".join(f"{total}({name})" for name in sums)
        for caption, *values in connection.execute(
            f"SELECT min(caption), {figures} FROM converted WHERE role = 'total' {grouping} ORDER BY ALL"
        ).fetchall():
            if stated := {name: value for name, value in zip(sums, values, strict=True) if value is not None}:
                candidates.append((caption, stated))
        if not candidates:  # No row states a total, however they are grouped.
            return None, []

    def differences(stated: Mapping[str, float]) -> list[str]:
        # Money and fractional conversions are rounded to a cent in each row. Counts must be exact.
        rounding = 0.011 + 0.01 * rows**0.5
        slack = {"spend": rounding, "conversions": rounding, "conversion_value": rounding}
        return [name for name, value in stated.items() if abs(value - sums[name]) > slack.get(name, 0.5)]

    def distance(stated: Mapping[str, float]) -> float:
        return sum(abs(value - sums[name]) / max(abs(sums[name]), 1) for name, value in stated.items())

    if any(not differences(stated) for _, stated in candidates):
        return True, []
    caption, nearest = min(candidates, key=lambda candidate: distance(candidate[1]))
    gaps = "; ".join(
        f"{name.replace('_', ' ')} {sums[name]:,.2f} against {nearest[name]:,.2f}".replace(".00", "")
        for name in differences(nearest)
    )
    which = repr(caption) if caption else "the row without a name"
    return False, [
        f"The rows do not add up to the file's total ({which}): {gaps}. Rows may be missing or filtered out."
    ]
