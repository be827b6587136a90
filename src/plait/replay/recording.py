"""A thread as plain data: every checkpoint of every namespace, with its whole state. Needs no graph."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import cast

from plait.checkpoint.inspection import require_thread
from plait.checkpoint.log import Log
from plait.checkpoint.records import PackedSend, PackedTarget, Progress, Record, RunFacts, Source
from plait.checkpoint.storage import Storage
from plait.codec import Tree
from plait.engine import evidence
from plait.engine.outcomes import COMMAND_AUTHOR, NOT_DUE
from plait.engine.stored import COMMAND_KEY

_SEQ_DIGITS = 8


@dataclass(slots=True)
class Task:
    """One task of a step, or a command or an edit that joined it."""

    node: str
    place: int = NOT_DUE
    writes: list[tuple[str, Tree]] | None = None  # None if its node never returned
    questions: dict[str, Tree] = field(default_factory=dict)  # those of its last pause, by id
    notes: dict[str, Tree] = field(default_factory=dict)  # see `plait.engine.evidence`
    left_out: list[str] = field(default_factory=list)  # private fields that it wrote too

    # Only in a step that did not commit
    targets: list[str] | None = None  # if its routers have run
    error: str | None = None
    handoff: Tree = None  # its commands for the parent graph


@dataclass(slots=True)
class Step:
    """A checkpoint, and the tasks that led to it."""

    id: str
    parent: str | None
    source: Source
    number: int
    created: int
    state: dict[str, Tree]
    tasks: list[Task] = field(default_factory=list)
    next: list[PackedTarget] = field(default_factory=list)
    pending: list[Task] = field(default_factory=list)  # of the step after it, if that never committed
    joins: dict[str, list[str]] = field(default_factory=dict)
    deferred: list[str] = field(default_factory=list)
    metadata: dict[str, object] = field(default_factory=dict)
    run: RunFacts | None = None
    origin: str | None = None
    called_from: str | None = None  # in a subgraph: the checkpoint of the graph around it
    caller: str = ""  # and the id of the task there

    @property
    def writer(self) -> str:
        """The same for all the checkpoints that one run has made in a namespace."""
        return self.id[:-_SEQ_DIGITS]

    @property
    def is_first(self) -> bool:
        return int(self.id[-_SEQ_DIGITS:], 16) == 0

    @property
    def next_nodes(self) -> list[str]:
        return [node_of(target) for target in self.next]


@dataclass(slots=True)
class Recording:
    thread_id: str
    steps: dict[str, list[Step]]  # by namespace, in the order in which they were written
    left_out: dict[str, list[str]] = field(default_factory=dict)  # the private fields of each namespace
    is_redacted: bool = False  # those are gone, and secrets are masked

    @property
    def configurable(self) -> dict[str, object]:
        """The plain values of its runs' configs. A server puts the graph's name there, as `graph_id`."""
        merged = {key: value for step in self.steps[""] for key, value in step.metadata.items()}
        return {**merged, "thread_id": self.thread_id}


def node_of(target: PackedTarget) -> str:
    return target if isinstance(target, str) else target.node


def argument_of(send: PackedSend, state: dict[str, Tree]) -> Tree:
    """With the fields that it only names."""
    if not isinstance(send.argument, dict):
        return send.argument
    return send.argument | {name: state[name] for name in send.shared if name in state}


def read_thread(storage: Storage, thread_id: str) -> Recording:
    log = Log(storage, thread_id)
    # The graph's own steps are read first, so that a running thread's subgraphs are never behind them.
    own = _read_namespace(log, "")
    others = {name: _read_namespace(log, name) for name in require_thread(storage, thread_id) if name}
    return Recording(thread_id, {"": own, **others})


def _read_namespace(log: Log, namespace: str) -> list[Step]:
    records = list(log.newest_first(namespace))[::-1]
    committed = {record.parent for record in records if record.source == "loop"}
    steps = []
    for record in records:
        step = Step(
            record.id,
            record.parent,
            record.source,
            record.step,
            record.created,
            log.state(namespace, record).trees,
            next=log.targets(namespace, record),
            joins=record.joins,
            deferred=record.deferred,
            metadata=record.metadata,
            run=record.run,
            origin=record.origin,
            called_from=next(reversed(record.parents.values()), None),
            caller=record.caller,
        )
        for finished in record.finished:
            writes, asked = (
                log.writes(namespace, record, finished),
                log.interrupts(namespace, record, finished),
            )
            notes = log.notes(namespace, record, finished)
            if overruled := notes.pop(evidence.OVERRULED, None):  # its routers saw those too
                writes = [(name, tree) for name, tree in cast("list[tuple[str, Tree]]", overruled)]
            step.tasks.append(Task(finished.node, finished.index, writes, _by_id(asked), notes))
        if record.next and record.id not in committed:
            step.pending = _pending(record, log.progress(namespace, record))
        steps.append(step)
    return steps


def _by_id(interrupts: list[Tree]) -> dict[str, Tree]:
    fields = (cast("dict[str, list[Tree]]", tree)["v"] for tree in interrupts)
    return {str(question_id): value for value, question_id, *_ in fields}


def _pending(record: Record, progress: dict[str, Progress]) -> list[Task]:
    tasks = []
    if command := progress.get(COMMAND_KEY):
        notes: dict[str, Tree] = {evidence.CHOSE: _as_chosen(command.goto)}
        tasks.append(Task(COMMAND_AUTHOR, writes=command.writes, notes=notes))
    notes_by_place = evidence.notes_by_place(progress)
    for place, node in enumerate(record.next_nodes):
        saved = progress.get(str(place))
        if saved is None and place not in notes_by_place:
            continue
        saved = saved or Progress()
        task = Task(node, place, saved.writes, _by_id(saved.interrupts), notes_by_place.get(place, {}))
        task.error = saved.error
        if isinstance(count := saved.answers.get(evidence.CHOSE), int):
            task.notes[evidence.CHOSE] = _as_chosen(saved.goto[:count])
        if saved.routed:
            task.targets = [node_of(target) for target in saved.goto]
        if isinstance(saved.raised, list):
            task.handoff = saved.raised
        elif saved.raised is not None:
            task.notes[evidence.HANDLED] = True
        tasks.append(task)
    return tasks


def _as_chosen(targets: list[PackedTarget]) -> list[Tree]:
    return [to if isinstance(to, str) else {"node": to.node, "arg": to.argument} for to in targets]
