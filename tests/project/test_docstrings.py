"""The examples in docstrings. `make docs` checks that every public name has a docstring."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

import plait

PACKAGE = Path(plait.__file__).parent
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in PACKAGE.rglob("*.py")
    if "    >>> " in path.read_text()
)


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_give_what_they_show(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLAIT_HOME", str(tmp_path))
    failed, attempted = doctest.testmod(import_module(module), globs={})  # each imports what it uses
    assert attempted and not failed
