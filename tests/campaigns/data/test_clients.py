"""Clients and platforms: telling them apart, adding them up, and changing whose an import is."""

from datetime import date

import pytest

from plait.campaigns.data import (
    Account,
    DataError,
    ImportQuestion,
    Query,
    by_currency,
    clients,
    combine,
    current_item,
    for_client,
    portfolio,
)
from tests.campaigns.data.samples import export, sums

APRIL = (date(2025, 4, 1), date(2025, 4, 30))
META = "Day,Campaign name,Amount spent (USD),Link clicks,Purchases\n2025-04-01,Brand,400,30,4\n"
GOOGLE = "Day,Campaign,Currency code,Impr.,Cost,Conversions\n2025-04-01,Brand,USD,900,100,5\n"


def total(source, *by, measures=("spend", "conversions")):
    accounts = source.accounts()
    return combine(source, Query(accounts[0], by, measures=measures), accounts)


def test_each_advertiser_in_a_file_is_a_client(workspace, load):
    imported = load(export(1, 2, "Account name,Campaign", **{"Acme,Brand": 100, "Bolt,Brand": 7}))
    assert imported.clients == ("Acme", "Bolt") == tuple(clients(workspace))
    assert sums(for_client(workspace, "bolt"), "campaign") == {"Brand": 14}
    assert workspace.aggregate(Query(Account("google_ads", "USD"), measures=["spend"])).rows == [
        {"spend": 214}
    ]
    with pytest.raises(DataError, match=r"no client 'Acne'\. Did you mean 'Acme'"):
        for_client(workspace, "Acne")


def test_the_client_that_was_given_to_an_advertiser_is_remembered(load):
    load(export(1, 2, "Account name,Campaign", **{"ACME US 01,Brand": 100}), client="Acme")
    assert load(export(9, 9, "Account name,Campaign", **{"ACME US 01,New": 1})).clients == ("Acme",)


def test_platforms_add_up_with_their_split_and_a_doubt_about_conversions(workspace, load):
    load(GOOGLE, client="Acme")
    load(META, client="acme")
    both = total(workspace)
    assert both.rows == [{"spend": 500, "conversions": 9}]
    assert {str(account): result.rows[0]["spend"] for account, result in both.split.items()} == {
        "Acme, Google Ads (USD)": 100,
        "Acme, Meta (USD)": 400,
    }
    assert [doubt.kind for doubt in both.doubts] == ["shared_conversions"]
    assert not total(workspace, measures=["spend"]).doubts
    assert not total(workspace, "platform").doubts


def test_a_measure_that_one_platform_lacks_is_not_added_up(workspace, load):
    load(GOOGLE)
    load(META)
    both = total(workspace, measures=["spend", "impressions"])
    assert both.rows == [{"spend": 500, "impressions": None}]
    assert "no impressions column for Meta" in both.doubts[0].text


def test_currencies_are_never_added_up(workspace, load):
    load(GOOGLE)
    load(META.replace("USD", "EUR"))
    assert len(by_currency(workspace.accounts())) == 2
    with pytest.raises(DataError, match="EUR and USD cannot be added up"):
        total(workspace)


def test_an_ad_servers_count_is_not_added_to_the_buying_platforms(workspace, load):
    load(GOOGLE, platform="dv360")
    load(GOOGLE.replace("900", "880"), platform="cm360")
    assert total(workspace).rows == [{"spend": 100, "conversions": 5}]
    assert total(workspace).doubts[0].kind == "recounted"


def test_the_portfolio_has_a_row_for_each_client_with_its_last_day(workspace, load):
    load(export(1, 20, Shoes=100), client="Acme")
    load(export(1, 17, Bikes=7), client="Bolt")
    load("Campaign,Cost (EUR)\nOld,55\n")
    rows = [(r.client, r.last_date, r.days_behind, r.spend_7_days, r.spend) for r in portfolio(workspace)]
    assert rows == [
        ("Acme", date(2025, 4, 20), 0, 700, 2000),
        ("Bolt", date(2025, 4, 17), 3, 49, 119),
        (None, None, None, None, 55),
    ]


def test_naming_a_client_brings_along_its_imports_budgets_and_what_was_stored(workspace, load):
    load(export(1, 4, Shoes=100))
    load(export(1, 4, Bikes=7))
    unnamed = Account("google_ads", "USD")
    workspace.set_budget("Shoes", 3000, *APRIL)
    workspace.set_goal("Bikes", "cpa", 9)
    load(export(3, 5, Shoes=100), client="Acme")
    workspace.rename_client("Acme", "Apex")
    assert sums(workspace, "client") == {"Apex": 500, "No client named": 28}
    assert [plan.account.client for plan in (*workspace.budgets(), *workspace.goals())] == ["Apex", None]
    workspace.rename_client("", "Bolt")
    assert [each.clients for each in workspace.imports()] == [("Apex",), ("Bolt",), ("Apex",)]
    assert current_item(workspace, unnamed, "campaign", "Shoes").account.client == "Apex"


def test_two_clients_that_are_merged_keep_their_delivery(workspace, load):
    load(export(1, 4, Brand=100), client="Acme US")
    load(export(1, 4, Brand=7), client="Acme")
    workspace.rename_client("Acme US", "acme")
    assert sums(workspace, "client") == {"Acme": 428}


def test_an_import_that_is_given_another_client_is_compared_with_its_reports(workspace, load):
    load(export(1, 4, Brand=100), client="Acme")
    wrong = load(export(1, 4, Brand=7), client="Bolt")
    with pytest.raises(ImportQuestion):
        workspace.assign(wrong.id, client="Acme")
    assert sums(workspace, "client") == {"Acme": 400, "Bolt": 28}
    moved = workspace.assign(wrong.id, client="Acme", platform="Bing")
    assert (moved.clients, moved.platform) == (("Acme",), "microsoft")
    assert sums(workspace, "platform") == {"Google Ads": 400, "Microsoft Ads": 28}


def test_a_media_plan_goes_to_its_own_clients_campaign(workspace, load):
    load(export(1, 4, Brand=100), client="Acme")
    load(export(1, 4, Brand=7), client="Bolt")
    load("Client,Campaign,Budget,Start Date,End Date\nBolt,Brand,300,2025-04-01,2025-04-30\n")
    assert [(budget.account.client, budget.amount) for budget in workspace.budgets()] == [("Bolt", 300)]


def test_a_name_that_is_not_one_line_is_refused(load):
    with pytest.raises(DataError, match="name of a client must be one line"):
        load(GOOGLE, client="A\nB")


def test_a_clients_first_report_from_a_platform_goes_by_its_file_name(load):
    load(export(1, 3, Brand=100), client="Acme Inc")
    meta = "Day,Campaign name,Amount spent (USD),Link clicks\n2025-04-01,{},50,9\n"
    assert load(meta.format("Sale"), "Acme-Ad-sets-Apr-1.csv").clients == ("Acme Inc",)
    assert load(meta.format("Other").replace("50,9", "700,85"), "Acmeist.csv").clients == ()


def test_adding_up_accounts_that_name_no_currency_is_doubted(workspace, load):
    load("Date,Campaign,Cost,Clicks\n2025-04-01,Anvils,100,1\n", client="Acme")
    load("Date,Campaign,Cost,Clicks\n2025-04-01,Nuts,7000,5\n", client="Bolt")
    accounts = workspace.accounts()

    def doubts(measure, among):
        return [each.kind for each in combine(workspace, Query(among[0], measures=[measure]), among).doubts]

    assert doubts("spend", accounts) == ["unnamed_currency"]
    assert doubts("clicks", accounts) == doubts("spend", accounts[:1]) == []
