"""A private name of langchain-core can change in any release, so Plait does without them."""

import ast
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Only this base class makes langchain-core keep a parameter out of a tool's schema and out of traces by its
# type alone, as in `runtime: ToolRuntime`. The public marker needs `Annotated`, and that is not a class.
WITHOUT_A_PUBLIC_EQUIVALENT = {"langchain_core.tools.base._DirectlyInjectedToolArg"}


def private_names(source):
    """Those imported from langchain-core, and those looked up on one of its modules."""
    nodes, bound = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            bound |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            bound |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
    paths = set(bound.values())
    for node in nodes:
        if isinstance(node, ast.Attribute):
            owner = bound.get(ast.unparse(node.value), "")
            if owner.islower():  # a module; the underscored methods of a class are there for subclasses
                paths.add(f"{owner}.{node.attr}")
    return {path for path in paths if path.startswith("langchain_core.") and "._" in path}


def test_the_runtime_imports_no_other_private_name_of_langchain_core():
    sources = (path.read_text() for path in (ROOT / "src").rglob("*.py"))
    found = {name for source in sources if "langchain_core" in source for name in private_names(source)}
    assert found == WITHOUT_A_PUBLIC_EQUIVALENT


@pytest.mark.parametrize(
    "source",
    [
        "def late():\n    from langchain_core.tools.base import _format as format",
        "from langchain_core._api import beta",
        "import langchain_core.tools._private",
        "from langchain_core.tools import base\nbase._format()",
        "import langchain_core.tools.base\nlangchain_core.tools.base._format()",
    ],
)
def test_the_check_finds_each_way_to_a_private_name(source):
    assert len(private_names(source)) == 1


def test_langchain_core_has_an_upper_bound():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert "<" in next(line for line in required if line.startswith("langchain-core"))
