"""No word that could change the answer may vanish."""

import random
from pathlib import Path

import pytest

from benchmarks.questions.__main__ import score
from benchmarks.questions.exports import write_exports
from plait.campaigns.language import lexicon
from plait.campaigns.language.parser import MAX_QUESTION_LENGTH, parse
from plait.campaigns.running import run
from plait.campaigns.wording.answer import answer_of
from plait.errors import PlaitError

ANSWERED = [
    "what did we spend on mobile last week",
    "top 3 ads by ROAS with at least 500 spend",
    "how is Summer pacing",
    "if Summer's budget goes up 20% what do we need a day",
    "why did CPA rise last week",
    "which ads are wearing out",
    "Canada vs Mexico on CTR",
]


@pytest.mark.parametrize("question", ANSWERED)
def test_an_unknown_word_anywhere_is_named_and_stops_the_answer(catalogue, question):
    assert parse(question, catalogue).unread == ()
    words = question.split()
    for position in range(len(words) + 1):
        plan = parse(" ".join([*words[:position], "zorbly", *words[position:]]), catalogue)
        assert any("zorbly" in each.words for each in plan.unread), position


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("ROAS on Instagram", "'Instagram'"),
        ("CPA in France", "'France'"),
        ("CPA for women", "no gender column"),
        ("spend on new ads", "'new'"),
        ("spend on the big campaigns", "'big campaigns'"),
        ("spend by ad type", "'ad type'"),
        ("CTR by age", "no age column"),
        ("unique clicks", "'unique'"),
        ("spend 40", "'40'"),
        ("clicks if it rains", "'rains'"),
        ("spend except", "'except'"),
        ("spend since", "'since'"),
        ("is CPA higher than", "'higher than'"),
        ("ads with CPA over 20 or CTR under 1% and spend over 5", "'or'"),
        ("spend in euros", "I do not convert currencies"),
        ("spend on TikTok", "There is no TikTok report"),
        ("how many leads did we get", "the data counts purchases, not leads"),
        ("spend on Winter North", "'Winter North'"),
        ("spend on video ads in Spring South", "no row of the data fits"),
        ("spend excluding Canada mobile", "cannot leave out"),
        ("which ads would get more clicks if we add 500", "cannot split a forecast"),
        ("share of spend by campaign this week vs last week", "cannot answer both parts"),
    ],
)
def test_what_cannot_be_read_or_is_not_in_the_data_is_named_and_gets_no_figure(ask, question, named):
    state = ask(question)
    assert named in state["final_response"]
    assert state["confidence"] == 0
    assert not any(block["kind"] == "table" for block in state["answer"]["blocks"])


def test_a_slip_in_a_name_is_put_right_aloud(ask):
    answer = ask("spend in Mexcio")["final_response"]
    assert "Spend USD 6,100.00" in answer and "'Mexcio' was taken to mean 'mexico'" in answer


def test_a_question_past_the_limit_is_refused(catalogue):
    with pytest.raises(PlaitError, match="Shorten it"):
        parse("x" * (MAX_QUESTION_LENGTH + 1), catalogue)


def test_no_jumble_of_known_words_raises(shop, catalogue):
    chance = random.Random(0)
    by_tag = {}
    for words, meaning in lexicon.phrases().items():
        by_tag.setdefault(meaning.tag, {}).setdefault(meaning.value, " ".join(words))
    kinds = [sorted(phrases.values()) for phrases in by_tag.values()]
    kinds += [["spend", "CPA", "clicks"], ["ads", "campaign"], ["Summer", "video", "Canada", "Spring"]] * 6
    kinds += [
        ["3", "0", "20%", "$500", "99999999999"],
        ["last week", "June 5", "next 9 days", "the day before"],
    ] * 5
    previous = None
    for _ in range(200):
        question = " ".join(chance.choice(chance.choice(kinds)) for _ in range(chance.randint(1, 6)))
        plan = parse(question, catalogue, previous)
        assert answer_of(plan, run(plan, shop), catalogue).blocks, question
        previous = previous if plan.unread else plan


def test_the_questions_that_the_grammar_was_tuned_on_stay_right(tmp_path):
    questions = Path(__file__).parents[3] / "benchmarks" / "questions" / "round2.txt"
    assert set(score(questions, write_exports(tmp_path), tmp_path, verbosity=1)) == {"right"}
