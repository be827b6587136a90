"""Wordings that are easily taken for another question."""

import pytest

from plait.campaigns.catalogue import catalogue_of
from plait.campaigns.data import open_workspace
from plait.campaigns.language.parser import parse
from tests.campaigns.tables import flight, write_table


@pytest.mark.parametrize(
    ("wording", "plain"),
    [
        ("If our CPA target were 20, who would miss it?", "which campaigns have a CPA worse than 20"),
        ("Who would miss a CPA target of 20?", "which campaigns have a CPA worse than 20"),
        ("Among Canada, what share of clicks is Mobile?", "what share of Canada clicks is Mobile"),
        ("Within Canada, what share of clicks is Mobile?", "what share of Canada clicks is Mobile"),
        ("For Mobile, what is its share of Canada clicks?", "what share of Canada clicks is Mobile"),
        ("What were Monday purchases in total, from June 5 on?", "purchases on Mondays since June 5"),
        ("Monday purchases in June", "purchases on Mondays in June"),
        (
            "What would we spend over 15 more days at $2,000 a day?",
            "forecast spend at 2000 a day for 15 days",
        ),
        ("Which campaign shifted the most purchases?", "which campaign has the most purchases"),
        ("Spend by device within Canada", "spend by device in Canada"),
        ("Which campaign is third by spend?", "which campaign has the third highest spend"),
        ("Three ad IDs with the highest spend", "three ads with the highest spend"),
        ("Which ads cleared 1500 in spend?", "ads with spend over 1500"),
        ("My two top-selling campaigns by sales", "top 2 campaigns by sales"),
        ("Name the campaigns returning at least 2x ROAS", "campaigns with ROAS at least 2"),
        ("Order the devices from best to worst CPA", "rank devices by CPA"),
        ("Kindly share the CTR of Canada and Mexico", "CTR of Canada and Mexico"),
        ("CPA with Summer filtered out", "CPA excluding Summer"),
    ],
)
def test_a_wording_gets_the_answer_of_its_plain_form(ask, catalogue, wording, plain):
    assert not parse(wording, catalogue).unread
    assert ask(wording)["final_response"].splitlines()[1] == ask(plain)["final_response"].splitlines()[1]


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("Is our CPA target 20?", "what is our CPA target?"),
        ("If our CPA target were 20, how would we be doing?", "cannot forecast"),
        ("Has the client paid the June invoice?", "nothing of invoices"),
        ("What does Video 1 stand for?", "do not say what a name"),
        ("Was Monday the best day in June?", "which days"),
        ("In Canada and Mexico, what share of clicks is Mobile?", "one at a time"),
        ("What does Summer mean?", "do not say what a name"),
    ],
)
def test_a_question_that_figures_do_not_answer_is_asked_back(catalogue, question, reason):
    assert reason in parse(question, catalogue).unread[0].message


def test_more_days_do_not_make_a_daily_rate_an_increase(catalogue):
    step, *_ = parse(
        "What would 15 more days at $2,000 a day cost, including what's been spent already?", catalogue
    ).steps
    assert (step.days, step.daily_rate, step.rate_add) == (15, 2000, None)
    assert str(step.since) == "2025-06-01"
    (step,) = parse("What would we spend over 15 more days at $200 more a day?", catalogue).steps
    assert (step.days, step.daily_rate, step.rate_add) == (15, None, 200)


def test_an_amount_added_each_day_stays_an_increase_beside_more_days(catalogue):
    (step,) = parse("What if we add 500 a day for 5 more days?", catalogue).steps
    assert (step.daily_rate, step.rate_add) == (None, 500)


def test_a_grand_total_after_a_ranking_is_answered_too(ask):
    answer = ask("Give me the top campaign by purchases and also total purchases overall")["final_response"]
    assert "Spring North: conversions 240" in answer and "Conversions 340" in answer


def test_short_follow_ups_move_down_a_ranking_and_on_in_time(ask, lead):
    assert lead("campaign with the most purchases", "runner-up?").startswith("Spring South")
    assert lead("Spend on June 4", "a week later?") == "Spend USD 460.00."


def test_a_files_own_column_wins_over_a_word_of_the_lexicon(tmp_path, catalogue):
    own = {"Portfolio name": "Beans", "Product category": "Food", "Post shares": 3}
    workspace = open_workspace(tmp_path)
    workspace.import_files([write_table(tmp_path / "own.csv", flight("Spring", 5, 100, **own))])
    held = catalogue_of(workspace)

    def headers(question, part):
        plan = parse(question, held)
        assert not plan.unread
        return [held.headers(key)[0] for key in getattr(plan.steps[0], part)]

    assert headers("spend for each portfolio", "by") == ["Portfolio name"]
    assert headers("which category spent the most?", "by") == ["Product category"]
    assert headers("shares in June", "metrics") == ["Post shares"]
    assert headers("spend across the portfolio", "by") == []
    assert parse("portfolio spend", catalogue).steps == parse("spend", catalogue).steps
