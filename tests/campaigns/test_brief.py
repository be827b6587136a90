import csv

import pytest

from plait.campaigns.render.page import brief_page
from plait.campaigns.render.tables import write_csv
from plait.errors import PlaitError
from tests.campaigns.tables import flight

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
