from datetime import date

import pytest
from playwright.sync_api import expect

from tests.campaigns.ui.reports import june
from tests.campaigns.ui.using import drop, open_tab, press, upload

ACCOUNT = "Plain table (USD)"


def flights(own):
    return [(each.name, each.amount, str(each.start), str(each.end)) for each in own.source.budgets()]


def fill(form, **values):
    for label, value in values.items():
        form.get_by_label(label).fill(value)


@pytest.fixture
def pacing(page):
    drop(page, june("Autumn", "Spring"))
    return open_tab(page, "Pacing")


def test_a_flight_is_added_edited_and_removed_without_touching_the_others(page, pacing, own):
    before, form = flights(own), page.get_by_role("form", name="Add a budget")
    form.get_by_label("For").select_option(label="Spring")
    fill(form, Amount="7000", Start="2025-06-20", End="2025-07-31")
    press(page, "Add budget")
    expect(form.get_by_role("alert")).to_contain_text("Spring already has a budget from 2025-06-01")
    assert flights(own) == before

    fill(form, Start="2025-07-01")
    press(page, "Add budget")
    expect(pacing.locator("#budgets-table tbody")).to_have_count(3)
    expect(form.get_by_label("For").locator(":checked")).to_have_text("Spring")
    july = ("Spring", 7000, "2025-07-01", "2025-07-31")
    assert flights(own) == [*before, july]

    press(page, "Edit Spring from 2025-06-01")
    editor = pacing.locator("tbody", has_text="2025-06-01").get_by_role("form")
    expect(editor.get_by_label("Amount")).to_have_value("10000")
    fill(editor, Amount="12000", End="2025-07-05")
    press(page, "Save")
    expect(editor.get_by_role("alert")).to_contain_text("overlap")
    fill(editor, End="2025-06-30")
    press(page, "Save")
    expect(pacing.locator("#pacing-1 tbody", has_text="Spring").first).to_contain_text("1.000")
    assert flights(own) == [before[0], ("Spring", 12000, "2025-06-01", "2025-06-30"), july]

    press(page, "Remove Spring from 2025-06-01")
    expect(pacing.locator("#budgets-table tbody")).to_have_count(2)
    assert flights(own) == [before[0], july]


def test_what_is_typed_outlasts_changes_made_elsewhere(page, pacing, own, tmp_path):
    form = page.get_by_role("form", name="Add a budget")
    form.get_by_label("For").select_option(label="Spring")
    fill(form, Amount="123", Start="2025-08-01")
    press(page, "Edit Autumn")
    editor = page.get_by_role("form", name="Edit the budget of Autumn")
    fill(editor, Amount="456")
    pacing.get_by_role("heading", name="Add a budget").click()

    (tmp_path / "more.csv").write_text(june("Aardvark", "Autumn", "Spring"))
    own.source.import_files([tmp_path / "more.csv"])
    expect(pacing.locator("#budgets-table")).to_contain_text("Aardvark")
    expect(form.get_by_label("For").locator(":checked")).to_have_text("Spring")
    expect(form.get_by_label("Amount")).to_have_value("123")
    expect(form.get_by_label("Start")).to_have_value("2025-08-01")
    expect(pacing.locator("tbody", has_text="Autumn").get_by_label("Amount")).to_have_value("456")

    page.locator("#campaign").select_option("Aardvark")
    expect(pacing.locator("#budgets-table tbody")).to_have_count(1)
    expect(form.get_by_label("For").locator(":checked")).to_have_text("Spring")
    expect(editor.get_by_label("Amount")).to_have_value("456")


def test_campaigns_share_a_budget_with_weights_and_no_end(page, pacing, own):
    form = page.get_by_role("form", name="Add a budget")
    form.get_by_label("For").select_option("shared")
    for name in ("Autumn", "Spring"):
        form.get_by_role("checkbox", name=name).check()
    form.get_by_text("Weigh the days").click()
    fill(form, Name="Pool", Amount="50000", Start="2025-06-01", Sun="0")
    form.get_by_label("Plan").select_option("ahead")
    press(page, "Add budget")
    row = pacing.locator("#budgets-table tbody", has_text="Pool")
    expect(row).to_contain_text("Covers Autumn; Spring")
    expect(row).to_contain_text("No end")
    (pool,) = [budget for budget in own.source.budgets() if budget.members]
    assert (pool.pacing, pool.weekdays, pool.end) == ("ahead", (1, 1, 1, 1, 1, 1, 0), None)


def test_a_daily_budget_changes_from_a_day_on_and_an_account_takes_one(client, own):
    upload(client, "Date,Currency,Spend\n2025-06-01,USD,100\n2025-06-02,USD,100\n")

    def add(amount, start):
        terms = {"holders": [[ACCOUNT, ""]], "kind": "daily", "amount": amount, "start": start}
        return client.post("/budgets", json=terms)

    assert [add(100, "2025-06-01").status_code, add(150, "2025-06-10").status_code] == [204, 204]
    assert "already has a budget" in add(90, "2025-06-01").text
    assert "more than zero" in add(0, "2025-07-01").text
    assert [(each.amount, each.end) for each in own.source.budgets()] == [
        (100, date(2025, 6, 9)),
        (150, None),
    ]
