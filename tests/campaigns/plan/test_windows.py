"""Running totals, moving averages and quarters. On day n, from 1, the shop spends 350 + 10n and has 17 purchases."""

import pytest

from plait.campaigns import Analyst
from plait.campaigns.data import open_workspace
from plait.campaigns.language.parser import parse
from plait.campaigns.plan.steps import Figures, Plan
from plait.campaigns.running import run
from tests.campaigns.tables import write_table


def column_of(shop, catalogue, question, key):
    (grid,) = run(parse(question, catalogue), shop)
    return [row.values[key] for row in grid.rows]


@pytest.mark.parametrize(
    ("question", "key", "values"),
    [
        ("running total of spend for June 2-4", "spend", [370, 750, 1140]),
        ("cumulative purchases by week", "conversions", [17, 136, 255, 340]),
        ("running total of CPA for June 1-2", "cpa", [360 / 17, 730 / 34]),
        ("3 day moving average of spend for June 3-5", "spend", [370, 380, 390]),
        ("3d rolling avg of spend until June 4", "spend", [370, 380]),
        ("2 day moving average of CPA on June 2", "cpa", [730 / 34]),
        ("rolling 2 day spend", "spend", [1090]),
    ],
)
def test_each_day_reaches_back(shop, catalogue, question, key, values):
    assert column_of(shop, catalogue, question, key) == pytest.approx(values)


def test_a_moving_average_opens_with_the_latest(lead):
    assert lead("moving average of spend") == "The 7 days to 2025-06-20: spend a day USD 520.00."


def test_a_follow_up_keeps_the_running_total(lead):
    assert (
        lead("spend by day", "as a running total", "and purchases?")
        == "By the end of 2025-06-20: conversions 340."
    )


def test_a_milestone_is_the_first_day_that_the_total_reaches_it(lead):
    assert lead("When did we pass 100 purchases?") == "By the end of 2025-06-06: conversions 102."
    assert lead("When did we hit 1,000 purchases?").startswith("On none of the 20 days.")


def test_a_milestone_that_one_day_also_reached_gives_both_days(ask):
    text = ask("When did spend hit 500?")["final_response"]
    assert "By the end of 2025-06-02" in text
    assert "on its own was 2025-06-15" in text


@pytest.mark.parametrize(
    "question",
    ["running total of spend by device", "2 week moving average of spend", "30 day moving average of spend"],
)
def test_a_window_that_cannot_be_given_is_refused(ask, question):
    assert ask(question)["confidence"] == 0


def test_a_written_step_needs_days_to_run_over(shop):
    (refusal,) = run(Plan((Figures(("spend",), ("device",), cumulative=True),)), shop)
    assert "`by` must be" in refusal.reason


@pytest.mark.parametrize(
    ("own", "lines"),
    [({}, ["Q1 2025 10.00", "Q2 2025 50.00"]), ({"Quarter": "FY26 first"}, ["FY26 first: spend 60.00"])],
)
def test_quarters_are_the_calendars_unless_the_report_has_its_own(tmp_path, own, lines):
    days = {"2025-03-31": 10, "2025-04-01": 20, "2025-04-02": 30}
    rows = [{"Date": day, "Campaign": "A", "Spend": spend, "Clicks": 1, **own} for day, spend in days.items()]
    workspace = open_workspace(tmp_path)
    workspace.import_files([write_table(tmp_path / "days.csv", rows)])
    text = " ".join(Analyst(workspace).ask("spend by quarter")["final_response"].split())
    assert [line for line in lines if line not in text] == []
