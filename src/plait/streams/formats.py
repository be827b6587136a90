"""The shapes in which stream parts reach their reader."""

from __future__ import annotations

from collections.abc import Sequence

from plait.streams.modes import Part
from plait.types import INTERRUPT, Interrupt


def with_interrupts(state: object, interrupts: Sequence[Interrupt]) -> object:
    if not interrupts:
        return state
    if isinstance(state, dict):
        return {**state, INTERRUPT: interrupts}
    return {INTERRUPT: interrupts}


def version_1(part: Part, *, with_namespace: bool, with_mode: bool) -> object:
    data = with_interrupts(part.data, part.interrupts)
    if with_namespace and with_mode:
        return part.run.namespace, part.mode, data
    if with_namespace:
        return part.run.namespace, data
    return (part.mode, data) if with_mode else data


def version_2(part: Part) -> dict[str, object]:
    shaped = {"type": part.mode, "ns": part.run.namespace, "data": part.data}
    if part.mode == "values":
        shaped["interrupts"] = part.interrupts
    return shaped


def print_part(part: Part) -> None:
    place = f"[{'|'.join(part.run.namespace)}]" if part.run.namespace else ""
    print(f"[{part.mode}]{place} {with_interrupts(part.data, part.interrupts)!r}")
