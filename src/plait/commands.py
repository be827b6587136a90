"""The values with which nodes steer a run. They are public through `plait.types`.

They stand below `plait.errors`, because a pause and a handoff travel as exceptions that carry them.
"""

from __future__ import annotations

import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, ClassVar, Generic, Literal

from typing_extensions import TypeVar

NodeName = TypeVar("NodeName", bound=Hashable, default=str, covariant=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class TimeoutPolicy:
    """Limit one attempt at a node: its whole length, its longest silence, or both.

    `runtime.heartbeat()` breaks a silence. With `refresh_on="auto"`, so do tokens and custom events.
    """

    run_timeout: float | timedelta | None = None
    idle_timeout: float | timedelta | None = None
    refresh_on: Literal["auto", "heartbeat"] = "auto"


@dataclass(slots=True, unsafe_hash=True)
class Send:
    """Run `node` in the next step with `arg` in place of the state.

    A router returns one for each piece of work. They run side by side, and their updates merge in that order.

    >>> import operator
    >>> from typing import Annotated, TypedDict
    >>> from plait import START, Send, StateGraph
    >>> class Squares(TypedDict):
    ...     squares: Annotated[list[int], operator.add]
    >>> builder = StateGraph(Squares).add_node("square", lambda number: {"squares": [number**2]})
    >>> builder = builder.add_conditional_edges(START, lambda state: [Send("square", n) for n in (2, 3)])
    >>> builder.compile().invoke({"squares": []})
    {'squares': [4, 9]}
    """

    node: str
    arg: Any
    timeout: float | timedelta | TimeoutPolicy | None = field(default=None, kw_only=True)


@dataclass(slots=True)
class Overwrite:
    """Set a field to `value` without going through its reducer.

    >>> from plait import START, MessagesState, Overwrite, StateGraph
    >>> builder = StateGraph(MessagesState).add_node("forget", lambda state: {"messages": Overwrite([])})
    >>> builder.add_edge(START, "forget").compile().invoke({"messages": "Hello"})
    {'messages': []}
    """

    value: Any


class _ToolOutput:
    """Becomes langchain-core's `ToolOutputMixin` once that is loaded, so tools can return a Command."""

    _adopted: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not self._adopted and (module := sys.modules.get("langchain_core.messages.tool")):
            Command.__bases__ = (_ToolOutput, module.ToolOutputMixin, *Command.__bases__[-1:])
            _ToolOutput._adopted = True


@dataclass(frozen=True, kw_only=True)
class Command(_ToolOutput, Generic[NodeName]):
    """Update the state and choose the next nodes at once, or, as input, resume a paused run.

    With `graph=Command.PARENT`, a node of a subgraph does so in the graph that called it.

    >>> from plait import START, Command, StateGraph
    >>> builder = StateGraph(dict).add_node("close", lambda state: {"note": state["note"] + ", closed"})
    >>> builder = builder.add_node("sort", lambda state: Command(update={"note": "spam"}, goto="close"))
    >>> builder.add_edge(START, "sort").compile().invoke({})
    {'note': 'spam, closed'}
    """

    PARENT: ClassVar[Literal["__parent__"]] = "__parent__"

    graph: str | None = None
    update: Any = None
    resume: Any = None
    goto: Send | NodeName | Sequence[Send | NodeName] = ()

    def __repr__(self) -> str:
        given = (
            f"{name}={value!r}" for name, value in vars(self).items() if value is not None and value != ()
        )
        return f"Command({', '.join(given)})"


@dataclass(frozen=True, slots=True)
class Interrupt:
    """A question that a paused run is waiting on. `Command(resume={id: answer})` answers one of several."""

    value: Any
    id: str = "placeholder-id"
    response_schema: dict[str, Any] | None = None
