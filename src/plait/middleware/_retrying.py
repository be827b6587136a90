"""Trying again with backoff, for model calls and tool calls alike."""

from __future__ import annotations

import random
from collections.abc import Awaitable, Callable
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

from plait.agents.hooks import AgentMiddleware, StateT
from plait.agents.state import ResponseT
from plait.drivers import current_driver
from plait.middleware._fallbacks import has_fallback
from plait.middleware._options import ErrorFilter, check_at_least, check_choice, matches
from plait.types import ContextT

T = TypeVar("T")
OnFailure: TypeAlias = Literal["continue", "error"] | Callable[[Exception], str]


class RetryOptions(TypedDict, total=False):
    max_retries: int
    retry_on: ErrorFilter
    backoff_factor: float
    initial_delay: float
    max_delay: float
    jitter: bool


def is_retryable(error: Exception) -> bool:
    """True unless the error says otherwise, as langchain-core's model errors can."""
    return bool(getattr(error, "is_retryable", True))


class Retrying(AgentMiddleware[StateT, ContextT, ResponseT]):
    def __init__(
        self,
        *,
        max_retries: int = 2,
        retry_on: ErrorFilter = is_retryable,
        on_failure: OnFailure = "continue",
        backoff_factor: float = 2.0,
        initial_delay: float = 1.0,
        max_delay: float = 60.0,
        jitter: bool = True,
    ) -> None:
        check_at_least(0, max_retries=max_retries, backoff_factor=backoff_factor)
        check_at_least(0, initial_delay=initial_delay, max_delay=max_delay)
        if not callable(on_failure):
            check_choice("on_failure", on_failure, "continue", "error")
        self.max_retries, self.retry_on, self.on_failure = max_retries, retry_on, on_failure
        self.backoff_factor, self.initial_delay, self.max_delay = backoff_factor, initial_delay, max_delay
        self.jitter = jitter
        self.tools = []

    async def _retry(
        self, handler: Callable[[Any], Awaitable[T]], request: Any, subject: str, report: Callable[[str], T]
    ) -> T:
        attempts, delay = 0, float(self.initial_delay)
        while True:
            attempts += 1
            try:
                return await handler(request)
            except Exception as error:
                if not matches(error, self.retry_on):
                    raise
                if attempts > self.max_retries:
                    if self.on_failure == "error" or has_fallback(error):
                        raise
                    if callable(self.on_failure):
                        return report(self.on_failure(error))
                    tries = "1 attempt" if attempts == 1 else f"{attempts} attempts"
                    return report(f"{subject} failed after {tries} with {type(error).__name__}: {error}")
            spread = random.uniform(0.75, 1.25) if self.jitter else 1
            await current_driver().sleep(min(delay, self.max_delay) * spread)
            delay *= self.backoff_factor or 1
