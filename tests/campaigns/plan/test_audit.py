"""Every word may be known, and the steps still answer another question. The audit must see that."""

import re
from dataclasses import replace

import pytest

from plait.campaigns.language import parser
from plait.campaigns.language.parser import parse


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("Who is the account manager?", "Who"),
        ("What time do we get the most clicks?", "time"),
        ("Other than the top ad, which has the most clicks?", "which"),
        ("How much did we waste on mobile?", "How much"),
        ("How many clicks didn't convert?", "How many"),
        ("How many returns did we get?", "returns"),
        ("How many Canada did we get?", "Canada"),
        ("How do I improve ROAS?", "improve"),
        ("Cut spend by device", "Cut"),
        ("Does Canada buy more than Mexico?", "more than"),
        ("Was June our best month for ROAS?", "best"),
        ("What was the best ad on the worst day?", "worst day"),
        ("How much has spend grown since June 1?", "grown"),
        ("How many clicks did we lose?", "lose"),
        ("Did Summer spend more last week?", "more"),
        ("Did ROAS hold up in June?", "hold up"),
        ("How is Summer doing vs yesterday?", "vs"),
        ("When will Summer hit 3,000?", "3,000"),
        ("If CPC rose by 10% what would last week have cost?", "10%"),
        ("Which ad is dragging down CTR?", "dragging down"),
        ("Did Summer overspend yesterday?", "yesterday"),
        ("Spend on the first day that Summer had a purchase", "the first day"),
        ("Spend on the first 3 days of each week", "the first 3 days"),
        ("What is the value of a click?", "click"),
        ("What is the average purchase?", "purchase"),
        ("What is the average country of buyers?", "average country"),
        ("How much did we spend on clicks?", "spend on clicks"),
        ("Which ads had spend up and clicks down?", "up"),
        ("What is the drop off between clicks and purchases?", "drop off"),
        ("Which ad's share of spend grew most?", "share of spend"),
        ("What percent behind is Summer?", "percent behind"),
        ("If Summer gets 500 more, what does it need per week?", "per week"),
        ("What is a good CTR?", "good CTR"),
        ("I don't want clicks, I want purchases by ad", "don't"),
        ("CPA with and without Summer", "with and without"),
        ("CPA including Summer", "including"),
        ("What is the net revenue?", "net"),
        ("How many days in a row has CPA gone up?", "row"),
        ("Which ads had spend in both week 1 and week 2?", "both"),
        ("What are we spending at the moment?", "at the moment"),
        ("Are we spending too much on mobile?", "too"),
        ("How much did customers spend?", "customers"),
        ("How cheap are mobile clicks?", "cheap"),
        ("spend ahead of June 10", "ahead of June 10"),
        ("What does CPA mean?", "mean"),
        ("How many purchases were confirmed?", "confirmed"),
        ("How many purchases were officially confirmed?", "confirmed"),
        ("What did the weekend campaign spend?", "weekend"),
        ("How many purchases became customers?", "became"),
    ],
)
def test_steps_that_the_rules_let_through_are_refused(catalogue, monkeypatch, question, named):
    (unread,) = parse(question, catalogue).unread
    assert named in unread.words
    monkeypatch.setattr(parser, "audit", lambda built: None)
    assert parse(question, catalogue).unread == ()


@pytest.mark.parametrize(
    ("question", "plain"),
    [
        ("Total up the clicks for last week", "clicks last week"),
        ("Look up the spend for Summer", "Summer spend"),
        ("What did we end up spending on mobile?", "mobile spend"),
        ("Where did last week's CPA land?", "CPA last week"),
        ("What ROAS did we achieve?", "ROAS"),
        ("What % of spend is going to mobile?", "share of spend on mobile"),
        ("Revenue minus ad spend for the whole period", "profit"),
        ("Conv. value / cost by campaign", "ROAS by campaign"),
        ("For Monday's report, what did we spend last week?", "spend last week"),
        ("Forget Summer, what's the CPA?", "CPA excluding Summer"),
        ("What's the price of a click?", "CPC"),
        ("How often did CPA go over 30?", "how many days was CPA over 30"),
        ("Best ad by ROAS, ignoring ads under 2,000 spend", "best ad by ROAS with at least 2,000 spend"),
        ("Ads that spent over 500 but made less than 900", "ads with spend over 500 and revenue under 900"),
        ("Ads above average on both CTR and ROAS", "ads with CTR above average and ROAS above average"),
        ("Spend from the 3rd to the 9th of May", "spend May 3-9"),
        ("What will we have spent by the 25th?", "what will we have spent by June 25"),
        ("What was our best Monday?", "best day on Mondays"),
        ("Is daily spend higher in week 2 than week 1?", "average daily spend in week 2 vs week 1"),
        (
            "Spend in Canada and revenue in Mexico",
            "What is the spend in Canada? What is the revenue in Mexico?",
        ),
        ("Which campaigns are still running?", "which campaigns were running yesterday"),
        ("How much should Summer spend tomorrow?", "what does Summer need a day"),
        ("If we put 500 less into Summer's budget", "if we cut Summer's budget by 500"),
        ("What share of Canada is mobile?", "what share of Canada's spend is mobile"),
        ("Share of mobile in Canada", "what share of Canada's spend is mobile"),
        ("Which ad is clicked most per impression?", "which ad has the highest CTR"),
        ("Are clicks getting cheaper?", "is CPC improving"),
        ("Which ad pays the most for a click?", "which ad has the highest CPC"),
        ("What are we paying for clicks?", "CPC"),
        ("cost per click and purchase", "CPC and CPA"),
        ("clicks to impressions ratio", "CTR"),
        ("Which ad sold the most in dollars?", "which ad has the most revenue"),
        ("campaign-level spend", "spend by campaign"),
        ("campaign spend last week", "spend by campaign last week"),
        ("Who gets the most clicks, which ad?", "which ad gets the most clicks"),
        ("CPM on mobile, and only last week", "mobile CPM last week"),
        ("For the deck I need daily spend", "daily spend"),
        ("Sunday clicks, all Sundays added up", "clicks on Sundays"),
        ("spend in week 2, June 8 to 14", "spend June 8-14"),
        ("spend on the first and last day of June", "spend on June 1 and June 30"),
        ("June's spend in the first half", "spend June 1-15"),
        ("the biggest day-over-day jump in spend", "which day had the biggest jump in spend"),
        (
            "How many purchases would 500 buy at this month's CPA?",
            "purchases 500 would buy at the CPA of June 1-20",
        ),
        ("What will we have spent by Monday?", "what will we have spent by June 23"),
        ("the highest daily spend for each ad", "highest day by spend for each ad"),
        ("How much did we spend on videos with no purchases?", "total spend of video ads with no purchases"),
        ("spend excluding weekends in June", "spend on weekdays in June"),
        ("spend from last week on", "spend since last week"),
        ("What are clicks going for?", "CPC"),
        ("How high did CPM get?", "which day had the highest CPM"),
        ("Which ad is cheapest to get clicks with?", "which ad has the lowest CPC"),
        ("Is spend ahead of last week?", "spend vs last week"),
        ("Excluding mobile, Canada spend", "spend excluding mobile in Canada"),
        ("spend by week before June 10", "weekly spend until June 9"),
        (
            "Did Canada spend more than Mexico this month so far?",
            "did Canada spend more than Mexico this month",
        ),
        ("ads with 0 purchases but some clicks", "ads with clicks but no purchases"),
        ("ads with viewability below 0.7", "ads with viewability below 70%"),
        ("Did clicks pick up last week?", "did clicks rise last week"),
        ("Canada's cut of the revenue", "Canada's share of revenue"),
        ("What would 500 earn?", "how much revenue would 500 buy"),
        ("ads with CPA above the account average last week", "which ads had CPA above average last week"),
        ("overall CPA and CPA for Canada", "What is the CPA? What is the CPA for Canada?"),
        ("spend by device and CPA by ad", "What is the spend by device? What is the CPA by ad?"),
        ("add to cart to purchase conversion", "purchases per add to cart"),
        ("spend in Canada and total spend", "What is the spend in Canada? What is the overall spend?"),
        ("runner-up ad on CPA", "second best ad on CPA"),
    ],
)
def test_a_word_is_taken_in_the_sense_that_its_place_gives_it(catalogue, question, plain):
    said, meant = parse(question, catalogue), parse(plain, catalogue)
    assert said.unread == meant.unread == ()
    assert list(map(_with_spend_named, said.steps)) == list(map(_with_spend_named, meant.steps))


def _with_spend_named(step):
    return replace(step, metrics=step.metrics or ("spend",)) if getattr(step, "show", "") == "share" else step


OPPOSITES = [
    *(("most", "least"), ("best", "worst"), ("highest", "lowest"), ("top", "bottom"), ("more", "less")),
    *(("before", "after"), ("since", "until"), ("with", "without"), ("over", "under"), ("up", "down")),
    *(("behind", "ahead"), ("day", "week"), ("daily", "weekly"), ("spend", "clicks"), ("CPA", "CTR")),
    *(("mobile", "desktop"), ("Summer", "Spring South"), ("500", "700"), ("average", "total")),
]
ASKED = [
    "which ad had the most clicks before June 10",
    "top 2 ads by CPA with over 500 spend since June 5",
    "the worst day for Summer on CTR",
    "which ads went up the most on spend",
    "ads with purchases on mobile",
    "average daily spend on desktop after June 3",
    "which campaigns are behind",
    "if Summer gets 500 more what does it need a day",
    "if Summer's daily spend goes up by 500 where does it end",
    "how many clicks would 500 a day buy on mobile until June 30",
    "what share of mobile spend went to the ads with CPA under 30",
    "highest spend in a day for Summer",
    "is Summer's CTR over 1% since June 5",
]


@pytest.mark.parametrize("question", ASKED)
def test_swapping_a_word_for_its_opposite_never_leaves_the_plan_as_it_was(catalogue, question):
    plan = parse(question, catalogue)
    assert plan.unread == ()
    swaps = [
        question[: found.start()] + other + question[found.end() :]
        for pair in OPPOSITES
        for word, other in (pair, pair[::-1])
        for found in re.finditer(rf"\b{word}\b", question)
    ]
    assert swaps
    for swapped in swaps:
        changed = parse(swapped, catalogue)
        assert changed.unread or changed.steps != plan.steps, swapped


@pytest.mark.parametrize("question", ["spend by state", "CPA by surface", "which state spent the most?"])
def test_a_verb_that_stands_as_a_column_does_is_not_left_out(catalogue, question):
    assert parse(question, catalogue).unread[0].words in ("state", "surface")


def test_for_the_week_is_asked_back_when_the_week_has_barely_begun(ask):
    assert ask("revenue for the week", as_of="2025-06-16")["confidence"] == 0
    assert "2025-06-16 to 2025-06-20" in ask("revenue for the week")["answer"]["reading"]


def test_the_average_of_ratios_is_given_beside_the_ratio_of_sums(lead):
    # The ads' ROAS are 3, 0.8, 2.5 and 0.
    assert lead("the average of the ads' ROAS") == "Mean ROAS 1.57, of 4 creatives. Together, ROAS 1.85."


def test_asking_whether_an_item_is_first_ranks_it_among_the_others(lead):
    assert lead("Is desktop the biggest device?").startswith("Desktop is number 2 of 2")


def test_names_on_one_side_of_vs_are_added_up(lead):
    assert "USD 3,000.00 for Video 1 and Image 8" in lead("spend of Video 1 and Image 8 vs Image 83")


def test_a_week_that_is_cut_short_is_not_the_lowest(lead):
    # The data has one day of the first week, and five of the last.
    assert "clicks 2,730" in lead("which week had the fewest clicks")


def test_the_top_item_each_day_is_one_for_every_day(catalogue):
    (step,) = parse("top ad each day by clicks", catalogue).steps
    assert (step.by, step.limit_within, step.limit) == (("date", "creative"), "date", 1)


def test_not_behind_asks_for_the_other_statuses(catalogue):
    (step,) = parse("which campaigns are not behind", catalogue).steps
    assert step.statuses == ("on_pace", "over_pacing", "exhausted")
