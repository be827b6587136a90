"""`SummarizationMiddleware` with LangChain's private methods, which deepagents calls and subclasses override.

Each public step of Plait's middleware goes through the private method of the same meaning, so an override
of either takes effect.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Final
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage

from plait import middleware
from plait.agents.hooks import StateT
from plait.agents.state import ResponseT
from plait.compat.adapters import Adapter, overridden
from plait.drivers import current_driver, on_loop, run_blocking
from plait.errors import PlaitWarning
from plait.middleware.summarization import TokenCounter
from plait.types import ContextT

_DEFAULT_MESSAGES_TO_KEEP: Final = 20
_DEFAULT_TRIM_TOKEN_LIMIT: Final = None  # as in Plait, a summary sees all that it replaces

_OLD_KEYWORDS = {"max_tokens_before_summary": ("trigger", "tokens"), "messages_to_keep": ("keep", "messages")}


class SummarizationMiddleware(
    middleware.SummarizationMiddleware[StateT, ContextT, ResponseT], metaclass=Adapter
):
    """Also takes `max_tokens_before_summary` and `messages_to_keep`, with a warning."""

    _adapts = middleware.SummarizationMiddleware
    _never_called = (
        "_find_safe_cutoff",
        "_find_safe_cutoff_point",
        "_find_token_based_cutoff",
        "_partition_messages",
    )
    # deepagents summarizes at 85% of the window, in one call. If that overflows, it is still read in halves.
    _usable_window = 1.0

    def __init__(self, model: str | BaseChatModel, **options: Any) -> None:
        for old, (new, unit) in _OLD_KEYWORDS.items():
            if (amount := options.pop(old, None)) is not None:
                warnings.warn(f"{old} is deprecated. Use {new}.", DeprecationWarning, stacklevel=2)
                if options.get(new) in (None, ("messages", _DEFAULT_MESSAGES_TO_KEEP)):
                    options[new] = (unit, amount)
        super().__init__(model, **options)
        has_own_hook = overridden(self, SummarizationMiddleware, ["before_model", "abefore_model"])
        if not has_own_hook and (ignored := overridden(self, SummarizationMiddleware, self._never_called)):
            message = f"Plait never calls {type(self).__name__}.{ignored[0]}. Override `cutoff` instead."
            warnings.warn(message, PlaitWarning, stacklevel=2)

    def is_due(self, messages: list[AnyMessage], tokens: int | None = None) -> bool:
        """What `_should_summarize` says."""
        return self._should_summarize(messages, self.token_counter(messages) if tokens is None else tokens)

    def cutoff(self, messages: list[AnyMessage]) -> int:
        """What `_determine_cutoff_index` says."""
        return self._determine_cutoff_index(messages)

    def trimmed(self, messages: list[AnyMessage]) -> list[AnyMessage]:
        """What `_trim_messages_for_summary` leaves."""
        return self._trim_messages_for_summary(messages)

    async def summarize(self, messages: list[AnyMessage]) -> str:
        """If a subclass has only one of `_create_summary` and its async form, that one serves both modes."""
        driver = current_driver()
        written = overridden(self, SummarizationMiddleware, ["_create_summary", "_acreate_summary"])
        if written == ["_acreate_summary"] or (driver.is_async and written != ["_create_summary"]):
            return await driver.wait(self._acreate_summary(messages))
        return await driver.call(self._create_summary, messages)

    def summary_messages(self, summary: str) -> list[AnyMessage]:
        """What `_build_new_messages` makes."""
        return self._build_new_messages(summary)

    def _should_summarize(self, messages: list[AnyMessage], total_tokens: int) -> bool:
        return super().is_due(messages, total_tokens)

    def _should_summarize_based_on_reported_tokens(
        self, messages: list[AnyMessage], threshold: float
    ) -> bool:
        reported = self.reported_tokens(messages)
        return reported > 0 and reported >= threshold

    def _determine_cutoff_index(self, messages: list[AnyMessage]) -> int:
        return super().cutoff(messages)

    def _trim_messages_for_summary(self, messages: list[AnyMessage]) -> list[AnyMessage]:
        return super().trimmed(messages)

    def _create_summary(self, messages_to_summarize: list[AnyMessage]) -> str:
        return run_blocking(super().summarize(messages_to_summarize))

    async def _acreate_summary(self, messages_to_summarize: list[AnyMessage]) -> str:
        return await on_loop(super().summarize(messages_to_summarize))

    def _build_new_messages(self, summary: str) -> list[AnyMessage]:
        return super().summary_messages(summary)

    def _get_profile_limits(self) -> int | None:
        profile = getattr(self.model, "profile", None)
        limit = profile.get("max_input_tokens") if isinstance(profile, Mapping) else None
        return limit if isinstance(limit, int) else None

    @property
    def _partial_token_counter(self) -> TokenCounter:
        return self.token_counter

    @cached_property
    def _trigger_clauses(self) -> list[dict[str, object]]:
        clauses: list[Any] = self.trigger if isinstance(self.trigger, list) else [self.trigger]
        return [dict([clause] if isinstance(clause, tuple) else clause) for clause in clauses if clause]

    @staticmethod
    def _partition_messages(
        conversation_messages: list[AnyMessage], cutoff_index: int
    ) -> tuple[list[AnyMessage], list[AnyMessage]]:
        return conversation_messages[:cutoff_index], conversation_messages[cutoff_index:]

    @staticmethod
    def _ensure_message_ids(messages: list[AnyMessage]) -> None:
        for message in messages:
            message.id = message.id or str(uuid4())
