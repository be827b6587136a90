"""The page's conversations as they were shown, kept in the analyst's store."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

import msgspec

from plait.campaigns.memory import user_key
from plait.campaigns.plan.plain import Plain
from plait.errors import PlaitError
from plait.store import BaseStore

FORMAT = 1
_PAGE = 500
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Conversation:
    id: str
    title: str
    """Its first question."""
    client: str
    """The client that the page showed; empty for all of them."""
    updated: datetime


@dataclass(frozen=True, slots=True)
class Turn:
    """With neither `answer` nor `error`, it is being answered, or the analyst stopped before it was."""

    id: str
    """Sorts in the order of asking."""
    question: str
    answer: Plain | None = None
    error: str = ""
    steps: list[str] = field(default_factory=list)
    specialists: dict[str, bool] = field(default_factory=dict)
    """Whether each one that was asked succeeded, by title."""


class Conversations:
    """One user's. A question is kept before it is answered, so no turn can exist without being shown."""

    def __init__(self, store: BaseStore, user_id: str) -> None:
        self._store = store
        self._list = ("campaigns", "conversations", user_key(user_id))
        self._turns = ("campaigns", "turns", user_key(user_id))

    def all(self) -> list[Conversation]:
        """The latest first."""
        return sorted(self._read(self._list, Conversation), key=lambda each: each.updated, reverse=True)

    def turns(self, conversation: str) -> list[Turn]:
        return sorted(self._read((*self._turns, conversation), Turn), key=lambda turn: turn.id)

    def turn(self, conversation: str, id: str) -> Turn | None:
        item = self._store.get((*self._turns, conversation), id)
        return _from_stored(item.value, Turn) if item else None

    def begin(self, conversation: str, turn: Turn, client: str) -> None:
        known = self._store.get(self._list, conversation)
        title = _from_stored(known.value, Conversation).title if known else turn.question
        self._write(self._list, Conversation(conversation, title, client, datetime.now().astimezone()))
        self.save(conversation, turn)

    def save(self, conversation: str, turn: Turn) -> None:
        self._write((*self._turns, conversation), turn)

    def delete(self, conversation: str) -> None:
        for turn in self.turns(conversation):
            self._store.delete((*self._turns, conversation), turn.id)
        self._store.delete(self._list, conversation)

    def _write(self, namespace: tuple[str, ...], record: Conversation | Turn) -> None:
        value = {"format": FORMAT, **msgspec.to_builtins(record)}
        self._store.put(namespace, record.id, value, index=False)

    def _read(self, namespace: tuple[str, ...], kind: type[T]) -> list[T]:
        found: list[T] = []
        while page := self._store.search(namespace, limit=_PAGE, offset=len(found)):
            found += [_from_stored(item.value, kind) for item in page]
        return found


def _from_stored(value: Plain, kind: type[T]) -> T:
    if value["format"] != FORMAT:
        raise PlaitError("This conversation was saved by a later release of Plait. Upgrade to open it.")
    return msgspec.convert(value, kind)
