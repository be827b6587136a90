"""Every column of a file can be asked about, known to the vocabulary or not."""

import pytest

from plait.campaigns.data import Query
from tests.campaigns.data.samples import sums, warned

WIDE = """Day,Campaign,Match type,Feed ID,Cost,Conversions,Leads,Adds to cart,CTR,Agency fee,Quality score
2025-04-01,A,Exact,901,10,1,3,"1,200",1.5%,$1.00,7
2025-04-01,A,Phrase,902,20,1,4,--,2.5%,$2.00,7
2025-04-02,B, --,902,40,0,,5,3%,$4.00,9
"""


def test_other_columns_are_summed_grouped_and_filtered(workspace, load):
    load(WIDE)
    assert sums(workspace, measure="adds_to_cart") == 1205
    assert sums(workspace, "match_type", measure="leads") == {"Exact": 3, "Phrase": 4, None: 0}
    assert sums(workspace, where={"feed_id": ["902"]}) == 60
    assert sums(workspace, without={"match_type": ["Exact"]}) == 60
    assert sums(workspace, without={"campaign": ["B"]}, measure="agency_fee") == 3
    assert sums(workspace, "quality_score") == {7: 30, 9: 40}


def test_a_rate_is_never_summed(workspace, load):
    load(WIDE)
    assert sums(workspace, "campaign", measure="ctr") == {"A": None, "B": 3}
    assert sums(workspace, "campaign", measure="quality_score") == {"A": 7, "B": 9}


@pytest.mark.parametrize(
    ("header", "cell", "kind"),
    [
        ("Video plays at 75%", "12", "count"),
        ("Media fee", "12", "money"),
        ("Return on Ad Spend", "3.5", "rate"),
        ("Shares", "12", "count"),
        ("Engagements", "12", "count"),
        ("Last Year Spend", "12.5", "money"),
        ("Cost per lead", "12.5", "rate"),
        ("Cost / all conv.", "12.5", "rate"),
        ("AverageCpc", "0.4", "rate"),
        ("Impr. (Top) %", "0.4", "rate"),
        ("Unique link clicks", "12", "rate"),
        ("Hour of day", "12", "rate"),
        ("Postal code", "10115", "text"),
        ("KeywordId", "10115", "text"),
        ("Status", "Paused", "text"),
    ],
)
def test_what_a_column_holds(workspace, load, header, cell, kind):
    load(f"Campaign,Cost,{header}\nA,1,{cell}\n")
    assert [(column.header, column.kind) for column in workspace.reports()[0].extras] == [(header, kind)]


def test_another_column_comes_from_the_report_that_has_it(workspace, load):
    load("Date,Campaign,Cost,Saves\n2025-04-01,A,10,4\n")
    load("Date,Campaign,Cost\n2025-04-01,A,10\n")
    (account,) = workspace.accounts()
    assert workspace.aggregate(Query(account, measures=["spend", "saves"])).rows == [
        {"spend": 10, "saves": 4}
    ]


def test_dates_without_a_year_stay_as_columns(workspace, load):
    load("month,day,cost\nApril,19,1\nMay,2,3\n")
    assert sums(workspace, "month") == {"April": 1, "May": 3}


def test_a_cell_that_is_no_figure_is_pointed_out(workspace, load):
    imported = load("Campaign,Cost,Saves\nA,1,4\nB,1,about 9\nC,1,5\n")
    assert warned(imported, "row 3, column 'Saves', 'about 9' is not a figure")
    assert sums(workspace, measure="saves") == 9
