"""Giving up on work that takes too long.

A coroutine can be cancelled, but a thread cannot. So timed work runs under a copy of its task, and
when time is up that copy is dropped: whatever the thread still streams, asks or returns goes nowhere.
"""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from copy import copy
from datetime import timedelta
from typing import Literal, TypeVar

from plait.drivers import current_driver
from plait.engine.context import CURRENT, TaskContext, current_task
from plait.errors import InvalidGraphError, NodeTimeoutError
from plait.types import TimeoutPolicy

T = TypeVar("T")


def _seconds(limit: float | timedelta | None) -> float | None:
    return limit.total_seconds() if isinstance(limit, timedelta) else limit


def as_timeout(timeout: float | timedelta | TimeoutPolicy | None) -> TimeoutPolicy | None:
    """The policy, with its limits in seconds."""
    if timeout is None:
        return None
    policy = timeout if isinstance(timeout, TimeoutPolicy) else TimeoutPolicy(run_timeout=timeout)
    run, idle = _seconds(policy.run_timeout), _seconds(policy.idle_timeout)
    limits = [limit for limit in (run, idle) if limit is not None]
    if not limits or min(limits) <= 0:
        raise InvalidGraphError(f"A run_timeout or idle_timeout must be greater than 0; got {timeout!r}.")
    return TimeoutPolicy(run_timeout=run, idle_timeout=idle, refresh_on=policy.refresh_on)


async def abandonable(
    task: TaskContext, work: Callable[[], Awaitable[T]], time_left: Callable[[TaskContext], float]
) -> T:
    """Do part of a task until `time_left`, which is given the task's copy, raises."""
    task.answers = task.answers or {}
    attempt = copy(task)
    attempt.futures, attempt.start_subtask, attempt.config = (), None, None
    attempt.heartbeat()

    def check() -> float:
        try:
            return time_left(attempt)
        except BaseException:
            attempt.dropped = True
            raise

    async def job() -> T:
        CURRENT.set(attempt)
        return await work()

    try:
        return (await current_driver().gather([job], time_left=check))[0]
    finally:
        task.questions, task.subgraphs, task.subtasks = attempt.questions, attempt.subgraphs, attempt.subtasks
        task.is_personal = attempt.is_personal
        if not attempt.dropped:
            task.pushed, task.futures = attempt.pushed, [*task.futures, *attempt.futures]


async def within(policy: TimeoutPolicy, task: TaskContext, work: Callable[[], Awaitable[T]]) -> T:
    start = time.monotonic()
    run, idle = _seconds(policy.run_timeout), _seconds(policy.idle_timeout)

    async def watched() -> T:
        current_task().callbacks_are_signs_of_life = bool(idle) and policy.refresh_on == "auto"
        return await work()

    def time_left(attempt: TaskContext) -> float:
        deadlines: list[tuple[float, Literal["idle", "run"]]] = []
        if run:
            deadlines.append((start + run, "run"))
        if idle:
            deadlines.append((attempt.last_sign_of_life + idle, "idle"))
        (deadline, kind), now = min(deadlines), time.monotonic()
        if now >= deadline:
            raise NodeTimeoutError(task.node.name, now - start, kind=kind, run_timeout=run, idle_timeout=idle)
        return deadline - now

    return await abandonable(task, watched, time_left)
