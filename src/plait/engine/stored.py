"""Between the engine's values and the plain data of records. Loaded only if there is a checkpointer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from operator import is_
from types import MappingProxyType
from typing import Final
from weakref import WeakKeyDictionary

from plait.checkpoint.log import Log
from plait.checkpoint.records import Finished, Kept, PackedSend, PackedTarget, Progress, Record, StoredWrite
from plait.checkpoint.references import shorten
from plait.codec import Tree, pack, unpack
from plait.codec.lookup import NONE_DECLARED, Declared, declared_in
from plait.engine.layout import Layout
from plait.engine.outcomes import NOTHING, Done, Failed, Outcome, TaskMemory, ToParent, Values, Write
from plait.engine.scheduler import Target
from plait.engine.sends import SubgraphSend
from plait.types import START, Interrupt, Overwrite, Send

INPUT_KEY: Final = "0"
"""The progress row of START, which holds an input whose step has not committed."""
COMMAND_KEY: Final = "input"
"""The progress row that holds the `update` and `goto` of commands given as input."""

_NO_TREES: Final[Mapping[str, Tree]] = MappingProxyType({})

_classes: WeakKeyDictionary[Layout, Declared] = WeakKeyDictionary()


def classes_of(layout: Layout) -> Declared:
    """Those that the state's fields mention. Stored instances get them, rather than their namesakes."""
    if (declared := _classes.get(layout)) is None:
        types = [each for spec in layout.specs.values() for each in (spec.annotation, spec.also_holds)]
        declared = _classes[layout] = declared_in(types)
    return declared


def unpack_values(trees: Mapping[str, Tree], layout: Layout) -> Values:
    """Fields that the graph no longer declares stay in storage, unread."""
    return dict(unpack_writes(trees.items(), layout))


def pack_writes(writes: Iterable[Write], layout: Layout) -> list[tuple[str, Tree]]:
    return [(name, pack(value, f"Field {name!r}")) for name, value in writes if name not in layout.untracked]


def unpack_writes(writes: Iterable[tuple[str, Tree]], layout: Layout) -> list[Write]:
    declared = classes_of(layout)
    return [
        (name, unpack(tree, f"Field {name!r}", declared)) for name, tree in writes if name in layout.fields
    ]


def pack_target(
    target: Target, values: Values, layout: Layout, trees: Mapping[str, Tree] = _NO_TREES
) -> PackedTarget:
    """A `Send` often carries the whole state, so its fields that are the state's own are only named.

    `trees` are the `values` as they are stored, for the rest of its argument to refer to.
    """
    if isinstance(target, str):
        return target
    argument, what = target.arg, f"The argument sent to {target.node!r}"
    shared: list[str] = []
    if type(argument) is dict:
        argument = {key: item for key, item in argument.items() if key not in layout.untracked}
        shared = [key for key, item in argument.items() if key in values and item is values[key]]
        argument.update(dict.fromkeys(shared))
    additions: Tree = None
    if isinstance(target, SubgraphSend):
        additions = shorten(dict(pack_writes(target.additions.items(), layout)), trees)
    return PackedSend(
        target.node, shorten(pack(argument, what), trees), shared, pack(target.timeout), additions
    )


def unpack_target(stored: PackedTarget, values: Values, declared: Declared = NONE_DECLARED) -> Target:
    if isinstance(stored, str):
        return stored
    what, timeout = f"The argument sent to {stored.node!r}", unpack(stored.timeout)
    argument = unpack(stored.argument, what, declared)
    if stored.shared:
        argument.update({key: values[key] for key in stored.shared if key in values})
    if isinstance(stored.additions, dict):
        additions = {name: unpack(tree, what, declared) for name, tree in stored.additions.items()}
        return SubgraphSend(stored.node, argument, timeout=timeout, additions=additions)
    return Send(stored.node, argument, timeout=timeout)


def pack_interrupts(interrupts: Iterable[Interrupt]) -> list[Tree]:
    return [pack(item, "The value given to interrupt()") for item in interrupts]


def unpack_interrupts(trees: Iterable[Tree]) -> tuple[Interrupt, ...]:
    return tuple(unpack(tree, "An interrupt") for tree in trees)


def pack_task(outcome: Outcome | None, memory: TaskMemory, layout: Layout) -> Progress:
    progress = Progress(
        routed=isinstance(outcome, Done),
        interrupts=pack_interrupts(memory.interrupts),
        answers={key: pack(answer, "The answer to an interrupt") for key, answer in memory.answers.items()},
        raised=pack(memory.handling),
    )
    if done := outcome if isinstance(outcome, Done) else memory.returned:
        progress.writes = pack_writes(done.writes, layout)
        progress.goto = [pack_target(target, {}, layout) for target in done.goto]
        if done.shown is not NOTHING:
            progress.shown = [pack(done.shown, f"The result of {done.node!r}")]
    if isinstance(outcome, Failed):
        progress.error = repr(outcome.error).encode(errors="replace").decode()
    elif isinstance(outcome, ToParent):
        progress.writes, progress.raised = pack_writes(outcome.writes, layout), pack(list(outcome.commands))
    return progress


def unpack_task(
    progress: Progress, node: str, place: int, layout: Layout
) -> tuple[Outcome | None, TaskMemory]:
    """A pause or a failure is no outcome here, since the task is to run again."""
    declared = classes_of(layout)
    interrupts, raised = unpack_interrupts(progress.interrupts), unpack(progress.raised, declared=declared)
    answers = {
        key: unpack(tree, "The answer to an interrupt", declared) for key, tree in progress.answers.items()
    }
    writes = unpack_writes(progress.writes or (), layout)
    if isinstance(raised, list):
        return ToParent(raised, writes), TaskMemory(None, interrupts, answers, None)

    done = None
    if progress.writes is not None:
        done = Done(
            node,
            writes,
            [unpack_target(target, {}, declared) for target in progress.goto],
            place,
            raw=writes,
            shown=unpack(progress.shown[0], f"The result of {node!r}", declared)
            if progress.shown
            else NOTHING,
            answered=interrupts,
        )
    return done if progress.routed else None, TaskMemory(done, interrupts, answers, raised)


def summarise(
    updates: Sequence[Done], values: Values, layout: Layout, trees: Mapping[str, Tree]
) -> list[Finished]:
    """Who wrote what, with each write stored as a pointer into the new value wherever it can be."""
    places: dict[str, dict[int, int]] = {}  # for each list field, the index of each item by its id

    def locate(name: str, write: object) -> StoredWrite:
        value = values.get(name, NOTHING)
        if type(write) is Overwrite:
            if _same_objects(write.value, value):
                return StoredWrite(name, Kept.OVERWRITE, None)
        elif _same_objects(write, value):
            return StoredWrite(name, Kept.WHOLE, None)
        elif type(write) is list and type(value) is list and write:
            start = len(value) - len(write)
            if start < 0 or value[start] is not write[0]:
                if name not in places:
                    places[name] = {id(item): index for index, item in enumerate(value)}
                start = places[name].get(id(write[0]), len(value))
            if _same_objects(write, value[start : start + len(write)]):
                return StoredWrite(name, Kept.SLICE, [start, start + len(write)])
        elif type(write) is str and type(text := trees.get(name)) is str and text.endswith(write):
            return StoredWrite(name, Kept.SLICE, [len(text) - len(write), len(text)])
        return StoredWrite(name, Kept.LITERAL, shorten(pack(write, f"Field {name!r}"), trees))

    finished = []
    for update in updates:
        task = Finished(update.node, update.place)
        if update.writes:
            task.writes = [
                locate(name, write) for name, write in update.writes if name not in layout.untracked
            ]
        if update.answered:
            task.interrupts = [shorten(tree, trees) for tree in pack_interrupts(update.answered)]
        finished.append(task)
    return finished


def _same_objects(write: object, value: object) -> bool:
    if type(write) is dict and type(value) is dict:
        return list(write) == list(value) and all(map(is_, write.values(), value.values()))
    if type(write) is list and type(value) is list:
        return len(write) == len(value) and all(map(is_, write, value))
    return write is value


def writes_so_far(log: Log, namespace: str, record: Record, layout: Layout) -> list[Write]:
    """Everything that the nodes of a subgraph have written since its latest input, in order."""
    newest_first: list[list[Write]] = []
    for ancestor in log.lineage(namespace, record):
        if ancestor.source == "input":
            break
        # Under durability="exit", one record may hold the input and the steps after it.
        takes_input = ancestor.source == "loop" and any(task.node == START for task in ancestor.finished)
        for task in reversed(ancestor.finished):
            if takes_input and task.node == START:
                break
            newest_first.append(unpack_writes(log.writes(namespace, ancestor, task), layout))
        if takes_input:
            break
    return [write for writes in reversed(newest_first) for write in writes]
