"""How a replay ends, and the words for it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, TypeAlias

from plait.codec.readable import readable
from plait.engine.outcomes import NOTHING
from plait.errors import GraphBubbleUp
from plait.replay.likeness import Mismatch, Side

Verdict: TypeAlias = Literal["same", "differs", "incomplete"]

_MOST_MISMATCHES = 12
_WIDTH, _LEAD = 240, 60  # of a value, and how much of that comes before the first character that differs
_AUTHORS = {"__start__": "the input", "__input__": "a command"}


@dataclass(frozen=True, slots=True)
class Place:
    """A recorded step."""

    step: int
    checkpoint_id: str
    namespace: str
    nodes: list[str]

    def __str__(self) -> str:
        nodes = ", ".join(_AUTHORS.get(node, node) for node in dict.fromkeys(self.nodes))
        path = " > ".join(part.partition(":")[0] for part in self.namespace.split("|") if not part.isdigit())
        return f"step {self.step}" + (f" ({nodes})" if nodes else "") + (f" in {path}" if path else "")


@dataclass(frozen=True, slots=True)
class Finding:
    """A difference, or something that the recording lacks. In `diff`, `-` is recorded and `+` is today's."""

    place: Place
    message: str
    diff: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Report:
    """The result of replaying one thread. `str()` of it is what `plait replay` prints."""

    thread_id: str
    verdict: Verdict = "same"
    steps: int = 0
    """How many steps were replayed and found the same."""
    difference: Finding | None = None
    gaps: list[Finding] = field(default_factory=list)
    """What the recording lacks."""
    notes: list[str] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        counted = f"{self.steps:,} step{'' if self.steps == 1 else 's'}"
        if self.verdict == "same":
            yield f"{self.thread_id}: same ({counted})"
        elif self.verdict == "differs" and self.difference:
            yield f"{self.thread_id}: differs at {self.difference.place}  [{self.difference.place.checkpoint_id}]"
        else:
            yield f"{self.thread_id}: incomplete, the recording lacks what is needed ({counted} checked)"
        if self.difference:
            at = "" if self.verdict == "differs" else f"At {self.difference.place}: "
            yield f"  {at}{self.difference.message}"
            yield from (f"    {line}" for line in self.difference.diff)
        places: dict[str, list[Place]] = {}
        for gap in self.gaps:
            places.setdefault(gap.message, []).append(gap.place)
        for message, (first, *others) in places.items():
            yield f"  At {first}{f' and {len(others):,} more' if others else ''}: {message}"
        yield from (f"  Note: {note}" for note in self.notes)

    def __str__(self) -> str:
        return "\n".join(self.lines())


# These stop the code that runs live. Like a pause they are no `Exception`, so retries and fallbacks let them by.


class Stop(GraphBubbleUp):
    def __init__(self, message: str = "", mismatches: Iterable[Mismatch] = ()) -> None:
        super().__init__(message)
        self.message, self.diff = message, diff_lines(mismatches)
        self.place: Place | None = None  # set by the innermost graph that it passes


class Differs(Stop):
    """Today's code does something else."""


class Lacking(Stop):
    """The recording cannot say."""


class Unfinished(Stop):
    """The recorded task got no further than this either."""


def diff_lines(mismatches: Iterable[Mismatch]) -> list[str]:
    lines: list[str] = []
    shown = list(islice(mismatches, _MOST_MISMATCHES + 1))
    for path, recorded, live in shown[:_MOST_MISMATCHES]:
        old, new = _as_text(recorded), _as_text(live)
        start = 0
        if max(len(old), len(new)) > _WIDTH:
            differing = (index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
            start = max(next(differing, min(len(old), len(new))) - _LEAD, 0)
        lines.append(path)
        lines += [f"  {sign} {_window(text, start)}" for sign, text in (("-", old), ("+", new)) if text]
    if len(shown) > _MOST_MISMATCHES:
        lines.append("and more")
    return lines


def _as_text(side: Side) -> str:
    if side is NOTHING:
        return ""
    value = readable(side)
    if isinstance(value, dict) and "type" in value and "content" in value:
        first = ("type", "content", "tool_calls")  # of a message, the parts that say most
        value = {key: value[key] for key in (*first, *value) if key in value and key != "id"}
    return json.dumps(value, ensure_ascii=False)


def _window(text: str, start: int) -> str:
    return ("..." if start else "") + text[start : start + _WIDTH] + ("..." if text[start + _WIDTH :] else "")
