import json
import os
import queue
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from playwright.sync_api import expect

from plait.campaigns.alerts import AlertLog
from tests.campaigns.ui.reports import daily, june
from tests.campaigns.ui.using import ask, drop, open_tab, press, upload


@pytest.fixture
def receiver():
    """An Apprise URL on loopback, and the messages that reach it."""
    received = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.put(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"json://127.0.0.1:{server.server_port}", received
        server.shutdown()


def test_alerts_come_and_go_with_the_data_and_the_page_records_none(page, tmp_path):
    drop(page, june("Spring"))
    alerts = open_tab(page, "Alerts").locator(".open-alerts")
    expect(alerts).to_contain_text("Spring is over-pacing")
    expect(alerts).to_contain_text("Stale data")
    ask(page, "Tell me when any campaign's CPA over 7 days passes 15")
    expect(alerts).to_contain_text("Your rule")
    expect(page.locator("#alert-count")).to_have_text("3")

    press(page, "Remove the rule")
    open_tab(page, "Pacing")
    press(page, "Edit Spring")
    page.get_by_role("form", name="Edit the budget").get_by_label("Amount").fill("12000")
    press(page, "Save")
    expect(page.locator("#alert-count")).to_have_text("1")
    assert AlertLog(tmp_path / "home").active() == []


def test_watching_imports_what_arrives_asks_on_the_page_and_sends_alerts(page, tmp_path, receiver):
    (destination, received), inbox = receiver, tmp_path / "inbox"
    inbox.mkdir()

    def arrive(name, text):
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (0, 1_700_000_000))  # Long settled, so that the watcher need not wait.
        (tmp_path / name).rename(inbox / name)

    arrive("first.csv", daily(1, 7, Brand=100))
    command = ["campaigns", "ui", "--port", "0", "--watch", inbox, "--notify", destination]
    with subprocess.Popen(
        [sys.executable, "-c", "from plait.cli import main; main()", *command],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PLAIT_HOME": str(tmp_path / "watched")},
    ) as server:
        try:
            page.goto(next(line for line in server.stdout if "is at" in line).split()[-1])
            assert "Stale data" in received.get(timeout=60)
            expect(open_tab(page, "Alerts")).to_contain_text("and sent")

            arrive("second.csv", daily(1, 7, Brand=900))
            assert "second.csv was not imported" in received.get(timeout=60)
            press(page, "Answer for second.csv")
            page.get_by_role("radio", name="another client").check()
            page.get_by_label("Name of the client").fill("Globex")
            press(page, "Go on")
            expect(page.locator(".import", has_text="second.csv")).to_contain_text("Globex")
            expect(page.locator(".held")).to_have_count(0)
        finally:
            server.terminate()


def test_only_a_held_file_can_be_imported_by_its_path(client, own, tmp_path):
    (tmp_path / "private.csv").write_text(june())
    assert client.post("/held", params={"path": str(tmp_path / "private.csv")}).status_code == 422
    assert own.source.imports() == []


def test_a_damaged_record_of_alerts_leaves_the_rest_of_the_page(client, tmp_path):
    upload(client, june())
    (tmp_path / "home" / "alerts.sqlite").write_text("not a database, but long enough to be taken for one")
    html = client.get("/views").text
    assert "over-pacing" in html and "cannot be used" in html and "No alert is open" not in html
