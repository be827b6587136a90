import pytest


@pytest.mark.parametrize(
    ("question", "figure"),
    [
        # Spring North has spent 3,000 of 6,000 at 150 a day, and Spring South 4,000 of 5,000, with 10 days left.
        ("If Spring North's budget goes up 20%, what do we need a day?", "needs USD 420.00 a day"),
        ("What if Spring North's budget is cut by 10%?", "needs USD 240.00 a day"),
        ("Suppose we cut 1k from Spring North. What's the new daily?", "needs USD 200.00 a day"),
        ("If we raise the budget of Spring North to 8,000", "needs USD 500.00 a day"),
        ("If we extend Spring North by two weeks", "needs USD 125.00 a day for 24 days"),
        ("What if Spring North ran until July 10?", "needs USD 150.00 a day for 20 days"),
        ("If Spring North spends 250 a day from here, where does it end?", "it ends at USD 5,500.00"),
        ("What if we double Spring North's daily spend?", "it ends at USD 6,000.00"),
        ("Move 500 from Spring North to Spring South", "USD 250.00 a day"),
        ("Move 500 from Spring North to Spring South", "Spring South: needs USD 150.00 a day"),
        ("At today's CPA, how many purchases would another $1,000 buy on Video 1?", "conversions 100 "),
        ("How much would 50 more purchases cost on Image 83?", "spend USD 2,000.00"),
        ("If CPA dropped to 5, how many purchases would $1,000 get?", "conversions 200 "),
        ("If I move $400 from Image 83 to Video 1, what happens to purchases?", "Net: conversions 30 "),
        ("What will Summer spend over the next 10 days?", "spend USD 1,700.00"),
        ("At its average daily spend so far, what will Summer spend in the next 10 days?", "USD 1,050.00"),
        ("How many clicks will Video 1 have by the end of the month?", "clicks 6,000"),
    ],
)
def test_a_what_if_gives_its_figure_and_states_its_assumption(ask, question, figure):
    _, first, assumption, *_ = ask(question)["final_response"].splitlines()
    assert figure in first
    assert assumption.startswith("Assumes ")


def test_a_flight_that_would_be_over_is_refused(ask):
    state = ask("If we end Summer 15 days early, what do we need a day?")
    assert "would have ended on 2025-06-15" in state["final_response"] and state["confidence"] == 0
