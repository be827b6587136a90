import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from plait.cli import app
from plait.errors import PlaitError
from tests.campaigns.tables import flight, write_table


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("PLAIT_HOME", str(tmp_path / "home"))

    def run(*arguments, typed=None):
        return (
            CliRunner().invoke(app, ["campaigns", *map(str, arguments)], typed, catch_exceptions=False).stdout
        )

    return run


@pytest.fixture
def report(tmp_path):
    return write_table(
        tmp_path / "june.csv", flight("Spring [bold]\x1b[31m", 15, 400) + flight("Summer", 15, 200)
    )


def test_ask_imports_and_prints_the_final_state(run, report):
    state = json.loads(
        run("ask", "how is Spring pacing?", "--data", report, "--as-of", "2025-06-10", "--json")
    )
    assert state["agent_results"]["budget_pacing"]["budget_metrics"]["spent_to_date"] == 4000
    text = run("ask", "how is Spring pacing?")
    assert "Spring [bold]" in text
    assert "\x1b" not in text


def test_ask_with_data_leaves_out_another_clients_file_of_the_same_name(run, report, tmp_path):
    (tmp_path / "bolt").mkdir()
    run("import", write_table(tmp_path / "bolt" / report.name, flight("Bikes", 15, 90)), "--client", "Bolt")
    run("import", report, "--client", "Acme")
    assert "Bikes" not in run("ask", "pacing?", "--data", report)


def test_a_brief_with_moves_prints_as_json(run, tmp_path):
    rows = flight("Slow", 15, 100, Conversions=40) + flight("Quick", 15, 450, Conversions=40)
    run("import", write_table(tmp_path / "june.csv", rows))
    run("budget", "set", "Quick", "--goal", "cpa=12")
    (brief,) = json.loads(run("brief", "--json"))["briefs"]
    assert [(move["name"], move["end"]) for move in brief["moves"]] == [
        ("Slow", "2025-06-30"),
        ("Quick", "2025-06-30"),
    ]


def test_no_table_of_an_earlier_brief_passes_for_todays(run, tmp_path):
    run("import", write_table(tmp_path / "june.csv", flight("Spring", 15, 100)))
    run("brief", "--csv", tmp_path / "out")
    assert b"Spring" in (tmp_path / "out" / "attention.csv").read_bytes()
    run("budget", "remove", "Spring")
    run("brief", "--csv", tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir() if b"Spring" in path.read_bytes()] == []


def test_watch_takes_the_first_word_of_a_clients_name_as_other_commands_do(run, report):
    run("import", report, "--client", "Acme Corp")
    assert "Off pace in Acme Corp" in run("watch", "--once", "--client", "acme")


def test_ask_with_data_leaves_other_accounts_out(run, report, tmp_path):
    run("import", write_table(tmp_path / "yen.csv", flight("Tokyo", 20, 400, Currency="JPY")))
    assert "Tokyo" not in run("ask", "pacing?", "--data", report)
    assert "Tokyo" in run("ask", "pacing?")


def test_chat_follows_up_and_survives_a_mistake(run, report):
    typed = "how is Spring pacing?\nCTR on February 30\n\nand Summer?\nexit\nnever read\n"
    states = [json.loads(line) for line in run("chat", "--data", report, "--json", typed=typed).splitlines()]
    assert "'February 30' is not a date" in states.pop(1)["final_response"]
    assert [s["agent_results"]["budget_pacing"]["pacing_status"] for s in states] == [
        "over_pacing",
        "under_pacing",
    ]


def test_memory_can_be_listed_and_forgotten(run):
    run("ask", "remember that the client is on leave", "--user", "ana")
    assert json.loads(run("memory", "list", "--json")) == {"learnings": []}
    (learning,) = json.loads(run("memory", "list", "--user", "ana", "--json"))["learnings"]
    assert "Forgotten" in run("memory", "forget", learning["id"], "--user", "ana")
    assert "nothing" in run("memory", "list", "--user", "ana")


def test_memory_can_be_listed_for_one_client(run, tmp_path):
    rows = flight("Anvils", 5, 9, Advertiser="Acme") + flight("Nuts", 5, 70, Advertiser="Bolt")
    run("import", write_table(tmp_path / "both.csv", rows))
    run("ask", "remember that spend needs sign-off", "--client", "Acme")
    assert ["sign-off" in run("memory", "list", "--client", name) for name in ("Acme", "Bolt")] == [
        True,
        False,
    ]


def test_brief_in_the_terminal_and_as_files(run, report, tmp_path):
    assert "Raise Summer to 466.67 a day" in run("brief", "--data", report)
    run("brief", "--html", tmp_path / "brief.html", "--csv", tmp_path / "tables")
    assert "<svg" in (tmp_path / "brief.html").read_text(encoding="utf-8")
    assert {path.name for path in (tmp_path / "tables").iterdir()} == {"attention.csv", "pacing.csv"}
    with pytest.raises(PlaitError, match=r"Cannot write .*nowhere"):
        run("brief", "--html", tmp_path / "nowhere" / "brief.html")


def test_the_demo_says_it_is_synthetic_and_keeps_out_of_the_workspace(run):
    output = run("demo")
    assert "synthetic" in output.splitlines()[0]
    assert "Brand Awareness - Hero is wearing out" in output
    assert "There is no data yet" in run("ask", "pacing?")


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [
        ("from plait.cli import app; app(['--help'], standalone_mode=False)", {"duckdb", "plait.graph"}),
        (
            "from plait.campaigns import Analyst; Analyst.open().ask('pacing?')",
            {"langchain_core", "pydantic"},
        ),
    ],
)
def test_only_what_is_needed_is_imported(run, report, program, unwanted):
    run("import", report)
    command = [sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1]
    assert unwanted.isdisjoint(loaded.split())
