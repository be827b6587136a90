"""Taking one task from its input to its outcome."""

from __future__ import annotations

import sys
from contextvars import copy_context
from inspect import isawaitable

from plait.drivers import in_own_context
from plait.engine.context import CURRENT, TaskContext
from plait.engine.events import TaskStarted
from plait.engine.outcomes import NOTHING, Done, Failed, Outcome, Paused, Stopped, ToParent, quickly
from plait.engine.policies import call_with_policies
from plait.engine.results import as_own_commands, read_result
from plait.engine.routing import route
from plait.engine.subtasks import finish_subtasks
from plait.errors import GraphBubbleUp, GraphInterrupt, NodeCancelledError, ParentCommand, is_invalid_resume
from plait.types import START


async def perform(task: TaskContext) -> Outcome:
    """Call the task's node, unless it has returned before, and then its routers.

    Only what stops the whole run is raised: a cancellation, or a keyboard interrupt.
    """
    node, run, done = task.node, task.run, task.returned
    token = CURRENT.set(task)
    try:
        if done is None:
            task.input = node.read(task.position.values) if task.send is None else task.send.arg
        if run.observers and node.name != START:
            await task.tell(TaskStarted(task.input, task.is_announced))
        if done is None:
            # Each way of calling gives the node its own context variables.
            try:
                if node.has_policies or (task.send is not None and task.send.timeout):
                    result = await call_with_policies(task)
                elif not run.is_async:
                    result = copy_context().run(node.action.blocking, task.input)
                elif task.alone:
                    result = await in_own_context(node.action.awaiting(task.input))
                else:
                    result = await node.action.awaiting(task.input)
                if result is not None and type(result) is not dict and isawaitable(result):
                    result = await run.driver.wait(result)
            except ParentCommand as handoff:
                result = as_own_commands(handoff)
            except (GraphBubbleUp, Exception) as stop:
                await finish_subtasks(task, stop)
                raise
            if task.futures:
                await finish_subtasks(task, None)
            if result is None and not task.pushed:
                done = quickly(
                    Done, (node.name, (), (), task.place, None, None, (), NOTHING, task.interrupts)
                )
            elif isinstance(returned := read_result(task, result), Done):
                done = returned
            else:
                task.dropped = True
                return returned

        if node.steer:
            return node.steer(done)
        if done.goto or node.routers or node.successors:
            return await route(task, done)
        return done
    except BaseException as stop:
        return _cut_short(task, stop)
    finally:
        try:  # noqa: SIM105  (`suppress` would cost a twentieth of a step)
            CURRENT.reset(token)
        except ValueError:  # the collector closes a dropped run outside its context
            pass


def _cut_short(task: TaskContext, stop: BaseException) -> Outcome:
    task.dropped = True
    for future in task.futures:
        future.cancel()
    while isinstance(stop, BaseExceptionGroup) and stop.split(GraphBubbleUp)[1] is None:
        stop = stop.exceptions[0]  # a pause inside a TaskGroup

    if isinstance(stop, GraphInterrupt):
        task.interrupts = stop.interrupts
        return Paused(stop.interrupts)
    if isinstance(stop, ParentCommand):
        return ToParent(stop.args)
    if isinstance(stop, GraphBubbleUp) or is_invalid_resume(stop):
        return Stopped(stop)
    if isinstance(stop, Exception):
        stop.add_note(f"During task with name {task.node.name!r} and id {task.id!r}")
        return Failed(stop)
    if task.run.is_async and _cancelled_itself(stop):
        error = NodeCancelledError(task.node.name)
        error.__cause__ = stop
        return Failed(error)
    raise stop


def _cancelled_itself(stop: BaseException) -> bool:
    asyncio = sys.modules["asyncio"]
    return isinstance(stop, asyncio.CancelledError) and not asyncio.current_task().cancelling()
