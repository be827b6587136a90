"""Real exports, which cannot be shipped. Collected only where their folder is beside the checkout."""

import json

import pytest

from tests.campaigns.data.samples import PUBLIC_EXPORTS, sums

EXPECTED = json.loads((PUBLIC_EXPORTS / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_real_export_is_read_with_no_flags(workspace, name):
    (imported,) = workspace.import_files([PUBLIC_EXPORTS / name])
    assert imported.reconciled is not False
    for key, value in EXPECTED[name].items():
        if isinstance(value, str):
            assert str(getattr(imported, key)) == value
        elif value is not None:
            assert getattr(imported, key) == pytest.approx(value, abs=0.02)


def test_the_order_and_line_item_reports_are_the_same_money(workspace):
    names = ["dv360_io_daily_budgets.csv", "dv360_line_item_daily.csv"]
    workspace.import_files([PUBLIC_EXPORTS / name for name in names])
    assert sums(workspace) == pytest.approx(EXPECTED[names[0]]["spend"], abs=0.02)
    assert len(workspace.budgets()) == 9


@pytest.mark.parametrize(
    ("names", "spend"),
    [
        (["amazon_sp_campaigns.csv", "amazon_sp_search_terms.xlsx"], 47108.12),
        (["google_ads_ad_groups_utf16.csv", "google_ads_locations_utf16.csv"], 48682.72),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_two_reports_of_one_account_add_up_to_its_total(workspace, names, spend, step):
    for name in names[::step]:
        workspace.import_files([PUBLIC_EXPORTS / name])
    assert sums(workspace) == pytest.approx(spend, abs=0.02)
