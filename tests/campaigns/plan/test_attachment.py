"""Each name, period and amount must bear on the part of the question that it stands with."""

import pytest

from plait.campaigns import Analyst
from plait.campaigns.data import open_workspace
from plait.campaigns.language.parser import parse
from plait.campaigns.plan.steps import Filter
from tests.campaigns.tables import flight, write_table


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        # Names, and periods, that go with one side or with both.
        (
            "mobile on June 2 vs desktop on June 3, spend",
            "USD 300.00 for Mobile (2025-06-02) and USD 80.00 for",
        ),
        ("Video and Image spend in Spring North", "USD 2,000.00 for Video and USD 1,000.00 for Image"),
        (
            "Video spend in Spring North and Summer",
            "USD 2,000.00 for Spring North and USD 2,100.00 for Summer",
        ),
        ("For mobile, Canada vs Mexico spend", "USD 2,000.00 for Canada and USD 4,000.00 for Mexico"),
        ("spend on Summer and non-Summer", "USD 2,100.00 for Summer and USD 7,000.00 for not Summer"),
        ("Mexico spend minus Canada spend", "Mexico is higher by USD 3,100.00"),
        ("June 5 spend minus June 2 spend", "up USD 30.00"),
        ("On how many days did Summer beat Image 8 on spend?", "Summer is the higher for 15 of 20 days"),
        ("spend for mobile last week and for desktop yesterday", "(1) Spend USD 2,100.00."),
        ("Which ads beat Image 83 on ROAS?", "1 creative of 4. Video 1"),
        ("Is Summer in the top 2 for spend?", "Summer is number 3 of 3"),
        ("How does Summer rank on spend?", "Summer is number 3 of 3"),
        # What a share is a share of.
        ("spend on June 2 as a % of June 1-2", "50.68% of spend (USD 370.00 of USD 730.00)"),
        ("Mobile's share of weekend clicks", "76.92% of clicks"),
        ("share of spend excluding Summer that went to desktop", "14.29% of spend"),
        ("Is Canada more than half our spend?", "32.97% of spend"),
        ("What share of the ads are videos?", "(2 of 4)"),
        # What an average is over.
        ("average spend of the top 2 ads", "Mean spend USD 3,050.00"),
        ("average spend on days with spend over 520", "Mean spend USD 540.00"),
        ("average Monday spend", "Spend a day USD 440.00"),
        # What a change in a what-if is a change of.
        ("What would June 1's spend have been with a 20% cut?", "With that change: spend USD 288.00"),
        ("If CPC had been 10% higher with the same clicks, what would spend be?", "spend USD 10,010.00"),
        ("If we move 1,000 from Image 83 to Video 1, what happens to CPA?", "CPA USD 21.93"),
        # What a gap is between.
        ("the gap between the best and worst ad on ROAS", "is 3.00: 3.00 for Video 1 and 0.00 for Video 2"),
        ("the difference in spend between the top two ads", "is USD 1,900.00: USD 4,000.00 for Image 83"),
        # Two metrics as one.
        ("purchases and adds to cart combined", "plus adds to cart 1,700"),
        ("the difference between spend and revenue", "USD 7,700.00"),
        # The data has one day of the first week, and five of the last.
        ("biggest week on week rise in spend", "Week of 2025-06-09: spend USD 3,290.00 against USD 2,800.00"),
    ],
)
def test_the_figure_is_the_one_asked_for(lead, question, expected):
    assert expected in lead(question)


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("How did last week's best ad do the week before?", "the week before"),
        ("spend on the 1st of each month", "the 1st"),
        ("What did Summer spend in its last week?", "its last week"),
        ("ads that never ran on mobile", "never ran on mobile"),
        ("Which ads only ran on mobile?", "only ran on mobile"),
        ("ads where clicks fell but spend rose", "fell but spend rose"),
        ("What would ROAS be if revenue were 10% higher?", "revenue were 10% higher"),
        ("What CPC do we need to hit a CPA of 6?", "What CPC do we need"),
        ("the ad with the most purchases in dollars", "dollars"),
        ("pacing by device", "device"),
        ("sort ads by name", "name"),
        ("spend by week for the top ad", "top ad"),
        ("spend that produced no purchases", "no"),
        ("What is the CPA if we get 100 more purchases for the same spend?", "same spend"),
        ("How many purchases short of 500 are we?", "500"),
        ("spend for mobile, not CPA", "not"),
        ("the 2nd and 3rd best ads by ROAS", "2nd"),
    ],
)
def test_what_cannot_be_attached_is_asked_back(catalogue, question, named):
    assert named in parse(question, catalogue).unread[0].words


@pytest.mark.parametrize(
    ("questions", "expected"),
    [
        (("top 2 ads by spend", "total?"), "Spend USD 6,100.00, for 2"),
        (("spend in the last 7 days", "make it 2"), "Spend USD 1,090.00"),
        (("spend in Canada", "vs the other countries"), "USD 6,100.00 for the rest"),
        (("which ad spent the most?", "what is the ROAS without it?"), "ROAS 1.33"),
        (("what share of Canada's spend is mobile?", "and Mexico?"), "(USD 4,000.00 of USD 6,100.00)"),
        (("what share of spend is mobile?", "narrow that to Canada"), "(USD 2,000.00 of USD 3,000.00)"),
        (("what share of spend is mobile?", "what about Canada?"), "(USD 3,000.00 of USD 9,100.00)"),
        (("ROAS by ad", "sort by spend"), "spend USD 4,000.00 and ROAS 2.50"),
    ],
)
def test_a_fragment_edits_the_last_question(lead, questions, expected):
    assert expected in lead(*questions)


def test_an_assumed_rate_that_is_nowhere_near_the_real_one_is_refused(ask):
    assert "too far from 50,000" in ask("What is the revenue if ROAS is 50,000?")["final_response"]


def test_an_underspend_is_sized_without_its_sign(ask):
    # At its recent 170 a day Summer ends 200 under its budget, and Spring North 1,500 under.
    text = ask("Which campaigns will underspend by more than 1,000?")["final_response"]
    assert "1 campaign of 3. Spring North" in text


def test_where_nothing_moved_that_way_the_nearest_is_named(ask):
    state = ask("Which campaign's spend fell most?", within=[Filter("campaign", ("Summer",))])
    assert "Nearest: Summer" in state["final_response"]


def test_an_idle_word_that_is_part_of_a_name_is_that_name(tmp_path):
    rows = [*flight("Used Cars", 2, 10, 900), *flight("Vans", 2, 100, 900)]
    workspace = open_workspace(tmp_path)
    workspace.import_files([write_table(tmp_path / "dealer.csv", rows)])
    assert "Spend 20.00" in Analyst(workspace).ask("spend on used")["final_response"]


def test_unnamed_conversions_are_not_both_the_leads_and_the_sales(tmp_path):
    workspace = open_workspace(tmp_path)
    workspace.import_files([write_table(tmp_path / "plain.csv", flight("Vans", 2, 100, 900, Conversions=3))])
    assert Analyst(workspace).ask("How many leads?")["confidence"] > 0
    assert (
        "cannot tell apart" in Analyst(workspace).ask("How many leads turned into sales?")["final_response"]
    )
