import io
import os
import re
import subprocess
import sys
import zipfile

import httpx
import pytest
from starlette.testclient import TestClient

from plait.campaigns import Analyst
from plait.campaigns.data import OnlyAccounts
from plait.campaigns.ui.app import create_app
from plait.campaigns.ui.flags import FlagButton, with_buttons
from tests.campaigns.ui.reports import june
from tests.campaigns.ui.using import answer_html, upload


def test_other_sites_and_hosts_are_refused(client, own):
    foreign = client.post("/imports?name=a.csv", content=june(), headers={"Origin": "https://example.test"})
    assert foreign.status_code == 403
    assert client.get("/views", headers={"Host": "example.test"}).status_code == 403
    assert own.source.imports() == []
    assert "script-src 'self'" in client.get("/").headers["Content-Security-Policy"]


def test_limits_are_stated_and_nothing_is_kept(client, own):
    for body in (b"x" * 100_001, iter([june().encode()] * 200)):
        refused = upload(client, body)
        assert refused.status_code == 413 and "100,000 bytes" in refused.json()["detail"]
    assert own.source.imports() == []
    assert client.post("/conversations/one/turns", json={"text": "x" * 70_000}).status_code == 413
    assert "2,000 characters" in client.post("/conversations/one/turns", json={"text": "x" * 2001}).text


def test_bad_input_is_named(client):
    replies = {
        "three-letter": upload(client, june(), currency="dollars"),
        "date_order": upload(client, june(), date_order="sideways"),
        "before it starts": upload(client, june(), period=["2025-02-01", "2025-01-01"]),
        "needs a name": upload(client, june(), ".."),
        "a.csv is empty": upload(client, "", "a.csv"),
        "as_of": client.get("/views?as_of=soon"),
        "$.text": client.post("/conversations/one/turns", json={"text": " "}),
        "letters, digits": client.get("/conversations/a.b"),
        "no import": client.delete("/imports/none"),
        "Add an export": client.get("/brief.html"),
    }
    for words, reply in replies.items():
        assert reply.status_code == 422 and words in reply.json()["detail"]


def test_either_of_two_rival_columns_can_be_chosen(client):
    html = upload(client, "Date,Campaign,Cost,Spend\n2025-01-01,A,1,2\n").json()["html"]
    assert re.findall(r'data-value="(\w+)" data-field="spend"', html) == ["Cost", "Spend"]


def test_charts_give_each_days_figures_and_say_what_kind_a_name_is(client):
    upload(client, june())
    assert "<title>2025-06-15\nEven plan: 5,000.00\nActual: 6,000.00" in client.get("/views").text
    rows = [f"A,{age},{gender},500,{n * 50}" for n, age in enumerate(("18", "25"), 1) for gender in "FM"]
    upload(client, "\n".join(["Campaign,Age,Gender,Spend,Conversions", *rows]), "ages.csv", currency="EUR")
    html = client.get("/views", params={"account": "Plain table (EUR)"}).text
    assert "<span>18 (age band)</span>" in html and "<span>F (gender)</span>" in html


def test_a_file_name_is_never_a_path(client, own):
    assert upload(client, june(), "../up/Relatório [1].csv").status_code == 200
    assert [each.file for each in own.source.imports()] == ["Relatório [1].csv"]


def test_a_fault_shows_no_detail(client, own, monkeypatch):
    def fail(*args, **kwargs):
        raise RuntimeError("a private detail")

    upload(client, june())
    monkeypatch.setattr(Analyst, "brief", fail)
    monkeypatch.setattr(Analyst, "stream", fail)
    answer, reply = answer_html(client, "pacing?"), client.get("/views")
    assert reply.status_code == 500 and reply.json()["detail"] in answer
    assert "private" not in reply.text + answer and "Traceback" not in reply.text


def test_each_account_has_its_own_brief(client):
    upload(client, june("Spring"), "us.csv")
    upload(client, june("Spring", "Autumn", currency="EUR"), "eu.csv")

    def spend(**selection):
        return re.search(r"<dt>Spend</dt><dd><b>(.*?)</b>", client.get("/views", params=selection).text)[1]

    assert spend(account="Plain table (USD)") == "USD 6,000"
    assert spend(account="Plain table (EUR)") == "EUR 12,000"
    assert spend(account="Plain table (EUR)", campaign="Spring") == "EUR 6,000"
    assert spend(account="Plain table (USD)", campaign="Spring", as_of="2025-06-10") == "USD 4,000"


def test_downloads_hold_the_selection(client):
    upload(client, june("Spring", "=Autumn"))
    report = client.get("/brief.html?campaign=Spring")
    assert "attachment" in report.headers["Content-Disposition"]
    assert "Spring" in report.text and "Autumn" not in report.text
    with zipfile.ZipFile(io.BytesIO(client.get("/brief-tables.zip").content)) as tables:
        assert b"'=Autumn" in tables.read("pacing.csv")


def test_a_source_that_is_not_a_workspace_takes_no_uploads(client, own, tmp_path):
    upload(client, june())
    app = create_app(Analyst(OnlyAccounts(own.source, own.source.accounts())), "default", home=tmp_path)
    with TestClient(app, base_url="http://127.0.0.1") as warehouse:
        html = warehouse.get("/").text + warehouse.get("/views").text
        assert "over-pacing" in html and 'data-action="pick"' not in html and "Set a budget" not in html
        assert "reads a warehouse" in upload(warehouse, june()).json()["detail"]


@pytest.mark.parametrize(
    ("message", "choices"),
    [
        ("Give --decimal . or --decimal ,", [("decimal", ".", ""), ("decimal", ",", "")]),
        ("Correct it, or give --decimal.", [("decimal", "", "")]),
        ("Give --date-order or --map.", [("date_order", "", ""), ("columns", "", "")]),
        ("If so, give --map spend=COLUMN.", [("columns", "", "spend")]),
        ('To change that, give --map "clicks=Clicks ("all")"', [("columns", 'Clicks ("all")', "clicks")]),
        ("The campaign 'A --b' is new.", []),
    ],
)
def test_flags_become_choices(message, choices):
    found = [piece for piece in with_buttons(message) if isinstance(piece, FlagButton)]
    assert [(each.option, each.value, each.field) for each in found] == choices


def test_the_command_serves_while_the_command_line_imports(tmp_path):
    plait = [sys.executable, "-c", "from plait.cli import main; main()", "campaigns"]
    options = {"env": os.environ | {"PLAIT_HOME": str(tmp_path)}, "text": True}
    (tmp_path / "june.csv").write_text(june())
    with subprocess.Popen([*plait, "ui", "--port", "0"], stdout=subprocess.PIPE, **options) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                assert "sample account (synthetic)" in client.get("/views").text
                subprocess.run([*plait, "import", tmp_path / "june.csv"], check=True, **options)
                assert "over-pacing" in client.get("/views").text
            port = url.rpartition(":")[2]
            second = subprocess.run([*plait, "ui", "--port", port], capture_output=True, **options)
            assert second.returncode and "Choose another --port" in second.stderr
        finally:
            server.terminate()


def test_the_page_never_tells_its_user_to_run_a_command(client):
    questions = [
        "How is pacing?",
        "Remember that the budget is 5000",
        "Forget 1234abcd",
        "Spend on Mars?",
        "hello",
    ]
    seen = [answer_html(client, "How is pacing?"), client.get("/").text, client.get("/views").text]
    for number, text in enumerate(["Campaign,Outlay\nA,1\n", "Date,Campaign,Clicks\n2025-06-01,A,1\n", "x"]):
        seen.append(upload(client, text, f"{number}.csv").json().get("html", ""))
    upload(client, "Date,Campaign,Spend\n2025-06-01,B,5\n2025-06-02,B,6\n")
    seen += [answer_html(client, question) for question in questions]
    seen += [
        client.get("/views", params=params).text
        for params in ({}, {"as_of": "1999-01-01"}, {"campaign": "Z"})
    ]
    seen += [client.delete(f"/{kind}/gone").text for kind in ("imports", "learnings", "budgets")]
    seen += [client.get(f"/static/{script}.js").text for script in ("page", "imports", "chat")]
    assert re.findall(r".{0,40}(?:plait campaigns|\s--[a-z]|PLAIT_).{0,40}", "\n".join(seen)) == []
