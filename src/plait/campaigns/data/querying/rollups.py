"""Sums of a big import by item and day, which stand in for its rows wherever a query needs nothing finer.

What makes a report big is a column such as the site, or line items crossed with creatives. Most queries use
neither, and one answer makes several of them. So the rows are summed once by line item, and once by creative, in
DuckDB's memory. An import's file never changes, and its rollups go with the ledger that made them.
"""

import threading
from collections.abc import Collection, Iterator
from dataclasses import replace

from sqlglot import exp

from plait.campaigns.data.querying.days import length
from plait.campaigns.data.querying.directory import Directory
from plait.campaigns.data.querying.doubts import attribution_column
from plait.campaigns.data.querying.exploring import DESCRIPTIONS
from plait.campaigns.data.querying.parts import Part
from plait.campaigns.data.querying.sql import ROW_COUNT
from plait.campaigns.data.querying.tables import Table, held_in_memory, new_relation

FEWEST_ROWS = 200_000
"""A smaller import is read about as quickly as its rollup would be."""
_MOST_ROWS_KEPT = 2_000_000
_LEAST_SHRINKAGE = 4
_FINEST_LEVELS = ("line_item", "creative")
_LACKS_COST = "lacks cost"


class Rollups:
    """The rollups of one account's parts, each made when a query first needs it."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._lock = threading.Lock()
        self._worthwhile: dict[Part, list[tuple[str, ...]]] = {}
        self._made: dict[tuple[Part, tuple[str, ...]], Table] = {}

    def holding(self, part: Part, fields: Collection[str]) -> Table | None:
        """A rollup of `part` that has those of `fields` that the part has. None if its own rows must be read."""
        table = part.table
        if not (table.path and table.daily) or part.profile.rows < FEWEST_ROWS:
            return None
        needed = table.fields.keys() & fields
        with self._lock:
            if part not in self._worthwhile:
                self._worthwhile[part] = list(self._groupings(part))
            for columns in self._worthwhile[part]:
                if needed <= {*columns, *table.measures}:
                    if (part, columns) not in self._made:
                        self._made[part, columns] = _roll_up(part, columns)
                    return self._made[part, columns]
        return None

    def _groupings(self, part: Part) -> Iterator[tuple[str, ...]]:
        """The sets of columns by which `part` sums to far fewer rows than it has."""
        table = part.table
        wide = [level for level in table.levels if level not in _FINEST_LEVELS]
        described = [name for name in (*DESCRIPTIONS, attribution_column(table)) if name in table.fields]
        most_rows = min(_MOST_ROWS_KEPT, part.profile.rows / _LEAST_SHRINKAGE)
        for levels in (*([*wide, level] for level in _FINEST_LEVELS if table.has(level)), wide):
            columns = self._directory.columns(part, levels)
            positions = [table.name_columns.index(column) for column in columns]
            items = {tuple([names[n] for n in positions]) for names in part.profile.names}
            if len(items) * length(part.spans) <= most_rows:
                yield tuple(dict.fromkeys(["date", *columns, *filter(None, described)]))


def _roll_up(part: Part, columns: tuple[str, ...]) -> Table:
    table, relation = part.table, new_relation("rollup")
    grouped = dict(table.fields)
    if part.profile.blank_costs:
        # Rows with a blank cost are summed apart from the others, so that the sum's cost is blank too.
        grouped[_LACKS_COST] = part.select().lacks_cost()
    select = part.select(replace(table, fields=grouped))
    sums = {name: exp.Sum(this=select.column(name)) for name in sorted(table.measures)}
    select.store(relation, [*columns, _LACKS_COST], sums)
    fields = {name: exp.column(name, quoted=True) for name in (*columns, *sums, ROW_COUNT)}
    return held_in_memory(table, relation, fields)
