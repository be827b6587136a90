"""How a task can end. An executor returns one of these for each task, and decides nothing else."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Final, NamedTuple, TypeAlias

from plait.engine.scheduler import Target
from plait.types import Command, Interrupt

Values: TypeAlias = dict[str, object]
Write: TypeAlias = tuple[str, object]
"""A field's name, and what its reducer is to be given."""


class Nothing(Enum):
    NOTHING = "nothing"


NOTHING: Final = Nothing.NOTHING
"""Stands for "no value" where None is a value."""

NOT_DUE: Final = -1
"""The place of an update that no task of the frontier made: an edit, or a command."""

COMMAND_AUTHOR: Final = "__input__"
"""The node that a `Command` given as input counts as."""

quickly: Final = tuple.__new__
"""Makes a named tuple from all its items in half the time, for the few that every step makes."""


class Done(NamedTuple):
    """The task finished. Only the first four items bear on the next position."""

    node: str
    writes: Sequence[Write] = ()
    goto: Sequence[Target] = ()
    place: int = NOT_DUE  # its index in the frontier
    preview: Values | None = None  # the state with just these writes, if a router has needed it
    input: object = None
    raw: Sequence[Write] = ()  # the writes as the node gave them, before messages were converted
    shown: object = NOTHING  # what watchers see in place of `raw`; for a subtask, its result
    answered: tuple[Interrupt, ...] = ()  # the questions that it had paused for


class Paused(NamedTuple):
    """It waits for answers. With no interrupts, a subgraph has reached a breakpoint."""

    interrupts: tuple[Interrupt, ...]


class Failed(NamedTuple):
    error: Exception


class ToParent(NamedTuple):
    """It leaves its subgraph. `writes` are what it returned beside the commands."""

    commands: Sequence[Command[str]]
    writes: Sequence[Write] = ()


class Stopped(NamedTuple):
    """It did not get to its end, through no fault of its own: a drain, a cancellation, or an answer that
    does not fit its question. `signal` is for the run to raise."""

    signal: BaseException


Outcome: TypeAlias = Done | Paused | Failed | ToParent | Stopped


class TaskMemory(NamedTuple):
    """What a task that has not finished takes with it into the run that resumes it."""

    returned: Done | None  # its node has returned this, so only its routers run again
    interrupts: tuple[Interrupt, ...]
    answers: Mapping[str, object]  # by the id of their question
    handling: Exception | None  # the failure that its error handler is dealing with
