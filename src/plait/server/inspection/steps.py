"""A line of checkpoints as the steps of a timeline: who ran, what each wrote, and what each called.

A step is known by the checkpoint that it led to. The step after the newest checkpoint has none yet, so
its tasks are listed apart, as `pending`. A call to a subgraph is only an address here, and has a
timeline of its own. Its pending tasks come along, since that is where a failure or a pause has its cause.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

from plait.checkpoint.log import Log
from plait.checkpoint.records import PackedSend, PackedTarget, Progress, Record
from plait.codec import Tree
from plait.engine import stored
from plait.engine.ids import task_id
from plait.server.encoding import describe_interrupt, safe_message
from plait.server.inspection.nesting import Level, node_names, outer_namespace
from plait.streams.privacy import visible_argument
from plait.types import Overwrite


class Write(Struct):
    field: str
    value: object
    replaces: bool  # it went round the field's reducer


class InnerCall(Struct):
    namespace: str
    tip: str
    name: str | None
    path: str | None  # in the drawing
    pending: list[Task]


class Task(Struct):
    id: str
    node: str
    status: Literal["done", "failed", "paused", "due"] = "done"
    sent: list[object] = []  # one item, the argument, if a `Send` started it
    writes: list[Write] = []
    error: str | None = None
    questions: list[dict[str, object]] = []
    calls: list[InnerCall] = []


class Step(Struct):
    id: str
    parent: str | None
    source: str
    number: int
    created_at: str
    seconds: float
    tasks: list[Task]
    abandoned: list[Task]  # failed or paused, and then passed over by new input or an edit


class Page(Struct):
    steps: list[Step]  # oldest first
    has_earlier: bool
    pending: list[Task]
    is_known: bool  # whether the graph is; if not, only its messages are shown


class _Call(NamedTuple):
    namespace: str
    records: list[Record]  # newest first


class Line:
    """One namespace of a thread."""

    def __init__(self, log: Log, namespace: str, level: Level) -> None:
        self.log, self.namespace, self.level = log, namespace, level
        self._calls: dict[str, list[_Call]] = {}  # by the checkpoint that their step started from

    @staticmethod
    def leading_to(log: Log, namespace: str, record: Record, root: Level) -> Line:
        if not namespace:
            return Line(log, "", root)
        outer = outer_namespace(record)
        start = log.find(outer, record.parents[outer])
        if start is None:  # pruned, so nothing says whose call this was
            return Line(log, namespace, Level(None, root.hidden, None))
        line = Line.leading_to(log, outer, start, root)
        due = [line._due(start, place, target) for place, target in enumerate(log.targets(outer, start))]
        return line._inner(_Call(namespace, [record]), _caller_among(due, namespace, record))

    def page(self, tip: Record, *, limit: int, since: str | None = None) -> Page:
        """Up to `limit` steps that end at `tip`, as far back as the checkpoint `since`."""
        records: list[Record] = []
        has_earlier = False
        for record in self.log.lineage(self.namespace, tip):
            if record.id == since or len(records) == limit:
                has_earlier = True
                break
            records.append(record)
            if self.namespace and record.source == "input":  # before it are the subgraph's earlier calls
                break
        oldest = records[-1] if records else tip
        self._find_calls(since=(self.log.parent(self.namespace, oldest) or oldest).created)
        pending = self._pending(tip)
        steps = [self._step(record) for record in records]  # newest first, as the log is quickest to read
        return Page(steps[::-1], has_earlier, pending, self.level.graph is not None)

    def values(self, record: Record) -> dict[str, object]:
        trees = self.log.state(self.namespace, record).trees
        names = self.level.graph.plan.layout.fields if self.level.graph else trees
        return {name: self.level.value(name, trees[name]) for name in names if self._shows(name, trees)}

    def _shows(self, name: str, trees: dict[str, Tree]) -> bool:
        return name in trees and self.level.shows(name)

    def _step(self, record: Record) -> Step:
        parent = self.log.parent(self.namespace, record)
        # Under durability="exit", or after pruning, the step started from a checkpoint that is not stored.
        start = parent if parent and record.source == "loop" and parent.step + 1 == record.step else None
        targets = self.log.targets(self.namespace, start) if start else []
        tasks = []
        for finished in record.finished:
            task = Task("", finished.node)
            if start and finished.index >= 0:
                target = targets[finished.index] if finished.index < len(targets) else finished.node
                task = self._due(start, finished.index, target)
            task.status = "done"
            task.writes = self._writes(self.log.writes(self.namespace, record, finished))
            task.questions = _questions(self.log.interrupts(self.namespace, record, finished))
            tasks.append(task)
        if start:
            self._add_calls(start, tasks)

        abandoned = []
        if parent and parent.next and record.source in ("input", "update"):
            abandoned = [task for task in self._pending(parent) if task.status in ("failed", "paused")]
        seconds = record.took / 1e6
        return Step(
            record.id, record.parent, record.source, record.step, record.created_at, seconds, tasks, abandoned
        )

    def _pending(self, record: Record) -> list[Task]:
        progress = self.log.progress(self.namespace, record)
        commanded = progress.get(stored.COMMAND_KEY, Progress()).goto
        tasks = []
        for place, target in enumerate([*self.log.targets(self.namespace, record), *commanded]):
            task, saved = self._due(record, place, target), progress.get(str(place), Progress())
            if saved.routed:
                task.status, task.writes = "done", self._writes(saved.writes or [])
            elif saved.error is not None:
                task.status, task.error = "failed", safe_message(saved.error)
            elif saved.interrupts:
                task.status, task.questions = "paused", _questions(saved.interrupts)
            tasks.append(task)
        self._add_calls(record, tasks, is_open=True)
        return tasks

    def _due(self, start: Record, place: int, target: PackedTarget) -> Task:
        node = target if isinstance(target, str) else target.node
        task = Task(task_id(start.origin or start.id, str(place), node), node, "due")
        if isinstance(target, PackedSend) and self.level.graph:
            task.sent = [self._argument(start, target)]
        return task

    def _argument(self, start: Record, send: PackedSend) -> object:
        argument = self.level.value(send.node, send.argument)
        if send.shared and isinstance(argument, dict):
            trees = self.log.state(self.namespace, start).trees
            argument |= {name: self.level.value(name, trees[name]) for name in send.shared if name in trees}
        hidden = self.level.hidden
        if self.level.graph and (node := self.level.graph.plan.nodes.get(send.node)) and node.subgraph:
            hidden |= node.subgraph.plan.layout.hidden
        return visible_argument(argument, hidden)

    def _writes(self, trees: list[tuple[str, Tree]]) -> list[Write]:
        writes = []
        for name, tree in trees:
            if self.level.shows(name):
                value = self.level.value(name, tree)
                if isinstance(value, Overwrite):
                    writes.append(Write(name, value.value, replaces=True))
                else:
                    writes.append(Write(name, value, replaces=False))
        return writes

    def _find_calls(self, *, since: int) -> None:
        """Those of this graph that have stored something since a moment."""
        for namespace in self._inner_namespaces():
            head = self.log.head(namespace)
            if head is None or head.created < since:
                continue
            calls: dict[tuple[str, str], _Call] = {}
            for record in self.log.newest_first(namespace, head.seq):
                if record.created < since:
                    break
                if start := record.parents.get(self.namespace):
                    calls.setdefault((start, record.caller), _Call(namespace, [])).records.append(record)
            for (start, _), call in calls.items():
                self._calls.setdefault(start, []).append(call)

    def _inner_namespaces(self) -> Iterator[str]:
        names = node_names(self.namespace)
        for namespace in self.log.storage.namespaces(self.log.thread):
            # A subgraph that keeps its state has no task ids in its namespace, not even those of its callers.
            may_be_inside = namespace.startswith(self.namespace) or ":" not in namespace
            if namespace and may_be_inside and node_names(namespace)[:-1] == names:
                yield namespace

    def _add_calls(self, start: Record, tasks: list[Task], *, is_open: bool = False) -> None:
        for call in sorted(self._calls.get(start.id, ()), key=lambda call: call.records[-1].created):
            tip = call.records[0]
            if not is_open:  # an edit that was made later, for another branch, is not how this call ended
                tip = next((record for record in call.records if record.source == "loop"), tip)
            if task := _caller_among(tasks, call.namespace, tip):
                line = self._inner(call, task)
                if tip.next:
                    line._find_calls(since=tip.created)
                graph, pending = line.level.graph, line._pending(tip)
                name = graph.name if graph else tip.metadata.get("lc_agent_name")
                known_as = name if isinstance(name, str) else None
                task.calls = [
                    *task.calls,
                    InnerCall(call.namespace, tip.id, known_as, line.level.path, pending),
                ]

    def _inner(self, call: _Call, caller: Task | None) -> Line:
        level = self.level.inner(self.log, call.namespace, call.records[0], _tools_sent(caller))
        return Line(self.log, call.namespace, level)


def _caller_among(tasks: list[Task], namespace: str, record: Record) -> Task | None:
    """The caller may be a subtask, whose id is not stored. Then its node's name has to do."""
    node = node_names(namespace)[-1]
    return max(tasks, key=lambda task: (task.id == record.caller, task.node == node), default=None)


def _tools_sent(task: Task | None) -> list[str]:
    """An agent starts its tool node with a `Send` of tool calls."""
    calls = task.sent[0] if task and task.sent and isinstance(task.sent[0], list) else []
    return [str(call.get("name")) for call in calls if isinstance(call, dict)]


def _questions(trees: list[Tree]) -> list[dict[str, object]]:
    return [describe_interrupt(item) for item in stored.unpack_interrupts(trees)]
