import pytest

from plait.campaigns.language.statements import Target, split_targets, target_in, to_remember


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("our CPA target for Spring is 12", Target("cpa", 12, None)),
        ("CPA goal for Q2 2025 Push is €12,50", Target("cpa", 12.5, "EUR")),
        ("the CTR target is 0.4%", Target("ctr", 0.004, None)),
        ("we want ROAS above 3.5x", Target("roas", 3.5, None)),
        ("the CPM goal went from 150 to INR 1,200", Target("cpm", 1200, "INR")),
        ("we have a $15 CPA target", Target("cpa", 15, None)),
        ("our revenue target is 5000", None),
        ("CPA was 12 in March", None),
        ("judge the CPA target over 30 days", None),
        ("the CPA target should drop to 10%", None),
    ],
)
def test_targets(text, target):
    assert target_in(text) == target


def test_two_targets_in_one_sentence_are_kept_apart():
    pieces = split_targets("the CPA target for Spring is 12 and for Summer is 20")
    assert [(target_in(piece).value, "Spring" in piece) for piece in pieces] == [(12, True), (20, False)]


@pytest.mark.parametrize("opening", ["Remember that ", "Remember: ", "FYI - ", "remember... ", "Note that, "])
@pytest.mark.parametrize(
    "note", ["-5% is fine", "$12 is the cap", '"Spring" is paused', "[EU] ends", ".5 is low"]
)
def test_a_note_keeps_the_sign_it_begins_with(opening, note):
    assert to_remember(opening + note).content == note


def test_a_question_about_a_target_is_not_kept():
    assert to_remember("is our CPA target of 12 realistic?") is None
    assert to_remember("Remember the client hates weekends. How is pacing?").question == "How is pacing?"
