"""Real Chromium, through Playwright."""

import shutil
from contextlib import contextmanager

import pytest

from tests.services import unavailable

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def launched():
    if not (chromium := shutil.which("chromium")):
        unavailable("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*_OFFLINE, "--disable-gpu"])


# Not for the whole session: while Playwright is open its event loop is running, and asyncio.run refuses.
@pytest.fixture(scope="module")
def browser():
    with launched() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A laptop-sized page. The test fails if a script does, or if the page asks another machine for anything."""
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    context = browser.new_context(viewport={"width": 1366, "height": 860})
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on(
        "request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(sent.url)
    )
    yield page
    context.close()
    assert faults == []
