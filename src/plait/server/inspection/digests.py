"""A thread in a line or two, for the list of threads and its search box."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from plait.server.encoding import to_json
from plait.server.inspection.steps import Line

_LONGEST = 100
_BEFORE_A_MATCH = 20
_BOOKKEEPING = frozenset({"id", "type", "tool_call_id", "response_metadata", "usage_metadata", "status"})


class Digest(Struct):
    thread_id: str
    title: str | None
    excerpt: str | None  # around the words that were searched for; None if they are not there


def digest_of(line: Line, words: str) -> Digest:
    """The title comes from the thread's first input. Words are looked for there and in its latest state."""
    log = line.log
    head = log.head("")
    if head is None:
        return Digest(log.thread, None, None)
    opening = line.values(log.at("", 1) or head)
    digest = Digest(log.thread, _title(opening), None)
    if words:
        for text in _texts(_plain([opening, line.values(head)])):
            if (place := text.lower().find(words.lower())) >= 0:
                start = max(place - _BEFORE_A_MATCH, 0)
                digest.excerpt = ("…" if start else "") + text[start : start + _LONGEST]
                break
    return digest


def _plain(value: object) -> object:
    return msgspec.json.decode(to_json(value))


def _title(values: dict[str, object]) -> str | None:
    messages = _plain(values.get("messages"))
    if isinstance(messages, list) and messages:
        spoken = [each for each in messages if not (isinstance(each, dict) and each.get("type") == "system")]
        if text := next(_texts(spoken), None):
            return text[:_LONGEST]
    shown = {name: _plain(value) for name, value in values.items()}
    parts = [f"{name}: {_brief(value)}" for name, value in shown.items() if value not in (None, "", [], {})]
    return ", ".join(parts).removeprefix("__root__: ")[:_LONGEST] or None


def _brief(value: object) -> str:
    return value if isinstance(value, str) else to_json(value).decode()


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        is_message = "type" in value and ("content" in value or "text" in value)
        yield from _texts([item for key, item in value.items() if not (is_message and key in _BOOKKEEPING)])
    elif value is not None and value != "":
        yield _brief(value)
