"""An accepted run as it is stored."""

from __future__ import annotations

from typing import Any, TypedDict

from msgspec import Struct, json, structs

from plait.types import Command, Durability, Send


class Bookmark(TypedDict):
    head: str | None
    commanded: int  # how many writes and targets earlier commands had left on that checkpoint
    questions: list[str]  # the ids of the interrupts that were open


class Carryover(Struct, frozen=True, omit_defaults=True):
    """What a run that was under way in format 1 still needs, and only its graph can work out."""

    started: bool = False  # on a replica, which left no note of how far it got
    bookmark: Bookmark | None = None  # the thread before its command
    parts: list[bytes] = []  # that a worker had streamed, and the server had not yet copied
    outcome: bytes | None = None  # if a worker had ended it


class Given(Struct, frozen=True, omit_defaults=True):
    """The part of a run that is deleted once its thread has taken it."""

    input: Any = None
    command: dict[str, Any] | None = None
    carryover: Carryover | None = None


class RunSpec(Struct, frozen=True, omit_defaults=True):
    """An accepted run, already checked. It is plain JSON, and part of the server's stored format."""

    run_id: str
    thread_id: str
    graph_id: str
    config: dict[str, Any]  # complete: for `Graphs.open`, and for the graph that it gives
    input: Any = None
    command: dict[str, Any] | None = None  # update, resume, and goto: names and {"node", "input"}
    context: Any = None
    modes: tuple[str, ...] = ()  # empty if nobody wants a stream
    subgraphs: bool = False
    interrupt_before: str | list[str] | None = None
    interrupt_after: str | list[str] | None = None
    durability: Durability | None = None
    keep_partial: bool = False  # the reply that was being streamed, if the run is cancelled

    def stored(self, carryover: Carryover | None = None) -> tuple[bytes, bytes]:
        """The run's request, and what it is given."""
        request = structs.replace(self, input=None, command=None)
        return json.encode(request), json.encode(Given(self.input, self.command, carryover))

    @property
    def value(self) -> Any:
        """The first argument of `invoke`."""
        if self.command is None:
            return self.input
        goto = [to if isinstance(to, str) else Send(to["node"], to["input"]) for to in self.command["goto"]]
        update = self.command["update"]
        if self.command.get("in_pairs") and update is not None:  # JSON has no tuples
            update = [tuple(pair) for pair in update]
        return Command(update=update, resume=self.command["resume"], goto=goto)

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of `invoke`."""
        names = ("context", "interrupt_before", "interrupt_after")
        return {name: getattr(self, name) for name in names}
