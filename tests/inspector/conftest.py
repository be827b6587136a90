from pathlib import Path

import pytest

from tests.ecosystem.providers.server import serving
from tests.inspector.harness import SECRET, Dev, hold_streams

GRAPHS = "support one_by_one loans bank steered crawler orders counter blocking chat improvising".split()  # noqa: SIM905


@pytest.fixture(scope="session")
def provider_server():
    with serving() as server:
        server.flowing = hold_streams(server)
        yield server


@pytest.fixture
def providers(provider_server):
    provider_server.reset()
    yield provider_server
    provider_server.flowing.set()
    assert provider_server.refusals == []


@pytest.fixture(scope="session")
def dev(tmp_path_factory, provider_server):
    folder = tmp_path_factory.mktemp("project")
    (folder / "project.py").write_text(Path(__file__).with_name("project.py").read_text())
    server = Dev(
        folder,
        *(f"project.py:{name}" for name in GRAPHS),
        env={"PROVIDER_URL": provider_server.url, "SECRET": SECRET},
    )
    yield server
    server.stop()
