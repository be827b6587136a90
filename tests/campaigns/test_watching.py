"""The watched folder, the alerts, and their delivery to a receiver on loopback."""

import json
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from typer.testing import CliRunner

from plait.campaigns import Analyst
from plait.campaigns.alerts import AlertLog
from plait.campaigns.cli import app
from plait.campaigns.data import ImportOptions, open_workspace
from plait.campaigns.plan.steps import Filter
from plait.campaigns.watching import Watcher
from plait.errors import PlaitError
from tests.campaigns.tables import day, flight, write_table


class Receiver(HTTPServer):
    def __init__(self):
        self.bodies, self.status = [], 200
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/secret-token"

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.server.status == 200:
                self.server.bodies.append(sent["message"])
            self.send_response(self.server.status)
            self.end_headers()

        def log_message(self, *arguments):
            pass


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class Desk:
    def __init__(self, root):
        self.home, self.folder = root / "home", root / "exports"
        self.folder.mkdir()
        self.workspace = open_workspace(self.home)
        self.analyst = Analyst(self.workspace)

    def drop(self, name, rows):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        write_table(path, rows)
        os.utime(path, (0, 1_700_000_000 + path.stat().st_size))  # Long settled, so that no test waits.
        return path

    def watcher(self, **options):
        options = {"folder": self.folder, "learnings": self.analyst.memory().all, **options}
        return Watcher(self.workspace, self.home, **options)

    def morning(self, after_day, rows=None, **options):
        """The round on the morning after `after_day`, with `rows` as that morning's export."""
        if rows:
            self.drop(f"day{after_day}.csv", rows)
        return self.watcher(**options).once(day(after_day + 1))


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def kinds(alerts):
    return sorted((alert.kind, alert.name) for alert in alerts)


def steady(name, days, spend=333, **columns):
    varied = {"Clicks": lambda n: 400 + 7 * n + spend if isinstance(spend, int) else 400 + 7 * n}
    return flight(name, days, spend, **({"Conversions": 10} | varied | columns))


def test_an_alert_fires_once_until_it_clears_and_can_fire_again(desk, receiver):
    def spend(n):
        return {11: 1000, 12: 1000}.get(n, 200 if n <= 10 else 333 if n <= 14 else 50)

    def morning(n):
        return desk.morning(n, steady("Spring", n, spend), destinations=[receiver.url])

    assert kinds(morning(8).fired) == [("off_pace", "Spring")]
    assert (morning(10).fired, len(receiver.bodies)) == ([], 1)
    assert "Spring is under-pacing" in receiver.bodies[0]
    assert kinds(morning(14).cleared) == [("off_pace", "Spring")]
    assert AlertLog(desk.home).active() == []
    assert kinds(morning(19).fired) == [("off_pace", "Spring")]
    assert len(receiver.bodies) == 2


def test_a_healthy_account_is_quiet_and_a_second_round_imports_nothing(desk):
    first, second = desk.morning(10, steady("Spring", 10)), desk.morning(10)
    assert ([each.file for each in first.imported], first.fired) == (["day10.csv"], [])
    assert (second.imported, second.fired) == ([], [])


def test_a_stop_is_one_alert_for_as_long_as_it_lasts(desk):
    def morning(n, last=8):
        return desk.morning(
            n, steady("Fine", n, 330) + steady("Halted", [*range(1, 9), *range(20, last + 1)])
        )

    assert kinds(morning(9).fired) == [("stopped", "Halted")]
    later = morning(18)
    assert (later.fired, later.cleared) == ([], [])
    assert kinds(morning(20, last=20).cleared) == [("stopped", "Halted")]


def test_spend_without_conversions_needs_enough_spend_and_a_goal_of_conversions(desk):
    rows = (
        steady("Fine", 10) + steady("Dry", 10, 330, Conversions=0) + steady("Reach", 10, 335, Conversions=0)
    )
    desk.workspace.import_files([desk.drop("a.csv", rows + steady("Tiny", 10, 5, budget=150, Conversions=0))])
    desk.workspace.set_goal("Reach", "cpm", 9)
    assert kinds(desk.morning(10).fired) == [("no_conversions", "Dry")]


def test_stale_data_fires_until_a_newer_export_arrives(desk):
    desk.morning(10, steady("Spring", 10))
    assert desk.morning(12).fired == []
    assert "3 days are missing" in desk.morning(13).fired[0].message
    assert desk.morning(14).fired == []
    assert kinds(desk.morning(15, steady("Spring", 15)).cleared) == [("stale", "")]


def test_an_alert_follows_a_renamed_campaign(desk):
    assert kinds(desk.morning(10, steady("Spring", 10, 200) + steady("Other", 10)).fired) == [
        ("off_pace", "Spring")
    ]
    renamed = desk.morning(12, steady("Bloom", 12, 200) + steady("Other", 12))
    assert (renamed.fired, renamed.cleared) == ([], [])
    assert kinds(AlertLog(desk.home).active()) == [("off_pace", "Bloom")]


def line_items(days, dear_from, dear_until=99):
    def line(name, spend, conversions):
        return flight("Spring", days, spend, budget=None, Conversions=conversions, **{"Line Item": name})

    return line("Cheap", 100, 10) + line("Dear", 120, lambda n: 2 if dear_from <= n <= dear_until else 10)


def test_a_rule_is_a_saved_plan_that_moves_with_the_data(desk):
    desk.morning(10, line_items(10, 11))
    reply = desk.analyst.ask("Tell me when any line item's CPA over 7 days passes 40")
    assert reply["confidence"] == 1
    assert desk.morning(10).fired == []
    (alert,) = desk.morning(17, line_items(17, 11)).fired
    assert (alert.kind, alert.name) == ("rule", "Dear")
    assert "CPA 60.00" in alert.message and "2025-06-11 to 2025-06-17" in alert.message
    assert desk.morning(18, line_items(18, 11)).fired == []
    assert AlertLog(desk.home).active("someone else") == []
    assert desk.morning(18, user_id="someone else", learnings=list).cleared == []
    assert kinds(desk.morning(25, line_items(25, 11, 18)).cleared) == [("rule", "Dear")]


@pytest.mark.parametrize(
    ("message", "names"),
    [
        ("alert me if CPA goes above 15", [""]),
        ("alert me if CPA goes above 50", []),
        ("tell me if CPA ever goes above 15", [""]),
        ("tell me if CPA is ever above 15", [""]),
        ("alert me when total spend passes 3,000", [""]),
        ("alert me if any line item spends over 110 in a day", ["Dear"]),
        ("alert me if any line item's spend yesterday is zero", []),
        ("let me know when daily spend exceeds 200", [""]),
        ("let me know when daily spend exceeds 500", []),
        ("notify me when Dear's conversions drop below 3 yesterday", [""]),
        ("tell me when any line item spends more than 800 in the last 7 days", ["Dear"]),
        ("tell me whenever a line item has a CPA over 40", ["Dear"]),
        ("warn me when spend this month hits 3,000", [""]),
        ("alert me when the running total of spend passes 3,700", [""]),
        ("alert me when the running total of spend passes 3,800", []),
        ("alert me when the running total of spend this month passes 3,700", [""]),
        ("alert me when the 7 day moving average of spend is above 210", [""]),
        ("alert me when the 7 day moving average of spend is above 230", []),
        ("alert me when any line item's conversions fall by more than 50% week over week", ["Dear"]),
    ],
)
def test_rules_in_other_words(desk, import_tables, message, names):
    desk.home.mkdir()
    import_tables(desk.home, [line_items(17, 11)])
    assert "Saved as an alert rule" in desk.analyst.ask(message)["final_response"]
    assert [alert.name for alert in desk.morning(17).fired] == names


@pytest.mark.parametrize(
    "message",
    [
        "alert me when CPA in France passes 40",
        "alert me when ROAS drops below 2",
        "alert me when something is odd",
        "tell me when spend peaked",
        "tell me when the budget runs out",
        "tell me if CPA is above 40",
        "let me know if CPA is above 40",
        "drop the 3 worst line items to hit our goal",
    ],
)
def test_a_question_or_an_unclear_rule_saves_nothing(analyst_of, message):
    analyst = analyst_of(line_items(10, 5))
    state = analyst.ask(message)
    assert analyst.memory().all() == []
    assert ("No rule was saved" in state["final_response"]) == message.startswith("alert")


def test_a_rule_is_for_the_item_in_view_and_says_so(desk):
    desk.morning(17, line_items(17, 11))
    desk.analyst.ask("alert me if CPA goes above 50", within=[Filter("line_item", ("Dear",))])
    (alert,) = desk.morning(17).fired
    assert "CPA 60.00" in alert.message and alert.message.endswith("goes above 50, for line item Dear.")
    assert "on line item Dear" in desk.analyst.ask("what do you remember?")["final_response"]


def test_a_forgotten_rule_clears_its_alerts(desk):
    desk.morning(17, line_items(17, 11))
    desk.analyst.ask("alert me when any line item's CPA passes 40")
    desk.morning(17)
    desk.analyst.ask("forget that")
    assert kinds(desk.morning(17).cleared) == [("rule", "Dear")]


def test_a_file_that_needs_an_answer_is_held_until_it_gets_one(desk):
    desk.morning(10, steady("Brand", 10))
    other = desk.drop("other.csv", steady("Brand", 10, 4000, budget=120_000, Impressions=7))
    (held,) = desk.morning(10).held
    assert (held.path, bool(held.choices), len(desk.workspace.imports())) == (str(other), True, 1)
    assert desk.morning(10).held == []
    desk.workspace.import_files([other], ImportOptions(client="Bolt"))
    answered = desk.morning(10)
    assert (answered.imported, kinds(answered.cleared)) == ([], [("held_file", str(other))])
    assert [each.clients for each in desk.workspace.imports()] == [(), ("Bolt",)]


def test_a_bad_file_is_held_and_stops_nothing_else(desk):
    desk.drop("notes.txt", [{"Dear": "diary"}])
    for passing in ("~$book.xlsx", ".hidden.csv", "big.csv.crdownload"):
        desk.drop(passing, [{"not": "yet"}])
    outcome = desk.morning(10, steady("Spring", 10))
    assert ([Path(file.path).name for file in outcome.held], len(outcome.imported)) == (["notes.txt"], 1)
    (desk.folder / "notes.txt").unlink()
    assert [alert.kind for alert in desk.morning(10).cleared] == ["held_file"]


def test_a_file_that_grows_replaces_its_earlier_self(desk):
    for days in (5, 10):
        desk.drop("running.csv", steady("Spring", days))
        desk.morning(days)
    assert [each.rows for each in desk.workspace.imports()] == [10]


def test_a_file_that_is_still_being_written_waits(desk, monkeypatch):
    path = write_table(desk.folder / "slow.csv", steady("Spring", 5))
    monkeypatch.setattr(
        "plait.campaigns.alerts.inbox.time.sleep", lambda _: write_table(path, steady("Spring", 10))
    )
    assert desk.morning(10).imported == []
    monkeypatch.setattr("plait.campaigns.alerts.inbox.time.sleep", lambda _: None)
    assert [each.rows for each in desk.morning(10).imported] == [10]


def test_an_import_that_was_removed_does_not_come_back(desk):
    desk.morning(10, steady("Spring", 10))
    desk.workspace.remove("day10.csv")
    assert desk.morning(10).imported == []


def test_a_folder_inside_is_a_clients_once_that_is_confirmed(desk):
    first = desk.drop("Acme/a.csv", steady("Brand", 5))
    desk.drop("Acme/b.csv", steady("Brand", range(6, 11)))
    assert [file.choices[0].options for file in desk.morning(10).held] == [{"client": "Acme"}] * 2
    desk.workspace.import_files([first], ImportOptions(client="Acme"))
    assert [(each.file, each.clients) for each in desk.morning(10).imported] == [("b.csv", ("Acme",))]


def test_a_destination_that_is_down_gets_the_alert_later_and_its_secret_is_not_shown(desk, receiver):
    receiver.status = 500
    (failure,) = desk.morning(10, steady("Spring", 10, 100), destinations=[receiver.url]).failures
    assert "secret-token" not in failure and b"secret-token" not in (desk.home / "alerts.sqlite").read_bytes()
    receiver.status = 200
    (desk.home / "notify.txt").write_text(f"\ufeff# The desk\r\n{receiver.url}\r\n", encoding="utf-8")
    assert (desk.morning(10).failures, desk.morning(10).failures, len(receiver.bodies)) == ([], [], 1)
    with pytest.raises(PlaitError, match=r"^Destination 1 \(nowhere://\.\.\.\) is not"):
        desk.watcher(destinations=["nowhere://secret-token"])


def test_two_watchers_at_once_send_an_alert_once_and_a_name_pings_nobody(desk, receiver):
    desk.drop("a.csv", steady("@everyone <!channel>", 10, 100))
    with ThreadPoolExecutor(2) as pool:
        rounds = list(pool.map(lambda _: desk.morning(10, destinations=[receiver.url]), range(2)))
    assert sorted(len(each.fired) for each in rounds) == [0, 1]
    (body,) = receiver.bodies
    assert "everyone" in body and "@everyone" not in body and "<!channel" not in body


def test_a_preview_writes_and_sends_nothing(desk, receiver):
    desk.workspace.import_files([desk.drop("a.csv", steady("Spring", 10, 100))])
    assert kinds(desk.watcher(destinations=[receiver.url]).preview(day(11))) == [("off_pace", "Spring")]
    assert (receiver.bodies, AlertLog(desk.home).active()) == ([], [])


def test_the_commands(desk, receiver, monkeypatch):
    def run(*arguments):
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    monkeypatch.setenv("PLAIT_HOME", str(desk.home))
    monkeypatch.setenv("PLAIT_NOTIFY", receiver.url)
    desk.drop("a.csv", steady("Spring", 10, 100))
    receiver.status = 503
    first = run("watch", str(desk.folder), "--once", "--stale-days", "99999")
    assert (first.exit_code, "Imported a.csv" in first.output, "Alert: Off pace" in first.output) == (
        1,
        True,
        True,
    )
    receiver.status = 200
    second = run("watch", str(desk.folder), "--once", "--stale-days", "99999")
    assert (second.exit_code, second.output, len(receiver.bodies)) == (0, "", 1)
    (alert,) = json.loads(run("alerts", "--json").output)["alerts"]
    assert (alert["kind"], alert["name"], alert["delivered"]) == ("off_pace", "Spring", True)


def test_alerts_and_rules_of_format_1_still_count(desk):
    desk.workspace.import_files([desk.drop("a.csv", line_items(17, 11))])
    shutil.copy(Path(__file__).with_name("alerts-format-1.sqlite"), desk.home / "alerts.sqlite")
    shutil.copy(Path(__file__).with_name("learnings-with-scope.sqlite"), desk.home / "analyst.sqlite")
    analyst = Analyst.open(desk.home)
    outcome = desk.morning(17, learnings=analyst.memory().all)
    assert (outcome.fired, outcome.cleared) == ([], [])
    assert kinds(AlertLog(desk.home).active()) == [("rule", "Dear")]
    (goal,) = analyst.ask("Are we meeting our goal?")["agent_results"]["performance_diagnosis"]["goals"]
    assert (goal["name"], goal["goal"]) == ("Spring", 12)
