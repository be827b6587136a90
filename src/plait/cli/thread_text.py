"""The lines that `plait threads` prints."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from plait.checkpoint.changes import Change
    from plait.checkpoint.inspection import Revision, Step, Summary
    from plait.compat.importing import ImportResult

_WIDTH = 100
_MOST_ITEMS = 8
_SIGNS = {"set": "=", "append": "+=", "insert": "inserted", "remove": "removed", "delete": "deleted"}
_AUTHORS = {"__start__": "(input)", "__input__": "(command)"}


def printable(line: str) -> str:
    """Stored text may hold escape sequences, line breaks and direction marks. Spell those out."""
    return line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def count(threads: int) -> str:
    return f"{threads:,} thread{'' if threads == 1 else 's'}"


def listing(threads: Sequence[Summary]) -> Iterator[str]:
    rows = [("THREAD", "STATUS", "STEP", "UPDATED (UTC)", "NEXT")]
    for one in threads:
        step, when = "" if one.step is None else str(one.step), (one.updated_at or "")[:19].replace("T", " ")
        rows.append((printable(one.thread_id), one.status, step, when, _names(one.next)))
    widths = [min(max(map(len, column)), 40) for column in zip(*rows, strict=True)]
    for row in rows if threads else [("No threads.",)]:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()


def flow(summary: Summary, steps: Sequence[Step]) -> Iterator[str]:
    for step in steps:
        if step.source == "input" and not step.changes:
            continue  # the input itself is the next step
        took = f"  {step.seconds:.2f} s" if step.seconds >= 0.005 else ""
        yield f"step {step.step}  {_author(step.source, step.nodes)}{took}  [{step.checkpoint_id}]"
        yield from _changes(step.changes)
        yield from (f"    subgraph: --namespace {namespace!r}" for namespace in step.subgraphs)
    yield summary.status.capitalize() + (f". Next: {_names(summary.next)}" if summary.next else ".")
    yield from (f"    asks {_brief(asked['value'])}  [{asked['id']!s}]" for asked in summary.interrupts)
    yield from (f"    {_cut(error)}" for error in summary.errors)


def blame(revisions: Sequence[Revision]) -> Iterator[str]:
    for revision in revisions:
        nodes = [write.node for write in revision.writes]
        yield f"step {revision.step}  {_author(revision.source, nodes)}  [{revision.checkpoint_id}]"
        yield from _changes(revision.changes)
        if len(nodes) > 1:
            yield from (f"    {write.node} wrote {_brief(write.value)}" for write in revision.writes)


def imported(outcomes: Sequence[ImportResult]) -> Iterator[str]:
    tally = Counter(outcome.result for outcome in outcomes)
    unchanged = f" {count(tally['unchanged'])} had been imported already." if tally["unchanged"] else ""
    yield f"Imported {count(tally['imported'])}.{unchanged}"
    by_advice: dict[str, list[ImportResult]] = {}
    for outcome in outcomes:
        if outcome.advice:
            by_advice.setdefault(outcome.advice, []).append(outcome)
    for advice, group in by_advice.items():
        yield from ("", advice)
        for one in group:
            yield f"    {one.thread_id}" + (f"  (next: {_names(one.next)})" if one.next else "")


def _author(source: str, nodes: Sequence[str]) -> str:
    if source == "update":
        return f"(update as {_names(nodes)})" if nodes else "(update)"
    return _names(nodes) or {"fork": "(fork)", "input": "(starting values)"}.get(source, "(no node)")


def _names(nodes: Sequence[str]) -> str:
    tally = Counter(_AUTHORS.get(node, node) for node in nodes)
    return ", ".join(node if times == 1 else f"{node} x{times}" for node, times in tally.items())


def _changes(changes: Sequence[Change]) -> Iterator[str]:
    for change in changes:
        name, *keys = change.path
        place = str(name) + "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in keys)
        lead, value = f"    {_cut(place)} {_SIGNS[change.kind]}", change.value
        if change.kind == "delete":
            yield lead
        elif change.kind != "set" and isinstance(value, list):
            yield from (f"{lead} {_brief(item)}" for item in value[:_MOST_ITEMS])
            if len(value) > _MOST_ITEMS:
                yield f"{lead} ... and {len(value) - _MOST_ITEMS:,} more"
        else:
            yield f"{lead} {_brief(value)}"


def _brief(value: Any) -> str:
    match value:
        case {"type": str(role), "content": content}:
            calls = value.get("tool_calls")
            names = (
                [str(c.get("name")) for c in calls if isinstance(c, dict)] if isinstance(calls, list) else []
            )
            return _cut(f"{role}: {_brief(content)}") + (f" calls {_cut(_names(names))}" if names else "")
    return _cut(json.dumps(value, ensure_ascii=False))


def _cut(line: str) -> str:
    return line if len(line) <= _WIDTH else line[: _WIDTH - 3] + "..."
