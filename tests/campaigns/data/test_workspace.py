"""The stored format, sharing between processes, and the sample account."""

import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest

from plait.campaigns.data import (
    Account,
    DataError,
    Query,
    current_item,
    open_workspace,
    portfolio,
    write_sample,
)
from plait.campaigns.data.connections import connect
from tests.campaigns.data.samples import EXPORTS, PLAIN, sums

HERE = Path(__file__).parent
FORMAT_1 = HERE / "format_1"


def test_format_1_opens(tmp_path):
    workspace = open_workspace(shutil.copytree(FORMAT_1, tmp_path / "home"))
    assert [each.file for each in workspace.imports()] == ["dv360.csv", "sdf.csv"]
    assert sums(workspace, "line_item", measure="clicks") == {"Prospecting": 84, "Retargeting, 7 days": 16}
    assert [budget.amount for budget in workspace.budgets()] == [4000, 7000]
    assert {goal.metric: goal.value for goal in workspace.goals()} == {"ctr": 0.0025, "cpa": 40}
    (report,) = workspace.reports()
    assert (report.partial_last_day, report.all_columns, report.account.client) == (True, False, "Acme")
    assert current_item(workspace, Account("dv360", "GBP"), "order", "Winter").account == report.account


def test_format_2_opens(tmp_path):
    workspace = open_workspace(shutil.copytree(HERE / "format_2", tmp_path / "home"))
    acme, bolt = Account("table", "USD", "Acme"), Account("Taboola", "USD", "Bolt")
    assert set(workspace.accounts()) == {acme, bolt}
    assert workspace.aggregate(Query(acme, ["campaign"], measures=["spend", "store_visits"])).rows == [
        {"campaign": "Brand", "spend": 728, "store_visits": 28},
        {"campaign": "Search", "spend": 2128, "store_visits": 28},
    ]
    assert [(each.old, each.new) for each in workspace.renames()] == [("Generic", "Search")]
    (shared,) = workspace.budgets()
    assert (shared.amount, shared.pacing, shared.weekdays[5], len(shared.members)) == (9000, "ahead", 0.5, 2)
    assert [(goal.account, goal.name, goal.value) for goal in workspace.goals()] == [(acme, "Search", 2)]


def test_format_1_is_matched_by_its_figures_as_it_is_migrated(tmp_path):
    home = shutil.copytree(HERE / "format_1_overlapping", tmp_path / "home")
    open_workspace(home).accounts()
    workspace = open_workspace(home)
    assert len(workspace.imports()) == 5
    dollars, euros, pounds = (
        workspace.aggregate(Query(account, ["campaign"], measures=["spend", "conversions"]))
        for account in workspace.accounts()
    )
    assert [(row["campaign"], row["spend"]) for row in dollars.rows] == [("Prospecting", 621)]
    assert [(each.account.client, each.name, each.amount) for each in workspace.budgets()] == [
        ("Acme", "Prospecting", 3000)
    ]
    assert [row["conversions"] for row in pounds.rows] == [4, 0]
    # Nobody was there to ask, so the later import still counts, with a doubt, until each is given its client.
    assert (euros.rows[0]["spend"], euros.doubts[0].kind) == (14, "disputed")
    workspace.assign("south.csv", client="South")
    assert [(row.client, row.spend) for row in portfolio(workspace) if row.currency == "EUR"] == [
        ("South", 14),
        (None, 200),
    ]


def test_an_import_of_format_1_gains_its_other_columns_when_it_is_read_again(tmp_path):
    workspace = open_workspace(shutil.copytree(FORMAT_1, tmp_path / "home"))
    workspace.import_files([EXPORTS / "dv360.csv"])
    (report,) = workspace.reports()
    assert (report.all_columns, len(workspace.imports())) == (True, 2)
    assert sums(workspace, measure="media_cost_advertiser_currency") == 200
    assert [budget.amount for budget in workspace.budgets()] == [4000, 7000]


def test_a_damaged_import_of_format_1_can_still_be_removed(tmp_path):
    workspace = open_workspace(shutil.copytree(FORMAT_1, tmp_path / "home"))
    next(workspace.folder.glob("7e*.parquet")).unlink()
    with pytest.raises(DataError, match="missing or damaged"):
        workspace.accounts()
    workspace.remove("sdf.csv")
    assert sums(workspace) == 250


def test_a_newer_format_is_refused(workspace, load):
    load(PLAIN)
    with closing(sqlite3.connect(workspace.folder / "catalogue.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 3")
    with pytest.raises(DataError, match="newer Plait"):
        workspace.accounts()


def test_an_empty_workspace_is_read_without_being_made(workspace):
    assert workspace.accounts() == workspace.entities() == workspace.budgets() == workspace.imports() == []
    assert not workspace.folder.exists()


def test_processes_import_at_once_while_another_reads(workspace, load, tmp_path):
    load("Campaign ID,Spend\nFirst,1\n")
    script = "import sys, plait.campaigns.data as d; d.open_workspace(sys.argv[1]).import_files(sys.argv[2:])"
    processes = []
    for name in "ABC":
        (tmp_path / name).write_text(f"Campaign ID,Spend\n{name},10\n")
        processes.append(subprocess.Popen([sys.executable, "-c", script, tmp_path / "home", tmp_path / name]))
    while any(process.poll() is None for process in processes):
        assert sums(workspace) in (1, 11, 21, 31)
        time.sleep(0.005)  # Leaves the importers a core.
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert sums(workspace) == 31


FORKING = """
import os, signal, sys
from contextlib import suppress
from plait.campaigns.data import DataError, Query, open_workspace

def spend(workspace):
    return workspace.aggregate(Query(workspace.accounts()[0], measures=["spend"])).rows[0]["spend"]

home, report, damaged = sys.argv[1:]
workspace = open_workspace(home)
workspace.import_files([report])
spend(workspace)
if os.fork():
    print(os.wait()[1], spend(workspace))
else:
    signal.alarm(40)
    with suppress(DataError):
        workspace.import_files([damaged])
    workspace.import_files([report])
    print(spend(workspace), spend(open_workspace(home)))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_forked_process_goes_on_with_its_parents_workspace_and_ends_cleanly(tmp_path):
    (tmp_path / "report.csv").write_text("Date,Campaign,Spend\n2025-04-01,A,3\n")
    (tmp_path / "damaged.parquet").write_bytes(b"PAR1 cut short PAR1")
    command = [sys.executable, "-c", FORKING, "home", "report.csv", "damaged.parquet"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["3.0 3.0", "0 3.0"]


@pytest.mark.parametrize(
    "harm",
    [Path.unlink, lambda path: path.write_bytes(b"PAR1" + bytes(300) + path.read_bytes()[304:])],
    ids=["lost", "overwritten"],
)
def test_an_import_whose_file_is_harmed_can_be_removed(workspace, load, harm):
    load(PLAIN, "lost.csv")
    harm(next(workspace.folder.glob("*.parquet")))
    with pytest.raises(DataError, match="missing or damaged"):
        sums(workspace)
    workspace.remove("lost.csv")
    assert workspace.accounts() == []


def test_running_out_of_memory_is_not_taken_for_damage(workspace, load):
    load(PLAIN)
    workspace._shelf.duckdb = connect(memory_limit="10KB")
    with pytest.raises(DataError, match="not enough memory"):
        sums(workspace, "campaign")


def test_removing_needs_one_import(workspace, load):
    first, _ = load(PLAIN, "same.csv"), load((EXPORTS / "dv360.csv").read_text(), "same.csv")
    with pytest.raises(DataError, match=first.id):
        workspace.remove("same.csv")
    with pytest.raises(DataError, match="no import 'other'"):
        workspace.remove("other")


def test_the_sample_is_seeded(tmp_path):
    made = [
        write_sample(tmp_path / str(n), seed=seed).files[0].read_bytes() for n, seed in enumerate([1, 1, 2])
    ]
    assert made[0] == made[1] != made[2]


@pytest.mark.parametrize("effects", [True, False])
def test_the_sample_holds_what_it_says_was_planted(workspace, tmp_path, effects):
    sample = write_sample(tmp_path, effects=effects)
    (imported,) = workspace.import_files(sample.files)
    assert (imported.warnings, imported.last_date) == ((), sample.as_of)

    def ctr(level, **period):
        shown = sums(workspace, level, measure="impressions", **period)
        return {
            name: n / shown[name] for name, n in sums(workspace, level, measure="clicks", **period).items()
        }

    spent = sums(workspace, "order")
    pace = {b.name: spent[b.name] / (b.amount * 50 / 61) for b in workspace.budgets()}
    assert tuple(name for name in pace if pace[name] > 1.1) == sample.over_pacing
    assert tuple(name for name in pace if pace[name] < 0.9) == sample.under_pacing
    early, late = ctr("creative", end=date(2026, 4, 14)), ctr("creative", start=date(2026, 5, 7))
    assert tuple(name for name in early if late[name] < 0.75 * early[name]) == sample.fatigued_creatives
    lines, orders = ctr("line_item"), ctr("order")
    weak = tuple(name for name in lines if lines[name] < 0.8 * orders[name.split(" - ")[0]])
    assert weak == sample.weak_line_items
