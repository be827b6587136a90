"""Copying a thread. Its rows do not name it, so they are copied as they are, without being read."""

from __future__ import annotations

from plait.checkpoint.log import LATEST
from plait.checkpoint.storage import Batch, Storage
from plait.checkpoint.turns import Turn

_ROWS_AT_A_TIME = 200


def copy_thread(storage: Storage, source: str, target: str) -> None:
    """Give the empty thread `target` every checkpoint and pause of `source`, after any run on that has ended."""
    with Turn(storage, source), Turn(storage, target):
        for namespace in storage.namespaces(source):
            upto = LATEST
            while records := storage.read_records(source, namespace, upto, _ROWS_AT_A_TIME):
                batch = Batch(records=records[::-1], is_copy=True)
                for record in records:
                    for row in storage.read_progress(source, namespace, record.seq):
                        batch.progress[namespace, row.seq, row.task] = row
                storage.write(target, batch, durable=False)
                upto = records[-1].seq - 1
        storage.write(target, Batch(), durable=True)
