"""Which metric a verdict is on, what is said to be unchecked, and small items."""

import random

import pytest

from tests.campaigns.tables import day, flight


def ad(name, clicks=500, conversions=10, days=20, campaign="Spring", spend=200, **columns):
    return flight(
        campaign, days, spend, budget=None, Creative=name, Clicks=clicks, Conversions=conversions, **columns
    )


def ordinary():
    return [row for name in "ABCD" for row in ad(f"Ad {name}")]


def creatives(analyst, question):
    state = analyst.ask(question)
    return {each["name"]: each for each in state["agent_results"]["creative_inventory"]["creatives"]}, state


def test_a_cheap_ad_with_few_clicks_is_not_weak(analyst_of):
    analyst = analyst_of(
        ordinary() + ad("Quiet", clicks=5, conversions=lambda n: int(n % 4 == 0), spend=2, Impressions=5000)
    )
    (brief,) = analyst.brief()
    (quiet,) = [each for each in brief.creatives if each["name"] == "Quiet"]
    assert (quiet["verdict"], quiet["metric"], brief.attention) == ("too_little_data", "cpa", [])


def test_clicks_do_not_condemn_an_ad_that_is_cheaper_than_the_account(analyst_of):
    cheap = [row for name in "XYZ" for row in ad(name * 4, campaign="Cheap", spend=5, conversions=2)]
    cheap += ad("Quiet", campaign="Cheap", spend=1, clicks=50, conversions=lambda n: int(n % 4 == 0))
    (brief,) = analyst_of(ordinary() + cheap).brief()
    assert [each["name"] for each in brief.creatives if each["verdict"] == "bottom"] == []


def test_clicks_may_confirm_what_few_conversions_suggest_and_the_verdict_says_so(analyst_of):
    analyst = analyst_of(ordinary() + ad("Dull", clicks=100, conversions=lambda n: int(n == 3), spend=5))
    found, state = creatives(analyst, "Which creatives are underperforming?")
    assert (found["Dull"]["verdict"], found["Dull"]["metric"]) == ("bottom", "ctr")
    assert "1 worse than peers on CTR" in state["final_response"]
    assert [each["action"].split()[0] for each in state["recommendations"]] == ["Watch"]
    (chart,) = [chart for chart in analyst.brief()[0].charts if chart.kind == "creatives"]
    assert (chart.metric, "Dull" in [bar.label for bar in chart.bars]) == ("cpa", False)


def test_a_gap_that_the_goal_metric_contradicts_is_mixed(analyst_of):
    goal = {"Target CPM": 4}
    rows = [row for name in "ABCD" for row in ad(f"Ad {name}", **goal)] + ad(
        "Plain", clicks=200, spend=100, **goal
    )
    found, state = creatives(analyst_of(rows), "Which creatives are underperforming?")
    assert (found["Plain"]["verdict"], state["recommendations"]) == ("mixed", [])
    assert "But on CPM it does better" in state["final_response"]


def test_orders_with_other_goals_get_charts_of_their_own(analyst):
    charts = {chart.metric: chart for chart in analyst.brief()[0].charts if chart.kind == "segments"}
    assert {bar.label.split(" - ")[0] for bar in charts["cpm"].bars} == {"Brand Awareness"}
    assert "Brand Awareness" not in {bar.label.split(" - ")[0] for bar in charts["cpa"].bars}


@pytest.mark.parametrize(
    ("days", "said"), [(10, "Fatigue was not checked: a creative needs 14 days"), (20, "for New:")]
)
def test_fatigue_that_cannot_be_checked_is_said(analyst_of, days, said):
    analyst = analyst_of(
        ad("Old", days=days) + ad("Older", days=days) + ad("New", days=range(days - 4, days + 1))
    )
    assert said in " ".join(analyst.brief()[0].unchecked["creative_inventory"])
    assert said in analyst.ask("Give me a full health check")["final_response"]


def test_no_anomalies_is_not_said_of_a_campaign_too_new_to_check(analyst_of):
    rows = flight("Old", 42, 400, budget=None) + flight("New", range(30, 43), 400, budget=None)
    text = analyst_of(rows).ask("Any anomalies?")["final_response"]
    assert "No anomalies in the 1 campaign checked" in text
    assert "Anomalies were not checked for New" in text


def test_a_spike_in_the_smallest_of_many_campaigns_is_found_and_so_is_a_blank_day(analyst_of):
    chance = random.Random(1)

    def campaign(number):
        def spend(n):
            return round(
                (1000 - 15 * number) * chance.gauss(1, 0.03) * (3 if (number, n) == (60, 40) else 1), 2
            )

        return flight(
            f"Campaign {number}", [n for n in range(1, 43) if (number, n) != (59, 38)], spend, budget=None
        )

    state = analyst_of([row for number in range(1, 61) for row in campaign(number)]).ask("Any anomalies?")
    found = {
        (each["name"], each["date"]) for each in state["agent_results"]["performance_diagnosis"]["anomalies"]
    }
    assert found == {("Campaign 60", str(day(40))), ("Campaign 59", str(day(38)))}


def small_ones_among_large():
    large = [row for number in range(12) for row in ad(f"Large {number}", days=28)]
    small = {"days": 28, "spend": 20, "Impressions": 5000}
    return large + ad("Dear", 50, 0, **small) + ad("Worn", lambda n: round(80 - 2.1 * n), 1, **small)


def test_small_items_are_judged_where_not_all_can_be_read_by_day(analyst_of, monkeypatch):
    monkeypatch.setattr("plait.campaigns.specialists.items.USUAL_ITEM_DAYS", 28 * 5)
    (brief,) = analyst_of(small_ones_among_large()).brief()
    assert {(each["kind"], each["name"]) for each in brief.attention} == {
        ("weak_performer", "Dear"),
        ("fatigue", "Worn"),
    }
    assert brief.unchecked["creative_inventory"] == []


def test_items_beyond_the_limit_are_said_to_be_unchecked(analyst_of, monkeypatch):
    monkeypatch.setattr("plait.campaigns.specialists.items.USUAL_ITEM_DAYS", 28)
    monkeypatch.setattr("plait.campaigns.specialists.items.MOST_ITEM_DAYS", 28)
    (brief,) = analyst_of(small_ones_among_large()).brief()
    assert [each["name"] for each in brief.creatives if each["verdict"] == "not_tested"] == ["Worn"]
    assert "Fatigue was not checked for Worn" in " ".join(brief.not_checked)


def test_a_campaign_that_rests_at_weekends_has_not_stopped_on_one_but_has_on_monday(analyst_of):
    office = flight("Office", [n for n in range(1, 21) if day(n).weekday() < 5], 400, budget=None)
    analyst = analyst_of(office + flight("Always", 23, 400, budget=None))
    stops = [[each["kind"] for each in analyst.brief(as_of=day(n))[0].attention] for n in (22, 23)]
    assert stops == [[], ["stopped"]]
