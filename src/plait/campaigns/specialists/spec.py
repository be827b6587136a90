"""What a specialist supplies to the shared pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import msgspec

from plait.campaigns.plan.answer import Block
from plait.campaigns.plan.results import CannotAnswerError as CannotAnswerError
from plait.campaigns.plan.steps import Analysis
from plait.campaigns.reader import Reader
from plait.campaigns.state import Record
from plait.campaigns.voice import Voice
from plait.campaigns.wording.advice import Issue

Data = TypeVar("Data")


@dataclass(frozen=True, slots=True)
class Analysed:
    """What a specialist makes of one account."""

    fields: Record
    """The documented fields of its state, other than `issues`."""
    blocks: Sequence[Block]
    confidence: float
    issues: Sequence[Issue] = ()
    money: float = 0.0
    """The money that it looked at, against which an issue is large or small."""
    caveats: Sequence[str] = ()
    not_checked: Sequence[str] = ()
    """Whole sentences on the checks that this data does not allow."""
    summary: Record = field(default_factory=dict)
    """The documented figures of its data field, if that has any."""


@dataclass(frozen=True, slots=True)
class Specialist(Generic[Data]):
    name: str
    title: str
    state: type
    data_field: str
    analysis_node: str
    fields: Sequence[str]
    """The analysis fields, which the conductor copies into `agent_results`."""
    data_type: type[Data]
    fetch: Callable[[Reader], Data]
    """Reads one account. Its name is what `tools_used` lists."""
    analyze: Callable[[Data, Analysis, Voice], Analysed]

    def packed(self, data: Data) -> Record:
        """`data` as the plain values that a state holds."""
        return msgspec.json.decode(msgspec.json.encode(data), type=Record)

    def unpacked(self, plain: Record) -> Data:
        return msgspec.convert(plain, self.data_type, str_keys=True)


def confidence(days: int, days_needed: int, evidence: float) -> float:
    """The one rule: 0.3 for having data, up to 0.3 for enough days and up to 0.35 for enough evidence."""
    return round(0.3 + 0.3 * min(1.0, days / days_needed) + 0.35 * min(1.0, evidence), 2)
