"""Schedules, and the crons' routes through the official client."""

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import islice

import httpx
import pytest
from langgraph_sdk.client import LangGraphClient

from plait.runs.rows import timestamp
from plait.server import Limits, cron_table, crons
from plait.server.schedules import next_time
from tests.runs.deployments import replica
from tests.server.harness import KEYS, eventually

CRON = {"assistant_id": "steps", "input": {"log": []}, "schedule": "0 0 29 2 *"}


@pytest.fixture
def db(tmp_path):
    return tmp_path / "plait.db"


def times(schedule, zone, start, count):
    def following(moment):
        while moment := next_time(schedule, zone, moment):
            yield moment.strftime("%d %H:%M")

    return list(islice(following(datetime.fromisoformat(start).replace(tzinfo=UTC)), count))


@pytest.mark.parametrize(
    ("schedule", "zone", "start", "expected"),
    [
        ("0 9 * * mon-fri", "Asia/Kolkata", "2026-01-02T00:00", ["02 03:30", "05 03:30"]),
        ("@daily", None, "2026-01-02T00:00", ["03 00:00", "04 00:00"]),
        # New York skips 02:00 to 03:00 on 8 March, and has 01:00 to 02:00 twice on 1 November.
        ("30 2 * * *", "America/New_York", "2026-03-07T00:00", ["07 07:30", "08 07:00", "09 06:30"]),
        ("30 1 * * *", "America/New_York", "2026-10-31T00:00", ["31 05:30", "01 05:30", "02 06:30"]),
        ("30 1 * * *", "America/New_York", "2026-11-01T06:10", ["02 06:30"]),
        ("30 * * * *", "America/New_York", "2026-11-01T05:00", ["01 05:30", "01 06:30", "01 07:30"]),
    ],
)
def test_times_in_utc(schedule, zone, start, expected):
    assert times(schedule, zone, start, len(expected)) == expected


def test_bad_crons_are_refused_by_name(db):
    refusals = {
        "Bad minute": {"schedule": "61 * * * *"},
        "not a schedule": {"schedule": "every day"},
        "Bad day-of-month": {"schedule": "0 0 30 2 *"},
        "no time zone": {"timezone": "Mars/Olympus"},
        "IANA": {"timezone": "../etc/passwd"},
        "never fire": {"end_time": "2001-01-01T00:00:00Z"},
        "Did you mean 'second'": {"interrupt_before": ["secnod"]},
        "--allow-webhook": {"webhook": "https://hooks.test/"},
        "no assistant": {"assistant_id": "nobody"},
    }
    with replica(db, limits=Limits(crons=1)) as http:
        for words, fields in refusals.items():
            response = http.post("/runs/crons", json={**CRON, **fields})
            assert response.status_code in (404, 422) and words in response.text, response.text
        assert [http.post("/runs/crons", json=CRON).status_code for _ in range(2)] == [200, 429]


def test_the_official_client(db):
    async def use(app):
        client = LangGraphClient(
            httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
        )
        end = datetime.now(UTC) + timedelta(days=3)
        daily = await client.crons.create(
            "steps",
            schedule="0 9 * * *",
            timezone="Asia/Tokyo",
            input={"log": [1]},
            end_time=end,
            metadata={"a": 1},
        )
        thread = (await client.threads.create())["thread_id"]
        other = await client.crons.create_for_thread(thread, "questions", schedule="@yearly", enabled=False)
        assert "T00:00:00" in daily["next_run_date"] and other["next_run_date"] is None

        async def found(**wanted):
            return [cron["cron_id"] for cron in await client.crons.search(**wanted)]

        assert await found(assistant_id="steps") == await found(metadata={"a": 1}) == [daily["cron_id"]]
        assert await found(thread_id=thread) == await found(enabled=False) == [other["cron_id"]]
        assert await found(sort_by="next_run_date", sort_order="asc") == [daily["cron_id"], other["cron_id"]]

        changed = await client.crons.update(daily["cron_id"], timezone="UTC", metadata={"b": 2})
        assert "T09:00:00" in changed["next_run_date"] and changed["end_time"] == daily["end_time"]
        assert (changed["metadata"], changed["payload"]["input"]) == ({"a": 1, "b": 2}, {"log": [1]})
        assert (await client.crons.update(daily["cron_id"], end_time=None))["end_time"] is None
        assert (await client.crons.update(other["cron_id"], enabled=True))["next_run_date"]
        await client.crons.delete(daily["cron_id"])
        assert await client.crons.count() == 1

    with replica(db) as http:
        http.portal.call(use, http.app)


def make_due(http, when=-1):
    with http.database.transaction() as transaction:
        transaction.execute("update plait_server_crons set next_run_at = ?", (timestamp(when),))


def has_moved_on(http):
    return all(cron.next_run_at > timestamp() for cron in cron_table.having(http.database, {}))


def count_runs(http):
    return http.database.query("select count(*) from plait_runs")[0][0]


def test_times_that_were_missed_make_one_run_however_many_replicas_find_them(db, monkeypatch):
    monkeypatch.setattr(crons, "POLL_SECONDS", 3600)
    with replica(db) as http:
        http.ok("POST", "/runs/crons", {**CRON, "schedule": "@yearly", "on_run_completed": "keep"})
        make_due(http, -5 * 365 * 86400)
        [stale] = cron_table.having(http.database, {})

        async def race():
            await asyncio.gather(*(crons._fire_or_skip(http.app._services, stale) for _ in range(5)))

        http.portal.call(race)
        assert has_moved_on(http) and count_runs(http) == http.ok("POST", "/threads/count", {}) == 1
        make_due(http)
    with replica(db) as http:
        eventually(lambda: has_moved_on(http))
        assert count_runs(http) == 2


def test_a_firing_that_is_refused_is_skipped_and_logged(db, gate, caplog):
    with replica(db) as http:
        thread = http.thread()
        http.start(thread, input={"log": []}, config=gate.config)
        http.ok("POST", f"/threads/{thread}/runs/crons", {**CRON, "multitask_strategy": "reject"})
        make_due(http)
        eventually(lambda: "is busy with run" in caplog.text)
        assert has_moved_on(http) and count_runs(http) == 1
        gate.open()


def test_a_cron_is_its_keys_own_and_stops_with_the_key(db, caplog):
    ann, bob = ({"headers": {"X-Api-Key": KEYS[name]}} for name in ("ann", "bob"))
    with replica(db, api_keys=KEYS) as http:
        path = "/runs/crons/" + http.ok("POST", "/runs/crons", CRON, **ann)["cron_id"]
        run = http.ok("POST", "/runs", {"assistant_id": "steps", "after_seconds": 3600}, **ann)
        assert {
            http.request(verb, path, json={}, **bob).status_code for verb in ("GET", "PATCH", "DELETE")
        } == {404}
        assert http.ok("POST", "/runs/crons/search", {}, **bob) == []
        refused = http.post("/runs/cancel", json={"run_ids": [run["run_id"]]}, **bob)
        assert refused.status_code == 404 and run["thread_id"] not in refused.text
        http.ok("POST", "/runs/cancel", {"status": "all"}, **bob)
        assert (
            http.ok("GET", f"/threads/{run['thread_id']}/runs/{run['run_id']}", **ann)["status"] == "pending"
        )
    with replica(db, api_keys={"bob": KEYS["bob"]}) as http:
        make_due(http)
        eventually(lambda: "can no longer sign in" in caplog.text)
        assert count_runs(http) == 1
