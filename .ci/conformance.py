"""Runs the shared cases and the peers' listed tests, and fails if a count has dropped."""

import re
import subprocess
import sys
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
MUST_PASS = {"graph": 987, "agents": 478}

cases = subprocess.run(
    [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-c", "/dev/null", SHARED / "cases"]
)
failed = cases.returncode != 0
for suite, wanted in MUST_PASS.items():
    command = [sys.executable, str(SHARED / "conformance" / "run"), "--suite", suite]
    for _ in range(2):  # some of their tests race sleeps, and can lose on a busy machine
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout
        count = re.search(r"^passed (\d+) of (\d+)$", output, re.MULTILINE)
        print(f"conformance, {suite}: {count[0] if count else 'no result'}; at least {wanted} must pass")
        if count and int(count[1]) >= wanted:
            break
    else:
        print(output)
        failed = True
sys.exit(failed)
