import pytest


@pytest.mark.parametrize(
    ("questions", "figure"),
    [
        (["Summer spend last week", "and the week before?"], "Spend USD 350.00."),
        (["Summer spend last week", "vs the week before"], "USD 840.00 against USD 350.00"),
        (["spend in Canada yesterday", "and Mexico?"], "Spend USD 400.00."),
        (["spend in Canada", "just mobile"], "Spend USD 2,000.00."),
        (["spend in Canada", "and clicks?"], "Clicks 5,000."),
        (["spend in Canada", "what about the whole account?"], "Spend USD 9,100.00."),
        (["spend in Canada", "What did we spend yesterday?"], "Spend USD 550.00."),
        (["top 2 ads by spend", "by purchases?"], "Video 1 is first: conversions 200"),
        (["which ad has the lowest CPA", "and by ROAS?"], "Video 1: ROAS 3.00"),
        (["which ad spent the most", "what's its ROAS?"], "ROAS 2.50"),
        (["which ad spent the most", "and the least?"], "Image 8: spend USD 1,000.00"),
        (["which day did Summer spend the most", "how many clicks that day?"], "Clicks 40."),
        (["how many ads have a CPA over 20", "what about 30?"], "1 creative of 4"),
        (["if Summer's budget goes up 10%", "what about 25%?"], "needs USD 290.00 a day"),
        (["how is Summer pacing", "what if we add 1,000"], "Summer: needs USD 290.00 a day"),
        (["spend in Canada", "spend in Atlantis", "and clicks?"], "Clicks 5,000."),
        (["spend in Canada yesterday", "how many clicks?"], "Clicks 250."),
        (["spend in Canada yesterday", "how many clicks did we get?"], "Clicks 7,800."),
        (["spend in Canada", "add Mexico"], "Together, USD 9,100.00."),
        (["spend excluding Canada", "now include Canada"], "Spend USD 9,100.00."),
        (["spend on mobile", "not mobile, desktop"], "Spend USD 3,100.00."),
        (["which ad spent the most", "and the runner-up?"], "Video 2: spend USD 2,100.00"),
        (["the second biggest ad", "and in Canada?"], "Image 8: spend USD 1,000.00"),
        (["which ad spent the most", "what were the clicks?"], "Clicks 2,000."),
        (["which ad spent the most", "what about countries?"], "Mexico: spend USD 6,100.00"),
        (["which country spent the most", "which ad is cheapest on CPC for it?"], "Image 83: CPC USD 2.00"),
        (["which day did Summer spend the least", "and the day after?"], "Spend USD 20.00."),
        (["ads with CPA over 20", "and under 15?"], "Video 1: CPA USD 10.00"),
        (["how much budget has Summer left", "as a percentage?"], "Share of budget left 47.50%"),
        (["if Summer gets 1,000 more", "and if we extend it by 10 days too?"], "needs USD 145.00 a day"),
    ],
)
def test_a_follow_up_edits_the_last_plan(lead, questions, figure):
    assert figure in lead(*questions)


def test_why_explains_the_last_metric_for_the_last_items_and_days(ask):
    (step,) = ask("Summer's CPC last week", "why?")["request"]["plan"]["steps"]
    assert (step["kind"], step["focus"], step["metrics"]) == ("diagnose", "why", ["cpc"])
    assert (step["filters"][0]["values"], step["when"]["start"]) == (["Summer"], "2025-06-09")


def test_a_name_that_was_offered_can_be_picked(ask, lead):
    assert "1. Summer" in ask("spend of Summertime")["final_response"]
    assert lead("spend of Summertime", "1") == "Spend USD 2,100.00."
