"""Qualifiers together: each must keep its meaning beside the others, in any order."""

from datetime import date
from itertools import permutations

import pytest

from plait.campaigns.language.parser import parse
from tests.campaigns.plan.conftest import ADS

ROWS = [
    {"day": date(2025, 6, n), "ad": ad, "device": device, "country": country, "clicks": clicks}
    for _, ad, device, country, _, clicks, _, _ in ADS
    for n in range(1, 21)
]
KEEPS = {
    "excluding the Video ads": lambda row: "Video" not in row["ad"],
    "with Desktop excluded": lambda row: row["device"] != "Desktop",
    "in Mexico": lambda row: row["country"] == "Mexico",
    "on Mondays": lambda row: row["day"].weekday() == 0,
    "not counting weekends": lambda row: row["day"].weekday() < 5,
    "except June 9-11": lambda row: not 9 <= row["day"].day <= 11,
    "over the last 14 days": lambda row: row["day"].day > 6,
}


def clicks(*phrases):
    return sum(row["clicks"] for row in ROWS if all(KEEPS[phrase](row) for phrase in phrases))


@pytest.mark.parametrize("first", KEEPS)
def test_two_qualifiers_narrow_each_other_wherever_they_stand(lead, first):
    for second in KEEPS.keys() - {first}:
        wanted = f"Clicks {clicks(first, second):,}"
        assert lead(f"Clicks {first}, {second}").startswith(wanted), second
        assert lead(f"{first}, what were the clicks {second}?").startswith(wanted), second


@pytest.mark.parametrize("order", list(permutations(["weekends", "Desktop"])))
def test_a_negation_reaches_over_names_and_days(lead, order):
    wanted = clicks("not counting weekends", "with Desktop excluded")
    assert lead("Clicks excluding {} and {}".format(*order)).startswith(f"Clicks {wanted:,}")
    assert lead("Clicks with {} and {} excluded".format(*order)).startswith(f"Clicks {wanted:,}")


@pytest.mark.parametrize(
    ("question", "figures"),
    [
        ("What share of clicks was on Mobile, excluding Summer?", "6,000 of 7,000"),
        ("Ignoring Summer, what share of clicks was on Mobile?", "6,000 of 7,000"),
        ("Outside Summer, Mobile's share of clicks", "6,000 of 7,000"),
        ("What share of clicks was on Mobile on Mondays?", "900 of 1,170"),
        ("What share of Mobile clicks was on Mondays?", "900 of 6,000"),
        ("What share of last week's clicks was on Monday?", "390 of 2,730"),
        ("What share of Mobile clicks came in the last 5 days?", "1,500 of 6,000"),
        ("What share of clicks is outside Summer in the last 5 days?", "1,750 of 1,950"),
    ],
)
def test_a_share_has_the_part_and_the_whole_that_were_said(lead, question, figures):
    assert f"({figures})" in lead(question)


@pytest.mark.parametrize(
    ("questions", "whole"),
    [
        (
            ["Clicks excluding weekends", "and over the last 14 days?"],
            "Clicks in the last 14 days excluding weekends",
        ),
        (["Clicks on Mondays", "excluding June 9"], "Clicks on Mondays excluding June 9"),
        (["Clicks on Mondays", "and yesterday?"], "Clicks yesterday"),
        (["Clicks by device", "in the Spring campaigns"], "Clicks by device in the Spring campaigns"),
        (["Clicks in June up to the 5th"], "Clicks June 1-5"),
        (["Clicks last week from Wednesday"], "Clicks June 11-15"),
        (["Mobile CTR last week vs the account average"], "Mobile vs overall CTR last week"),
        (["Spend on Tuesday of last week"], "Spend on June 10"),
        (["Spend last week up to Tuesday"], "Spend June 9-10"),
        (["Spend last week excluding Tuesday"], "Spend last week excluding June 10"),
        (["Spend in June excluding Tuesday"], "Spend in June excluding Tuesdays"),
        (["Spend last week, Monday vs Tuesday"], "Spend June 9 vs June 10"),
        (["Spend in June excluding Saturday and Sunday"], "Spend in June on weekdays"),
        (["Clicks", "and up to June 5?"], "Clicks up to June 5"),
        (["Clicks by campaign, except the Video ads"], "Clicks by campaign excluding Video"),
        (
            ["Compare clicks on Mobile and Desktop from June 2 to June 8"],
            "Clicks Mobile vs Desktop, June 2-8",
        ),
        (["On Mobile, clicks June 2 vs June 9 in Canada"], "Mobile Canada clicks June 2 vs June 9"),
    ],
)
def test_what_is_added_to_a_question_leaves_the_rest_of_it_alone(lead, questions, whole):
    assert lead(*questions) == lead(whole)


def test_each_test_keeps_its_own_days(lead):
    answer = lead("Which campaigns spent under 60 on June 2 but over 160 on June 19?")
    assert answer.startswith("1 campaign of 3. Summer")


def test_each_ranking_keeps_its_own_days(ask):
    answer = ask("Which campaign had the highest spend on June 2 and the lowest on June 19?")[
        "final_response"
    ]
    assert "(1) Spring South: spend USD 200.00" in answer
    assert "(2) Spring North: spend USD 150.00" in answer


@pytest.mark.parametrize("test", ["spend under 60", "no purchases"])
def test_the_days_of_a_test_are_not_those_of_the_figure(lead, test):
    assert "190.00" in lead(f"What did we spend on June 19 on campaigns with {test} on June 2?")


def test_an_overall_figure_is_not_narrowed_by_the_item_before_it(ask):
    assert "(2) Clicks 7,800" in ask("Spend on Mobile and clicks overall")["final_response"]


def test_each_period_keeps_its_own_weekdays(catalogue):
    (step,) = parse("Clicks on weekends June 1-7 vs weekdays June 8-14", catalogue).steps
    assert [side.when.weekdays for side in step.sides] == [(5, 6), (0, 1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("Clicks for Mobile or on weekends", "cannot join"),
        ("Clicks excluding Summer, weekends and Mondays", "whether to leave out"),
        ("Which ads have CTR over 1% on Mobile and under 1% on Desktop?", "its own items"),
        ("Top 2 ads by spend on June 2 and their CPA on June 9", "both parts"),
        ("Best ad on Mobile and best on Desktop by CTR", "both parts"),
        ("June 2 spend and June 9 clicks by campaign", "both parts"),
        ("How many of the top 2 ads by spend have ROAS under 1?", "only some"),
        ("Forecast weekend spend for the next 14 days", "every day"),
    ],
)
def test_a_combination_that_has_no_plan_is_asked_back(catalogue, question, reason):
    assert reason in parse(question, catalogue).unread[0].message


@pytest.mark.parametrize(
    "question",
    [
        "Which campaigns spent over 100 every day?",
        "Which campaigns had a CPA under 20 in each week?",
        "Which campaigns never spent over 160 a day?",
        "Which ads never had a CPA above 20?",
        "Ads with CTR above 1% every single day",
        "Did CPA ever go above 15?",
        "Which campaigns ever spent over 160 a day?",
    ],
)
def test_a_test_of_every_day_is_not_made_of_the_average_or_of_single_days(catalogue, question):
    assert "cannot test every day" in parse(question, catalogue).unread[0].message


def test_the_days_that_break_a_limit_can_be_listed(lead):
    assert lead("Campaigns by day with spend over 160").startswith("24 combinations of 60")


def test_the_items_that_open_a_list_are_those_tested(lead):
    assert lead("Ads by device with spend over 1500").startswith("3 combinations of 4")


@pytest.mark.parametrize(("reply", "limit"), [("what about two?", 2), ("and three?", 3)])
def test_a_count_in_words_lengthens_the_last_ranking(catalogue, reply, limit):
    (step,) = parse(reply, catalogue, parse("Top campaign by spend", catalogue)).steps
    assert step.limit == limit
