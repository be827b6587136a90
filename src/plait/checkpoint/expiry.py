"""When a thread counts as expired. The deleting is in `sweeping.py`.

A thread's age runs from the last thing that was saved in it, so reading it does not renew it.
"""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import Literal, NamedTuple, Required, TypedDict

from plait.checkpoint.records import Progress, Record

PruneStrategy = Literal["keep_latest", "delete"]

_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 1.0, 3600.0  # seconds between sweeps, unless they are given


class ThreadTTL(TypedDict, total=False):
    """A checkpointer's time to live, in the units of a store's. A `timedelta` is short for `default_ttl`."""

    default_ttl: Required[float]
    """Minutes from a thread's last write to its end."""
    strategy: PruneStrategy
    """By default the thread is deleted. "keep_latest" deletes only its history."""
    include_unfinished: bool
    """Whether a thread that is paused, or was stopped mid-run, expires too. By default it does not."""
    sweep_interval_minutes: float
    """By default a tenth of `default_ttl`, between a second and an hour."""


class Expiry(NamedTuple):
    seconds: float
    strategy: PruneStrategy = "delete"
    include_unfinished: bool = False

    def is_old(self, head: Record, progress: Collection[Progress]) -> bool:
        last_write = max([head.created, *(task.saved for task in progress)])
        return time.time_ns() // 1000 - last_write > self.seconds * 1e6

    def spares(self, head: Record, progress: Collection[Progress]) -> bool:
        """Whether a run may yet go on with the thread. One that ended in an error and asks nothing is over."""
        if self.include_unfinished or not head.next:
            return False
        waiting = [task for task in progress if not task.routed]
        has_failed = any(task.error for task in waiting)
        return not has_failed or any(task.interrupts and not task.error for task in waiting)


def check_strategy(strategy: object) -> None:
    if strategy not in ("keep_latest", "delete"):
        raise ValueError(f"Unknown strategy {strategy!r}. Use 'keep_latest' or 'delete'.")


def read_ttl(ttl: ThreadTTL | timedelta) -> tuple[Expiry, float]:
    """The rule, and the seconds between sweeps."""
    if isinstance(ttl, timedelta):
        ttl = {"default_ttl": ttl / timedelta(minutes=1)}
    if not isinstance(ttl, Mapping) or "default_ttl" not in ttl:
        raise ValueError(f"ttl is a timedelta, or a dict with default_ttl in minutes. It got {ttl!r}.")
    if unknown := ttl.keys() - ThreadTTL.__annotations__:
        raise ValueError(
            f"ttl has no option {min(unknown)!r}. It takes {', '.join(ThreadTTL.__annotations__)}."
        )
    strategy = ttl.get("strategy", "delete")
    check_strategy(strategy)
    seconds = _seconds("default_ttl", ttl["default_ttl"])
    interval = min(max(seconds / 10, _SHORTEST_INTERVAL), _LONGEST_INTERVAL)
    if "sweep_interval_minutes" in ttl:
        interval = _seconds("sweep_interval_minutes", ttl["sweep_interval_minutes"])
    return Expiry(seconds, strategy, ttl.get("include_unfinished") is True), interval


def _seconds(name: str, minutes: object) -> float:
    if isinstance(minutes, bool) or not isinstance(minutes, int | float) or not 0 < minutes < math.inf:
        raise ValueError(f"The ttl's {name} must be more than 0 minutes. It got {minutes!r}.")
    return minutes * 60
