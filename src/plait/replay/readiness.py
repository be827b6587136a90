"""Whether today's graph could read a waiting thread and go on with it.

This loads the thread just as a resumed run does, but takes no turn at it and calls no node.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import cast

from langchain_core.messages import AnyMessage

from plait.agents.explain import Agent
from plait.agents.history import last_exchange
from plait.agents.steering import TOOLS
from plait.agents.tool_node import ToolNode
from plait.checkpoint.inspection import Status, Summary
from plait.checkpoint.journal import Journal
from plait.checkpoint.records import Record
from plait.checkpoint.storage import Storage
from plait.codec import unpack
from plait.drivers import BLOCKING
from plait.engine import stored
from plait.engine.context import CURRENT, RunContext, TaskContext
from plait.engine.cursor import Cursor
from plait.engine.executor import LOCAL
from plait.engine.loading import load_checkpoint, open_step
from plait.engine.outcomes import Values
from plait.engine.plan import Program
from plait.engine.position import Position
from plait.engine.rewiring import check_can_go_on
from plait.engine.scheduler import Target, name_of
from plait.errors import PlaitWarning
from plait.graph.config import read_config
from plait.types import START, Send


@dataclass(slots=True)
class Readiness:
    thread_id: str
    status: Status
    problems: list[str] = field(default_factory=list)  # why it could not be read or resumed
    warnings: list[str] = field(default_factory=list)  # what would be different once it is


def check_thread(storage: Storage, summary: Summary, graph: Program) -> Readiness:
    found = Readiness(summary.thread_id, summary.status)
    if summary.status == "damaged":
        found.problems += summary.errors
        return found
    journal = Journal(storage, summary.thread_id, "async")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", PlaitWarning)
        if head := journal.log.head(""):
            _Check(journal, found).namespace(graph, "", head)
    found.warnings += dict.fromkeys(str(each.message) for each in caught if each.category is PlaitWarning)
    return found


class _Check:
    def __init__(self, journal: Journal, found: Readiness) -> None:
        self._journal, self._found = journal, found

    def namespace(self, graph: Program, namespace: str, record: Record) -> None:
        path = " > ".join(part.partition(":")[0] for part in namespace.split("|"))
        where = f"In {path}: " if namespace else ""
        try:
            self._found.problems += [where + problem for problem in self._problems(graph, namespace, record)]
        except Exception as error:  # a class's validators and a field's reducer may raise anything
            self._found.problems.append(f"{where}{error}")
        trees = self._journal.log.state(namespace, record).trees if not self._found.problems else {}
        for name in sorted(trees.keys() - graph.plan.layout.fields.keys()):
            self._found.warnings.append(
                f"{where}It holds the field {name!r}, which this graph does not declare."
            )

    def _problems(self, graph: Program, namespace: str, record: Record) -> Iterator[str]:
        plan, thread = graph.plan, self._journal.thread
        cursor = Cursor(self._journal, namespace, plan.layout, {})
        position = load_checkpoint(plan, cursor, record, with_progress=True)
        step = open_step(cursor, position)
        check_can_go_on(plan, thread, position, [target for done in step.finished for target in done.goto])
        for saved in cursor.progress.values():  # the results of finished subtasks
            unpack(saved.shown, "The result of a finished task", stored.classes_of(plan.layout))
        if any(
            name == TOOLS or name.endswith(".after_model") for name in map(name_of, step.unfinished.values())
        ):
            yield from _missing_tools(graph, position.values)
        for place, target in step.unfinished.items():
            if name_of(target) == START:
                continue
            task = self._task(graph, position, place, target)
            yield from _input_problems(task)
            self._subgraphs(task, namespace, record)

    def _task(self, graph: Program, position: Position, place: int, target: Target) -> TaskContext:
        settings = read_config(graph, {"configurable": {"thread_id": self._journal.thread}}).settings
        alone = Program(plan=graph.plan, name=graph.name)
        task = TaskContext(
            RunContext(alone, settings, {}, BLOCKING, LOCAL),
            graph.plan.nodes[name_of(target)],
            position,
            place,
        )
        task.send = target if isinstance(target, Send) else None
        return task

    def _subgraphs(self, task: TaskContext, namespace: str, record: Record) -> None:
        """A graph that the task was in the middle of."""
        log, node = self._journal.log, task.node
        prefix = f"{namespace}|" if namespace else ""
        per_call = f"{prefix}{node.name}:{task.id}"
        kept = "|".join(part.partition(":")[0] for part in per_call.split("|"))
        for inner in (per_call, kept):
            head = log.head(inner)
            if (
                head is None
                or head.caller != task.id
                or head.parents.get(namespace) != record.id
                or not head.next
            ):
                continue
            if node.subgraph is None:
                self._found.warnings.append(
                    f"It stopped inside a graph that {node.name!r} calls. That graph cannot be found without "
                    "running the node, so it was not checked."
                )
            elif _has_other_setting(node.subgraph, kept_state=inner == kept):
                self._found.problems.append(
                    f"It stopped inside {node.name!r}, whose checkpointer setting has changed, so that graph "
                    "would start again. Keep the setting until the thread has passed it."
                )
            else:
                self.namespace(node.subgraph, inner, head)


def _has_other_setting(subgraph: Program, *, kept_state: bool) -> bool:
    """Whether today's subgraph would look for its steps in another namespace, or in none."""
    return subgraph.checkpointer is False or (subgraph.checkpointer is True) != kept_state


def _input_problems(task: TaskContext) -> Iterator[str]:
    """The state must make an instance of the node's class."""
    if task.send is not None:
        return
    token = CURRENT.set(task)
    try:
        task.node.read(task.position.values)
    except Exception as error:
        yield f"Its state does not fit the input of {task.node.name!r}: {' '.join(str(error).split())}"
    finally:
        CURRENT.reset(token)


def _missing_tools(graph: Program, values: Values) -> Iterator[str]:
    """The run would go on, but tell the model that a call which may have been approved is not valid."""
    if not isinstance(graph, Agent):
        return
    spec = graph.builder.nodes.get(TOOLS)
    known = spec.action.tools_by_name if spec and isinstance(spec.action, ToolNode) else {}
    reply, results = last_exchange(cast("list[AnyMessage]", values.get("messages", [])))
    for call in reply.tool_calls if reply else ():
        if call["id"] not in results and call["name"] not in known:
            yield f"It is about to call the tool {call['name']!r}, which this agent does not have."
