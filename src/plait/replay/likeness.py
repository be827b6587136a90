"""Comparing a recorded value with the one that today's code gave.

Live code makes its own ids and reads the clock, so two values are alike if they differ only in ids that
the recording has never seen, or in a time that lies within the replay. An id that the recording does
know was not made but chosen, and must be the same one.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from math import isnan
from typing import NamedTuple, TypeAlias

from plait.codec import TAG, Tree, messages, unpack
from plait.engine.outcomes import NOTHING, Nothing

Side: TypeAlias = "Tree | Nothing"

_RANDOM_ID = re.compile("[0-9a-f]{8}-?[0-9a-f]{4}-?[1467][0-9a-f]{3}-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?")
_ID_KEYS = ("id", "tool_call_id")


class Mismatch(NamedTuple):
    path: str
    recorded: Side
    live: Side


class Likeness:
    def __init__(self, ignored: Collection[str], recorded_text: Callable[[], str]) -> None:
        """`ignored` are keys at any depth. `recorded_text` has every id of the recording in it."""
        self._ignored, self._read_recording = ignored, recorded_text
        self._started = time.time()

    @cached_property
    def _recorded_text(self) -> str:
        return self._read_recording()

    def alike(self, recorded: Side, live: Side) -> bool:
        return next(self.mismatches("", recorded, live), None) is None

    def mismatches(
        self, path: str, recorded: Side, live: Side, in_message: bool = False
    ) -> Iterator[Mismatch]:
        if recorded == live:
            return
        if isinstance(recorded, list) and isinstance(live, list):
            yield from self._in_lists(path, recorded, live, in_message)
        elif isinstance(recorded, dict) and isinstance(live, dict) and recorded.get(TAG) == live.get(TAG):
            yield from self._in_dicts(path, recorded, live, in_message)
        elif not self._is_made_afresh(recorded, live):
            yield Mismatch(path, recorded, live)

    def _in_lists(
        self, path: str, recorded: list[Tree], live: list[Tree], in_message: bool
    ) -> Iterator[Mismatch]:
        if len(recorded) == len(live):
            for index, pair in enumerate(zip(recorded, live, strict=True)):
                yield from self.mismatches(f"{path}[{index}]", *pair, in_message)
            return
        shorter, start, end = min(len(recorded), len(live)), 0, 0
        while start < shorter and self.alike(recorded[start], live[start]):
            start += 1
        while start + end < shorter and self.alike(recorded[-end - 1], live[-end - 1]):
            end += 1
        for index in range(start, len(recorded) - end):
            yield Mismatch(f"{path}[{index}]", recorded[index], NOTHING)
        for index in range(start, len(live) - end):
            yield Mismatch(f"{path}[{index}]", NOTHING, live[index])

    def _in_dicts(
        self, path: str, recorded: dict[str, Tree], live: dict[str, Tree], in_message: bool
    ) -> Iterator[Mismatch]:
        tag = live.get(TAG)
        if tag in ("datetime", "UUID"):
            if not self._is_made_afresh(str(unpack(recorded)), str(unpack(live))):
                yield Mismatch(path, recorded, live)
            return
        in_message = in_message or tag in messages.TAGS
        old_keys, new_keys = (
            [key for key in recorded if key not in live],
            [key for key in live if key not in recorded],
        )
        if len(old_keys) == len(new_keys) and all(map(self._is_made_afresh, old_keys, new_keys)):
            renamed = dict(zip(new_keys, old_keys, strict=True))
            live = {renamed.get(key, key): item for key, item in live.items()}
        for key in recorded | live:
            old, new = recorded.get(key, NOTHING), live.get(key, NOTHING)
            if old == new or key in self._ignored:
                continue
            if in_message and key in _ID_KEYS and isinstance(new, str) and new not in self._recorded_text:
                continue
            is_wrapping = tag is not None and key == "v"
            yield from self.mismatches(path if is_wrapping else f"{path}.{key}", old, new, in_message)

    def _is_made_afresh(self, recorded: Side, live: Side) -> bool:
        if isinstance(recorded, str) and isinstance(live, str):
            return self._texts_are_alike(recorded, live)
        if not isinstance(live, int | float) or type(recorded) is not type(live):
            return False
        if isinstance(recorded, float) and isnan(recorded):
            return isnan(live)
        return any(self._is_now(live / unit) for unit in (1, 10**3, 10**9))

    def _texts_are_alike(self, recorded: str, live: str) -> bool:
        for pattern, is_fresh in ((_RANDOM_ID, self._is_new_id), (_MOMENT, self._is_recent)):
            old, new = pattern.findall(recorded), pattern.findall(live)
            if len(old) != len(new):
                return False
            for old_part, new_part in zip(old, new, strict=True):
                if old_part != new_part and is_fresh(new_part):
                    live = live.replace(new_part, old_part, 1)
        return recorded == live

    def _is_new_id(self, text: str) -> bool:
        return text not in self._recorded_text

    def _is_recent(self, text: str) -> bool:
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(text)
            as_utc = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
            return self._is_now(moment.timestamp()) or self._is_now(as_utc.timestamp())
        return False

    def _is_now(self, seconds: float) -> bool:
        return int(self._started) <= seconds <= time.time() + 1
