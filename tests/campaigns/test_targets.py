"""What is stored as a target, what it is for, and forgetting it."""

from datetime import date

import pytest

from plait.campaigns import Analyst
from plait.campaigns.data import ImportOptions, for_client, open_workspace
from plait.campaigns.language.statements import read_statement
from plait.campaigns.plan.steps import Filter
from plait.campaigns.remembering import respond
from plait.campaigns.targets import StatedGoal, goals_in_force
from tests.campaigns.tables import flight, write_table

SPRING, SUMMER, TRAIL, BRAND = "Spring Sale", "Summer Launch", "Trail Running", "Brand Awareness"


def stated(source, learnings, on=None):
    goals = [goal for account in source.accounts() for goal in goals_in_force(source, learnings, account, on)]
    return {goal.name: goal.value for goal in goals if isinstance(goal, StatedGoal)}


def everywhere(value):
    return dict.fromkeys((SPRING, SUMMER, TRAIL), value)


def now(analyst):
    return stated(analyst.source, analyst.memory().all())


@pytest.mark.parametrize(
    ("message", "goals"),
    [
        ("our CPA target for Spring is 12", {SPRING: 12}),
        ("Spring Sale's CPA goal is $12.50", {SPRING: 12.5}),
        ("Set the CPA target for Spring and Summer to 20.", {SPRING: 20, SUMMER: 20}),
        ("Can you set Trail Running's target CPA to 18?", {TRAIL: 18}),
        ("the CPA target for Spring is 12 and for Summer is 20", {SPRING: 12, SUMMER: 20}),
        ("CPA targets: Spring 12, Summer 20", {SPRING: 12, SUMMER: 20}),
        ("target CPA is 12 for Spring and Trail, 20 for Summer", {SPRING: 12, TRAIL: 12, SUMMER: 20}),
        ("we have a $15 CPA target", everywhere(15)),
        ("keep cost per conversion under 30", everywhere(30)),
        ("CPA must not exceed 30", everywhere(30)),
        ("our CPA is 25 and I want it under 20", everywhere(20)),
        ("the CPM goal went from 150 to USD 1,200", {BRAND: 1200}),
        ("our CPA target was 15, is now 12", everywhere(12)),
        ("the CPA goal is 12, not 15", everywhere(12)),
        ("the CTR target for Brand is 0.4%", {BRAND: 0.004}),
        ("we want ROAS above 3.5x for Summer", {SUMMER: 3.5}),
        ("Remember that our CPA target is 12 for everything except Summer Launch", {SPRING: 12, TRAIL: 12}),
        ("For all campaigns but Spring and Trail, the CPA goal is 9", {SUMMER: 9}),
        ("our CPA target is 12, except for Summer Launch, which is 40", {**everywhere(12), SUMMER: 40}),
        ("our CPA target is 12, except Summer is 40", {SPRING: 12, TRAIL: 12, SUMMER: 40}),
        ("CPA target is 12 for Spring and 30 for everything else", {SPRING: 12, SUMMER: 30, TRAIL: 30}),
        ("the CPA target for Seasonal is 33", {"Seasonal": 33, SPRING: 33, SUMMER: 33}),
        ("CPA target 12 for Spring Sale, but 40 for Summer Launch", {SPRING: 12, SUMMER: 40}),
        ("the CPA target for Spring only is 12, because margins are thin", {SPRING: 12}),
        ("the CPA target for non-Seasonal orders is 15", {TRAIL: 15}),
        ("Spring's CPA target is 12 for the rest of the month", {SPRING: 12}),
        ("our CPA target on DV360 is 14", everywhere(14)),
    ],
)
def test_a_clear_target_is_kept_with_its_scope(sample_workspace, message, goals):
    reply = respond(message, sample_workspace, [])
    assert stated(sample_workspace, reply.keep) == goals


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("CPA target is -5", "above 0"),
        ("Remember that our CPA target is -$5", "above 0"),
        ("our ROAS goal is minus 2", "above 0"),
        ("The CPA target should be 20 from next Monday", "not a fixed date"),
    ],
)
def test_a_target_that_cannot_be_set_is_refused_with_the_reason(sample_workspace, message, reason):
    reply = respond(message, sample_workspace, [])
    assert reply.text.startswith("No target was set") and reason in reply.text
    assert not reply.keep


@pytest.mark.parametrize(
    "message",
    [
        "List campaigns where CPA is above 30 and missing goal",
        "campaigns with CPA above 30 and missing target",
        "campaigns under target CPA 30",
        "our CPA is 25 and I want it lower",
        "CPA is 25, we need to hit the goal",
        "Spring CPA is 25, target missed",
        "CPA is at 31 and over target",
        "I want to see line items with a CPA of 40",
        "I want CPA above 30",
        "I need the CPA for the top 5 campaigns",
        "I need CPA for Spring for the last 7 days",
        "our CPA target was 12",
        "our CPA target is not 12",
        "suppose the CPA target is 12",
        "maybe the CPA goal should be 12",
        "our competitor's CPA target is 12",
        "Spring hit its CPA target of 12",
        "Spring CPA vs a target of 30",
        "is our CPA target of 12 realistic?",
        "our revenue target is 5000",
        "CPA was 12 in March",
        "judge the CPA target over 30 days",
        "the CPA target should drop to 10%",
        "our CPA target is between 10 and 12",
        "our CPA target is 12 or 15",
        "our CPA target is 1.200",
        "its CPA target is 12",
        "our CPA target is 12 because it is, except for Spring",
        "our CPA target is 12 on weekends",
        "our CPA target is 12 unless Spring overspends",
        "raise the CPA target by 5",
        "the CTR target increased 10%",
        "our CPA target for mobile is 12",
    ],
)
@pytest.mark.parametrize("opening", ["", "Remember that "])
def test_anything_less_than_a_clear_instruction_sets_no_goal(sample_workspace, opening, message):
    reply = respond(opening + message, sample_workspace, [])
    assert stated(sample_workspace, reply.keep if reply else []) == {}
    assert opening or not (reply and reply.keep)


@pytest.mark.parametrize(
    ("message", "in_april", "in_may", "in_june"),
    [
        ("our CPA target for Spring is 12 until May, then 40", 12, 12, 40),
        ("our CPA target for Spring is 12 before May and 40 from May", 12, 40, 40),
        ("Spring's CPA goal is 12 in April, 20 in May and 30 in June", 12, 20, 30),
        ("From June 1 the CPA target for Spring is 40", None, None, 40),
        ("CPA target for Spring is 12 until 30 April", 12, None, None),
        ("CPA target for Spring is 12 from May 1 to May 31", None, 12, None),
        ("CPA target for Spring is 12 until December", 12, 12, 12),
        ("CPA target for Spring is 12 this month and 15 next month", None, 12, 15),
    ],
)
def test_a_target_holds_on_its_own_days(sample_workspace, message, in_april, in_may, in_june):
    kept = respond(message, sample_workspace, []).keep
    found = [stated(sample_workspace, kept, date(2026, month, 15)) for month in (4, 5, 6)]
    assert found == [{SPRING: value} if value else {} for value in (in_april, in_may, in_june)]


def test_a_period_is_judged_on_the_target_of_its_days(analyst):
    analyst.ask("Remember that the CPA target for Spring is 12 until April 30, then 40")

    def goal(question):
        (verdict,) = analyst.ask(question)["agent_results"]["performance_diagnosis"]["goals"]
        return verdict["goal"], round(verdict["spend"])

    april, may = (
        goal("Did Spring Sale meet its goal in April?"),
        goal("Did Spring Sale meet its goal in May?"),
    )
    assert (april[0], may[0]) == (12, 40)
    assert goal("Is Spring Sale meeting its goal?") == may


def test_a_replaced_target_stops_claiming_to_apply(analyst):
    analyst.ask("Remember that our CPA target for Spring is 12")
    assert (
        'It replaces "our CPA target for Spring is 12"'
        in analyst.ask("Spring's CPA target is 40")["final_response"]
    )
    old, new = analyst.ask("What do you remember?")["final_response"].splitlines()
    assert "no longer applies" in old
    assert "Gives Spring Sale" in new and "a CPA goal of USD 40.00" in new
    applied = analyst.ask("Is Spring Sale meeting its CPA target?")["relevant_learnings"]
    assert [each["target"]["value"] for each in applied] == [40]


def test_a_general_target_leaves_a_named_one_unless_it_says_everything(analyst):
    analyst.ask("our CPA target for Spring is 12")
    analyst.ask("our CPA target is 30")
    assert now(analyst) == {**everywhere(30), SPRING: 12}
    analyst.ask("our CPA target for all campaigns is 31")
    assert now(analyst) == everywhere(31)


@pytest.mark.parametrize(
    "words",
    [
        "Forget that",
        "forget that.",
        "No, scratch that",
        "forget the last one",
        "undo that",
        "Forget that, show me spend",
    ],
)
@pytest.mark.parametrize("session", ["one", None])
def test_forget_that_takes_back_the_last_thing_said(analyst, words, session):
    analyst.ask("our CPA target for Spring is 12", session_id=session)
    analyst.ask("our CPA target for Spring is 20 until June, then 40", session_id=session)
    assert "applies again" in analyst.ask(words, session_id=session)["final_response"]
    assert now(analyst) == {SPRING: 12}


def test_forget_that_never_reaches_for_something_else(analyst):
    analyst.ask("our CPA target for Spring is 12", session_id="earlier")
    analyst.ask("How is pacing?", session_id="now")
    assert analyst.ask("Forget that", session_id="now")["confidence"] == 0
    analyst.ask("our CPA target for Winter is 5", session_id="earlier")
    assert analyst.ask("Forget that", session_id="earlier")["confidence"] == 0
    assert now(analyst) == {SPRING: 12}


def test_forgetting_by_words_and_by_kind(analyst):
    for message in ("CPA target for Spring is 12", "CPA target for Summer is 9", "remember that Jo is away"):
        analyst.ask(message)
    assert "Which do you mean" in analyst.ask("forget the CPA target")["final_response"]
    analyst.ask("remove the goal for Spring Sale")
    assert now(analyst) == {SUMMER: 9}
    analyst.ask("forget all my targets")
    assert [each["content"] for each in analyst.memory().all()] == ["Jo is away"]


def test_a_name_that_fits_several_is_asked_about_unless_all_are_meant(analyst_of):
    analyst = analyst_of(
        flight("Spring North", 5, 9) + flight("Spring South", 5, 7) + flight("May Goal 12", 5, 5)
    )
    assert analyst.ask("the CPC target for Spring is 2")["confidence"] == 0
    analyst.ask("the CPC target for the Spring campaigns is 2")
    analyst.ask("the CPC target for May Goal 12 is 3")
    assert now(analyst) == {"Spring North": 2, "Spring South": 2, "May Goal 12": 3}


def test_a_target_stays_with_its_client(tmp_path):
    workspace = open_workspace(tmp_path)
    analyst = Analyst(workspace)

    def load(client, *names):
        rows = [
            row for name in names for row in flight(name, 5, len(client + name) ** 3, Clicks=len(client) ** 3)
        ]
        workspace.import_files([write_table(tmp_path / f"{client}.csv", rows)], ImportOptions(client=client))

    load("Acme", "Brand", "Anvils")
    analyst.ask("our CPC target is 2")
    load("Boltworks", "Brand", "Nuts")
    assert stated(for_client(workspace, "Boltworks"), analyst.memory().all()) == {}
    for unclear in ("our CPC target is 3", "the CPC target for Brand is 3"):
        assert "Acme and Boltworks" in analyst.ask(unclear)["final_response"]
    analyst.ask("the CPC target for Boltworks's Brand is 4")
    assert stated(for_client(workspace, "Boltworks"), analyst.memory().all()) == {"Brand": 4}
    workspace.rename_client("Acme", "Apex")
    assert stated(for_client(workspace, "Apex"), analyst.memory().all()) == {"Brand": 2, "Anvils": 2}


def test_what_is_said_while_looking_at_one_client_is_that_clients(analyst_of):
    analyst = analyst_of(flight("Anvils", 5, 9, Advertiser="Acme") + flight("Nuts", 5, 70, Advertiser="Bolt"))

    def ask(client, message):
        return analyst.ask(message, within=[Filter("client", (client,))])["final_response"]

    for client in ("Acme", "Bolt"):
        ask(client, "our CPC target is 2")
    assert now(analyst) == {"Anvils": 2, "Nuts": 2}
    ask("Acme", "remember that spend needs sign-off")
    assert ["sign-off" in ask(client, "What is our spend?") for client in ("Acme", "Bolt")] == [True, False]
    ask("Bolt", "forget everything")
    assert (now(analyst), len(analyst.memory().all())) == ({"Anvils": 2}, 2)


def test_budgets_goals_and_targets_follow_a_renamed_item(tmp_path):
    def report(name, days):
        varied = {"Clicks": lambda n: 400 + 7 * n, "Conversions": 9}
        rows = flight(name, days, lambda n: 300 + n, budget=None, **varied) + flight(
            "Other", days, 50, budget=None
        )
        return [write_table(tmp_path / f"{name}.csv", rows)]

    workspace = open_workspace(tmp_path)
    analyst = Analyst(workspace)
    workspace.import_files(report("Spring", range(1, 11)))
    workspace.set_budget("Spring", 9000, date(2025, 6, 1), date(2025, 6, 30))
    workspace.set_budget("Both", 12_000, date(2025, 6, 1), date(2025, 6, 30), covers=["Spring", "Other"])
    workspace.set_goal("Spring", "cpc", 1)
    analyst.ask("our CPA target for Spring is 12")
    workspace.import_files(report("Bloom", range(4, 16)))
    bloom, both = workspace.budgets()
    assert (bloom.name, [member.name for member in both.members]) == ("Bloom", ["Bloom", "Other"])
    assert ([goal.name for goal in workspace.goals()], now(analyst)) == (["Bloom"], {"Bloom": 12})
    analyst.ask("forget the target for Bloom")
    assert now(analyst) == {}


def test_a_target_for_something_not_yet_imported_waits_for_it(analyst_of, tmp_path):
    analyst = analyst_of(flight("Spring", 5, 9))
    assert "does not apply" in analyst.ask("remember that the CPC target for Autumn is 2")["final_response"]
    analyst.source.import_files([write_table(tmp_path / "later.csv", flight("Autumn", range(6, 9), 70))])
    assert now(analyst) == {"Autumn": 2}


def test_a_question_that_was_once_stored_as_a_target_no_longer_sets_goals(analyst):
    target = {"metric": "cpa", "value": 30.0, "currency": None}
    content = "List campaigns where CPA is above 30 and missing goal"
    old = {"id": "1", "content": content, "source": "conversation", "confidence": 0.8, "target": target}
    analyst.memory().add(old | {"created": "2026-05-01T09:00:00+00:00"})
    assert now(analyst) == {}


@pytest.mark.parametrize("opening", ["Remember that ", "Remember: ", "FYI - ", "remember... ", "Note that, "])
@pytest.mark.parametrize(
    "note", ["-5% is fine", "$12 is the cap", '"Spring" is paused', "[EU] ends", ".5 is low"]
)
def test_a_note_keeps_the_sign_it_begins_with(opening, note):
    assert read_statement(opening + note).text == note


def test_a_statement_may_go_on_to_ask():
    assert read_statement("Remember the client hates weekends. How is pacing?").question == "How is pacing?"


@pytest.mark.parametrize(
    ("message", "goals"),
    [
        ("our CPA target is 12", {SPRING: 12}),
        ("the CPA target for Trail Running is 12", {TRAIL: 12}),
        ("the CPA target is 12 for everything", everywhere(12)),
        ("the CPA target for all campaigns is 12", everywhere(12)),
        ("the CPA target for the account is 12", everywhere(12)),
    ],
)
def test_a_target_is_for_the_campaign_in_view_unless_it_says_otherwise(analyst, message, goals):
    analyst.ask(message, within=[Filter("order", (SPRING,))])
    assert now(analyst) == goals


def test_the_same_words_about_another_campaign_in_view_are_another_target(analyst):
    for name in (SPRING, TRAIL, SPRING):
        analyst.ask("our CPA target is 12", within=[Filter("order", (name,))])
    assert (now(analyst), len(analyst.memory().all())) == ({SPRING: 12, TRAIL: 12}, 2)


def test_a_target_is_for_the_platform_in_view(tmp_path):
    workspace = open_workspace(tmp_path)
    for platform, name in (("meta", "Anvils"), ("tiktok", "Nuts")):
        path = write_table(tmp_path / f"{name}.csv", flight(name, 5, len(name)))
        workspace.import_files([path], ImportOptions(platform=platform))
    analyst = Analyst(workspace)
    analyst.ask("our CPC target is 2", within=[Filter("platform", ("Meta",))])
    assert now(analyst) == {"Anvils": 2}
    analyst.ask("our CPC target on TikTok is 3", within=[Filter("platform", ("Meta",))])
    assert now(analyst) == {"Anvils": 2, "Nuts": 3}
    analyst.ask("the CPC target for Nuts is 4", within=[Filter("platform", ("Meta",))])
    assert now(analyst) == {"Anvils": 2, "Nuts": 4}


def test_a_learning_says_which_of_its_targets_is_replaced(analyst):
    analyst.ask("the CPA target for Spring is 12 and for Summer is 20")
    analyst.ask("the CPA target for Spring is 15")
    first = analyst.ask("what do you remember?")["final_response"].splitlines()[0]
    assert "No longer gives a CPA goal of USD 12.00" in first and "Gives Summer Launch" in first
