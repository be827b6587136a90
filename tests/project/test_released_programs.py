"""The programs in each release's manual and examples, run on today's code.

`released/COMMIT/` has them as they were: the `python` blocks of each page joined into one program, and each example.
They end in `.txt` so that no formatter touches them. Edit one only to make an upgrade step that CHANGELOG.md gives.
"""

from pathlib import Path

import pytest

from tests.project.test_docs import assert_runs

PROGRAMS = sorted(Path(__file__).with_name("released").glob("*/*.txt"))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_program_still_runs(program, tmp_path):
    assert_runs(program.read_text(), tmp_path)
