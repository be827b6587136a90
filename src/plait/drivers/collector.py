"""Keeping clean-up work out of the garbage collector.

The collector closes a dropped coroutine on whichever thread happens to allocate, in the middle of
whatever that thread is doing. If that is a database call, a clean-up that uses the database waits
for a lock that its own thread holds. So clean-ups ask `is_collecting` first, and move to a new thread.
"""

from __future__ import annotations

import _thread
import gc
import sys
from collections.abc import Callable

_collecting_thread: int | None = None


def _note(phase: str, details: object) -> None:
    global _collecting_thread
    _collecting_thread = _thread.get_ident() if phase == "start" else None


gc.callbacks.append(_note)


def is_collecting() -> bool:
    return _collecting_thread == _thread.get_ident()


def on_a_new_thread(job: Callable[[], object]) -> None:
    """Unlike `threading.Thread` and the thread cache, this takes no lock. At exit, the job is dropped."""
    if not sys.is_finalizing():
        _thread.start_new_thread(job, ())
