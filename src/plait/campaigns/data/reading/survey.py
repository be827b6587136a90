"""One look at a whole table, to learn how each column is written before any row is converted."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain

import duckdb

from plait.campaigns.data.connections import sql_text
from plait.campaigns.data.model import DIMENSIONS, MEASURES, DataError, DateOrder, DecimalMark, ImportOptions
from plait.campaigns.data.querying.days import Span, intersection
from plait.campaigns.data.querying.tables import (
    GOAL_VALUES,
    NAME_FIELDS,
    PLAN_DATES,
    PLAN_NUMBERS,
    PLAN_WORDS,
)
from plait.campaigns.data.reading import dates, numbers
from plait.campaigns.data.reading.extras import Extra, find_extras
from plait.campaigns.data.reading.files import Grid
from plait.campaigns.data.reading.layout import CONVERSION_PARTS, FIGURES, SIZE, Layout, is_note
from plait.campaigns.data.vocabulary import label_pattern, plain, word_meaning

TEXT_FIELDS = tuple(dict.fromkeys((*NAME_FIELDS, *DIMENSIONS, "currency", *PLAN_WORDS)))
_COUNTS = frozenset({*MEASURES, "impression_budget"}) - {"spend", "conversions", "conversion_value"}
_SAMPLED_ROWS = 20_000
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\u200b\u200e\u200f\ufeff]")
_NO_VALUE = re.compile(r"-*|[\u2013\u2014]|#N/A|\(not set\)|\(blank\)|null|nan", re.IGNORECASE)
# Only texts that may need tidying, or may label a total or a note, leave the database.
_LABEL = label_pattern()
_UNTIDY = r"[\pC\pM\x{ff01}-\x{ff5e}]|[^\PZ ]|^[ \-#(='\x{2013}\x{2014}]| $|  |\.0$|^(null|nan|unknown)$"


@dataclass(frozen=True)
class ReadText:
    """What one text in a column means."""

    value: str | None = None
    label: str | None = None
    span: Span | None = None


@dataclass
class Survey:
    texts: dict[int, dict[str, ReadText]] = field(default_factory=dict)
    """By column, the texts that do not simply stand for themselves."""
    labelled: list[int] = field(default_factory=list)
    """The columns that say what a row is about, left to right."""
    dates: dict[str, tuple[str, dict[str, ReadText]]] = field(default_factory=dict)
    """By field, the SQL for its text and the reading of each text."""
    numbers: dict[str, str] = field(default_factory=dict)
    """By field, the SQL for its value."""
    signs: frozenset[str] = frozenset()
    """The currency signs in the spend column."""
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    """These two are None if nothing in the file turns on them."""
    no_conversions: list[str] = field(default_factory=list)
    """The result types, as written, that are reach, views or the like."""
    extras: list[Extra] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def take_survey(
    connection: duckdb.DuckDBPyConnection,
    grid: Grid,
    layout: Layout,
    options: ImportOptions,
    usual: ImportOptions,
) -> Survey:
    """`usual` is how earlier files of this kind were read. It counts only where this one leaves doubt."""
    columns, survey = layout.columns, Survey()
    kinds = {column.index: name for name, column in columns.items() if name in TEXT_FIELDS}
    used = {column.index for column in columns.values()}
    # A total's label may be in a column that is otherwise of no use.
    unused = [index for index in range(len(layout.headers)) if index not in used]
    kinds |= {index: "" for index in unused if index == 0 or _holds_words(layout.values(index))}
    survey.labelled = sorted(
        index for index, name in kinds.items() if name not in ("currency", "result_type", *PLAN_WORDS)
    )

    date_texts = _date_texts(layout)
    patterns = {"size": "", "currency": "", "result_type": "", "": rf"{_LABEL}|^[\s-]*$"}
    wanted = {f"c{index}": patterns.get(name, f"{_LABEL}|{_UNTIDY}") for index, name in kinds.items()}
    found = _distinct(connection, wanted | dict.fromkeys(date_texts.values(), ""))
    for index, name in kinds.items():
        readings = {text: _read_text(text, name) for text in found[f"c{index}"]}
        survey.texts[index] = {
            text: reading for text, reading in readings.items() if reading != ReadText(text)
        }
        if name == "result_type":
            survey.no_conversions = sorted(text for text in readings if word_meaning("result", text))
    _survey_dates(
        survey, layout, options, usual, {name: (sql, found[sql]) for name, sql in date_texts.items()}
    )
    survey.warnings += [
        f"The times in column {column.header!r} are given their day in UTC. "
        "If the account has another time zone, export dates instead."
        for column in columns.values()
        if grid.parquet_types and grid.parquet_types[column.index] == "TIMESTAMP WITH TIME ZONE"
    ]
    _survey_numbers(survey, connection, grid, layout, options, usual)
    # Dates that cannot be used, the halves of a sum and results of every type can still be asked about as they are.
    unread = {*CONVERSION_PARTS, *(() if "date" in survey.dates else ("date", "week", "month", "year"))}
    if layout.counts_results:
        unread.add("conversions")
    read = {column.index for name, column in columns.items() if name not in unread}
    survey.extras = find_extras(connection, layout, read, survey.decimal or ".", _SAMPLED_ROWS)
    return survey


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def _holds_words(values: list[str]) -> bool:
    return sum(bool(re.search(r"[^\W\d_]{2}", value)) for value in values) > len(values) / 2


def _distinct(connection: duckdb.DuckDBPyConnection, expressions: dict[str, str]) -> dict[str, set[str]]:
    """The values of each expression that match its pattern, in one scan."""
    found: dict[str, set[str]] = defaultdict(set)
    if expressions:
        names = {sql: f"v{number}" for number, sql in enumerate(expressions)}
        # A row holds the value of one expression, so those with one pattern can share a test. It is slow to compile.
        sharing: dict[str, list[str]] = defaultdict(list)
        for sql, pattern in expressions.items():
            sharing[pattern].append(names[sql])
        tests = [
            f"regexp_matches(coalesce({', '.join(own)}), {sql_text(pattern)})"
            for pattern, own in sharing.items()
        ]
        named = ", ".join(f"{sql} AS {name}" for sql, name in names.items())
        rows = connection.execute(
            f"SELECT * FROM (SELECT {named} FROM cells) "
            f"GROUP BY GROUPING SETS ({', '.join(names.values())}) HAVING {' OR '.join(tests)}"
        ).fetchall()
        for row in rows:
            for sql, text in zip(expressions, row, strict=True):
                if text is not None:
                    found[sql].add(text)
    return found


def _read_text(raw: str, name: str) -> ReadText:
    text = tidy(raw)
    if name.endswith("_id"):
        text = re.sub(r"""^="(.*)"$|^'(.*)|^(\d+)\.0$|^Unknown$""", r"\1\2\3", text)
    if _NO_VALUE.fullmatch(text):
        return ReadText()
    if name == "currency":
        return ReadText(numbers.currency_of(unicodedata.normalize("NFKC", text)) or text)
    if name == "size" and (size := SIZE.search(text)):
        return ReadText(f"{size[1]}x{size[2]}")
    return ReadText(text, _label(text))


def _label(text: str) -> str | None:
    before, colon, _ = text.partition(":")
    if colon and word_meaning("label", before) in ("total", "bare_total"):
        return "total"
    return word_meaning("label", text) or ("note" if is_note(text) or (colon and is_note(before)) else None)


def _date_texts(layout: Layout) -> dict[str, str]:
    cell = {name: f"c{column.index}" for name, column in layout.columns.items()}
    texts = {name: cell[name] for name in ("date", "date_end", *PLAN_DATES) if name in cell}
    if parts := [cell[name] for name in ("date", "week", "month", "year") if name in cell]:
        texts["date"] = parts[0] if len(parts) == 1 else f"nullif(concat_ws(' ', {', '.join(parts)}), '')"
    return texts


def _survey_dates(
    survey: Survey,
    layout: Layout,
    options: ImportOptions,
    usual: ImportOptions,
    found: dict[str, tuple[str, set[str]]],
) -> None:
    columns = layout.columns
    headers = {name: (columns.get(name) or columns.get("week") or columns["month"]).header for name in found}
    orders: dict[str, DateOrder] = {}
    if not options.date_order:
        assembled = {"date", "month"} <= columns.keys()
        texts = {
            headers[name]: values for name, (_, values) in found.items() if not (assembled and name == "date")
        }
        stated = (
            dates.order_within(found["date"][1], layout.period) if "date" in found and layout.period else None
        )
        orders = dates.choose_orders(
            texts, options.year, layout.english, stated or usual.date_order, survey.warnings
        )
    survey.date_order = options.date_order or next(iter(orders.values()), None)

    for name, (sql, values) in found.items():
        order = orders.get(headers[name]) or options.date_order or "dmy"
        spans = {text: dates.parse_span(tidy(text), order, options.year) for text in values}
        if name == "date" and not any(spans.values()):
            if any(map(dates.lacks_year, values)):
                survey.warnings.append(
                    "The dates have no year, so they are not used. Give --year to use them."
                )
                continue
            if "date" not in columns or not values:
                continue
        if name == "date" and "date" not in columns:
            spans = {text: span and _week_or_month(span, layout) for text, span in spans.items()}
        elif name == "date" and "date" not in options.columns and "date_end" not in found:
            spans = _lengthened(spans, layout, survey.warnings)
        unread = sorted(text for text, span in spans.items() if not span and re.search(r"\d", text))
        if name in PLAN_DATES and any(map(_could_be_meant_as_date, unread)):
            example = next(filter(_could_be_meant_as_date, unread))
            raise DataError(f"{example!r} in column {headers[name]!r} is not a date. Correct it.")
        readings = {
            text: ReadText(_read_text(text, "").value, None if span else _label(tidy(text)), span)
            for text, span in spans.items()
        }
        survey.dates[name] = (sql, readings)


def _lengthened(spans: dict[str, Span | None], layout: Layout, warnings: list[str]) -> dict[str, Span | None]:
    """Dates that are only the first day of what each row covers: the whole report, or a month."""
    days = {span[0] for span in spans.values() if span}
    header, period = layout.columns["date"].header, layout.period
    if period and period[0] < period[1] and days == {period[0]} and "start" in plain(header).split():
        return {text: span and period for text, span in spans.items()}
    starts = {day.replace(day=1) if period and day == period[0] else day for day in days}
    if dates.are_month_starts(starts):
        warnings.append(
            f'Each date was taken for its whole month. If each is a day, give --map "date={header}"'
        )
        return {text: span and _week_or_month(span, layout) for text, span in spans.items()}
    return spans


def _could_be_meant_as_date(text: str) -> bool:
    return bool(re.fullmatch(r"\s*\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\s*", text)) and not re.search(
        "2[1-9]\\d\\d|9999", text
    )


def _week_or_month(span: Span, layout: Layout) -> Span:
    """Either may be named by one of its days, and the report's first and last may be cut short."""
    day = span[0]
    if day == span[1]:
        span = (day, day + timedelta(6)) if "week" in layout.columns else dates.month_of(day.year, day.month)
    return next(iter(intersection([span], [layout.period or span])), span)


def _survey_numbers(
    survey: Survey,
    connection: duckdb.DuckDBPyConnection,
    grid: Grid,
    layout: Layout,
    options: ImportOptions,
    usual: ImportOptions,
) -> None:
    written = {}
    for name, column in layout.columns.items():
        if name not in (*FIGURES, *PLAN_NUMBERS):
            continue
        if grid.parquet_types and grid.parquet_types[column.index] != "VARCHAR":
            survey.numbers[name] = numbers.finite_sql(f"TRY_CAST(native{column.index} AS DOUBLE)")
        else:
            written[name] = column
    if not written:
        return

    sampled = numbers.sample_shapes(connection, {column.index for column in written.values()}, _SAMPLED_ROWS)
    notation = {}
    for name, column in written.items():
        ending = [row[column.index] for row in grid.tail if len(row) == len(layout.headers)]
        values = sorted(sampled[column.index])
        notation[name] = numbers.examine([*values, *ending])

    marks: dict[str, DecimalMark] = dict.fromkeys(
        (column.header for column in written.values()), options.decimal or "."
    )
    if not options.decimal:
        used = {column.index for column in layout.columns.values()}
        rest = chain.from_iterable(
            layout.values(index) for index in range(len(layout.headers)) if index not in used
        )
        marks = numbers.choose_marks(
            {column.header: notation[name] for name, column in written.items()},
            [column.header for name, column in written.items() if name in _COUNTS],
            numbers.examine(set(rest)),
            layout.english and grid.delimiter != ";",
            usual.decimal,
            survey.warnings,
        )
    for name, column in written.items():
        cell = f"c{column.index}"
        text = f"replace({cell}, '%', '')" if name in GOAL_VALUES else cell
        survey.numbers[name] = numbers.number_sql(text, marks[column.header], notation[name].signs)
    telling = [name for name in written if notation[name].decimal or notation[name].either]
    survey.decimal = marks[written["spend" if "spend" in telling else telling[0]].header] if telling else None
    survey.signs = notation["spend"].signs if "spend" in notation else frozenset()
