"""What the `@task` functions of one replayed task give."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

from plait.codec import Tree, unpack
from plait.engine import stored
from plait.engine.context import TaskContext
from plait.engine.evidence import CALLED, CANCELLED, RAISED, fingerprint
from plait.engine.outcomes import NOTHING
from plait.engine.plan import Action
from plait.replay.likeness import Mismatch
from plait.replay.recording import Task
from plait.replay.reports import Differs, Lacking, Stop, Unfinished
from plait.replay.session import Session


def recorded_tasks(recorded: Task) -> dict[str, str]:
    """The names of the `@task` functions that it called, by their paths."""
    return {
        key.partition(" ")[2]: str(cast("list[Tree]", note)[0])
        for key, note in recorded.notes.items()
        if key.startswith((CALLED, RAISED))
    }


class TaskResults:
    def __init__(self, session: Session, recorded: Task) -> None:
        self._session, self._recorded = session, recorded
        self._names = recorded_tasks(recorded)
        self._called: set[str] = set()
        self._given: set[str] = set()  # the paths of those that did not run, and so called no others

    def take_over(self, subtask: TaskContext) -> None:
        name, notes = subtask.node.name, self._recorded.notes
        self._called.add(subtask.path)
        if self._session.runs_live(name, subtask.run.namespace):
            return
        if subtask.path not in self._names:
            raise self._unknown(subtask)
        has_failed = CALLED + subtask.path not in notes
        _, arguments, tree = cast("list[Tree]", notes[(RAISED if has_failed else CALLED) + subtask.path])
        if arguments != fingerprint(subtask.input):
            args, kwargs = cast("tuple[tuple[object, ...], dict[str, object]]", subtask.input)
            shown = ", ".join([*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())])
            raise Differs(
                "A task is called with other arguments.", [Mismatch("task", NOTHING, f"{name}({shown})")]
            )
        self._given.add(subtask.path)
        if has_failed:  # it was packed twice
            tree = unpack(tree)
        value = unpack(tree, f"The result of {name!r}", stored.classes_of(subtask.run.layout))

        def give(_: object) -> object:
            if has_failed:
                raise value
            return value

        subtask.node = replace(subtask.node, action=Action.of(give), retry=(), cache=None, timeout=None)

    def _unknown(self, subtask: TaskContext) -> Stop:
        name, place = subtask.node.name, subtask.path.rpartition(".")[0]
        for path, other in self._names.items():
            if path.rpartition(".")[0] == place:
                return Differs("Another task is called.", [Mismatch("task", other, name)])
        if self._recorded.writes is None:
            return Unfinished()
        if self._session.has_notes and self._names and CANCELLED not in self._recorded.notes:
            return Differs("One more task is called.", [Mismatch("task", NOTHING, name)])
        return Lacking(
            f"The thread does not hold the result of the task {name!r}. Name it as live to run it."
        )

    def check_all_were_called(self) -> None:
        inner = tuple(f"{path}/" for path in self._given)
        uncalled = [
            name
            for path, name in self._names.items()
            if path not in self._called and not path.startswith(inner)
        ]
        if uncalled:
            raise Differs(
                "A task is no longer called.", [Mismatch("task", name, NOTHING) for name in uncalled]
            )
