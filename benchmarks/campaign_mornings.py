"""Import an export every morning for a year, then time some answers.

    python benchmarks/campaign_mornings.py [--days 365] [--window 7] [--keep FOLDER]

Each export holds the last `--window` days of 20 orders and 200 line items, with budgets and without ids. Its last
two days are restated the next morning, and a line item is renamed every month. Answers are timed in a new process:
the first includes opening the workspace. With `--keep`, a workspace that is there already is not imported again.
"""

import argparse
import csv
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from multiprocessing import get_context
from pathlib import Path

import plait.campaigns.data.workspace  # noqa: F401  Loaded before the clock starts.
from plait.campaigns import Analyst
from plait.campaigns.data import Query, open_workspace

FIRST_DAY = date(2025, 1, 1)
LINE_ITEMS = 200
HEADER = "Date,Advertiser Currency,Insertion Order,Line Item,IO Budget,IO Start Date,IO End Date,"
HEADER += "Impressions,Clicks,Total Conversions,Revenue (Adv Currency)"
QUESTIONS = (
    "What did we spend in total?",
    "CPA by line item last week",
    "How are we pacing?",
    "Give me a full health check",
)


def rows(day: int, made: int) -> Iterator[list[object]]:
    """What an export made after day number `made` says of day number `day`."""
    chance, when = random.Random(day), FIRST_DAY + timedelta(day)
    start = when.replace(day=1)
    end = (start + timedelta(31)).replace(day=1) - timedelta(1)
    for number in range(LINE_ITEMS):
        impressions = int(chance.uniform(5_000, 15_000) * (0.98 if made - day < 2 else 1))
        clicks, conversions, delivers = chance.randint(20, 60), chance.randint(0, 4), chance.random() > 0.03
        name = f"Line item {number}" + (" v2" if number < made // 30 else "")
        if delivers:
            plan = ["USD", f"Order {number // 10}", name, 15_000, start, end]
            yield [when, *plan, impressions, clicks, conversions, impressions / 200]


def import_year(home: Path, days: int, window: int) -> list[float]:
    workspace, report, timings = open_workspace(home), home / "report.csv", []
    for made in range(days):
        with report.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(HEADER.split(","))
            for day in range(max(0, made - window + 1), made + 1):
                writer.writerows(rows(day, made))
        started = time.perf_counter()
        workspace.import_files([report])
        timings.append(time.perf_counter() - started)
    return timings


def answer(home: Path, question: str) -> tuple[float, float, float]:
    """The seconds of a first answer and of a second, and the CPU seconds of the first."""
    timings, cpu, started = [], [time.process_time()], time.perf_counter()
    analyst = Analyst.open(home)
    for session in ("first", "second"):
        analyst.ask(question, session_id=f"{session} {started}")
        timings.append(time.perf_counter() - started)
        cpu.append(time.process_time())
        started = time.perf_counter()
    return timings[0], timings[1], cpu[1] - cpu[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--window", type=int, default=7)
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    days, window = arguments.days, arguments.window
    with tempfile.TemporaryDirectory() as scratch:
        home = arguments.keep or Path(scratch)
        home.mkdir(parents=True, exist_ok=True)
        workspace = open_workspace(home)
        if not workspace.imports():
            timings = import_year(home, days, window)
            early, late = statistics.median(timings[5:15]), statistics.median(timings[-10:])
            print(f"one import: {early:.2f} s at first, {late:.2f} s after {days}")

        (account,) = workspace.accounts()
        (total,) = workspace.aggregate(Query(account, measures=["spend"])).rows
        true = sum(
            float(str(row[-1])) for day in range(days) for row in rows(day, min(day + window, days) - 1)
        )
        if abs(total["spend"] - true) > 0.01:
            sys.exit(f"The total is {total['spend']:,.2f}, and should be {true:,.2f}.")
        print(f"{'':<32}{'first':>8}{'again':>8}{'CPU of the first':>18}")
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
            for question in QUESTIONS:
                runs = [fresh.submit(answer, home, question).result() for _ in range(3)]
                first, again, cpu = map(statistics.median, zip(*runs, strict=True))
                print(f"{question:<32}{first:6.2f} s{again:6.2f} s{cpu:16.2f} s")


if __name__ == "__main__":
    main()
