"""Reading a file from start to finish."""

import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import duckdb

from plait.campaigns.data.connections import connect, forget_shared, interruptible, parquet_scan, shared
from plait.campaigns.data.manifest import StoredTable
from plait.campaigns.data.model import DataError, ImportOptions, ImportQuestion
from plait.campaigns.data.querying.tables import BUDGET_AMOUNTS, NAME_FIELDS
from plait.campaigns.data.reading import cells
from plait.campaigns.data.reading.checks import check_cells
from plait.campaigns.data.reading.conversion import Conversion
from plait.campaigns.data.reading.files import Grid, NotAReportError, digest_of, grids, members
from plait.campaigns.data.reading.layout import Layout, find_layout
from plait.campaigns.data.reading.recipes import recall
from plait.campaigns.data.reading.sdf import unpack_sdf
from plait.campaigns.data.reading.strays import mark_stray_totals
from plait.campaigns.data.reading.summary import summarise
from plait.campaigns.data.reading.survey import take_survey

Progress = Callable[[str, float], None]
"""Told a file's name and how much of it has been read, from 0 to 1. It is called from another thread."""
_SETTINGS = {
    # DuckDB cannot tell how long a CSV file is, and would hash all of it to join a short lookup table.
    "disabled_optimizers": "join_order,build_side_probe_side",
    "memory_limit": "1200MB",
}
_SMALL_BYTES = 2**20


def read_file(
    path: Path,
    options: ImportOptions,
    earlier: Sequence[StoredTable],
    scratch: Path,
    progress: Progress | None,
) -> list[StoredTable]:
    """Convert each table in the file to a Parquet file in `scratch`, as `earlier` ones of its kind were."""
    tables: list[StoredTable] = []
    passed_over: list[NotAReportError] = []
    digest = ""
    try:
        for name, member in members(path, scratch):
            try:
                found = grids(name, member, options)
            except NotAReportError as error:
                passed_over.append(error)
                continue
            if found and member == path:
                digest = found[0].digest.split()[0]  # Hashing a big file again would take a while.
            sheets: dict[object, StoredTable] = {}
            for grid in found:
                try:
                    table = _read_grid(grid, options, earlier, scratch, progress)
                except NotAReportError as error:
                    passed_over.append(error)
                    continue
                # Meta writes one delivery twice, laid out for reading and then raw. The later sheet stays.
                sheets[repr(replace(table.summary, id="", file="", warnings=(), columns={}))] = table
            if len(sheets) == 1:
                (table,) = sheets.values()
                tables.append(replace(table, summary=replace(table.summary, file=name)))
            else:
                tables += sheets.values()
        digest = digest or digest_of(path)
    except OSError as error:
        raise DataError(f"{path} cannot be imported: {error.strerror}.") from error
    if not tables:
        raise passed_over[0] if passed_over else DataError(f"{path.name} holds no files.")
    tables[0] = tables[0].warned(
        [f"Passed over: {str(error).split('. ')[0].rstrip('.')}." for error in passed_over]
    )
    return [replace(table, summary=replace(table.summary, digest=digest)) for table in tables]


def _read_grid(
    grid: Grid,
    options: ImportOptions,
    earlier: Sequence[StoredTable],
    scratch: Path,
    progress: Progress | None,
) -> StoredTable:
    grid = unpack_sdf(grid) or grid
    options, usual = recall(grid, options, earlier)
    target = scratch / f"{uuid.uuid4().hex}.parquet"
    try:
        layout = find_layout(grid, options)
        with (
            _connection_for(grid, scratch) as connection,
            interruptible(connection),
            _watched(connection, grid.name, progress) as stage,
        ):
            connection.execute("SET SESSION TimeZone = 'UTC'")
            try:
                if cells.read_directly(connection, grid, layout):
                    return _convert(connection, grid, layout, options, usual, target, stage)
            except duckdb.Error:  # Mixed line ends, stray quotes and the like.
                if grid.parquet_types:
                    raise
            cells.read_tidied(connection, grid, layout, target.with_suffix(".csv"))
            return _convert(connection, grid, layout, options, usual, target, stage)
    except duckdb.Error as error:
        forget_shared()
        raise DataError(f"{grid.name} cannot be read: {str(error).splitlines()[0]}") from error
    except ImportQuestion as asked:
        raise ImportQuestion(grid.name, asked.question, asked.choices) from None
    except DataError as error:
        if str(error).startswith(grid.name):
            raise
        raise type(error)(f"{grid.name}: {error}") from None


def _connection_for(grid: Grid, scratch: Path) -> duckdb.DuckDBPyConnection:
    """What may not fit in memory gets a database of its own, which spills into `scratch`.

    All that is created on the connection must be TEMP, so that it is the connection's own.
    """
    if grid.text_bytes is not None and grid.text_bytes < _SMALL_BYTES:
        return shared(**_SETTINGS, enable_external_file_cache="false").cursor()
    return connect(**_SETTINGS, temp_directory=str(scratch / "spill"))


@contextmanager
def _watched(
    connection: duckdb.DuckDBPyConnection, name: str, progress: Progress | None
) -> Iterator[Callable[[float, float], None]]:
    """Report DuckDB's progress. The caller says which share of the whole the next queries are."""
    share, done = [0.0, 0.0], threading.Event()

    def watch(report: Progress) -> None:
        reached = 0.0
        while not done.wait(0.1):
            start, end = share
            reached = max(reached, start + (end - start) * max(connection.query_progress(), 0) / 100)
            report(name, reached)

    def stage(start: float, end: float) -> None:
        share[:] = start, end

    connection.execute(f"SET enable_progress_bar = {bool(progress)}; SET enable_progress_bar_print = false")
    watcher = threading.Thread(target=watch, args=[progress], daemon=True)
    if progress:
        watcher.start()
    try:
        yield stage
    finally:
        done.set()
        if progress:
            watcher.join()
            progress(name, 1.0)


def _convert(
    connection: duckdb.DuckDBPyConnection,
    grid: Grid,
    layout: Layout,
    options: ImportOptions,
    usual: ImportOptions,
    target: Path,
    stage: Callable[[float, float], None],
) -> StoredTable:
    stage(0, 0.3)
    survey = take_survey(connection, grid, layout, options, usual)
    constants = {"advertiser": options.advertiser} if options.advertiser else {}
    if layout.columns.keys() & BUDGET_AMOUNTS and not layout.columns.keys() & NAME_FIELDS:
        constants["campaign"] = "Unnamed campaign"  # A budget has to be someone's.
    conversion = Conversion(connection, layout, survey, constants)
    stage(0.3, 0.95)
    conversion.write(target, options.period or layout.period)
    stage(0.95, 1)
    connection.execute(f"CREATE OR REPLACE TEMP VIEW converted AS FROM {parquet_scan(target)}")
    warnings = [*grid.warnings, *layout.warnings, *survey.warnings]
    warnings += mark_stray_totals(connection, grid, layout, survey, list(conversion.fields), target)
    warnings += check_cells(connection, grid, layout)
    if conversion.subtotal_labels:
        marks = ", ".join(map(repr, dict.fromkeys(conversion.subtotal_labels)))
        warnings.append(f"Rows marked {marks} are subtotals of the others and were left out.")
    return summarise(connection, grid, layout, options, list(conversion.fields), survey, target).warned(
        warnings
    )
