"""Cutting a thread down to what its next run needs.

That is the latest checkpoint, the subgraphs of its unfinished step, and the latest state of each
subgraph that keeps one. A kept record whose patches build on a dropped one becomes a snapshot.
"""

from __future__ import annotations

from msgspec.structs import replace

from plait.checkpoint.log import Log
from plait.checkpoint.patches import set_all
from plait.checkpoint.records import Record, Row, seal
from plait.checkpoint.storage import Batch, Storage


def pruning_batch(log: Log) -> Batch:
    """The changes that prune the thread. It must not be written to meanwhile."""
    root = log.head("")
    if root is None:
        return Batch()
    batch = Batch(dropped=log.storage.namespaces(log.thread))
    kept = {("", root.id): root}
    for namespace in filter(None, batch.dropped):
        kept |= {(namespace, record.id): record for record in _needed(log, namespace, root)}
    for (namespace, _), record in kept.items():
        if record.patched_from(namespace) not in kept:
            patches = set_all(log.state(namespace, record).trees)
            record = replace(record, patches=patches, base=None, snapshot=True)
        if (namespace, record.parent) not in kept:  # its own step can no longer be replayed either
            finished = [replace(task, notes={}) for task in record.finished]
            record = replace(record, parent=None, finished=finished)
        batch.records.append(Row(namespace, record.seq, "", seal(replace(record, line=0))))
        for key, progress in log.stored_progress(namespace, record).items():
            batch.progress[namespace, record.seq, key] = Row(namespace, record.seq, key, seal(progress))
    return batch


def erase(storage: Storage, thread: str) -> None:
    """Delete a thread. The caller has its turn."""
    if namespaces := storage.namespaces(thread):
        storage.write(thread, Batch(dropped=namespaces), durable=True)
    storage.recent.forget(thread)


def _needed(log: Log, namespace: str, root: Record) -> list[Record]:
    """The records of a subgraph that a run from `root` could read."""
    latest = log.latest_on_branch(namespace, root)
    if latest is None:
        return []
    if latest.parents[""] != root.id:
        keeps_state = ":" not in namespace  # other subgraphs have a task id there, and end with their step
        return [latest] if keeps_state else []
    # It is part of the unfinished step, and has yet to hand its parent the writes since its input.
    records = []
    for record in log.lineage(namespace, latest):
        records.append(record)
        if record.source == "input":
            break
    return records
