import shutil
from pathlib import Path

import pytest

from plait.campaigns import Analyst
from plait.errors import PlaitError
from tests.campaigns.tables import flight
from tests.services import unavailable


def verdicts(analyst, question="how are we doing?", **who):
    goals = analyst.ask(question, **who)["agent_results"]["performance_diagnosis"]["goals"]
    return {goal["name"]: (goal["goal"], goal["verdict"]) for goal in goals}


def test_a_remembered_target_changes_the_verdict_for_that_user_alone(analyst):
    reply = analyst.ask("Remember that our CPA target for Spring is 12", user_id="ana")
    assert (
        "judge Spring Sale (Sample Outfitters (synthetic)) against a CPA goal of USD 12.00"
        in reply["final_response"]
    )
    assert reply["selected_agents"] == []
    assert verdicts(analyst, user_id="ana")["Spring Sale"] == (12, "missed")
    assert verdicts(analyst, user_id="ana")["Summer Launch"] == (48, "met")
    assert verdicts(analyst, user_id="an")["Spring Sale"] == (28, "met")


def test_the_latest_target_wins_and_forgetting_restores_the_one_before(analyst):
    analyst.ask("Remember that our CPA target for Spring is 12")
    analyst.ask("our CPA target for Spring Sale is now 40")
    first, second = analyst.memory().all()
    assert [(each["source"], each["confidence"]) for each in (first, second)] == [
        ("user", 1),
        ("conversation", 0.8),
    ]
    assert verdicts(analyst)["Spring Sale"] == (40, "met")
    analyst.ask(f"forget {second['id']}")
    assert verdicts(analyst)["Spring Sale"] == (12, "missed")
    with pytest.raises(PlaitError, match=first["id"]):
        analyst.memory("someone else").forget(first["id"])


def test_a_general_target_spares_orders_bought_on_another_metric(analyst):
    analyst.ask("remember our CPA target is 30")
    goals = {name: goal for name, (goal, _) in verdicts(analyst).items()}
    assert goals == {"Spring Sale": 30, "Summer Launch": 30, "Trail Running": 30, "Brand Awareness": 4.5}


@pytest.mark.parametrize("subject", ["for zanzibar", "for Winter Sale", "for retargeting"])
def test_a_target_for_something_unknown_applies_to_nothing(analyst, subject):
    assert "does not apply" in analyst.ask(f"remember the CPA target {subject} is 1")["final_response"]
    assert all(goal != 1 for goal, _ in verdicts(analyst).values())


def test_a_bare_amount_is_not_applied_across_currencies(analyst_of):
    rows = flight("Paris", 15, 400, Conversions=9, Currency="EUR") + flight(
        "Tokyo", 15, 900, Conversions=9, Currency="JPY"
    )
    analyst = analyst_of(rows)
    assert "EUR or JPY" in analyst.ask("remember our CPA target is 30")["final_response"]
    assert verdicts(analyst) == {}
    analyst.ask("remember our CPA target is 50 EUR")
    assert verdicts(analyst) == {"Paris": (50, "met")}


def test_a_target_in_a_question_holds_for_that_answer_only(analyst):
    answer = analyst.ask("is Spring Sale meeting a CPA target of 10?")["final_response"]
    assert answer.splitlines()[1].startswith("No")
    assert analyst.memory().all() == []


def test_a_note_comes_up_only_when_relevant(analyst):
    analyst.ask("remember that legal must approve any new creative")
    assert "legal must approve" in analyst.ask("are any creatives tired?")["final_response"]
    assert analyst.ask("how is pacing?")["relevant_learnings"] == []


def test_conversations_and_learnings_outlive_the_process_and_stay_private(tmp_path, sample_workspace):
    first = Analyst.open(tmp_path, source=sample_workspace)
    first.ask("remember that the client is on leave", user_id="ana")
    first.ask("how is Spring Sale pacing?", session_id="s", user_id="ana")
    second = Analyst.open(tmp_path, source=sample_workspace)
    assert (
        "Spring Sale"
        in second.ask("and its audiences?", session_id="s", user_id="ana")["final_response"].splitlines()[0]
    )
    assert "on leave" in second.ask("what do you remember?", user_id="ana")["final_response"]
    other = second.ask("what do you remember?", session_id="s", user_id="bo")
    assert other["session_history"] == []
    assert "on leave" not in other["final_response"]


def test_an_embedding_model_finds_a_learning_with_no_word_in_common(
    tmp_path, sample_workspace, request, monkeypatch
):
    monkeypatch.setenv("FASTEMBED_CACHE_PATH", str(request.config.cache.mkdir("embeddings")))
    by_words = Analyst.open(tmp_path, source=sample_workspace)
    by_words.ask("remember that the client dislikes animated banner advertisements")
    by_words.ask("remember that finance closes the books on Thursdays")
    question = "which display ads should we swap?"
    assert by_words.ask(question)["relevant_learnings"] == []
    try:
        found = Analyst.open(tmp_path, source=sample_workspace, semantic=True).ask(question)[
            "relevant_learnings"
        ]
    except PlaitError as error:
        unavailable(str(error))
    assert ["banner" in each["content"] for each in found] == [True]


def test_conversations_and_learnings_of_format_1_still_count(analyst_of, tmp_path):
    analyst_of(flight("Hot", 15, 400, Conversions=20) + flight("Cold", 15, 200, Conversions=20))
    shutil.copy(Path(__file__).with_name("analyst-format-1.sqlite"), tmp_path / "analyst.sqlite")
    analyst = Analyst.open(tmp_path)
    state = analyst.ask("and its CPA?", user_id="ann", session_id="june")
    result = state["agent_results"]["performance_diagnosis"]
    assert result["metrics"]["spend"] == 6000
    assert [(goal["name"], goal["goal"], goal["verdict"]) for goal in result["goals"]] == [
        ("Hot", 12, "missed")
    ]
