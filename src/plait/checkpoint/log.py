"""Reading a thread: its records, and the state at any of them. Needs no graph and runs no reducer.

Each namespace of a thread is a log of records, numbered by `seq` in the order they were written.
Records name their parents, so the log is also a tree: going back in time appends a record whose
parent is not the one before it, and that starts a branch.

The state at a record is found by walking back to one whose state is known (a snapshot, the first
record, or one in a cache) and applying the patches from there. The walk can cross namespaces,
because a subgraph's first record is a patch on its parent graph's.

Readers take no lock. Records never change, with one exception: pruning rewrites the ones that it
keeps as snapshots. So a reader that misses a record looks again before it reports damage.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from plait.checkpoint.rebuilding import rebuild
from plait.checkpoint.records import (
    Finished,
    PackedTarget,
    Progress,
    Record,
    damaged,
    seq_of,
    target_with_trees,
    unseal,
    with_trees,
)
from plait.checkpoint.references import expand
from plait.checkpoint.states import State
from plait.checkpoint.storage import Storage
from plait.codec import Tree
from plait.errors import StorageError

LATEST = 2**31 - 1
"""A seq that no record exceeds."""

_MISFIT = (LookupError, TypeError, ValueError, zlib.error)
_LARGEST_PAGE = 2048  # records
# History is read newest first, against the direction of the patches. Keeping every state would take
# quadratic memory and keeping none quadratic time, so on its way to a state a log keeps those that
# are 1, 4, 16... records before it. It drops them as the reader goes past.
_MILESTONE_SPACING = 4
_MOST_MILESTONES = 32
_MOST_LAST_STATES = 3


class _Loaded(NamedTuple):
    record: Record
    size: int  # as stored, in bytes


class _Milestone(NamedTuple):
    namespace: str
    seq: int
    state: State


class Log:
    """One thread, for one piece of work: it keeps the records that it has read."""

    def __init__(self, storage: Storage, thread: str, *, hides_expired: bool = True) -> None:
        """A thread that has outlived the checkpointer's ttl reads as empty, even before it has been swept."""
        self.storage, self.thread = storage, thread
        self._expired: bool | None = None if hides_expired and storage.expiry else False
        self._loaded: dict[tuple[str, int], _Loaded] = {}  # by namespace and seq
        self._milestones: dict[str, _Milestone] = {}  # by checkpoint id
        self._last_states: dict[str, State] = {}
        self._page_size = 1

    def has_expired(self) -> bool:
        """Decided once, so that a thread does not vanish in the middle of a piece of work."""
        if self._expired is None:
            self._expired, expiry = False, self.storage.expiry
            with suppress(StorageError):  # damage is reported to whoever needs that record
                if (
                    expiry
                    and expiry.strategy == "delete"
                    and (head := self.head(""))
                    and expiry.is_old(head, ())
                ):
                    progress = self.stored_progress("", head).values()
                    self._expired = expiry.is_old(head, progress) and not expiry.spares(head, progress)
        return self._expired

    def start_afresh(self) -> None:
        """Forget what was read, after the thread has been deleted."""
        self._expired, self._loaded = False, {}

    def _load(self, namespace: str, upto: int, count: int) -> Record | None:
        """Read the last `count` records up to a seq from storage, and return the newest."""
        if self.has_expired():
            return None
        newest = None
        for row in self.storage.read_records(self.thread, namespace, upto, count):
            try:
                record = unseal(Record, self.thread, row)
            except StorageError:
                if newest is None:
                    raise
                break  # this one was only read ahead, so it is reported if it is ever needed
            self._loaded[namespace, row.seq] = _Loaded(record, len(row.body))
            newest = newest or record
        return newest

    def _newest_upto(self, namespace: str, upto: int) -> Record | None:
        if not self._expired and (loaded := self._loaded.get((namespace, upto))):
            return loaded.record
        # Pages grow, so that a short walk reads little and a long one needs few queries.
        self._page_size = min(self._page_size * 4, _LARGEST_PAGE)
        return self._load(namespace, upto, self._page_size)

    def head(self, namespace: str) -> Record | None:
        """The latest record, always read afresh."""
        return self._load(namespace, LATEST, 1)

    def at(self, namespace: str, seq: int) -> Record | None:
        if not 0 <= seq <= LATEST:
            return None
        record = self._newest_upto(namespace, seq)
        return record if record and record.seq == seq else None

    def find(self, namespace: str, checkpoint_id: str | None) -> Record | None:
        """The checkpoint with that id, or the latest if there is no id."""
        if checkpoint_id is None:
            return self.head(namespace)
        record = self.at(namespace, seq_of(checkpoint_id))
        return record if record and record.id == checkpoint_id else None

    def parent(self, namespace: str, record: Record) -> Record | None:
        if record.parent is None:
            return None
        return self.find(namespace, record.parent)

    def newest_first(self, namespace: str, upto: int = LATEST) -> Iterator[Record]:
        """The records of every branch."""
        while upto >= 0 and (record := self._newest_upto(namespace, upto)):
            yield record
            upto = record.seq - 1

    def lineage(self, namespace: str, record: Record | None) -> Iterator[Record]:
        """`record` and its ancestors, as far as they have not been pruned."""
        while record:
            yield record
            record = self.parent(namespace, record)

    def successor(self, namespace: str, record: Record) -> Record | None:
        """The checkpoint that the step after `record` first led to."""
        following = self.at(namespace, record.seq + 1)
        return following if following and following.parent == record.id else None

    def state(self, namespace: str, record: Record) -> State:
        chain: list[tuple[str, Record]] = []  # the records to apply, newest first
        while (state := self._known_state(namespace, record)) is None:
            chain.append((namespace, record))
            base = record.patched_from(namespace)
            if base is None:
                state = State({})
                break
            base_namespace, base_id = base
            earlier = self.find(base_namespace, base_id)
            goes_in_circles = len(chain) > len(self._loaded)
            if earlier is None or goes_in_circles:
                first_namespace, first = chain[0]
                if snapshot := self._rewritten_by_pruning(first_namespace, first):
                    return self.state(first_namespace, snapshot)
                reason = f"the checkpoint before it, {base_id}, is missing"
                raise damaged(self.thread, namespace, record.seq, reason)
            namespace, record = base_namespace, earlier
        if not chain:
            return state
        state = self._along(chain, state)
        kept = list(self._last_states.items())[1 - _MOST_LAST_STATES :]
        self._last_states = dict([*kept, (chain[0][1].id, state)])
        return state

    def _known_state(self, namespace: str, record: Record) -> State | None:
        if milestone := self._milestones.get(record.id):
            return milestone.state
        return self._last_states.get(record.id) or self.storage.recent.get(self.thread, namespace, record.id)

    def _along(self, chain: list[tuple[str, Record]], state: State) -> State:
        """The state at the first record of `chain`, given the one before its last."""
        if not self._last_states:  # most readers want just one state
            return self._patched(state, chain)
        namespace, wanted = chain[0]
        ahead = [
            (key, milestone)
            for key, milestone in self._milestones.items()
            if milestone.namespace != namespace or milestone.seq < wanted.seq
        ]
        distances = [1]
        while distances[-1] < len(chain):
            distances.append(distances[-1] * _MILESTONE_SPACING)
        for near, far in reversed(list(pairwise(distances))):
            state = self._patched(state, chain[near:far])
            namespace, record = chain[near]
            ahead.append((record.id, _Milestone(namespace, record.seq, state)))
        self._milestones = dict(ahead[-_MOST_MILESTONES:])
        return self._patched(state, chain[:1])

    def _patched(self, before: State, chain: list[tuple[str, Record]]) -> State:
        try:
            trees = rebuild(before.trees, [record.patches for _, record in reversed(chain)])
        except _MISFIT as error:
            namespace, record = chain[0]
            reason = f"a patch that leads to it does not fit ({error!r})"
            raise damaged(self.thread, namespace, record.seq, reason) from None
        weight = before.weight
        for namespace, record in reversed(chain):
            if record.base and record.base[0] != namespace:
                weight = 0
            weight += self._loaded[namespace, record.seq].size
        return State(trees, weight)

    def _rewritten_by_pruning(self, namespace: str, record: Record) -> Record | None:
        """The snapshot that has replaced `record` since it was read, if there is one."""
        fresh = self._load(namespace, record.seq, 1)
        if fresh is None or fresh.id != record.id:
            raise StorageError(f"Thread {self.thread!r} was pruned or deleted while it was being read.")
        return fresh if fresh.snapshot and not record.snapshot else None

    def writes(self, namespace: str, record: Record, task: Finished) -> list[tuple[str, Tree]]:
        """What one of the tasks in `record.finished` wrote."""
        if not task.writes:
            return []
        trees = self.state(namespace, record).trees
        whole = partial(self._whole, namespace, record)
        return [(write.field, write.resolve(trees, whole)) for write in task.writes]

    def interrupts(self, namespace: str, record: Record, task: Finished) -> list[Tree]:
        """What one of the tasks in `record.finished` had paused for."""
        return [self._whole(namespace, record, tree) for tree in task.interrupts]

    def notes(self, namespace: str, record: Record, task: Finished) -> dict[str, Tree]:
        """What else is known of one of the tasks in `record.finished`."""
        return {key: self._whole(namespace, record, tree) for key, tree in task.notes.items()}

    def targets(self, namespace: str, record: Record) -> list[PackedTarget]:
        """What is due after `record`."""
        return [target_with_trees(target, partial(self._whole, namespace, record)) for target in record.next]

    def progress(self, namespace: str, record: Record) -> dict[str, Progress]:
        """What is known of the tasks after `record`, by task key, if their step has not committed."""
        whole = partial(self._whole, namespace, record)
        return {key: with_trees(task, whole) for key, task in self.stored_progress(namespace, record).items()}

    def stored_progress(self, namespace: str, record: Record) -> dict[str, Progress]:
        """`progress` with its references left in, which spares reading the state."""
        rows = self.storage.read_progress(self.thread, namespace, record.seq)
        return {row.task: unseal(Progress, self.thread, row) for row in rows}

    def _whole(self, namespace: str, record: Record, tree: Tree) -> Tree:
        """`tree` without its references to the state at `record`."""
        try:
            return expand(tree, lambda name: self.state(namespace, record).trees[name])
        except _MISFIT as error:
            raise damaged(
                self.thread, namespace, record.seq, f"a reference does not fit ({error!r})"
            ) from None

    def latest_on_branch(self, namespace: str, root: Record) -> Record | None:
        """A subgraph's latest checkpoint, of those made in the history of the root checkpoint `root`."""
        for record in self.newest_first(namespace):
            if self._led_to(record.parents[""], root):
                return record
        return None

    def _led_to(self, start_id: str, record: Record) -> bool:
        """Whether the step that ran from root checkpoint `start_id` is part of the history of `record`.

        The records from `record.line` to `record` are an unbroken run of parents and children. So
        this jumps from branch to branch, and does not have to visit each ancestor.
        """
        start_seq, end_seq = seq_of(start_id), record.seq + 1
        while start_seq < record.line:
            branch_point = self._branch_point(record)
            if branch_point is None:
                return False
            record, end_seq = branch_point, branch_point.seq
            # The step that first ran from the branch point is on the other branch. But under
            # durability="exit", the steps that led up to it have its seq too, with other ids.
            if start_id != branch_point.id:
                end_seq += 1
        return start_seq < end_seq

    def _branch_point(self, record: Record) -> Record | None:
        """The root checkpoint from which the branch that `record` is on set out."""
        first = self.at("", record.line)
        if first is None:
            return None
        if first.base:  # a copy has the parent of its original, but the history of the original itself
            return self.find(*first.base)
        return self.parent("", first)
