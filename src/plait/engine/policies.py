"""Calling a node under its policies. From the outside in: error handler, cache, retries, timeout.

An attempt that may be followed by another, or by a handler, works on a copy of its input. So what
comes after it starts from the saved state, whatever it has edited in place.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextvars import copy_context
from functools import partial
from inspect import isawaitable

from plait.drivers import current_driver, in_own_context
from plait.engine.context import IN_HANDLER, IN_NODE, TaskContext
from plait.engine.copying import copy_data
from plait.engine.plan import Action
from plait.engine.timeouts import as_timeout, within
from plait.errors import is_invalid_resume
from plait.types import RetryOn, RetryPolicy


async def call(action: Action, value: object) -> object:
    """Call in whichever mode this is, without letting context variables leak out."""
    driver = current_driver()
    if driver.is_async:
        result = await in_own_context(action.awaiting(value))
    else:
        result = copy_context().run(action.blocking, value)
    return await driver.wait(result) if isawaitable(result) else result


async def call_with_policies(task: TaskContext) -> object:
    handler = task.node.on_error
    if handler is None:
        return await _cached(task)
    if task.handling is None:
        try:
            return await _cached(task)
        except Exception as error:
            if is_invalid_resume(error):
                raise
            task.handling = error
    task.count_from(IN_HANDLER)
    return await call(handler, task.input)


async def _cached(task: TaskContext) -> object:
    policy, cache = task.node.cache, task.run.cache
    if policy is None or cache is None:
        return await _retried(task)
    from plait.engine.caching import through_cache

    return await through_cache(task, policy, cache, _retried)


def should_retry(retry_on: RetryOn, error: Exception) -> bool:
    if isinstance(retry_on, Sequence):
        return isinstance(error, tuple(retry_on))
    if isinstance(retry_on, type):
        return isinstance(error, retry_on)
    return bool(retry_on(error))


def backoff(policy: RetryPolicy, attempt: int) -> float:
    from random import uniform

    growth = policy.backoff_factor ** min(attempt - 1, 64)
    delay = min(policy.initial_interval * growth, policy.max_interval)
    return delay + uniform(0, min(delay, 1)) if policy.jitter else delay


async def _retried(task: TaskContext) -> object:
    task.started = task.started or time.time()
    while True:
        try:
            return await _attempt(task)
        except Exception as error:
            policy = _policy_for_another_attempt(task, error)
            if policy is None:
                raise
            failure = error
        await task.run.executor.back_off(task, failure, backoff(policy, task.attempt))
        task.attempt += 1
        task.count_from(IN_NODE)
        task.pushed = ()


def _policy_for_another_attempt(task: TaskContext, error: Exception) -> RetryPolicy | None:
    if is_invalid_resume(error) or task.abandoned:
        return None
    for policy in task.node.retry:
        if should_retry(policy.retry_on, error):
            return policy if task.attempt < policy.max_attempts else None
    return None


async def _attempt(task: TaskContext) -> object:
    node, value = task.node, task.input
    if node.retry or node.on_error:
        values = task.position.values
        live = [task.run.context, *(values[name] for name in task.run.layout.untracked if name in values)]
        value = copy_data(value, {id(item): item for item in live})
    timeout = as_timeout(task.send.timeout) if task.send and task.send.timeout else node.timeout
    if timeout:
        return await within(timeout, task, partial(call, node.action, value))
    return await call(node.action, value)
