"""However reports overlap, each piece of delivery counts once, and accounts never mix."""

import random
from datetime import date

import pytest

from plait.campaigns.data import Account, DataError, Query
from tests.campaigns.data.samples import PLAIN, noted, sums, warned


def daily(days, names, spend, header="Campaign"):
    rows = (f"2025-04-{day:02},{name},{spend}\n" for day in days for name in names)
    return f"Date,{header},Spend\n" + "".join(rows)


def test_the_same_file_again_replaces_itself(workspace, load):
    load(PLAIN)
    load(PLAIN, "copy.csv", currency="EUR")
    assert [(each.file, each.currency) for each in workspace.imports()] == [("copy.csv", "EUR")]
    assert sums(workspace) == 2500
    assert len(list(workspace.folder.glob("*.parquet"))) == 1


def test_a_newer_export_replaces_its_days_until_it_is_removed(workspace, load):
    load(daily(range(1, 11), "AB", 10))
    newer = load(daily(range(8, 13), "A", 11))
    assert noted(newer, "report1.csv also covers 2025-04-08 to 2025-04-10")
    assert sums(workspace, "campaign") == {"A": 7 * 10 + 5 * 11, "B": 100}
    workspace.remove(newer.id)
    assert sums(workspace) == 200


@pytest.mark.parametrize("seed", range(3))
def test_each_campaign_and_day_comes_from_the_export_that_ends_last(workspace, load, seed):
    chance, exports, expected = random.Random(seed), [], {}
    for last in range(8, 15):
        days, names = (
            [*chance.sample(range(1, last), chance.randint(1, 6)), last],
            ["A", *chance.sample("BCD", 3)],
        )
        names = names[: chance.choice([1, 4])]
        exports.append(daily(days, names, 100 + last))
        expected |= {(name, date(2025, 4, day)): 100 + last for name in names for day in days}
    for text in chance.sample(exports, len(exports)):
        load(text)
    assert sums(workspace, "campaign", "date") == expected


def test_a_gap_in_a_newer_export_replaces_nothing(workspace, load):
    load(daily(range(1, 6), "A", 10))
    load(daily([1, 6], "A", 11))
    assert sums(workspace) == 62


def test_many_daily_exports_are_read_as_one(workspace, load):
    for last in range(3, 9):
        load(daily(range(last - 2, last + 1), ["A,USD", "B,EUR"], 100 + last, "Campaign,Currency"))
    query = Query(Account("table", "USD"), ["date"], start=date(2025, 4, 5), measures=["spend"])
    result = workspace.aggregate(query)
    assert [row["spend"] for row in result.rows] == [107, 108, 108, 108]
    assert sorted(report.name for report in result.reports) == ["report5.csv", "report6.csv"]


@pytest.mark.parametrize("step", [1, -1])
def test_breakdowns_of_one_delivery_are_never_added(workspace, load, step):
    reports = [
        daily([1, 2], ["A"], 10),
        daily([1, 2, 3], ["A,Hero", "A,Offer"], 4, "Campaign,Creative"),
        daily([1, 2], ["A,18-24", "A,25-34"], 5, "Campaign,Age"),
    ]
    for text in reports[::step]:
        load(text)
    assert list(sums(workspace, "date").values()) == [10, 10, 8]
    assert sums(workspace, "creative") == {"Hero": 12, "Offer": 12}
    (account,) = workspace.accounts()
    crossed = workspace.aggregate(Query(account, ["age", "creative"]))
    assert (crossed.rows, len(crossed.missing)) == ([], 1)


def test_reports_with_no_column_in_common_are_one_delivery_if_their_days_agree(workspace, load):
    load(daily([1], ["A"], 10))
    load(daily([1], ["B"], 30))
    assert noted(load(daily([1], ["Hero", "Offer"], 20, "Creative")), "counted once")
    assert sums(workspace) == 40


def test_a_report_is_filtered_through_the_parents_that_another_gives(workspace, load):
    load(daily([1], ["A,x", "B,y"], 10, "Campaign,Ad group"))
    load(daily([1], ["x,Hero", "y,Offer"], 10, "Ad group,Creative"))
    assert sums(workspace, "creative", where={"campaign": ["B"]}) == {"Offer": 10}


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [("Campaign", "A", "B"), ("Advertiser,Campaign", "X,A", "Y,A"), ("Campaign,Device", "A,Phone", "A,TV")],
)
def test_different_delivery_on_the_same_days_adds_up(workspace, load, header, first, second):
    load(daily([1], [first], 10, header))
    load(daily([1], [second], 5, header))
    assert sums(workspace) == 15


def test_namesakes_of_two_advertisers_stay_apart(workspace, load):
    load(daily([1], ["Brand"], 10), advertiser="North", client="Acme")
    load(daily([1], ["Brand"], 5), advertiser="South", client="Acme")
    assert sums(workspace, "campaign") == {"Brand (North)": 10, "Brand (South)": 5}
    assert sums(workspace, where={"campaign": ["Brand (South)"]}) == 5


def test_ids_follow_a_rename_and_part_namesakes(workspace, load):
    load(daily([1, 2], ["1,Old", "2,Twin", "3,Twin"], 10, "Campaign ID,Campaign"))
    load(daily([2, 3], ["1,New"], 11, "Campaign ID,Campaign"))
    assert sums(workspace, "campaign") == {"New": 32, "Twin (2)": 20, "Twin (3)": 20}
    assert [(e.id, e.aliases) for e in workspace.entities() if e.name == "New"] == [("1", ("Old",))]


def test_two_spellings_in_two_files_are_one_name(workspace, load):
    load("Date,Campaign,Spend\n2025-04-01,DEC_25,1\n")
    imported = load("Date,Campaign,Spend\n2025-04-02,dec'25,2\n2025-04-02,DEC+25,4\n")
    assert sums(workspace, "campaign") == {"dec'25": 3, "DEC+25": 4}
    assert not warned(imported, "renamed")


@pytest.mark.parametrize("second_day", [1, 2])
def test_two_names_in_one_file_are_two_items(workspace, load, second_day):
    load(f"Date,Campaign,Spend\n2025-04-01,Promo - Flyer,1\n2025-04-0{second_day},Promo Flyer,2\n")
    assert sums(workspace, "campaign") == {"Promo - Flyer": 1, "Promo Flyer": 2}


def test_a_spelling_that_takes_over_within_one_flight_is_the_same_item(workspace, load):
    flight = "900,2025-04-01,2025-04-30"
    imported = load(
        f"Date,Campaign,Spend,Budget,Start Date,End Date\n2025-04-01,DEC_25,1,{flight}\n2025-04-02,DEC'25,2,{flight}\n"
    )
    assert sums(workspace, "campaign") == {"DEC'25": 3}
    assert warned(imported, "another spelling")


def test_rows_that_look_alike_are_all_kept(load):
    assert load(daily([1, 1], "A", 10)).spend == 20


def test_currencies_are_separate_accounts(workspace, load):
    imported = load(daily([1], ["A,USD", "B,eur"], 10, "Campaign,Currency"))
    assert (imported.spend, imported.currency) == (None, None)
    spent = {
        a.currency: workspace.aggregate(Query(a, ["campaign"], measures=["spend"])).rows
        for a in workspace.accounts()
    }
    assert spent == {"EUR": [{"campaign": "B", "spend": 10}], "USD": [{"campaign": "A", "spend": 10}]}


def test_platforms_are_separate_accounts(workspace, load):
    load(daily([1], "A", 10), platform="dv360")
    load(daily([1], "A", 9), platform="cm360")
    assert workspace.accounts() == [Account("dv360", None), Account("cm360", None)]


def test_a_reworked_sheet_joins_the_account_it_came_from(workspace, load):
    load(daily([1, 2], "AB", 10), platform="meta", currency="USD")
    assert noted(load(daily([2, 3], "AB", 10)), "Meta (USD)")
    assert sums(workspace) == 60


def test_period_rows_are_never_spread_over_days(workspace, load):
    load("Campaign,Spend\nA,300\n", period=(date(2025, 4, 1), date(2025, 4, 30)))
    (account,) = workspace.accounts()
    assert workspace.aggregate(Query(account, ["date"])).missing == ("date",)
    part = workspace.aggregate(Query(account, start=date(2025, 4, 10)))
    assert (part.rows, "several days" in part.notes[0]) == ([], True)
    load("Campaign,Spend\nA,50\n", period=(date(2025, 5, 1), date(2025, 5, 31)))
    assert sums(workspace) == 350


def test_a_missing_column_is_not_zero(workspace, load):
    load("Date,Campaign,Spend,Conversions\n2025-04-01,A,10,\n2025-04-02,A,10,2\n")
    load(daily([3], "A", 10))
    assert list(sums(workspace, "date", measure="conversions").values()) == [0, 2, None]
    assert sums(workspace, measure="conversions") is None
    (account,) = workspace.accounts()
    assert workspace.aggregate(Query(account, measures=["spend", "clicks"])).missing == ("clicks",)


def test_a_query_cannot_name_an_unknown_column(workspace, load):
    load(PLAIN)
    with pytest.raises(DataError, match="cannot use 'role'"):
        sums(workspace, "role")
