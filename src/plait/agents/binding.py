"""Binding tools to a model. Converting their schemas is slow, so it is done once per distinct request."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from langchain_core.runnables import RunnableBinding
from langchain_core.tools import BaseTool

from plait.engine.copying import copy_containers

_MOST = 32


class Bindings:
    def __init__(self) -> None:
        self._known: dict[tuple[int, ...], tuple[Any, Any, Any]] = {}

    def bind(
        self, model: Any, tools: Sequence[BaseTool | dict[str, Any]], settings: dict[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        """What to invoke, and with which keyword arguments."""
        if not tools:
            return model, {key: value for key, value in settings.items() if key != "tool_choice"}
        key = (id(model), *[0 if type(tool) is dict else id(tool) for tool in tools])
        # Everything that a schema is made from, so that a tool edited in place is noticed.
        contents = [
            settings,
            *[tool if isinstance(tool, dict) else getattr(tool, "__dict__", None) for tool in tools],
        ]
        known = self._known.get(key)
        with suppress(ValueError):  # a tool may hold an array, which refuses to be compared
            if known and known[0] == contents:
                return known[1]  # type: ignore[no-any-return]
        snapshot = copy_containers(contents)
        bound = model.bind_tools(list(tools), **settings)
        # Anything else may be the model itself, changed in place, or a copy that goes stale.
        if not isinstance(bound, RunnableBinding):
            return bound, {}
        # A binding that only adds arguments would spend longer merging empty configs than we do on a step.
        is_bare = not (bound.config or bound.config_factories) and all(
            getattr(type(bound), name) is getattr(RunnableBinding, name) for name in ("invoke", "ainvoke")
        )
        call = (bound.bound, dict(bound.kwargs)) if is_bare else (bound, {})
        if len(self._known) >= _MOST:
            self._known.clear()
        self._known[key] = snapshot, call, (model, tuple(tools))  # keeps the ids from being reused
        return call
