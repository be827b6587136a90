"""Helpers for testing graphs and agents without a provider, and reducers and back ends."""

from typing import TYPE_CHECKING

from plait.lazy import lazy_exports
from plait.testing.reducer_check import ReducerReport, check_reducer

if TYPE_CHECKING:
    from plait.testing.replaying import replay
    from plait.testing.scripted import ScriptedModel, tool_call
    from plait.testing.storage_check import check_storage

__all__ = ["ReducerReport", "ScriptedModel", "check_reducer", "check_storage", "replay", "tool_call"]

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(
        __name__,
        {
            "plait.testing.replaying": "replay",
            "plait.testing.scripted": "ScriptedModel tool_call",
            "plait.testing.storage_check": "check_storage",
        },
    )
