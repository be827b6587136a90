"""Binding tools to a model. Converting their schemas is slow, so it is done once per distinct request."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Final, NamedTuple, TypeAlias, cast

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableBinding
from langchain_core.tools import BaseTool

from plait.engine.copying import copy_containers

ChatModel: TypeAlias = Runnable[LanguageModelInput, AIMessage]
"""A chat model, or something made from one that passes `bind_tools` on to it."""
ToolSpec: TypeAlias = BaseTool | dict[str, Any]
Settings: TypeAlias = Mapping[str, object]

_MOST_REMEMBERED: Final = 32


class Bound(NamedTuple):
    model: ChatModel
    arguments: Settings  # for its `invoke`


class _Remembered(NamedTuple):
    contents: object  # everything that the schemas were made from, so that an edit in place is noticed
    bound: Bound
    originals: object  # held so that the ids in the key are not given to other objects


class Bindings:
    def __init__(self) -> None:
        self._known: dict[tuple[int, ...], _Remembered] = {}

    def bind(self, model: ChatModel, tools: Sequence[ToolSpec], settings: Settings) -> Bound:
        if not tools:
            return Bound(model, settings)
        key = (id(model), *[0 if type(tool) is dict else id(tool) for tool in tools])
        contents = [
            dict(settings),
            *[tool if isinstance(tool, dict) else getattr(tool, "__dict__", None) for tool in tools],
        ]
        known = self._known.get(key)
        with suppress(ValueError):  # a tool may hold an array, which refuses to be compared
            if known and known.contents == contents:
                return known.bound

        snapshot = copy_containers(contents)
        options: dict[str, Any] = dict(settings)
        binding = cast("BaseChatModel", model).bind_tools(list(tools), **options)
        # Anything else may be the model itself, changed in place, or a copy that goes stale.
        if not isinstance(binding, RunnableBinding):
            return Bound(binding, {})
        bound = _unwrapped(binding)
        if len(self._known) >= _MOST_REMEMBERED:
            self._known.clear()
        self._known[key] = _Remembered(snapshot, bound, (model, tuple(tools)))
        return bound


def _unwrapped(binding: RunnableBinding[LanguageModelInput, AIMessage]) -> Bound:
    """A binding that only adds arguments would spend longer merging empty configs than we do on a step."""
    kind = type(binding)
    is_plain = kind.invoke is RunnableBinding.invoke and kind.ainvoke is RunnableBinding.ainvoke
    if is_plain and not binding.config and not binding.config_factories:
        return Bound(binding.bound, dict(binding.kwargs))
    return Bound(binding, {})
