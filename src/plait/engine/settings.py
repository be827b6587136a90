"""What the caller has asked of one run. The config dict is read into these once, at the door."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Final, Generic, Literal, NamedTuple, TypeAlias, TypedDict, cast

from plait.engine.runtime import RunControl, Runtime, ServerInfo
from plait.errors import PlaitError
from plait.types import ContextT, Durability

if TYPE_CHECKING:
    from uuid import UUID

    from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager

Callbacks: TypeAlias = "list[BaseCallbackHandler] | BaseCallbackManager | None"

DEFAULT_RECURSION_LIMIT: Final = 10_000

UNSAVED_KEY: Final = "__plait_unsaved"
"""In `configurable`: the names of its keys that must stay out of checkpoints."""

_PLAITS_OWN = ("langgraph_", "checkpoint_", "thread_id", "__")
_LIKE_CREDENTIALS = ("key", "token", "secret", "password", "auth")


class InvalidConfigError(PlaitError, ValueError):
    pass


class NoCheckpointerError(PlaitError, RuntimeError, ValueError):
    pass


class RunOptions(TypedDict, Generic[ContextT], total=False):
    """The keyword arguments of `invoke` and `stream` that bear on how the graph runs."""

    context: ContextT | Mapping[str, object] | None
    durability: Durability | None
    control: RunControl | None
    interrupt_before: Collection[str] | Literal["*"] | None
    interrupt_after: Collection[str] | Literal["*"] | None


class Settings(NamedTuple):
    thread_id: str | None
    checkpoint_ns: str
    checkpoint_id: str | None
    checkpoint_map: Mapping[str, str]  # the checkpoint to go back to in each namespace
    recursion_limit: int
    max_concurrency: int | None
    limits_given: Mapping[str, int]  # those two as far as the caller set them, for whatever nodes call
    configurable: Mapping[str, object]
    metadata: Mapping[str, object]
    tags: list[str]
    callbacks: Callbacks
    run_name: str | None
    run_id: UUID | None
    runtime: Runtime[object] | None = None  # one that came in the config, with a context or a store

    def require_thread(self) -> str:
        if self.thread_id is None:
            raise InvalidConfigError(
                "Checkpointer requires one or more of the following 'configurable' keys: thread_id. "
                'Pass a config such as {"configurable": {"thread_id": "1"}}.'
            )
        return self.thread_id

    def server_info(self) -> ServerInfo | None:
        if self.runtime and self.runtime.server_info:
            return self.runtime.server_info
        assistant = self.configurable.get("assistant_id")
        graph = self.configurable.get("graph_id")
        user = self.configurable.get("langgraph_auth_user")
        if assistant is None and graph is None and user is None:
            return None
        return ServerInfo(str(assistant or ""), str(graph or ""), user)

    def stored_metadata(self) -> dict[str, object]:
        """The config's plain values, for filtering history, without those that look like credentials."""
        stored: dict[str, object] = {}
        unsaved = cast("Collection[str]", self.configurable.get(UNSAVED_KEY, ()))
        for key, value in self.configurable.items():
            if key not in unsaved and not any(
                word in str(key).lower() for word in _LIKE_CREDENTIALS + _PLAITS_OWN
            ):
                stored[str(key)] = value
        for key, value in self.metadata.items():
            if not str(key).startswith(_PLAITS_OWN):
                stored[str(key)] = value
        return {key: value for key, value in stored.items() if type(value) in (str, int, float, bool)}
