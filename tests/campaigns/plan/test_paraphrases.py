"""Idioms, small talk, and words that look harmless and are not."""

import re
import string

import pytest

from plait.campaigns.language.paraphrases import paraphrases
from plait.campaigns.language.parser import parse


def test_no_paraphrase_loses_what_fills_its_slots():
    assert len(paraphrases()) > 100
    for each in paraphrases():
        slots = set(
            re.findall(r"\{(\w+)\}", re.sub(r"\(![^)]*\)|\(\w+=(?:[^()]|\([^()]*\))*\)", "", each.idiom))
        )
        used = {name for _, name, _, _ in string.Formatter().parse(each.plainer) if name}
        assert slots <= used <= set(each.pattern.groupindex), each.idiom


@pytest.mark.parametrize(
    ("idiom", "plain"),
    [
        ("How many clicks does it take to get a purchase?", "clicks per purchase"),
        ("What did a thousand impressions cost us in Canada?", "CPM in Canada"),
        ("Which ad lost the most money?", "which ad has the lowest profit"),
        ("Which ad sold the most?", "which ad has the most purchases"),
        ("Any ads spending more than they sell?", "ads with spend above revenue"),
        ("Which ads are paying more than $30 a purchase?", "ads with CPA over 30"),
        ("Leaving Summer aside, what did the rest spend?", "spend excluding Summer"),
        ("Which weekday is the most expensive?", "which day of the week is dearest"),
        ("Spend on an average Saturday", "average daily spend on Saturdays"),
        ("Spend since the start of the month", "spend since June 1"),
        ("Spend in the three days leading up to June 10", "spend June 7-9"),
        ("Spend on the second Tuesday of June", "spend on June 10"),
        ("Clicks in the first week vs the second", "clicks June 1-7 vs June 8-14"),
        ("Spend last Monday vs this Monday", "spend June 9 vs June 16"),
        ("What if we give Summer three more days?", "what if Summer is extended by 3 days"),
        ("Bring Summer's end date forward by 2 days", "shorten Summer by 2 days"),
        ("We've been given until July 5 on Summer. What does it need a day?", "extend Summer to July 5"),
        ("The client wants to cut Summer's budget by a third", "what if Summer's budget is cut by a third"),
        ("If Summer spends 20% less, where does it end?", "if Summer's daily spend goes down 20%"),
        ("Spend in MX", "spend in Mexico"),
        ("Morning! My boss keeps chasing me. What did we spend?", "spend"),
        ("I have a call on Monday: CPA please", "CPA"),
        ("My manager asked about last week. What did we spend?", "spend last week"),
    ],
)
def test_an_idiom_is_read_as_its_plain_form(catalogue, idiom, plain):
    said, meant = parse(idiom, catalogue), parse(plain, catalogue)
    assert said.unread == meant.unread == ()
    assert said.steps == meant.steps != ()


def test_a_remark_with_an_unknown_word_is_left_out_aloud(ask):
    answer = ask("I am absolutely knackered. What did we spend?")["final_response"]
    assert "Spend USD 9,100.00" in answer and "'I am absolutely knackered' was taken to be no part" in answer


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("I only care about podcasts. What did we spend?", "podcasts"),
        ("We launched in France. What did we spend?", "France"),
        ("We tried podcasts. What did they cost?", "podcasts"),
        ("How is the Harvest campaign doing?", "Harvest"),
        ("spend on the review campaign", "review"),
        ("how many assisted purchases", "assisted"),
        ("spend by product", "product"),
        ("CPA in the US", "US"),
        ("CPA for iOS users", "iOS"),
        ("CPA during the sale", "during the sale"),
        ("Which ad has the best hold rate?", "rate"),
        ("Which ad got the most?", "most"),
    ],
)
def test_a_known_word_that_stands_as_a_name_or_a_metric_is_unread(catalogue, question, named):
    assert any(named in each.words for each in parse(question, catalogue).unread)


def test_it_is_not_the_whole_account_when_the_last_answer_picked_nothing(ask):
    state = ask("Which ad has the best viewability?", "what did it spend?")
    assert state["confidence"] == 0 and "which item 'it' is" in state["final_response"]
