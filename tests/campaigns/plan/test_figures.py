import pytest

from plait.campaigns import Analyst
from plait.campaigns.data import ImportOptions, open_workspace
from plait.campaigns.plan.steps import Compare, Figures, Filter, Pace, Plan
from plait.campaigns.render.text import as_text
from tests.campaigns.tables import day, flight, write_table


def listed(state):
    (table,) = [block for block in state["answer"]["blocks"] if block["kind"] == "table"]
    return [(row[0]["text"], row[1]["value"]) for row in table["rows"]]


@pytest.mark.parametrize(
    ("question", "figure"),
    [
        ("What did we spend?", "Spend USD 9,100.00."),
        ("spend on video ads", "Spend USD 4,100.00."),
        ("spend on Image 8", "Spend USD 1,000.00."),
        ("spend on the non-video ads in Canada", "Spend USD 1,000.00."),
        ("spend on phones", "Spend USD 6,000.00."),
        ("spend for all campaigns but Summer", "spend USD 7,000.00."),
        ("spend excluding Spring North and Summer", "Spend USD 4,000.00."),
        ("how many adds to cart", "Adds to cart 1,360."),
        ("cost per add to cart in Canada", "Cost per add to cart USD 3.12"),
        ("what does a purchase cost on Video 1", "CPA USD 10.00"),
        ("average order value of Spring South", "Average order value USD 100.00"),
        ("ACoS of Spring South", "ACoS 40.00%"),
        ("revenue less spend for Video 1", "Revenue less spend USD 4,000.00"),
        ("purchases per 1,000 impressions on Video 1", "Conversions per 1,000 impressions 1.00"),
        ("what percent of adds to cart became purchases", "25.00%"),
        ("average daily spend of Summer", "Spend a day USD 105.00"),
        ("average spend per ad", "USD 2,275.00"),
        ("what share of spend is Mexico", "67.03% of spend"),
        ("what share of Canada's spend went to mobile", "66.67% of spend"),
        ("what share of Spring South spend was on weekends", "25.00% of spend"),
        ("what share of spend went to the top 2 ads by spend", "67.03% of spend"),
        ("how many ads are there", "4 creatives"),
        ("how many days did Summer spend over 150", "5 days of 20"),
        ("how much went to ads with no purchases", "Spend USD 2,100.00"),
        ("is CPA above 30?", "No: CPA USD 26.76"),
        ("which day had the highest spend", "2025-06-20: spend USD 550.00"),
        ("second best campaign by ROAS", "Spring North: ROAS 2.27"),
        ("of the top 2 ads by spend, which has the most clicks", "Image 83 is first: clicks 2,000"),
        ("mobile vs desktop CPC", "USD 1.00 for Mobile and USD 1.72 for Desktop"),
        ("Summer vs the rest on spend", "USD 2,100.00 for Summer and USD 7,000.00 for the rest"),
        ("Summer's spend yesterday vs the daily average", "USD 200.00 for 2025-06-20 and USD 105.00"),
        ("Summer spend yesterday vs the day before", "USD 200.00 against USD 190.00, up USD 10.00 (5.26%)"),
        ("which campaign's spend rose the most last week", "Summer: spend USD 840.00 against USD 350.00"),
        ("how much budget is left on Spring North", "Budget left USD 3,000.00"),
        ("how much budget is left", "budget left USD 5,900.00"),
        ("how much do we need per day on Spring South", "Needed a day USD 100.00"),
        ("where will Spring South land", "Projected total USD 6,000.00"),
    ],
)
def test_the_figure_asked_for_comes_first(ask, question, figure):
    assert figure in "\n".join(ask(question)["final_response"].splitlines()[:2])


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("spend by country", [("Mexico", 6100), ("Canada", 3000)]),
        ("top 2 ads by purchases", [("Video 1", 200), ("Image 83", 100)]),
        ("bottom 2 ads by clicks", [("Video 2", 800), ("Image 8", 1000)]),
        ("rank campaigns by CPA", [("Spring North", 12.5), ("Spring South", 40), ("Summer", None)]),
        ("3 worst ads on CPA", [("Video 2", None), ("Image 83", 40), ("Image 8", 25)]),
        ("which ads have a CPA over 20", [("Image 83", 40), ("Image 8", 25)]),
        ("ads with a CPA between 10 and 25", [("Image 8", 25), ("Video 1", 10)]),
        ("which ads spent more than Video 1", [("Image 83", 4000), ("Video 2", 2100)]),
        ("top ads by ROAS with at least $2,000 spend", [("Video 1", 3), ("Image 83", 2.5), ("Video 2", 0)]),
        ("which campaigns have used over 51% of their budget", [("Spring South", 0.8), ("Summer", 0.525)]),
        ("Spring South spend on weekends vs weekdays", [("Weekdays", 3000), ("Weekends", 1000)]),
        ("daily spend of Summer in the last 2 days", [("2025-06-19", 190), ("2025-06-20", 200)]),
        ("how many ads does each campaign have", [("Spring North", 2), ("Spring South", 1), ("Summer", 1)]),
    ],
)
def test_a_list_is_a_table(ask, question, expected):
    assert listed(ask(question)) == expected


def test_a_simple_question_gets_its_reading_its_figure_and_the_small_print(ask):
    assert ask("How much did we spend on mobile last week?")["final_response"].splitlines()[:4] == [
        "Read as: spend; device Mobile; 2025-06-09 to 2025-06-15.",
        "Spend USD 2,100.00.",
        "",
        "Source: shop.csv (conversions from 'Purchases').",
    ]


def test_two_asks_give_both_figures_before_any_table(ask):
    lines = ask("Show spend by ad, and how many purchases did Canada get?")["final_response"].splitlines()
    assert "9,100.00" in lines[1] and "Conversions 240" in lines[2]


def test_too_little_data_does_not_win_a_ranking_and_is_still_named(analyst_of):
    rows = flight("Steady", 4, 100, None, Clicks=500) + flight("Fluke", 4, 1, None, Impressions=2, Clicks=1)
    _, first, aside, *_ = (
        analyst_of(rows).ask("which campaign has the best CTR")["final_response"].splitlines()
    )
    assert first.startswith("Steady: CTR 1.00%")
    assert aside == "On too little data to rank: Fluke (50.00%)."


def test_a_budget_in_impressions_is_not_shown_as_money(analyst_of):
    analyst = analyst_of(flight("Reach", 15, 100, None, Currency="USD"))
    analyst.source.set_budget("Reach", 1_000_000, day(1), day(30), unit="impressions")
    assert "Budget left in impressions 250,000 " in analyst.ask("how much budget is left")["final_response"]


def test_reach_is_never_added_up(analyst_of):
    analyst = analyst_of(flight("Spring", 3, 100, None, Reach=900))
    assert analyst.ask("what is our reach")["confidence"] == 0
    assert "Reach 900" in analyst.ask("reach yesterday")["final_response"]


def test_accounts_of_one_currency_give_one_sum_with_its_split_and_namesakes_stay_apart(tmp_path):
    workspace = open_workspace(tmp_path)
    for client, spend, currency in (("Acme", 100, "USD"), ("Bolt", 30, "USD"), ("Kyo", 9000, "JPY")):
        report = write_table(tmp_path / f"{client}.csv", flight("Brand", 10, spend, None, Currency=currency))
        workspace.import_files([report], ImportOptions(client=client))
    analyst = Analyst(workspace)
    state = analyst.ask("what did we spend?")
    assert (
        "Spend USD 1,300.00" in state["final_response"] and "Spend JPY 90,000.00" in state["final_response"]
    )
    assert listed(state) == [("Acme", 1000), ("Bolt", 300)]
    assert "Brand, Acme: spend USD 1,000.00" in analyst.ask("top campaign by spend")["final_response"]


def test_a_filter_of_the_caller_holds_unless_the_question_names_its_own(lead):
    within = [Filter("campaign", ("Summer",))]
    assert lead("spend", within=within) == "Spend USD 2,100.00."
    assert lead("spend of Spring South", within=within) == "Spend USD 4,000.00."


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (Figures(("spend",), filters=(Filter("device", ("Mobile",)),)), "Spend USD 6,000.00"),
        (Figures(("spnd",)), "no metric called 'spnd'. The nearest: spend"),
        (Figures(by=("browser",)), "no browser column"),
        (
            Figures(filters=(Filter("region", ("Canda",)),)),
            "no country matches 'Canda'. The nearest: Canada",
        ),
        (Figures(by=("campaign",), limit=-1), "limit: must be 1 or more"),
        (Compare(), "sides: give two or more"),
        (Pace(statuses=("behind",)), "statuses: choose from"),
    ],
)
def test_steps_written_by_hand_are_run_or_refused_by_name(shop, step, said):
    assert said in as_text(Analyst(shop).run(Plan((step,))))


def test_one_ad_on_one_day_is_not_the_account_on_that_day(lead):
    assert "spend USD 200.00" in lead("What is the highest spend on a single ad in a day?")
    assert lead("Did any ad spend over 400 in one day?").startswith("No")


def test_how_much_of_it_is_gone_is_the_share_of_its_own_budget(ask):
    assert "52.50%" in ask("What is Summer's budget and how much of it is gone?")["final_response"]


def test_two_opposed_rankings_are_asked_about(ask):
    state = ask("Which ad got the most clicks for the least money?")
    assert state["confidence"] == 0 and "two things at once" in state["final_response"]


@pytest.mark.parametrize(
    ("question", "reading"),
    [
        ("Is there any country where mobile beats desktop on ROAS?", "device Mobile beside device Desktop"),
        ("Which countries spent more on video than on image?", "in the name beside"),
    ],
)
def test_two_sides_within_each_group_are_not_added_up(ask, question, reading):
    first_line = ask(question)["final_response"].splitlines()[0]
    assert reading in first_line and " by " in first_line
