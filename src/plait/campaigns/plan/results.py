"""What running a step gives, for one account or for several that add up."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from plait.campaigns.plan.answer import Advice, Block
from plait.campaigns.plan.days import Period
from plait.campaigns.plan.steps import Analysis, Query, Step

Unit = Literal["money", "count", "percent", "ratio", "days", "change"]
"""A `percent` and a `change` are fractions, and a change has a sign."""


class CannotAnswerError(Exception):
    """The data cannot answer the question. The message completes "Cannot answer: ..."."""


@dataclass(frozen=True, slots=True)
class Basis:
    """What a result rests on."""

    account: str
    currency: str | None
    period: Period | None
    sources: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Field:
    """A column of figures."""

    key: str
    label: str
    unit: Unit
    signed: bool = False
    """It is a difference, shown with its sign."""


@dataclass(frozen=True, slots=True)
class Row:
    labels: tuple[str, ...]
    """One for each of the grid's `by`."""
    values: dict[str, float | None]
    """By `Field.key`. None is not defined, or not known."""
    note: str = ""
    """Such as "too little data"."""


@dataclass(frozen=True, slots=True)
class Grid:
    """The figures of a step. Without `by` there is one row."""

    step: Query
    basis: Basis
    by: tuple[str, ...]
    fields: tuple[Field, ...]
    rows: tuple[Row, ...]
    confidence: float
    asked: int = 1
    """How many of `fields`, from the first, were asked for. The rest are context."""
    total: Row | None = None
    """All of `rows` together."""
    whole: Row | None = None
    """For a share, what it is a share of."""
    split: tuple[Row, ...] = ()
    """For one sum over several accounts or a few items, each one's part."""
    split_by: tuple[str, ...] = ()
    passed_over: tuple[Row, ...] = ()
    """Groups that a ranking would have put first, but for having too little data."""
    matched: int = 0
    """How many groups passed the step's conditions, before its limit."""
    groups: int = 0
    """How many there were in all."""
    places: tuple[int, ...] = ()
    """The positions in `rows` of the items whose place was asked for."""
    baseline: Period | None = None
    day: date | None = None
    """For a forecast, the day that it runs to."""
    notes: tuple[str, ...] = ()
    """What must be read with the figures: an assumption, a part that cannot be given, a doubt on the data."""


@dataclass(frozen=True, slots=True)
class Findings:
    """A specialist's verdicts, in words."""

    step: Analysis
    basis: Basis
    blocks: tuple[Block, ...]
    confidence: float
    advice: tuple[Advice, ...] = ()


@dataclass(frozen=True, slots=True)
class Refusal:
    """The data cannot answer the step."""

    step: Step
    basis: Basis
    reason: str
    """Completes "Cannot answer: ..."."""
    confidence: float = 0.0


Result = Grid | Findings | Refusal
