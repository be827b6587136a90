from datetime import date

import pytest

from plait.campaigns.language.parser import parse
from plait.campaigns.plan.days import When

FIRST, AS_OF = date(2025, 6, 1), date(2025, 6, 20)


def days(when):
    return [
        day.day if day.month == 6 else str(day) for day in when.ends(FIRST, AS_OF).dates() if when.keeps(day)
    ]


def run(first, last):
    return list(range(first, last + 1))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("yesterday", [20]),
        ("the day before yesterday", [19]),
        ("last week", run(9, 15)),
        ("the week before last", run(2, 8)),
        ("this week", run(16, 22)),
        ("in the past two weeks", run(7, 20)),
        ("L7D", run(14, 20)),
        ("over 7 days", run(14, 20)),
        ("MTD", run(1, 30)),
        ("on Tuesday", [17]),
        ("over the weekend", [14, 15]),
        ("on weekends", [1, 7, 8, 14, 15]),
        ("on Mondays last week", [9]),
        ("after June 15", run(16, 20)),
        ("since the 15th", run(15, 20)),
        ("before June 4", run(1, 3)),
        ("up to June 4", run(1, 4)),
        ("by June 4", run(1, 4)),
        ("from June 17 onwards", run(17, 20)),
        ("since June 3 until June 5", run(3, 5)),
        ("after June 3 and before June 6", [4, 5]),
        ("June 3-5", run(3, 5)),
        ("from 3 to 5 June", run(3, 5)),
        ("between 2025-06-03 and 2025-06-05", run(3, 5)),
        ("on 14/06/2025", [14]),
        ("in the first ten days", run(1, 10)),
        ("in the second week of June", run(8, 14)),
        ("in the second half of June", run(16, 30)),
        ("w/c 9 June", run(9, 15)),
        ("in the week ending June 8", run(2, 8)),
        ("in the 3 days before June 10", run(7, 9)),
        ("the same day last week", [13]),
        ("on June 3 and 5 together", [3, 5]),
        ("last week excluding June 10 and June 11", [9, 12, 13, 14, 15]),
        ("last week with the weekend left out", run(9, 13)),
        ("in the last 7 days, not counting weekends", run(16, 20)),
    ],
)
def test_periods_as_people_say_them(catalogue, words, expected):
    plan = parse(f"spend {words}", catalogue)
    assert plan.unread == ()
    assert [days(step.when) for step in plan.steps] == [expected]


@pytest.mark.parametrize(
    ("question", "now", "before"),
    [
        ("spend yesterday vs the day before", [20], [19]),
        ("spend today vs yesterday", [20], [19]),
        ("spend June 3 vs June 10", [10], [3]),
        ("how did spend change from June 3 to June 5", [5], [3]),
        ("spend last week against the week before", run(9, 15), run(2, 8)),
        ("did we spend more this week than last", run(16, 22), run(9, 15)),
        ("spend compared with last week", run(16, 22), run(9, 15)),
        ("spend week over week", run(14, 20), run(7, 13)),
        ("spend before and after June 18", run(18, 20), run(1, 17)),
    ],
)
def test_two_periods_come_later_first(catalogue, question, now, before):
    (step,) = parse(question, catalogue).steps
    assert (days(step.when), days(step.baseline)) == (now, before)


def test_a_period_that_counts_back_stays_relative_so_that_a_saved_plan_moves(catalogue):
    assert parse("CPA in the last 7 days", catalogue).steps[0].when == When(last_days=7)


def test_the_as_of_date_can_be_in_the_question(lead):
    assert lead("spend of Spring South as of June 10") == "Spend USD 2,000.00."


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ("spend on February 30", "'February 30' is not a date"),
        ("spend in May", "there is no data for 2025-05-01 to 2025-05-31"),
        ("spend from June 10", "can mean that day alone, or from then on"),
    ],
)
def test_days_that_cannot_be_given_are_refused(ask, question, said):
    state = ask(question)
    assert said in state["final_response"] and state["confidence"] == 0


def test_a_period_that_the_data_covers_in_part_says_so(ask):
    assert "that is 20 of the 30 days asked for" in ask("spend in the last 30 days")["final_response"]


def test_months_and_days_without_a_year_can_be_asked_about_but_have_no_weekdays(analyst_of):
    days = (("April", 30, 1), ("May", 1, 10), ("May", 20, 100), ("June", 2, 1000))
    analyst = analyst_of(
        [{"month": m, "day": d, "Campaign": "A", "Spend": s, "Clicks": 1} for m, d, s in days]
    )
    assert "Spend 11.00" in analyst.ask("spend before May 10")["final_response"]
    assert "Spend 111.00" in analyst.ask("spend in April and May together")["final_response"]
    assert analyst.ask("spend on weekends")["confidence"] == 0
