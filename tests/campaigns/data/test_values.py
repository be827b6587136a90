"""Headers, numbers and dates in five languages."""

from datetime import date

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plait.campaigns.data import DataError, ImportQuestion
from plait.campaigns.data.reading.dates import parse_span
from plait.campaigns.data.reading.numbers import number_sql
from plait.campaigns.data.vocabulary import header_meanings
from tests.campaigns.data.samples import sums, warned


@pytest.mark.parametrize(
    ("header", "field"),
    [
        ("Ausgegebener Betrag (EUR)", "spend"),
        ("Custo (R$)", "spend"),
        ("total_spend_usd", "spend"),
        ("Nom de l\u2019ensemble de publicités", "line_item"),
        ("CampaignName", "campaign"),
        ("# of Impressions", "impressions"),
        ("Video plays at 100%", "video_completes"),
        ("Impr. %", None),
        ("Interactions", None),
        ("Cost per click", None),
        ("Unique link clicks", None),
        ("Budget remaining", None),
    ],
)
def test_header(header, field):
    assert next((meaning.field for meaning in header_meanings(header)), None) == field


@pytest.mark.parametrize(
    "text",
    [
        "2025-03-04",
        "2025/3/4 00:00:00",
        "2025-03-04T23:10:00Z",
        "20250304",
        "45720",
        "4.03.2025",
        "04/03/25",
        "4-Mar-25",
        "Tuesday, March 4th, 2025",
        "ter., 4 de mar. de 2025",
        "mar, 4 mar 2025",
        "mar. 4 mars 2025",
        "Di., 4. März 2025",
    ],
)
def test_a_day(text):
    assert parse_span(text, "dmy") == (date(2025, 3, 4),) * 2


@pytest.mark.parametrize(
    "text",
    ["April 2025", "2025/04", "2025/04/01 to 2025/04/30", "Apr 1 \u2013 Apr 30, 2025", "1 - 30 avril 2025"],
)
def test_a_period(text):
    assert parse_span(text, "dmy") == (date(2025, 4, 1), date(2025, 4, 30))


@pytest.mark.parametrize("text", ["April 19", "2025-W04", "Q1 2025", "31/02/2025", "Ongoing", "1234", ""])
def test_not_a_date(text):
    assert parse_span(text, "dmy") is None


def report(column, values, other="Cost", separator=","):
    return f"{column}{separator}{other}\n" + "".join(f'"{value}"{separator}1\n' for value in values)


def test_one_day_settles_the_order_of_its_column(load):
    imported = load(report("Date", ["3/4/2025", "3/14/2025"]))
    assert imported.first_date == date(2025, 3, 4)
    assert not warned(imported, "--date-order")


def test_another_column_settles_the_order(load):
    assert load("Date,Campaign,Budget,End Date,Cost\n3/4/2025,A,9,30/4/2025,1").first_date == date(2025, 4, 3)


def test_consecutive_days_are_the_sensible_reading(load):
    imported = load(report("Date", ["01/04/2025", "02/04/2025", "03/04/2025"]))
    assert imported.last_date == date(2025, 4, 3)
    assert warned(imported, "--date-order mdy")


def test_real_doubt_about_dates_names_the_flag(load):
    doubtful = report("Date", ["03/04/2025", "05/11/2025"])
    with pytest.raises(DataError, match=r"(?s)03/04/2025.*--date-order dmy: 3 April 2025"):
        load(doubtful)
    assert load(doubtful, date_order="mdy").last_date == date(2025, 5, 11)
    with pytest.raises(DataError, match="--date-order ymd"):
        load(report("Date", ["25-04-01", "25-04-02", "25-04-03"]))
    with pytest.raises(DataError, match="one way"):
        load(report("Date", ["13/04/2025", "04/14/2025"]))


def test_a_year_is_never_invented(load):
    text = "month,day,cost\nApril,19,1\nMay,2,1\n"
    imported = load(text)
    assert (imported.first_date, warned(imported, "--year")) == (None, True)
    assert load(text, year=2020).last_date == date(2020, 5, 2)


def test_days_still_to_come_are_not_days_without_delivery(workspace, load):
    imported = load("Date,Cost\n2025-01-01,7\n2025-01-02,\n2025-01-03,7\n2025-01-04,\n2025-01-05,\n")
    assert imported.last_date == workspace.reports()[0].last_date == date(2025, 1, 3)
    assert list(sums(workspace, "date").values()) == [7, 0, 7]


def test_today_is_incomplete(workspace, load):
    load(report("Date", [date.today()]))
    assert workspace.reports()[0].partial_last_day


def test_the_first_days_of_months_stand_for_the_months(workspace, load):
    text = report("Date", ["2025-01-01", "2025-02-01", "2025-03-01"])
    assert warned(load(text), '--map "date=Date"')
    assert [(each.daily, each.last_date) for each in workspace.reports()] == [(False, date(2025, 3, 31))]
    assert load(text, columns={"date": "Date"}).last_date == date(2025, 3, 1)


def test_the_first_days_of_january_could_be_the_first_months(load):
    with pytest.raises(ImportQuestion) as asked:
        load(report("Date", ["01/01/2025", "02/01/2025", "03/01/2025"]))
    assert [choice.label for choice in asked.value.choices] == ["2 January 2025", "1 February 2025"]


def test_the_date_order_of_earlier_files_of_the_kind_settles_a_single_day(load):
    load("Date,Campaign,Cost\n30/04/2025,Shoes,1\n")
    assert load("Date,Campaign,Cost\n01/05/2025,Shoes,2\n").last_date == date(2025, 5, 1)
    with pytest.raises(ImportQuestion):
        load("Date,Campaign,Cost\n01/05/2025,Another client's,2\n")


def test_a_column_that_was_mapped_once_stays_mapped(load):
    load("Date,Campaign,Outlay\n2025-04-01,A,1\n", columns={"spend": "Outlay"})
    assert load("Date,Campaign,Outlay\n2025-04-02,A,2\n").spend == 2


def test_weeks_are_periods_within_the_report(workspace, load):
    imported = load("Sales\n8 April 2025 - 16 April 2025\nWeek,Cost\n2025-04-07,1\n2025-04-14,2\n")
    (stored,) = workspace.reports()
    assert (imported.first_date, stored.daily) == (None, False)
    assert (stored.first_date, stored.last_date) == (date(2025, 4, 8), date(2025, 4, 16))


@pytest.mark.parametrize(
    ("values", "total"),
    [
        (["1,234.50", "1,000"], 2234.5),
        (["1.234,50", "1.000"], 2234.5),
        (["1\u202f234,50 €", "0,125 €"], 1234.625),
        (["CHF 1'234.50"], 1234.5),
        (["₹12,34,567.00"], 1234567),
        (["$10.00", "($2.50)", "\u22121.50", " --"], 6),
        (["1.757E+03"], 1757),
    ],
)
def test_money(workspace, load, values, total):
    load(report("Cost", values, other="Clicks", separator=";"))
    assert sums(workspace) == total


def test_counts_are_whole_and_settle_the_mark(load):
    imported = load("Kampagne;Impressionen;Kosten\nA;12.345;1.500\n")
    assert (imported.impressions, imported.spend) == (12345, 1500)


def test_real_doubt_about_numbers_names_the_flag(load):
    with pytest.raises(DataError, match=r"(?s)1\.500.*--decimal"):
        load("Kampagne;Kosten\nA;1.500\n")
    assert load("Kampagne;Kosten\nA;1.500\n", decimal=",").spend == 1500
    english = load('Campaign,Cost\nA,"1,500"\n')
    assert (english.spend, warned(english, "--decimal")) == (1500, True)
    with pytest.raises(DataError, match="one decimal mark"):
        load("Campaign;Cost\nA;1.5\nB;2,5\n")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_grouped_amount_reads_back(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    query = f"SELECT {number_sql('cell', marks[1], [])} FROM (SELECT ? AS cell)"
    assert duckdb.execute(query, [text]).fetchall() == [(cents / 100,)]


def test_ids_stay_text_unless_a_spreadsheet_has_rounded_them(workspace, load):
    load("Campaign ID,Cost\n120210000000000001,1\n120210000000000002,2\n007,3\n")
    assert sums(workspace, "campaign") == {"120210000000000001": 1, "120210000000000002": 2, "007": 3}
    rounded = load("Campaign,Campaign ID,Cost\nA,1.2021E+17,1\nB,1.2021E+17,2\n", client="Bolt")
    assert "campaign_id" not in rounded.columns
