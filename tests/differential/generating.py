"""A seed gives a program. Each seed turns on only some features, so that rare mixtures come up too."""

import random
from dataclasses import replace

from tests.differential.programs import (
    START,
    Edge,
    Edit,
    Finish,
    Graph,
    Loop,
    Node,
    Proceed,
    Program,
    Replay,
    Resume,
    Route,
    Sent,
    Steer,
    Turn,
)

FEATURES = """
    joins routes sends commands loops defer overwrites subgraphs schemas calls memory handoffs
    questions breakpoints failures edits steering replays forks turns
""".split()  # noqa: SIM905


def generate(seed, features=FEATURES):
    return _Generator(seed, features).program()


class _Generator:
    def __init__(self, seed, features):
        self.random = random.Random(seed)
        self.on = {feature for feature in FEATURES if self.random.random() < 0.55} & set(features)
        if {"memory", "subgraphs"} <= self.on and self.random.random() < 0.4:
            # A subgraph that keeps its state cannot run twice at once, which a Send could ask of it. And
            # LangGraph skips it in the first step of a resumed run, so there is nothing to compare with.
            self.on -= {
                "sends",
                "questions",
                "breakpoints",
                "failures",
                "edits",
                "steering",
                "replays",
                "forks",
            }
        else:
            self.on -= {"memory"}

    def chance(self, feature, probability):
        return feature in self.on and self.random.random() < probability

    def some(self, items, most):
        return tuple(self.random.sample(items, self.random.randint(1, min(most, len(items)))))

    def program(self):
        graph = self.graph("", (), depth=2)
        actions = [Turn(self.writes(graph, plain=0.5) or ("log",))]
        for _ in range(self.random.randint(0, 5)):
            action = self.action(graph)
            if isinstance(action, Steer) and any(isinstance(earlier, Steer) for earlier in actions):
                # LangGraph has no way to take two commands that write one plain field in one step.
                action = replace(action, writes=graph.reduced)
            actions.append(action)
        actions.append(Finish())
        if "turns" in self.on:  # shows what the first turn has left waiting
            actions += [Turn(), Finish()]
        return Program(
            graph,
            tuple(actions),
            # Only on one event loop is it certain which siblings have finished when a task fails.
            is_async="failures" in self.on or self.random.random() < 0.3,
            streams=self.random.random() < 0.5,
            durability=self.random.choice(["sync", "async"]),
        )

    def graph(self, prefix, parent_targets, depth):
        reduced, plain = ["log", "total"], ["note"]
        if "schemas" in self.on:
            reduced, plain = ([], []) if prefix else (["log"], [])
            for name in ["log", "total", "note", "own"] if prefix else ["total", "note"]:
                self.random.choice([reduced, reduced, plain, []]).append(name)
            reduced = reduced or [name for name in ["own"] if name not in plain]
        graph = Graph((), (), tuple(reduced), tuple(plain))
        names = [
            prefix + letter for letter in "abcdef"[: self.random.randint(1 if prefix else 2, 2 + 2 * depth)]
        ]
        nodes = [
            self.node(name, graph, names[i + 1 :], parent_targets, depth) for i, name in enumerate(names)
        ]
        edges = [edge for i, name in enumerate(names) for edge in self.edges_to(name, names[:i])]
        for index, source in enumerate([START, *names[:-1]]):
            if self.chance("routes", 0.25) or self.chance("sends", 0.1):
                choices = tuple(self.targets(names[index:]) for _ in range(self.random.randint(1, 2)))
                edges.append(Route(source, choices))
        # A loop ends because its source lengthens the log, and nothing shortens it.
        growing = [n for n in nodes if "log" in n.writes and "log" in reduced and not n.to_parent]
        if growing and "overwrites" not in self.on and self.chance("loops", 0.6):
            source = self.random.choice(growing).name
            edges.append(Loop(source, self.random.choice(names[: names.index(source) + 1])))
        return replace(graph, nodes=tuple(nodes), edges=tuple(edges))

    def edges_to(self, name, earlier):
        if len(earlier) > 1 and self.chance("joins", 0.5):
            join = Edge(
                tuple(self.random.sample(earlier, self.random.randint(2, min(3, len(earlier))))), name
            )
            also = [Edge((self.random.choice(earlier),), name)] if self.random.random() < 0.15 else []
            return [join, *also]
        return [
            Edge((source,), name) for source in self.some([START, *earlier], self.random.choice([1, 1, 2]))
        ]

    def targets(self, names):
        return tuple(
            Sent(name, whole=self.random.random() < 0.5) if self.chance("sends", 0.5) else name
            for name in self.random.choices(names, k=self.random.randint(1, 2))
        )

    def writes(self, graph, plain=0.1):
        """Parallel writes to a plain field end the program with an error, so they are rare."""
        chosen = [name for name in graph.reduced if self.random.random() < (0.85 if name == "log" else 0.3)]
        return (*chosen, *(name for name in graph.plain if self.random.random() < plain))

    def node(self, name, graph, later, parent_targets, depth):
        node = Node(
            name,
            defer=self.chance("defer", 0.25),
            pause_before=self.chance("breakpoints", 0.15),
            pause_after=self.chance("breakpoints", 0.1),
        )
        if depth and self.chance("subgraphs", 0.25):
            subgraph = self.graph(name, later, depth - 1)
            if self.chance("memory", 0.6):
                subgraph = replace(subgraph, checkpointer=True)
            return replace(node, subgraph=subgraph)
        node = replace(
            node,
            writes=self.writes(graph, plain=0.25 if len(name) > 1 else 0.1),
            overwrites=self.chance("overwrites", 0.08),
            asks=self.random.choice([1, 1, 2]) if self.chance("questions", 0.3) else 0,
            fails=self.chance("failures", 0.15),
            calls=self.graph(name, later, depth - 1) if depth and self.chance("calls", 0.1) else None,
        )
        if parent_targets and self.chance("handoffs", 0.3):
            return replace(node, to_parent=True, goto=self.targets(parent_targets))
        if later and self.chance("commands", 0.3):
            return replace(node, goto=self.targets(later))
        return node

    def action(self, graph):
        names, writes = [node.name for node in graph.nodes], self.writes(graph, plain=0.3)
        edit = self.random.choice(
            [
                Edit(writes),
                Edit(writes, self.random.choice(names)),
                Edit(writes, as_due=self.random.randrange(3)),
            ]
        )
        goto = self.targets(names) if not writes or self.random.random() < 0.4 else ()
        back = self.random.randint(1, 6)
        choices = {
            "edits": [edit, edit, Edit(("log",), as_due=0, inside=True)],
            "forks": [replace(edit, back=back)],
            "replays": [Replay(back)],
            "steering": [Steer(writes, goto, answers=self.random.random() < 0.5)],
            "turns": [Turn(writes or ("log",))],
            "questions": [Proceed(), Resume(only=self.random.randrange(3)), Resume(by_id=True)],
        }
        possible = [
            action for feature, actions in choices.items() if feature in self.on for action in actions
        ]
        return self.random.choice([Resume(), Finish(), *possible])
