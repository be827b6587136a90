"""Each platform's layout, read with no flags."""

import csv
import io
from datetime import date

import pytest

from plait.campaigns.data import DataError, ImportQuestion, Query
from plait.campaigns.data.reading import cells
from tests.campaigns.data.samples import EXPORTS, sums, totals, warned

EXPECTED = {
    "plain.csv": ("table", None, None, (5, 220000, 2000, 2500, None), "2025-04-11", "2025-04-13"),
    "dv360.csv": ("dv360", "GBP", True, (3, 50000, 100, 250, 6), "2026-01-30", "2026-02-01"),
    "cm360.csv": ("cm360", None, True, (2, 8000, 15, 40, 3), "2025-03-03", "2025-03-04"),
    "google_de.csv": ("google_ads", "EUR", True, (3, 14000, 1100, 1300, 10.5), "2025-03-01", "2025-03-02"),
    "google_fr.csv": ("google_ads", "EUR", True, (2, 13000, 1100, 1300, 12.25), "None", "None"),
    "google_api.csv": ("google_ads", "USD", None, (2, 4000, 120, 19.75, 2.5), "2025-06-01", "2025-06-02"),
    "google_chart_pt.csv": ("table", "BRL", None, (2, 2000, 20, 1100, None), "2025-10-01", "2025-10-02"),
    "meta_es.csv": ("meta", "MXN", True, (3, 4000, 100, 450.5, 7), "2025-05-01", "2025-05-02"),
    "meta_pivot.csv": ("meta", "USD", True, (3, 1000, None, 100, 6), "None", "None"),
}


@pytest.mark.parametrize("as_a_big_file", [False, True])
@pytest.mark.parametrize("name", EXPECTED)
def test_export_is_read(workspace, monkeypatch, name, as_a_big_file):
    if as_a_big_file:
        monkeypatch.setattr(cells, "DIRECT_READ_BYTES", 0)
    (got,) = workspace.import_files([EXPORTS / name])
    dates = str(got.first_date), str(got.last_date)
    assert (got.platform, got.currency, got.reconciled, totals(got), *dates) == EXPECTED[name]
    assert sums(workspace) == pytest.approx(got.spend)


@pytest.mark.parametrize("name", ["google_de.csv", "google_fr.csv"])
def test_total_labels_are_found_in_any_column(load, name):
    flipped = io.StringIO()
    rows = csv.reader((EXPORTS / name).read_text(encoding="utf-8").splitlines())
    csv.writer(flipped).writerows(row[::-1] for row in rows)
    imported = load(flipped.getvalue())
    assert (totals(imported), imported.reconciled) == (EXPECTED[name][3], True)


def test_totals_are_told_apart_by_their_labels(load):
    imported = load(
        "Impr.,Avg. CPC,Campaign type,Campaign,Status\n5,1,Search,A,Enabled\n"
        "5,1, --, --,Total: Campaigns\n9,1,,,Total: Account\n5,1,Search,,Total: Search\n"
    )
    assert (imported.impressions, imported.reconciled) == (5, True)


def test_a_stale_export_date_is_ignored(workspace, load):
    load("Exported on,2020-04-07\nDate,Cost\n2025-01-01,1\n")
    assert not workspace.reports()[0].partial_last_day


def test_dv360_revenue_is_spend_and_its_footer_dates_the_report(workspace):
    (imported,) = workspace.import_files([EXPORTS / "dv360.csv"])
    (report,) = workspace.reports()
    assert imported.columns["spend"] == "Revenue (Adv Currency)"
    assert "conversion_value" not in report.measures
    assert (report.first_date, report.partial_last_day) == (date(2026, 1, 28), True)
    assert sums(workspace, "size", measure="clicks") == {"300x250": 40, "728x90": 16, "Unknown": 44}


def test_an_empty_dv360_report_is_refused(load):
    with pytest.raises(DataError, match="no rows of data"):
        load("Date,Insertion Order,Clicks\nNo data returned by the reporting service.\n\nGroup By:,Date\n")


def test_a_footer_is_not_data_in_a_narrow_report(load):
    imported = load("Line Item,Clicks\nA,3\nB,4\n,7\n\nGroup By:,Line Item\nFilter by Partner ID:,4242\n")
    assert (imported.rows, imported.clicks, imported.reconciled) == (2, 7, True)


def test_meta_prefers_link_clicks_and_says_so(workspace):
    (imported,) = workspace.import_files([EXPORTS / "meta_es.csv"])
    assert warned(imported, '--map "clicks=Clics (todos)"')


def test_a_pivot_keeps_its_leaves_with_their_names(workspace):
    workspace.import_files([EXPORTS / "meta_pivot.csv"])
    assert sums(workspace, "campaign", "line_item") == {("Launch", "Broad"): 60, ("Launch", "Lookalike"): 40}


def test_reach_is_never_added_up(workspace):
    workspace.import_files([EXPORTS / "meta_pivot.csv"])
    assert sums(workspace, "line_item", measure="reach") == {"Broad": None, "Lookalike": 280}


def test_unlike_results_are_never_added_up(workspace, load):
    imported = load(
        "Campaign name,Result type,Results,Amount spent (USD)\nShop,Purchases,4,10\nAsk,Leads,9,5\nIdle,,,1\n"
    )
    (account,) = workspace.accounts()
    assert imported.conversions is None
    assert sums(workspace, "campaign", measure="conversions") == {"Idle": 0, "Shop": 4, "Ask": 9}
    result = workspace.aggregate(Query(account, measures=["spend", "conversions"]))
    assert result.rows == [{"spend": 16, "conversions": None}]
    assert "Leads, Purchases" in result.notes[0]


@pytest.mark.parametrize(
    "kind",
    [
        "Reach",
        "actions:video_view",
        "ThruPlay",
        "Link clicks",
        "Landing page views",
        "Alcance",
        "Videoaufrufe",
    ],
)
def test_reach_and_views_are_not_conversions(workspace, load, kind):
    imported = load(
        f"Campaign name,Result type,Results,Amount spent (USD)\nShop,Purchases,4,10\nTell,{kind},900,5\n"
    )
    assert imported.conversions == 4
    assert sums(workspace, "result_type", measure="results") == {"Purchases": 4, kind: 900}


def test_results_that_repeat_reach_are_not_conversions(load):
    assert load("Campaign name,Results,Reach,Amount spent (USD)\nTell,900,900,5\n").conversions is None


OTHER_PLATFORMS = {
    "amazon": "Date,Campaign Name,Impressions,Clicks,Spend,Last Year Spend,7 Day Total Orders (#),7 Day Total Sales\n"
    "2025-04-14,A,1000,20,$80.00,$5.00,4,$320.00\n",
    "microsoft": '"Report Name: Daily"\n"Report Time: 4/14/2025,4/15/2025"\n"Report Aggregation: Daily"\n\n'
    "TimePeriod,CampaignName,Impressions,Clicks,Spend,Conversions\n2025-04-14,A,1000,20,80,4\n\n"
    '"\u00a92025 Microsoft Corporation. All rights reserved. "\n',
    "linkedin": "Start Date (in UTC),Campaign Name,Total Spent,Impressions,Clicks,Conversions\n"
    "4/14/2025,A,80,1000,20,4\n",
    "tiktok": "Campaign name,By Day,Cost,Impressions,Clicks (destination),Conversions\nA,2025-04-14,80,1000,20,4\n"
    "Total of 1 results,-,80,1000,20,4\n",
    "snapchat": "campaign_id,date,impressions,swipes,spend,conversion_purchases\nc,2025-04-14,1000,20,80000000,4\n",
    "pinterest": "Date,Campaign name,Spend in account currency,Paid impressions,Paid Pin clicks,"
    "Total conversions (Checkout)\n2025-04-14,A,80,1000,20,4\n",
    "reddit": "Date,Campaign Name,Ad Group Name,Amount Spent (USD),Impressions,Clicks,Conversions\n"
    "2025-04-14,A,x,80,1000,20,4\n",
    "ttd": "Date,Campaign,Impressions,Clicks,Media Cost (USD),Advertiser Cost (Adv Currency),"
    "01 - Total Click + View Conversions\n2025-04-14,A,1000,20,60,80,4\n",
}


@pytest.mark.parametrize("platform", OTHER_PLATFORMS)
def test_other_platforms_are_recognised(workspace, load, platform):
    imported = load(OTHER_PLATFORMS[platform])
    assert (imported.platform, totals(imported)) == (platform, (1, 1000, 20, 80, 4))
    assert (imported.last_date, workspace.reports()[0].partial_last_day) == (date(2025, 4, 14), False)


def test_amazons_budget_is_daily_and_its_sales_are_kept(workspace, load):
    load("Date,Campaign Name,Budget,Spend,14 Day Total Sales (USD)\n2025-02-01,Oil,$100.00,$80.00,$320.00\n")
    assert [(budget.amount, budget.per_day) for budget in workspace.budgets()] == [(100, True)]
    assert sums(workspace, measure="conversion_value") == 320


def test_linkedins_start_date_may_stand_for_the_whole_report(workspace, load):
    load(
        '"Report Start: December 6, 2025, 12:00 AM"\n"Report End: March 5, 2026, 11:59 PM"\n\n'
        "Start Date (in UTC),Campaign Name,Total Spent\n12/6/2025,Leads,170.00\n"
    )
    (report,) = workspace.reports()
    assert (report.daily, report.first_date, report.last_date) == (False, date(2025, 12, 6), date(2026, 3, 5))


def test_costs_that_may_be_millionths_are_asked_about_once(load):
    with pytest.raises(ImportQuestion, match=r"--money micros: Yes, that is 8\.00"):
        load("date,campaign,impressions,spend\n2025-04-14,A,1000,8000000\n")
    assert load("date,campaign,impressions,spend\n2025-04-14,A,1000,8000000\n", money="micros").spend == 8
    assert load("date,campaign,impressions,spend\n2025-04-15,A,1000,9000000\n").spend == 9
    assert load("Date,Campaign,Impressions,Cost (VND)\n2025-04-14,B,1000,150000\n").spend == 150000


@pytest.mark.parametrize("rows", ["spend,clicks\nA,100500000,200", "spend\nA,100500000"])
def test_millionths_are_suspected_without_impressions_too(load, rows):
    with pytest.raises(ImportQuestion, match=r"Yes, that is 100\.50"):
        load(f"campaign,{rows}\n")


@pytest.mark.parametrize(
    ("headers", "cells"),
    [
        ("cost,clicks,purchases30d", "50,9,4"),
        ("Advertiser Cost (USD),Clicks,01 - Click Conversion,01 - View Through Conversion", "50,9,1,3"),
        ("spend_in_micro_dollar,clickthrough_1,checkouts", "50000000,9,4"),
    ],
)
def test_the_headers_of_apis_are_read(load, headers, cells):
    imported = load(f"date,campaign,{headers}\n2025-04-01,A,{cells}\n")
    assert (imported.spend, imported.clicks, imported.conversions) == (50, 9, 4)


@pytest.mark.parametrize(
    ("words", "pacing"),
    [
        ("Flight Ahead", "ahead"),
        ("PACING_TYPE_ASAP", "asap"),
        ("As soon as possible", "asap"),
        ("Daily Even", "even"),
    ],
)
def test_the_ways_to_write_a_pacing(workspace, load, words, pacing):
    load(f"Campaign,Budget,Pacing mode,Spend\nA,100,{words},5\n")
    assert [budget.pacing for budget in workspace.budgets()] == [pacing]


def test_a_bare_budget_of_google_ads_is_daily(workspace, load):
    load("Day,Campaign,Budget,Currency code,Cost,Impr.\n2025-04-01,A,100,USD,90,900\n")
    assert [(budget.amount, budget.per_day) for budget in workspace.budgets()] == [(100, True)]


def test_results_that_are_too_many_for_their_impressions_are_not_conversions(load):
    assert (
        load("Campaign name,Amount spent (USD),Impressions,Results\nA,9,9000,7000\nB,9,9000,12\n").conversions
        == 12
    )


def test_the_start_and_end_of_an_amazon_summary_are_its_period(workspace, load):
    load('Start Date,End Date,Portfolio name,Campaign Name,Spend\n"Apr 01, 2025","Apr 30, 2025",-,A,3000\n')
    (report,) = workspace.reports()
    assert (report.daily, report.first_date, report.last_date) == (False, date(2025, 4, 1), date(2025, 4, 30))


def test_a_cpv_goal_is_not_judged_by_completed_views(workspace, load):
    imported = load("Insertion Order,Goal Type,Goal Value,Spend\nA,CPV,0.02,5\nB,CPCV,0.05,5\n")
    assert [(goal.name, goal.metric) for goal in workspace.goals()] == [("B", "cpv")]
    assert warned(imported, "'CPV' are not used")


def test_a_total_that_does_not_match_is_reported(load):
    text = (EXPORTS / "cm360.csv").read_text().replace("3000,5,", "2000,5,")
    imported = load(text)
    assert imported.reconciled is False
    assert warned(imported, "impressions 7,000 against 8,000")


@pytest.mark.parametrize(
    ("rows", "spend"),
    [
        ("Campaign,Spend\nA,1\nB,2\nTotal,3", 3),
        ("Campaign,Spend\nColgate Total,5\nTotal Wine,5", 10),
        ("Campaign,Spend\nA,1\nB,2\nTotal (2 campaigns),3", 3),
        ("Campaign,Ad group,Spend\nA,x,1\nA,y,2\nA Total,,3\nB,x,4\nB Total,,4\nGrand Total,,7", 7),
        ("Date,Campaign,Spend\n2025-01-01,Total,5\n2025-01-01,Other,2", 7),
        ("Date,Campaign,Spend\n2025-01-01,A,5\n2025-01-01,B,2\n2025-01-01,Total,7", 7),
        ("Reporting starts,Reporting ends,Spend\n2025-01-01,2025-01-02,3\n45658,45658,1\n45659,45659,2", 3),
        ("Campaign,Spend\nA,1\nB,2\nC,3", 6),
        ("Campaign,Clicks,Spend\nBrand,10,100\nGeneric,20,200\nVideo,30,300", 600),
        ("Campaign,Spend\nA,1\nB,2\n\u5408\u8a08,3", 3),
        ("Campaign,Spend\nA,1\nB,2\n\u10ef\u10d0\u10db\u10d8,3", 3),
        ("Campaign,Clicks,Spend\nA,17,10.25\nB,22,21.5\nGuztira,39,31.75", 31.75),
        ("Campaign,Clicks,Spend\nGuztira,39,31.75\nA,17,10.25\nB,22,21.5", 31.75),
        ("Campaign,Clicks,Spend\nA,10,100\nB,30,200\nGuztira,40,300", 300),
        ("Campaign,Clicks,Spend\nA,17,123.45\nGuztira,17,123.45", 123.45),
        ("Campaign,Clicks,Spend\nA,1,0.25\nB,1,0.25", 0.5),
        ("Campaign,Status,Spend\nA,On,1\nB,On,2\nGuztira: read,,3\nGuztira: konto,,5", 3),
        ("Date,Campaign,Spend\n2025-01-01,A,5\n2025-01-02,A,2\nGuztira,,7", 7),
        ("Campaign,Date,Spend\nA,2025-01-01,5\nA,2025-01-02,2\nGuztira,-,7", 7),
        ("Campaign,Gender,Spend\nA,All,5\nB,Female,2\nB,Male,4", 11),
        ("Date,Campaign,Spend\n2025-01-01,A,5\nDate,Campaign,Spend\n2025-01-02,,2", 7),
    ],
)
def test_totals_are_told_from_names(load, rows, spend):
    assert load(rows).spend == spend


@pytest.mark.parametrize("number", ["01 - ", ""])
def test_the_trade_desks_conversion_revenue_is_the_value(workspace, load, number):
    load(
        f"Date,Campaign,Advertiser Cost (USD),{number}Total Click + View Conversion Revenue\n2025-04-14,A,80,320\n"
    )
    assert sums(workspace, measure="conversion_value") == 320
