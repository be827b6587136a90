"""A recording as a JSON file that a person can review. This is a stored format: see docs/replay.md.

Values are the codec's trees, so they come back with their exact types. A step lists only how the state
changed, and where that is just what its tasks wrote, it says so instead of repeating it.
"""

from __future__ import annotations

import json
from base64 import b64decode, b64encode
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Annotated, Final, Literal, TypeAlias, cast

import msgspec
from msgspec import Meta, Struct

from plait.checkpoint.records import PackedSend, PackedTarget, RunFacts, Source
from plait.codec import TAG, Tree
from plait.engine.outcomes import NOT_DUE
from plait.errors import PlaitError
from plait.replay.recording import Recording, Step, Task

FORMAT: Final = "plait-thread"
VERSION: Final = 1
_HEAD_BYTES = 200  # within which a file says what it is

_Change: TypeAlias = (
    Literal["set as written", "appended as written", "deleted"] | dict[Literal["set", "append"], Tree]
)
_CheckpointId: TypeAlias = Annotated[str, Meta(pattern="^[0-9a-f-]{28}[0-9a-f]{8}$")]


class RecordingFileError(PlaitError, ValueError):
    """A file is not an exported thread, or is damaged."""


class _Part(Struct, omit_defaults=True, forbid_unknown_fields=True):
    pass


class _Task(_Part):
    node: str
    place: int = NOT_DUE
    writes: list[dict[str, Tree]] | None = None
    questions: dict[str, Tree] = {}
    notes: dict[str, Tree] = {}
    left_out: list[str] = []
    targets: list[str] | None = None
    error: str | None = None
    handoff: Tree = None


class _Send(_Part):
    node: str
    argument: Tree
    shared: list[str] = []
    timeout: Tree = None
    additions: Tree = None


class _Run(_Part):
    private: list[str] = []
    had_context: bool = False
    at_exit: bool = False


class _Step(_Part):
    step: int
    source: Source
    id: _CheckpointId
    parent: str | None
    created: int
    tasks: list[_Task] = []
    changes: dict[str, _Change] = {}
    next: list[str | _Send] = []
    pending: list[_Task] = []
    joins: dict[str, list[str]] = {}
    deferred: list[str] = []
    metadata: dict[str, Tree] | None = None  # only where it differs from that of the step above
    run: _Run | None = None
    origin: str | None = None
    called_from: str | None = None
    caller: str = ""


class _File(_Part):
    format: str
    version: int
    thread_id: str
    redacted: bool
    steps: Annotated[list[_Step], Meta(min_length=1)]
    subgraphs: dict[str, list[_Step]] = {}
    left_out: dict[str, list[str]] = {}


def as_json(recording: Recording) -> str:
    steps = {namespace: _written_steps(steps) for namespace, steps in recording.steps.items()}
    file = _File(
        FORMAT, VERSION, recording.thread_id, recording.is_redacted, steps.pop(""), steps, recording.left_out
    )
    plain = _with_json_values(msgspec.to_builtins(file, builtin_types=(bytes,)))
    return json.dumps(plain, indent=1, ensure_ascii=False) + "\n"


def write_file(path: Path, recording: Recording) -> None:
    """It replaces an earlier export, but no other file."""
    try:
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as existing:
                if FORMAT.encode() not in existing.read(_HEAD_BYTES):
                    raise RecordingFileError(
                        f"{path} exists, and is not an exported thread. Choose another name."
                    )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(as_json(recording), encoding="utf-8")
    except OSError as error:
        raise RecordingFileError(f"Cannot write {path}: {error.strerror}.") from None


def read_file(path: str | PathLike[str]) -> Recording:
    again = "Write it again with `plait threads export`."
    try:
        plain = json.loads(Path(path).read_bytes(), object_hook=_from_json_value)
    except OSError as error:
        raise RecordingFileError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise RecordingFileError(f"{path} is not valid JSON: {error}. {again}") from None
    if not isinstance(plain, dict) or plain.get("format") != FORMAT:
        raise RecordingFileError(f"{path} is not an exported thread. Write one with `plait threads export`.")
    if isinstance(version := plain.get("version"), int) and version > VERSION:
        raise RecordingFileError(
            f"{path} has format {version}, but this version of Plait reads up to format {VERSION}. Upgrade Plait."
        )
    try:
        file = msgspec.convert(plain, _File)
        steps = {name: _read_steps(steps) for name, steps in {"": file.steps, **file.subgraphs}.items()}
    except ValueError as error:
        raise RecordingFileError(f"{path} is damaged: {error}. {again}") from None
    return Recording(file.thread_id, steps, file.left_out, file.redacted)


def _with_json_values(value: object) -> object:
    """JSON has neither bytes nor infinite numbers. The codec uses neither of these two tags."""
    if isinstance(value, dict):
        return {key: _with_json_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_json_values(item) for item in value]
    if isinstance(value, bytes):
        return {TAG: "base64", "v": b64encode(value).decode()}
    if isinstance(value, float) and not isfinite(value):
        return {TAG: "float", "v": str(value)}
    return value


def _from_json_value(value: dict[str, object]) -> object:
    match value:
        case {"$": "base64", "v": str(text)}:
            return b64decode(text)
        case {"$": "float", "v": str(text)}:
            return float(text)
    return value


def _written_steps(steps: list[Step]) -> list[_Step]:
    states = {step.id: step.state for step in steps}
    written: list[_Step] = []
    metadata: dict[str, object] = {}
    for step in steps:
        written.append(
            _Step(
                step.number,
                step.source,
                step.id,
                step.parent,
                step.created,
                list(map(_written_task, step.tasks)),
                _changes(states.get(step.parent or "", {}), step),
                [to if isinstance(to, str) else _Send(*msgspec.structs.astuple(to)) for to in step.next],
                list(map(_written_task, step.pending)),
                step.joins,
                step.deferred,
                None if step.metadata == metadata else cast("dict[str, Tree]", step.metadata),
                _Run(*msgspec.structs.astuple(step.run)) if step.run else None,
                step.origin,
                step.called_from,
                step.caller,
            )
        )
        metadata = step.metadata
    return written


def _read_steps(written: list[_Step]) -> list[Step]:
    states: dict[str | None, dict[str, Tree]] = {None: {}}
    steps: list[Step] = []
    metadata: dict[str, object] = {}
    for each in written:
        if each.parent not in states:
            raise ValueError(f"step {each.step} follows {each.parent}, which is not listed above it")
        if each.metadata is not None:
            metadata = dict(each.metadata)
        tasks = list(map(_read_task, each.tasks))
        states[each.id] = _changed(states[each.parent], each, tasks)
        due: list[PackedTarget] = [
            to if isinstance(to, str) else PackedSend(*msgspec.structs.astuple(to)) for to in each.next
        ]
        steps.append(
            Step(
                each.id,
                each.parent,
                each.source,
                each.step,
                each.created,
                states[each.id],
                tasks,
                due,
                list(map(_read_task, each.pending)),
                each.joins,
                each.deferred,
                metadata,
                RunFacts(*msgspec.structs.astuple(each.run)) if each.run else None,
                each.origin,
                each.called_from,
                each.caller,
            )
        )
    return steps


def _written_task(task: Task) -> _Task:
    writes = None if task.writes is None else [{name: tree} for name, tree in task.writes]
    details = task.questions, task.notes, task.left_out, task.targets, task.error, task.handoff
    return _Task(task.node, task.place, writes, *details)


def _read_task(task: _Task) -> Task:
    writes = None if task.writes is None else [pair for write in task.writes for pair in write.items()]
    details = task.questions, task.notes, task.left_out, task.targets, task.error, task.handoff
    return Task(task.node, task.place, writes, *details)


def _writes_to(name: str, tasks: list[Task]) -> list[Tree]:
    return [tree for task in tasks for field, tree in task.writes or () if field == name]


def _items_written(name: str, tasks: list[Task]) -> list[Tree]:
    return [item for tree in _writes_to(name, tasks) if isinstance(tree, list) for item in tree]


def _is_exactly(first: Tree, second: Tree) -> bool:
    """`==` takes 1 for True."""
    return first is second or (first == second and repr(first) == repr(second))


def _changes(before: dict[str, Tree], step: Step) -> dict[str, _Change]:
    changes: dict[str, _Change] = {name: "deleted" for name in before if name not in step.state}
    for name, new in step.state.items():
        old = before.get(name)
        if name in before and _is_exactly(old, new):
            continue
        if isinstance(old, list) and isinstance(new, list) and _starts_with(new, old):
            added = new[len(old) :]
            is_as_written = _is_exactly(added, _items_written(name, step.tasks))
            changes[name] = "appended as written" if is_as_written else {"append": added}
        elif _is_exactly([new], _writes_to(name, step.tasks)[-1:]):
            changes[name] = "set as written"
        else:
            changes[name] = {"set": new}
    return changes


def _starts_with(items: list[Tree], start: list[Tree]) -> bool:
    return len(items) > len(start) and all(map(_is_exactly, items, start))


def _changed(before: dict[str, Tree], step: _Step, tasks: list[Task]) -> dict[str, Tree]:
    state = before.copy()
    for name, change in step.changes.items():
        match change, state.get(name):
            case "deleted", _:
                state.pop(name, None)
            case "set as written", _ if writes := _writes_to(name, tasks):
                state[name] = writes[-1]
            case "appended as written", list(old):
                state[name] = old + _items_written(name, tasks)
            case {"append": list(added)}, list(old):
                state[name] = old + added
            case {"set": value}, _:
                state[name] = value
            case _:
                raise ValueError(f"the change to {name!r} in step {step.step} does not fit")
    return state
