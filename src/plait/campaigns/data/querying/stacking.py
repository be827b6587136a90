"""Reading many small imports with the same columns as one table.

A query of each of a year's daily exports would take seconds. The rows that count are few, so they are gathered
in DuckDB's memory once, and dropped when the workspace changes.
"""

import glob
from collections.abc import Mapping, Sequence
from datetime import timedelta

from sqlglot import exp

from plait.campaigns.data.querying.days import Span, length
from plait.campaigns.data.querying.parts import Part
from plait.campaigns.data.querying.tables import Table, held_in_memory, new_relation

FEWEST_STACKED = 4
MOST_ROWS_EACH = 100_000
SOURCE = "stacked_part"
"""The field that holds the position of a row's part."""


def stack(days: Mapping[Part, Sequence[Span]]) -> Table:
    """The rows of each part on its given days."""
    parts = list(days)
    table, name = parts[0].table, new_relation("stack")
    counted = [
        (number, start + timedelta(n))
        for number, part in enumerate(parts)
        for start, end in days[part]
        for n in range(length([(start, end)]))
    ]
    own = ["file.currency IS NOT DISTINCT FROM $4[part + 1]"] if "currency" in table.fields else []
    own += (
        [f"file.{table.advertiser_column} IS NOT DISTINCT FROM $5[part + 1]"]
        if table.advertiser_column
        else []
    )
    stored = ", ".join(f"file.{column.sql('duckdb')}" for column in table.fields.values())
    table.database.fetch(
        f"CREATE TABLE {name} AS SELECT {stored}, part AS {SOURCE} "
        "FROM read_parquet($1, hive_partitioning = false, union_by_name = false) AS file "
        "JOIN (SELECT unnest($2::INT[]) AS part, unnest($3::DATE[]) AS day, $4::VARCHAR[], $5::VARCHAR[]) "
        f"ON part = file.file_index AND day = file.date WHERE {' AND '.join(['role = $6', *own])}",
        [
            [glob.escape(str(part.table.path)) for part in parts],
            [number for number, _ in counted],
            [day for _, day in counted],
            [part.currency for part in parts],
            [part.profile.advertiser for part in parts],
            "data",
        ],
    )
    return held_in_memory(table, name, {**table.fields, SOURCE: exp.column(SOURCE)})
