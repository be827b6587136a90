"""A thread as its caller sees it: `get_state`, history, and the `checkpoints` stream."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, cast

from plait.checkpoint.base import config_of, matching
from plait.checkpoint.log import Log
from plait.checkpoint.records import Progress, Record
from plait.engine import stored
from plait.engine.apply import apply_what_fits
from plait.engine.context import RunContext
from plait.engine.cursor import Cursor
from plait.engine.ids import task_id
from plait.engine.loading import after_saved_commands
from plait.engine.outcomes import Done
from plait.engine.plan import Program, program_at
from plait.engine.position import Position
from plait.engine.scheduler import NOTHING_WAITING, name_of, rank
from plait.streams.task_config import task_path
from plait.streams.tasks import task_result
from plait.types import Config, StateSnapshot, TaskSnapshot

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig


class ThreadView:
    """One namespace of a thread. Reading it runs no node, and never waits for a run."""

    def __init__(self, root: Program, log: Log, namespace: str) -> None:
        self.root, self.log, self.namespace = root, log, namespace
        self.program = program_at(root, namespace) or root
        self.layout = self.program.plan.layout

    def state(self, config: Config, checkpoint_id: str | None, *, subgraphs: bool) -> StateSnapshot:
        if record := self.log.find(self.namespace, checkpoint_id and str(checkpoint_id)):
            return self.snapshot(record, current=checkpoint_id is None, subgraphs=subgraphs)
        return _no_state(config)

    def history(
        self,
        checkpoint_id: str | None,
        wanted: Mapping[str, object] | None,
        before: Config | None,
        limit: int | None,
    ) -> Iterator[StateSnapshot]:
        records = matching(self.log.newest_first(self.namespace), wanted, before)
        chosen = (record for record in records if checkpoint_id in (None, record.id))
        return (self.snapshot(record) for record in islice(chosen, 1 if checkpoint_id else limit))

    def snapshot(self, record: Record, *, current: bool = False, subgraphs: bool = False) -> StateSnapshot:
        """`current` counts the commands and the finished tasks of an unfinished step as done."""
        plan, thread = self.program.plan, self.log.thread
        position, progress = self._position(record), self._progress(record)
        if current:
            commanded = after_saved_commands(plan, position, progress.get(stored.COMMAND_KEY))
            position = commanded if isinstance(commanded, Position) else position

        tasks = _describe_tasks(self.program, thread, self.namespace, position)
        finished: list[Done] = []
        for place, task in enumerate(tasks):
            if subgraphs and task.state:
                task = task._replace(state=self._subgraph(record, task.state, current))
            if saved := progress.get(str(place)):
                task = task._replace(error=saved.error, interrupts=stored.unpack_interrupts(saved.interrupts))
                if saved.routed and saved.writes is not None:
                    writes = stored.unpack_writes(saved.writes, self.layout)
                    task = task._replace(result=task_result(writes))
                    if current:
                        task = task._replace(interrupts=())
                        finished.append(Done(task.name, writes, place=place))
            tasks[place] = task

        places = sorted(range(len(tasks)), key=lambda place: rank(position.frontier[place]))
        tasks = [tasks[place] for place in places]

        # If every task has finished, the step is due as a whole: it has yet to commit.
        due = tasks
        if 0 < len(finished) < len(tasks):
            position = apply_what_fits(plan, position, finished)
            due = [task for task in tasks if task.result is None]
        return StateSnapshot(
            self.layout.state(self.layout.as_seen(position.values)),
            tuple(task.name for task in due),
            config_of(thread, self.namespace, record.id, record.parents),
            record.describe(),
            record.created_at,
            _parent_config(thread, self.namespace, record),
            tuple(tasks),
            tuple(question for task in tasks for question in task.interrupts),
        )

    def _position(self, record: Record) -> Position:
        values = {name: spec.empty() for name, spec in self.layout.specs.items() if spec.empty}
        values |= stored.unpack_values(self.log.state(self.namespace, record).trees, self.layout)
        frontier = [
            stored.unpack_target(target, values) for target in self.log.targets(self.namespace, record)
        ]
        return Position(values, frontier, NOTHING_WAITING, record.step, record)

    def _progress(self, record: Record) -> dict[str, Progress]:
        """For a step that has committed, this is put together from the checkpoint that it led to."""
        following = self.log.successor(self.namespace, record)
        if following is None or following.step != record.step + 1:
            return self.log.progress(self.namespace, record)
        progress = {} if following.source == "loop" else self.log.progress(self.namespace, record)
        for task in following.finished:
            if 0 <= task.index < len(record.next):
                asked = self.log.interrupts(self.namespace, following, task)
                asked = asked or progress.get(str(task.index), Progress()).interrupts
                writes = self.log.writes(self.namespace, following, task)
                progress[str(task.index)] = Progress(writes, routed=True, interrupts=asked)
        return progress

    def _subgraph(self, record: Record, address: Config, current: bool) -> StateSnapshot:
        view = ThreadView(self.root, self.log, address["configurable"]["checkpoint_ns"])
        for inner in self.log.newest_first(view.namespace):
            if inner.parents.get(self.namespace) == record.id:
                return view.snapshot(inner, current=current, subgraphs=True)
        return _no_state(address)


def _no_state(config: Config) -> StateSnapshot:
    return StateSnapshot({}, (), cast("RunnableConfig", config), None, None, None, (), ())


def _parent_config(thread: str, namespace: str, record: Record) -> RunnableConfig | None:
    return config_of(thread, namespace, record.parent, record.parents) if record.parent else None


def _describe_tasks(program: Program, thread: str, namespace: str, position: Position) -> list[TaskSnapshot]:
    record, tasks = position.checkpoint, []
    assert record
    for place, target in enumerate(position.frontier):
        name, address = name_of(target), None
        identity = task_id(record.origin or record.id, str(place), name)
        if (node := program.plan.nodes.get(name)) and node.subgraph:
            parts = [*filter(None, namespace.split("|")), f"{name}:{identity}"]
            if node.subgraph.checkpointer is True:
                parts = [part.partition(":")[0] for part in parts]
            address = {"configurable": {"thread_id": thread, "checkpoint_ns": "|".join(parts)}}
        tasks.append(TaskSnapshot(identity, name, task_path(target, place), state=address))
    return tasks


def describe_checkpoint(
    run: RunContext, cursor: Cursor, position: Position, state: object
) -> dict[str, object]:
    record, thread, namespace = position.checkpoint, cursor.journal.thread, cursor.namespace
    assert record
    tasks = _describe_tasks(run.program, thread, namespace, position)
    return {
        "config": config_of(thread, namespace, record.id, record.parents),
        "parent_config": _parent_config(thread, namespace, record),
        "values": state,
        "metadata": record.describe(),
        "next": [task.name for task in tasks],
        "tasks": [
            {"id": task.id, "name": task.name, "interrupts": (), "state": task.state} for task in tasks
        ],
    }
