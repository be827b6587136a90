"""From a `Graph` to a compiled graph of either library, through the API that they share."""

import asyncio
import operator
from typing import Annotated, TypedDict
from zlib import crc32

from tests.differential.programs import TYPES, Edge, Loop, Sent

LOOP_UNTIL = 6  # entries in the log
QUIET_TURNS = 150  # of the event loop, which is more than either library needs between two nodes


class Broken(Exception):
    pass


def digest(*seen):
    return crc32(repr(seen).encode()) % 997


def values_for(names, text):
    """A value of the right type for each field, made from `text`."""
    values = {"log": [text], "own": [text], "note": f"{text};", "total": digest(text)}
    return {name: values[name] for name in names}


def visible(state):
    return {name: state[name] for name in TYPES if name in state}


def combined(updates, reduced, overwrite):
    """One update with the effect of these, one after the other."""
    result = {}
    for update in updates:
        for name, value in update.items():
            if name not in result or name not in reduced or isinstance(value, overwrite):
                result[name] = value
            elif isinstance(result[name], overwrite):
                result[name] = overwrite(result[name].value + value)
            else:
                result[name] = result[name] + value
    return result


class Builder:
    def __init__(self, library, is_async):
        self.library, self.is_async = library, is_async
        self.failing, self.repaired = set(), set()
        self.calls = []  # of nodes that got as far as returning

    def compile(self, graph, checkpointer=None):
        builder = self.library.StateGraph(TypedDict("State", self.annotations(graph)))
        self.add_nodes(builder, graph)
        for index, edge in enumerate(graph.edges):
            if isinstance(edge, Edge):
                builder.add_edge(list(edge.sources) if edge.sources[1:] else edge.sources[0], edge.target)
            else:
                builder.add_conditional_edges(edge.source, self.router(edge, graph, f"route{index}"))
        return builder.compile(
            checkpointer=checkpointer or graph.checkpointer,
            interrupt_before=[node.name for node in graph.nodes if node.pause_before],
            interrupt_after=[node.name for node in graph.nodes if node.pause_after],
        )

    def annotations(self, graph):
        reduced = {name: Annotated[TYPES[name], operator.add] for name in graph.reduced}
        return reduced | {name: TYPES[name] for name in graph.plain}

    def add_nodes(self, builder, graph):
        for node in graph.nodes:
            builder.add_node(node.name, self.action(node, graph), defer=node.defer)

    def goto(self, graph, targets):
        return targets

    def targets(self, targets, state, sender):
        return [
            self.send(each, state, f"{sender}>{index}") if isinstance(each, Sent) else each
            for index, each in enumerate(targets)
        ]

    def send(self, target, state, label):
        if target.whole:
            return self.library.Send(target.node, visible(state))
        return self.library.Send(
            target.node, values_for(["log", "note"], f"{label}:{digest(visible(state))}")
        )

    def routed(self, graph, targets):
        return targets

    def seen_by_router(self, graph, state):
        return state

    def router(self, edge, graph, name):
        def route(state):
            state = self.seen_by_router(graph, state)
            if isinstance(edge, Loop):
                return self.routed(graph, [edge.target] if len(state["log"]) < LOOP_UNTIL else [])
            choice = edge.choices[digest(visible(state)) % len(edge.choices)]
            return self.routed(graph, self.targets(choice, state, name))

        async def aroute(state):
            return route(state)

        chosen = aroute if self.is_async else route
        chosen.__name__ = name
        return chosen

    def action(self, node, graph):
        if node.subgraph:
            return self.compile(node.subgraph)
        inner = node.calls and self.compile(node.calls)

        def work(state):
            seen = self.ask(node, state, inner and inner.invoke(visible(state)))
            return self.result(node, graph, state, seen)

        async def awork(state):
            seen = self.ask(node, state, inner and await inner.ainvoke(self.as_input(visible(state))))
            if node.fails and node.name not in self.repaired:
                self.failing.add(node.name)
                await self.others_have_ended()
                raise Broken(node.name)
            return self.result(node, graph, state, seen)

        return awork if self.is_async else work

    def as_input(self, values):
        return values

    async def others_have_ended(self):
        known = None
        while known != len(self.calls):
            known = len(self.calls)
            for _ in range(QUIET_TURNS):
                await asyncio.sleep(0)

    def ask(self, node, state, called):
        """Everything that the node has seen, its answers included."""
        seen = [visible(state), called and visible(called)]
        for _ in range(node.asks):
            seen.append(self.interrupt(f"{node.name}?{digest(seen)}"))
        return seen

    def interrupt(self, question):
        return self.library.interrupt(question)

    def result(self, node, graph, state, seen):
        text = f"{node.name}:{digest(seen)}"
        self.calls.append(text)
        update = values_for(node.writes, text)
        if node.overwrites and "log" in update:
            update["log"] = self.library.Overwrite(update["log"])
        if not node.goto and not node.to_parent:
            return update
        destination = self.library.Command.PARENT if node.to_parent else None
        return self.library.Command(
            graph=destination, update=update, goto=self.targets(node.goto, state, text)
        )
