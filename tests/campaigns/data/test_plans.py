"""Budgets and goals, from files and by hand."""

from datetime import date

import pytest

from plait.campaigns.data import DataError
from tests.campaigns.data.samples import EXPORTS, PLAIN, warned


def budgets(source):
    return [(b.name, b.amount, str(b.start), str(b.end)) for b in source.budgets()]


def test_a_repeated_budget_is_taken_once_for_each_segment(workspace):
    workspace.import_files([EXPORTS / "dv360.csv"])
    assert budgets(workspace) == [
        ("Winter", 3100, "2026-01-01", "2026-01-31"),
        ("Winter", 5600, "2026-02-01", "2026-02-28"),
    ]


def test_sdf_budgets_find_their_order_by_id(workspace):
    sdf, _ = workspace.import_files([EXPORTS / "sdf.csv", EXPORTS / "dv360.csv"])
    assert (sdf.rows, sdf.budgets, warned(sdf, "1 of 2 budgets are not in use")) == (2, 3, True)
    assert [(b.name, b.amount, b.pacing) for b in workspace.budgets()] == [
        ("Winter", 4000, "ahead"),
        ("Winter", 6000.5, "ahead"),
    ]
    assert [(goal.metric, goal.value) for goal in workspace.goals()] == [("ctr", 0.0025)]


def test_sdf_budgets_wait_for_their_delivery(workspace, load):
    load("Export\n\n" + (EXPORTS / "sdf.csv").read_text())
    load("Date,Insertion Order,Impressions\n2026-03-04,Video,9\n")
    assert [(b.unit, b.amount, b.start) for b in workspace.budgets()] == [
        ("impressions", 5e5, date(2026, 3, 4))
    ]


def test_other_sdf_files_are_refused(load):
    with pytest.raises(DataError, match="SDF-InsertionOrders"):
        load("Line Item Id,Io Id,Name,Timestamp,Budget Amount\n1,11,Prospecting,x,50\n")
    with pytest.raises(DataError, match="row 2: cannot read the budget segments"):
        load((EXPORTS / "sdf.csv").read_text().replace("6000.5", "lots"))


def test_daily_budgets_are_marked(workspace):
    workspace.import_files([EXPORTS / "google_de.csv"])
    assert [(b.amount, b.per_day) for b in workspace.budgets()] == [(20, True), (50, True)]


def test_a_media_plan_gives_budgets_to_another_report(workspace, load):
    workspace.import_files([EXPORTS / "dv360.csv"])
    load("Campaign,Budget,Start Date,End Date\nwinter,900,2026-03-01,2026-03-31\n")
    assert budgets(workspace)[-1] == ("Winter", 900, "2026-03-01", "2026-03-31")


def test_a_raised_budget_replaces_the_earlier_one(workspace, load):
    load("Date,Campaign,Budget,Spend\n2025-04-02,A,200,1\n2025-04-01,A,100,1\n")
    assert [b.amount for b in workspace.budgets()] == [200]


def test_budgets_that_differ_within_a_campaign_belong_to_its_parts(workspace, load):
    load("Date,Campaign,Line Item,Budget,Spend\n2025-04-01,A,x,5,1\n2025-04-01,A,y,7,1\n2025-04-02,A,y,7,1\n")
    assert [(b.level, b.name) for b in workspace.budgets()] == [("line_item", "x"), ("line_item", "y")]


def test_a_budget_in_another_currency_than_the_spend_is_left_out(workspace, load):
    imported = load("Insertion Order,Advertiser Currency,IO Budget,Revenue (USD)\nA,INR,90000,12\n")
    assert (imported.currency, workspace.budgets()) == ("USD", [])
    assert warned(imported, "not in the currency")


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("CPA", "$12.50", 12.5),
        ("CTR", "6%", 0.06),
        ("CTR", "0.2", 0.002),
        ("ROAS", "400%", 4),
        ("VCR", "70", 0.7),
    ],
)
def test_goal_values(workspace, load, kind, text, value):
    load(f"Campaign,Goal Type,Goal Value,Spend\nA,{kind},{text},1\n")
    assert [goal.value for goal in workspace.goals()] == [pytest.approx(value)]


def test_what_is_set_by_hand_outlasts_imports_until_it_is_unset(workspace, load):
    load(PLAIN)
    workspace.set_budget("spring", 11000)
    workspace.set_budget("spring", 12000)
    workspace.set_goal("Spring Café", "cpa", 12)
    load(PLAIN + "\n", currency="EUR")
    assert budgets(workspace)[0] == ("Spring Café", 12000, "2025-04-01", "2025-04-30")
    assert [goal.value for goal in workspace.goals()] == [12]
    assert workspace.unset("spring") == 2
    assert (budgets(workspace)[0][1], workspace.goals()) == (10000, [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("Sprong A", 5), "Did you mean .*'Spring A'"),
        (("Spring", 5), "matches 2 names"),
        (("Spring A", 5), "needs a start date"),
        (("Spring A", float("nan")), "more than zero"),
        (("Spring A", 5, date(2025, 2, 1), date(2025, 1, 1)), "before it starts"),
    ],
)
def test_a_mistaken_budget_is_refused(workspace, load, arguments, message):
    load("Campaign,Spend\nSpring A,1\nSpring B,1\n")
    with pytest.raises(DataError, match=message):
        workspace.set_budget(*arguments)
