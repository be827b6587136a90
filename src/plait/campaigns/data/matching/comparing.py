"""Fetching what two reports say of the days that both cover, and having it weighed."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache

from sqlglot import exp

from plait.campaigns.data.matching.evidence import Background, Evidence, Rows, weigh
from plait.campaigns.data.matching.kinship import connected
from plait.campaigns.data.matching.likeness import FIGURES, RESTATED, Figures, Side, Terms, total
from plait.campaigns.data.matching.part_days import Version, may_be_a_part_day
from plait.campaigns.data.model import LEVELS, Account, Query
from plait.campaigns.data.querying.days import Span, intersection, length
from plait.campaigns.data.querying.exploring import cells_of
from plait.campaigns.data.querying.ledger import Ledger
from plait.campaigns.data.querying.overlap import ranked
from plait.campaigns.data.querying.parts import Home, Part
from plait.campaigns.data.querying.renames import StoredRename
from plait.campaigns.data.querying.source import oldest_first
from plait.campaigns.data.querying.tables import Key

_LEAST_SHARES = {"keyword": 0, "site": 0.25, "placement": 0.25, "region": 0.25, "audience": 0.25}
"""Platforms leave out of these reports whatever they cannot, or will not, put a value to."""
_USUAL_LEAST_SHARE = 0.6
_MOST_FIGURES = 200_000
_UNDATED_TOLERANCE = 0.005
_UNLIKE_REPORTS_TOLERANCE = 0.02
_SETTLED_DAYS_TOLERANCE = 0.055
_WEEK = timedelta(7)


@dataclass(frozen=True)
class Comparison:
    """A new part against one that is there."""

    other: Part
    earlier: Part
    later: Part
    """The same two, by the day on which their data ends. If that is one day, the new one is the later."""
    grain: tuple[str, ...]
    shared: Span | None
    terms: Terms
    evidence: Evidence
    ledger: Ledger
    account: Account
    """The other's, when they were compared."""

    def side(self, side: Side) -> Part:
        return self.earlier if side == "earlier" else self.later

    def besides(self, side: Side) -> Part:
        return self.later if side == "earlier" else self.earlier


def compare(
    new: Part, home: Home, parts: Sequence[Part], renames: Sequence[StoredRename]
) -> list[Comparison]:
    """`new` against the `parts` of `home`, as though it were one of them."""
    rivals = [part for part in parts if part.table is not new.table and intersection(part.spans, new.spans)]
    if not rivals:
        return []
    own_home, new.home = new.home, home
    try:
        renames = [rename for rename in renames if rename.account == home.account]
        ledger = Ledger(home.account, oldest_first([*parts, new]), renames)
        found = (_compare(new, other, ledger, renames) for other in _still_counting(new, rivals, ledger))
        return [comparison for comparison in found if comparison]
    finally:
        new.home = own_home


def _still_counting(new: Part, rivals: Sequence[Part], ledger: Ledger) -> Iterator[Part]:
    """Of a month's rolling exports, only the last has anything left to say about the days of `new`."""
    alike: dict[object, list[Part]] = defaultdict(list)
    for part in oldest_first(rivals):
        alike[ledger.overlap.shapes[part], part.table.measures, part.table.daily].append(part)
    for parts in alike.values():
        for part, share in ledger.overlap.shares(ranked(parts, ())).items():
            if intersection(share.spans, new.spans):
                yield part


def _compare(new: Part, other: Part, ledger: Ledger, renames: Sequence[StoredRename]) -> Comparison | None:
    measures = _measures(new, other)
    if not measures:
        return None
    earlier, later = (
        (new, other) if new.dated and other.dated and new.last_active < other.last_active else (other, new)
    )
    shapes = ledger.overlap.shapes
    grain = ledger.overlap.grain(shapes[earlier], shapes[later])
    slots, terms = _slots(earlier, later, measures)
    before, after = (_figures(part, grain, slots, ledger) for part in (earlier, later))
    if len(slots) == 1 and terms.part_days:
        day = slots[0][0]
        week = [(each, each) for each in _each_day(day - _WEEK, day - timedelta(1))]
        versions = [
            Version(rows, _figures(part, grain, week, ledger), part.table.exported == day)
            for part, rows in ((earlier, before), (later, after))
        ]
        if not may_be_a_part_day(versions[0], versions[1], terms):
            terms = replace(terms, part_days=frozenset())

    sides: tuple[tuple[Side, Part, Part, Rows], ...] = (
        ("earlier", earlier, later, after),
        ("later", later, earlier, before),
    )
    finer = {
        side: _least_share(part, rival, rival_rows, beyond, grain)
        for side, part, rival, rival_rows in sides
        if (beyond := _finer_columns(part, grain) - earlier.blurred - later.blurred)
    }
    may_be_one = _rename_test(later, grain, ledger, renames)
    are_linked = cache(lambda: later in connected([earlier], ledger.parts))
    background = Background(finer, may_be_one, are_linked)
    evidence = weigh(before, after, grain, terms, background)
    if (
        evidence.agreed
        and not (evidence.exact or finer)
        and (closer := _closer_tolerance(earlier, later, slots))
    ):
        terms = replace(terms, tolerance=closer)
        evidence = weigh(before, after, grain, terms, background)
    if evidence.gaps and not grain and slots and earlier.table.daily and later.table.daily:
        evidence = _against_the_account(new, earlier is new, slots, terms, ledger) or evidence
    days = (slots[0][0], slots[-1][1]) if slots else None
    return Comparison(other, earlier, later, grain, days, terms, evidence, ledger, other.home.account)


def _closer_tolerance(earlier: Part, later: Part, slots: Sequence[Span]) -> float | None:
    """How close two reports must be that have no figure in common, if a restatement explains that poorly.

    Platforms restate the last week or so of one report. Another layout that is merely near is as likely to be
    another platform's, and weeks of figures that are merely near another client's.
    """
    if not slots:
        return None
    if earlier.table.platform != later.table.platform:
        return _UNLIKE_REPORTS_TOLERANCE
    return _SETTLED_DAYS_TOLERANCE if length(slots) > _WEEK.days else None


def _finer_columns(part: Part, grain: Sequence[str]) -> set[str]:
    depth = max((LEVELS.index(name) for name in grain if name in LEVELS), default=0)
    return {*part.profile.splits, *(name for name in part.table.levels if LEVELS.index(name) > depth)} - {
        *grain
    }


def _least_share(
    part: Part, rival: Part, rival_rows: Rows, finer_columns: set[str], grain: Sequence[str]
) -> float:
    """How little of its rival's delivery a finer report may have, and still be taken for the same account's."""
    if len({part.table.platform, rival.table.platform}) > 1:
        return 1 - RESTATED
    stated = (part.table.whole or {}).get("spend")
    spent = total(figures for series in rival_rows.values() for figures in series.values())[0]
    if stated and spent and part.spans == rival.spans:
        if spent > (1 + RESTATED) * stated:
            return 1
        if spent > (1 - RESTATED) * stated:
            return 0
    if not grain:
        return 0 if "keyword" in finer_columns else 1 - RESTATED
    return min(_LEAST_SHARES.get(name, _USUAL_LEAST_SHARE) for name in finer_columns)


def _rename_test(
    later: Part, grain: Sequence[str], ledger: Ledger, renames: Sequence[StoredRename]
) -> Callable[[str, str, str], bool]:
    """Whether, figures aside, a level's old name and new name can be one item."""
    directory = ledger.directory
    with_ids = {(entity.level, entity.name) for entity in directory.entities if entity.id}
    undone = {(each.level, frozenset((each.old, each.new))) for each in renames if each.status == "undone"}
    # The later report may have both, if the old name has been used again.
    before = [part for part in ledger.parts if part is not later and part.last_day <= later.last_day]

    def may_be_one(level: str, old: str, new: str) -> bool:
        if {(level, old), (level, new)} <= with_ids or (level, frozenset((old, new))) in undone:
            return False
        # Below the top, two names in one report may be under different parents.
        holders = (
            [part for part in before if part.table.has(level)]
            if level == grain[0] and level in LEVELS
            else []
        )
        return not any({old, new} <= directory.held(part, level) for part in holders)

    return may_be_one


def _measures(one: Part, other: Part) -> tuple[int, ...]:
    shared = [name for name in FIGURES if name in one.table.measures & other.table.measures]
    # Conversions are restated for weeks, and Meta has two kinds of click.
    doubtful = {"conversions"}
    if one.table.platform in ("meta", None) and one.table.columns.get("clicks") != other.table.columns.get(
        "clicks"
    ):
        doubtful.add("clicks")
    return tuple(map(FIGURES.index, [name for name in shared if name not in doubtful] or shared[:1]))


def _slots(earlier: Part, later: Part, measures: tuple[int, ...]) -> tuple[list[Span], Terms]:
    """The runs of days to compare. Without dates on both sides there are none, and everything is one slot."""
    if not (earlier.dated and later.dated):
        return [], Terms(measures, tolerance=_UNDATED_TOLERANCE)
    shared = intersection(earlier.spans, later.spans)
    ends: dict[Side, date] = {"earlier": earlier.last_active, "later": later.last_active}
    shared = intersection(shared, [(date.min, min(ends.values()))]) or shared
    if earlier.table.daily and later.table.daily:
        slots = [(day, day) for start, end in shared for day in _each_day(start, end)]
        things = max(len(cells_of(part, part.profile.splits).names) for part in (earlier, later))
        if len(slots) > (most := max(3, _MOST_FIGURES // things)):
            step = -(-(len(slots) - 1) // (most - 1))
            runs = [slots[:-1][n : n + step] for n in range(0, len(slots) - 1, step)]
            slots = [*((run[0][0], run[-1][1]) for run in runs), slots[-1]]
        part_days = frozenset(side for side, last in ends.items() if last == slots[-1][1])
        return slots, Terms(measures, len(slots) - 1, part_days)

    rows = sorted({span for part in (earlier, later) if not part.table.daily for span in _row_spans(part)})
    slots = []
    for start, end in rows:
        if slots and start <= slots[-1][1]:
            slots[-1] = (slots[-1][0], max(end, slots[-1][1]))
        else:
            slots.append((start, end))
    slots = [slot for slot in slots if intersection([slot], shared)]
    uneven = {}
    for number, slot in enumerate(slots):
        these, those = (intersection([slot], part.spans) for part in (earlier, later))
        if these != those:
            uneven[number] = (length(these), length(those), intersection(these, those) in (these, those))
    return slots, Terms(measures, uneven=uneven, tolerance=RESTATED)


def _each_day(start: date, end: date) -> list[date]:
    return [start + timedelta(n) for n in range(length([(start, end)]))]


def _row_spans(part: Part) -> list[Span]:
    return [(row["date"], row["date_end"]) for row in part.select().rows(["date", "date_end"])]


def _figures(part: Part, grain: Sequence[str], slots: Sequence[Span], ledger: Ledger) -> Rows:
    table, directory = part.table, ledger.directory
    numbers = {start: number for number, (start, _) in enumerate(slots)}
    if any(start != end for start, end in slots):
        cases = " ".join(
            f"WHEN date BETWEEN '{start}' AND '{end}' THEN DATE '{start}'" for start, end in slots
        )
        slot = exp.condition(f"CASE {cases} END", dialect="duckdb")
    else:
        slot = exp.column("date") if slots else exp.null()
    select = part.select(replace(table, fields={**table.fields, "slot start": slot}))
    if slots:
        select.conditions.append(select.inside((slots[0][0], slots[-1][1])))
    totals: dict[str, exp.Expr] = {
        name: exp.Sum(this=select.column(name)) for name in FIGURES if name in table.fields
    }
    rows: dict[Key, dict[int, Figures]] = defaultdict(dict)
    found = select.rows(dict.fromkeys([*directory.columns(part, grain), "slot start"]), totals)
    for row, *key in zip(found, *(directory.values(part, name, found) for name in grain), strict=True):
        number = numbers.get(row["slot start"]) if slots else 0
        if number is not None:
            series = rows[tuple(key)]
            figures = tuple(map(row.get, FIGURES))
            series[number] = total([series[number], figures]) if number in series else figures
    return dict(rows)


def _against_the_account(
    new: Part, is_earlier: bool, slots: Sequence[Span], terms: Terms, ledger: Ledger
) -> Evidence | None:
    """A report without names may be of everything that several other reports hold between them."""
    account = Ledger(new.home.account, [part for part in ledger.parts if part is not new])
    query = Query(new.home.account, ["date"], start=slots[0][0], end=slots[-1][1], measures=FIGURES)
    days = {row["date"]: tuple(map(row.get, FIGURES)) for row in account.aggregate(query).rows}
    series = {
        number: total(days[day] for day in _each_day(*slot) if day in days)
        for number, slot in enumerate(slots)
    }
    own = _figures(new, (), slots, ledger)
    theirs: Rows = {(): series}
    before, after = (own, theirs) if is_earlier else (theirs, own)
    evidence = weigh(before, after, (), terms, Background())
    evidence.short = "later" if is_earlier else "earlier"
    evidence.restated = False
    return None if evidence.gaps else evidence
