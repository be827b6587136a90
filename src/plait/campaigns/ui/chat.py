"""Answering the page's questions in the background, so that an answer outlives a reload or a closed tab."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from plait.campaigns.analyst import Step
from plait.campaigns.specialists import SPECIALISTS
from plait.campaigns.state import ConductorState
from plait.campaigns.ui.conversations import Conversations, Turn
from plait.errors import PlaitError

QUESTIONS_AT_ONCE = 8
UNEXPECTED = "Something went wrong. The window in which the analyst was started has the details."
_INTERRUPTED = "The analyst was stopped before it answered this. Ask again."
_log = logging.getLogger(__name__)
Answering = Callable[[], Iterable[Step | ConductorState]]


class BusyError(PlaitError):
    """Too many questions are waiting."""


@dataclass(frozen=True, slots=True)
class _Work:
    conversation: str
    turn: Turn
    finished: threading.Event


class Chat:
    def __init__(self, conversations: Conversations) -> None:
        self.conversations = conversations
        self._lock = threading.Lock()
        self._working: dict[str, _Work] = {}
        self._latest = 0

    def ask(self, conversation: str, question: str, client: str, answering: Answering) -> Turn:
        """Keep the question, and start on it once those before it in its conversation are answered."""
        with self._lock:
            if len(self._working) >= QUESTIONS_AT_ONCE:
                raise BusyError(f"{QUESTIONS_AT_ONCE} questions are being answered. Ask again shortly.")
            self._latest = max(self._latest + 1, time.time_ns())
            work = _Work(conversation, Turn(f"{self._latest:020}", question), threading.Event())
            earlier = self._work_of(conversation)
            self.conversations.begin(conversation, work.turn, client)
            self._working[work.turn.id] = work
        threading.Thread(target=self._answer, args=(work, earlier, answering), daemon=True).start()
        return work.turn

    def turns(self, conversation: str) -> list[Turn]:
        with self._lock:
            return [self._as_it_stands(turn) for turn in self.conversations.turns(conversation)]

    def turn(self, conversation: str, id: str, wait: float = 0.0) -> Turn:
        """The turn once it is answered, or as it stands after `wait` seconds."""
        if work := self._working.get(id):
            work.finished.wait(wait)
        with self._lock:
            if turn := self.conversations.turn(conversation, id):
                return self._as_it_stands(turn)
        raise PlaitError("This conversation has been deleted.")

    def delete(self, conversation: str, forget_session: Callable[[], None]) -> None:
        with self._lock:
            if self._work_of(conversation):
                raise PlaitError("This conversation is being answered. Delete it when the answer is there.")
            forget_session()
            self.conversations.delete(conversation)

    def _work_of(self, conversation: str) -> list[_Work]:
        return [work for work in self._working.values() if work.conversation == conversation]

    def _as_it_stands(self, stored: Turn) -> Turn:
        if stored.answer or stored.error:
            return stored
        work = self._working.get(stored.id)
        return work.turn if work else replace(stored, error=_INTERRUPTED)

    def _answer(self, work: _Work, earlier: list[_Work], answering: Answering) -> None:
        try:
            for each in earlier:  # A follow-up needs the answer before it.
                each.finished.wait()
            self.conversations.save(work.conversation, _answered(work.turn, answering))
        finally:
            with self._lock:
                del self._working[work.turn.id]
            work.finished.set()


def _answered(turn: Turn, answering: Answering) -> Turn:
    try:
        for item in answering():
            if isinstance(item, Step):
                turn.steps.append(item.text)
            else:
                metadata = item["agent_metadata"]
                asked = [name for name in item["selected_agents"] if name in metadata]
                specialists = {SPECIALISTS[name].title: not metadata[name]["error"] for name in asked}
                turn = replace(turn, answer=item["answer"], specialists=specialists)
        return turn
    except PlaitError as error:
        return replace(turn, error=str(error))
    except Exception:
        _log.exception("A question could not be answered")
        return replace(turn, error=UNEXPECTED)
