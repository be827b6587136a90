"""Work that a node hands out while it runs: a tool call, or a function marked with `@task`.

A subtask has its own interrupts and its own saved result. It is known by its place among its
caller's subtasks, so a caller that runs again gets the finished ones back without running them.
"""

from __future__ import annotations

from contextlib import suppress
from inspect import isawaitable

from plait.drivers import current_driver
from plait.drivers.base import Started
from plait.engine.context import CURRENT, TaskContext
from plait.engine.events import TaskEnded, TaskKept, TaskStarted
from plait.engine.evidence import CALLED, CANCELLED, fingerprint, note_failure
from plait.engine.ids import digest
from plait.engine.outcomes import Done, Failed, Outcome, Paused, Stopped, ToParent
from plait.engine.plan import Node
from plait.engine.policies import call_with_policies
from plait.engine.saving import in_one_write, restore, save, stores_events, write_through
from plait.errors import GraphInterrupt, ParentCommand


def new_subtask(caller: TaskContext, node: Node, value: object, identity: object) -> TaskContext:
    """`identity` keeps it from getting another's result, if its caller takes another path next time."""
    task = TaskContext(caller.run, node, caller.position, caller.place)
    task.path = f"{caller.path}/{caller.subtasks}.{digest(identity)[:8]}"
    caller.subtasks += 1
    task.caller, task.input, task.substitute = caller, value, caller.substitute
    task.attempt, task.revisited = caller.attempt, caller.revisited
    restore(task)
    caller.is_personal = caller.is_personal or task.is_personal
    return task


async def run_subtask(task: TaskContext, *, announce: bool) -> object:
    """Returns its result, or raises what it raised. `announce` makes it appear like a node, to observers
    and in the step's record."""
    if isinstance(task.outcome, Done):
        return task.outcome.shown
    called = [task.node.name, fingerprint(task.input)] if announce and task.run.cursor else None
    announce = announce and bool(task.run.observers)
    token = CURRENT.set(task)
    try:
        if announce:
            await task.tell(TaskStarted(task.input, again=False))
        result = await call_with_policies(task)
        await finish_subtasks(task, None)
    except BaseException as stop:
        outcome = _outcome_of(stop)
        if isinstance(outcome, Paused):
            task.interrupts = outcome.interrupts
        if task.answers and not task.abandoned:
            save(task, None)
        if called and task.caller and isinstance(outcome, Failed):  # its caller may catch it and go on
            note_failure(task.caller, task.path, called, outcome.error)
        task.dropped = True
        if announce:
            await task.tell(TaskEnded(outcome))
        raise
    finally:
        CURRENT.reset(token)

    if called:
        task.note(CALLED + task.path, called)
    done = Done(task.node.name, shown=result, answered=task.interrupts)
    wanted = not task.abandoned
    writes_last = stores_events(task.run)
    with in_one_write(task):
        outcome = (wanted and save(task, done)) or done
        if announce:
            await task.tell(TaskEnded(outcome))
        if isinstance(outcome, Failed):
            raise outcome.error
        if wanted and not writes_last:
            await write_through(task, done)
        if wanted and announce:
            await task.tell(TaskKept(done))
    if wanted and writes_last:
        await write_through(task, done)
    task.outcome = done
    return result


def _outcome_of(stop: BaseException) -> Outcome:
    if isinstance(stop, GraphInterrupt):
        return Paused(stop.interrupts)
    if isinstance(stop, ParentCommand):
        return ToParent(stop.args)
    if isinstance(stop, Exception):
        return Failed(stop)
    return Stopped(stop)


async def finish_subtasks(task: TaskContext, stop: BaseException | None) -> None:
    """Wait for subtasks that nobody waited for. If the task is pausing, add their questions to its own."""
    if task.run.cursor and any(map(_is_cancelled, task.futures)):
        task.note(CANCELLED, True)
    for future in task.futures:
        try:
            with suppress(Exception):  # the caller has had its chance to look at the error
                ending = _see_out(future, cancel=isinstance(stop, Exception))
                # An async function's futures belong to its event loop, even in a blocking run.
                await (current_driver().wait(ending) if isawaitable(future) else ending)
        except GraphInterrupt as pause:
            if stop is None:
                raise
            if isinstance(stop, GraphInterrupt):
                by_id = {question.id: question for question in stop.interrupts + pause.interrupts}
                stop.interrupts = tuple(by_id.values())


def _is_cancelled(future: Started[object]) -> bool:
    return future.cancelled() or (hasattr(future, "cancelling") and bool(future.cancelling()))


async def _see_out(future: Started[object], *, cancel: bool) -> None:
    if cancel:
        future.cancel()  # a thread that is already at work carries on, and its result is kept
    if _is_cancelled(future):
        return
    if isawaitable(future):
        await future
    else:
        await current_driver().call(future.result)
