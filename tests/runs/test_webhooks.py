"""Where webhooks may go, and how they are tried again. Every delivery is to a receiver on loopback."""

import pytest

from plait.errors import PlaitError
from plait.runs.rows import timestamp
from plait.server import webhooks
from plait.server.settings import Http, Settings, Webhooks, WebhookUrls
from plait.server.webhook_policy import WebhookPolicy
from tests.runs.deployments import replica
from tests.server.harness import eventually

RUN = {"assistant_id": "steps", "input": {"log": []}}


@pytest.fixture
def db(tmp_path, monkeypatch):
    monkeypatch.setattr(webhooks, "POLL_SECONDS", 0.01)
    return tmp_path / "plait.db"


def waiting(http):
    return http.database.query("select tries, due_at from plait_server_webhooks")


@pytest.mark.parametrize(
    ("url", "is_allowed"),
    [
        ("https://hooks.test/a?token=1", True),
        ("http://HOOKS.test:8080/", True),
        ("https://eu.team.test/", True),
        ("http://localhost:9000/", True),
        ("http://[::1]:9000/", True),
        ("http://localhost:9001/", False),
        ("https://team.test/", False),
        ("https://otherteam.test/", False),
        ("https://hooks.test.other.test/", False),
        ("https://hooks.test@other.test/", False),
        ("https://other.test#@hooks.test/", False),
        ("https://other.test/?hooks.test", False),
        ("ftp://hooks.test/", False),
        ("https://hooks.test:99999/", False),
        ("https://hooks.test/\n", False),
        ("/hook", False),
        ("https://hooks.test/" + "a" * 3000, False),
    ],
)
def test_only_the_hosts_that_were_named(url, is_allowed):
    policy = WebhookPolicy(["hooks.test", "*.team.test", "localhost:9000", "[::1]:9000"], Settings())
    assert (policy.problem_with(url) is None) == is_allowed
    assert WebhookPolicy([], Settings()).problem_with(url)


def test_the_projects_rules():
    def problem(url, http=None, **rules):
        urls = WebhookUrls(allowed_domains=["hooks.test", "localhost"], **rules)
        return WebhookPolicy([], Settings(http=http or Http(), webhooks=Webhooks(url=urls))).problem_with(url)

    assert problem("http://hooks.test") is None
    assert "https://" in problem("http://hooks.test", require_https=True)
    assert "port 80" in problem("http://hooks.test", allowed_ports=[443])
    assert "own machine" in problem("http://localhost", disable_loopback=True)
    assert "turned off" in problem("http://hooks.test", Http(disable_webhooks=True))
    for host in ("https://hooks.test", "*", "", "hooks.test/path"):
        with pytest.raises(PlaitError, match="not a host"):
            WebhookPolicy([host], Settings())


def test_a_delivery_is_tried_again_later_each_time_and_after_a_restart(db, receiver, monkeypatch):
    monkeypatch.setattr(webhooks, "PAUSES", (0, 3600))
    receiver.statuses = [503, 429]
    settings = Settings(webhooks=Webhooks(headers={"Authorization": "Bearer ours"}))
    with replica(db, settings=settings) as http:
        http.ok("POST", "/runs/wait", {**RUN, "webhook": f"{receiver.url}?token=t"})
        eventually(lambda: waiting(http)[0][1] > timestamp(3000))
        assert len(receiver.received) == 2
    with replica(db, settings=settings) as http:
        with http.database.transaction() as transaction:
            transaction.execute("update plait_server_webhooks set due_at = ?", (timestamp(),))
        eventually(lambda: not waiting(http))
    seen = [
        (path, headers["Authorization"], headers["Cookie"], body) for path, headers, body in receiver.received
    ]
    assert seen == [("/hook?token=t", "Bearer ours", None, seen[0][3])] * 3


@pytest.mark.parametrize(("statuses", "tries"), [([307], 1), ([404], 1), ([500] * 9, 3)])
def test_a_delivery_is_given_up_and_no_redirect_is_followed(
    db, receiver, monkeypatch, caplog, statuses, tries
):
    monkeypatch.setattr(webhooks, "PAUSES", (0, 0))
    receiver.statuses = statuses.copy()
    with replica(db) as http:
        http.ok("POST", "/runs/wait", {**RUN, "webhook": f"{receiver.url}?token=t"})
        eventually(lambda: not waiting(http))
    assert [path for path, _, _ in receiver.received] == ["/hook?token=t"] * tries
    assert f"given up after try {tries}" in caplog.text and "token" not in caplog.text


def test_a_host_that_is_no_longer_allowed_is_not_called(db, receiver):
    with replica(db) as http:
        run = http.start(http.thread(), input={"log": []}, after_seconds=3600, webhook=receiver.url)
    with replica(db, webhook_hosts=[]) as http:
        assert http.post("/runs", json={**RUN, "webhook": receiver.url}).status_code == 422
        http.ok("POST", f"{run}/cancel")
        eventually(lambda: not waiting(http))
    assert receiver.received == []
