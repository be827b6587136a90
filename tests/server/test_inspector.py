"""The inspector under `plait serve`. The page itself is tested under `plait dev`, in tests/inspector."""

import re
from functools import partial

from playwright.sync_api import expect

from tests.inspector.harness import button, visit
from tests.server.harness import KEYS, new_thread, say


def test_it_shows_the_layers_but_no_model_request(page, server):
    thread = new_thread(server.client)
    server.client.runs.wait(thread, "agent", input=say("Hello"))
    visit(page, server, "agent", thread)
    expect(page.locator("#timeline")).to_contain_text("Hello there, trader.")
    page.get_by_text("Middleware, in order").click()
    expect(page.locator("#layers dt:text('after_model') + dd li")).to_have_text(
        [re.compile("^Human"), re.compile("^ModelCall")]
    )
    expect(page.locator(".model-call")).to_have_count(0)
    assert server.http.get(f"/dev/threads/{thread}/notes").status_code == 404


def test_it_asks_for_a_key_and_shows_a_failure_without_its_traceback(page, keyed):
    page.goto(f"{keyed.url}/#graph=failing")
    key = page.get_by_role("textbox", name="API key")
    key.fill("wrong")
    key.press("Enter")
    expect(page.locator("#sign-in")).to_contain_text("not accepted")
    key.fill(KEYS["ann"])
    key.press("Enter")
    button(page, "Run").click()
    expect(page.locator(".failure")).to_have_text("fail failedValueError: no such campaignRetry")


def test_a_browsers_event_source_stops_after_the_end(page, server):
    thread = new_thread(server.client)
    run = server.client.runs.create(thread, "steps", input={"log": []})["run_id"]
    page.goto(server.url)
    seen = page.evaluate(
        """url => new Promise((resolve) => {
            const source = new EventSource(url), seen = [];
            for (const name of ["values", "end"]) source.addEventListener(name, () => seen.push(name));
            source.onerror = () => (source.readyState === source.CLOSED || seen.length > 5) && resolve(seen);
        })""",
        f"/threads/{thread}/runs/{run}/stream",
    )
    assert seen == ["values"] * 4 + ["end"]


def test_its_routes_show_another_key_nothing(keyed):
    ann = keyed.client_for(KEYS["ann"])
    thread = new_thread(ann)
    ann.runs.wait(thread, "steps", input={"log": ["mine"]})
    at = {"checkpoint": ann.threads.get_state(thread)["checkpoint"]["checkpoint_id"]}
    fork = {**at, "values": {"log": ["theirs"]}, "run": {"assistant_id": "steps"}}

    def seen_by(name):
        send = partial(keyed.http.request, headers={"x-api-key": KEYS[name]})
        base = f"/inspector/threads/{thread}"
        replies = [send("GET", f"{base}/{route}") for route in ("timeline", "at-work")]
        replies += [send("GET", f"{base}/{route}", params=at) for route in ("state", "fork")]
        replies.append(send("POST", f"{base}/fork", json=fork))
        (digest,) = send("POST", "/inspector/threads/digests", json={"ids": [thread]}).json()
        return {reply.status_code for reply in replies}, digest["title"]

    assert seen_by("bob") == ({404}, None)
    assert seen_by("ann") == ({200}, 'log: ["mine"]')
