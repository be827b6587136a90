"""Drawings. langchain-core's graph gives Mermaid and JSON; the text form needs no further package."""

from __future__ import annotations

from langchain_core.runnables.graph import Edge, Graph

from plait.graph.actions import is_runnable
from plait.graph.specs import Blueprint, BuiltProgram, Link
from plait.types import END, START


class Drawing(Graph):
    def draw_ascii(self) -> str:
        """Each node in the order it is reached, with its edges below it. Dotted edges are conditional."""
        order = [START]
        for name in order:
            order += dict.fromkeys(e.target for e in self.edges if e.source == name and e.target not in order)
        lines = []
        for name in [*order, *(name for name in self.nodes if name not in order)]:
            if name != END:
                lines.append(name)
                for edge in (edge for edge in self.edges if edge.source == name):
                    label = f"  ({edge.data})" if edge.data else ""
                    lines.append(f"  {'..>' if edge.conditional else '-->'} {edge.target}{label}")
        return "\n".join(lines)


def _links(blueprint: Blueprint) -> list[Link]:
    links = list(blueprint.links())
    for name, spec in blueprint.nodes.items():
        if spec.steer and len(spec.destinations or ()) == 1:
            links = [link._replace(conditional=False) if link.source == name else link for link in links]
    # A router that does not say where it goes is drawn to the end, and to the nodes that nothing else reaches.
    orphans = blueprint.nodes.keys() - {link.target for link in links}
    for source, routers in blueprint.branches.items():
        if any(router.destinations is None for router in routers):
            links += [Link(source, target, None, True) for target in (orphans - {source}) | {END}]
    ends = [Link(name, END) for name in sorted(blueprint.nodes.keys() - {link.source for link in links})]
    return sorted({link[:2]: link for link in reversed(links)}.values(), key=lambda link: link[:2]) + ends


def draw(graph: BuiltProgram, xray: int | bool) -> Drawing:
    drawing, blueprint = Drawing(), graph.builder
    entries, exits = {}, {}
    drawing.add_node(None, START)
    for name, spec in blueprint.nodes.items():
        subgraph = graph.plan.nodes[name].subgraph
        if xray and isinstance(subgraph, BuiltProgram):
            inner = draw(subgraph, xray if xray is True else xray - 1)
            inner.trim_first_node()
            inner.trim_last_node()
            if len(inner.nodes) > 1 and inner.first_node() and inner.last_node():
                first, last = drawing.extend(inner, prefix=name)
                assert first and last
                entries[name], exits[name] = first.id, last.id
                continue
        notes = dict(spec.metadata or {})
        pauses = [("before", graph.interrupt_before_nodes), ("after", graph.interrupt_after_nodes)]
        if when := ",".join(moment for moment, names in pauses if name in names):
            notes["__interrupt"] = when
        if spec.defer:
            notes["defer"] = True
        drawing.add_node(spec.action if is_runnable(spec.action) else None, name, metadata=notes or None)
    drawing.add_node(None, END)
    inside, drawing.edges = drawing.edges, []
    for source, target, label, conditional in _links(blueprint):
        drawing.edges.append(Edge(exits.get(source, source), entries.get(target, target), label, conditional))
    drawing.edges += inside
    return drawing
