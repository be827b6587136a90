"""Merging the rows that several reports, or several spellings, give for one key."""

from collections.abc import Mapping
from typing import Any

from sqlglot import exp

from plait.campaigns.data.model import COSTED, Query
from plait.campaigns.data.querying.sql import ROW_COUNT, Select
from plait.campaigns.data.querying.tables import Table

_BLANK_COSTS = "blank_costs"
_KNOWN_COSTS = "known_costs"


def totals_for(query: Query, select: Select, has_blank_costs: bool) -> dict[str, exp.Expr]:
    """What `RowMerger.add` needs of each group."""
    table, totals = select.table, dict[str, exp.Expr]()
    for name in sorted(table.figures.intersection(query.measures)):
        totals[name] = exp.Sum(this=select.column(name))
        if name in table.rates:
            low, high = exp.Min(this=select.column(name)), exp.Max(this=select.column(name))
            totals[name] = exp.case().when(low.eq(high), low)
    if has_blank_costs and "spend" in totals:
        for name in totals.keys() - {"spend", "reach", *table.rates}:
            costed = exp.case().when(exp.not_(select.lacks_cost()), select.column(name))
            totals[COSTED + name] = exp.Sum(this=costed)
        totals[_BLANK_COSTS] = select.count(select.lacks_cost())
        totals[_KNOWN_COSTS] = exp.Count(this=select.column("spend"))
    return totals


class RowMerger:
    def __init__(self, query: Query) -> None:
        self._query = query
        self._rows: dict[tuple[Any, ...], dict[str, Any]] = {}
        self._result_types: dict[tuple[Any, ...], str] = {}
        self._uncosted: dict[tuple[Any, ...], dict[str, float]] = {}
        self._with_cost: set[tuple[Any, ...]] = set()
        self.unlike: set[str] = set()
        """Result types that would have had to be added to each other."""
        self.blank_costs = 0

    def add(self, key: tuple[Any, ...], found: Mapping[str, Any], table: Table) -> None:
        new: dict[str, float | None] = dict.fromkeys(self._query.measures)
        for name in new.keys() & found:
            value = found[name] or 0.0
            # Rounding takes away what adding floats has left. It is slow, and counts have no need of it.
            new[name] = round(value, 6) if value % 1 else value
        old = self._rows.get(key)
        if "reach" in new and found[ROW_COUNT] > 1:
            new["reach"] = None
        kind = (new.get("conversions") or new.get("results")) and found.get("result_type")
        for name in ("conversions", "results") if kind else ():
            if new.get(name) and (before := self._result_types.setdefault((key, name), str(kind))) != kind:
                self.unlike |= {str(kind), before}
                new[name] = None
        self._note_blank_costs(key, found)
        for name in filter(new.__contains__, table.rates):
            new[name] = found[name]
        if old is None:
            self._rows[key] = dict(zip(self._query.by, key, strict=True), **new)
            return
        for name, value in new.items():
            if name in table.rates:
                old[name] = value if value == old[name] else None
            elif name == "reach" or value is None or old[name] is None:
                old[name] = None
            else:
                old[name] = round(old[name] + value, 6)

    def _note_blank_costs(self, key: tuple[Any, ...], found: Mapping[str, Any]) -> None:
        if found.get(_KNOWN_COSTS, True):
            self._with_cost.add(key)
        if found.get(_BLANK_COSTS):
            self.blank_costs += found[_BLANK_COSTS]
            uncosted = self._uncosted.setdefault(key, {})
            for name in self._query.measures:
                if COSTED + name in found:
                    uncosted[name] = uncosted.get(name, 0) + (found[name] or 0) - (found[COSTED + name] or 0)

    def rows(self) -> list[dict[str, Any]]:
        # Every row gets the costed figures, so that a sum of rows has them all.
        costed = {name for each in self._uncosted.values() for name in each}
        for key, row in self._rows.items() if self._uncosted else ():
            uncosted = self._uncosted.get(key, {})
            for name in costed:
                row[COSTED + name] = (
                    None if row[name] is None else round(row[name] - uncosted.get(name, 0), 6)
                )
            if key in self._uncosted and key not in self._with_cost:
                row["spend"] = None
        if any(None in key for key in self._rows):
            keys = sorted(self._rows, key=lambda key: [(value is None, value) for value in key])
        else:
            keys = sorted(self._rows)
        return [self._rows[key] for key in keys]
