"""Wordings that are easily taken for another question."""

import pytest

from plait.campaigns import Analyst
from plait.campaigns.catalogue import catalogue_of
from plait.campaigns.data import open_workspace
from plait.campaigns.language.parser import parse
from plait.campaigns.plan.steps import Filter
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
        ("Canada only, Desktop excluded: what's the CTR?", "CTR in Canada excluding Desktop"),
        ("Which campaign leads on clicks?", "which campaign has the most clicks"),
        ("Which ad comes last on CTR?", "which ad has the worst CTR"),
        ("Which ads hit 100 purchases?", "ads with at least 100 purchases"),
        ("Which ads didn't reach 100 purchases?", "ads with under 100 purchases"),
        ("Which campaigns return 2x?", "campaigns with ROAS at least 2"),
        ("Which campaigns are under 2x?", "campaigns with ROAS under 2"),
        ("Once you take the cost off the conversion value, what's left?", "revenue minus spend"),
        ("How much did we burn between June 3 and June 5?", "spend from June 3 to June 5"),
        ("How much of the spend landed on weekends?", "what share of spend is on weekends"),
        ("Video vs Image, going by the ad name: what's the CTR of each?", "CTR of Video vs Image"),
        ("What's the conversion rate (purchases over impressions)?", "purchases per impression"),
        ("How many clicks were there and what each one cost", "clicks and cost per click"),
        ("Clicks in the second half of June (16th on)", "clicks since June 16"),
        ("Clicks per campaign per week", "clicks by campaign and week"),
        ("Take spend off revenue for each device", "revenue minus spend by device"),
        (
            "Mobile or Desktop, which clicks through at a higher rate?",
            "which has the higher CTR, Mobile or Desktop",
        ),
        ("What percent of the people who saw the ads clicked in June, the click through rate", "CTR in June"),
        ("Tap-through rate leaving off Summer", "CTR excluding Summer"),
        ("Sat/Sun spend", "spend on weekends"),
        ("How many days came in under 400 in cost?", "how many days had spend under 400"),
        ("Spend since the start of 2025", "spend since January 1"),
        ("Spend since the start of June 2025", "spend since June 1"),
        ("Spend in the back half of June", "spend in the second half of June"),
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
        ("Did the client approve the budget?", "what anyone did"),
        ("Is our CPM high compared with other summer brands?", "other advertisers"),
        ("Which ads hit 20 CPA?", "'20'"),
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


@pytest.fixture
def asked_of(tmp_path):
    def asked_of(rows, *questions, **options):
        workspace = open_workspace(tmp_path)
        workspace.import_files([write_table(tmp_path / "report.csv", rows)])
        analyst = Analyst(workspace)
        for question in questions:
            answer = analyst.ask(question, session_id="one", **options)["final_response"]
        return answer.partition("\nSource:")[0]

    return asked_of


@pytest.mark.parametrize("header", ["Country/Region", "Country or Region"])
def test_a_header_with_two_nouns_answers_to_either(asked_of, header):
    rows = [
        *flight("A", 3, 10, 900, **{header: "Chile"}),
        *flight("A", 3, 20, 900, **{header: "Peru"}),
    ]
    assert "Peru: spend 60.00" in asked_of(rows, "Which country spent the most?")


def test_keywords_under_a_targeting_header_are_not_search_terms(asked_of):
    rows = [
        *flight("A", 3, 10, 900, **{"Targeting": "dog bed", "Match type": "EXACT"}),
        *flight("A", 3, 20, 900, **{"Targeting": "cat toy", "Match type": "BROAD"}),
    ]
    assert "cat toy: spend 60.00" in asked_of(rows, "Which keyword spent the most?")
    assert "Cannot answer" in asked_of(rows, "Which search term spent the most?")


def test_a_name_may_end_in_a_word_of_the_grammar(asked_of):
    rows = [*flight("Promo | Free Week Pass", 3, 10, 900), *flight("Other", 3, 20, 900)]
    assert "Spend 30.00" in asked_of(rows, "Spend on the Free Week Pass campaign")


def test_one_item_is_picked_by_when_it_stopped(asked_of):
    rows = [*flight("Short", 3, 10, 900), *flight("Long", 10, 20, 900)]
    assert "Short: spend 30.00" in asked_of(rows, "Which campaign spent on June 2 but nothing on June 9?")


@pytest.mark.parametrize(
    ("questions", "spend"),
    [
        (["What did we spend?"], "30.00"),
        (["What did we spend across all campaigns?"], "90.00"),
        (["What did the whole account spend?", "and on June 2?"], "30.00"),
        (["What did the whole account spend?", "What did we spend on June 2?"], "10.00"),
    ],
)
def test_a_question_can_reach_past_what_is_in_view(asked_of, questions, spend):
    rows = [*flight("Small", 3, 10, 900), *flight("Large", 3, 20, 900)]
    assert f"pend {spend}" in asked_of(rows, *questions, within=[Filter("campaign", ("Small",))])


def test_missing_a_goal_is_judged_on_the_metric_that_has_one(ask):
    answer = ask("Our ROAS target is 2", "Which campaigns miss their goal?")["final_response"]
    assert "ROAS worse than its goal" in answer.splitlines()[0]
    assert "Summer" in answer
    assert "Spring South" not in answer


def test_the_margin_of_a_pick_is_its_gap_to_the_next(lead):
    assert "is 3,000" in lead("Which campaign has the most clicks?", "by how much?")
    assert "is 3,000" in lead("Which campaign has the most clicks, and by how much?")


def test_the_next_day_after_a_past_one_is_no_forecast(lead):
    assert lead("Spend on June 5", "and the next day?") == lead("Spend on June 6")


def test_another_metric_instead_keeps_the_breakdown(lead):
    assert lead("Clicks by device", "now show spend instead") == lead("Spend by device")


def test_a_total_asked_beside_a_pick_is_given_too(ask):
    answer = ask("Tell me the total clicks, plus the country with the most of them")["final_response"]
    assert "(1) Clicks 7,800" in answer
    assert "(2) Canada" in answer


def test_a_price_paid_for_the_impressions_holds_the_impressions(lead):
    assert "USD 4,800.00" in lead(
        "Suppose we'd paid a $6 CPM for all of June's impressions. What would we have spent?"
    )


def test_a_slip_in_a_header_of_the_data_is_mended(asked_of):
    assert "Reactions 21" in asked_of(flight("A", 3, 10, 900, Reactions=7), "How many reactons?")
