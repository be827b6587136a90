"""The columns that no field took: whether each is text or a figure, and whether its figures add up.

Nothing but the header and the cells can tell. A sum of rates is a wrong figure that looks right, so any sign
of a rate keeps a column from being summed.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import duckdb

from plait.campaigns.data.model import MEASURES, Column, ColumnKind, DecimalMark
from plait.campaigns.data.querying.tables import FIELDS
from plait.campaigns.data.reading import numbers
from plait.campaigns.data.reading.layout import Layout
from plait.campaigns.data.vocabulary import header_currency, header_meanings, plain, word_meaning

_RESERVED = frozenset({*FIELDS, "client", "platform", "row_count", "first_seen", "last_seen", "days"})
_MONEY_FIELDS = ("spend", "conversion_value")
_NUMBER_SHARE = 0.9
_LONG_CODE = re.compile(r"\d{15,}|0\d+")


@dataclass(frozen=True)
class Extra:
    index: int
    column: Column
    sql: str

    @property
    def stored_as(self) -> str:
        return f"x{self.index}"


def find_extras(
    connection: duckdb.DuckDBPyConnection,
    layout: Layout,
    used: Collection[int],
    mark: DecimalMark,
    sampled_rows: int,
) -> list[Extra]:
    """Every column but those `used`. `mark` is the decimal mark of the rest of the file."""
    indexes = [index for index in range(len(layout.headers)) if _is_new(layout, index, used)]
    maybe_figures = [index for index in indexes if not _is_plainly_text(layout, index)]
    shapes = numbers.sample_shapes(connection, maybe_figures, sampled_rows)
    extras: list[Extra] = []
    for index in indexes:
        header = layout.headers[index] or f"Column {index + 1}"
        figures = _figures(shapes.get(index, {}))
        notation = numbers.examine(figures)
        cell, meanings = f"c{index}", header_meanings(header)
        means = next((meaning.field for meaning in meanings if meaning.field in FIELDS), None)
        if layout.counts_results and index == layout.columns["conversions"].index:
            means = None
        kind: ColumnKind = "text"
        sql = f"CASE WHEN trim({cell}) NOT IN ('', '-', '--', '---') THEN trim({cell}) END"
        if figures and len(notation.decimal) < 2:
            kind = _kind_of_figure(header, means, figures, notation.signs)
            bare = f"replace({cell}, '%', '')" if kind == "rate" else cell
            sql = numbers.number_sql(bare, next(iter(notation.decimal), mark), notation.signs)
            if "micros" in plain(header).split() or (kind == "money" and layout.money_in_micros):
                sql = f"{sql} / 1000000"
        key = _key(header, {extra.column.key for extra in extras})
        extras.append(Extra(index, Column(key, header, kind, means), sql))
    return extras


def _is_new(layout: Layout, index: int, used: Collection[int]) -> bool:
    """Google Ads writes its currency twice, and Meta its campaign."""
    if index in used:
        return False
    header, values = layout.headers[index], layout.values(index)
    if (
        any(meaning.field == "currency" for meaning in header_meanings(header))
        and layout.headers.count(header) > 1
    ):
        return False
    earlier = {*used, *range(index)}
    return not any(layout.headers[other] == header and layout.values(other) == values for other in earlier)


def _is_plainly_text(layout: Layout, index: int) -> bool:
    header, values = layout.headers[index], layout.values(index)
    if word_meaning("column", re.sub(r"(?<=[a-z])(?=I[Dd]$)", " ", header)) == "code":
        return True
    words = [value for value in values if not (numbers.is_number(value) or numbers.is_void(value))]
    return len(words) > len(values) / 2


def _figures(shapes: Mapping[str, int]) -> list[str]:
    """The column's numbers, one of each shape. None if it is a column of text or of codes."""
    written = {text: count for text, count in shapes.items() if not numbers.is_void(text)}
    figures = [text for text in written if numbers.is_number(text)]
    # A units row, or a total's label, may stand in a column of figures.
    strays = sum(count for text, count in written.items() if text not in figures)
    if strays > max(1, (1 - _NUMBER_SHARE) * sum(written.values())) or 2 * strays >= sum(written.values()):
        return []
    return [] if any(_LONG_CODE.fullmatch(text.strip()) for text in figures) else figures


def _kind_of_figure(
    header: str, means: str | None, figures: Collection[str], signs: Collection[str]
) -> ColumnKind:
    if any("%" in text for text in figures) or means == "reach":
        return "rate"
    if means in MEASURES:
        return "money" if means in _MONEY_FIELDS else "count"
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header)
    # "Video plays at 75%" counts plays, and "Impr. (Top) %" is a share.
    divided = re.search(r"média|\s/\s|\w/(?:conv|click|imp)|(?<![\d ])\s*%", header, re.IGNORECASE)
    named = word_meaning("column", words)
    if divided or named == "rate":
        return "rate"
    return "money" if signs or named == "money" or header_currency(header) else "count"


def _key(header: str, taken: Collection[str]) -> str:
    stem = plain(header).replace(" ", "_") or "column"
    key, number = stem, 1
    while key in _RESERVED or key in taken:
        number += 1
        key = f"{stem}_{number}"
    return key
