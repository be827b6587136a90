"""Import a large DV360-style report, against DuckDB's own read of the same file.

    python benchmarks/campaign_import.py [--rows 5000000] [--narrow] [--keep FOLDER]

Each measurement runs in a process of its own, so that its peak memory is its own. `--keep` leaves the
imported workspace in FOLDER, for use as PLAIT_HOME.
"""

import argparse
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import duckdb

import plait.campaigns.data.reading.reader  # Loaded before the clock starts, as DuckDB is.
import plait.campaigns.data.workspace  # noqa: F401
from plait.campaigns.data import Query, open_workspace

# Few, short cells are the worst case: DuckDB reads them fastest, and the import has as many to check.
NARROW = 'Date, "Insertion Order", "Line Item", Creative, Impressions, Clicks, "Revenue (Adv Currency)"'


def write_report(path: Path, rows: int, columns: str = "*") -> None:
    """90 days of 20 orders, 200 line items and 40 creatives; sites make up the rest of the rows."""
    duckdb.execute("SET enable_progress_bar = false").execute(
        f"""COPY (SELECT {columns} FROM (SELECT
            strftime(DATE '2026-01-01' + (i * 90 // $rows)::INT, '%Y/%m/%d') AS "Date",
            'USD' AS "Advertiser Currency",
            'Order ' || i % 200 // 10 AS "Insertion Order", 1000 + i % 200 // 10 AS "Insertion Order ID",
            '2026/01/01' AS "Budget Segment Start Date", '2026/04/30' AS "Budget Segment End Date",
            5000000 AS "Budget Segment Budget",
            'Line item ' || i % 200 AS "Line Item", 5000 + i % 200 AS "Line Item ID",
            'Creative ' || i // 200 % 40 AS "Creative", 'site' || i // 8000 % 7 || '.example' AS "App/URL",
            hash(i) % 5000 AS "Impressions", hash(i, 1) % 20 AS "Clicks",
            hash(i, 2) % 3 AS "Total Conversions",
            printf('%.6f', hash(i, 3) % 30000000 / 1e6) AS "Revenue (Adv Currency)"
        FROM range($rows) AS numbers(i))) TO $path""",
        {"rows": rows, "path": str(path)},
    )


def duckdb_read(report: Path, home: Path) -> float:
    connection = duckdb.connect().execute("SET enable_progress_bar = false")
    connection.execute("CREATE TABLE report AS FROM read_csv(?)", [str(report)])
    return connection.execute('SELECT fsum("Revenue (Adv Currency)") FROM report').fetchall()[0][0]


def plait_import(report: Path, home: Path) -> float:
    return open_workspace(home).import_files([report])[0].spend or 0


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float
    spend: float


def measured(job: Callable[[Path, Path], float], report: Path, home: Path) -> Run:
    started, cpu = time.perf_counter(), time.process_time()
    spend = job(report, home)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(time.perf_counter() - started, time.process_time() - cpu, peak / 1e9, spend)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--narrow", action="store_true", help="7 columns instead of 15")
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        report, home = Path(scratch, "report.csv"), arguments.keep or Path(scratch)
        fresh.submit(write_report, report, arguments.rows, NARROW if arguments.narrow else "*").result()
        print(f"{arguments.rows:,} rows, {report.stat().st_size / 1e6:.0f} MB")
        runs = [
            [fresh.submit(measured, job, report, home).result() for job in (duckdb_read, plait_import)]
            for _ in range(arguments.repeats)
        ]
        if any(abs(own.spend - ours.spend) > 0.01 for own, ours in runs):
            sys.exit("The import's spend differs from DuckDB's.")
        for name, results in zip(("DuckDB read_csv", "Plait import"), zip(*runs, strict=True), strict=True):
            seconds = statistics.median(run.seconds for run in results)
            cpu = statistics.median(run.cpu_seconds for run in results)
            peak = max(run.gigabytes for run in results)
            print(f"{name:<28}{seconds:6.2f} s{cpu:8.2f} s of CPU   peak {peak:.2f} GB")
        ratio = statistics.median(ours.seconds / own.seconds for own, ours in runs)
        cpu_ratio = statistics.median(ours.cpu_seconds / own.cpu_seconds for own, ours in runs)
        print(f"{'ratio':<28}{ratio:6.2f}{cpu_ratio:10.2f}")

        for by in (["order", "date"], ["line_item", "date"], ["creative", "date"]):
            timings = []
            for _ in range(5):
                workspace = open_workspace(home)  # One that has answered before need not read the rows.
                (account,) = workspace.accounts()
                started = time.perf_counter()
                workspace.aggregate(Query(account, by))
                timings.append(time.perf_counter() - started)
            print(f"{'sums by ' + ' and '.join(by):<28}{statistics.median(timings):6.2f} s")


if __name__ == "__main__":
    main()
