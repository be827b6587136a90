"""The contract of `plait.checkpoint.Storage`, as checks that any back end can be put through.

Each rule is a function whose docstring states it. It works on threads with names of its own, so the
database need not be empty, and deletes them afterwards.
"""

from __future__ import annotations

import multiprocessing
import os
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from typing import TypeAlias, TypedDict

from plait.checkpoint import BaseCheckpointSaver, Batch, Row
from plait.checkpoint.log import LATEST
from plait.checkpoint.pruning import erase
from plait.engine.interrupts import interrupt
from plait.errors import ThreadBusyError
from plait.graph.builder import StateGraph
from plait.types import START, Command, Config

_Opener: TypeAlias = Callable[[], BaseCheckpointSaver]

_RACERS = 4


class _Trial:
    """What one rule has to work with: two checkpointers on the same data."""

    def __init__(
        self, open_saver: _Opener, one: BaseCheckpointSaver, other: BaseCheckpointSaver, patience: float
    ):
        self.open_saver, self.one, self.other, self.patience = open_saver, one, other, patience
        self.thread = f"check-{os.urandom(6).hex()}"
        self.key = 2**61 + int.from_bytes(os.urandom(6))

    def add(self, *rows: Row, thread: str | None = None) -> None:
        self.one.write(thread or self.thread, _batch_of(*rows), durable=False)

    def records(self, namespace: str = "", thread: str | None = None) -> list[Row]:
        return self.other.read_records(thread or self.thread, namespace, LATEST, LATEST)

    def progress(self, seq: int, namespace: str = "") -> list[Row]:
        return sorted(self.other.read_progress(self.thread, namespace, seq))

    def threads(self) -> list[str]:
        return [thread for thread in self.other.thread_ids() if thread.startswith(self.thread)]


def _batch_of(*rows: Row) -> Batch:
    progress = {(row.namespace, row.seq, row.task): row for row in rows if row.task}
    return Batch(records=[row for row in rows if not row.task], progress=progress)


def _record(seq: int, namespace: str = "", body: bytes = b"record") -> Row:
    return Row(namespace, seq, "", body)


def _expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"{what} should be {wanted!r:.300}, and is {found!r:.300}")


def _unknown_things_are_empty(trial: _Trial) -> None:
    """Reading what was never written gives nothing, and an empty batch creates nothing."""
    trial.one.write(trial.thread, Batch(), durable=True)
    _expect("the records", trial.records(), [])
    _expect("the progress", trial.progress(0), [])
    _expect("the namespaces", trial.other.namespaces(trial.thread), [])
    _expect("the threads", trial.threads(), [])


def _records_are_paged(trial: _Trial) -> None:
    """read_records gives the last `count` records up to a seq, newest first, in the order of numbers."""
    # In a subgraph's namespace, since a back end may refuse a gap between the root graph's records.
    rows = [_record(seq, "sub") for seq in (2, 9, 10, 11, 100, 70_000)]
    trial.add(*rows[3:])
    trial.add(*rows[:3], Row("sub", 11, "0", b"progress"))
    _expect("all the records", trial.records("sub"), rows[::-1])
    for upto, count, wanted in (LATEST, 1, [70_000]), (11, 3, [11, 10, 9]), (99, 2, [11, 10]), (1, 5, []):
        page = trial.other.read_records(trial.thread, "sub", upto, count)
        _expect(f"the last {count} up to {upto}", [row.seq for row in page], wanted)


def _bodies_are_exact(trial: _Trial) -> None:
    """A body comes back byte for byte, whatever it holds."""
    record, progress = _record(0, body=bytes(range(256)) * 8192), Row("", 0, "0", b"\0\xff\0")
    trial.add(record, progress)
    _expect("whether 2 MiB came back", trial.records() == [record], True)
    _expect("the progress", trial.progress(0), [progress])


def _names_are_only_data(trial: _Trial) -> None:
    """Names that differ in any way are kept apart, and are listed in Python's order."""
    names = ["", "a", "A", "a ", "a:b", "a|b", "a/b", "a/../b", "%", "_", "*", "'; --", "é", "界" * 60]
    for name in names:
        trial.add(_record(0, body=name.encode() + b"."), thread=trial.thread + name)
    trial.add(*(_record(0, name, name.encode() + b".") for name in names[1:]))
    trial.add(*(Row("", 0, name, b"progress") for name in names[1:]))
    _expect("the threads", trial.threads(), sorted(trial.thread + name for name in names))
    _expect("the namespaces", trial.other.namespaces(trial.thread), sorted(names))
    _expect("the tasks", [row.task for row in trial.progress(0)], sorted(names[1:]))
    for name in names:
        body = name.encode() + b"."
        _expect(f"thread {name!r}", trial.records(thread=trial.thread + name), [_record(0, "", body)])
        _expect(f"namespace {name!r}", trial.records(name), [_record(0, name, body)])


def _progress_is_replaced_and_dropped(trial: _Trial) -> None:
    """A task's progress replaces its last, and is dropped with that of its step, and of no other."""
    others = Row("", 1, "0", b"next step"), Row("sub", 0, "0", b"subgraph")
    trial.add(
        _record(0), _record(1), _record(0, "sub"), Row("", 0, "0", b"old"), Row("", 0, "1", b"1"), *others
    )
    trial.add(Row("", 0, "0", b"new"))
    _expect("the progress", [row.body for row in trial.progress(0)], [b"new", b"1"])
    trial.one.write(trial.thread, Batch(dropped_progress=[("", 0), ("", 5)]), durable=False)
    _expect("what is left", (*trial.progress(0), *trial.progress(1), *trial.progress(0, "sub")), others)
    _expect("the number of records", len(trial.records()), 2)


def _drops_come_first(trial: _Trial) -> None:
    """A batch drops before it adds, so it may put back what it drops."""
    trial.add(_record(0), _record(1), _record(0, "sub"), Row("", 0, "0", b"old"), Row("sub", 0, "1", b"old"))
    record, progress = _record(1, body=b"new"), Row("sub", 0, "2", b"new")
    batch = _batch_of(record, progress)
    batch.dropped, batch.dropped_progress = [""], [("sub", 0)]
    trial.one.write(trial.thread, batch, durable=True)
    _expect("the records", trial.records() + trial.records("sub"), [record, _record(0, "sub")])
    _expect("the progress", trial.progress(0) + trial.progress(0, "sub"), [progress])


def _dropping_leaves_nothing(trial: _Trial) -> None:
    """A thread whose namespaces are all dropped is gone, and its neighbours are not."""
    neighbour = trial.thread + "2"
    trial.add(_record(0), _record(0, "a"), _record(0, "a|b"), Row("a", 0, "0", b"progress"))
    trial.add(_record(0, "a"), thread=neighbour)
    trial.one.write(trial.thread, Batch(dropped=["a"]), durable=True)
    _expect("the namespaces", trial.other.namespaces(trial.thread), ["", "a|b"])
    _expect("the progress", trial.progress(0, "a"), [])
    trial.one.write(trial.thread, Batch(dropped=["", "a|b"]), durable=True)
    _expect("the threads", trial.threads(), [neighbour])


def _a_taken_seq_refuses_the_batch(trial: _Trial) -> None:
    """A record whose seq is taken raises ThreadBusyError, and nothing of its batch is applied."""
    progress = Row("", 0, "0", b"kept")
    trial.add(_record(0), _record(0, "sub"), progress)
    batch = _batch_of(_record(1), _record(0, body=b"rival"), Row("", 1, "0", b"lost"))
    batch.dropped, batch.dropped_progress = ["sub"], [("", 0)]
    _expect("whether it was taken", _is_taken(trial.other, trial.thread, batch), False)
    _expect("the records", trial.records() + trial.records("sub"), [_record(0), _record(0, "sub")])
    _expect("the progress", trial.progress(0) + trial.progress(1), [progress])


def _is_taken(saver: BaseCheckpointSaver, thread: str, batch: Batch) -> bool:
    try:
        saver.write(thread, batch, durable=False)
    except ThreadBusyError:
        return False
    return True


def _one_racer_wins(trial: _Trial) -> None:
    """Of writers that race for a seq from several OS threads, exactly one gets it."""

    def race(racer: int) -> list[Row]:
        saver = trial.one if racer % 2 else trial.other
        rows = [_record(seq, body=b"racer %d" % racer) for seq in range(25)]
        return [row for row in rows if _is_taken(saver, trial.thread, _batch_of(row))]

    with ThreadPoolExecutor(_RACERS) as pool:
        won = [row for rows in pool.map(race, range(_RACERS)) for row in rows]
    _expect("the seqs that were won", sorted(row.seq for row in won), list(range(25)))
    _expect("the records", trial.records(), sorted(won, reverse=True))


def _a_lock_has_one_holder(trial: _Trial) -> None:
    """A lock keeps another checkpointer off its key, and off no other. Any OS thread may release it."""
    one, other, key = trial.one, trial.other, trial.key
    if one is other:  # its own runs queue in the process, and never contend for a lock
        return
    with _holding(one, key), _holding(other, key + 1):
        _expect("whether a second holder got it", other.try_lock(key), False)
    with _holding(other, key):
        _expect("whether a second holder got it", one.try_lock(key), False)


@contextmanager
def _holding(saver: BaseCheckpointSaver, key: int) -> Iterator[None]:
    _expect("whether a free lock was taken", saver.try_lock(key), True)
    try:
        yield
    finally:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(saver.unlock, key).result()


class _Notes(TypedDict):
    text: str


def _a_graph_runs(trial: _Trial) -> None:
    """A run that pauses in a subgraph can be pruned, and then resumed through another checkpointer."""
    inner = StateGraph(_Notes).add_node("ask", lambda state: {"text": state["text"] + interrupt("more?")})
    outer = (
        StateGraph(_Notes).add_node("inner", inner.add_edge(START, "ask").compile()).add_edge(START, "inner")
    )
    config: Config = {"configurable": {"thread_id": trial.thread}}
    outer.compile(trial.one).invoke({"text": "a"}, config)
    trial.one.prune([trial.thread])
    _expect("the result", outer.compile(trial.other).invoke(Command(resume="b"), config), {"text": "ab"})


def _a_killed_process_leaves_its_writes_and_no_lock(trial: _Trial) -> None:
    """Another process is kept off a lock. Killed, it frees its own, and its durable writes remain."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=_lock_and_write, args=(trial.open_saver, trial.thread, trial.key, theirs))
    with _holding(trial.one, trial.key + 1):
        child.start()
        try:
            theirs.close()
            _expect("whether the other process answered", ours.poll(trial.patience), True)
            _expect("whether it got a free lock, and a held one", ours.recv(), (True, False))
            _expect("whether its lock could be taken", trial.one.try_lock(trial.key), False)
        finally:
            child.kill()
            child.join()
    _expect("the records", trial.records(), [_record(1), _record(0)])
    deadline = time.monotonic() + trial.patience
    while not trial.one.try_lock(trial.key):
        _expect("whether its lock was freed", time.monotonic() < deadline, True)
        time.sleep(0.02)
    trial.one.unlock(trial.key)


def _lock_and_write(open_saver: _Opener, thread: str, key: int, parent: Connection) -> None:
    saver = open_saver()
    locked = saver.try_lock(key), saver.try_lock(key + 1)
    saver.write(thread, _batch_of(_record(0), _record(1)), durable=False)
    saver.write(thread, Batch(), durable=True)
    parent.send(locked)
    parent.poll(None)  # until it is killed, or the parent is


_RULES = (
    _unknown_things_are_empty,
    _records_are_paged,
    _bodies_are_exact,
    _names_are_only_data,
    _progress_is_replaced_and_dropped,
    _drops_come_first,
    _dropping_leaves_nothing,
    _a_taken_seq_refuses_the_batch,
    _one_racer_wins,
    _a_lock_has_one_holder,
    _a_graph_runs,
)


def check_storage(open_saver: _Opener, *, across_processes: bool = True, patience: float = 60.0) -> None:
    """Raise `AssertionError` with every rule of `Storage` that a back end breaks.

    Each call of `open_saver` gives a checkpointer on the same data, which is closed afterwards. It is
    also called in a new process, so it must be something like `functools.partial(MySaver, url)`. For a
    back end within one process, pass `lambda: saver` and `across_processes=False`. `patience` is how many
    seconds that process may take to start, and its lock to lapse once it has been killed.
    """
    rules = list(_RULES)
    if across_processes:
        _require_picklable(open_saver)
        rules.append(_a_killed_process_leaves_its_writes_and_no_lock)
    broken: list[str] = []
    with ExitStack() as stack:
        one, other = stack.enter_context(open_saver()), stack.enter_context(open_saver())
        for rule in rules:
            trial = _Trial(open_saver, one, other, patience)
            try:
                try:
                    rule(trial)
                finally:
                    for thread in trial.threads():
                        erase(one, thread)
            except Exception as error:
                broken.append(f"- {rule.__doc__}\n  {type(error).__name__}: {error}")
    if broken:
        raise AssertionError("\n".join([f"{type(one).__name__} breaks {len(broken)} of the rules:", *broken]))


def _require_picklable(open_saver: _Opener) -> None:
    try:
        pickle.dumps(open_saver)
    except (AttributeError, TypeError, pickle.PicklingError):
        raise TypeError(
            f"{open_saver!r} cannot be sent to another process. Pass a function or a functools.partial of a class "
            "that a module defines, or across_processes=False if the back end serves only one process."
        ) from None
