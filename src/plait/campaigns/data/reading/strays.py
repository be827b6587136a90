"""Total rows whose label is in a language that the vocabulary lacks. Their figures give them away.

A campaign can equal the sum of the others by chance, so a row that has all that a row of data needs is taken
for a total only if chance is a poor explanation.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb

from plait.campaigns.data.connections import sql_text
from plait.campaigns.data.reading.files import Grid
from plait.campaigns.data.reading.layout import Layout
from plait.campaigns.data.reading.survey import TEXT_FIELDS, Survey, tidy

_SUMMED = ("spend", "impressions", "clicks", "conversions")
_MOST_TOTALS = 10
_LATIN_ENDS = 0x250


@dataclass(frozen=True)
class _Suspects:
    """Rows that may be totals."""

    test: str
    label: str
    odd: bool
    """They do not look like the other rows, whatever their figures."""


def mark_stray_totals(
    connection: duckdb.DuckDBPyConnection,
    grid: Grid,
    layout: Layout,
    survey: Survey,
    fields: Sequence[str],
    target: Path,
) -> list[str]:
    """Give such rows in `target`, which the view `converted` reads, the role of a total. Returns warnings."""
    measures = [name for name in _SUMMED if name in fields]
    if not measures:
        return []
    for suspects in _suspects(grid, layout, survey, fields):
        if _add_up_the_rest(connection, suspects, measures):
            corrected = target.with_suffix(".corrected")
            connection.execute(
                f"COPY (SELECT * REPLACE (if(role = 'data' AND {suspects.test}, 'total', role) AS role, "
                f"if({suspects.test}, NULL, problem) AS problem, "
                f"if({suspects.test}, {sql_text(suspects.label)}, caption) AS caption) FROM converted) "
                f"TO {sql_text(str(corrected))} (FORMAT parquet)"
            )
            corrected.replace(target)
            which = f"marked {suspects.label!r}" if suspects.label else "without a date"
            return [f"The row {which} is the sum of the others, so it was taken for a total and left out."]
    return []


def _suspects(grid: Grid, layout: Layout, survey: Survey, fields: Sequence[str]) -> list[_Suspects]:
    if "date" in survey.dates and "date_end" not in survey.dates:
        return [_Suspects("date IS NULL", "", odd=True)]
    stored = {
        layout.columns[name].index: name for name in TEXT_FIELDS if name in layout.columns and name in fields
    }
    stored |= {extra.index: extra.stored_as for extra in survey.extras if extra.column.kind == "text"}
    rows = [
        row for row in (*layout.sample[:1], *grid.tail[-_MOST_TOTALS:]) if len(row) == len(layout.headers)
    ]
    filled = [[index for index in sorted(stored) if row[index].strip(" -")] for row in rows]
    suspects = []
    for row, indexes in zip(rows, filled, strict=True):
        if not indexes:
            continue
        column, label = f'"{stored[indexes[0]]}"', tidy(row[indexes[0]])
        if prefixed := re.match(r"[^:\uff1a]+[:\uff1a]", label):
            test = f"coalesce(starts_with({column}, {sql_text(prefixed[0])}), false)"
        else:
            test = f"coalesce({column} = {sql_text(label)}, false)"
        gappy = len(indexes) < max(map(len, filled))
        foreign = _is_foreign(label) and not all(_is_foreign(each[indexes[0]]) for each in rows)
        suspects.append(_Suspects(test, label, odd=gappy or foreign))
    # Only the first row and the last can be a total, but the last may have others above it with its prefix.
    return list(dict.fromkeys(suspects[-1:] + suspects[:1]))


def _is_foreign(text: str) -> bool:
    return any(letter.isalpha() and ord(letter) >= _LATIN_ENDS for letter in text)


def _add_up_the_rest(
    connection: duckdb.DuckDBPyConnection, suspects: _Suspects, measures: Sequence[str]
) -> bool:
    figures = ", ".join(f"coalesce({name}, 0)" for name in measures)
    rows = connection.execute(
        f"SELECT {figures} FROM converted WHERE role = 'data' AND {suspects.test} LIMIT {_MOST_TOTALS + 1}"
    ).fetchall()
    if not rows or len(rows) > _MOST_TOTALS:
        return False
    sums = ", ".join(f"coalesce(fsum({name}), 0)" for name in measures)
    ((count, *rest),) = connection.execute(
        f"SELECT count(*), {sums} FROM converted WHERE role = 'data' AND NOT ({suspects.test})"
    ).fetchall()
    rounding = 0.011 + 0.01 * count**0.5
    equal = any(
        all(abs(own - total) <= rounding for own, total in zip(row, rest, strict=True)) for row in rows
    )
    if not (equal and any(rest)):
        return False
    # Round figures, such as 100 + 200 = 300, coincide easily. Two small items can be the very same.
    digits = sum(len(f"{total:.2f}".replace(".", "").strip("-0")) for total in rest)
    if count == 1:
        return (suspects.odd and not suspects.label) or digits >= len(measures) + 5
    return (
        suspects.odd or digits >= len(measures) + 3 or _differ_in_their_rates(connection, suspects, measures)
    )


def _differ_in_their_rates(
    connection: duckdb.DuckDBPyConnection, suspects: _Suspects, measures: Sequence[str]
) -> bool:
    """Then each measure that adds up would be a coincidence of its own."""
    if len(measures) < 2:
        return False
    rates = [f"count(DISTINCT round({name} / nullif({measures[0]}, 0), 6)) > 1" for name in measures[1:]]
    ((differ,),) = connection.execute(
        f"SELECT {' OR '.join(rates)} FROM converted WHERE role = 'data' AND NOT ({suspects.test})"
    ).fetchall()
    return bool(differ)
