"""Those of the differences in docs/migrating.md that can be seen in the code."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from plait.compat.check.dependencies import Environment
from plait.compat.check.findings import Problem
from plait.compat.check.sources import Source

_STATE_BASES = ("AgentState", "MessagesState")


def problems(source: Source, environment: Environment) -> Iterator[Problem]:
    """The places in one file where Plait does something else than the peers."""
    if not source.uses_peers:
        return
    yield from _state_classes(source)
    yield from _subgraph_nodes(source)
    for node in source.nodes:
        match node:
            case ast.Try():
                yield from _swallowed_pauses(source, node)
            case ast.Compare(ast.Attribute(owner, "context"), [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                if "runtime" in ast.unparse(owner):
                    what = "In a graph without a context_schema, a missing context is falsy, and not None."
                    yield Problem(node.lineno, "differs", what, "Test `not runtime.context`.")
            case ast.Subscript(slice=ast.Constant("channel_versions" | "versions_seen" as key)):
                what = f"A checkpoint's {key} has no order of versions."
                yield Problem(node.lineno, "differs", what, "Compare versions only for equality.")
            case ast.Call() if source.peer_name(node.func) == "create_react_agent":
                if any(ast.unparse(keyword) == "version='v1'" for keyword in node.keywords):
                    what = "When one of several tool calls pauses, the finished ones do not run again."
                    yield Problem(node.lineno, "differs", what, "Remove any guard against a second run.")


def _swallowed_pauses(source: Source, attempt: ast.Try) -> Iterator[Problem]:
    caught = [ast.unparse(handler.type) for handler in attempt.handlers if handler.type]
    if "Exception" not in caught or any(
        "GraphInterrupt" in name or "GraphBubbleUp" in name for name in caught
    ):
        return
    for statement in attempt.body:
        for node in ast.walk(statement):
            if isinstance(node, ast.Call) and source.peer_name(node.func) == "interrupt":
                what = "`except Exception` does not catch this pause, so the run pauses here."
                yield Problem(node.lineno, "differs", what, "If it must not pause, catch GraphInterrupt.")


def _state_classes(source: Source) -> Iterator[Problem]:
    states = {
        ast.unparse(schema)
        for node in source.nodes
        if isinstance(node, ast.Call) and source.peer_name(node.func) == "StateGraph"
        for schema in [*node.args[:1], *(each.value for each in node.keywords if each.arg == "state_schema")]
    }
    for node in source.nodes:
        if not isinstance(node, ast.ClassDef):
            continue
        bases = {source.path_of(base).rpartition(".")[2] for base in node.bases}
        if node.name in states and "BaseModel" in bases:
            what = f"Results and checkpoints hold the values as {node.name} has validated them."
            yield Problem(node.lineno, "differs", what, "Read a nested model by attribute, and not by key.")
        elif any(source.peer_name(base) in _STATE_BASES for base in node.bases) or (
            node.name in states and "TypedDict" in bases
        ):
            for field in node.body:
                if isinstance(field, ast.AnnAssign) and field.value and ast.unparse(field.value) != "None":
                    what = f"The default of `{ast.unparse(field.target)}` is applied, where LangGraph ignores it."
                    yield Problem(
                        field.lineno, "differs", what, "Remove it if the field should start absent."
                    )


def _subgraph_nodes(source: Source) -> Iterator[Problem]:
    compiled = {
        ast.unparse(node.targets[0])
        for node in source.nodes
        if isinstance(node, ast.Assign) and _compiles(node.value)
    }
    for node in source.nodes:
        match node:
            case ast.Call(ast.Attribute(attr="add_node"), [*_, action]):
                if _compiles(action) or ast.unparse(action) in compiled:
                    what = "A subgraph hands back only its own work, so inherited items are not added twice."
                    yield Problem(node.lineno, "differs", what, "Remove any code that drops the duplicates.")


def _compiles(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "compile"
