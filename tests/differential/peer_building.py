"""The graph for LangGraph: the same one, with Plait's rules spelled out in LangGraph's own terms.

So no program is skipped, and a rule says what Plait's value must be, not only that it may differ.
The peer always runs on an event loop, where the order of events is certain.
"""

import asyncio
import operator
from collections import defaultdict
from typing import Annotated, NamedTuple

from langgraph.config import get_config
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.types import Command, Overwrite, Send

from tests.differential.building import QUIET_TURNS, Builder, combined, visible
from tests.differential.rules import Rule

LEDGER = "ledger"  # a hidden field: the updates of the graph's own nodes, in order
SHOWN = "shown"  # a hidden field: what streams are to show as a subgraph's update
# A hidden key of a Send's argument. For each field that was taken from the state, the writes that it adds.
ADDITIONS = "additions"
BUSY = "busy"  # a hidden node, which does nothing and leads nowhere

RUNNING, STOPPED, CARRIED_OVER = "running", "stopped", "carried over"


class Result(NamedTuple):
    update: dict
    goto: list
    to_parent: bool = False


class PeerBuilder(Builder):
    def __init__(self, library, rules):
        super().__init__(library, is_async=True)
        self.rules = rules
        self.named = {}  # by the id of each finished task, the targets of its command and its routers
        self.carried_over = set()  # ids of tasks that stand for one that had finished before an edit
        self.failed = set()  # the names of nodes that have failed, or been cancelled
        self.paused = []  # the steps in which a task has paused, each with its graph
        self.steps = defaultdict(dict)  # for each step of each graph, how its tasks have ended

    def annotations(self, graph):
        hidden = {LEDGER: Annotated[list, operator.add], SHOWN: Annotated[object, lambda _, new: new]}
        return super().annotations(graph) | hidden

    def add_nodes(self, builder, graph):
        async def busy(state):
            pass

        super().add_nodes(builder, graph)
        builder.add_node(BUSY, busy)

    def goto(self, graph, targets):
        """A deferred node does wait for a plain one."""
        sends = any(isinstance(target, Send) for target in targets)
        if Rule.DEFERRED_WAITS in self.rules and sends and any(node.defer for node in graph.nodes):
            return [*targets, BUSY]
        return targets

    def routed(self, graph, targets):
        if _task_id() in self.carried_over:
            return []
        self.named.get(_task_id(), []).extend(targets)
        return self.goto(graph, targets)

    def send(self, target, state, label):
        send = super().send(target, state, label)
        return Send(send.node, send.arg | {ADDITIONS: dict.fromkeys(send.arg, ()) if target.whole else {}})

    def seen_by_router(self, graph, state):
        if Rule.UNDECLARED_IS_DROPPED in self.rules:
            return {name: state[name] for name in graph.fields if name in state}
        return state

    def as_input(self, values):
        """With a write to a hidden field, there is always one."""
        return values | {LEDGER: Overwrite([])} if Rule.NO_WRITES in self.rules else values

    def action(self, node, graph):
        inner = node.subgraph and self.compile(node.subgraph)
        function = None if inner else super().action(node, graph)

        async def task(state):
            if _task_id() in self.carried_over:
                return Command(update={SHOWN: CARRIED_OVER}, goto=self.goto(graph, self.named[_task_id()]))
            where = get_config()["metadata"]
            step = self.steps[where["langgraph_checkpoint_ns"].rpartition("|")[0], where["langgraph_step"]]
            place = where["langgraph_path"][:2]
            result = step.get(place)
            if not (isinstance(result, Result) and result.to_parent):  # a handoff may have had to wait
                step[place] = RUNNING
                try:
                    work = self.run_subgraph(inner, node, graph, state) if inner else function(state)
                    result = step[place] = await self.result_of(work, graph, state)
                except BaseException as stop:
                    step[place] = STOPPED
                    if isinstance(stop, GraphInterrupt):
                        self.paused.append((step, graph))
                    else:
                        self.failed.add(node.name)
                    raise
            if result.to_parent:
                return await self.handoff(result, step)
            self.named[_task_id()] = list(result.goto)
            update = self.recorded(result.update, graph)
            return Command(update=update, goto=self.goto(graph, result.goto)) if result.goto else update

        return task

    def recorded(self, update, graph):
        """The update, with its entry in the ledger."""
        if not update:
            return {}
        is_plain_overwrite = "log" in graph.plain and isinstance(update.get("log"), Overwrite)
        if is_plain_overwrite and Rule.OVERWRITE_NEEDS_NO_REDUCER in self.rules:
            update = update | {"log": update["log"].value, SHOWN: update.get(SHOWN, update)}
        return update | {LEDGER: [visible(update)]}

    async def result_of(self, work, graph, state):
        try:
            returned = await work
        except ParentCommand as handoff:
            command = handoff.args[0]
            updates = [_declared(update, graph) for update in command.update[LEDGER]]
            goto = [_into_parent(target, state) for target in command.goto]
            return Result(combined(updates, graph.reduced, Overwrite) | {SHOWN: updates}, goto)
        if isinstance(returned, Command):
            return Result(returned.update, returned.goto, to_parent=returned.graph is not None)
        return Result(returned, [])

    async def run_subgraph(self, inner, node, parent, state):
        given, both_reduce = visible(state), set(parent.reduced) & set(node.subgraph.reduced)
        if Rule.SUBGRAPH_WRITES not in self.rules:
            return _declared(await inner.ainvoke(self.as_input(given)), parent)
        replaced = {}
        if node.subgraph.checkpointer:  # it has its own copy of the shared fields from its last call
            replaced = {name: Overwrite(given[name]) for name in both_reduce}
        final = await inner.ainvoke(self.as_input(given | replaced)) or {}
        update, additions = {SHOWN: _declared(final, parent)}, state.get(ADDITIONS, dict.fromkeys(given, ()))
        for name, value in _declared(final, parent).items():
            writes = [each[name] for each in final.get(LEDGER, ()) if name in each]
            added = list(additions.get(name, ())) if name in parent.reduced else []
            if name not in additions and name in parent.reduced and (writes or name in given):
                writes = [value]  # none of it is the parent's own
            elif not writes:
                pass
            elif name in both_reduce:
                writes = [Overwrite(value)] if any(isinstance(each, Overwrite) for each in writes) else writes
            elif name in parent.reduced and isinstance(value, list) and _extends(value, given.get(name)):
                writes = [value[len(given[name]) :]]
            else:
                writes = [value]
            update |= combined([{name: each} for each in added + writes], parent.reduced, Overwrite)
        return update

    def has_conflict(self, step, graph):
        updates = [
            visible(each.update) for each in step.values() if isinstance(each, Result) and not each.to_parent
        ]
        replaced = [
            name
            for update in updates
            for name, value in update.items()
            if name in graph.plain or isinstance(value, Overwrite)
        ]
        return len(set(replaced)) < len(replaced)

    async def handoff(self, own, step):
        """Once the step is over, all its handoffs go to the parent, and then the updates of its other tasks."""
        results = [own]
        if Rule.HANDOFF_SIBLINGS in self.rules:
            for _ in range(QUIET_TURNS):  # until they have all begun
                await asyncio.sleep(0)
            while RUNNING in step.values():
                await asyncio.sleep(0)
            if STOPPED in step.values():
                raise GraphInterrupt()
            results = sorted((step[place] for place in sorted(step)), key=lambda each: not each.to_parent)
        goto = [target for each in results if each.to_parent for target in each.goto]
        return Command(graph=Command.PARENT, update={LEDGER: [each.update for each in results]}, goto=goto)


def _task_id():
    """Empty in an edit."""
    where = get_config().get("metadata", {})
    return where["langgraph_checkpoint_ns"].rpartition(":")[2] if "langgraph_step" in where else ""


def _declared(update, graph):
    return {name: value for name, value in update.items() if name in graph.fields}


def _into_parent(target, parent_state):
    """What a subgraph has added to the state that it sends out is new to its parent."""
    if not isinstance(target, Send):
        return target
    additions = {}
    for name in target.arg[ADDITIONS].keys() & parent_state.keys():
        value, held = target.arg[name], parent_state[name]
        if value == held:
            additions[name] = ()
        elif held and not isinstance(held, int) and _extends(value, held):
            additions[name] = [value[len(held) :]]
    return Send(target.node, target.arg | {ADDITIONS: additions})


def _extends(items, start):
    return start is not None and len(items) > len(start) and items[: len(start)] == start
