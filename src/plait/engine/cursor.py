"""Where one run stands in its namespace's log, and how each step becomes a record."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from typing import Any

from plait.checkpoint.journal import Journal
from plait.checkpoint.patches import set_all
from plait.checkpoint.records import Progress, Record, Row, Source, new_stem, seal
from plait.checkpoint.shadow import Shadow
from plait.checkpoint.states import State
from plait.codec import encode, unpack
from plait.engine import stored
from plait.engine.fields import Update, Values
from plait.engine.layout import Layout
from plait.engine.scheduler import Target, Waiting
from plait.engine.task import Task

# A snapshot is written when rebuilding the state takes this many times its own size, plus the slack.
# That bounds loading, adds at most half to the bytes, and never happens while a thread only grows.
SNAPSHOT_RATIO = 3
SNAPSHOT_SLACK = 16_384


class Cursor:
    def __init__(
        self,
        journal: Journal,
        namespace: str,
        layout: Layout,
        metadata: dict[str, Any],
        *,
        above: Cursor | None = None,
        caller: str = "",
    ) -> None:
        self.journal, self.namespace, self.layout = journal, namespace, layout
        self.metadata, self.above, self.caller = metadata, above, caller
        self.parents: dict[str, str] = (
            {**above.parents, above.namespace: above.record.id} if above and above.record else {}
        )
        self.record: Record | None = None
        self.progress: dict[str, Progress] = {}
        self.seq = 0  # of the next record
        self.at_exit = journal.durability == "exit"
        self.as_sibling = False  # the next record is a copy of this one, with the same parent
        self._stem = ""
        self._saved: Record | None = None
        self._saved_has_progress = self._step_done = False
        self._shadow = Shadow({})
        self._weight = self._weigh_at = 0
        # What `_store` needs, which under durability="exit" piles up until the end.
        self._values: Values = {}
        self._frontier: Sequence[Target] = ()
        self._changed: dict[str, None] = {}
        self._updates: list[Update] = []

    def load(self, record: Record) -> Values:
        """Stand on `record`, and return its state."""
        log = self.journal.log
        state = log.state(self.namespace, record)
        self._shadow, self._weight, self._weigh_at = Shadow(state.trees), state.weight, state.weigh_at
        self.record = self._saved = record
        return {
            name: self._shadow.restore(name, state.imprints[name])
            if name in state.imprints
            else unpack(tree, f"Field {name!r}")
            for name, tree in state.trees.items()
            if name in self.layout.fields
        }

    def load_progress(self) -> None:
        if self.record:
            self.progress = self.journal.log.progress(self.namespace, self.record)
            self._saved_has_progress = bool(self.progress)

    def carry(self, changed: Iterable[str], updates: Sequence[Update] = ()) -> None:
        """Include these in the next record."""
        self._changed.update(dict.fromkeys(changed))
        self._updates += updates

    def forget_updates(self) -> None:
        self._updates = []

    def commit(
        self,
        source: Source,
        step: int,
        values: Values,
        frontier: Sequence[Target],
        waiting: Waiting,
        *,
        took: float = 0.0,
        origin: str | None = None,
    ) -> Record:
        """Move on to a new checkpoint, made of whatever has been carried."""
        saved = self._saved
        if self.at_exit or not self._stem:  # not before the run has its turn, so that ids sort by time
            self._stem = new_stem()
        record = Record(
            f"{self._stem}{self.seq:08x}",
            saved.id if saved else None,
            source,
            step,
            time.time_ns() // 1000,
            int(took * 1e6),
            metadata=self.metadata,
            line=0 if saved is None else saved.line if saved.seq + 1 == self.seq else self.seq,
            parents=self.parents,
            caller=self.caller,
            joins=waiting.joins,
            deferred=waiting.deferred,
            origin=origin,
        )
        if self.as_sibling and saved:
            record.parent, record.base, record.line = saved.parent, (self.namespace, saved.id), self.seq
            self.as_sibling = False
        if self.record is saved:
            self._step_done = source == "loop"
        self._values, self._frontier = values, frontier
        if not self.at_exit:
            self._store(record)
        self.record, self.progress = record, {}
        return record

    def _store(self, record: Record) -> None:
        values, layout, saved = self._values, self.layout, self._saved
        shadow, changed, weight = self._shadow, self._changed, self._weight
        is_first = record.source == "loop" and (record.step == 0 or saved is None)
        if is_first and (base := self._inherited()) and base._saved:
            # A subgraph starts from its parent's state, so store only how it differs from that.
            record.base, shadow, weight = (base.namespace, base._saved.id), base._shadow, base._weight
            changed = {**dict.fromkeys(shadow.trees), **dict.fromkeys(values)}
        if changed:
            shadow = shadow.copy()
            record.patches = shadow.update(values, [name for name in changed if name not in layout.untracked])
        record.next = [stored.pack_target(target, values, layout) for target in self._frontier]
        record.finished = stored.summarise(self._updates, values, layout)
        due = bool(record.patches) or record.source != "loop"
        if weight > self._weigh_at + SNAPSHOT_SLACK:
            budget = SNAPSHOT_RATIO * len(encode(shadow.trees))
            if weight > budget + SNAPSHOT_SLACK:
                record.snapshot, record.base, weight = True, None, 0
                record.patches = set_all(shadow.trees)
            self._weigh_at = max(budget, weight + weight // 4)
        body = seal(record)
        if saved and self._saved_has_progress and self._step_done:
            self.journal.drop_progress(self.namespace, saved.seq)
        self.journal.add(Row(self.namespace, self.seq, "", body), due=due)
        self._shadow, self._weight = shadow, weight + len(body)
        self._saved, self._saved_has_progress = record, False
        self._changed, self._updates = {}, []
        self.seq += 1

    def _inherited(self) -> Cursor | None:
        """The nearest enclosing graph that has stored something, unless this subgraph outlives its step."""
        above = self.above
        while above and above._saved is None:
            above = above.above
        return above if ":" in self.namespace else None

    def restore(self, task: Task) -> None:
        if progress := self.progress.get(str(task.key)):
            stored.restore(task, progress)

    def save(self, task: Task) -> None:
        if task.checkpoint is self.record:
            self.put(str(task.key), stored.progress_of(task))

    def put(self, key: str, progress: Progress) -> None:
        self.progress[key] = progress
        if self.record and not self.at_exit:
            self._saved_has_progress = True
            self.journal.add(Row(self.namespace, self.record.seq, key, seal(progress)))

    def close(self, *, keep: bool) -> None:
        """`keep` is false for a subgraph that is over, and that nothing will come back to."""
        self.journal.open_namespaces.discard(self.namespace)
        if not keep or self.record is None:
            return
        if self.at_exit:
            self.at_exit = False
            if self.record is not self._saved:
                self._store(self.record)
            for key, progress in list(self.progress.items()):
                self.put(key, progress)
        state = State(self._shadow.trees, self._weight, self._shadow.imprints(), self._weigh_at)
        self.journal.storage.recent.put(self.journal.thread, self.namespace, self.record.id, state)
