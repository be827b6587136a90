"""What `Command(resume=...)` brings, and which question each answer is for."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeGuard

from plait.errors import InvalidResumeError

_QUESTION_ID = re.compile("[0-9a-f]{32}")


class Answers(NamedTuple):
    """Shared by a run and its subgraphs."""

    by_id: Mapping[str, object]
    unaddressed: list[
        object
    ]  # after a fork or a breakpoint nothing is pending, so the first question takes this


def read_answers(resume: object, pending: Collection[str]) -> Answers:
    """`pending` holds the ids of the questions that the thread is waiting on."""
    if _is_by_id(resume):
        if pending and resume.keys().isdisjoint(pending):
            raise InvalidResumeError(
                f"No pending interrupt has the id {', '.join(resume)}. Pending: {', '.join(pending)}."
            )
        return Answers(resume, [])
    if len(pending) > 1:
        raise InvalidResumeError(
            "When there are multiple pending interrupts, say which you are answering: "
            f"Command(resume={{id: answer}}). Pending: {', '.join(pending)}."
        )
    if pending:
        return Answers(dict.fromkeys(pending, resume), [])
    return Answers({}, [resume])


def _is_by_id(resume: object) -> TypeGuard[dict[str, object]]:
    if not isinstance(resume, dict) or not resume:
        return False
    return all(type(key) is str and _QUESTION_ID.fullmatch(key) for key in resume)
