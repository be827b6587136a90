"""A tool call that a wrapper has paused must not run merely because a deploy has removed that wrapper.

The answer might be a refusal, and nobody would read it. So a pause notes the wrappers that the call had, and
the tool does not start if one of them is gone and the question has not come up again.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, cast

from plait.engine.context import TaskContext
from plait.errors import InvalidResumeError, mark_invalid_resume

_HELD: Final = "held by wrappers"


def note_hold(task: TaskContext, wrappers: Sequence[str]) -> None:
    task.note(_HELD, [task.questions, list(wrappers)])


def refuse_unread_answer(task: TaskContext, wrappers: Sequence[str], tool: str) -> None:
    questions, earlier = cast("tuple[int, list[str]]", task.noted(_HELD) or (0, []))
    gone = [name for name in earlier if name not in wrappers]
    if gone and task.questions < questions:
        error = InvalidResumeError(
            f"The call to {tool!r} waits for an answer to {' or '.join(gone)}, which this agent no longer has. "
            "The call has not run. Add that middleware back to answer, or send a new message to cancel the call."
        )
        mark_invalid_resume(error)
        raise error
