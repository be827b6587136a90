import pytest

from plait.campaigns.model.loading import load_model
from plait.campaigns.model.numbers import unsupported
from plait.errors import PlaitError
from plait.testing import ScriptedModel, tool_call
from tests.campaigns.tables import flight

FACTS = (
    "It is under-pacing, ratio 0.877. Spent INR 320,800.62 (43.9%) in 15 of 30 days. "
    "It finishes at INR 607,009.90 on 2025-04-30."
)
ROUTE = tool_call("Routing", agents=["budget_pacing"])
FETCH = [tool_call("get_budgets"), "done"]
ROWS = flight("Spring 77", 15, 400)
DETERMINISTIC = "Spring 77 is over-pacing, with a pacing ratio of 1.200."


@pytest.mark.parametrize(
    "text",
    [
        "The ratio is 0.88, or 87.7% of plan.",
        "1. About \u20b9321k is spent, 44% of it.",
        "It ends near 607,000 on April 30th, 2025.",
        "It is behind plan after 15 days.",
    ],
)
def test_rounded_and_reworded_facts_pass(text):
    assert unsupported(text, FACTS) == []


@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        ("The ratio is 0.87.", "0.87"),
        ("The ratio is about 1.", "1"),
        ("Spent INR 320,900.62.", "320,900.62"),
        ("Spent 320.8 million.", "320.8 million"),
        ("It has used 15%.", "15%"),
        ("There are 4 days left.", "4"),
        ("It ends on 2025-04-15.", "2025-04-15"),
        ("It ends on 30 May.", "30 may"),
        ("Twenty days are gone.", "twenty"),
        ("Double the bids.", "double"),
        ("Spent $320,800.62.", "$"),
        ("It is over-pacing.", "over-pacing"),
        ("It is on track.", "on track"),
    ],
)
def test_anything_else_is_caught(text, culprit):
    assert unsupported(text, FACTS) == [culprit]


def test_a_model_that_is_down_is_retried_once_and_then_left_alone(analyst_of):
    model = ScriptedModel([ConnectionError("refused")], repeat=True)
    answer = analyst_of(ROWS, model=model).ask("pacing?")["final_response"]
    assert DETERMINISTIC in answer
    assert "The model failed (ConnectionError: refused)" in answer
    assert len(model.prompts) == 2


def test_a_missing_key_is_one_clear_line(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(PlaitError, match="OPENAI_API_KEY"):
        load_model("openai:gpt-4o")
