"""Carrying out the tasks of a step in this process.

A task that shares its step is saved as soon as it ends, and only then does anyone hear of its
result. A lone task that finishes needs no saving, because its step commits next.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial

from plait.drivers import current_driver
from plait.engine.context import Executor, RunContext, TaskContext
from plait.engine.events import TaskEnded, TaskKept
from plait.engine.outcomes import Done, Failed, Outcome, Stopped
from plait.engine.perform import perform
from plait.engine.position import Start
from plait.engine.saving import in_one_write, save, stores_events, write_through


class LocalExecutor:
    async def begin(self, run: RunContext, start: Start) -> Start:
        return start

    async def run(self, tasks: Sequence[TaskContext]) -> Sequence[Outcome]:
        first = tasks[0]
        run = first.run
        if not first.alone or first.outcome or run.program.step_timeout:
            return await run_tasks(tasks)
        if run.observers:
            return await run_tasks(tasks) if _needs_a_thread(run) else (await run_task(first),)
        # Most steps have one task, which nobody watches.
        outcome = first.outcome = await perform(first)
        if type(outcome) is not Done:
            outcome = first.outcome = save(first, outcome) or outcome
        return (outcome,)

    async def back_off(self, task: TaskContext, error: Exception, seconds: float) -> None:
        await current_driver().sleep(seconds)

    def for_subgraph(self, task: TaskContext) -> Executor:
        return self

    def for_call(self) -> Executor:
        return self


LOCAL = LocalExecutor()


async def run_tasks(tasks: Sequence[TaskContext]) -> Sequence[Outcome]:
    """Run those that have no outcome yet, side by side."""
    run = tasks[0].run
    timeout = run.program.step_timeout
    jobs = [partial(_run_or_raise, task) for task in tasks if task.outcome is None]
    try:
        if len(jobs) == 1 and not timeout and not _needs_a_thread(run):
            await jobs[0]()
        elif jobs:
            time_left = partial(_time_left, time.monotonic() + timeout, timeout) if timeout else None
            await run.driver.gather(jobs, run.settings.max_concurrency, time_left)
    except _SiblingsMustStop as first_failure:
        return (first_failure.failed,)
    return [task.outcome for task in tasks if task.outcome]


def _needs_a_thread(run: RunContext) -> bool:
    """A blocking run can yield to its reader only while its tasks are on other threads."""
    return run.streams_midway and not run.is_async


async def run_task(task: TaskContext, *, writes_through: bool = True) -> Outcome:
    """Perform a task, save it, and tell the observers."""
    run = task.run
    try:
        outcome = await perform(task)
    except BaseException as cancellation:
        await task.tell(TaskEnded(Stopped(cancellation)))
        raise
    commits_next = task.alone and type(outcome) is Done
    writes_last = stores_events(run)
    with in_one_write(task):
        if run.cursor and not commits_next:
            outcome = save(task, outcome) or outcome
        task.outcome = outcome
        if run.observers:
            await task.tell(TaskEnded(outcome))
        if commits_next or type(outcome) is not Done:
            return outcome
        if run.cursor and writes_through and not writes_last:
            await write_through(task, outcome)
        if run.observers and not run.closed:
            await task.tell(TaskKept(outcome))
    if writes_through and writes_last:
        await write_through(task, outcome)
    return outcome


class _SiblingsMustStop(Exception):
    def __init__(self, failed: Failed) -> None:
        self.failed = failed


async def _run_or_raise(task: TaskContext) -> None:
    if task.run.cursor or task.run.observers:
        outcome = await run_task(task)
    else:  # there is nothing to save, and nobody to tell
        outcome = task.outcome = await perform(task)
    if type(outcome) is Failed:
        raise _SiblingsMustStop(outcome)


def _time_left(deadline: float, timeout: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError(f"A step took longer than the graph's step_timeout of {timeout}s.")
    return left
