"""Which graph wrote the checkpoints of a namespace, and so which of their fields may be shown.

A checkpoint does not name its graph. For a subgraph that is a node there is no doubt. For one that a
node or a tool calls, the graphs that its code names are matched against the stored nodes and fields.
If none fits, as when a tool builds its agent on each call, nothing says which fields are private, and
only `messages` is shown.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import cast

from plait.checkpoint.log import Log
from plait.checkpoint.records import Record
from plait.codec import Tree, unpack
from plait.codec.lookup import NONE_DECLARED, Declared
from plait.engine import stored
from plait.errors import SerializationError
from plait.graph.specs import BuiltProgram
from plait.server.inspection.discovery import Callee, graphs_called_by

_ALWAYS_SHOWN = "messages"


@dataclass
class Level:
    """One graph among those that are nested in a served one."""

    graph: BuiltProgram | None  # None if it is not known
    hidden: frozenset[str]  # its private fields, and those of the graphs around it
    path: str | None  # what its nodes' names follow in the drawing; None if it is not drawn
    outer: Level | None = None
    tool: str | None = None
    _inner: dict[str, list[Level]] = field(default_factory=dict)

    @staticmethod
    def root(graph: BuiltProgram) -> Level:
        return Level(graph, graph.plan.layout.hidden, "")

    @property
    def classes(self) -> Declared:
        return stored.classes_of(self.graph.plan.layout) if self.graph else NONE_DECLARED

    def shows(self, name: str) -> bool:
        if name in self.hidden:
            return False
        return name in self.graph.plan.layout.fields if self.graph else name == _ALWAYS_SHOWN

    def value(self, name: str, tree: Tree) -> object:
        """One value that no longer fits its class must not keep the rest of a thread from view."""
        try:
            return unpack(tree, f"Field {name!r}", self.classes)
        except SerializationError as error:
            return f"<{error}>"

    def is_inside(self, graph: BuiltProgram) -> bool:
        if self.graph and self.graph.plan is graph.plan:
            return True
        return self.outer is not None and self.outer.is_inside(graph)

    def called_by(self, node: str) -> list[Level]:
        """The graphs that a node of this one may call."""
        if self.graph is None or node not in self.graph.builder.nodes:
            return []
        if node not in self._inner:
            callees = graphs_called_by(self.graph.builder.nodes[node].action)
            self._inner[node] = [self._level_of(node, index, each) for index, each in enumerate(callees)]
        return self._inner[node]

    def _level_of(self, node: str, index: int, callee: Callee) -> Level:
        path = None
        if self.path is not None and not self.is_inside(callee.graph):  # or the drawing would have no end
            path = f"{self.path}{node}|{index}|"
        return Level(callee.graph, self.hidden | callee.graph.plan.layout.hidden, path, self, callee.tool)

    def inner(self, log: Log, namespace: str, record: Record, tools: Collection[str] = ()) -> Level:
        """The level of a call that this one made. `tools` are those that the calling task was sent to run."""
        node = node_names(namespace)[-1]
        if self.graph is None:
            return Level(None, self.hidden, None, self)
        if spec := self.graph.builder.nodes.get(node):
            candidates = self.called_by(node)
            if issubclass(type(spec.action), BuiltProgram):
                return candidates[0]
        else:  # the caller is a function marked with `@task`, which any of the nodes may have started
            candidates = [each for name in self.graph.builder.nodes for each in self.called_by(name)]

        nodes = {*record.next_nodes, *(task.node for task in record.finished)}
        fields = log.state(namespace, record).trees.keys()
        fitting = [each for each in candidates if _has(cast(BuiltProgram, each.graph), nodes, fields)]
        if not fitting:
            return Level(None, self.hidden, None, self)
        name = record.metadata.get("lc_agent_name")
        best = max(fitting, key=lambda each: (each.tool in tools, each.graph and each.graph.name == name))
        hidden = self.hidden.union(*(each.hidden for each in fitting))  # in case it is one of the others
        return Level(best.graph, hidden, best.path, self, best.tool, best._inner if len(fitting) == 1 else {})


def _has(graph: BuiltProgram, nodes: Iterable[str], fields: Iterable[str]) -> bool:
    has_nodes = all(node in graph.plan.nodes or node.startswith("__") for node in nodes)
    return has_nodes and all(name in graph.plan.layout.fields for name in fields)


def node_names(namespace: str) -> list[str]:
    """Of the callers that lead to a namespace. A bare number in it only counts the calls that one task made."""
    parts = namespace.split("|") if namespace else []
    return [part.partition(":")[0] for place, part in enumerate(parts) if not (place and part.isdigit())]


def outer_namespace(record: Record) -> str:
    """Of the graph that called the subgraph which wrote `record`."""
    return max(record.parents, key=lambda namespace: len(node_names(namespace)))
