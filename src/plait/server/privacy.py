"""What a client may read of a graph's state, and what it may write."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from starlette.exceptions import HTTPException

from plait.engine.fields import FieldSpec
from plait.engine.layout import ROOT, RootLayout
from plait.engine.plan import Program, program_at
from plait.errors import suggest
from plait.streams.privacy import visible_argument, visible_result


class StateAccess:
    """For one namespace. A field that a graph keeps to itself stays so inside its subgraphs.

    `on_messages` hears how many messages each value that is checked would add, and may refuse them.
    """

    def __init__(
        self, graph: Program, namespace: str = "", on_messages: Callable[[int], None] = lambda count: None
    ) -> None:
        self._on_messages = on_messages
        parts = namespace.split("|") if namespace else []
        programs = [program_at(graph, "|".join(parts[:depth])) for depth in range(len(parts) + 1)]
        self.is_declared = programs[-1] is not None
        layouts = [program.plan.layout for program in programs if program]
        self._layout = layouts[-1]
        self._locked = {name for each in layouts for name, field in each.specs.items() if not field.in_input}
        self._hidden = frozenset(name for each in layouts for name in each.hidden)

    def visible(self, value: Any) -> Any:
        """A state, or a node's input or update, without its hidden fields."""
        return visible_result(value, self._hidden)

    def visible_anywhere(self, value: object) -> object:
        """A value of any shape, without the hidden fields of any state that it holds."""
        return visible_argument(visible_result(value, self._hidden), self._hidden)

    def output(self, state: object) -> object:
        """The part of a state that `invoke` would return."""
        if isinstance(self._layout, RootLayout) or not isinstance(state, dict):
            return state
        return self._layout.output(state)

    def checked_input(self, value: Any) -> Any:
        """Like `invoke`, this drops what is not an input, so a client can send back a state that it read."""
        if value is None or isinstance(self._layout, RootLayout):
            self._count_messages([(ROOT, value)])
            return value
        if not isinstance(value, dict):
            raise HTTPException(422, "`input` must be an object with the graph's input fields.")
        self._refuse(value.keys() & self._locked & self._hidden)
        self._count_messages(value.items())
        return {name: item for name, item in value.items() if name in self._layout.inputs}

    def checked_update(self, update: Any) -> Any:
        if update is None or isinstance(self._layout, RootLayout):
            self._count_messages([(ROOT, update)])
            return update
        pairs = update.items() if isinstance(update, dict) else update
        if not isinstance(update, dict | list) or not all(
            isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str) for pair in pairs
        ):
            raise HTTPException(422, "An update must be an object of fields, or a list of [field, value].")
        self._refuse(name for name, _ in pairs if name in self._locked or name not in self._layout.fields)
        self._count_messages(pairs)
        return update if isinstance(update, dict) else [tuple(pair) for pair in update]

    def checked_argument(self, argument: Any) -> Any:
        """What a `Send` gives a node in place of the state."""
        if isinstance(argument, dict):
            self._refuse(argument.keys() & self._locked)
            self._count_messages(argument.items())
        return argument

    def _count_messages(self, writes: Iterable[tuple[str, object]]) -> None:
        for name, value in writes:
            if (spec := self._layout.specs.get(name)) and spec.holds_messages:
                self._on_messages(len(value) if isinstance(value, list) else 1)

    def _refuse(self, names: Iterable[str]) -> None:
        if (name := min(names, default=None)) is not None:
            hint = suggest(name[:100], self._layout.fields.keys() - self._locked)
            raise HTTPException(422, f"{name[:100]!r} is not a field that a client can set. {hint}")


def check_can_share_thread(graph: Program, other: Program) -> None:
    """Otherwise one graph would be a way to read or set the other's private fields."""

    def access(field: FieldSpec) -> tuple[bool, bool]:
        return field.in_input, field.in_output

    ours, theirs = graph.plan.layout.specs, other.plan.layout.specs
    if any(access(ours[name]) != access(theirs[name]) for name in ours.keys() & theirs.keys()):
        raise HTTPException(
            409,
            "Another graph has used this thread, and the two differ on what is private. Use a new thread.",
        )
