"""Figures over platforms whose levels differ, and over clients whose campaigns share names."""

import pytest

from plait.campaigns import Analyst
from plait.campaigns.data import ImportOptions, open_workspace
from tests.campaigns.tables import flight, write_table


@pytest.fixture(scope="module")
def agency(tmp_path_factory):
    """Ten days. Acme has two campaigns on Meta and an order on DV360, and Bolt has a Brand of its own."""
    home = tmp_path_factory.mktemp("agency")
    workspace = open_workspace(home)

    def load(client, platform, level, *items):
        rows = [
            {level if column == "Campaign" else column: value for column, value in row.items()}
            for name, spend, budget, goal in items
            for row in flight(name, 10, spend, budget, Conversions=10, **{"Target CPA": goal})
        ]
        options = ImportOptions(client=client, platform=platform, currency="USD")
        workspace.import_files([write_table(home / f"{client}-{platform}.csv", rows)], options)

    load("Acme", "meta", "Campaign", ("Brand", 100, 3000, 5), ("Generic", 200, 6000, 50))
    load("Acme", "dv360", "Insertion Order", ("Winter", 700, 30_000, 60))
    load("Bolt", "meta", "Campaign", ("Brand", 400, 9000, 45))
    return Analyst(workspace)


@pytest.mark.parametrize(
    ("question", "lead"),
    [
        ("Acme spend excluding Brand", "Spend USD 9,000.00"),
        ("Acme spend excluding Winter", "Spend USD 3,000.00"),
        ("Acme spend by campaign", "3 campaigns. In all, spend USD 10,000.00"),
        ("Which campaign spent the most?", "Winter, Acme, DV360: spend USD 7,000.00"),
        ("How much budget is left for Acme?", "3 campaigns. In all, budget left USD 29,000.00"),
        ("Which client has the most budget left?", "Acme: budget left USD 29,000.00"),
        ("Brand vs Winter CPA for Acme", "CPA: USD 10.00 for Brand and USD 70.00 for Winter"),
        ("Move 1,000 from Brand to Generic for Acme", "Brand: needs USD 50.00 a day"),
        ("Which campaigns will underspend?", "1 campaign of 4. Winter"),
        ("How many campaigns have a CPA above goal?", "2 campaigns of 4"),
        ("List campaigns where CPA is above 30 and missing goal", "1 campaign of 4. Winter"),
        (
            "Budget left and clicks by campaign",
            "4 campaigns. In all, budget left USD 34,000.00 and clicks 20,000",
        ),
    ],
)
def test_no_account_drops_out_and_namesakes_stay_apart(agency, question, lead):
    assert agency.ask(question)["final_response"].splitlines()[1].startswith(lead)


def test_an_order_that_stood_in_for_a_campaign_can_be_asked_about_next(agency):
    session = agency.ask("Which campaign spent the most?")["session_id"]
    assert "CPA USD 70.00" in agency.ask("what is its CPA?", session_id=session)["final_response"]


def test_a_header_that_begins_with_number_of_leaves_that_word_to_the_question(tmp_path):
    rows = flight("Spring", 5, 100, 1000, **{"# of Searches": 80, "Purchases": 20})
    workspace = open_workspace(tmp_path)
    workspace.import_files([write_table(tmp_path / "test.csv", rows)])
    assert (
        "25.00%" in Analyst(workspace).ask("What percent of searches turn into purchases?")["final_response"]
    )


def test_a_side_in_another_currency_is_not_shown_as_zero(tmp_path):
    workspace = open_workspace(tmp_path)
    for name, currency in (("Paris", "EUR"), ("Boston", "USD")):
        workspace.import_files(
            [write_table(tmp_path / f"{name}.csv", flight(name, 2, 100, 900, Currency=currency))]
        )
    text = Analyst(workspace).ask("Paris vs Boston spend")["final_response"]
    assert "Spend: EUR 200.00 for Paris.\n" in text
    assert "Spend: USD 200.00 for Boston.\n" in text
