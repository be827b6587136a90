"""What a reader must know about the reports behind a result. Each doubt is raised only where it bears on it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import pairwise
from typing import Any

from plait.campaigns.data.combining import CONVERTED, STALE_FOR
from plait.campaigns.data.model import LEVELS, Doubt, Query, in_words
from plait.campaigns.data.querying.days import ALWAYS, Span, intersection, length, merged, spoken
from plait.campaigns.data.querying.directory import Directory
from plait.campaigns.data.querying.overlap import BUDGET_HOLDERS, Share
from plait.campaigns.data.querying.parts import Part
from plait.campaigns.data.querying.sums import RowMerger
from plait.campaigns.data.querying.tables import Table
from plait.campaigns.data.vocabulary import word_meaning

_DAY = timedelta(1)
_CONVERSIONS_LAG = timedelta(3)
_MOST_NAMED = 3


@dataclass
class Inquiry:
    """One query of one account, and what was met on the way to its result."""

    query: Query
    period: Span
    parts: Sequence[Part]
    directory: Directory
    shares: Mapping[Part, Share]
    """Of the parts that have the columns asked for."""
    relevant: Sequence[Part]
    """Those of them that have the names and days asked for."""
    sums: RowMerger
    used: list[Part] = field(default_factory=list)
    windows: set[str] = field(default_factory=set)
    other_results: dict[str, float] = field(default_factory=dict)
    """The types of result that are no conversions, each with what was spent on it."""

    def note_results(self, row: Mapping[str, Any], window_column: str | None) -> None:
        if window_column and row[window_column] and any(row.get(name) for name in CONVERTED):
            self.windows.add(row[window_column])
        if word_meaning("result", kind := row.get("result_type", "")):
            self.other_results[kind] = self.other_results.get(kind, 0) + (row.get("spend") or 0)

    def asks_for(self, part: Part, level: str) -> frozenset[str | None]:
        """The names in `part` that the query does not filter out."""
        held = self.directory.held(part, level)
        return held.intersection(self.query.where.get(level, held)).difference(
            self.query.without.get(level, ())
        )


def attribution_column(table: Table) -> str | None:
    return next((each.key for each in table.extras if word_meaning("attribution", each.header)), None)


def doubts_about(inquiry: Inquiry) -> Iterator[Doubt]:
    """The gravest first."""
    for find in (
        _disputes,
        _parts_of_the_account,
        _blank_costs,
        _missing_columns,
        _long_rows,
        _gaps,
        _items_left_behind,
        _recent_days,
        _unlike_conversions,
    ):
        yield from find(inquiry)


def _disputes(inquiry: Inquiry) -> Iterator[Doubt]:
    for part in inquiry.used:
        if rivals := [other.table.name for other in inquiry.parts if other.table.id in part.disputes]:
            yield Doubt(
                "disputed",
                f"{part.table.name} and {_listed(rivals)} give different figures for the same names and "
                "days, and only the first is counted. If they are of different clients, give each its client.",
            )


def _parts_of_the_account(inquiry: Inquiry) -> Iterator[Doubt]:
    filtered = bool(inquiry.query.where or inquiry.query.without)
    partial = []
    for part in inquiry.used:
        table = part.table
        fuller = _fuller_reports(inquiry, part) if part.yields_to else []
        if not (table.whole or fuller or "keyword" in table.fields):
            continue
        # A list of some campaigns is complete for each of them, and another report may have the rest.
        complemented = filtered or any(
            other is not part and intersection(other.spans, part.spans) for other in inquiry.used
        )
        if not part.profile.splits and not fuller and complemented:
            continue
        if (
            "keyword" in table.fields
            and not table.whole
            and "keyword" in (*inquiry.query.by, *inquiry.query.where)
        ):
            continue
        partial.append((part, fuller))
    if not partial:
        return
    part, fuller = partial[0]
    text = f"{_listed([each.table.name for each, _ in partial])} has only part of the account's delivery"
    if part.table.whole:
        asked = [name for name in inquiry.query.measures if name in part.table.whole][:4] or list(
            part.table.whole
        )
        figures = [f"{part.table.whole[name]:,.2f} {in_words(name)}".replace(".00 ", " ") for name in asked]
        days = f" for {spoken((part.first_day, part.last_day))}" if part.dated else ""
        text += f". Its own total for the whole account{days} is {', '.join(figures)}"
    elif fuller:
        text += f": {fuller[0].table.name} has more for the same days"
    else:
        text += ": that which came through the keywords or search terms that it lists"
    yield Doubt("part_of_account", f"{text}.")


def _fuller_reports(inquiry: Inquiry, part: Part) -> list[Part]:
    """Those that would have counted in place of `part`, had they the columns asked for."""
    return [
        other for other in inquiry.parts if other.table.id in part.yields_to and other not in inquiry.shares
    ]


def _blank_costs(inquiry: Inquiry) -> Iterator[Doubt]:
    if count := inquiry.sums.blank_costs:
        rows = "1 row has" if count == 1 else f"{count:,} rows have"
        text = (
            f"{rows} delivery but a blank cost, so spend is too low. Costs per result leave those rows out."
        )
        yield Doubt("blank_cells", text, ("spend",))


def _missing_columns(inquiry: Inquiry) -> Iterator[Doubt]:
    for name in inquiry.query.measures:
        lacking = [part.table.name for part in inquiry.used if name not in part.table.figures]
        if 0 < len(lacking) < len(inquiry.used) and name != "reach":
            yield Doubt(
                "missing_column",
                f"{_listed(lacking)} has no {in_words(name)}, so that is not summed.",
                (name,),
            )
    # A breakdown leaves out the days, or the campaigns, that only reports without its column have.
    asked = [
        name for name in (*inquiry.query.by, *inquiry.query.where, *inquiry.query.without) if name != "date"
    ]
    others = [
        part
        for part in inquiry.parts
        if part not in inquiry.shares and intersection(part.spans, [inquiry.period])
    ]
    if not others or not inquiry.used:
        return
    covered = merged(span for part in inquiry.shares for span in part.spans)
    known: dict[str, set[str | None]] = {}
    for part in others:
        level = next(filter(part.table.has, BUDGET_HOLDERS), None)
        holders = [each for each in inquiry.shares if level and each.table.has(level)]
        names = inquiry.asks_for(part, level) if level and holders else frozenset()
        if level and level not in known:
            known[level] = {name for each in holders for name in inquiry.directory.held(each, level)}
        if holders and not names:
            continue
        days = intersection(part.spans, [inquiry.period])
        if (part.dated and intersection(days, covered) != days) or (level and names - known[level]):
            lacks = next(
                (f"{in_words(name)} column" for name in asked if not part.table.has(name)), "daily rows"
            )
            yield Doubt(
                "missing_column", f"{part.table.name} has no {lacks}, so what only it holds is left out."
            )
            return


def _long_rows(inquiry: Inquiry) -> Iterator[Doubt]:
    long = [part for part in inquiry.relevant if not part.table.daily]
    daily = merged(span for part in inquiry.used if part.table.daily for span in part.spans)
    cut = [
        part.table.name
        for part in long
        if (days := intersection(part.spans, [inquiry.period])) != part.spans
        and intersection(days, daily) != days
    ]
    if cut and inquiry.period != ALWAYS:
        text = f"The rows of {_listed(cut)} cover several days each, so any that reach outside the period are left out."
        yield Doubt("periods", text)
    if dropped := [part.table.name for part in long if inquiry.shares[part].unreplaced and part.dated]:
        text = f"Rows of {_listed(dropped)} overlap another report and cannot be cut, so their other days are missing."
        yield Doubt("periods", text)


def _gaps(inquiry: Inquiry) -> Iterator[Doubt]:
    covered = merged((part.first_day, part.last_day) for part in inquiry.parts if part.dated)
    gaps = [(before[1] + _DAY, after[0] - _DAY) for before, after in pairwise(covered)]
    if inquiry.used and (missing := intersection(gaps, [inquiry.period])):
        yield Doubt("periods", f"No report covers {_listed([spoken(span) for span in missing])}.")


def _items_left_behind(inquiry: Inquiry) -> Iterator[Doubt]:
    """Items that later exports leave out because they are filtered, or are of other campaigns altogether."""
    dated = [part for part in inquiry.shares if part.dated]
    end = min(max((part.last_day for part in dated), default=ALWAYS[0]), inquiry.period[1])
    later: dict[str, set[str | None]] = {level: set() for level in LEVELS}
    passed: list[Part] = []
    for part in sorted(dated, key=lambda part: part.last_day, reverse=True):
        if inquiry.period[0] > part.last_day + STALE_FOR and inquiry.period != ALWAYS:
            return
        levels = [level for level in BUDGET_HOLDERS[:3] if part.table.has(level)]
        share = inquiry.shares[part]
        if levels and part.last_day < end and share.spans and share.spans[-1][1] == part.last_day:
            alike = [other for other in passed if other.table.has(levels[0])]
            outlived = any(other.first_day <= part.last_day < other.last_day for other in alike)
            unrelated = later[levels[0]].isdisjoint(inquiry.directory.held(part, levels[0]))
            for level in (
                levels if outlived or (alike and unrelated and end - part.last_day <= STALE_FOR) else ()
            ):
                names = (
                    (_on_last_day(inquiry, part, level) & inquiry.asks_for(part, level))
                    - later[level]
                    - {None}
                )
                if names and later[level] and inquiry.asks_for(part, levels[0]):
                    which = _listed(sorted(map(str, names)))
                    yield Doubt(
                        "stale", f"The data of {which} ends on {part.last_day}, with {part.table.name}."
                    )
                    break
        passed.append(part)
        for level in levels:
            later[level] |= inquiry.directory.held(part, level)


def _on_last_day(inquiry: Inquiry, part: Part, level: str) -> set[str | None]:
    labels, profile = inquiry.directory.rosters[part].labels[level], part.profile
    seen = profile.sightings
    return {
        labels[profile.names[names]]
        for names, last in zip(seen.names, seen.last, strict=True)
        if last == seen.last[-1]
    }


def _recent_days(inquiry: Inquiry) -> Iterator[Doubt]:
    counted = {
        part: intersection(inquiry.shares[part].spans, [inquiry.period])
        for part in inquiry.used
        if part.dated
    }
    young: list[Span] = []
    for part, spans in counted.items():
        table = part.table
        if table.exported and intersection(spans, [(table.exported, table.exported)]):
            yield Doubt("part_day", f"{table.exported} is incomplete: {table.name} was made on that day.")
        elif part.ends_with_part_day and intersection(spans, [(part.last_day, part.last_day)]):
            yield Doubt("part_day", f"{part.last_day} is incomplete for what only {table.name} has.")
        # A file cannot have been made after it was imported.
        if made := table.exported or table.imported_on:
            young += intersection(spans, [(made - _CONVERSIONS_LAG, made)])
    days = length(merged(span for spans in counted.values() for span in spans))
    if (
        young
        and 4 * length(merged(young)) >= days
        and any(part.table.measures & {*CONVERTED} for part in counted)
    ):
        text = f"Conversions from {min(young)[0]} on may still rise, since platforms credit them days later."
        yield Doubt("late_conversions", text, CONVERTED)


def _unlike_conversions(inquiry: Inquiry) -> Iterator[Doubt]:
    if unlike := sorted(inquiry.sums.unlike):
        text = f"Results of different types ({', '.join(unlike)}) are not added up."
        yield Doubt("unlike_results", text, ("conversions", "results"))
    if inquiry.other_results:
        others = _listed(sorted(inquiry.other_results))
        text = f"Results of type {others} are not counted as conversions, but their cost is in spend."
        rows, apart = inquiry.sums.rows(), sum(inquiry.other_results.values())
        if (
            apart
            and not inquiry.sums.unlike
            and (converted := sum(row.get("conversions") or 0 for row in rows))
        ):
            rest = sum(row.get("spend") or 0 for row in rows) - apart
            text += f" Without those {apart:,.2f}, a conversion cost {rest / converted:,.2f}."
        yield Doubt("unlike_results", text, ("conversions",))
    headers = {part.table.columns.get("conversions", "") for part in inquiry.used}
    windows = inquiry.windows | {
        f"{match[1]} days" for each in headers if (match := re.search(r"(\d+) ?[dD]", each))
    }
    if len(windows) > 1:
        text = f"Conversions are counted under unlike attribution windows ({'; '.join(sorted(windows))})."
        yield Doubt("attribution", text, CONVERTED)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
