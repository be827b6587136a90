"""A project's files as syntax trees, and what each name in them stands for."""

from __future__ import annotations

import ast
import json
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from platform import python_version
from typing import Final, NamedTuple

MAX_BYTES: Final = 50 * 2**20

_SUFFIXES = (".py", ".ipynb", ".sql")
_NOT_THE_PROJECTS = ("__pycache__", "node_modules", "site-packages")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
# A line that is IPython's own: a magic, a shell command, a request for help, or `pip` without its `%`.
_MAGIC = re.compile(
    r"^([ \t]*)(?:(?:\w+\s*=\s*)?(?:%[A-Za-z%]|! *[A-Za-z./])|\?|[\w.]+\?+$|(?:pip|conda|uv) +[a-z])(?:.*\\\n)*.*",
    re.MULTILINE,
)


@dataclass
class Source:
    """A file, or one cell of a notebook. A file of SQL is a module with one string for each statement."""

    file: Path
    cell: int
    tree: ast.Module
    imports: dict[str, str]  # each name that an import outside any function has bound, and its dotted path

    def __post_init__(self) -> None:
        self.nodes = list(ast.walk(self.tree))
        self.imports.update(_imports_among(_own_nodes(self.tree)))
        self.imported_paths = {*self.imports.values(), *(path for _, path in _imports_among(self.nodes))}
        self._paths = dict(_imported_names(self.tree, self.imports))

    def path_of(self, node: ast.AST) -> str:
        """The dotted path of an imported name, or of an attribute of one. Otherwise it is empty."""
        if isinstance(node, ast.Subscript):
            return self.path_of(node.value)
        if isinstance(node, ast.Attribute) and (owner := self.path_of(node.value)):
            return f"{owner}.{node.attr}"
        return self._paths.get(node, "")

    def peer_name(self, node: ast.AST) -> str:
        """The last part of that path, if it leads into LangGraph or LangChain."""
        path = self.path_of(node)
        return path.rpartition(".")[2] if is_peers(path) else ""

    @cached_property
    def uses_peers(self) -> bool:
        """Whether it imports anything from LangGraph or LangChain."""
        return any(map(is_peers, self.imported_paths))


def _own_nodes(scope: ast.AST) -> list[ast.AST]:
    """What a module or a function holds, without the insides of its functions."""
    nodes = list(ast.iter_child_nodes(scope))
    for node in nodes:
        if not isinstance(node, _FUNCTIONS):
            nodes += ast.iter_child_nodes(node)
    return nodes


def _imports_among(nodes: list[ast.AST]) -> Iterator[tuple[str, str]]:
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield alias.asname or top, alias.name if alias.asname else top
        elif isinstance(node, ast.ImportFrom) and not node.level:
            for alias in node.names:
                yield alias.asname or alias.name, f"{node.module}.{alias.name}"


def _imported_names(tree: ast.Module, imports: dict[str, str]) -> Iterator[tuple[ast.AST, str]]:
    """Each use of an imported name, with its path. A function's own variables hide the names around it."""
    scopes: list[tuple[ast.AST, dict[str, str]]] = [(tree, imports)]
    for scope, visible in scopes:
        nodes = _own_nodes(scope)
        if scope is not tree:
            local = {node.arg for node in nodes if isinstance(node, ast.arg)}
            local |= {node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is ast.Store}
            visible = {name: path for name, path in visible.items() if name not in local}
            visible.update(_imports_among(nodes))
        for node in nodes:
            if isinstance(node, _FUNCTIONS):
                scopes.append((node, visible))
            elif isinstance(node, ast.Name) and node.id in visible:
                yield node, visible[node.id]


class Unreadable(NamedTuple):
    """A file or a cell that could not be read or parsed."""

    cell: int
    line: int
    reason: str


def is_peers(path: str) -> bool:
    """Whether a dotted path leads into LangGraph or LangChain."""
    return path.partition(".")[0] in ("langchain", "langgraph")


def project_files(path: Path) -> Iterator[Path]:
    """Without hidden folders and virtual environments."""
    if not path.is_dir():
        yield path
    for folder, subfolders, files in os.walk(path):
        subfolders[:] = sorted(name for name in subfolders if _is_the_projects(Path(folder, name)))
        found = (Path(folder, name) for name in sorted(files) if name.endswith(_SUFFIXES))
        yield from filter(Path.is_file, found)


def _is_the_projects(folder: Path) -> bool:
    is_environment = any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return not (is_environment or folder.name.startswith(".") or folder.name in _NOT_THE_PROJECTS)


def imported_packages(tree: ast.Module) -> Iterator[str]:
    """The top-level name of each absolute import."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def read(file: Path) -> Iterator[Source | Unreadable]:
    """One item for a file, or one for each code cell of a notebook. A bad file raises nothing."""
    try:
        if file.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 2**20} MiB")
        content = file.read_bytes()
        cells: list[tuple[int, str | bytes]] = _cells(content) if file.suffix == ".ipynb" else [(0, content)]
    except (OSError, ValueError, RecursionError) as error:
        yield Unreadable(0, 1, f"It could not be read: {error}.")
        return
    if file.suffix == ".sql":
        yield Source(file, 0, _statements(content.decode("utf-8-sig", errors="replace")), {})
        return
    imports: dict[str, str] = {}  # a notebook's cells share them
    for number, code in cells:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            reason = f"Python {python_version()} cannot parse it: {getattr(error, 'msg', None) or error!s}."
            yield Unreadable(number, getattr(error, "lineno", None) or 1, reason)
        else:
            yield Source(file, number, tree, imports)


def _cells(content: bytes) -> list[tuple[int, str | bytes]]:
    try:
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(content)["cells"]]
    except (KeyError, TypeError):
        raise ValueError("it is not a Jupyter notebook of format 4") from None
    return [
        (number, _MAGIC.sub(r"\1pass", code))
        for number, (kind, code) in enumerate(cells, start=1)
        if kind == "code" and not code.startswith(("%%bash", "%%sh", "%%html", "%%writefile"))
    ]


def _statements(sql: str) -> ast.Module:
    body: list[ast.stmt] = []
    line = 1
    for statement in re.sub(r"--.*", "", sql).split(";"):
        text = ast.Constant(statement, lineno=line, end_lineno=line + statement.count("\n"))
        body.append(ast.Return(text))  # a bare string would count as a docstring
        line += statement.count("\n")
    return ast.Module(body, [])
