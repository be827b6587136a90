import pytest
from playwright.sync_api import expect

from plait.campaigns.render.charts import BOTTOM, TOP, Amount, draw_bars, draw_lines
from plait.campaigns.series import Line, LineChart
from tests.campaigns.ui.reports import daily
from tests.campaigns.ui.using import ask, drop, open_tab


def bars(*values):
    return draw_bars([Amount(str(value), value, str(value)) for value in values])


def line(*values):
    dates = [f"2025-06-{day:02}" for day in range(1, len(values) + 1)]
    return draw_lines(LineChart("trend", "CPA", "", "cpa", dates, [Line("CPA", "actual", list(values))]))


@pytest.mark.parametrize("huge", [[5000], [-5000], [90_000, 5000]])
def test_huge_bars_are_broken_and_the_rest_keep_their_proportions(huge):
    drawn = bars(*huge, 40, 30, 25, 20, 15, 10, -10)
    assert [bar.cut_at is not None for bar in drawn] == [True] * len(huge) + [False] * 7
    forty, ten = drawn[len(huge)], drawn[-2]
    assert forty.length > 0.4 and forty.length == pytest.approx(4 * ten.length)
    assert all(bar.start >= 0 and bar.start + bar.length <= 1 + 1e-9 for bar in drawn)


@pytest.mark.parametrize("values", [(100, 40, 15, 5), (100, 1), (100, 90, 80, 1), (0, 0, 0)])
def test_other_bars_are_drawn_in_full(values):
    assert all(bar.cut_at is None for bar in bars(*values))


def test_a_spike_is_marked_with_its_figure_and_does_not_flatten_the_line():
    drawing = line(10, 12, None, 900, 14, 11)
    assert [(mark.text, mark.y) for mark in drawing.cut] == [("900", TOP)]
    assert drawing.levels[-1].text == "20"
    assert line(10, 12, 30, 14).cut == []


def test_a_loss_is_drawn_below_zero():
    drawing = line(-10, 20, 30)
    assert (drawing.levels[0].text, drawing.levels[0].y) == ("-10", BOTTOM)
    assert drawing.cut == []


def test_tables_sort_all_their_rows_and_fit_beside_the_chat(page):
    page.set_viewport_size({"width": 1280, "height": 800})
    header = (
        "Date,Campaign,Line item,Currency,Spend,Impressions,Clicks,Conversions,Budget,Start date,End date\n"
    )
    name = "IN_2025_Brand_Always_On_Video_Prospecting_{0}_Metro_Cities_Wave_{0}"
    rows = [
        f"2025-06-{day:02},{name.format(n)},Item {n},INR,{n * 9000},{n * 700_000},{n * 900},{n * 9},"
        f"{n * 250_000},2025-06-01,2025-06-30\n"
        for n in range(1, 31)
        for day in range(1, 6)
    ]
    drop(page, header + "".join(rows))
    for tab in ("Audiences", "Pacing"):
        table = open_tab(page, tab).locator("table").first
        assert table.evaluate("table => table.parentElement.scrollWidth <= table.parentElement.clientWidth")
        expect(table).not_to_contain_class("stacked")

    shown = table.locator("tbody:visible")
    table.get_by_role("button", name="Used").click()
    expect(shown.first).to_contain_text("1,350,000")
    table.get_by_role("button", name="Used").click()
    expect(shown.first).to_contain_text("45,000")
    expect(shown).to_have_count(25)
    page.get_by_role("button", name="Show all 30 rows").first.click()
    page.get_by_label("As of").fill("2025-06-04")  # The order outlasts a redraw.
    expect(shown.first).to_contain_text("36,000")
    expect(shown).to_have_count(30)

    page.set_viewport_size({"width": 420, "height": 800})
    expect(table).to_contain_class("stacked")
    assert table.evaluate("table => table.parentElement.scrollWidth <= table.parentElement.clientWidth")


def test_an_answers_list_is_a_table_that_sorts_with_a_chart(page):
    page.set_viewport_size({"width": 1280, "height": 800})
    drop(page, daily(1, 9, Huge=90_000, Large=900, Middling=500, Small=100))
    answer = ask(page, "spend, clicks, impressions, conversions, CPA and CTR by campaign")
    names = answer.locator("td:first-child")
    expect(names).to_have_text(["Huge", "Large", "Middling", "Small"])
    answer.get_by_role("button", name="Clicks").click()
    answer.get_by_role("button", name="Clicks").click()
    expect(names).to_have_text(["Small", "Middling", "Large", "Huge"])
    assert answer.locator(".scroll").evaluate("place => place.scrollWidth <= place.clientWidth")
    huge, large, *_ = (bar.bounding_box()["width"] for bar in answer.locator(".bar").all())
    assert huge > large > huge / 2
    expect(answer).to_contain_text("A broken bar is longer than the scale")
    expect(ask(page, "CTR of Small by day").locator(".chart")).to_contain_text("2025-06-09")
