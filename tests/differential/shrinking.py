"""Cutting a failing program down until every part that is left matters."""

from dataclasses import MISSING, fields, replace

from tests.differential.programs import (
    START,
    Edge,
    Edit,
    Graph,
    Loop,
    Part,
    Route,
    Sent,
    Steer,
    Turn,
    all_nodes,
)


def shrink(program, still_fails):
    while smaller := next(
        (each for each in _smaller(program) if _is_valid(each) and still_fails(each)), None
    ):
        program = smaller
    return program


def _is_valid(program):
    names = {node.name for node in program.graph.nodes}
    named = {name for action in program.actions for name in _nodes_named_by(action)}
    starts = program.actions and isinstance(program.actions[0], Turn)
    writes = {name for action in program.actions for name in getattr(action, "writes", ())}
    if (
        Steer() in program.actions
        or Steer(answers=True) in program.actions
        or writes - {*program.graph.fields}
    ):
        return False
    if not program.is_async and any(node.fails for node in all_nodes(program.graph)):
        return False
    return starts and named <= names and _is_valid_graph(program.graph, set())


def _is_valid_graph(graph, parent_names):
    names = {node.name for node in graph.nodes}
    for node in graph.nodes:
        if not set(_names(node.goto)) <= (parent_names if node.to_parent else names):
            return False
        if not set(node.writes) <= set(graph.fields):
            return False
        if not all(_is_valid_graph(inner, names) for inner in (node.subgraph, node.calls) if inner):
            return False
    growing = {node.name for node in graph.nodes if "log" in node.writes and "log" in graph.reduced}
    if any(isinstance(edge, Loop) and edge.source not in growing for edge in graph.edges):
        return False
    if any(
        getattr(edge, "sources", None) == () or getattr(edge, "choices", None) == () for edge in graph.edges
    ):
        return False
    named = {name for edge in graph.edges for name in _nodes_named_by(edge)}
    return 0 < len(graph.fields) == len(set(graph.fields)) and START in named and named <= names | {START}


def _nodes_named_by(part):
    match part:
        case Edge(sources, target):
            return [*sources, target]
        case Loop(source, target):
            return [source, target]
        case Route(source, choices):
            return [source, *(name for choice in choices for name in _names(choice))]
        case Steer(goto=goto):
            return _names(goto)
        case Edit(as_node=str(name)):
            return [name]
    return []


def _names(targets):
    return [target.node if isinstance(target, Sent) else target for target in targets]


def _bypass(graph, name):
    """Edges from what led to a node to what followed it."""
    edges = [edge for edge in graph.edges if isinstance(edge, Edge)]
    sources = [edge.sources[0] for edge in edges if edge.target == name]
    return [Edge((source,), edge.target) for source in sources[:1] for edge in edges if name in edge.sources]


def _smaller(value):
    """The value with one item left out, or one option back at its default. Some of these are not valid."""
    if isinstance(value, Graph):
        for node in value.nodes:
            edges = tuple(edge for edge in value.edges if repr(node.name) not in repr(edge))
            nodes = tuple(each for each in value.nodes if each is not node)
            yield replace(value, nodes=nodes, edges=edges)
            yield replace(value, nodes=nodes, edges=(*edges, *_bypass(value, node.name)))
    if isinstance(value, tuple):
        for index in reversed(range(len(value))):
            yield value[:index] + value[index + 1 :]
        for index, item in enumerate(value):
            yield from ((*value[:index], smaller, *value[index + 1 :]) for smaller in _smaller(item))
    elif isinstance(value, Part):
        for each in reversed(fields(value)):
            current = getattr(value, each.name)
            if current != each.default:
                if each.default is not MISSING:
                    yield replace(value, **{each.name: each.default})
                yield from (replace(value, **{each.name: smaller}) for smaller in _smaller(current))
