"""A graph as the inspector draws it: its nodes and edges, with the graphs that each node may call."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, cast

from msgspec import Struct

from plait.server.inspection.discovery import tools_of
from plait.server.inspection.nesting import Level

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

_DEEPEST = 4


class Edge(Struct):
    source: str
    target: str
    label: str | None
    conditional: bool


class Outline(Struct):
    path: str  # a node's key in the drawing is this and its name
    name: str
    tool: str | None
    nodes: dict[str, list[Outline]]
    edges: list[Edge]
    layers: dict[str, list[str]]  # for each hook of an agent, its middleware in the order of entry
    tools: dict[str, object]  # the JSON schema of each tool's arguments


def outline_of(level: Level, depth: int = 0) -> Outline:
    from plait.graph.drawing import draw  # it loads langchain-core, which is most of a server's start

    graph = level.graph
    assert graph and level.path is not None
    drawing = draw(graph, xray=False)
    nodes: dict[str, list[Outline]] = {name: [] for name in drawing.nodes}
    tools: dict[str, object] = {}
    for name, spec in graph.builder.nodes.items():
        tools |= _argument_schemas(spec.action)
        if depth < _DEEPEST:
            drawn = [inner for inner in level.called_by(name) if inner.path is not None]
            nodes[name] = [outline_of(inner, depth + 1) for inner in drawn]
    edges = [
        Edge(edge.source, edge.target, str(edge.data) if edge.data else None, edge.conditional)
        for edge in drawing.edges
    ]
    return Outline(level.path, graph.name, level.tool, nodes, edges, getattr(graph, "layers", {}), tools)


def _argument_schemas(action: object) -> dict[str, object]:
    from langchain_core.utils.function_calling import convert_to_openai_function

    schemas: dict[str, object] = {}
    for name, tool in tools_of(action).items():
        with suppress(TypeError, ValueError):  # then its form is made from the arguments themselves
            schemas[name] = convert_to_openai_function(cast("BaseTool", tool)).get("parameters")
    return schemas
