"""Where one run stands in its namespace's log, and how a position becomes a record.

A record holds patches against the record that was stored before it. The cursor keeps a shadow of that
stored state to work them out, and looks only at the fields that were written, replaced or edited since.
Under durability="exit" every step still gets a record, for its id, but only the last is stored.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Container, Sequence
from typing import TypeVar

from plait.checkpoint.edits import Edits, take_over
from plait.checkpoint.journal import Journal
from plait.checkpoint.patches import set_all
from plait.checkpoint.pruning import erase
from plait.checkpoint.records import Progress, Record, Row, RunFacts, Source, new_stem, seal, with_trees
from plait.checkpoint.references import WORTH_A_SEARCH, shorten, shorten_patch
from plait.checkpoint.shadow import Shadow
from plait.checkpoint.states import State
from plait.checkpoint.turns import off_loop
from plait.codec import Tree, encode
from plait.engine import evidence, stored
from plait.engine.fields import Rejected
from plait.engine.layout import Layout
from plait.engine.outcomes import COMMAND_AUTHOR, NOTHING, Done, Outcome, TaskMemory, Values
from plait.engine.position import NEW_THREAD, Position
from plait.engine.scheduler import Waiting
from plait.histories import Past
from plait.types import Durability

T = TypeVar("T")

# A snapshot is written when rebuilding the state takes this many times its own size, plus the slack.
# That bounds loading, adds at most half to the bytes, and never happens while a thread only grows.
# Only the namespace's own records count, or a small subgraph of a large graph would write one on every call.
SNAPSHOT_RATIO = 3
SNAPSHOT_SLACK = 16_384


class Cursor:
    def __init__(
        self,
        journal: Journal,
        namespace: str,
        layout: Layout,
        metadata: dict[str, object],
        *,
        above: Cursor | None = None,
        caller: str = "",
        lists_writes: bool = False,
        is_agent: bool = False,
    ) -> None:
        """A subgraph's cursor has its parent's `above` it, and the id of the task that is its `caller`."""
        self.journal, self.namespace, self.layout = journal, namespace, layout
        self.metadata, self.above, self.caller = metadata, above, caller
        self.parents: dict[str, str] = {}
        if above and above.record:
            self.parents = {**above.parents, above.namespace: above.record.id}
        self.record: Record | None = None  # of the position that the run is at
        self.progress: dict[str, Progress] = {}  # of the step after it, by task key
        self.seq = 0  # of the next record
        self.at_exit = journal.durability == "exit"
        self._lists_writes = lists_writes
        self._stem = ""
        self.had_context = False
        self._has_stored = False

        # The last record that was stored
        self._saved: Record | None = None
        self._saved_values: Values = {}
        self._saved_has_progress = self._its_step_committed = False
        self._shadow = Shadow({})
        self._unedited: set[str] = set()  # histories that nothing could have edited since they were stored
        self._pasts: list[Past] = []  # holding them is what vouches for the messages that were loaded
        self._weight = self._weigh_at = 0

        # What has happened since
        self._position = NEW_THREAD
        self._written: dict[str, None] = {}
        self._updates: list[Done] = []
        self._edits = Edits(layout.untracked, is_agent=is_agent)
        self._edited: list[str] = []  # the fields that a step may have edited in place
        self._was_given_out = False  # whether anybody's code has had the state in this run
        self._notes: dict[int, dict[str, Tree]] = {}  # of the last step's tasks, by place

    async def off_loop(self, function: Callable[[], T]) -> T:
        return await off_loop(self.journal.storage, function)

    async def flush(self) -> None:
        await self.off_loop(self.journal.flush)

    def find(self, checkpoint_id: str | None) -> tuple[Record | None, bool]:
        """The checkpoint asked for, or else the latest, and whether it is the latest."""
        log = self.journal.log
        if log.has_expired():
            erase(log.storage, log.thread)
            log.start_afresh()
        head = log.head(self.namespace)
        self.seq = head.seq + 1 if head else 0
        if checkpoint_id is None or (head and head.id == checkpoint_id):
            return head, True
        return log.find(self.namespace, str(checkpoint_id)), False

    def load(self, record: Record, *, may_be_edited: bool) -> Position:
        """`may_be_edited` is false if no node of the graph gives the state to anybody's code."""
        state = self.journal.log.state(self.namespace, record)
        self._shadow, self._weight, self._weigh_at = Shadow(state.trees), state.weight, state.weigh_at
        values: Values = {}
        declared = stored.classes_of(self.layout)
        for name in state.trees:
            if name in self.layout.fields:
                imprint = state.imprints.get(name)
                stays_unedited = not may_be_edited and name in self.layout.histories
                values[name] = self._shadow.load(name, imprint, declared, stays_unedited=stays_unedited)
        self.record, self._saved, self._saved_values = record, record, values
        self._unedited = set(self.layout.histories)
        self._pasts = list(filter(None, map(self._shadow.past, self.layout.histories)))
        targets = self.journal.log.targets(self.namespace, record)
        frontier = [stored.unpack_target(target, values, declared) for target in targets]
        return Position(values, frontier, Waiting(record.joins, record.deferred), record.step, record)

    def load_progress(self) -> None:
        if self.record:
            self.progress = self.journal.log.progress(self.namespace, self.record)
            self._saved_has_progress = bool(self.progress)

    def expect_edits(self, values: Values) -> None:
        """Someone's code is about to get the state, so what it edits in place must be looked for."""
        self._edits.expect(values, self._shadow, self._written)
        self._was_given_out = True
        self._unedited.clear()
        self._pasts.clear()

    def credit(self, updates: Sequence[Done]) -> None:
        """Have the next record name these as its authors."""
        self._updates += updates
        for update in updates:
            for name, _ in update.writes:
                self._written[name] = None

    def commit_step(
        self, position: Position, seconds: float, tasks: Sequence[evidence.Noting], *, is_last: bool
    ) -> Position | Rejected:
        if self.progress or self._notes or tasks[0].answers or tasks[0].handling:
            self._notes = evidence.notes_of_step(tasks, self.progress)
        if self.at_exit and not self._lists_writes:
            self._updates = []  # or a long run would keep every write in memory
        self.credit(position.updates)
        if self._was_given_out:
            self._edited += self._edits.find(position.values, self._shadow, self._written, is_last=is_last)
        try:
            return self.commit(position, "loop", seconds=seconds)
        except Exception as error:
            return Rejected(error, position.updates)

    def commit(
        self,
        position: Position,
        source: Source,
        *,
        seconds: float = 0.0,
        origin: str | None = None,
        as_copy: bool = False,
    ) -> Position:
        """Give `position` a checkpoint. A copy gets the parent of the checkpoint that it was made from."""
        values, frontier, waiting, step, _, updates = position
        saved = self._saved
        if self.at_exit or not self._stem:  # not before the run has its turn, so that ids sort by time
            self._stem = new_stem()
        record = Record(
            f"{self._stem}{self.seq:08x}",
            None,
            source,
            step,
            time.time_ns() // 1000,
            int(seconds * 1e6),
            metadata=self.metadata,
            parents=self.parents,
            caller=self.caller,
            joins=waiting.joins,
            deferred=waiting.deferred,
            origin=origin,
        )
        if saved and as_copy:
            record.parent, record.base, record.line = saved.parent, (self.namespace, saved.id), self.seq
        elif saved:
            record.parent = saved.id
            record.line = saved.line if saved.seq + 1 == self.seq else self.seq
        if self.record is saved:
            self._its_step_committed = source == "loop"
        self._position = position
        if not self.at_exit:
            self._store(record)
        self.record, self.progress = record, {}
        return Position(values, frontier, waiting, step, record, updates)

    def _store(self, record: Record) -> None:
        values, layout, saved = self._position.values, self.layout, self._saved
        shadow, weight, changed = self._shadow, self._weight, self._changed_fields(values)
        is_first = record.source == "loop" and (record.step == 0 or saved is None)
        if is_first and (base := self._inherited()) and base._saved:
            # A subgraph starts from its parent's state, so store only how it differs from that.
            record.base, shadow, weight = (base.namespace, base._saved.id), base._shadow, 0
            changed = {**dict.fromkeys(shadow.trees), **dict.fromkeys(values)}
            self._unedited.clear()
        if changed:
            before, shadow = shadow.trees, shadow.copy()
            tracked = [name for name in changed if name not in layout.untracked]
            record.patches = shadow.update(values, tracked, self._unedited)
            for name, patch in record.patches.items():
                record.patches[name] = shorten_patch(patch, before)
        if self._edited:
            shadow = self._with_edits(shadow, record, changed)
        trees = shadow.trees
        record.next = [
            stored.pack_target(target, values, layout, trees) for target in self._position.frontier
        ]
        record.finished = stored.summarise(self._updates, values, layout, trees)
        if self._notes or not self._has_stored or len(self._updates) > 1:
            self._add_evidence(record, trees)
        due = bool(record.patches) or record.source != "loop"
        if weight > self._weigh_at + SNAPSHOT_SLACK:
            budget = SNAPSHOT_RATIO * len(encode(shadow.trees))
            if weight > budget + SNAPSHOT_SLACK:
                record.snapshot, record.base, weight = True, None, 0
                record.patches = set_all(shadow.trees)
            self._weigh_at = max(budget, weight + weight // 4)
        body = seal(record)
        if saved and self._saved_has_progress and self._its_step_committed:
            self.journal.drop_progress(self.namespace, saved.seq)
        self.journal.add(Row(self.namespace, self.seq, "", body), due=due)
        self._shadow, self._weight = shadow, weight + len(body)
        self._saved, self._saved_values, self._saved_has_progress = record, values, False
        self._unedited |= layout.histories.intersection(changed)
        self._written, self._updates, self._notes, self._edited = {}, [], {}, []
        self.seq += 1

    def _with_edits(self, shadow: Shadow, record: Record, stored_already: Container[str]) -> Shadow:
        """Adds the patches and the note for them to `record`."""
        shadow = shadow.copy()
        names = [name for name in dict.fromkeys(self._edited) if name not in stored_already]
        if patches := take_over(shadow, self._position.values, names, self._unedited):
            record.patches = record.patches | patches
            self._notes.setdefault(self._position.updates[0].place, {})[evidence.EDITED] = [*patches]
        return shadow

    def _add_evidence(self, record: Record, trees: dict[str, Tree]) -> None:
        if not self._has_stored and (self.above is None or self.layout.hidden):
            record.run = RunFacts(
                sorted(self.layout.hidden), self.had_context, self.journal.durability == "exit"
            )
        self._has_stored = True
        if record.source != "loop":
            return
        first_of_step = len(self._updates) - len(self._position.updates)
        for index, (update, finished) in enumerate(zip(self._updates, record.finished, strict=True)):
            notes = self._notes.get(update.place, {}) if index >= first_of_step else {}
            count = len(update.goto) if update.node == COMMAND_AUTHOR else notes.pop(evidence.CHOSE, 0)
            if count and isinstance(count, int):
                notes[evidence.CHOSE] = evidence.as_chosen(update.goto[:count], self._position.frontier)
            saved = self.progress.get(str(update.place))
            if saved and saved.writes and len(saved.writes) > len(finished.writes):
                notes[evidence.OVERRULED] = [[name, tree] for name, tree in saved.writes]
            if notes:
                finished.notes = {key: shorten(tree, trees) for key, tree in notes.items()}

    def _changed_fields(self, values: Values) -> dict[str, None]:
        """A written field counts even if it holds the same object, which may have been edited in place."""
        changed, before = self._written, self._saved_values
        if values is not before:
            for name in {**before, **values}:
                if values.get(name, NOTHING) is not before.get(name, NOTHING):
                    changed[name] = None
        return changed

    def _inherited(self) -> Cursor | None:
        """The nearest enclosing graph that has stored something, unless this subgraph outlives its step."""
        above = self.above
        while above and above._saved is None:
            above = above.above
        return above if ":" in self.namespace else None

    def saved_task(self, key: str, node: str, place: int) -> tuple[Outcome | None, TaskMemory] | None:
        progress = self.progress.get(key)
        return stored.unpack_task(progress, node, place, self.layout) if progress else None

    def save_task(self, key: str, outcome: Outcome | None, memory: TaskMemory) -> None:
        self.put(key, stored.pack_task(outcome, memory, self.layout))

    def put(self, key: str, progress: Progress) -> None:
        if self.record and not self.at_exit:
            progress.saved = time.time_ns() // 1000
            self.journal.add(Row(self.namespace, self.record.seq, key, self._sealed(progress)))
            self._saved_has_progress = True
        self.progress[key] = progress

    def _sealed(self, progress: Progress) -> bytes:
        body = seal(progress)
        if len(body) < WORTH_A_SEARCH:
            return body
        trees = self._shadow.trees
        return seal(with_trees(progress, lambda tree: shorten(tree, trees)))

    async def flush_finished_tasks(self, durability: Durability) -> None:
        """A write that is under way takes new rows along, but only "sync" waits to see that done."""
        if durability == "sync" or (self.journal.due and not self.journal.flushing):
            self.journal.flushing = True
            await self.flush()

    def close(self, *, keep: bool) -> None:
        """`keep` is false for a subgraph that is over, and that nothing will come back to."""
        self.journal.open_namespaces.discard(self.namespace)
        self._pasts.clear()  # the caller is about to get the messages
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
