"""A compiled agent, which can say what it is made of."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, Generic

from plait.agents.state import ResponseT
from plait.engine.fields import FieldSpec
from plait.graph.compiled import CompiledStateGraph
from plait.types import ContextT

_VISIBILITY = {
    (True, True): "public",
    (True, False): "input only",
    (False, True): "output only",
    (False, False): "private",
}


class Agent(
    CompiledStateGraph[dict[str, Any], ContextT, Mapping[str, object], dict[str, Any]],
    Generic[ResponseT, ContextT],
):
    """What `create_agent` returns: a compiled graph that can also `explain` its middleware."""

    kind: ClassVar[str] = "agent"

    layers: dict[str, list[str]]
    """For each of the six hooks, the middleware that has it, in the order in which they are entered."""
    owners: dict[str, str]
    """For each state field, who declared it."""

    def __init__(
        self,
        graph: CompiledStateGraph[Any, Any, Any, Any],
        layers: dict[str, list[str]],
        owners: dict[str, str],
    ) -> None:
        vars(self).update(vars(graph))
        self.layers, self.owners = layers, owners

    def explain(self) -> str:
        """Print, and return, the order of hooks and wrappers, and each field's owner, reducer and visibility."""

        def order(hook: str, *innermost: str) -> list[str]:
            names = [*self.layers[hook], *innermost]
            return [hook, (" > " if innermost else ", ").join(names) or "-"]

        steps = [
            order("before_agent"),
            order("before_model"),
            order("wrap_model_call", "model"),
            order("after_model"),
            order("wrap_tool_call", "tool"),
            order("after_agent"),
        ]
        fields = [[name, owner, *_describe(self.builder.fields[name])] for name, owner in self.owners.items()]
        text = "\n".join(
            [
                "Order (before_model to wrap_tool_call repeat; wrappers are outermost first)",
                *_table(steps),
                "State",
                *_table([["field", "owner", "reducer", "visibility"], *fields]),
            ]
        )
        print(text)
        return text


def _describe(item: FieldSpec) -> list[str]:
    reducer = "replace"
    if item.reducer:
        reducer = getattr(item.reducer, "__name__", type(item.reducer).__name__)
    notes = [note for note in ("ephemeral", "untracked") if getattr(item, note)]
    return [reducer, ", ".join([_VISIBILITY[item.in_input, item.in_output], *notes])]


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
