"""Counting each piece of delivery once, when several reports hold it.

Reports are ranked. A row counts unless a better report has a row for the same thing on the same day, where "the
same thing" is whatever both can name: a campaign, an ad group in it, a device. So a filtered export replaces only
what it lists. Nothing is deleted, and removing an import brings back what it had replaced.

Whether two reports are of the same delivery at all is settled when they are imported, in `matching`.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from plait.campaigns.data.model import LEVELS, MEASURES
from plait.campaigns.data.querying.days import ALWAYS, Span, as_bits, as_spans, intersection, length, merged
from plait.campaigns.data.querying.directory import Directory, Roster
from plait.campaigns.data.querying.exploring import cells_of
from plait.campaigns.data.querying.parts import Cells, Home, Part
from plait.campaigns.data.querying.tables import Key

BUDGET_HOLDERS = ("order", "campaign", "line_item", "creative", "advertiser")
_MINOR_MEASURES = frozenset(MEASURES) - {"spend", "impressions", "clicks", "conversions"}


class PartShape(NamedTuple):
    """Parts of one shape can be matched with others in the same ways."""

    home: Home
    name_columns: tuple[str, ...]
    levels: tuple[str, ...]
    splits: tuple[str, ...]


@dataclass(frozen=True)
class Share:
    """What is left of a part when better reports have taken theirs."""

    spans: Sequence[Span]
    """The days on which any of it counts."""
    whole: bool = False
    columns: tuple[str, ...] = ()
    exceptions: Sequence[tuple[Sequence[Span], Sequence[Key], Sequence[Key]]] = ()
    """Days within `spans`, the values of `columns` that do not count then, and all of the other values."""
    unreplaced: bool = False
    """Some rows that cover several days are left out, though no better report has all of their days."""


class Pick(NamedTuple):
    """A part takes whatever is still free, but for some days. It has a later pick for those."""

    part: Part
    but_for: tuple[Span, ...]


def ranked(parts: Sequence[Part], measures: Collection[str]) -> list[Pick]:
    """Best first. `parts` come in the order in which their data ends."""
    wanted = set(measures) - _MINOR_MEASURES
    daily: dict[Home, list[Span]] = defaultdict(list)
    for part in parts:
        daily[part.home] += part.spans if part.table.daily else []

    def rank(part: Part) -> tuple[object, ...]:
        table = part.table
        lacking = (len(wanted - table.figures), "keyword" in table.fields, not part.dated)
        depth = max(map(LEVELS.index, table.levels), default=0) + len(part.profile.splits)
        # Fine reports lose delivery: not every impression has a creative. An import shows whether it did.
        untested = 0 if table.path else depth
        if table.daily:
            return *lacking, 0, 0, untested, -part.last_active.toordinal(), depth
        # A row of several days cannot be cut, so it goes first unless daily rows can stand in for it.
        replaceable = intersection(part.spans, merged(daily[part.home])) == part.spans
        return (
            *lacking,
            1 if replaceable else -1,
            -length(part.spans),
            untested,
            -part.last_day.toordinal(),
            depth,
        )

    newest_first = parts[::-1]
    return _picks(sorted(newest_first, key=rank), wanted)


def _picks(parts: Sequence[Part], wanted: set[str]) -> list[Pick]:
    """A part that yields to others waits for them, but only on their days. Part days go last of all."""
    by_id: dict[str, list[Part]] = defaultdict(list)
    for part in parts:
        by_id[part.table.id].append(part)
    picks: list[Pick] = []
    waiting: dict[Part, set[Part]] = {}
    done: set[Part] = set()
    for part in parts:
        lacking = len(wanted - part.table.figures)
        betters = {
            each for id in part.yields_to for each in by_id[id] if len(wanted - each.table.figures) <= lacking
        }
        if betters - done:
            waiting[part] = betters
            if part.table.daily:
                picks.append(
                    Pick(part, (*_part_day(part), *(span for each in betters for span in each.spans)))
                )
            continue
        ready = [part]
        for each in ready:  # The list grows as it is read.
            picks.append(Pick(each, _part_day(each)))
            done.add(each)
            ready += [other for other in waiting if waiting[other] <= done and other not in ready]
        waiting = {other: betters for other, betters in waiting.items() if other not in done}
    # Answers given at different times may contradict each other. Then the rank decides.
    return picks + [Pick(part, ()) for part in parts if part in waiting or _part_day(part)]


def _part_day(part: Part) -> tuple[Span, ...]:
    if part.table.daily and part.ends_with_part_day:
        return ((part.last_active, part.last_day),)
    if part.table.daily and part.table.exported == part.last_day:
        return ((part.last_day, part.last_day),)
    return ()


class Overlap:
    """The overlaps between the parts of one account."""

    def __init__(self, parts: Sequence[Part], directory: Directory) -> None:
        self._parts, self._directory = parts, directory
        splits = tuple(dict.fromkeys(name for part in parts for name in part.profile.splits))
        self.shapes = {part: _shape(part, splits) for part in parts}
        self._grains: dict[tuple[PartShape, PartShape], tuple[str, ...]] = {}
        self._labels: dict[tuple[Roster, tuple[str, ...]], dict[Key, Key]] = {}
        dated = [part for part in parts if part.dated]
        self._first = min((part.first_day for part in dated), default=date.min)
        self._last = max((part.last_day for part in dated), default=date.min)

    def grain(self, one: PartShape, other: PartShape) -> tuple[str, ...]:
        """The levels and further columns by which their rows can be matched."""
        if (one, other) not in self._grains:
            levels = [
                level for level in one.levels if level in other.levels and self._comparable(one, other, level)
            ]
            self._grains[one, other] = (*levels, *(name for name in one.splits if name in other.splits))
        return self._grains[one, other]

    def shares(self, picks: Sequence[Pick], period: Span = ALWAYS) -> dict[Part, Share]:
        """What counts of each part. Rows of several days that reach outside `period` do not."""
        parts = list(dict.fromkeys(pick.part for pick in picks))
        contested = _contested(parts)
        shapes = list(dict.fromkeys(self.shapes[part] for part in parts if part in contested))
        # By the shapes of the better part and of the lesser one: for each thing, the days that are spoken for.
        claims: dict[tuple[PartShape, PartShape], dict[Key, int]] = defaultdict(dict)
        inside = self._bits([period])
        days = {part: self._days(part, inside) for part in contested}
        left = {part: [0] * len(days[part]) for part in contested}
        taken: dict[Part, list[int]] = {}
        for part, but_for in (pick for pick in picks if pick.part in contested):
            own = self.shapes[part]
            rivals = {shape: self.grain(own, shape) for shape in shapes if shape.home == own.home}
            keys = {grain: self._keys(part, grain) for grain in set(rivals.values())}
            lost = [self._bits(but_for)] * len(days[part])
            for rival, grain in rivals.items():
                if claimed := claims[rival, own]:
                    lost = [bits | claimed.get(key, 0) for bits, key in zip(lost, keys[grain], strict=True)]
            if part.table.daily:
                cells = zip(days[part], lost, left[part], strict=True)
                left[part] = [bits & ~gone | earlier for bits, gone, earlier in cells]
            else:
                left[part] = [0 if bits & gone else bits for bits, gone in zip(days[part], lost, strict=True)]
            for rival, grain in rivals.items():
                claimed = claims[own, rival]
                for key, bits in zip(keys[grain], left[part], strict=True):
                    claimed[key] = claimed.get(key, 0) | bits
            taken[part] = lost
        return {
            part: self._share(part, days[part], left[part], taken[part])
            if part in contested
            else Share(part.spans, whole=True)
            for part in parts
        }

    def _bits(self, spans: Sequence[Span]) -> int:
        return as_bits(intersection(spans, [(self._first, self._last)]), self._first)

    def _share(self, part: Part, days: list[int], left: list[int], taken: list[int]) -> Share:
        if days == left:
            return Share(part.spans, whole=True)
        counted = 0
        for bits in set(left):
            counted |= bits
        unreplaced = not part.table.daily and (
            not part.dated
            or any(own & ~lost and not rest for own, rest, lost in zip(days, left, taken, strict=True))
        )
        spans = (as_spans(counted, self._first) if part.dated else part.spans) if counted else []
        if not any(own & ~rest & counted for own, rest in set(zip(days, left, strict=True))):
            return Share(spans, unreplaced=unreplaced)

        splits = self.shapes[part].splits
        rows = _joined(part.profile.names, cells_of(part, splits), range(len(splits)))
        lost: dict[Key, int] = defaultdict(int)
        for row, own, rest in zip(rows, days, left, strict=True):
            lost[row] |= own & ~rest & counted
        groups: dict[int, set[Key]] = defaultdict(set)
        for row, bits in lost.items():
            groups[bits].add(row)
        groups.pop(0, None)
        exceptions = [
            (
                as_spans(bits, self._first) if part.dated else part.spans,
                list(group),
                list(lost.keys() - group),
            )
            for bits, group in groups.items()
        ]
        return Share(spans, False, (*part.table.name_columns, *splits), exceptions, unreplaced)

    def _days(self, part: Part, inside: int) -> list[int]:
        """The days of each cell. A row of several days has none unless they are all `inside`."""
        cells = cells_of(part, self.shapes[part].splits)
        if not part.dated:
            return [self._bits([ALWAYS])] * len(cells.days)
        shift = (part.first_day - self._first).days
        shifted = {days: int(days, 16) << shift for days in set(cells.days)}
        if not part.table.daily:
            shifted = {days: 0 if bits & ~inside else bits for days, bits in shifted.items()}
        return list(map(shifted.__getitem__, cells.days))

    def _keys(self, part: Part, grain: tuple[str, ...]) -> list[Key]:
        """What each cell of `part` is, as far as `grain` can tell."""
        splits, roster = self.shapes[part].splits, self._directory.rosters[part]
        levels = tuple(name for name in grain if name in LEVELS)
        if (roster, levels) not in self._labels:
            labels = [roster.labels[level] for level in levels]
            self._labels[roster, levels] = {
                names: tuple([each[names] for each in labels]) for names in roster.seen
            }
        labelled = list(map(self._labels[roster, levels].__getitem__, part.profile.names))
        positions = [splits.index(name) for name in grain if name not in LEVELS]
        return _joined(labelled, cells_of(part, splits), positions)

    def _comparable(self, one: PartShape, other: PartShape, level: str) -> bool:
        """Ids alone in one and names alone in the other cannot be matched, unless a third report has both."""
        if {level, f"{level}_id"} & {*one.name_columns} & {*other.name_columns}:
            return True
        return not set(self._held(one, level)).isdisjoint(self._held(other, level))

    def _held(self, shape: PartShape, level: str) -> Iterator[str | None]:
        for part in self._parts:
            if self.shapes[part] == shape:
                yield from self._directory.held(part, level)


def _joined(names: Sequence[Key], cells: Cells, positions: Sequence[int]) -> list[Key]:
    """For each cell, its entry in `names` followed by its values at `positions`."""
    if not positions:
        return list(map(names.__getitem__, cells.names))
    pairs = zip(cells.names, cells.values, strict=True)
    return [names[own] + tuple([values[n] for n in positions]) for own, values in pairs]


def _shape(part: Part, splits: Sequence[str]) -> PartShape:
    table = part.table
    # The home says whose a part is, whatever its advertiser is called in the file.
    unusable = part.blurred | ({"advertiser"} if table.by_advertiser else set())
    levels = tuple(level for level in table.levels if level not in unusable)
    own = tuple(name for name in splits if name in table.fields and name not in unusable)
    return PartShape(part.home, table.name_columns, levels, own)


def _contested(parts: Sequence[Part]) -> set[Part]:
    """Those whose first to last days overlap another's in the same home."""
    contested: set[Part] = set()
    furthest: dict[Home, Part] = {}
    for part in sorted(parts, key=lambda part: part.first_day):
        before = furthest.setdefault(part.home, part)
        if before is not part and part.first_day <= before.last_day:
            contested |= {before, part}
        if part.last_day > before.last_day:
            furthest[part.home] = part
    return contested
