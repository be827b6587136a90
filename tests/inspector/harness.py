"""`plait dev` as a process, and the steps that a person takes on the inspector's page."""

import os
import subprocess
import threading

import httpx
from playwright.sync_api import expect

from tests.server.harness import PLAIT

SECRET = "s3cr3t-value"  # the project keeps it in private fields and in a header


class Dev:
    def __init__(self, folder, *arguments, env=None):
        self.process = subprocess.Popen(
            [*PLAIT, "dev", *arguments, "--port", "0"],
            cwd=folder,
            env={**os.environ, "PLAIT_API_KEYS": "", **(env or {})},
            stdout=subprocess.PIPE,
            text=True,
        )
        self.url = self.process.stdout.readline().split()[-1]
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def run(self, graph, thread=None, **request):
        """Returns the thread's id."""
        thread = thread or self.http.post("/threads", json={}).json()["thread_id"]
        self.http.post(
            f"/threads/{thread}/runs/wait", json={"assistant_id": graph, **request}
        ).raise_for_status()
        return thread

    def values(self, thread):
        return self.http.get(f"/threads/{thread}/state").json()["values"]

    def stop(self):
        self.process.terminate()
        self.process.wait()
        self.process.stdout.close()


def hold_streams(providers):
    """While the event that this returns is clear, a streamed reply stops before its last piece of text."""
    flowing = threading.Event()
    flowing.set()

    def held(events):
        texts = [event for event in events if event.get("delta", {}).get("type") == "text_delta"]
        for event in events:
            if texts and event is texts[-1]:
                flowing.wait()
            yield event

    class Holding(providers.RequestHandlerClass):
        def _stream(self, events, broken):
            super()._stream(held(events), broken)

    providers.RequestHandlerClass = Holding
    return flowing


def visit(page, server, graph, thread=None):
    page.goto(f"{server.url}/#graph={graph}" + (f"&thread={thread}" if thread else ""))
    expect(page.locator(".node").first).to_be_visible()


def thread_of(page):
    page.wait_for_url("**thread=*")
    return page.url.partition("thread=")[2].partition("&")[0]


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def field(scope, name):
    return scope.get_by_label(name, exact=True)


def say(page, text):
    field(page, "Message").fill(text)
    button(page, "Run").click()


def titles(scope):
    """Of the steps of the outermost timeline in `scope`."""
    return scope.locator(":scope > .timeline > .steps > .step > .heading h3")


def node(page, key):
    return page.locator(f'.node[data-key="{key}"]')
