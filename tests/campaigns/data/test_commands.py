import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from plait.campaigns.cli import app
from plait.errors import PlaitError
from tests.campaigns.data.samples import EXPORTS, export


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAIT_HOME", str(tmp_path))
    monkeypatch.chdir(EXPORTS)

    def run(*arguments):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def test_import_as_json(run):
    (file,) = json.loads(run("import", "plain.csv", "--currency", "eur", "--json"))["files"]
    promised = {
        "file": "plain.csv",
        "rows": 5,
        "impressions": 220000,
        "clicks": 2000,
        "spend": 2500,
        "conversions": None,
        "first_date": "2025-04-11",
        "last_date": "2025-04-13",
        "currency": "EUR",
        "warnings": [],
    }
    assert {key: file[key] for key in promised} == promised


def test_import_list_and_remove(run):
    said = run("import", "dv360.csv", "--map", "spend=Media Cost (Advertiser Currency)")
    assert "200 GBP spend" in said
    assert "<-  Media Cost (Advertiser Currency)" in said
    assert "add up to the file's own total" in said
    assert "dv360.csv: Acme, DV360, 3 rows, 2026-01-30 to 2026-02-01" in run("imports")
    run("remove", "dv360.csv")
    assert "Nothing is imported" in run("imports")


def test_budgets_and_goals(run):
    run("import", "dv360.csv")
    run(
        "budget",
        "set",
        "11",
        "9,000.50",
        "--start",
        "2026-03-01",
        "--end",
        "2026-03-31",
        "--goal",
        "ctr=0.4%",
    )
    assert run("budget", "list").splitlines()[2:] == [
        "Winter: budget 9,000.50 GBP from 2026-03-01 to 2026-03-31 (set by hand)",
        "Winter: ctr goal 0.4% (set by hand)",
    ]
    run("budget", "unset", "winter")
    assert len(json.loads(run("budget", "list", "--json"))["budgets"]) == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("import plain.csv --map spend", "--map takes a pair"),
        ("import plain.csv --currency euros", "three-letter code"),
        ("import plain.csv --period April", "not a date"),
        ("import plain.csv --encoding runes", "--encoding"),
        ("budget set Winter", "an amount, a --goal or both"),
        ("budget set Winter 1.000,50", "not an amount"),
        ("budget set Winter --goal ctr=0.4", "in percent"),
    ],
)
def test_mistakes(run, command, message):
    with pytest.raises(PlaitError, match=message):
        run(*command.split())


def test_registering_the_commands_loads_no_database():
    script = "import sys, plait.campaigns.cli.data; print({'duckdb', 'sqlglot'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_a_second_client_is_refused_with_the_flag_that_answers(run, tmp_path):
    for name, cost in (("acme", 100), ("bolt", 7)):
        (tmp_path / f"{name}.csv").write_text(export(1, 4, Brand=cost))
    run("import", str(tmp_path / "acme.csv"))
    with pytest.raises(PlaitError, match="--client NAME"):
        run("import", str(tmp_path / "bolt.csv"))
    assert "bolt.csv: Bolt, Google Ads" in run("import", str(tmp_path / "bolt.csv"), "--client", "Bolt")
    assert "acme.csv: Acme, Google Ads" in run("assign", "acme.csv", "--client", "Acme")
    assert "acme.csv" not in run("imports", "--client", "bolt")
    run("rename-client", "Bolt", "Bolt Bikes")
    assert run("portfolio").splitlines() == [
        "Client            Data to     Last day  7 days  Month  All  Platforms",
        "Acme (USD)        2025-04-04       100     400    400  400  Google Ads",
        "Bolt Bikes (USD)  2025-04-04         7      28     28   28  Google Ads",
    ]
    (row,) = json.loads(run("portfolio", "--client", "Acme", "--as-of", "2025-04-02", "--json"))["clients"]
    assert (row["client"], row["spend_month"]) == ("Acme", 200)


def test_renames_are_listed_made_and_undone(run, tmp_path):
    (tmp_path / "report.csv").write_text(export(1, 4, Brand=100))
    run("import", str(tmp_path / "report.csv"))
    assert "No item" in run("renames")
    run("rename", "Brand", "Core", "--platform", "google")
    assert run("renames") == "Brand -> Core in Google Ads (USD): confirmed (set by hand)\n"
    run("rename", "Core", "--undo")
    assert json.loads(run("renames", "--json")) == {"renames": []}
