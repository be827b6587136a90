"""What a checkpoint keeps of a task besides its writes, so that its step can be replayed.

The writes do not show what a person answered, which targets a node chose itself, or what a `@task`
function returned. Most tasks have none of these, and cost nothing here. Whatever is worth keeping is
first noted on its task, so it survives a pause in the same way as an answer.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Final, Protocol
from zlib import crc32

from plait.errors import SerializationError

if TYPE_CHECKING:
    from plait.checkpoint.records import Progress
    from plait.codec import Tree
    from plait.engine.scheduler import Target

# The keys of a finished task's notes. Any other is the id of a question, and holds its answer.
CHOSE: Final = "chose"  # how many of the task's targets its node named itself; stored as those targets
HANDLED: Final = "handled"  # its result came from its error handler
CARRIED: Final = "carried"  # it had finished before an edit, which kept its targets
SAW: Final = "saw"  # it had finished before a command came, and saw only this many of the commands' writes
OVERRULED: Final = "overruled"  # all its writes, some of which gave way to another task's `Overwrite`
EDITED: Final = "edited"  # on a step's first task: the fields that the step edited in place and did not write
CALLED: Final = "called "  # and a subtask's path: the name, fingerprint and result of a `@task` call
RAISED: Final = "raised "  # the same for one that failed, with its error
CANCELLED: Final = "cancelled"  # it cancelled a `@task` call, of which nothing else is known
WRAPPED: Final = "wrapped "  # and a call's id: see `plait.agents.originals`

QUESTION_ID: Final = re.compile("[0-9a-f]{32}")

_SAMPLED_ITEMS, _SAMPLED_DEPTH, _SAMPLED_TEXT = 16, 4, 512


class Noting(Protocol):
    """A task, as far as its notes go."""

    place: int
    answers: dict[str, object] | None
    handling: Exception | None

    def note(self, key: str, value: object) -> None: ...


def fingerprint(arguments: object) -> int:
    """Tells a call from one with other arguments. It is too short to give them away, and reads only a sample."""
    return crc32(repr(_sample(arguments, _SAMPLED_DEPTH)).encode(errors="replace")) & 0xFFFF


def _sample(value: object, depth: int) -> object:
    if isinstance(value, str):
        return len(value), value[:_SAMPLED_TEXT]
    if type(value) is int:
        return hex(value)  # Python refuses to print a huge one in decimal
    if value is None or type(value) in (bool, float):
        return value
    if depth and isinstance(value, dict):
        names = sorted(name for name in islice(value, _SAMPLED_ITEMS) if isinstance(name, str))
        return len(value), [(name, _sample(value[name], depth - 1)) for name in names]
    if depth and isinstance(value, list | tuple):
        return len(value), [_sample(item, depth - 1) for item in value[-_SAMPLED_ITEMS:]]
    return None


def note_failure(caller: Noting, path: str, called: Sequence[object], error: Exception) -> None:
    """The error is noted already packed, so that resuming the caller does not need the error's class."""
    from plait.codec import pack

    with suppress(SerializationError):
        caller.note(RAISED + path, [*called, pack(error)])


def _lasts(key: str) -> bool:
    return (
        key in (CANCELLED, CARRIED, SAW)
        or key.startswith((CALLED, RAISED, WRAPPED))
        or QUESTION_ID.fullmatch(key) is not None
    )


def notes_by_place(progress: Mapping[str, Progress]) -> dict[int, dict[str, Tree]]:
    """The notes of a step's saved tasks. Those of a subtask count as its caller's."""
    found: dict[int, dict[str, Tree]] = {}
    for task_key, saved in progress.items():
        for key, tree in saved.answers.items():
            if key.startswith(CALLED) and isinstance(tree, list):
                tree = [*tree, *(saved.shown or ())]
            if _lasts(key):
                found.setdefault(int(task_key.partition("/")[0]), {})[key] = tree
    return found


def notes_of_step(tasks: Sequence[Noting], progress: Mapping[str, Progress]) -> dict[int, dict[str, Tree]]:
    """By the task's place. A lone task is never saved, so the tasks are asked as well as their progress."""
    from plait.codec import pack

    found = notes_by_place(progress) if progress else {}
    for task in tasks:
        if task.handling is not None:
            found.setdefault(task.place, {})[HANDLED] = True
        for key, value in task.answers.items() if task.answers else ():
            if key == CHOSE or _lasts(key):
                with suppress(SerializationError):  # the step does not depend on it
                    found.setdefault(task.place, {})[key] = pack(value)
    return found


def as_chosen(targets: Sequence[Target], frontier: Sequence[Target]) -> list[Tree]:
    """Each is a name, the place of a `Send` among what is due, or else the `Send` itself."""
    from plait.codec import pack

    places = {id(target): place for place, target in enumerate(frontier)}
    chosen: list[Tree] = []
    for target in targets:
        if isinstance(target, str):
            chosen.append(target)
        elif id(target) in places:
            chosen.append(places[id(target)])
        else:
            with suppress(SerializationError):
                chosen.append({"node": target.node, "arg": pack(target.arg)})
    return chosen
