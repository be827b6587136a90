"""Numbers as reports write them: which mark is the decimal one, and the SQL that reads them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import duckdb

from plait.campaigns.data.connections import sql_text
from plait.campaigns.data.model import Choice, DataError, DecimalMark, ImportQuestion
from plait.campaigns.data.vocabulary import CURRENCY_CODES, CURRENCY_SYMBOLS

BLANK = r"(?i)[\s\x{a0}]*(-*|\x{2013}|\x{2014}|n/?a|n\.a\.|null|none)[\s\x{a0}]*"
"""A cell that means "nothing here", as a DuckDB pattern."""
UNKNOWN = r"(?i)\s*(#[a-z].*|nan|[-+]?inf(inity)?|[<>\x{2264}\x{2265}].*)\s*"
"""A spreadsheet error or a bound such as "< 10": there was a figure, but it cannot be known."""

_PADDING = "\\s\u00a0\u202f\u2009'\u2019"
_SIGNS = sorted(
    {*CURRENCY_SYMBOLS, *CURRENCY_CODES, "$", "¥", "kr", "kr.", "Rs", "Rs."}, key=len, reverse=True
)
_SIGN = re.compile("|".join(map(re.escape, _SIGNS)))
_VOID = re.compile(r"\s*(-*|[\u2013\u2014]|n/?a|n\.a\.|null|none|nan|#[a-z].*|[<>\u2264\u2265].*)\s*", re.I)
_OTHER: dict[DecimalMark, DecimalMark] = {".": ",", ",": "."}


@dataclass(frozen=True)
class Notation:
    """What the values of one column say about how it is written."""

    decimal: Mapping[DecimalMark, str]
    """For each mark that must be the decimal one somewhere, a value that shows it."""
    either: Sequence[str]
    """Values such as 1.234 that can be read both ways."""
    signs: frozenset[str]
    """The currency signs and codes beside the numbers."""


def sample_shapes(
    connection: duckdb.DuckDBPyConnection, indexes: Collection[int], rows: int
) -> dict[int, dict[str, int]]:
    """By column, one text of each shape in the first `rows` rows, and how many cells have that shape."""
    shapes: dict[int, dict[str, int]] = {index: {} for index in indexes}
    if not indexes:
        return shapes
    cells = ", ".join(f"c{index}" for index in shapes)
    # A zero in front is part of the shape.
    for cell, text, count in connection.execute(
        f"WITH sample AS (SELECT {cells} FROM cells LIMIT {rows}) SELECT name, min(text), count(*) "
        "FROM (UNPIVOT sample ON COLUMNS(*) INTO NAME name VALUE text) "
        "GROUP BY name, regexp_replace(text, '[1-9]', '1', 'g')"
    ).fetchall():
        shapes[int(cell[1:])][text] = count
    return shapes


def is_number(text: str) -> bool:
    return bool(_possible_marks(_digits(_bare(text))))


def is_void(text: str) -> bool:
    """Whether a cell is blank, or stands for a figure that is not given."""
    return bool(_VOID.fullmatch(text))


def examine(values: Collection[str]) -> Notation:
    decimal: dict[DecimalMark, str] = {}
    either, signs = [], set()
    for value in values:
        bare = _bare(value)
        digits = _digits(bare)
        marks = _possible_marks(digits)
        if marks:
            signs.update(_SIGN.findall(value))
        if len(marks) == 1:
            decimal.setdefault(marks[0], value)
        elif marks and (separator := re.search("[.,]", digits)):
            if digits == bare and "e" not in digits.lower():
                either.append(bare)
            else:  # As in 1 234,567 or 1.234E+05.
                decimal.setdefault("." if separator[0] == "." else ",", value)
    return Notation(decimal, sorted(either), frozenset(signs))


def choose_marks(
    columns: Mapping[str, Notation],
    counts: Collection[str],
    others: Notation,
    usual: bool,
    earlier: DecimalMark | None,
    warnings: list[str],
) -> dict[str, DecimalMark]:
    """The decimal mark of each column, by header.

    `counts` hold whole numbers, `others` is what the unused columns show, and a `usual` file is in English
    and not separated by semicolons. `earlier` is the mark of earlier files of this kind.
    """
    marks = {}
    for header, notation in columns.items():
        if len(notation.decimal) == 2:
            both = " and ".join(value.strip() for value in notation.decimal.values())
            raise DataError(f"column {header!r} has both {both}. Write its numbers with one decimal mark.")
        if notation.decimal:
            marks[header] = next(iter(notation.decimal))
    shown = set(marks.values())
    for header in counts:
        if header not in marks and (values := columns[header].either):
            separator: DecimalMark = "." if values[0][-4] == "." else ","
            padded = shown == {separator} and all(value.endswith(separator + "000") for value in values)
            marks[header] = separator if padded else _OTHER[separator]
    agreed = shown or set(marks.values()) or set(others.decimal) or set(filter(None, [earlier]))
    for header, notation in columns.items():
        if header not in marks and notation.either and len(agreed) != 1:
            problem = f"{notation.either[0]} in column {header!r} can be read with either decimal mark"
            if not usual:
                choices = [
                    Choice(
                        f"It is {notation.either[0].replace(_OTHER[mark], '').replace(',', '.')}",
                        {"decimal": mark},
                    )
                    for mark in _OTHER
                ]
                raise ImportQuestion("", f"{problem}. Which number is it?", choices)
            warnings.append(f"{problem}. The point was taken; if that is wrong, give --decimal ,")
        marks.setdefault(header, min(agreed) if len(agreed) == 1 else ".")
    return marks


def number_sql(cell: str, mark: DecimalMark, signs: Collection[str]) -> str:
    """SQL for the number in the text `cell`, or NULL. It accepts only what is well formed for `mark`."""
    noise = "|".join([*map(re.escape, sorted(signs, key=len, reverse=True)), f"[{_PADDING}]"])
    bare = f"regexp_replace({cell}, {sql_text(noise)}, '', 'g')"
    # Accountants write a credit as (12.50).
    signed = rf"regexp_replace({bare}, '^(?:\x{{2212}}(.*)|\((.*)\))$', '-\1\2')"
    unsigned = f"replace({cell}, {sql_text(max(signs, key=len))}, '')" if signs else cell
    # One CASE, cheapest reading first: outside a CASE, DuckDB would compute every reading for every cell.
    plain = f"TRY_CAST({cell} AS DOUBLE)"
    cases = [f"WHEN isfinite({plain}) THEN {plain}"] if mark == "." and not signs else []
    well_formed = sql_text(f"^ *[-+]?{_grammar(mark)} *$")

    def value_of(text: str) -> str:
        return f"TRY_CAST(replace(replace({text}, '{_OTHER[mark]}', ''), ',', '.') AS DOUBLE)"

    cases.append(f"WHEN regexp_matches({unsigned}, {well_formed}) THEN {value_of(unsigned)}")
    return f"CASE {' '.join(cases)} ELSE {value_of(f'regexp_extract({signed}, {well_formed})')} END"


def finite_sql(number: str) -> str:
    return f"CASE WHEN isfinite({number}) THEN {number} END"


def currency_of(text: str) -> str | None:
    """The ISO code for a code or an unambiguous sign."""
    letters = text.strip(" .").upper()
    return CURRENCY_SYMBOLS.get(text.strip()) or (letters if re.fullmatch("[A-Z]{3}", letters) else None)


def _bare(text: str) -> str:
    return _SIGN.sub("", text).strip().strip("%()+-\u2212").strip()


def _digits(bare: str) -> str:
    return re.sub(f"[{_PADDING}]", "", bare)


def _possible_marks(digits: str) -> list[DecimalMark]:
    return [mark for mark in _OTHER if re.search(r"\d", digits) and re.fullmatch(_grammar(mark), digits)]


def _grammar(mark: DecimalMark) -> str:
    """Groups of two allow for Indian lakhs: 12,34,567."""
    decimal, group = re.escape(mark), re.escape(_OTHER[mark])
    return rf"(?:[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}}|\d*)(?:{decimal}\d*)?(?:[eE][-+]?\d\d?)?"
