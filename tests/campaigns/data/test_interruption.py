import signal
import subprocess
import sys

ENDLESS_QUERY = """
import signal, sys, threading
from plait.campaigns.data import open_workspace

signal.signal(signal.SIGINT, signal.default_int_handler)
workspace = open_workspace(sys.argv[1])
workspace._shelf.fetch("set threads = 1", [])  # With more, DuckDB may look for signals only between tasks.
threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
workspace._shelf.fetch("select sum(hash(range)) from range(100000000000000)", [])
"""


def test_ctrl_c_in_a_query_is_an_interrupt_and_not_a_failure(tmp_path):
    ended = subprocess.run([sys.executable, "-c", ENDLESS_QUERY, tmp_path], capture_output=True, timeout=20)
    assert ended.returncode == -signal.SIGINT
    assert b"RuntimeError" not in ended.stderr
