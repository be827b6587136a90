"""`plait threads import`: each LangGraph thread's latest state becomes the first checkpoint of a Plait one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from plait.checkpoint.log import Log
from plait.checkpoint.patches import Set
from plait.checkpoint.records import Record, Row, new_stem, seal
from plait.checkpoint.sql import SqlSaver
from plait.checkpoint.storage import Batch
from plait.checkpoint.turns import Turn
from plait.codec import pack
from plait.compat.old_code import OldCode
from plait.compat.old_threads import OldCheckpoint, OldThreads, open_old_threads
from plait.errors import PlaitError
from plait.extras import require_extra

ORIGIN = "imported_from"
"""The metadata key that holds the id of LangGraph's checkpoint."""

_PAUSED = (
    "These stopped mid-run. Their state is copied as of the last finished step, without the unfinished step "
    "or its questions. Finish the run in LangGraph and import again, or give the thread new input in Plait:"
)
_KEPT = "These have been used in Plait, so they were left alone. To replace one, delete it and import again:"


@dataclass(frozen=True, slots=True)
class ImportResult:
    """What became of one thread."""

    thread_id: str
    result: Literal["imported", "unchanged", "kept", "failed"]
    next: list[str] = field(default_factory=list)  # the nodes that were due, if it stopped mid-run
    advice: str | None = None


def import_threads(old: str, saver: SqlSaver, code: Sequence[str] = ()) -> list[ImportResult]:
    """Each thread is copied whole or not at all, so it is safe to run this again."""
    require_extra("migrate", "langgraph")
    with open_old_threads(old, OldCode(code)) as threads:
        saver.setup()
        return [_import(threads, thread, saver) for thread in threads.namespaces]


def _import(threads: OldThreads, thread: str, saver: SqlSaver) -> ImportResult:
    try:
        with Turn(saver, thread):
            log, present = Log(saver, thread), saver.namespaces(thread)
            heads = [head for namespace in present if (head := log.head(namespace))]
            if not all(ORIGIN in head.metadata for head in heads):
                return ImportResult(thread, "kept", advice=_KEPT)
            checkpoints = threads.latest(thread)
            root = checkpoints[""]
            unchanged = [head.metadata[ORIGIN] for head in heads] == [c.id for c in checkpoints.values()]
            if not unchanged:
                saver.write(thread, Batch(dropped=present, records=_rows(checkpoints)), durable=True)
    except PlaitError as error:
        return ImportResult(thread, "failed", advice=f"Not imported. {error}")
    return ImportResult(
        thread, "unchanged" if unchanged else "imported", root.next, _PAUSED if root.next else None
    )


def _rows(checkpoints: dict[str, OldCheckpoint]) -> list[Row]:
    ids = {namespace: f"{new_stem()}{0:08x}" for namespace in checkpoints}
    rows = []
    for namespace, old in checkpoints.items():
        record = Record(
            ids[namespace],
            None,
            "update",
            old.metadata.get("step", 0),
            round(datetime.fromisoformat(old.created_at).timestamp() * 1e6),
            patches={name: Set(pack(value, f"Field {name!r}")) for name, value in old.values.items()},
            metadata={**_plain(old.metadata), ORIGIN: old.id},
            parents={"": ids[""]} if namespace else {},
            snapshot=True,
        )
        rows.append(Row(namespace, 0, "", seal(record)))
    return rows


def _plain(metadata: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in metadata.items()
        if type(value) in (str, int, float, bool) and key not in ("source", "step")
    }
