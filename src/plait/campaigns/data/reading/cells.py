"""Putting a grid's cells before DuckDB, as the view `cells`: columns c0, c1, ... and `overflow`."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import duckdb

from plait.campaigns.data.connections import parquet_scan, sql_path, sql_text
from plait.campaigns.data.model import DataError
from plait.campaigns.data.reading.files import Grid
from plait.campaigns.data.reading.layout import Layout, left_blank

DIRECT_READ_BYTES = 2**22
"""DuckDB reads bigger files itself. Python's reader is many times slower, and forgives more."""
_BLOCK_BYTES = 2**20
MAX_ROW_CHARACTERS = 400_000
"""At four bytes each, they fit DuckDB's longest line, which is 2 MB."""


def read_directly(connection: duckdb.DuckDBPyConnection, grid: Grid, layout: Layout) -> bool:
    """Point the view at the file itself, if that is possible and worth it."""
    if grid.path and grid.parquet_types:
        names = ", ".join(f"c{index}" for index in range(len(layout.headers)))
        texts = ", ".join(
            f"c{n}{'::DATE' if kind.startswith('TIMESTAMP') else ''}::VARCHAR AS c{n}, c{n} AS native{n}"
            for n, kind in enumerate(grid.parquet_types)
        )
        source = f"{parquet_scan(grid.path)} AS file({names})"
        connection.execute(
            f"CREATE OR REPLACE TEMP VIEW cells AS SELECT {texts}, NULL::VARCHAR AS overflow FROM {source}"
        )
        return True
    if not grid.path or layout.outline or grid.path.stat().st_size < DIRECT_READ_BYTES:
        return False
    if _has_padded_quotes(grid.path, grid.delimiter or ","):
        return False
    _create_view(connection, grid.path, layout, grid.delimiter or ",", skip=layout.header_row + 1)
    # The two readers must agree on where the data starts.
    expected = _filled(layout.sample)
    found = connection.execute(f"SELECT * EXCLUDE overflow FROM cells LIMIT {len(layout.sample)}").fetchall()
    return bool(expected) and _filled(found)[: len(expected)] == expected


def _has_padded_quotes(path: Path, delimiter: str) -> bool:
    """DuckDB keeps a quote that has spaces before it as a part of the cell."""
    padded = re.compile(rf'(?:^|[\r\n{re.escape(delimiter)}]) +"'.encode())
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES) + file.readline():
            if b'"' in block and b' "' in block and padded.search(block):
                return True
    return False


def _filled(rows: Iterable[Sequence[str | None]]) -> list[list[str]]:
    return [cells for row in rows if any(cells := [(cell or "").strip() for cell in row])]


def read_tidied(connection: duckdb.DuckDBPyConnection, grid: Grid, layout: Layout, copy: Path) -> None:
    """Point the view at a regular copy of the rows."""
    width = len(layout.headers)
    above = [""] * width
    with copy.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file, lineterminator="\n")
        for number, row in islice(enumerate(grid.rows(), 1), layout.header_row + 1, None):
            joined = "".join(row)
            if len(joined) > MAX_ROW_CHARACTERS:
                raise DataError(
                    f"row {number} is over {MAX_ROW_CHARACTERS:,} characters long. Leave out its long texts."
                )
            if "\n" in joined or "\r" in joined:
                if grid.delimiter and any(_swallowed_rows(cell, grid.delimiter, width) for cell in row):
                    raise DataError(f"row {number} opens a quote that runs on into the rows below. Close it.")
                row = [" ".join(cell.split()) for cell in row]
            cells = [*row[:width], *[""] * (width - len(row)), "".join(row[width:]).strip()]
            if inherited := left_blank(cells, layout.outline):
                for index in inherited:
                    cells[index] = above[index]
            above = cells if inherited is not None else above
            writer.writerow(cells)
        writer.writerow([""] * (width + 1))  # DuckDB refuses an empty file.
    _create_view(connection, copy, layout, ",", skip=0)


def _swallowed_rows(cell: str, delimiter: str, width: int) -> bool:
    return any(line.count(delimiter) >= max(width - 1, 1) for line in cell.splitlines()[1:])


def _create_view(
    connection: duckdb.DuckDBPyConnection, path: Path, layout: Layout, delimiter: str, skip: int
) -> None:
    names = [*(f"c{index}" for index in range(len(layout.headers))), "overflow"]
    columns = ", ".join(f"{name}: 'VARCHAR'" for name in names)
    connection.execute(
        f"CREATE OR REPLACE TEMP VIEW cells AS FROM read_csv({sql_path(path)}, columns = {{{columns}}}, "
        f"""delim = {sql_text(delimiter)}, quote = '"', escape = '"', skip = {skip}, header = false, """
        "auto_detect = false, null_padding = true, hive_partitioning = false, compression = 'none')"
    )
