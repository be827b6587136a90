import csv

import pytest

from plait.campaigns import Analyst
from plait.campaigns.brief import moves_of
from plait.campaigns.data import ImportOptions, open_workspace
from plait.campaigns.render.page import brief_page
from plait.campaigns.render.tables import tables_of, write_csv
from plait.errors import PlaitError
from tests.campaigns.tables import flight, write_table

MARKUP, FORMULA = "<img src=x onerror=alert(1)> [red]", "=SUM(A1:A9)"


def test_the_brief_ranks_what_was_planted_by_money(analyst):
    (brief,) = analyst.brief()
    found = [(each["kind"], each["name"]) for each in brief.attention]
    assert [name for _, name in found[:2]] == ["Summer Launch", "Spring Sale"]
    assert {("fatigue", "Brand Awareness - Hero"), ("weak_performer", "Trail Running - Broad")} <= set(found)
    assert {chart.kind for chart in brief.charts} == {"pacing", "trend", "segments", "creatives", "fatigue"}


def test_a_pacing_chart_runs_from_the_spend_so_far_to_the_projection(analyst_of):
    (brief,) = analyst_of(flight("Spring", 15, 400)).brief()
    plan, actual, forecast = next(chart for chart in brief.charts if chart.kind == "pacing").lines
    assert (plan.values[-1], actual.values[14], actual.values[15]) == (10_000, 6000, None)
    assert (forecast.values[14], forecast.values[-1]) == (6000, 12_000)
    assert any("Creatives could not be checked" in caveat for caveat in brief.not_checked)


def test_a_brief_can_be_for_one_campaign(analyst):
    (brief,) = analyst.brief("summer")
    assert [budget["name"] for budget in brief.budgets] == ["Summer Launch"]
    with pytest.raises(PlaitError, match="No campaign matches"):
        analyst.brief("Winter")


def test_names_stay_text_in_the_page_and_in_spreadsheets(analyst_of, tmp_path):
    briefs = analyst_of(flight(MARKUP, 15, 400) + flight(FORMULA, 15, 100)).brief()
    page = brief_page(briefs)
    assert "<img" not in page
    assert "&lt;img src=x" in page
    list(write_csv(briefs, tmp_path / "out"))
    with (tmp_path / "out" / "pacing.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["Name"], float(row["Ratio"])) for row in rows] == [(f"'{FORMULA}", 0.3), (MARKUP, 1.2)]


def order(name, spend, conversions, goal=20, **columns):
    return flight(name, 15, spend, Conversions=conversions, **{"Target CPA": goal, **columns})


def changes(briefs):
    return {move.name: move.change for move in moves_of(briefs)}


def test_budget_moves_from_those_that_cannot_spend_to_those_that_can_and_meet_their_goal(analyst_of):
    rows = order("Slow", 200, 20) + order("Slower", 100, 20) + order("Fine", 333, 20)
    rows += order("Good", 400, 40) + order("Better", 366.7, 40) + order("Dear", 450, 5)
    assert changes(analyst_of(rows).brief()) == {"Slower": -1910, "Slow": -1091, "Good": 2000, "Better": 1001}


def test_no_more_is_moved_than_will_be_left_unspent(analyst_of):
    assert changes(analyst_of(order("Slow", 290, 20) + order("Good", 600, 60)).brief()) == {
        "Slow": -1300,
        "Good": 1300,
    }


def test_advice_on_pacing_mentions_the_move_that_goes_the_other_way(analyst_of):
    (brief,) = analyst_of(order("Slow", 200, 20) + order("Good", 400, 40)).brief()
    reasons = {each["name"]: each["reason"] for each in brief.attention if each["agent"] == "budget_pacing"}
    assert "The proposed move gives it" in reasons["Good"]
    assert "The proposed move takes" in reasons["Slow"]


def test_without_a_goal_nothing_is_given_more(analyst_of):
    assert changes(analyst_of(flight("Slow", 15, 200) + flight("Fast", 15, 400)).brief()) == {}


def test_budget_never_moves_between_clients_or_currencies(analyst_of):
    rows = order("Slow", 200, 20, Advertiser="Acme", Currency="USD")
    rows += order("Theirs", 400, 40, Advertiser="Bolt", Currency="USD")
    rows += order("Abroad", 400, 40, Advertiser="Acme", Currency="EUR")
    assert changes(analyst_of(rows).brief()) == {}


def test_budget_moves_between_a_clients_platforms_are_listed_once(tmp_path):
    workspace = open_workspace(tmp_path)
    for platform, rows in (
        ("meta", order("Slow", 200, 20, Clicks=9)),
        ("google_ads", order("Good", 400, 40)),
    ):
        path = write_table(tmp_path / f"{platform}.csv", rows)
        workspace.import_files([path], ImportOptions(client="Acme", platform=platform, currency="USD"))
    list(write_csv(Analyst(workspace).brief(), tmp_path / "out"))
    with (tmp_path / "out" / "moves.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [float(row["Change"]) for row in csv.DictReader(file)] == [-2000, 2000]


def test_daily_budgets_are_balanced_among_themselves(analyst_of):
    daily = {"budget": None, "Daily budget": 100}
    rows = order("Idle", 40, 20, **daily) + order("Capped", 100, 20, **daily)
    assert changes(analyst_of(rows).brief()) == {"Idle": -20, "Capped": 20}


def test_each_brief_of_a_plain_table_names_its_client(analyst_of):
    analyst = analyst_of(flight("Anvils", 5, 9, Advertiser="Acme") + flight("Nuts", 5, 70, Advertiser="Bolt"))
    assert sorted(brief.scope for brief in analyst.brief()) == ["whole account, Acme", "whole account, Bolt"]


def test_a_pacing_ratio_is_the_same_in_the_table_and_in_the_advice(analyst_of):
    (brief,) = analyst_of(flight("Spring", 15, 32.494)).brief()
    assert "(ratio 0.097)" in brief.attention[0]["reason"]
    assert tables_of(brief)["pacing"].rows[0]["Ratio"].text == "0.097"
