"""Looking into threads without their graph or their classes.

Every result is a data class of plain JSON values. Storage does not know which fields are private,
so they are all there.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, cast

from plait.checkpoint.changes import Change, describe
from plait.checkpoint.log import Log
from plait.checkpoint.patches import Borrow, diff_keys
from plait.checkpoint.records import Record
from plait.checkpoint.storage import Storage
from plait.codec import Tree
from plait.codec.readable import readable
from plait.errors import PlaitError, StorageError, suggest

Status = Literal["finished", "paused", "failed", "unfinished", "damaged"]


class NotFoundError(PlaitError, LookupError):
    """There is no such thread, namespace, checkpoint or field."""


@dataclass(frozen=True, slots=True)
class Summary:
    """Where a thread stands. An unfinished one is running, at a breakpoint, or was stopped."""

    thread_id: str
    status: Status
    checkpoint_id: str | None = None
    step: int | None = None
    updated_at: str | None = None
    next: list[str] = field(default_factory=list)
    interrupts: list[dict[str, Tree]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Step:
    """One checkpoint, and how it differs from the one before it."""

    checkpoint_id: str
    parent_id: str | None
    step: int
    source: str
    created_at: str
    seconds: float
    nodes: list[str]
    changes: list[Change]
    next: list[str]
    subgraphs: list[str]  # the namespaces of those that ran from this checkpoint


@dataclass(frozen=True, slots=True)
class Write:
    """What a node gave a field, before any reducer."""

    node: str
    value: Tree


@dataclass(frozen=True, slots=True)
class Revision:
    """A step that changed a field. Without writes, it was a starting value, inherited, cleared or edited in place."""

    checkpoint_id: str
    step: int
    source: str
    created_at: str
    writes: list[Write]
    changes: list[Change]


def summaries(storage: Storage) -> list[Summary]:
    """Every thread, the last updated first. A damaged one is listed as such, and hides no other."""
    found = []
    for thread in storage.thread_ids():
        try:
            found.append(ThreadView(storage, thread).summary())
        except NotFoundError:  # deleted meanwhile
            continue
        except StorageError as error:
            found.append(Summary(thread, "damaged", errors=[str(error)]))
    return sorted(found, key=lambda summary: summary.updated_at or "", reverse=True)


def require_thread(storage: Storage, thread: str) -> list[str]:
    """The thread's namespaces."""
    if namespaces := storage.namespaces(thread):
        return namespaces
    raise NotFoundError(f"There is no thread {thread!r}. {suggest(thread, storage.thread_ids())}")


class ThreadView:
    """One branch of a thread or of a subgraph in it: a checkpoint, by default the latest, and its past."""

    def __init__(
        self, storage: Storage, thread: str, namespace: str = "", checkpoint_id: str | None = None
    ) -> None:
        self._log, self._namespace = Log(storage, thread), namespace
        if not (tip := self._log.find(namespace, checkpoint_id)):
            namespaces = require_thread(storage, thread)
            if namespace not in namespaces:
                hint = suggest(namespace, filter(None, namespaces))
                raise NotFoundError(f"Thread {thread!r} has no namespace {namespace!r}. {hint}")
            raise NotFoundError(
                f"Thread {thread!r} has no checkpoint {checkpoint_id!r}. It may have been pruned."
            )
        self._tip = tip

    def summary(self) -> Summary:
        tip = self._tip
        progress = self._log.progress(self._namespace, tip) if tip.next else {}
        waiting = {key: saved for key, saved in sorted(progress.items()) if not saved.routed}
        questions: dict[Tree, dict[str, Tree]] = {}  # by id, since several tasks may report the same one
        for saved in waiting.values():
            for item in cast("list[dict[str, Tree]]", readable(saved.interrupts)):
                questions[item["id"]] = {"id": item["id"], "value": item["value"]}
        interrupts = list(questions.values())
        errors = [saved.error for saved in waiting.values() if saved.error]
        done = progress.keys() - waiting.keys()
        due = [name for index, name in enumerate(tip.next_nodes) if str(index) not in done] or tip.next_nodes
        status: Status
        if errors:
            status = "failed"
        elif interrupts:
            status = "paused"
        elif due:
            status = "unfinished"
        else:
            status = "finished"
        return Summary(self._log.thread, status, tip.id, tip.step, tip.created_at, due, interrupts, errors)

    def values(self) -> dict[str, Tree]:
        trees = self._log.state(self._namespace, self._tip).trees
        return {name: readable(tree) for name, tree in trees.items()}

    def steps(self, limit: int | None = None) -> list[Step]:
        """The last `limit` steps, oldest first."""
        subgraphs = self._subgraphs()
        return [
            Step(
                record.id,
                record.parent,
                record.step,
                record.source,
                record.created_at,
                record.took / 1e6,
                [task.node for task in record.finished],
                changes,
                record.next_nodes,
                subgraphs.get(record.id, []),
            )
            for record, changes in self._history(limit)
        ]

    def blame(self, name: str) -> list[Revision]:
        """Each step that changed the field, oldest first."""
        revisions = []
        for record, changes in self._history(only=name):
            if changes:
                writes = [
                    Write(task.node, readable(tree))
                    for task in record.finished
                    for written, tree in self._log.writes(self._namespace, record, task)
                    if written == name
                ]
                revisions.append(
                    Revision(record.id, record.step, record.source, record.created_at, writes, changes)
                )
        if not revisions:
            hint = suggest(name, self._log.state(self._namespace, self._tip).trees)
            raise NotFoundError(f"Thread {self._log.thread!r} has no field {name!r}. {hint}")
        return revisions

    def _history(
        self, limit: int | None = None, only: str | None = None
    ) -> Iterator[tuple[Record, list[Change]]]:
        log, namespace = self._log, self._namespace
        records = list(islice(log.lineage(namespace, self._tip), limit))[::-1]
        earlier = log.parent(namespace, records[0]) if records else None
        before = log.state(namespace, earlier).trees if earlier else {}
        for record in records:
            after = log.state(namespace, record).trees
            patches = record.patches
            if record.snapshot or record.base or Borrow in map(type, patches.values()):
                patches = diff_keys(before, after)
            changes: list[Change] = []
            for name, patch in patches.items():
                if only is None or name == only:
                    changes += describe((name,), before.get(name), patch)
            yield record, changes
            before = after

    def _subgraphs(self) -> dict[str, list[str]]:
        """The namespaces directly below this one, by the checkpoint that they ran from."""
        log, depth = self._log, len(self._tip.parents) + 1
        found: dict[str, list[str]] = {}
        for namespace in filter(None, log.storage.namespaces(log.thread)):
            starts = {
                r.parents.get(self._namespace) for r in log.newest_first(namespace) if len(r.parents) == depth
            }
            for checkpoint_id in filter(None, starts):
                found.setdefault(checkpoint_id, []).append(namespace)
        return found
