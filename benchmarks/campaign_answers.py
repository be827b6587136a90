"""Time a four-specialist answer over a large report, in a warm process.

    python benchmarks/campaign_answers.py [--rows 5000000] [--home FOLDER]

`--home` reuses a workspace that `campaign_import.py --keep` left. The conversation is saved to SQLite, as
it is on the command line. Each question is timed as the first on a newly opened workspace, which has to read
the rows, and as a later one. The yardstick is one scan of the rows: all sums by site and day.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from campaign_import import write_report

from plait.campaigns import Analyst
from plait.campaigns.data import Query, open_workspace

QUESTIONS = (
    "Give me a full health check",
    "Give me a full health check of Order 7",
    "How is the account pacing?",
)


def median_seconds(job: Callable[[], object], repeats: int) -> tuple[float, float]:
    """By the clock, and of CPU on all threads."""
    timings, cpu_timings = [], []
    for _ in range(repeats):
        started, cpu = time.perf_counter(), time.process_time()
        job()
        timings.append(time.perf_counter() - started)
        cpu_timings.append(time.process_time() - cpu)
    return statistics.median(timings), statistics.median(cpu_timings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--home", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        workspace = open_workspace(arguments.home or scratch)
        if not workspace.imports():
            write_report(Path(scratch, "report.csv"), arguments.rows)
            workspace.import_files([Path(scratch, "report.csv")])
        print(f"{sum(each.rows for each in workspace.imports()):,} rows")
        analyst = Analyst.open(scratch, source=workspace)
        query = Query(workspace.accounts()[0], ["site", "date"])
        warm = analyst.ask(QUESTIONS[0])
        if [bool(result["confidence"]) for result in warm["agent_results"].values()] != [True] * 4:
            sys.exit(f"Not every specialist answered:\n{warm['final_response']}")

        scan, scan_cpu = median_seconds(lambda: workspace.aggregate(query), arguments.repeats)
        print(f"{'sums by site and day':<49}{scan:6.2f} s{scan_cpu:7.2f} s of CPU")

        def ask_first(question: str) -> object:
            return Analyst.open(scratch, source=open_workspace(arguments.home or scratch)).ask(question)

        for question in QUESTIONS:
            for turn, ask in (("first", ask_first), ("later", analyst.ask)):
                seconds, cpu = median_seconds(partial(ask, question), arguments.repeats)
                print(
                    f"{question:<42}{turn:<7}{seconds:6.2f} s{cpu:7.2f} s of CPU  {cpu / scan_cpu:5.1f} scans"
                )


if __name__ == "__main__":
    main()
