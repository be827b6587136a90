import socket
import threading

import httpx
import pytest
import uvicorn
from playwright.sync_api import expect

from plait.campaigns import Analyst
from plait.campaigns.ui.app import create_app
from tests.browser import launched


@pytest.fixture(scope="package")
def browser():
    with launched() as browser:
        yield browser


@pytest.fixture
def own(tmp_path):
    """The analyst behind the page, with nothing imported."""
    return Analyst.open(tmp_path / "home")


@pytest.fixture
def url(own, tmp_path):
    app = create_app(own, "default", home=tmp_path / "home", upload_bytes=100_000)
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture
def client(url):
    # The server speaks plain HTTP, and loading the certificates takes longer than most requests.
    with httpx.Client(base_url=url, trust_env=False, verify=False, timeout=60) as client:
        yield client


@pytest.fixture
def page(page, url):
    page.on("dialog", lambda question: question.accept())
    page.goto(url)
    expect(page.get_by_role("heading", name="See what needs attention")).to_be_visible()
    return page
