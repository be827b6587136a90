"""Overlapping reports are told apart by their figures, and where those cannot tell, the import asks."""

from datetime import date
from itertools import permutations

import pytest

from plait.campaigns.data import Account, DataError, ImportQuestion, open_workspace
from tests.campaigns.data.samples import export, sums, warned


def rising(day):
    return 100 + day


@pytest.fixture
def in_any_order(tmp_path):
    """The workspace after each order of importing these texts."""

    def in_any_order(*texts):
        paths = [tmp_path / f"{name}.csv" for name in ("one", "two", "three")[: len(texts)]]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        for number, order in enumerate(permutations(paths)):
            workspace = open_workspace(tmp_path / f"home{number}")
            for path in (*order, order[0]):
                workspace.import_files([path])
            yield workspace

    return in_any_order


def test_another_name_with_the_same_figures_is_a_rename(in_any_order):
    for workspace in in_any_order(export(1, 10, Spring=rising), export(4, 12, Prospecting=rising)):
        assert sums(workspace, "campaign") == {"Prospecting": 1278}
        assert [(each.old, each.new, each.status) for each in workspace.renames()] == [
            ("Spring", "Prospecting", "found")
        ]
        assert workspace.entities()[0].aliases == ("Spring",)


def test_a_report_in_between_links_two_names_that_share_no_day(in_any_order):
    for workspace in in_any_order(export(1, 4, A=rising), export(3, 8, B=rising), export(7, 12, C=rising)):
        assert sums(workspace, "campaign") == {"C": 1278}


def test_a_rename_is_found_through_a_restatement(in_any_order):
    later = export(4, 11, Brand=50, Sale=lambda day: 330 if day > 7 else 300)
    for workspace in in_any_order(export(1, 10, Brand=50, Winter=300), later):
        assert sums(workspace, "campaign") == {"Brand": 550, "Sale": 7 * 300 + 4 * 330}


def test_an_ad_group_is_renamed_in_one_campaign_only(in_any_order):
    before = export(1, 4, "Campaign,Ad group", **{"Shoes,Men": rising, "Coats,Men": 7})
    after = export(3, 6, "Campaign,Ad group", **{"Shoes,Gents": rising, "Coats,Men": 7})
    for workspace in in_any_order(before, after):
        assert sums(workspace, "campaign", "line_item") == {("Coats", "Men"): 42, ("Shoes", "Gents"): 621}


def test_a_campaign_is_renamed_and_filtered_at_once(in_any_order):
    before = export(1, 4, "Campaign,Ad group", **{"Shoes,Men": rising, "Shoes,Women": 300})
    for workspace in in_any_order(before, export(1, 5, "Campaign,Ad group", **{"Footwear,Men": rising})):
        assert sums(workspace, "campaign") == {"Footwear": 515 + 1200}


def test_a_name_that_is_used_again_is_another_item(workspace, load):
    load(export(1, 4, Brand=rising))
    load(export(1, 6, Legacy=rising))
    load(export(7, 8, Legacy=rising, Brand=5))
    assert sums(workspace, "campaign") == {"Brand": 10, "Legacy": 836}


def test_items_with_different_ids_are_never_one(workspace, load):
    load(export(1, 4, "Campaign ID,Campaign", **{"1,Control": rising}))
    load(export(1, 5, "Campaign ID,Campaign", **{"2,Test": rising}))
    assert sums(workspace, "campaign") == {"Control": 410, "Test": 515}


@pytest.mark.parametrize(("answer", "total"), [("yes", 2 * 100 + 3 * 110), ("no", 400 + 330)])
def test_figures_that_are_only_near_are_asked_about(workspace, load, answer, total):
    load(export(1, 4, North=100))
    with pytest.raises(ImportQuestion, match=r"(?s)'North' to 'South'.*--renamed yes"):
        load(export(3, 5, South=110))
    load(export(3, 5, South=110), renamed=answer)
    assert sums(workspace) == total
    load(export(4, 6, South=110))
    assert sums(workspace) == total + 110


@pytest.mark.parametrize("column", ["Ad group", "Device", "Match type"])
def test_a_filtered_export_leaves_the_rest(in_any_order, column):
    whole = export(1, 4, f"Campaign,{column}", **{"Shoes,x": 100, "Shoes,y": 300})
    for workspace in in_any_order(whole, export(1, 5, f"Campaign,{column}", **{"Shoes,x": 101})):
        assert sums(workspace) == 505 + 1200


def test_values_in_another_language_are_not_other_delivery(in_any_order):
    english = export(1, 4, "Campaign,Device", **{"A,Mobile": rising, "A,Computer": 30})
    for workspace in in_any_order(
        english, export(3, 6, "Campaign,Device", **{"A,Celular": rising, "A,Computador": 30})
    ):
        assert sums(workspace) == 621 + 180


def test_a_status_that_changes_is_not_other_delivery(in_any_order):
    before = export(1, 4, "Campaign,Status", **{"A,Enabled": 100})
    for workspace in in_any_order(before, export(3, 5, "Campaign,Status", **{"A,Paused": 105})):
        assert sums(workspace) == 515


def test_a_part_day_gives_way_even_to_a_finer_report(in_any_order):
    morning = export(1, 4, A=lambda day: 30 if day == 4 else 100)
    for workspace in in_any_order(morning, export(4, 5, "Campaign,Ad group", **{"A,x": 60, "A,y": 40})):
        assert sums(workspace) == 500


def test_zeros_for_days_still_to_come_replace_nothing(in_any_order):
    for workspace in in_any_order(export(1, 30, A=lambda day: 100 if day < 4 else 0), export(2, 9, A=100)):
        assert sums(workspace) == 900


def test_of_two_exports_of_one_day_the_fuller_counts(in_any_order):
    for workspace in in_any_order(export(1, 4, A=lambda day: 30 if day == 4 else 100), export(1, 4, A=100)):
        assert sums(workspace) == 400


def test_of_two_exports_of_one_period_the_one_with_later_conversions_counts(in_any_order):
    header = "Date,Campaign,Cost,Conversions\n2025-04-01,A,"
    for workspace in in_any_order(header + "100,3\n", header + "98,5\n"):
        assert sums(workspace) == 98


def test_search_terms_never_stand_in_for_their_campaign(in_any_order):
    terms = export(1, 5, "Campaign,Search term", **{"A,red shoes": 20})
    for workspace in in_any_order(export(1, 4, A=100), terms):
        assert sums(workspace, end=date(2025, 4, 4)) == 400


def test_search_terms_with_all_of_the_cost_may_lack_impressions(in_any_order):
    terms = "Day,Campaign,Search term,Currency code,Impr.,Cost\n2025-04-01,A,red,USD,900,100\n"
    for workspace in in_any_order(export(1, 1, A=100), terms):
        assert sums(workspace, measure="impressions") == 10_000


def test_a_much_smaller_breakdown_is_the_same_accounts_only_if_its_total_says_so(workspace, load):
    load(export(1, 1, Brand=700))
    places = export(1, 1, "Campaign,Location", **{"Brand,Paris": 100})
    for total_row in ("", "Total: Account,,,USD,12000,120\n"):
        with pytest.raises(ImportQuestion):
            load(places + total_row)
    load(places + "Total: Account,,,USD,70000,700\n")
    assert sums(workspace) == 700


def test_a_running_total_replaces_the_one_before(in_any_order):
    header = "Reporting starts,Reporting ends,Campaign name,Amount spent (USD)\n2025-04-01,"
    for workspace in in_any_order(header + "2025-04-10,A,1000\n", header + "2025-04-11,A,1120\n"):
        assert sums(workspace) == 1120


def test_a_month_in_one_row_is_not_lost_to_a_few_daily_rows(in_any_order):
    month = (
        "Period start,Period end,Campaign,Currency code,Impr.,Cost\n2025-04-01,2025-04-30,A,USD,300000,3000\n"
    )
    for workspace in in_any_order(month, export(1, 5, A=100)):
        assert sums(workspace) == 3000
        assert sums(workspace, end=date(2025, 4, 3)) == 300


@pytest.mark.parametrize(
    ("answer", "total"),
    [
        ({"client": "Bolt"}, 3200),
        ({"platform": "Quora"}, 3200),
        ({"overlap": "add"}, 3200),
        ({"overlap": "replace"}, 2800),
        ({"overlap": "keep"}, 400),
    ],
)
def test_the_same_name_with_other_figures_is_asked_about(workspace, load, answer, total):
    load(export(1, 4, Brand=100))
    with pytest.raises(
        ImportQuestion, match=r"(?s)'Brand' has 2,800 spend here.*400 in report1.*--client NAME"
    ) as asked:
        load(export(1, 4, Brand=700))
    assert "--" not in asked.value.question
    assert (len(workspace.imports()), sums(workspace)) == (1, 400)
    load(export(1, 4, Brand=700), **answer)
    assert sums(workspace) == total


@pytest.mark.parametrize("answer", [{"client": "Bolt"}, {"overlap": "add"}])
@pytest.mark.parametrize("first_day", [2, 5])
def test_tomorrows_files_need_no_answer(workspace, load, answer, first_day):
    load(export(1, 4, Brand=100))
    load(export(1, 4, Brand=700), **answer)
    load(export(first_day, 5, Brand=700))
    load(export(first_day, 5, Brand=100))
    assert sums(workspace) == 4000
    if "client" in answer:
        assert sums(workspace, "client") == {"Bolt": 3500, "No client named": 500}


def test_a_platform_that_was_named_once_is_remembered(workspace, load):
    load(
        "Date,Campaign,Outlay,Upvotes\n2025-04-01,Brand,5,1\n", platform="Quora", columns={"spend": "Outlay"}
    )
    assert load("Date,Campaign,Outlay,Upvotes\n2025-04-02,Brand,6,1\n").platform == "Quora"
    assert load("Date,Campaign,Cost\n2025-04-02,Other,60\n", platform="quora").platform == "Quora"
    assert load("Date,Campaign,Cost\n2025-04-02,Brand,9\n", platform="Bing").platform == "microsoft"


def test_which_kind_of_report_is_right_is_remembered(workspace, load):
    load(export(1, 4, Brand=100), "net 1.csv")
    load(export(1, 4, Brand=150), "gross 1.csv", overlap="keep")
    load(export(2, 5, Brand=100), "net 2.csv")
    load(export(2, 5, Brand=150), "gross 2.csv")
    assert sums(workspace) == 500


def test_a_total_without_dates_is_asked_about_once(workspace, load):
    load("Campaign,Cost\nBrand,1000\n", "all time.csv")
    with pytest.raises(ImportQuestion, match=r"--period START\.\.END"):
        load("Campaign,Cost\nBrand,1100\n", "all time.csv")
    load("Campaign,Cost\nBrand,1100\n", "all time.csv", overlap="replace")
    load("Campaign,Cost\nBrand,1200\n", "all time.csv")
    assert sums(workspace) == 1200


def test_two_clients_that_fit_equally_are_asked_about(load):
    load(export(1, 4, Brand=100), client="Acme")
    load(export(1, 4, Brand=130), client="Bolt")
    with pytest.raises(ImportQuestion, match=r"(?s)--client Acme.*--client Bolt"):
        load(export(5, 5, Brand=115))
    assert load(export(5, 5, Brand=115), "bolt 5.csv").clients == ("Bolt",)


def test_a_report_without_names_is_not_taken_for_another_clients(load):
    load(export(1, 4, Brand=100))
    with pytest.raises(ImportQuestion, match="The account has 2,800"):
        load(export(1, 4, "Device", Mobile=700))


def test_a_file_finds_its_client_whenever_that_is_named(in_any_order):
    acme = export(1, 4, "Account name,Campaign", **{"Acme,Brand": 100, "Acme,Shoes": 50})
    bolt = export(1, 4, "Account name,Campaign", **{"Bolt,Bikes": 7})
    for workspace in in_any_order(acme, bolt, export(2, 5, Brand=100, Shoes=50)):
        assert sums(workspace, "client") == {"Acme": 750, "Bolt": 28}


def test_a_mistyped_client_does_not_count_delivery_twice(workspace, load):
    load(export(1, 4, Brand=rising), client="Acme")
    with pytest.raises(ImportQuestion, match=r"(?s)very figures.*--client Acme"):
        load(export(2, 5, Brand=rising), client="Acne")
    assert load(export(2, 5, Brand=rising), client="Acne", overlap="add").clients == ("Acne",)


def test_a_renamed_ad_account_is_not_a_new_client(in_any_order):
    before = export(1, 4, "Account name,Campaign", **{"Acme,Brand": rising})
    for workspace in in_any_order(
        before, export(2, 6, "Account name,Campaign", **{"Apex Retail,Brand": rising})
    ):
        assert list(sums(workspace, "client").values()) == [621]


@pytest.mark.parametrize("step", [1, -1])
def test_several_clients_in_a_file_that_does_not_name_them_are_asked_about(load, step):
    named = export(1, 4, "Account name,Campaign", **{"Acme,Shoes": rising, "Bolt,Bikes": 7})
    first, second = [named, export(2, 5, Shoes=rising, Bikes=7)][::step]
    load(first)
    with pytest.raises(ImportQuestion, match="Acme and Bolt"):
        load(second)


GOOD = export(1, 5, Brand=rising, Shoes=50)
MISTAKES = {
    "a figure": GOOD.replace("103", "1030"),
    "a whole campaign": export(1, 5, Brand=rising, Shoes=500),
    "a name": GOOD.replace("03,Brand", "03,Brnad"),
    "a year": GOOD.replace("2025-04-03,Brand", "2052-04-03,Brand"),
    "every year": GOOD.replace("2025", "2024"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_corrected_file_replaces_the_import_that_it_corrects(workspace, load, mistake):
    load(MISTAKES[mistake], "april.csv")
    assert warned(load(GOOD, "april.csv"), "corrects the earlier april.csv")
    assert warned(load(MISTAKES[mistake], "april.csv"), "has corrected it")
    assert (len(workspace.imports()), sums(workspace, "campaign")) == (1, {"Brand": 515, "Shoes": 250})


def test_a_file_that_lacks_rows_of_its_namesake_may_correct_it_or_be_filtered(workspace, load):
    wrong = load(GOOD, "april.csv")
    with pytest.raises(ImportQuestion, match=f"(?s)'Shoes'.*--replaces {wrong.id}"):
        load(export(1, 5, Brand=rising), "april.csv")
    load(export(1, 5, Brand=rising), "april.csv", replaces=wrong.id)
    assert sums(workspace) == 515


def test_a_correction_keeps_the_client_and_platform_of_what_it_corrects(workspace, load):
    load("Date,Campaign,Cost\n2025-04-01,A,5\n", "old.csv", client="Acme", platform="Quora", currency="EUR")
    load("Date,Campaign,Cost\n2025-04-01,A,50\n", replaces="old.csv")
    assert (workspace.accounts(), sums(workspace)) == ([Account("Quora", "EUR", "Acme")], 50)


def test_tomorrows_download_under_the_same_name_corrects_nothing(workspace, load):
    for first in (1, 2, 20):
        load(export(first, first + 4, Brand=100), "report.csv")
    assert sums(workspace) == 1100


def test_two_versions_of_one_period_are_asked_about_unless_a_name_tells(workspace, load):
    load(MISTAKES["a figure"], "one.csv")
    with pytest.raises(ImportQuestion, match="Which is the newer"):
        load(GOOD, "two.csv")
    load(GOOD, "two corrected.csv")
    assert sums(workspace) == 765


def test_a_rename_by_hand_carries_budgets_and_can_be_undone(workspace, load):
    load(export(1, 4, Sale=100))
    workspace.set_budget("Sale", 3000, date(2025, 4, 1), date(2025, 4, 30))
    assert warned(load(export(5, 6, **{"Sale 2025": 100})), "may be 'Sale' renamed")
    assert [each.status for each in workspace.renames()] == ["suggested"]
    workspace.rename("Sale", "Sale 2025")
    assert sums(workspace, "campaign") == {"Sale 2025": 600}
    assert [(each.name, each.amount) for each in workspace.budgets()] == [("Sale 2025", 3000)]
    workspace.undo_rename("Sale")
    assert sums(workspace, "campaign") == {"Sale": 400, "Sale 2025": 200}
    assert ([each.name for each in workspace.budgets()], workspace.renames()) == (["Sale"], [])


def test_a_rename_that_was_undone_is_not_found_again(workspace, load):
    load(export(1, 4, A=rising))
    load(export(1, 5, B=rising))
    workspace.undo_rename("A", "B")
    load(export(1, 6, B=rising))
    assert sums(workspace, "campaign") == {"A": 410, "B": 621}


def test_a_rename_can_be_made_before_any_report_has_it(workspace, load):
    load(export(1, 4, A=100))
    workspace.rename("A", "B")
    assert sums(workspace, "campaign") == {"B": 400}
    load(export(5, 5, B=100))
    assert sums(workspace, "campaign") == {"B": 500}


def test_what_cannot_be_renamed(workspace, load):
    load(export(1, 4, Alpha=100, Beta=5), client="Acme")
    load(export(1, 4, Alpha=700), client="Bolt")
    with pytest.raises(DataError, match="two items"):
        workspace.rename("Alpha", "Beta")
    with pytest.raises(DataError, match=r"in each of Acme.*Bolt"):
        workspace.rename("Alpha", "Gamma")
    with pytest.raises(DataError, match="Did you mean 'Alpha'"):
        workspace.rename("Alhpa", "Gamma")
    assert workspace.rename("Alpha", "Gamma", Account("google_ads", "USD", "Bolt")).account.client == "Bolt"


@pytest.mark.parametrize(
    "other",
    [
        export(10, 14, Brand=200),
        export(10, 10, Brand=40),
        export(1, 14, Brand=lambda day: 1.1 * rising(day)),
        export(1, 10, "Campaign,Ad group", **{"Brand,Exact": lambda day: 150 if day % 3 == 0 else 50}),
    ],
    ids=["more on an ordinary last day", "less on one day", "merely near for weeks", "a part that has more"],
)
def test_a_namesake_that_no_part_day_or_restatement_explains_is_asked_about(workspace, load, other):
    load(export(1, 10, Brand=rising, Generic=240))
    with pytest.raises(ImportQuestion, match="Why do they differ"):
        load(other)
    assert sums(workspace) == 1055 + 2400


def test_one_shared_day_that_is_short_of_the_usual_is_a_part_day(in_any_order):
    morning = export(1, 10, Brand=lambda day: 30 if day == 10 else 100)
    for workspace in in_any_order(morning, export(10, 12, Brand=100)):
        assert sums(workspace) == 1200


def test_another_layout_with_figures_that_are_merely_near_is_asked_about(load):
    load(
        "Day,Campaign,Currency code,Cost,Impr.\n2025-04-01,Brand,USD,100,900\n2025-04-02,Brand,USD,100,900\n"
    )
    with pytest.raises(ImportQuestion, match="another platform"):
        load("Date,Campaign,Spend,Impressions\n2025-04-02,Brand,95,850\n2025-04-03,Brand,95,850\n")
