"""Counting each piece of delivery once, when several reports hold it.

Reports are ranked. Each speaks for the entities it lists on the days it has rows for, and a lower report
supplies only what is left. Nothing is deleted, so removing an import brings back what it had replaced.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from plait.campaigns.data.model import DIMENSIONS, LEVELS, MEASURES
from plait.campaigns.data.querying.directory import Directory
from plait.campaigns.data.querying.tables import ALWAYS, Part, Span, merged

BUDGET_HOLDERS = ("order", "campaign", "line_item", "creative", "advertiser")
_MINOR_MEASURES = frozenset(MEASURES) - {"spend", "impressions", "clicks", "conversions"}
_BREAKDOWNS = frozenset(DIMENSIONS) - {*LEVELS, "channel", "result_type", "size"}
_SPLITS = ("network", "channel", "device", "region", "gender", "age", "audience")


@dataclass(frozen=True)
class Cover:
    """Rows that a better report speaks for: those of `names` (all, without a level) that touch `spans`."""

    level: str | None
    names: frozenset[str | None]
    spans: list[Span]


def ranked(parts: Sequence[Part], measures: Collection[str]) -> list[Part]:
    """Best first, from oldest first.

    Coarse beats fine because fine reports lose delivery: not every impression has a creative or an age.
    """

    def rank(part: Part) -> tuple[object, ...]:
        table = part.table
        depth = max((LEVELS.index(level) for level in table.levels), default=0)
        lacking = len((set(measures) - _MINOR_MEASURES) - table.figures)
        return lacking, not table.daily, not part.dated, depth + len(_BREAKDOWNS.intersection(table.fields))

    newest_first = parts[::-1]
    return sorted(newest_first, key=rank)


def covers(part: Part, better: Sequence[Part], directory: Directory) -> list[Cover]:
    """What the `better` reports take away from `part`."""
    spans: dict[tuple[str | None, frozenset[str | None]], list[Span]] = defaultdict(list)
    for other in better:
        if not intersection(part.spans, other.spans) or _apart(part, other, directory):
            continue
        level, names = _matching_level(part, other, directory), frozenset[str | None]()
        if level and not directory.held(part, level) <= directory.held(other, level):
            names = directory.held(part, level) & directory.held(other, level)
        spans[level if names else None, names] += other.spans if part.dated else [ALWAYS]
    return [Cover(level, names, merged(found)) for (level, names), found in spans.items()]


def wholly_covered(part: Part, found: Sequence[Cover]) -> bool:
    return any(not cover.level and intersection(part.spans, cover.spans) == part.spans for cover in found)


def intersection(these: Sequence[Span], those: Sequence[Span]) -> list[Span]:
    shared = ((max(this[0], that[0]), min(this[1], that[1])) for this in these for that in those)
    return [(start, end) for start, end in shared if start <= end]


def _apart(one: Part, other: Part, directory: Directory) -> bool:
    """They have no entity in common, or are one report filtered two ways."""
    shared = shared_levels(one, other, directory)
    if any(directory.held(one, level).isdisjoint(directory.held(other, level)) for level in shared):
        return True
    # The headers must be equal, or "Mobile" and "Celular" would pass for different devices.
    return any(
        one.values(name).isdisjoint(other.values(name))
        for name in _SPLITS
        if name in one.table.fields and one.table.columns.get(name) == other.table.columns.get(name)
    )


def shared_levels(one: Part, other: Part, directory: Directory) -> list[str]:
    """Where their entities can be compared. Ids alone in one and names alone in the other cannot."""
    columns = one.table.fields.keys() & other.table.fields.keys()
    return [
        level
        for level in BUDGET_HOLDERS
        if one.table.has(level)
        and other.table.has(level)
        and (columns & {level, f"{level}_id"} or directory.held(one, level) & directory.held(other, level))
    ]


def _matching_level(one: Part, other: Part, directory: Directory) -> str | None:
    """The finest level with ids in both. Bare names get edited, so without ids go by the budget's holder."""
    for level in ("line_item", "order"):
        if all(f"{level}_id" in part.table.fields for part in (one, other)):
            return level
    return next(iter(shared_levels(one, other, directory)), None)
