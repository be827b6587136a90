import asyncio
import json
import random

import psycopg
import pytest

from plait.campaigns import (
    Analyst,
    Step,
    build_conductor,
    build_specialist,
    create_initial_budget_state,
    create_initial_conductor_state,
)
from plait.campaigns.data import open_warehouse
from plait.campaigns.voice import short_names
from plait.errors import PlaitError
from tests.campaigns.tables import day, flight

PERFORMANCE, BUDGET, AUDIENCE, CREATIVE = EVERYONE = [
    "performance_diagnosis",
    "budget_pacing",
    "audience_targeting",
    "creative_inventory",
]


def names(records):
    return [record["name"] for record in records]


def test_an_over_pacing_campaign(analyst_of):
    state = analyst_of(flight("Spring", 15, 400)).ask("Is my campaign over-pacing?")
    result = state["agent_results"][BUDGET]
    metrics = result["budget_metrics"]
    assert (metrics["spend_percentage"], metrics["time_percentage"], metrics["pacing_ratio"]) == (60, 50, 1.2)
    assert (result["pacing_status"], result["forecast"]["depletion_date"]) == ("over_pacing", "2025-06-25")
    for said in ("266.67 a day", "2025-06-01 to 2025-06-15", "report1.csv", "deterministic"):
        assert said in state["final_response"]


def test_budgets_are_never_netted_and_the_riskiest_comes_first(analyst_of):
    analyst = analyst_of(flight("Hot", 15, 400) + flight("Cold", 15, 200) + flight("Fine", 15, 333))
    state = analyst.ask("are we on pace?")
    result = state["agent_results"][BUDGET]
    assert names(result["budgets"]) == ["Cold", "Hot", "Fine"]
    assert result["pacing_status"] == "under_pacing"
    assert [(r["name"], r["money_at_stake"]) for r in state["recommendations"]] == [
        ("Cold", 4000),
        ("Hot", 2000),
    ]


def test_the_as_of_date_cuts_the_data_and_cannot_pass_its_end(analyst_of):
    analyst = analyst_of(flight("Spring", 15, 400))
    assert (
        analyst.ask("pacing?", as_of=day(10))["agent_results"][BUDGET]["budget_metrics"]["spent_to_date"]
        == 4000
    )
    late = analyst.ask("pacing?", as_of=day(25))
    assert late["agent_results"][BUDGET]["budget_metrics"]["pacing_ratio"] == 1.2
    assert "The data ends on 2025-06-15" in late["final_response"]
    with pytest.raises(PlaitError, match="15th"):
        analyst.ask("pacing?", as_of="the 15th")


def test_a_campaign_in_an_older_export_is_not_called_stopped(analyst_of):
    state = analyst_of(flight("Old", 10, 333), flight("New", 20, 666, 20_000)).ask("full health check")
    assert {b["pacing_status"] for b in state["agent_results"][BUDGET]["budgets"]} == {"on_pace"}
    assert state["agent_results"][PERFORMANCE]["anomalies"] == []
    assert "The data for Old ends on 2025-06-10" in state["final_response"]


def test_a_gap_between_exports_makes_pacing_unknown(analyst_of):
    state = analyst_of(flight("Spring", 5, 333), flight("Spring", range(12, 20), 333)).ask("pacing?")
    assert state["agent_results"][BUDGET]["pacing_status"] == "unknown"
    assert state["confidence"] == 0


def test_the_current_segment_is_paced_alone(analyst_of):
    halves = {
        "Start Date": lambda n: day(1 if n <= 10 else 11),
        "End Date": lambda n: day(10 if n <= 10 else 30),
    }
    rows = flight(
        "Spring", 20, lambda n: 900 if n <= 10 else 100, budget=lambda n: 9000 if n <= 10 else 2000, **halves
    )
    metrics = analyst_of(rows).ask("pacing?")["agent_results"][BUDGET]["budget_metrics"]
    assert (metrics["total_budget"], metrics["spent_to_date"], metrics["pacing_ratio"]) == (2000, 1000, 1)


def test_impression_and_daily_budgets(analyst_of):
    analyst = analyst_of(flight("Reach", 15, 100, budget=None) + flight("Search", 15, 50, budget=None))
    analyst.source.set_budget("Reach", 3_000_000, day(1), day(30), unit="impressions")
    analyst.source.set_budget("Search", 100, None, None, per_day=True)
    reach, search = sorted(
        analyst.ask("pacing?")["agent_results"][BUDGET]["budgets"], key=lambda b: b["name"]
    )
    assert (reach["budget_metrics"]["pacing_ratio"], reach["money_at_risk"]) == (0.5, 3000)
    assert search["budget_metrics"]["total_budget"] == pytest.approx(3040)


@pytest.mark.parametrize(
    ("question", "column"),
    [
        ("pacing?", "budget"),
        ("what is our CPA?", "conversions"),
        ("any tired ads?", "creative"),
        ("CTR by age", "age"),
    ],
)
def test_a_missing_column_is_named(analyst_of, question, column):
    state = analyst_of(flight("Spring", 15, 400, budget=None)).ask(question)
    assert f"the data has no {column}" in state["final_response"]
    assert state["confidence"] == 0


def test_currencies_never_mix(analyst_of):
    rows = flight("Paris", 15, 400, Currency="EUR") + flight(
        "Tokyo", 15, 90_000, budget=2_000_000, Currency="JPY"
    )
    state = analyst_of(rows).ask("how are performance and pacing?")
    accounts = state["agent_results"][PERFORMANCE]["accounts"]
    assert {each["currency"]: each["metrics"]["spend"] for each in accounts} == {
        "EUR": 6000,
        "JPY": 1_350_000,
    }
    assert state["final_response"].count("Recommended for") == 2


def test_a_trend_is_against_the_previous_equal_period_and_is_explained(analyst_of):
    def line(name, spend, conversions):
        return flight("Spring", 22, spend, Conversions=conversions, **{"Line Item": name})

    cheap = line("Cheap", lambda n: 800 if n < 16 else 200, lambda n: 80 if n < 16 else 20)
    dear = line("Dear", lambda n: 200 if n < 16 else 800, lambda n: 5 if n < 16 else 20)
    state = analyst_of(cheap + dear).ask("why did CPA go up last week?")
    result = state["agent_results"][PERFORMANCE]
    assert result["trends"]["previous_period"] == ["2025-06-09", "2025-06-15"]
    assert result["trends"]["cpa"]["change"] == pytest.approx(85 / 40 - 1)
    assert (result["drivers"]["mix"], result["drivers"]["rate"]) == pytest.approx((25 - 1000 / 85, 0))
    assert [issue["kind"] for issue in result["issues"]] == ["decline"]


def test_outages_and_anomalies(analyst_of):
    chance = random.Random(0)

    def rows(name, days=42, **columns):
        noisy = {
            "Conversions": lambda n: chance.randint(28, 32),
            "Clicks": lambda n: chance.randint(480, 520),
        }
        return flight(name, days, columns.pop("spend", 400), budget=None, **(noisy | columns))

    table = rows("Steady") + rows("Halted", 40) + rows("Spiky", spend=lambda n: 1200 if n == 39 else 400)
    table += rows("Untracked", Conversions=lambda n: 30 if n < 41 else 0)
    found = analyst_of(table).ask("any anomalies?")["agent_results"][PERFORMANCE]["anomalies"]
    assert {(each["name"], each["kind"], each["date"]) for each in found} == {
        ("Halted", "stopped", str(day(41))),
        ("Untracked", "no_conversions", str(day(41))),
        ("Spiky", "anomaly", str(day(39))),
    }


def test_an_order_that_has_delivered_its_budget_is_no_outage(analyst_of):
    table = flight("Steady", 22, 300) + flight("Done", 20, 500) + flight("Halted", 20, 300)
    found = analyst_of(table).ask("any anomalies?")["agent_results"][PERFORMANCE]["anomalies"]
    assert names(found) == ["Halted"]


@pytest.mark.parametrize(("spend", "noted"), [(200, True), (330, False)])
def test_a_flight_that_just_ended_well_short_is_pointed_out(analyst_of, spend, noted):
    assert ("make-good" in analyst_of(flight("Spring", 30, spend)).ask("pacing?")["final_response"]) == noted


def test_each_advertiser_is_a_client(analyst_of):
    analyst = analyst_of(
        flight("Hot", 15, 400, Advertiser="Acme") + flight("Cold", 15, 200, Advertiser="Zenith")
    )
    assert [account.client for account in analyst.source.accounts()] == ["Acme", "Zenith"]
    alone = analyst.ask("spend for Acme?")
    assert "together" not in alone["final_response"]
    assert alone["agent_results"][PERFORMANCE]["metrics"]["spend"] == 6000


def test_each_order_is_judged_on_its_own_goal(analyst):
    goals = analyst.ask("how are we doing?")["agent_results"][PERFORMANCE]["goals"]
    verdicts = {goal["name"]: (goal["metric"], goal["verdict"]) for goal in goals}
    assert verdicts["Brand Awareness"] == ("cpm", "met")
    assert verdicts["Trail Running"] == ("cpa", "missed")


def test_what_was_planted_in_the_sample_is_found(analyst):
    state = analyst.ask("give me a full health check")
    results = state["agent_results"]
    assert state["selected_agents"] == EVERYONE
    assert names(results[AUDIENCE]["bottom_performers"]) == ["Trail Running - Broad"]
    assert names(results[CREATIVE]["fatigue_indicators"]) == ["Brand Awareness - Hero"]
    stakes = [each["money_at_stake"] for each in state["recommendations"]]
    assert stakes == sorted(stakes, reverse=True)
    assert json.loads(json.dumps(state)) == state


@pytest.mark.parametrize(
    "wear",
    [lambda n: 1 - n / 60, lambda n: min(1, 1.5 - n / 28), lambda n: 1 if n < 15 else 0.6],
    ids=["steady", "after two weeks", "at once"],
)
def test_fatigue_of_any_shape_is_found_and_a_low_ctr_is_not_fatigue(analyst_of, wear):
    chance = random.Random(3)

    def creative(name, clicks):
        return flight(
            "Spring", 28, 100, Creative=name, Clicks=lambda n: round(chance.gauss(1, 0.07) * clicks(n))
        )

    rows = (
        creative("Worn", lambda n: 500 * wear(n))
        + creative("Dull", lambda n: 200)
        + creative("Fine", lambda n: 500)
    )
    result = analyst_of(rows).ask("any creative fatigue?")["agent_results"][CREATIVE]
    assert names(result["fatigue_indicators"]) == ["Worn"]
    assert names(result["bottom_performers"]) == ["Dull"]


def test_creatives_that_fall_together_are_not_called_tired(analyst_of):
    rows = [
        r for name in "ABC" for r in flight("Spring", 28, 100, Creative=name, Clicks=lambda n: 600 - 10 * n)
    ]
    state = analyst_of(rows).ask("any creative fatigue?")
    assert state["agent_results"][CREATIVE]["fatigue_indicators"] == []
    assert "cannot tell wear from the market" in state["final_response"]


def test_thin_data_gives_no_finding(analyst_of):
    rows = [
        r
        for age, clicks in (("18-24", 0), ("25-34", 2))
        for r in flight("Tiny", 3, 5, Age=age, Impressions=90, Clicks=clicks)
    ]
    state = analyst_of(rows).ask("which age group is best?")
    assert state["agent_results"][AUDIENCE]["top_performers"] == []
    assert "too little data" in state["final_response"]
    assert state["confidence"] < 0.5


def test_a_named_line_item_is_judged_against_its_peers(analyst):
    result = analyst.ask("how is Trail Running - Broad doing?")["agent_results"][AUDIENCE]
    assert [(s["name"], s["verdict"]) for s in result["segments"]] == [("Trail Running - Broad", "bottom")]


def test_several_matches_get_a_question_and_the_reply_settles_it(analyst_of):
    analyst = analyst_of(flight("Spring North", 15, 400) + flight("Spring South", 15, 200))
    for reply, expected in (
        ("2", ["Spring South"]),
        ("the north one", ["Spring North"]),
        ("both", ["Spring South", "Spring North"]),
    ):
        asked = analyst.ask("how is Spring pacing?")
        assert "Which do you mean?" in asked["final_response"]
        assert asked["agent_results"] == {}
        answered = analyst.ask(reply, session_id=asked["session_id"])
        assert names(answered["agent_results"][BUDGET]["budgets"]) == expected


def test_an_unknown_name_gets_the_nearest_and_no_figures(analyst):
    state = analyst.ask("how is Winter Sale pacing?")
    assert state["final_response"].startswith(
        "Nothing in the data matches 'Winter Sale', and I do not know it as a word. The nearest are:\n1. Spring Sale"
    )
    assert state["agent_results"] == {}


def test_follow_ups_keep_the_campaign_the_question_or_neither(analyst):
    def ask(question):
        return analyst.ask(question, session_id="morning")

    ask("how is Spring Sale pacing?")
    state = ask("and its creatives?")
    assert list(state["agent_results"]) == [CREATIVE]
    assert {c["campaign"] for c in state["agent_results"][CREATIVE]["creatives"]} == {"Spring Sale"}
    assert state["tools_used"] == ["get_creatives"]
    assert {c["campaign"] for c in ask("what about Summer?")["agent_results"][CREATIVE]["creatives"]} == {
        "Summer Launch"
    }
    state = ask("how is pacing?")
    assert len(state["agent_results"][BUDGET]["budgets"]) == 4
    assert len(state["session_history"]) == 3


def test_a_bare_why_asks_about_the_last_metric_and_period(analyst):
    session = analyst.ask("what was Spring Sale's CTR last week?")["session_id"]
    result = analyst.ask("why?", session_id=session)["agent_results"][PERFORMANCE]
    assert (result["drivers"]["metric"], result["trends"]["period"]) == ("ctr", ["2026-05-11", "2026-05-17"])


def test_names_at_two_levels_narrow_each_other_or_are_set_side_by_side(analyst):
    def reading(question):
        return analyst.ask(question)["answer"]["reading"]

    assert "'Hero' in the name, order Spring Sale" in reading("is Hero tired in Spring Sale?")
    assert "campaign Always On beside order Spring Sale" in reading("CPA of Always On vs Spring Sale")


@pytest.mark.parametrize(
    ("question", "spend"),
    [
        ("how is everything except Hot doing?", 7500),
        ("spend excluding Hot and Cold", 4500),
        ("spend without Cold", 10500),
        ("spend of all campaigns but Fine", 9000),
        ("top 2 campaigns by spend", 13500),
        ("spend of my 3 orders", 13500),
    ],
)
def test_names_can_be_left_out_and_a_count_is_no_name(analyst_of, question, spend):
    state = analyst_of(flight("Hot", 15, 400) + flight("Cold", 15, 200) + flight("Fine", 15, 300)).ask(
        question
    )
    assert state["agent_results"][PERFORMANCE]["metrics"]["spend"] == spend
    assert ("excluding" in state["final_response"]) == (spend < 13500)


def test_leaving_out_everything_gives_no_figures(analyst_of):
    state = analyst_of(flight("Hot", 15, 400)).ask("spend except Hot")
    assert "leaves nothing" in state["final_response"] and state["confidence"] == 0


def test_another_platforms_figures_are_not_passed_off(analyst):
    assert analyst.ask("how is CPA on Meta?")["final_response"].startswith("There is no Meta report.")


def test_a_campaigns_name_does_not_steer_the_routing(analyst_of):
    analyst = analyst_of(flight("March Creative Test", 15, 400) + flight("Other", 15, 400))
    state = analyst.ask("how is March Creative Test pacing?")
    assert state["selected_agents"] == [BUDGET]
    assert state["request"]["plan"]["steps"][0]["when"]["start"] is None


def test_off_topic_selects_no_one_and_says_what_can_be_asked(analyst):
    state = analyst.ask("what's the weather in Lisbon?")
    assert state["selected_agents"] == []
    assert "You can ask about" in state["final_response"]


class WithoutBudgets:
    def __init__(self, source):
        self.source = source

    def __getattr__(self, name):
        return getattr(self.source, name)

    def budgets(self):
        raise OSError("the disk is gone")


def test_one_failing_specialist_does_not_sink_the_others(sample_workspace):
    state = Analyst(WithoutBudgets(sample_workspace)).ask("pacing and audiences?")
    assert "the disk is gone" in state["agent_metadata"][BUDGET]["error"]
    assert "Trail Running - Broad" in state["final_response"]
    assert state["confidence"] < 0.5


def test_a_specialist_runs_on_its_own(sample_workspace):
    state = build_specialist(BUDGET, sample_workspace).invoke(
        create_initial_budget_state("Spring Sale pacing")
    )
    assert (state["campaign_id"], state["advertiser_id"]) == ("1001", "1")
    assert (state["budget_data"]["total_budget"], state["budget_data"]["days_remaining"]) == (90_000, 11)
    assert {"priority", "action", "reason"} <= set(state["recommendations"][0])
    assert "pacing ratio of 1.2" in state["response"]


def test_a_stream_gives_the_steps_and_then_the_answer(analyst):
    *steps, state = analyst.stream("pacing and creatives?")
    assert all(isinstance(step, Step) for step in steps)
    assert sorted(step.text for step in steps) == sorted(state["reasoning_steps"])
    assert state.keys() == analyst.ask("pacing?").keys()


def test_a_warehouse_gives_the_same_answer_as_the_file(analyst_of, postgres_url, tmp_path):
    lines = (("Broad", 100), ("Lookalike", 500), ("Intent", 520))
    rows = [
        r for line, clicks in lines for r in flight("O'Neil", 15, 130, Clicks=clicks, **{"Line Item": line})
    ]
    fields = [
        "date",
        "campaign",
        "budget",
        "budget_start",
        "budget_end",
        "spend",
        "impressions",
        "clicks",
        "line_item",
    ]
    types = ["date", "text", "numeric", "date", "date", "numeric", "bigint", "bigint", "text"]
    with psycopg.connect(postgres_url) as connection:
        connection.execute(
            f"create table delivery ({', '.join(map(' '.join, zip(fields, types, strict=True)))})"
        )
        connection.cursor().executemany(
            f"insert into delivery values (%s{', %s' * 8})", [[*r.values()] for r in rows]
        )
    columns = "\n".join(f'{field} = "{field}"' for field in fields)
    mapping = tmp_path / "warehouse.toml"
    opening = f'type = "postgres"\nconnection.url = "{postgres_url}"'
    mapping.write_text(f'{opening}\n[[tables]]\nname = "delivery"\n[tables.columns]\n{columns}')

    question = create_initial_conductor_state("Full health check of O'Neil")
    remote = asyncio.run(build_conductor(open_warehouse(mapping)).ainvoke(question))
    assert names(remote["agent_results"][AUDIENCE]["bottom_performers"]) == ["Broad"]
    assert remote["agent_results"] == analyst_of(rows).ask(question["user_message"])["agent_results"]


def test_long_names_are_cut_only_if_they_follow_a_scheme():
    scheme = [f"IN_DV360_Acme_Female_Summer_1stApr2025_{city}_18-44_Branding" for city in ("BLR", "CHE")]
    assert list(short_names(scheme).values()) == ["BLR", "CHE"]
    loose = [
        "Pain relief Oil || SP || Generic-New || 18th Jan'19",
        "Pain Relief Oil || SP || Automatic || 22nd Nov'19",
    ]
    assert short_names(loose) == {}
