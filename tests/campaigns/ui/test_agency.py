"""Several clients, over several mornings."""

import csv
import io
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect
from starlette.testclient import TestClient

import plait.campaigns.data
from plait.campaigns.ui.app import create_app
from plait.campaigns.ui.flags import with_buttons
from tests.campaigns.ui.reports import daily, spent
from tests.campaigns.ui.using import answer_html, ask, drop, open_tab, press, upload


def month_of(page, client):
    return open_tab(page, "Portfolio").locator("tbody", has_text=client).locator('[data-label^="Month"]')


def test_two_clients_stay_apart_through_questions_and_renames(page, own):
    page.get_by_label("Client of the files").first.fill("Acme")
    drop(page, daily(1, 7, Brand=100, Generic=300), "acme-7.csv")
    expect(page.locator(".import .whose")).to_contain_text("Acme Plain table")

    drop(page, daily(1, 7, Brand=900), "other-7.csv")
    dialog = page.get_by_role("dialog", name="other-7.csv needs an answer")
    press(dialog, "Not now")
    assert len(own.source.imports()) == 1
    page.get_by_role("button", name="Answer", exact=True).click()
    dialog.get_by_role("radio", name="another client").check()
    dialog.get_by_label("Name of the client").fill("Globex")
    press(dialog, "Go on")
    expect(page.locator(".import", has_text="other-7.csv").locator(".whose")).to_contain_text("Globex")

    drop(page, daily(3, 9, Brand=100, Search=300), "acme-9.csv")  # The next morning needs no answer.
    expect(page.locator(".renames")).to_contain_text("Generic is now Search")
    expect(month_of(page, "Acme")).to_have_text(f"{spent(1, 9, 100, 300):,}")
    expect(month_of(page, "Globex")).to_have_text(f"{spent(1, 7, 900):,}")
    expect(page.locator("#portfolio-table tbody", has_text="Globex")).to_contain_text("2 days behind")

    press(page, "Globex")
    expect(page.locator(".tile:visible").first).to_contain_text(f"USD {spent(1, 7, 900):,}")
    for tab in ("Pacing", "Performance", "Alerts", "Data", "Learnings", "Portfolio"):
        expect(open_tab(page, tab)).not_to_contain_text(re.compile("acme|Search", re.I), use_inner_text=True)
        expect(page.locator("#client")).to_be_visible()
        expect(page.locator("#client")).to_have_value("Globex")

    page.locator("#client").select_option("Acme")
    open_tab(page, "Data")
    press(page, "Keep Generic and Search apart")
    expect(page.locator("#campaign option")).to_have_text(["All campaigns", "Brand", "Generic", "Search"])
    page.get_by_text("Rename by hand").click()
    page.get_by_label("Old name").fill("Generik")
    page.get_by_label("New name", exact=True).fill("Search")
    press(page, "Rename the item")
    expect(page.locator("#rename-item .failure")).to_contain_text("Did you mean 'Generic'")
    page.get_by_label("Old name").fill("Generic")
    press(page, "Rename the item")
    expect(page.locator(".renames")).to_contain_text("confirmed")
    page.get_by_label("Client to rename").select_option("Acme")
    page.get_by_label("Its new name").fill("Acme Corp")
    press(page, "Rename the client")
    expect(month_of(page, "Acme Corp")).to_have_text(f"{spent(1, 9, 100, 300):,}")


def test_an_import_is_given_another_owner_and_replaced_by_its_correction(page, own):
    drop(page, daily(1, 7, Brand=100), "first.csv")
    press(page, "Change the client or platform")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Client").fill("Acme")
    dialog.get_by_label("Platform").fill("Criteo")
    press(dialog, "Save")
    expect(page.locator(".import .whose")).to_contain_text("Acme Criteo")

    with page.expect_file_chooser() as chooser:
        press(page, "Replace first.csv")
    content = daily(1, 7, Brand=500).encode()
    chooser.value.set_files({"name": "second.csv", "mimeType": "text/csv", "buffer": content})
    expect(page.locator(".import h2")).to_have_text(["second.csv"])
    expect(page.locator(".import .whose")).to_contain_text("Acme Criteo")
    expect(month_of(page, "Acme")).to_have_text(f"{spent(1, 7, 500):,}")


@pytest.fixture
def agency(client):
    upload(client, daily(1, 7, Brand=100), "google.csv", client="Acme", platform="Google Ads")
    upload(client, daily(1, 7, Social=40), "meta.csv", client="Acme", platform="Meta")
    upload(client, daily(1, 7, Brand=900), "globex.csv", client="Globex")
    return client


def test_a_clients_platforms_are_summed_split_and_briefed(agency):
    html = agency.get("/views", params={"client": "Acme"}).text
    google, meta = spent(1, 7, 100), spent(1, 7, 40)
    assert f"{google + meta:,}<small>Google Ads {google}\nMeta {meta}" in html
    assert "can each claim the same conversion" in html
    assert set(re.findall(r"<dt>Spend</dt><dd><b>(.*?)</b>", html)) == {f"USD {google}", f"USD {meta}"}
    assert "Globex" not in agency.get("/brief.html", params={"client": "Acme"}).text
    assert "no delivery of Gone" in agency.get("/views", params={"client": "Gone"}).text


def test_the_chat_follows_the_filters_and_each_client_has_its_conversation(page, agency):
    page.reload()
    total = f"{spent(1, 7, 100, 40, 900):,}.00"
    expect(ask(page, "How much did we spend?").locator(".lead").first).to_contain_text(total)
    page.locator("#client").select_option("Acme")
    expect(page.locator(".turn")).to_have_count(0)
    expect(page.locator("#chat-scope")).to_have_text("Asking about Acme.")
    for field, choice, amounts in (
        ("#client", "Acme", (100, 40)),
        ("#campaign", "Brand", (100,)),
        ("#account", "Acme, Meta (USD)", (40,)),
    ):
        page.locator(field).select_option(choice)
        lead = ask(page, "How much did we spend?").locator(".lead").first
        expect(lead).to_contain_text(f"USD {spent(1, 7, *amounts):,}.00")

    press(page, "Reset")
    ask(page, "Remember that our CPA target is 5")
    expect(open_tab(page, "Learnings")).to_contain_text("our CPA target is 5")
    page.locator("#client").select_option("Globex")
    expect(open_tab(page, "Learnings")).to_contain_text("Nothing yet")
    expect(open_tab(page, "Performance")).to_contain_text("No goals are known")
    press(page, "History")
    expect(page.locator("#history")).to_contain_text("No conversations yet about Globex")


def test_a_note_is_shown_only_with_the_client_that_it_was_said_of(agency):
    answer_html(agency, "Remember that they are about to leave us", client="Globex")
    assert "about to leave" in agency.get("/views", params={"client": "Globex"}).text
    assert "about to leave" not in agency.get("/views", params={"client": "Acme"}).text


def test_other_clients_notes_do_not_crowd_out_a_clients_own(agency, own):
    own.for_client("Acme").ask("Remember that Brand is paused on Sundays")
    for colour in ("red", "green", "blue", "black", "white"):
        own.for_client("Globex").ask(f"Remember that Brand must never be {colour}")
    notes = own.for_client("Acme").ask("How much did Brand spend?")["relevant_learnings"]
    assert [note["content"] for note in notes] == ["Brand is paused on Sundays"]


def test_a_page_for_one_client_shows_no_other(agency, own, tmp_path):
    app = create_app(own, "default", home=tmp_path, client="Acme")
    with TestClient(app, base_url="http://127.0.0.1") as only:
        html = only.get("/views", params={"client": "Globex"}).text + answer_html(only, "spend by client")
    assert "google.csv" in html and "globex" not in html.lower()


def test_budget_moves_are_shown_and_download_once_with_a_sum_of_zero(client, own):
    header = "Date,Campaign,Currency,Spend,Impressions,Clicks,Conversions,Budget,Start date,End date\n"
    for name, spend, platform in (("=Slow", 100, "Meta"), ("Quick", 400, "Google Ads")):
        rows = [
            f"2025-06-{d:02},{name},USD,{spend},9000,300,40,9000,2025-06-01,2025-06-30\n"
            for d in range(1, 16)
        ]
        upload(client, header + "".join(rows), f"{platform}.csv", client="Acme", platform=platform)
    assert "No budget moves" in client.get("/budget-moves.csv").text
    own.source.set_goal("Quick", "cpa", 12)

    assert client.get("/views").text.count("Proposed budget moves <small>") == 1
    assert "Proposed budget moves" in client.get("/brief.html").text
    rows = list(csv.DictReader(io.StringIO(client.get("/budget-moves.csv").content.decode("utf-8-sig"))))
    assert [(row["Name"], row["Change"], row["New budget"]) for row in rows] == [
        ("'=Slow", "-3000", "6000.0"),
        ("Quick", "3000", "12000.0"),
    ]


def test_every_flag_that_an_import_can_name_becomes_a_button():
    sources = Path(plait.campaigns.data.__file__).parent.rglob("*.py")
    flags = {flag for path in sources for flag in re.findall(r"(?<=[ \"])--[a-z][a-z-]+", path.read_text())}
    assert "--currency" in flags
    assert [flag for flag in flags if flag in with_buttons(flag)] == []
