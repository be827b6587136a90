"""Annotations that change how a state field behaves: `Annotated[T, marker]`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Final, TypeAlias

from plait.engine.fields import Reducer


class Channel:
    """Says how a field takes its writes. It may be written as a class or as an instance."""

    def __init__(self, typ: object = None, guard: bool = True) -> None:
        """Without its `guard`, a field takes several writes in one step, and the last one wins."""
        self.typ, self.guard = typ, guard


class EphemeralValue(Channel):
    """The field is cleared one step after it is written; in an agent, after the model call it precedes."""


class UntrackedValue(Channel):
    """The field is never saved, so it may hold a connection or a client."""


class LastValue(Channel):
    """The field is replaced by each write, as one with no annotation is."""

    def __init__(self, typ: object = None) -> None:
        super().__init__(typ)


class BinaryOperatorAggregate(Channel):
    """The same as annotating the field with the reducer `operator`."""

    def __init__(self, typ: object, operator: Reducer) -> None:
        super().__init__(typ)
        self.operator = operator


class Topic(Channel):
    """The field lists the items that the last step wrote, or with `accumulate` those of all steps."""

    def __init__(self, typ: object = None, accumulate: bool = False) -> None:
        super().__init__(typ)
        self.accumulate = accumulate


class PerRun(Channel):
    """The field starts afresh with each new input, and keeps its value across a pause."""


@dataclass(frozen=True)
class OmitFromSchema:
    """Keep the field out of the input, or out of results, streams and HTTP responses, or both."""

    input: bool = True
    output: bool = True


OmitFromInput: Final = OmitFromSchema(input=True, output=False)
"""Annotate a field with this, and a value that a caller gives for it is ignored."""
OmitFromOutput: Final = OmitFromSchema(input=False, output=True)
"""Annotate a field with this to keep it out of results, streams and HTTP responses."""
PrivateStateAttr: Final = OmitFromSchema(input=True, output=True)
"""Both `OmitFromInput` and `OmitFromOutput`. The field is still saved with its thread."""


@dataclass(frozen=True)
class Managed:
    """The field is computed from the number of steps that the recursion limit still allows."""

    compute: Callable[[int], object]


RemainingSteps: TypeAlias = Annotated[int, Managed(lambda remaining: remaining)]
"""The type of a field that says how many more steps the recursion limit allows. It cannot be written."""
IsLastStep: TypeAlias = Annotated[bool, Managed(lambda remaining: remaining <= 1)]
"""The type of a field that is true in the last step that the recursion limit allows."""
