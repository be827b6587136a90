"""Finding out what a table holds: whose rows, which names, and which days."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import msgspec
from sqlglot import exp

from plait.campaigns.data.model import DIMENSIONS, LEVELS
from plait.campaigns.data.querying.days import ALWAYS, Span, as_bits, merged
from plait.campaigns.data.querying.parts import Cells, Part, Profile
from plait.campaigns.data.querying.sql import ROW_COUNT, Select
from plait.campaigns.data.querying.tables import PLAN_FIELDS, Key, Table

DESCRIPTIONS = ("channel", "size", "result_type")
"""Dimensions that mostly describe an item, and may change while it stays the same."""
BREAKDOWNS = tuple(name for name in DIMENSIONS if name not in (*LEVELS, *DESCRIPTIONS))
_MOST_ROWS_SEARCHED = 300_000
_MOST_CELLS_STORED = 20_000


def explore(table: Table) -> list[Profile]:
    """The profile of each part of `table`."""
    whose = ["currency", table.advertiser_column or ""]
    select = Select(table)
    totals = {"blank_costs": select.count(select.lacks_cost())}
    if "date" in table.fields:
        totals |= {
            "first_seen": exp.Min(this=select.column("date")),
            "last_seen": exp.Max(this=select.column("date")),
        }

    def owner(row: Mapping[str, Any]) -> Key:
        return row.get("currency", table.currency), row.get(whose[1])

    members: dict[Key, list[dict[str, Any]]] = defaultdict(list)
    for member in select.rows(["currency", *table.name_columns, *PLAN_FIELDS], totals, ordered=True):
        members[owner(member)].append(member)
    spans: dict[Key, list[Span]] = defaultdict(list)
    if "date" in table.fields:
        for row in Select(table).rows([*whose, "date", "date_end"]):
            if row["date"]:
                spans[owner(row)].append((row["date"], row.get("date_end") or row["date"]))
    splits = _splits(table, sum(member[ROW_COUNT] for each in members.values() for member in each))
    return [_profile(table, key, members[key], spans[key], splits) for key in sorted(members, key=str)]


def _profile(
    table: Table, owner: Key, members: list[dict[str, Any]], spans: list[Span], splits: tuple[str, ...]
) -> Profile:
    members.sort(key=lambda member: member.get("last_seen") or date.min)
    if spans and table.covered_from:
        spans.append((table.covered_from, min(spans)[0]))
    profile = Profile(owner[0], owner[1], spans=merged(spans) or [ALWAYS], splits=splits)
    named = [tuple([member[column] for column in table.name_columns]) for member in members]
    profile.names = list(dict.fromkeys(reversed(named)))[::-1]
    positions = {names: position for position, names in enumerate(profile.names)}
    plan_fields = [name for name in PLAN_FIELDS if name in table.fields]
    plans: dict[tuple[object, ...], int] = {}
    seen = profile.sightings
    for names, member in zip(named, members, strict=True):
        plan = plans.setdefault(tuple([member[name] for name in plan_fields]), len(plans))
        seen.names.append(positions[names])
        seen.plans.append(plan)
        seen.first.append(_ordinal(member.get("first_seen")))
        seen.last.append(_ordinal(member.get("last_seen")))
        profile.rows += member[ROW_COUNT]
        profile.blank_costs += member["blank_costs"]
    profile.plans = [msgspec.to_builtins(dict(zip(plan_fields, plan, strict=True))) for plan in plans]
    return profile


def _ordinal(day: date | None) -> int:
    return day.toordinal() if day else 0


def _splits(table: Table, rows: int) -> tuple[str, ...]:
    """Its breakdowns, and those other columns of text without which some rows would look alike."""
    splits = [name for name in BREAKDOWNS if name in table.fields]
    others = [name for name in DESCRIPTIONS if name in table.fields]
    if not set(table.levels) - {"advertiser"}:
        splits, others = splits + others, []
    others += [column.key for column in table.extras if column.kind == "text"]
    if not table.path or rows > _MOST_ROWS_SEARCHED or not others:
        return tuple(splits)

    def distinct(columns: Sequence[str]) -> exp.Expr:
        known = [name for name in ("date", "currency", *table.name_columns, *columns) if name in table.fields]
        row = exp.Anonymous(
            this="hash", expressions=[exp.convert(0), *(table.fields[name].copy() for name in known)]
        )
        return exp.Count(this=exp.Distinct(expressions=[row]))

    while others:
        trials = {"": distinct(splits)} | {name: distinct([*splits, name]) for name in others}
        (counts,) = Select(table).rows([], trials)
        others = [name for name in others if counts[name] > counts[""]]
        if others:
            splits.append(others.pop(0))
    return tuple(splits)


def store_cells(part: Part) -> None:
    """Put the cells in the profile, unless finding or reading them would slow down a big import."""
    if part.profile.rows <= _MOST_ROWS_SEARCHED:
        cells = cells_of(part, part.profile.splits)
        part.profile.cells = cells if len(cells.names) <= _MOST_CELLS_STORED else None


def cells_of(part: Part, columns: tuple[str, ...]) -> Cells:
    if columns == part.profile.splits and part.profile.cells is not None:
        return part.profile.cells
    if columns not in part.cells:
        part.cells[columns] = _fetch_cells(part, columns)
    return part.cells[columns]


def _fetch_cells(part: Part, columns: tuple[str, ...]) -> Cells:
    table, select, first = part.table, part.select(), part.first_day
    positions = {names: position for position, names in enumerate(part.profile.names)}
    by = [*table.name_columns, *columns]
    if table.daily and table.path:  # DuckDB gathers the days itself, which is far quicker.
        last = (part.last_day - first).days
        days = exp.condition(f"bitstring_agg(date - DATE '{first}', 0, {last})::VARCHAR", dialect="duckdb")
        rows = select.rows(by, {"days": days})
    else:
        rows = select.rows([*by, "date", "date_end"])

    cells: dict[tuple[int, Key, object], int] = defaultdict(int)
    for row in rows:
        if "days" in row:
            bits = int(row["days"][::-1], 2)
        elif row.get("date"):
            bits = as_bits([(row["date"], row.get("date_end") or row["date"])], first)
        else:
            bits = 1
        # A warehouse may have gained names since it was explored.
        position = positions.get(tuple([row[column] for column in table.name_columns]))
        if position is not None:
            cells[position, tuple([row[column] for column in columns]), None if table.daily else bits] |= bits
    values = [values for _, values, _ in cells] if columns else []
    return Cells([position for position, _, _ in cells], values, [f"{bits:x}" for bits in cells.values()])
