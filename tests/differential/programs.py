"""Programs as plain values: a graph, and what a user does with one thread of it."""

from __future__ import annotations

from dataclasses import MISSING, dataclass, fields

START, END = "__start__", "__end__"
TYPES = {"log": list, "total": int, "note": str, "own": list}


class Part:
    """Prints as the Python that makes it, without the defaults."""

    def __repr__(self):
        arguments = ", ".join(f"{keyword}{value!r}" for keyword, value in self.arguments())
        return f"{type(self).__name__}({arguments})".replace(repr(START), "START")

    def arguments(self):
        for each in fields(self):
            if (value := getattr(self, each.name)) != each.default:
                yield "" if each.default is MISSING else f"{each.name}=", value


def part(cls):
    return dataclass(frozen=True, repr=False)(cls)


@part
class Sent(Part):
    """A `Send` of the sender's whole state, or else of a state of its own."""

    node: str
    whole: bool = False


@part
class Edge(Part):
    """Several sources make a join."""

    sources: tuple[str, ...]
    target: str


@part
class Route(Part):
    """A conditional edge, which picks one of its choices by the state that it sees."""

    source: str
    choices: tuple[tuple[str | Sent, ...], ...]


@part
class Loop(Part):
    """A conditional edge back to an earlier node, taken while the log is short."""

    source: str
    target: str


@part
class Node(Part):
    """Whatever it writes or asks holds a digest of all that it has seen, so no difference goes unnoticed."""

    name: str
    writes: tuple[str, ...] = ()
    overwrites: bool = False
    asks: int = 0  # calls of interrupt()
    fails: bool = False  # until its first failure has reached the user
    goto: tuple[str | Sent, ...] = ()
    to_parent: bool = False  # its update and its goto are for the parent graph
    defer: bool = False
    pause_before: bool = False
    pause_after: bool = False
    subgraph: Graph | None = None  # the node is this graph
    calls: Graph | None = None  # the node's function invokes this graph


@part
class Graph(Part):
    nodes: tuple[Node, ...]
    edges: tuple[Edge | Route | Loop, ...]
    reduced: tuple[str, ...] = ("log",)  # fields with operator.add
    plain: tuple[str, ...] = ()
    checkpointer: bool | None = None  # of a subgraph

    @property
    def fields(self):
        return self.reduced + self.plain


@part
class Turn(Part):
    """New input."""

    writes: tuple[str, ...] = ("log",)


@part
class Resume(Part):
    """Answer all the pending questions, or one of them. If there are none, run with None."""

    only: int | None = None
    by_id: bool = False  # even a single question


@part
class Proceed(Part):
    """Run with None, whether or not there are questions."""


@part
class Steer(Part):
    """A `Command` as input."""

    writes: tuple[str, ...] = ()
    goto: tuple[str | Sent, ...] = ()
    answers: bool = False


@part
class Edit(Part):
    """`update_state`, on the latest checkpoint or on one further `back`."""

    writes: tuple[str, ...] = ()
    as_node: str | None = None
    as_due: int | None = None  # as this one of the nodes that are next, if there are any
    back: int = 0
    inside: bool = False  # in the first subgraph that has stopped, if there is one


@part
class Replay(Part):
    """Run with None from an earlier checkpoint."""

    back: int = 1


@part
class Finish(Part):
    """Resume until nothing is left to do."""


@part
class Program(Part):
    graph: Graph
    actions: tuple[Turn | Resume | Proceed | Steer | Edit | Replay | Finish, ...]
    is_async: bool = False
    streams: bool = False
    durability: str = "sync"


def all_nodes(graph):
    for node in graph.nodes:
        yield node
        for inner in filter(None, (node.subgraph, node.calls)):
            yield from all_nodes(inner)


def render(value, indent=""):
    """Source code for a program, a node or an action to a line."""
    if len(indent + repr(value)) <= 130 or not isinstance(value, Part | tuple):
        return repr(value)
    inner = indent + "    "
    if isinstance(value, tuple):
        opening, lines = "(", [render(item, inner) for item in value]
    else:
        opening = f"{type(value).__name__}("
        lines = [keyword + render(item, inner) for keyword, item in value.arguments()]
    return opening + "\n" + "".join(f"{inner}{line},\n" for line in lines) + indent + ")"
