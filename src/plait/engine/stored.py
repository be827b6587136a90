"""Between the engine's objects and the plain data of records. Loaded only if there is a checkpointer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from operator import is_
from typing import Any, Final

from plait.checkpoint.log import Log
from plait.checkpoint.records import Finished, Kept, PackedSend, PackedTarget, Progress, Record, StoredWrite
from plait.codec import Tree, pack, unpack
from plait.engine.fields import Update, Values, Write
from plait.engine.layout import Layout
from plait.engine.scheduler import Target
from plait.engine.task import UNSET, Task
from plait.errors import GraphInterrupt, ParentCommand
from plait.types import START, Interrupt, Overwrite, Send

COMMAND_KEY: Final = "input"
"""The progress row that holds the `update` and `goto` of commands given as input."""
COMMAND_AUTHOR: Final = "__input__"


def unpack_values(trees: Mapping[str, Tree], layout: Layout) -> Values:
    """Fields that the graph no longer declares stay in storage, unread."""
    return {name: unpack(tree, f"Field {name!r}") for name, tree in trees.items() if name in layout.fields}


def pack_writes(writes: Iterable[Write], layout: Layout) -> list[tuple[str, Tree]]:
    return [(name, pack(value, f"Field {name!r}")) for name, value in writes if name not in layout.untracked]


def unpack_writes(writes: Iterable[tuple[str, Tree]], layout: Layout) -> list[Write]:
    return [(name, unpack(tree, f"Field {name!r}")) for name, tree in writes if name in layout.fields]


def pack_target(target: Target, values: Values, layout: Layout) -> PackedTarget:
    """A `Send` often carries the whole state, so its fields that are the state's own are only named."""
    if isinstance(target, str):
        return target
    arg, shared = target.arg, []
    if type(arg) is dict:
        arg = {key: item for key, item in arg.items() if key not in layout.untracked}
        shared = [key for key, item in arg.items() if key in values and item is values[key]]
        arg.update(dict.fromkeys(shared))
    return PackedSend(
        target.node, pack(arg, f"The argument sent to {target.node!r}"), shared, pack(target.timeout)
    )


def unpack_target(stored: PackedTarget, values: Values) -> Target:
    if isinstance(stored, str):
        return stored
    arg = unpack(stored.argument, f"The argument sent to {stored.node!r}")
    if stored.shared:
        arg.update({key: values[key] for key in stored.shared if key in values})
    return Send(stored.node, arg, timeout=unpack(stored.timeout))


def pack_interrupts(interrupts: Iterable[Interrupt]) -> list[Tree]:
    return [pack(item, "The value given to interrupt()") for item in interrupts]


def unpack_interrupts(trees: Iterable[Tree]) -> tuple[Interrupt, ...]:
    return tuple(unpack(tree, "An interrupt") for tree in trees)


def progress_of(task: Task) -> Progress:
    layout, raised = task.run.layout, task.handling
    finished = task.writes is not None
    if isinstance(task.stop, GraphInterrupt):
        task.interrupts = task.stop.interrupts
    return Progress(
        pack_writes(task.writes or (), layout) if finished else None,
        [pack_target(target, {}, layout) for target in task.goto] if finished else [],
        task.routed and finished,
        [] if task.shown is UNSET or not finished else [pack(task.shown, f"The result of {task.name!r}")],
        pack_interrupts(task.interrupts),
        {key: pack(answer, "The answer to an interrupt") for key, answer in (task.answers or {}).items()},
        None if task.error is None else repr(task.error).encode(errors="replace").decode(),
        pack(list(task.stop.args) if isinstance(task.stop, ParentCommand) else raised),
    )


def restore(task: Task, progress: Progress) -> None:
    task.interrupts = unpack_interrupts(progress.interrupts)
    task.answers = {key: unpack(tree, "The answer to an interrupt") for key, tree in progress.answers.items()}
    raised = unpack(progress.raised)
    if isinstance(raised, list):
        task.stop = ParentCommand(*raised)
    else:
        task.handling = raised
    if progress.writes is not None:
        task.raw = task.writes = unpack_writes(progress.writes, task.run.layout)
        task.goto = [unpack_target(target, {}) for target in progress.goto]
        task.routed = task.cached = progress.routed
        if progress.shown:
            task.shown = unpack(progress.shown[0], f"The result of {task.name!r}")


def summarise(updates: Sequence[Update], values: Values, layout: Layout) -> list[Finished]:
    """Who wrote what, with each write stored as a pointer into the new value wherever it can be."""
    places: dict[str, dict[int, int]] = {}

    def locate(name: str, write: Any) -> StoredWrite:
        value = values.get(name, UNSET)
        if type(write) is Overwrite:
            if _same(write.value, value):
                return StoredWrite(name, Kept.OVERWRITE, None)
        elif _same(write, value):
            return StoredWrite(name, Kept.WHOLE, None)
        elif type(write) is list and type(value) is list and write:
            start = len(value) - len(write)
            if start < 0 or value[start] is not write[0]:
                if name not in places:
                    places[name] = {id(item): index for index, item in enumerate(value)}
                start = places[name].get(id(write[0]), len(value))
            if _same(write, value[start : start + len(write)]):
                return StoredWrite(name, Kept.SLICE, [start, start + len(write)])
        return StoredWrite(name, Kept.LITERAL, pack(write, f"Field {name!r}"))

    return [
        Finished(
            update.name,
            update.key if isinstance(update, Task) and type(update.key) is int else -1,
            [locate(*write) for write in update.writes if write[0] not in layout.untracked]
            if update.writes
            else [],
            pack_interrupts(update.interrupts) if isinstance(update, Task) and update.interrupts else [],
        )
        for update in updates
    ]


def _same(write: Any, value: Any) -> bool:
    if write is value or type(write) is not type(value):
        return write is value
    if type(write) is dict:
        return list(write) == list(value) and all(map(is_, write.values(), value.values()))
    return type(write) is list and len(write) == len(value) and all(map(is_, write, value))


def apply_command(
    progress: Progress | None, values: Values, layout: Layout
) -> tuple[list[Update], list[Target]]:
    """Apply the saved input commands to `values`, and return their update and their targets."""
    if progress is None:
        return [], []
    update = Update(COMMAND_AUTHOR, unpack_writes(progress.writes or (), layout))
    values.update(layout.merge(values, [update]))
    return [update], [unpack_target(target, {}) for target in progress.goto]


def writes_so_far(log: Log, namespace: str, record: Record, layout: Layout) -> list[Write]:
    """Everything that the nodes of a subgraph have written since its latest input, in order."""
    steps: list[list[Write]] = []
    for ancestor in log.lineage(namespace, record):
        if ancestor.source == "input":
            break
        for task in reversed(ancestor.finished):
            if task.node == START and ancestor.source == "loop":
                return [write for step in reversed(steps) for write in step]
            steps.append(unpack_writes(log.writes(namespace, ancestor, task), layout))
    return [write for step in reversed(steps) for write in step]
