"""A doubt comes with the results that it bears on, and with no others."""

from datetime import date, timedelta

from plait.campaigns.data import Query, beside_spend, combine
from tests.campaigns.data.samples import export


def result(source, *by, measures=("spend",), **query):
    accounts = source.accounts()
    return combine(source, Query(accounts[0], by, measures=measures, **query), accounts)


def doubts(source, *by, **query):
    return {doubt.kind: doubt.text for doubt in result(source, *by, **query).doubts}


def april(day):
    return date(2025, 4, day)


def test_clean_daily_exports_raise_none(workspace, load):
    load(export(1, 4, A=100, B=50))
    load(export(3, 6, A=100, B=50))
    load(export(7, 7, A=100))
    assert doubts(workspace) == doubts(workspace, "campaign", "date", start=april(2)) == {}


def test_part_of_an_account_gives_the_whole(workspace, load):
    load(
        "Search term,Campaign,Impr.,Currency code,Cost\nred,Shoes,100,USD,50.00\n"
        "Total: Search terms,,100,USD,50.00\nTotal: Account,,1000,USD,1200.50\n"
    )
    assert "whole account is 1,200.50 spend" in doubts(workspace)["part_of_account"]


def test_a_filtered_list_of_campaigns_is_whole_for_each(workspace, load):
    load("Campaign,Impr.,Currency code,Cost\nShoes,100,USD,50\nTotal: Account,1000,USD,200\n")
    assert list(doubts(workspace)) == ["part_of_account"]
    assert doubts(workspace, where={"campaign": ["Shoes"]}) == {}


def test_a_breakdown_that_loses_delivery_says_so(workspace, load):
    load(export(1, 4, A=100), "campaigns.csv")
    load(export(1, 4, "Campaign,Site", **{"A,news.example": 40}))
    assert doubts(workspace) == {}
    assert "campaigns.csv has more" in doubts(workspace, "site")["part_of_account"]


def test_a_breakdown_that_lacks_days_says_so(workspace, load):
    load(export(1, 8, A=100), "campaigns.csv")
    load(export(1, 4, "Campaign,Device", **{"A,Mobile": 100}))
    assert "campaigns.csv has no device column" in doubts(workspace, "device")["missing_column"]
    assert doubts(workspace, "device", end=april(4)) == {}


def test_a_client_whose_data_ends_early(workspace, load):
    load(export(1, 17, Bikes=7), client="Bolt")
    load(export(1, 20, Shoes=100), client="Acme")
    assert "Bolt, Google Ads (USD) ends on 2025-04-17" in doubts(workspace, start=april(14))["stale"]
    assert doubts(workspace, end=april(17)) == {}


def test_items_that_the_newest_export_filters_out(workspace, load):
    load(export(1, 4, A=100, B=7))
    load(export(1, 6, A=100))
    assert "B ends on 2025-04-04" in doubts(workspace)["stale"]
    assert doubts(workspace, where={"campaign": ["A"]}) == doubts(workspace, end=april(4)) == {}


def test_days_that_no_export_covers(workspace, load):
    load(export(1, 4, A=100))
    load(export(8, 9, A=100))
    assert doubts(workspace) == {"periods": "No report covers 2025-04-05 to 2025-04-07."}
    assert doubts(workspace, start=april(8)) == {}


def test_a_part_day_and_late_conversions(workspace, load):
    days = [date.today() - timedelta(n) for n in range(40)]
    load("Date,Cost,Conversions\n" + "".join(f"{day},5,1\n" for day in days))
    assert list(doubts(workspace)) == ["part_day"]
    assert list(doubts(workspace, measures=["conversions"], start=days[7], end=days[1])) == [
        "late_conversions"
    ]
    assert doubts(workspace, measures=["conversions"], end=days[1]) == {}


def test_unlike_attribution_windows(workspace, load):
    load(
        "Campaign name,Attribution setting,Purchases,Amount spent (USD)\nA,7-day click,4,9\nB,1-day view,2,5\n"
    )
    assert "1-day view; 7-day click" in doubts(workspace, measures=["conversions"])["attribution"]
    assert doubts(workspace) == doubts(workspace, measures=["conversions"], where={"campaign": ["A"]}) == {}


def test_blank_costs_do_not_halve_a_cpa(workspace, load):
    load("Date,Clicks,Cost,Conversions\n2025-04-01,50,100,5\n2025-04-02,50,,5\n2025-04-03,0,,1\n")
    found = result(workspace, measures=["spend", "conversions"])
    (row,) = found.rows
    assert (row["spend"], row["conversions"], beside_spend(row, "conversions")) == (100, 11, 6)
    assert [doubt.kind for doubt in found.doubts] == ["blank_cells"]
    assert [row["spend"] for row in result(workspace, "date").rows] == [100, None, 0]
    assert doubts(workspace, end=april(1)) == {}


def test_the_cost_of_results_that_are_no_conversions_is_set_apart(workspace, load):
    load("Campaign name,Amount spent (USD),Results,Result type\nA,150,9000,Reach\nB,200,10,Purchases\n")
    (doubt,) = workspace.aggregate(Query(workspace.accounts()[0], measures=["spend", "conversions"])).doubts
    assert "Without those 150.00, a conversion cost 20.00" in doubt.text
