import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

PLAIT = Path(sys.executable).with_name("plait")
PROGRAMS = {
    "surroundings": """
import atexit, sys, neighbour
atexit.register(print, "bye")
print(__name__, __file__, sys.argv, sys.path, input(), sys.modules["__main__"].neighbour.__name__)
sys.exit(7)
""",
    "traceback": "def fail():\n    raise KeyError('rope')\nfail()",
    "error of Plait's": "from plait.errors import PlaitError\nraise PlaitError('in full')",
    "syntax error": "def (",
    "no such file": None,
}


def outcome(*command, cwd, **options):
    done = subprocess.run(command, cwd=cwd, input="typed\n", capture_output=True, text=True, **options)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("case", PROGRAMS)
def test_it_behaves_as_python_does(case, tmp_path):
    (tmp_path / "my app").mkdir()
    (tmp_path / "my app" / "neighbour.py").touch()
    if PROGRAMS[case]:
        (tmp_path / "my app" / "main.py").write_text(PROGRAMS[case])
    command = ["my app/main.py", "--help", "-m", "--", "two words", "", "$HOME"]
    ours = outcome(PLAIT, "run", *command, cwd=tmp_path)
    assert ours == outcome(sys.executable, *command, cwd=tmp_path)
    assert ours[0] == {"surroundings": 7, "no such file": 2}.get(case, 1)


def test_a_module_and_its_worker_processes_run_on_plait(tmp_path):
    (tmp_path / "work.py").write_text("""
import multiprocessing, sys
from langgraph.graph import StateGraph

def home():
    return StateGraph.__module__

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(home(), pool.apply(home), sys.argv[1:])
""")
    expected = "plait.compat.graphs plait.compat.graphs ['-x']\n"
    assert outcome(PLAIT, "run", "-m", "work", "-x", cwd=tmp_path) == (0, expected, "")


def test_the_environments_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.customized = True")
    (tmp_path / "main.py").write_text("import sys; print(sys.customized)")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert outcome(PLAIT, "run", "main.py", cwd=tmp_path, env=environment) == (0, "True\n", "")


def test_signals_reach_the_program(tmp_path):
    (tmp_path / "main.py").write_text("""
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(9))
print("ready", flush=True)
time.sleep(60)
""")
    with subprocess.Popen([PLAIT, "run", "main.py"], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 9
