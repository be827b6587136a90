"""lint-imports limits the modules that the analyst imports. This limits the names, for type checking too."""

import ast
from pathlib import Path

import plait.campaigns

PINNED = Path(__file__).parents[1] / "project" / "public_surface.txt"


def test_the_analyst_takes_only_public_names_from_plait():
    public = {line.partition("(")[0] for line in PINNED.read_text().splitlines()}
    taken = set()
    for path in Path(plait.campaigns.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                taken |= {f"{node.module}.{alias.name}" for alias in node.names}
            elif isinstance(node, ast.Import):
                taken |= {alias.name for alias in node.names}
    ours = {name for name in taken if name.startswith("plait.") and not name.startswith("plait.campaigns")}
    assert "plait.StateGraph" in ours
    assert ours - public == set()
