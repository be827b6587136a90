import threading

import pytest
from playwright.sync_api import expect
from starlette.testclient import TestClient

from plait.campaigns import Analyst
from plait.campaigns.ui.app import create_app
from plait.campaigns.ui.chat import QUESTIONS_AT_ONCE
from plait.campaigns.ui.conversations import Conversations, Turn
from tests.campaigns.ui.reports import june
from tests.campaigns.ui.using import answer_html, ask, drop, press, send, upload


@pytest.fixture
def go_on(monkeypatch):
    """While this is cleared, answers stop after their first step."""
    event, stream = threading.Event(), Analyst.stream

    def held(*args, **kwargs):
        for item in stream(*args, **kwargs):
            yield item
            event.wait(60)

    monkeypatch.setattr(Analyst, "stream", held)
    event.set()
    yield event
    event.set()


def test_a_reload_during_an_answer_hides_no_turn_and_shows_the_latest(page, go_on):
    drop(page, june("Spring", "Autumn"))
    for _ in range(3):
        ask(page, "How is the account pacing?")
    go_on.clear()
    expect(send(page, "How is Autumn pacing?").locator(".steps li")).to_have_count(1)
    send(page, "and its CPA?")
    expect(page.locator(".turn[data-turn]")).to_have_count(5)

    page.reload()
    expect(page.locator(".answer[aria-busy=true]")).to_have_count(2)
    expect(page.get_by_text("and its CPA?")).to_be_in_viewport()
    go_on.set()
    expect(page.locator(".answer[aria-busy=false]")).to_have_count(5)
    expect(page.locator(".answer").last).to_contain_text("Autumn")
    expect(page.locator(".answer").last).not_to_contain_text("Spring")
    page.reload()
    expect(page.get_by_text("and its CPA?")).to_be_in_viewport()
    expect(page.locator(".question").first).not_to_be_in_viewport()


def test_conversations_are_listed_reopened_and_deleted(page, url):
    drop(page, june("Spring", "Autumn"))
    ask(page, "How is Autumn pacing?")
    press(page, "New conversation")
    ask(page, "How is Spring pacing?")
    expect(page.locator(".turn")).to_have_count(1)

    other = page.context.new_page()
    other.goto(url)
    press(other, "History")
    expect(other.locator("#history .link")).to_have_text(["How is Spring pacing?", "How is Autumn pacing?"])
    other.get_by_role("button", name="How is Spring pacing?", exact=True).click()
    expect(other.locator(".turn")).to_have_count(1)
    expect(ask(other, "and its CPA?")).to_contain_text("Spring")
    page.bring_to_front()
    expect(page.locator(".turn")).to_have_count(2)

    press(page, "History")
    press(page, "Delete: How is Spring")
    expect(page.locator("#history .link")).to_have_text(["How is Autumn pacing?"])
    expect(page.locator(".turn")).to_have_count(0)


def test_conversations_outlast_the_server_and_belong_to_one_user(client, own, tmp_path):
    upload(client, june())
    answer_html(client, "How is Spring pacing?")
    Conversations(own.conductor.store, "default").begin("one", Turn("9" * 20, "Never answered"), "")

    def reopened(user):
        app = create_app(Analyst.open(tmp_path / "home"), user, home=tmp_path)
        with TestClient(app, base_url="http://127.0.0.1") as again:
            return again.get("/conversations").text + again.get("/conversations/one").text

    mine = reopened("default")
    assert "over-pacing" in mine and "stopped before it answered" in mine and 'aria-busy="true"' not in mine
    assert "Spring" not in reopened("another")


def test_questions_at_once_are_limited(client, go_on):
    upload(client, june())
    go_on.clear()
    replies = [
        client.post(f"/conversations/c{number}/turns", json={"text": "How is Spring pacing?"})
        for number in range(QUESTIONS_AT_ONCE + 1)
    ]
    assert [reply.status_code for reply in replies] == [202] * QUESTIONS_AT_ONCE + [429]
    assert "being answered" in client.delete("/conversations/c0").json()["detail"]
    go_on.set()
    for number in range(QUESTIONS_AT_ONCE):
        while "over-pacing" not in client.get(f"/conversations/c{number}").text:
            pass
    assert "over-pacing" in answer_html(client, "How is Spring pacing?")
