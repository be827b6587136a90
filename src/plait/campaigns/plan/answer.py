"""An answer as blocks. Text, the terminal, the page and JSON are views of it, and none parses another."""

from dataclasses import dataclass
from typing import Literal, get_args

from plait.campaigns.plan.steps import Filter


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    role: Literal["plain", "lead", "reading", "heading", "doubt"] = "plain"
    """A `lead` gives the figure asked for, a `reading` opens a further part, a `doubt` qualifies figures."""
    kind: Literal["text"] = "text"


@dataclass(frozen=True, slots=True)
class Bullets:
    items: tuple[str, ...]
    numbered: bool = False
    kind: Literal["bullets"] = "bullets"


@dataclass(frozen=True, slots=True)
class Choices:
    """The replies that a question back offers. Sending one's number, from 1, picks it."""

    options: tuple[str, ...]
    kind: Literal["choices"] = "choices"


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    value: str | float | None
    """What sorts and charts use: the whole name, or the bare number."""


@dataclass(frozen=True, slots=True)
class Column:
    label: str
    numeric: bool = False
    key: str = ""
    """The column or metric of the plan."""


@dataclass(frozen=True, slots=True)
class Table:
    columns: tuple[Column, ...]
    rows: tuple[tuple[Cell, ...], ...]
    more: int = 0
    """How many further rows are not here."""
    chart: Literal["bar", "line"] | None = None
    """Set where a chart helps: of the first numeric column, against the first column."""
    kind: Literal["table"] = "table"


Block = Text | Bullets | Choices | Table
BLOCK_TYPES: dict[str, type[Block]] = dict(
    zip(("text", "bullets", "choices", "table"), get_args(Block), strict=True)
)


@dataclass(frozen=True, slots=True)
class Advice:
    action: str
    money_at_stake: float


@dataclass(frozen=True, slots=True)
class About:
    """All of a part that is not its blocks."""

    position: int
    """Which step of the plan it answers."""
    reading: str
    account: str
    currency: str | None
    confidence: float
    is_a_figure: bool
    """Its first block is one sentence, which can stand with those of other such parts at the top."""
    sources: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    advice: tuple[Advice, ...] = ()
    shown: tuple[Filter, ...] = ()
    """The items that it picked out."""


@dataclass(frozen=True, slots=True)
class Part:
    """One result in words. The specialists each word their own, and the conductor joins them."""

    about: About
    blocks: tuple[Block, ...]


@dataclass(frozen=True, slots=True)
class Answer:
    reading: str = ""
    """One line on how the question was read. A question back, and a reply about memory, have none."""
    blocks: tuple[Block, ...] = ()
    caveats: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    confidence: float = 0.0
    method: str = ""
    """Whether a model was used, and for what."""
