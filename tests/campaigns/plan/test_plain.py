import json
from datetime import date

import pytest

from plait.campaigns.plan.answer import Answer, Bullets, Cell, Choices, Column, Table, Text
from plait.campaigns.plan.days import Period, When
from plait.campaigns.plan.plain import answer_from, plan_from, step_from, to_plain
from plait.campaigns.plan.steps import STEP_TYPES, Figures, Filter, Order, Plan, Threshold, Unread
from plait.campaigns.render.text import as_text
from plait.errors import PlaitError

TABLE = Table((Column("Ad"), Column("Spend", True)), ((Cell("Hero", "Hero"), Cell("12.00", 12.0)),), more=3)


def test_a_plan_comes_back_from_json_as_it_was():
    day = date(2025, 6, 1)
    figures = Figures(
        ("cpa",),
        ("creative",),
        (Filter("creative", contains=("video",), exclude=True),),
        When(day, without=(Period(day, day),), weekdays=(5, 6)),
        (Threshold("spend", ">", 100),),
        Order("cpa", "best"),
    )
    plan = Plan((figures, *(step() for step in STEP_TYPES.values())), (Unread("x", "What is x?"),), day)
    assert plan_from(json.loads(json.dumps(to_plain(plan)))) == plan


def test_an_answer_comes_back_from_json_as_it_was():
    answer = Answer(
        "Read as", (Text("a"), Bullets(("b",)), Choices(("c",)), TABLE), ("late",), ("a.csv",), 0.5
    )
    assert answer_from(json.loads(json.dumps(to_plain(answer)))) == answer


@pytest.mark.parametrize(
    ("plain", "culprit"), [({"kind": "delete"}, "delete"), ({"kind": "figures", "limit": "few"}, "limit")]
)
def test_a_step_that_is_not_valid_is_refused_by_name(plain, culprit):
    with pytest.raises(PlaitError, match=culprit):
        step_from(plain)


def test_the_text_view_lines_up_tables_and_ends_on_the_small_print():
    answer = Answer("Read as: spend.", (TABLE,), ("Late.",), ("a.csv",), 0.5, "No model.")
    assert as_text(answer).splitlines() == [
        *("Read as: spend.", "Ad    Spend", "Hero  12.00", "And 3 more.", ""),
        *("Source: a.csv.", "Caveat: Late.", "Confidence: 0.50. No model."),
    ]
