"""Plans and answers as plain data, the form in which state, stores and JSON hold them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import TypeVar

import msgspec

from plait.campaigns.plan.answer import BLOCK_TYPES, About, Answer, Part
from plait.campaigns.plan.steps import STEP_TYPES, Filter, Plan, Step, Unread
from plait.errors import PlaitError

Plain = dict[str, object]
_T = TypeVar("_T")


# msgspec cannot tell the data classes of a union apart, so steps and blocks are read in a second pass.
@dataclass(frozen=True, slots=True)
class _PlainPlan:
    steps: tuple[Plain, ...] = ()
    unread: tuple[Unread, ...] = ()
    as_of: date | None = None
    assumptions: tuple[str, ...] = ()
    shown: tuple[Filter, ...] = ()
    beyond_view: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class _PlainAnswer:
    reading: str
    blocks: tuple[Plain, ...]
    caveats: tuple[str, ...]
    sources: tuple[str, ...]
    confidence: float
    method: str


def to_plain(value: Plan | Step | Filter | Answer | Part) -> Plain:
    return msgspec.json.decode(msgspec.json.encode(value), type=Plain)


def step_from(plain: Mapping[str, object]) -> Step:
    return _of_its_kind(plain, STEP_TYPES)


def plan_from(plain: Mapping[str, object]) -> Plan:
    read = _convert(plain, _PlainPlan)
    steps = tuple(map(step_from, read.steps))
    return Plan(steps, read.unread, read.as_of, read.assumptions, read.shown, read.beyond_view)


def answer_from(plain: Mapping[str, object]) -> Answer:
    read = _convert(plain, _PlainAnswer)
    blocks = tuple(_of_its_kind(block, BLOCK_TYPES) for block in read.blocks)
    return Answer(read.reading, blocks, read.caveats, read.sources, read.confidence, read.method)


def filter_from(plain: Mapping[str, object]) -> Filter:
    return _convert(plain, Filter)


def part_from(plain: Mapping[str, object]) -> Part:
    blocks = _convert(plain["blocks"], list[Plain])
    return Part(_convert(plain["about"], About), tuple(_of_its_kind(block, BLOCK_TYPES) for block in blocks))


def _of_its_kind(plain: Mapping[str, object], types: Mapping[str, type[_T]]) -> _T:
    kind = str(plain.get("kind"))
    if kind not in types:
        raise PlaitError(f"There is no kind called '{kind}'. Choose from: {', '.join(types)}.")
    return _convert(plain, types[kind])


def _convert(plain: object, wanted: type[_T]) -> _T:
    try:
        return msgspec.convert(plain, wanted)
    except msgspec.ValidationError as error:
        raise PlaitError(f"Not a valid {wanted.__name__.removeprefix('_Plain')}: {error}.") from None
