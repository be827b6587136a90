from datetime import date

from playwright.sync_api import expect

from tests.campaigns.ui.reports import UNCLEAR_DATES, june
from tests.campaigns.ui.using import ask, drop, open_tab, press

TABS = ("Brief", "Pacing", "Performance", "Audiences", "Creatives", "Data", "Learnings")


def test_the_sample_is_labelled_charted_and_kept_apart(page, own):
    press(page, "Try the sample account")
    expect(page.get_by_text("Synthetic sample account.")).to_be_visible()
    expect(page.locator(".attention li").first).to_contain_text("Raise Summer Launch")
    for tab, chart in {
        "Pacing": ".pacing .line.forecast",
        "Performance": ".trend .line",
        "Audiences": ".segments .bar.bottom",
        "Creatives": ".fatigue .line",
    }.items():
        expect(open_tab(page, tab).locator(chart).first).to_be_visible()
    # A style of the page's that also caught a bar would change what the chart says.
    assert len({round(bar.bounding_box()["height"]) for bar in page.locator(".creatives .bar").all()}) == 1
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the report").click()
    assert "(synthetic sample)</h1>" in download.value.path().read_text(encoding="utf-8")

    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    page.set_viewport_size({"width": 360, "height": 740})
    for tab in TABS:
        expect(open_tab(page, tab)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("button", name="Chat", exact=True).press("Enter")
    expect(ask(page, "Remember that our CPA target for Spring Sale is 20")).to_contain_text("Remembered")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Chat", exact=True)).to_be_focused()

    press(page, "Leave the sample")
    expect(open_tab(page, "Brief")).to_contain_text("Drop your exports here")
    assert own.source.imports() == [] and own.memory().all() == []


def test_an_unclear_file_is_settled_and_removed(page, own):
    drop(page, UNCLEAR_DATES, "unclear.csv")
    page.get_by_role("radio", name="1 February 2025").check()
    press(page, "Go on")
    expect(page.locator(".import")).to_contain_text("2025-02-01 to 2025-07-03")
    expect(page.locator(".refused")).to_have_count(0)

    page.reload()  # The tab no longer holds the file, but the earlier choice must last.
    press(page, "the currency")
    page.get_by_label("Currency").fill("eur")
    file = {"name": "unclear.csv", "mimeType": "text/csv", "buffer": UNCLEAR_DATES.encode()}
    page.get_by_label("choose it again").set_input_files(file)
    press(page, "Read again")
    expect(page.locator(".import")).to_contain_text("EUR 30.00")
    assert [each.first_date for each in own.source.imports()] == [date(2025, 2, 1)]

    press(page, "Remove unclear.csv")
    expect(page.locator(".import")).to_have_count(0)
    assert own.source.imports() == []


def test_a_column_is_named(page):
    drop(page, "Date,Campaign,Outlay\n2025-06-01,Spring,300\n2025-06-02,Spring,300\n")
    press(page, "the spend column")
    page.keyboard.type("Outlay\n")
    expect(page.locator(".import")).to_contain_text("600.00")
    expect(open_tab(page, "Brief").locator(".checks dd").first).to_have_text("Not checked")


def test_a_conversation_shows_its_work_and_learns(page, own):
    drop(page, june("Spring North", "Spring South"))
    ask(page, "How is Spring South pacing?")
    page.reload()
    expect(ask(page, "and its CPA?")).to_contain_text("campaign Spring South")
    ask(page, "Remember that our CPA target for Spring South is 12")
    expect(open_tab(page, "Performance").locator("tbody tr")).to_contain_text("missed")
    expect(open_tab(page, "Learnings")).to_contain_text("Gives Spring South a CPA goal of USD 12.00")
    press(page, "Forget")
    expect(open_tab(page, "Performance")).to_contain_text("No goals are known")
    assert own.memory().all() == []


def test_changes_made_elsewhere_appear_and_markup_stays_text(page, own, tmp_path):
    name = '<img src=x id="planted"> & Co'
    (tmp_path / "june.csv").write_text(june(name, "Autumn"))
    own.source.import_files([tmp_path / "june.csv"])
    expect(page.locator(".attention")).to_contain_text(name)
    page.get_by_label("As of").press("Tab")  # From the month to the day, which must stay selected.
    for day in ("2025-06-14", "2025-06-13"):
        page.keyboard.press("ArrowDown")
        expect(page.locator(".eyebrow")).to_contain_text(day)
    page.locator("#campaign").select_option(name)
    expect(page.get_by_role("heading", level=1)).to_contain_text(name)
    expect(ask(page, "How is the account pacing?")).to_contain_text(name)
    expect(ask(page, f"Remember that the client at {name} is fussy")).to_contain_text(name)
    expect(open_tab(page, "Learnings")).to_contain_text(name)
    drop(page, "<b id=planted>,x\n1,2\n", "<b id=planted>.csv")
    expect(page.locator(".refused")).to_contain_text("'<b id=planted>', 'x'")
    expect(page.locator("#planted")).to_have_count(0)
