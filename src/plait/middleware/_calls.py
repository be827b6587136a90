"""Calls made by or under a middleware: who hears about them, and calling a user's function in either mode."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from langchain_core.callbacks import CallbackManager
from langchain_core.messages import AIMessage
from langchain_core.runnables.config import var_child_runnable_config

from plait.agents.models import Ending, classify
from plait.agents.models.asking import refusal_error
from plait.drivers import current_driver
from plait.engine.context import CURRENT, Substitute
from plait.engine.plan import is_async
from plait.streams.task_config import ambient_config
from plait.types import TAG_NOSTREAM


@contextmanager
def _configured(**changes: Any) -> Iterator[None]:
    config: Any = {**ambient_config(), **changes}
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def unstreamed() -> AbstractContextManager[None]:
    """Model and tool calls made inside stay out of the `messages` and `tools` streams."""
    # The tag rides on the callback manager, because a model's own tags replace those in the config.
    callbacks = ambient_config().get("callbacks") or []
    manager = CallbackManager([*callbacks], [*callbacks]) if isinstance(callbacks, list) else callbacks.copy()
    manager.add_tags([TAG_NOSTREAM])
    return _configured(callbacks=manager)


def replaying() -> Substitute | None:
    """What stands in for models and tools, if the running task is being replayed."""
    task = CURRENT.get()
    return task.substitute if task else None


async def ask_aside(runnable: Any, prompt: Any, source: str) -> Any:
    """A call of the middleware's own: it is traced, but not streamed as the agent's reply."""
    if substitute := replaying():
        return substitute.aside(source)
    metadata = {**ambient_config().get("metadata", {}), "lc_source": source}
    with unstreamed():
        reply = await current_driver().invoke(runnable, prompt, config={"metadata": metadata})
    if isinstance(reply, AIMessage) and classify(reply) is Ending.REFUSED:
        raise refusal_error(reply)  # or its apology would pass for a summary, or for a tool's result
    return reply


async def call_either(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function that may block or may be async."""
    driver = current_driver()
    result = function(*args) if is_async(function) else await driver.call(function, *args)
    return await driver.wait(result) if inspect.isawaitable(result) else result
