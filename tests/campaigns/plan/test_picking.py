"""Ways to pick items and to sum them up, with figures worked out from the rows of the `shop` fixture."""

import pytest

from tests.campaigns.tables import flight


@pytest.mark.parametrize(
    ("question", "figure"),
    [
        ("median spend by ad", "Median spend USD 2,050.00, of 4 creatives"),
        ("median daily spend", "Median spend USD 455.00, of 20 days"),
        ("how many ads have a CPA over 30 or spend under 1,500", "2 creatives of 4"),
        ("CPA excluding the top spending ad", "CPA USD 21.25"),
        ("ROAS without the ads that have no purchases", "ROAS 2.40, without 1 creative of 4: Video 2"),
        ("what did the ads with ROAS below 1 spend altogether", "Spend USD 3,100.00"),
        ("where does Video 1 rank on spend", "Video 1 is number 3 of 4"),
        ("how many ads make up 60% of spend", "2 creatives of 4"),
        ("what is the CPA of the top 2 ads by purchases", "The 2 together: CPA USD 20.00"),
        ("which campaign has the highest mobile share of spend", "Spring South: share of its spend 100.00%"),
        ("clicks per purchase", "Clicks per conversion 22.94"),
        ("purchases per add to cart", "25.00%"),
        ("spend as a percentage of revenue", "ACoS 54.17%"),
        ("ratio of Canada spend to Mexico spend", "0.49 times as much"),
        (
            "spend on video and image ads in Canada and Mexico",
            "USD 4,100.00 for video and USD 5,000.00 for image",
        ),
        ("how many days of budget does Spring South have left", "Days that the budget lasts 5 "),
        ("how far behind is Spring North", "Spent less planned -USD 1,000.00"),
        ("how much of Spring North's budget will be left at the end", "USD 1,500.00"),
        ("move half of Spring North's remaining budget to Summer", "Spring North: needs USD 150.00 a day"),
        ("if we add 1,000 to each campaign, what do we need a day", "together: needs USD 890.00 a day"),
        ("split an extra 3,000 evenly across all campaigns", "3 campaigns, together: needs USD 890.00 a day"),
        ("how long would 910 last", "number of days 2 "),
        ("what do I need to spend to hit $33,600 revenue", "spend USD 18,200.00"),
        ("how much more do we need to spend to reach 680 purchases", "spend USD 9,100.00"),
        ("will we hit 1,000 purchases this month", "By 2025-06-30: conversions 510"),
    ],
)
def test_the_figure_asked_for_comes_first(lead, question, figure):
    assert figure in lead(question)


@pytest.mark.parametrize(
    ("questions", "figure"),
    [
        (("spend on mobile", "and everything else?"), "Spend USD 3,100.00"),
        (("spend", "excluding Summer", "and Spring South too"), "Spend USD 3,000.00"),
        (("spend by campaign", "drop Summer"), "spend USD 7,000.00"),
        (("CTR for Summer", "no, I meant CPC"), "CPC USD 2.62"),
        (("purchases yesterday", "how many of those were on mobile?"), "Conversions 15."),
        (("purchases in Canada", "what did they cost on average?"), "CPA USD 12.50"),
        (("which ad has the best ROAS?", "how many orders did it get?"), "Conversions 200."),
    ],
)
def test_a_follow_up_keeps_what_it_does_not_change(lead, questions, figure):
    assert figure in lead(*questions)


@pytest.mark.parametrize(
    ("question", "name"),
    [
        ("which campaigns spent on June 3 but not on June 12", "Early"),
        ("which campaigns started spending after June 5", "Late"),
        ("which campaigns stopped spending after June 10", "Early"),
        ("which campaigns ran every day", "Steady"),
    ],
)
def test_items_are_picked_by_when_they_ran(analyst_of, question, name):
    rows = [*flight("Steady", 14, 10), *flight("Early", 8, 20), *flight("Late", 14, 30)[9:]]
    assert (
        analyst_of(rows)
        .ask(question)["final_response"]
        .splitlines()[1]
        .startswith(f"1 campaign of 3. {name}:")
    )


def test_sales_beside_orders_are_their_value(analyst_of):
    analyst = analyst_of(flight("Sale", 10, 100, 2000, Orders=4, Sales=250))
    assert "ROAS 2.50" in analyst.ask("ROAS")["final_response"]
    assert "Sales 2,500.00" in analyst.ask("total sales")["final_response"]
    assert (
        analyst.ask("How is Sale pacing?")["agent_results"]["budget_pacing"]["pacing_status"] == "over_pacing"
    )


def test_cpv_is_of_views_where_the_data_counts_them_and_cpcv_of_completed_ones(analyst_of):
    analyst = analyst_of(flight("Film", 5, 100, **{"Video views": 400, "Video completions": 50}))
    assert "Cost per video view 0.25" in analyst.ask("CPV")["final_response"]
    assert "Cost per completed view 2.00" in analyst.ask("CPCV")["final_response"]
