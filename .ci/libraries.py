"""Runs libraries' own tests on Plait, and the scenarios in tests/libraries. Fails on any failure not listed here.

The tests come from each library's source archive, at the version in tests/libraries/requirements.txt, and
are kept in the virtual environment that runs this. No test can open a connection beyond this machine.
"""

import os
import subprocess
import sys
import tarfile
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
WORK = Path(sys.prefix) / "suites"
ENVIRONMENT = {**os.environ, "LANGSMITH_TRACING": "false"}


class Suite(NamedTuple):
    tests: str
    passes: int
    may_fail: tuple[str, ...] = ()  # parts of the names of tests


SUITES = {
    # All that may fail here fail on LangGraph too, for files that the archive lacks or a newer protocol.
    "ag-ui-langgraph": Suite("tests", 810, ("TestCrossRuntimeParityTable", "TestToolCallResultMessageId")),
    # These need ShellToolMiddleware.
    "langchain-anthropic": Suite("tests/unit_tests/middleware", 87, ("test_bash",)),
    # Their mock of the Responses API gives an empty reply, which Plait never takes for the answer.
    "langchain-openai": Suite(
        "tests/unit_tests/middleware",
        72,
        ("test_prompt_cache_key_at_request_boundary", "test_fallback_checks_the_selected_endpoint"),
    ),
    "langgraph-supervisor": Suite("tests", 13),
    "langgraph-swarm": Suite("tests", 3),
}
SCENARIOS = Suite("tests/libraries", 52)


def unpacked(library: str) -> Path:
    folder = WORK / f"{library.replace('-', '_')}-{version(library)}"
    if not folder.exists():
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-build-isolation"]
        subprocess.run(
            [*download, "--no-binary", library, "-d", WORK, f"{library}=={version(library)}"], check=True
        )
        with tarfile.open(f"{folder}.tar.gz") as archive:
            archive.extractall(WORK, filter="data")
    return folder


def passes(name: str, folder: Path, suite: Suite, *options: str) -> bool:
    report = WORK / f"{name}.xml"
    report.unlink(missing_ok=True)
    command = [Path(sys.executable).with_name("plait"), "run", "-m", "pytest", suite.tests, *options]
    command += ["-q", "-p", "no:cacheprovider", "--timeout", "120", "--junitxml", report]
    command += ["--allow-hosts", "127.0.0.1", "--allow-unix-socket"]
    output = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    cases = list(ElementTree.parse(report).iter("testcase")) if report.exists() else []
    not_passed = [
        f"{case.get('classname')}::{case.get('name')}"
        for case in cases
        if any(result.tag in ("error", "failure", "skipped") for result in case)
    ]
    passed = len(cases) - len(not_passed)
    is_good = passed >= suite.passes and all(
        any(part in test for part in suite.may_fail) for test in not_passed
    )
    details = "" if is_good else f"\n{output.stdout}{output.stderr}"
    print(f"libraries, {name}: {passed} passed; at least {suite.passes} must{details}", flush=True)
    return is_good


def run(name: str) -> bool:
    if name == "scenarios":
        return passes(name, ROOT, SCENARIOS, "-o", "python_files=*_scenarios.py")
    # Their own settings and fixtures are for recording network traffic, which none of these tests has.
    options = ["-c", os.devnull, "--rootdir", ".", "--noconftest", "--asyncio-mode", "auto"]
    return passes(name, unpacked(name), SUITES[name], *options)


WORK.mkdir(exist_ok=True)
with ThreadPoolExecutor(2) as pool:
    sys.exit(not all(list(pool.map(run, sys.argv[1:] or ["scenarios", *SUITES]))))
