"""Noting how wrappers changed a model's reply or a tool's result, so that a replay can tell.

A thread holds only what came out of the wrappers. What went in must not be stored, since a wrapper may
be there to redact it. So a note says only where the original lies within the stored text, if it does.
A call that the wrappers left alone gets no note.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypedDict

from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from plait.engine.context import CURRENT, TaskContext
from plait.engine.evidence import WRAPPED, fingerprint
from plait.types import Command

MODEL_CALL = "model"
"""Stands for the id of a call in the note on a model's reply."""
GOTO = "__goto__"
"""Stands for a command's targets among the names of the fields that it writes."""


class Wrapped(TypedDict, total=False):
    skipped: bool  # a wrapper answered in place of the model or the tool
    part: list[int]  # the start and stop of the original text, to which the wrappers only added
    rewritten_by: list[str]  # all the wrappers, if one of them changed it in any other way
    call: int  # the fingerprint of the call that the tool got, if a wrapper changed that
    asked: int  # how many of the task's questions came from wrappers, before the tool started
    own_questions: int  # how many the tool itself asked, which shifts the ids of later ones
    tries: int  # how often the model or the tool was called, if more than once
    effects: list[str]  # the fields that the tool's own commands wrote, if the wrappers wrote others


class Original(NamedTuple):
    """The parts of a message that a wrapper might edit in place."""

    text: str | None
    rest: str


def call_fingerprint(call: ToolCall) -> int:
    return fingerprint([call["name"], call["args"]])


def messages_in(result: object) -> Iterator[AIMessage | ToolMessage]:
    """The replies and tool results in whatever a handler may return."""
    if isinstance(result, AIMessage | ToolMessage):
        yield result
    elif isinstance(result, list):
        for part in result:
            yield from messages_in(part)
    elif isinstance(result, Command) and isinstance(result.update, dict):
        yield from messages_in(result.update.get("messages"))


def _original_of(result: object) -> Original | None:
    message = result if isinstance(result, AIMessage | ToolMessage) else next(messages_in(result), None)
    if message is None:
        return None
    rest = repr(message.tool_calls) if isinstance(message, AIMessage) else message.status
    if isinstance(message.content, str):
        return Original(message.content, rest)
    return Original(None, f"{rest}{message.content!r}")


def _effects_of(result: object) -> list[str]:
    """Empty for a bare message."""
    effects: list[str] = []
    for part in result if isinstance(result, list) else [result]:
        if isinstance(part, Command):
            effects += part.update if isinstance(part.update, dict) else ["messages"]
            if part.goto:
                effects.append(GOTO)
    return effects


class Originals:
    """Watches one trip through the wrappers."""

    __slots__ = (
        "_call",
        "_effects",
        "_layers",
        "_note",
        "_questions_before",
        "_seen",
        "_task",
        "was_reached",
    )

    def __init__(self, task: TaskContext, layers: Sequence[str], call: ToolCall | None = None) -> None:
        self._task, self._layers = task, layers
        self._call = call and (call["id"], call_fingerprint(call))
        self._seen: list[Original | None] = []
        self._effects: list[str] | None = None
        self._note = Wrapped()
        self._questions_before = 0
        self.was_reached = False
        task.originals = self

    def reached(self, call: ToolCall | None = None) -> None:
        """The model or the tool is about to be called."""
        if self.was_reached:
            self._note["tries"] = self._note.get("tries", 1) + 1
        self.was_reached = True
        self._questions_before = self._task.questions
        if call and self._call:
            if (given := call_fingerprint(call)) != self._call[1]:
                self._note["call"] = given
            if self._task.questions and not self._seen:
                self._note["asked"] = self._task.questions

    def gave(self, result: object) -> None:
        self.was_reached = True
        self._seen.append(_original_of(result))
        if self._call:
            self._effects = _effects_of(result)
            if asked := self._task.questions - self._questions_before:
                self._note["own_questions"] = asked

    def end(self, result: object) -> None:
        """`result` is what came out of the outermost wrapper."""
        self._task.originals = None
        note, final = self._note, _original_of(result)
        if not self.was_reached:
            note["skipped"] = True
        elif final not in self._seen:
            if part := self._part_of(final):
                note["part"] = part
            else:
                note["rewritten_by"] = list(self._layers)
        if self._effects is not None and self._effects != _effects_of(result):
            note["effects"] = self._effects
        if note:
            self._task.note(f"{WRAPPED}{self._call[0] if self._call else MODEL_CALL}", note)

    def _part_of(self, final: Original | None) -> list[int] | None:
        original = self._seen[-1] if self._seen else None
        if not original or not final or original.rest != final.rest:
            return None
        if original.text is None or final.text is None or (start := final.text.rfind(original.text)) < 0:
            return None
        return [start, start + len(original.text)]


def watcher() -> Originals | None:
    """Of the call that is under way, if it has wrappers and its run is saved."""
    task = CURRENT.get()
    originals = task and task.originals
    return originals if isinstance(originals, Originals) else None
