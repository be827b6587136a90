"""Questions as they arrive: with slips, greetings, deadlines and the reason for asking."""

import pytest

from plait.campaigns.language.parser import parse


@pytest.mark.parametrize(
    ("message", "question"),
    [
        ("Hi Priya, what was the CPA last week? Thanks, Tom", "CPA last week"),
        ("Sarah from finance is asking for the spend in Canada", "spend in Canada"),
        ("I need the clicks by EOD please", "clicks"),
        ("I've got a review with the client tomorrow and need spend by device", "spend by device"),
        ("The client is worried about Summer. What is its CTR?", "CTR of Summer"),
        ("I'm worried about weekends. What is the CPA?", "CPA on weekends"),
        ("What was the spend? Thanks, Summer", "spend of Summer"),
        ("totl spend in Canda", "spend in Canada"),
        ("conversion vlaue on Wednesdy", "conversion value on Wednesday"),
        ("cost per purchse", "cost per purchase"),
    ],
)
def test_a_message_is_read_as_the_question_in_it(catalogue, message, question):
    plan = parse(message, catalogue)
    assert not plan.unread
    assert plan.steps == parse(question, catalogue).steps


@pytest.mark.parametrize(
    ("message", "name"),
    [
        ("Acme wants to know the spend", "Acme"),
        ("Our French client wants to know the spend", "French"),
        ("The client is worried about France. What is its CPA?", "France"),
        ("Spend in Leeds", "Leeds"),
    ],
)
def test_a_name_that_the_data_lacks_is_neither_cut_off_nor_mended(catalogue, message, name):
    assert any(name in unread.message for unread in parse(message, catalogue).unread)


def test_each_slip_is_owned_up_to(catalogue):
    assert parse("totl spend in Canda", catalogue).assumptions == (
        "'totl' was taken to mean 'total'.",
        "'Canda' was taken to mean 'canada'.",
    )
