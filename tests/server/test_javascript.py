"""The JavaScript SDK and both React hooks, as a front end uses them. The checks are in javascript/checks.mjs."""

import os
import shutil
import subprocess

import pytest

from tests.server.harness import HERE
from tests.services import TOOLS, installed, unavailable

pytestmark = pytest.mark.xdist_group("club")


@pytest.mark.parametrize("deployment", ["club", "club_fleet"])
@pytest.mark.timeout(300)
def test_the_javascript_clients(request, deployment, tmp_path):
    node, packages = installed("node") or shutil.which("node"), TOOLS / "javascript" / "node_modules"
    if not (node and packages.exists()):
        unavailable("the JavaScript clients are not installed: run `make services`")
    servers = request.getfixturevalue(deployment)
    urls = [each.url for each in (servers if isinstance(servers, list) else [servers])]
    (tmp_path / "node_modules").symlink_to(packages)
    shutil.copy(HERE / "javascript" / "checks.mjs", tmp_path)
    done = subprocess.run(
        [node, "--test-reporter=tap", "checks.mjs"],
        cwd=tmp_path,
        env={**os.environ, "URLS": ",".join(urls), "FOLDER": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    results = [line for line in done.stdout.splitlines() if line.startswith(("ok ", "not ok "))]
    assert [line.startswith("ok ") for line in results] == [True] * 7, done.stdout + done.stderr
