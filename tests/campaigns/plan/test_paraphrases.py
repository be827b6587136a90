"""Idioms, small talk, and words that look harmless and are not."""

import re
import string

import pytest

from plait.campaigns.language.paraphrases import paraphrases
from plait.campaigns.language.parser import parse
from tests.campaigns.tables import flight


def test_no_paraphrase_loses_what_fills_its_slots():
    assert len(paraphrases()) > 100
    for each in paraphrases():
        slots = set(
            re.findall(r"\{(\w+)\}", re.sub(r"\(![^)]*\)|\(\w+=(?:[^()]|\([^()]*\))*\)", "", each.idiom))
        )
        used = {name for _, name, _, _ in string.Formatter().parse(each.plainer) if name}
        assert slots <= used <= set(each.pattern.groupindex), each.idiom


@pytest.mark.parametrize(
    ("idiom", "plain"),
    [
        ("How many clicks does it take to get a purchase?", "clicks per purchase"),
        ("What did a thousand impressions cost us in Canada?", "CPM in Canada"),
        ("Revenue per thousand impressions", "revenue per 1000 impressions"),
        ("Biggest ad within each campaign", "biggest ad in each campaign"),
        ("Was yesterday's spend normal?", "was yesterday's spend unusual"),
        ("What's the average spend of an ad?", "average spend per ad"),
        ("How many ads have not spent in the last 3 days?", "how many ads had no spend in the last 3 days"),
        (
            "Which campaign has the most budget left as a percent?",
            "which campaign has the highest share of budget left",
        ),
        ("Spend up to but not including June 10", "spend before June 10"),
        ("Which ad lost the most money?", "which ad has the lowest profit"),
        ("Which ad sold the most?", "which ad has the most purchases"),
        ("Any ads spending more than they sell?", "ads with spend above revenue"),
        ("Which ads are paying more than $30 a purchase?", "ads with CPA over 30"),
        ("Leaving Summer aside, what did the rest spend?", "spend excluding Summer"),
        ("Which weekday is the most expensive?", "which day of the week is dearest"),
        ("Spend on an average Saturday", "average daily spend on Saturdays"),
        ("Spend since the start of the month", "spend since June 1"),
        ("Spend in the three days leading up to June 10", "spend June 7-9"),
        ("Spend on the second Tuesday of June", "spend on June 10"),
        ("Clicks in the first week vs the second", "clicks June 1-7 vs June 8-14"),
        ("Spend last Monday vs this Monday", "spend June 9 vs June 16"),
        ("What if we give Summer three more days?", "what if Summer is extended by 3 days"),
        ("Bring Summer's end date forward by 2 days", "shorten Summer by 2 days"),
        ("We've been given until July 5 on Summer. What does it need a day?", "extend Summer to July 5"),
        ("The client wants to cut Summer's budget by a third", "what if Summer's budget is cut by a third"),
        ("If Summer spends 20% less, where does it end?", "if Summer's daily spend goes down 20%"),
        ("If Summer's budget goes to 5,000", "what if Summer's budget is 5,000"),
        ("Which ad is eating the most budget?", "which ad has the most spend"),
        ("How much of the budget went to Canada?", "what share of spend is Canada"),
        ("What have we burned through on Summer?", "Summer spend"),
        ("How much budget did we use yesterday?", "spend yesterday"),
        ("How much does Summer have left per day?", "what does Summer need a day"),
        ("How many purchases would we lose if we paused Summer?", "purchases for Summer"),
        ("How does mobile convert compared to desktop?", "conversion rate for mobile vs desktop"),
        ("Did anything have a CPA above 20?", "which campaigns have a CPA above 20"),
        ("Do we get a better CTR on weekends?", "CTR on weekends vs weekdays"),
        ("Spend in the last 2 full weeks", "spend June 2-15"),
        ("The Summer campaign: what's its share of clicks?", "share of clicks for Summer"),
        ("List every ad with its CPA, cheapest first", "rank ads by CPA, lowest first"),
        ("How many clicks does it take us to get an order?", "clicks per purchase"),
        ("Purchases per 1,000 dollars", "purchases per $1,000"),
        ("Which ad lost us the most?", "which ad has the lowest profit"),
        ("The client wants Summer to finish on June 25", "what if Summer ends on June 25"),
        ("Give Summer another 5 days and 500 more", "what if we extend Summer by 5 days and add 500"),
        ("How many campaigns are under-pacing?", "what is under-pacing"),
        ("Is CPA up on last week?", "CPA this week vs last week"),
        ("How much did each ad cost?", "spend by ad"),
        ("How has CPA moved since last week?", "CPA this week vs last week"),
        ("What's our average purchase value?", "AOV"),
        ("Spend on the first of June", "spend on June 1"),
        ("Ads with a ROAS of 2 or better", "ads with ROAS better than 2"),
        ("Spend MTD and clicks MTD", "spend and clicks MTD"),
        ("We need 30 more purchases. What will that cost?", "What would 30 more purchases cost?"),
        ("How are the Summer creatives doing?", "how are the creatives doing in Summer"),
        ("Does mobile convert better than desktop?", "is the conversion rate of mobile better than desktop"),
        ("Is Summer making its money back?", "is Summer profitable"),
        ("Which was our most expensive day?", "which was our biggest day"),
        ("Which ad gets the most clicks for the money?", "which ad has the most clicks per dollar"),
        ("Spend from May 21 to the end of May", "spend May 21-31"),
        ("How much has Summer raised?", "Summer revenue"),
        ("List the ads by CTR", "rank ads by CTR"),
        ("Run Summer until July 5 instead", "what if Summer ran until July 5"),
        ("If we add a week to Summer", "extend Summer by 7 days"),
        ("Are Sundays better than Mondays for ROAS?", "ROAS on Sundays vs Mondays"),
        ("What's the purchase rate per impression?", "purchases per impression"),
        ("Spend in MX", "spend in Mexico"),
        ("Morning! My boss keeps chasing me. What did we spend?", "spend"),
        ("I have a call on Monday: CPA please", "CPA"),
        ("My manager asked about last week. What did we spend?", "spend last week"),
    ],
)
def test_an_idiom_is_read_as_its_plain_form(catalogue, idiom, plain):
    said, meant = parse(idiom, catalogue), parse(plain, catalogue)
    assert said.unread == meant.unread == ()
    assert said.steps == meant.steps != ()


def test_a_remark_with_an_unknown_word_is_left_out_aloud(ask):
    answer = ask("I am absolutely knackered. What did we spend?")["final_response"]
    assert "Spend USD 9,100.00" in answer and "'I am absolutely knackered' was taken to be no part" in answer


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("I only care about podcasts. What did we spend?", "podcasts"),
        ("We launched in France. What did we spend?", "France"),
        ("We tried podcasts. What did they cost?", "podcasts"),
        ("How is the Harvest campaign doing?", "Harvest"),
        ("spend on the review campaign", "review"),
        ("how many assisted purchases", "assisted"),
        ("spend by product", "product"),
        ("CPA in the US", "US"),
        ("CPA for iOS users", "iOS"),
        ("CPA during the sale", "during the sale"),
        ("Which ad has the best hold rate?", "rate"),
        ("Which ad got the most?", "most"),
        ("What's the Summer rate?", "rate"),
        ("What's the cost per like?", "per like"),
        ("What time of day converts best?", "hour"),
        ("Spend on Summer in its first week", "its first week"),
        ("What's the CAC payback?", "payback"),
        ("How many videos did we sell?", "sell"),
        ("Clicks on mobile while Summer was live", "while Summer was live"),
        ("How many shares did the ads get?", "shares"),
        ("Which ads have never run on mobile?", "never run on mobile"),
        ("spend the day before the best day", "the day before the best"),
        ("What share of the growth in clicks was mobile?", "share of the growth"),
        ("What did we pay in data costs?", "data costs"),
        ("What is the return rate?", "return rate"),
        ("What is the lifetime value?", "lifetime value"),
        ("How much did each customer cost?", "customer"),
        ("spend in early June", "early June"),
        ("spend earlier this week", "earlier this week"),
        ("spend at the end of May", "end of May"),
        ("What % of its budget did Summer use last week?", "budget"),
        ("Where should I put another 500?", "Where should"),
    ],
)
def test_a_known_word_that_stands_as_a_name_or_a_metric_is_unread(catalogue, question, named):
    assert any(named in each.words for each in parse(question, catalogue).unread)


def test_it_is_not_the_whole_account_when_the_last_answer_picked_nothing(ask):
    state = ask("Which ad has the best viewability?", "what did it spend?")
    assert state["confidence"] == 0 and "which item 'it' is" in state["final_response"]


def test_a_slip_in_a_word_of_the_trade_is_put_right_aloud(ask):
    assert "'impresions' was taken to mean 'impressions'" in ask("impresions yesterday")["final_response"]


def test_pacing_of_a_part_says_that_the_budgets_are_the_whole_campaigns(ask):
    note = "Budgets are set for whole campaigns"
    assert note in ask("How is mobile pacing?")["final_response"].splitlines()[1]
    assert note not in ask("How is Summer pacing?")["final_response"]


def test_a_long_top_list_is_not_cut_short(catalogue):
    (step,) = parse("total spend of the top 100 days by spend", catalogue).steps
    assert step.limit == 100


def test_a_top_list_is_added_up_without_its_kind_being_named(lead):
    assert lead("What did the 2 biggest spenders spend altogether?").startswith("Spend USD 7,000.00")


def test_the_metric_asked_of_the_biggest_or_worst_item_does_not_pick_it(lead):
    assert lead("What is the ROAS of our biggest ad?").startswith("Image 83")
    assert lead("How much did the worst ad cost us?").startswith("Video 2")


def test_a_follow_up_that_changes_nothing_is_asked_back(ask):
    assert ask("clicks on mobile", "and on desktop", "both together?")["confidence"] == 0


def test_leaving_out_the_top_spender_leaves_out_one(lead):
    assert lead("Clicks for all ads other than the top spender").startswith("Clicks 5,800")


def test_the_most_in_a_day_is_a_days(lead):
    assert lead("What's the highest amount of spend we've had in a day?").startswith("2025-06-20")
    assert lead("What's the highest number of clicks we've had in a day?").startswith("2025-06-20")


def test_sorting_the_last_list_keeps_all_of_it(ask):
    (step,) = ask("CPA by ad", "sort it worst first")["request"]["plan"]["steps"]
    assert (step["order"]["end"], step["limit"]) == ("worst", None)


def test_how_much_something_moved_needs_a_metric(ask):
    assert "Name a metric" in ask("How much has Summer grown?")["final_response"]


def test_dropping_an_item_from_the_last_list_leaves_it_out(ask):
    assert "excluding campaign Summer" in ask("CPA by campaign", "drop the Summer")["answer"]["reading"]


def test_a_word_for_conversions_can_be_part_of_a_name(analyst_of):
    rows = flight("Acquisition US", 5, 100, Purchases=3) + flight("Winback", 5, 100, Purchases=10)
    assert "Conversions 15." in analyst_of(rows).ask("purchases for acquisition")["final_response"]
