"""A big import is summed once by item and day, and every answer is what its own rows would give."""

import itertools
import random
from datetime import date

import pytest

from plait.campaigns import Analyst
from plait.campaigns.data import Account, ImportOptions, Query, open_workspace
from plait.campaigns.data.querying import rollups
from plait.campaigns.data.shelf import Shelf
from tests.campaigns.data.samples import sums

HEADER = "Date,Currency,Campaign,Ad group,Creative,Creative size,Site,Spend,Impressions,Clicks,Conversions,Reach,Likes"
USD = Account("table", "USD")


def report(days, campaigns="AB", seed=0):
    """Each day has rows for many sites. Some costs are blank, and those of the last ad group always are."""
    chance, rows = random.Random(seed), [HEADER]
    for day, campaign, group, creative, site in itertools.product(days, campaigns, "xyz", "12", range(4)):
        cost = "" if group == "z" or chance.random() < 0.1 else chance.randint(1, 900) / 4
        currency = "EUR" if campaign == "C" else "USD"
        names = f"{campaign},{campaign}{group},Ad {creative},{creative}00x250,site{site}.example"
        counts = ",".join(str(chance.randint(0, most)) for most in (900, 9, 2, 500, 5))
        rows.append(f"2025-04-{day:02},{currency},{names},{cost},{counts}")
    return "\n".join(rows)


@pytest.fixture(autouse=True)
def scans(monkeypatch):
    """The statements that read the rows of an import. Any import counts as big. It must precede the workspace."""
    statements, fetch = [], Shelf.fetch

    def noting(shelf, sql, parameters):
        statements.extend([sql] if "read_parquet" in sql else [])
        return fetch(shelf, sql, parameters)

    monkeypatch.setattr(Shelf, "fetch", noting)
    monkeypatch.setattr(rollups, "FEWEST_ROWS", 1)
    return statements


def test_rollups_give_what_the_rows_give(workspace, load, scans, monkeypatch):
    load(report(range(1, 8), "ABC"))
    load(report(range(6, 10), "ABC", seed=1), overlap="replace")
    load(report([2, 3], "A", seed=2), overlap="replace")
    queries = [
        Query(USD, by, where, start, measures=measures, without=without)
        for by in ([], ["campaign", "date"], ["line_item"], ["creative", "size"], ["line_item", "creative"])
        for where, without, start in (
            ({}, {}, None),
            ({"campaign": ["B"]}, {"line_item": ["Bx"]}, date(2025, 4, 3)),
            ({"site": ["site1.example"]}, {}, None),
        )
        for measures in (["spend", "clicks", "conversions", "reach"], ["likes"])
    ]
    scans.clear()
    rolled_up = list(map(workspace.aggregate, queries))
    assert any("CREATE TABLE rollup" in sql for sql in scans)
    assert any(doubt.kind == "blank_cells" for doubt in rolled_up[0].doubts)

    monkeypatch.setattr(rollups, "FEWEST_ROWS", 10**9)
    assert list(map(workspace.aggregate, queries)) == rolled_up


def test_a_health_check_reads_the_rows_twice_and_later_answers_not_at_all(workspace, load, scans):
    load(report(range(1, 30)))
    analyst = Analyst(workspace)
    scans.clear()
    analyst.ask("Give me a full health check")
    assert len([sql for sql in scans if "SUM(" in sql]) == 2
    scans.clear()
    assert analyst.ask("CPA by ad group last week")["confidence"]
    assert not scans


def test_what_another_process_imports_or_removes_shows_at_once(workspace, load, scans, tmp_path):
    load(report([1, 2]))
    before = sums(workspace, "date", measure="clicks")
    (tmp_path / "later.csv").write_text(report([2, 3], seed=1))
    other = open_workspace(tmp_path / "home")
    (later,) = other.import_files([tmp_path / "later.csv"], ImportOptions(overlap="replace"))
    after = sums(workspace, "date", measure="clicks")
    assert after[date(2025, 4, 2)] + after[date(2025, 4, 3)] == later.clicks
    other.remove(later.id)
    assert sums(workspace, "date", measure="clicks") == before != after


def test_rows_that_would_hardly_shrink_are_not_copied(workspace, load, scans):
    load("Date,Campaign,Spend\n2025-04-01,A,1\n2025-04-01,B,2\n")
    assert sums(workspace) == 3
    assert not any("CREATE" in sql for sql in scans)
